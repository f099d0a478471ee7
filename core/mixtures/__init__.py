"""Predictive and traditional sparse PCA of pollutants, tuned and validated."""
