"""Exact answers: proofs and surveys. Nothing here needs torch."""
