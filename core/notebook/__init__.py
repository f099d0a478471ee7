"""Functions for scripts and notebooks, on data frames and dictionaries of columns."""
