"""Kriging of one variable: the model, its estimator and its validation."""
