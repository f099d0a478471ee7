"""The ways to solve the kriging equations."""
