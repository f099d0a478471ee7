"""Estimate a process from measurements: one likelihood, one optimiser, and presets for them."""
