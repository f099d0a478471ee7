"""Health effects of predicted exposures."""
