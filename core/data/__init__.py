"""Observations, and how they are read from cells."""
