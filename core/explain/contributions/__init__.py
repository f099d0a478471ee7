"""Shapley values: how much each feature adds to each prediction."""
