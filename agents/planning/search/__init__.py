"""The compiled beam, its learned score, and how that is tuned. Nothing here needs torch."""
