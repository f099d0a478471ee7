"""Universal kriging: covariance, likelihood, prediction and validation."""
