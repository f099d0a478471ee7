"""Universal kriging of one variable."""
