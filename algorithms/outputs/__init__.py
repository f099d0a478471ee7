"""A run delivers all of its outputs whole, or leaves everything on disk as it was."""
