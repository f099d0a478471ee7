"""Permutation importance of one fixed model, region by region."""
