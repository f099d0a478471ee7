"""Sums, shares, means and distances around points, for land-use regression."""
