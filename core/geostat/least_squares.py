"""The trend's coefficients, by generalised least squares."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from ..runtime.blas import cholesky, product
from ..runtime.lazy import lazy
from .kernels.pairs import diagonal

_TRACE_OF_RIDGE = 1e-14
"""Of the largest diagonal entry. It gives a column that carries no information no weight."""

_DEPENDENT = 1e-9
"""A column depends on those before it if they leave less than this of its sum of squares."""


@dataclass(frozen=True, eq=False)
class TrendPrior:
    """What is known of the coefficients beforehand: ``root @ (coefficients − mean)`` is N(0, I).

    ``root`` has no row for a coefficient that is free.
    """

    root: np.ndarray
    mean: np.ndarray

    @classmethod
    def of(cls, variances: np.ndarray, values: np.ndarray) -> TrendPrior:
        """Return the prior of independent coefficients. A free one's variance is infinite.

        The intercept's is about the mean of the ``values``, and the others' about zero.
        """
        root = np.diag(variances**-0.5)[np.isfinite(variances)]
        mean = np.zeros((len(variances), *values.shape[1:]))
        mean[0] = values.mean(axis=0)
        return cls(root, mean)


class GramTrend:
    """Least squares from MᵀK⁻¹M, where M is the trend's ``width`` columns and then any values.

    That is all that an approximate likelihood gives. ``gram`` may have leading axes, for a stack
    of problems. ``prior_variances`` are those of independent coefficients about zero.
    """

    def __init__(
        self, gram: np.ndarray, width: int, prior_variances: np.ndarray | None = None
    ) -> None:
        self._precision = gram[..., :width, :width].copy()
        precisions = diagonal(self._precision)
        if prior_variances is not None:
            precisions += 1 / prior_variances
        precisions += _TRACE_OF_RIDGE * precisions.max(axis=-1, keepdims=True, initial=0)
        cross = gram[..., :width, width:]
        self.coefficients = np.linalg.solve(self._precision, cross) if width else cross
        self.residual_gram = gram[..., width:, width:] - cross.swapaxes(-1, -2) @ self.coefficients

    @property
    def covariance(self) -> np.ndarray:
        """That of the coefficients."""
        return np.linalg.inv(self._precision)

    @lazy
    def precision_root(self) -> np.ndarray:
        """The upper triangle R for which RᵀR is the inverse of the coefficients' covariance."""
        return cholesky(self._precision).T

    @lazy
    def covariance_root(self) -> np.ndarray:
        """The upper triangle S for which SSᵀ is the coefficients' covariance."""
        return inverse_of_upper(self.precision_root)


class WhitenedTrend:
    """Least squares on rows that were made independent, by QR, which loses the fewest digits.

    ``basis`` is the whitened trend times ``covariance_root``, and ``residuals`` are whitened too.
    """

    def __init__(
        self, white_trend: np.ndarray, white_values: np.ndarray, prior: TrendPrior
    ) -> None:
        # A prior is a few more rows, in which the coefficients are observed to be its mean.
        basis, triangle = np.linalg.qr(np.vstack([white_trend, prior.root]))
        self.basis = basis[: len(white_trend)]
        self.covariance_root = np.linalg.inv(triangle)
        departures = white_values - white_trend @ prior.mean
        projected = self.basis.T @ departures
        self.coefficients = prior.mean + self.covariance_root @ projected
        self.residuals = departures - self.basis @ projected


def independent_columns(matrix: np.ndarray) -> np.ndarray:
    """Return the columns that are not linear combinations of those before them."""
    gram = product(matrix.T, matrix)
    return independent_in(gram, np.diag(gram))


def independent_in(gram: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The same from the columns' products, where what is left of each is set against a size."""
    remaining = gram.copy()
    kept = []
    for j in range(len(remaining)):
        if remaining[j, j] > _DEPENDENT * sizes[j]:
            kept.append(j)
            remaining -= np.outer(remaining[j], remaining[j] / remaining[j, j])
    return np.array(kept, dtype=np.int64)


def group_means(values: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
    """Return the mean of each of ``count`` groups of rows, such as periods, passing over NaN.

    A group without any value gets the overall mean.
    """
    known = ~np.isnan(values)
    filled = np.nan_to_num(values)
    sums = np.zeros((count, *values.shape[1:]))
    sizes = np.zeros((count, *values.shape[1:]))
    np.add.at(sums, groups, filled)
    np.add.at(sizes, groups, known)
    overall = filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    return np.where(sizes > 0, sums / np.maximum(sizes, 1), overall)


def log_determinant_of(root: np.ndarray) -> float:
    """Return that of the matrix which has this triangular ``root``."""
    # Of a view with gaps, NumPy 1 rounds the logarithm by where the result lands in memory.
    return 2 * float(np.log(np.diag(root).copy()).sum())


def inverse_of_upper(triangle: np.ndarray) -> np.ndarray:
    """Invert an upper triangular matrix."""
    if not len(triangle):
        return triangle
    inverse, _ = lapack.dtrtri(triangle)
    return inverse


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """Return the upper triangle S for which SSᵀ is a covariance matrix's inverse."""
    return inverse_of_upper(cholesky(matrix).T)
