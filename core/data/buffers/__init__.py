"""Geometry in circles around places."""
