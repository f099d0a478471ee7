"""Read and write rasters."""
