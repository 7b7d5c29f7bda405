"""The agents that plan. Nothing here needs torch."""
