"""The Gaussian likelihood of several columns at once, as a function of range and nugget share."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from .covariance import SMALLEST_NUGGET_SHARE, correlation, with_nugget


class Likelihood(Protocol):
    """With R the correlation matrix and M the columns, all that a likelihood needs is MᵀR⁻¹M."""

    family: str
    terms: int

    def moments(self, range_: float, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return MᵀR⁻¹M, shape (shares, columns, columns), and log|R|, shape (shares,)."""


class ExactLikelihood:
    """Uses every pair of monitors."""

    def __init__(self, points: np.ndarray, columns: np.ndarray, family: str) -> None:
        self.family = family
        self.terms = len(points)
        self._distances = cdist(points, points)
        self._columns = columns

    def moments(self, range_: float, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        correlations = correlation(self.family, self._distances, range_)
        if len(shares) == 1:
            factor = np.linalg.cholesky(with_nugget(correlations, shares[0]))
            white = solve_triangular(factor, self._columns, lower=True, check_finite=False)
            return (white.T @ white)[None], 2 * np.log(np.diag(factor)).sum(keepdims=True)
        # A nugget only shifts the eigenvalues, so one decomposition serves every share.
        eigenvalues, eigenvectors = np.linalg.eigh(correlations)
        shares = np.maximum(shares, SMALLEST_NUGGET_SHARE)[:, None]
        spectra = shares + (1 - shares) * np.maximum(eigenvalues, 0)
        turned = eigenvectors.T @ self._columns
        return (turned.T / spectra[:, None, :]) @ turned, np.log(spectra).sum(axis=1)
