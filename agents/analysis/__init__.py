"""Where games were lost, by the solver's verdicts. Nothing here needs torch."""
