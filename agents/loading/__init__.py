"""Getting an agent: by its name, from a guide, or from any policy."""
