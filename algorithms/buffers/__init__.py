"""Layers measured around points, for ``buffercovariates``."""
