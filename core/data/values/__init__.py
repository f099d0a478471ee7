"""Cells to numbers, categories and dates."""
