"""Predictive and traditional sparse PCA, with kriged scores."""
