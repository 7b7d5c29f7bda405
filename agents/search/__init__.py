"""Agents that plan. Nothing here needs torch."""
