"""One agent on numbered deals: its game, its results, and saving them as they come."""
