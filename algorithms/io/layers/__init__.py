"""Read vector layers and tables."""
