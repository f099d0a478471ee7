"""Between files or layers and arrays."""
