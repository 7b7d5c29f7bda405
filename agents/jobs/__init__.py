"""Independent jobs, on local cores or on Ray."""
