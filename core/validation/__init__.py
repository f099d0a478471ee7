"""Folds, cross-validation and metrics."""
