"""Kernels, transforms, trends, likelihoods and the posterior."""
