"""Expert iteration: a search finds good lines, and a network learns to rank their boards."""
