"""Hand-made features of a position and its moves, compiled. They are no rules."""
