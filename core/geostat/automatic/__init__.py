"""The model that COVARIANCE=auto and TRANSFORM=auto fit."""
