"""Colours, and the styles of layers and rasters."""
