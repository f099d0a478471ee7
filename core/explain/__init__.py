"""Regional permutation importance."""
