"""Playing and watching."""
