"""The Gaussian likelihood of several columns at once, as a function of range and nugget share."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ..runtime.blas import cholesky, product
from .kernels import SMALLEST_NUGGET_SHARE, Kernel, with_nugget


class Likelihood(Protocol):
    """With R the correlation matrix and M the columns, all that a likelihood needs is MᵀR⁻¹M."""

    family: type[Kernel]
    terms: int

    def moments(self, range_: float, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return MᵀR⁻¹M, shape (shares, columns, columns), and log|R|, shape (shares,)."""


class ExactLikelihood:
    """Uses every pair of monitors."""

    def __init__(self, points: np.ndarray, columns: np.ndarray, family: type[Kernel]) -> None:
        self.family = family
        self.terms = len(points)
        self._lags = family.lags(points, points)
        self._columns = columns

    def moments(self, range_: float, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        correlations = self.family.correlation(self._lags, range_)
        if len(shares) == 1:
            factor = cholesky(with_nugget(correlations, shares[0]))
            white = solve_triangular(factor, self._columns, lower=True, check_finite=False)
            return product(white.T, white)[None], 2 * np.log(np.diag(factor)).sum(keepdims=True)
        # A nugget only shifts the diagonal of the tridiagonal form, so one reduction serves every
        # share. It costs a third of an eigendecomposition, which would do the same.
        diagonal, beside, turned = _tridiagonalise(correlations, self._columns)
        grams, log_determinants = [], []
        for share in np.maximum(shares, SMALLEST_NUGGET_SHARE):
            pivots, _, solved, _ = lapack.dptsv(
                share + (1 - share) * diagonal, (1 - share) * beside, turned
            )
            grams.append(product(turned.T, solved))
            log_determinants.append(np.log(pivots).sum())
        return np.array(grams), np.array(log_determinants)


def _tridiagonalise(
    matrix: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With matrix = QTQᵀ, return the diagonal and off-diagonal of T, and Qᵀ times the columns."""
    room = 64 * max(columns.shape) + 8192
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(matrix.T, lower=1, lwork=room)
    turned = np.array(columns, order="F")
    turned[1:] = lapack.dormqr("L", "T", reflectors[1:, :-1], scales, turned[1:], room)[0]
    return diagonal, beside, turned
