"""Kernels: the covariance of a surface between any two places and times.

QGIS imports this package as it starts, to list the families, so NumPy is imported on first use.
"""

from .fields import KERNELS, Exponential, Field, Gaussian, Matern32, Matern52, Spherical
from .kernel import TERMS, Gradient, Kernel, Product, Sum, Term
from .terms import Autoregressive, Linear, PeriodEffect, SiteEffect

__all__ = [
    "KERNELS",
    "TERMS",
    "Autoregressive",
    "Exponential",
    "Field",
    "Gaussian",
    "Gradient",
    "Kernel",
    "Linear",
    "Matern32",
    "Matern52",
    "PeriodEffect",
    "Product",
    "SiteEffect",
    "Spherical",
    "Sum",
    "Term",
    "covariance_choices",
]

_POSITION_OF_AUTO = 5
"""A model in the modeler may choose by position, so families that are added come after it."""


def covariance_choices() -> list[str]:
    """List what COVARIANCE can be: each family, and ``auto``."""
    names = list(KERNELS)
    names.insert(_POSITION_OF_AUTO, "auto")
    return names
