"""Several agents side by side: their line-up, saved progress, and the benchmark."""
