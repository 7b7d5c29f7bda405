"""A training run: its folder, checkpoints, curves and sweeps. `runs` needs no torch."""
