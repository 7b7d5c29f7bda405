"""Several agents side by side: their line-up, reports and the benchmark."""
