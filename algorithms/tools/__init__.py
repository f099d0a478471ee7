"""A file or package for each algorithm: its parameters, its work and its report."""
