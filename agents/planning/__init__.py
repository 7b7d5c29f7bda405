"""Looking ahead: the common beam, the compiled search and the solver. Nothing here needs torch."""
