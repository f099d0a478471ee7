"""Ways to solve the kriging equations of a known process. ``choice.py`` picks among them."""
