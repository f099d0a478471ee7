"""The public functions, on data frames and dictionaries of columns."""
