"""The reading and writing steps of the algorithms, which they import when they run."""
