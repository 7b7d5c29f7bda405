"""A training run: its checkpoints, validation, curves and sweeps."""
