"""Values that are not normal as they come: skewed, far out, often zero, or unevenly noisy."""
