"""The posterior density of a space-time covariance's parameters, with its gradient.

Values have unit variance within a period, and so have the places. All parameters are logarithms,
but for the exponent (a, b) of the anisotropy.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ...runtime.blas import cholesky, product
from ..automatic.objective import RIDGE_PRIORS, squared_offsets, stretch
from ..kernels import Kernel

NOISE, MEMORY, A, B, SITES = range(5)
"""Two site effects follow, then each field's variance and range, then the trend's variances."""
FIELDS = SITES + 2
SMALLEST_NOISE = 1e-5
_PRIORS = [(-3, 1.5), (0.3, 1.5), (0, 0.35), (0, 0.35), (-2.5, 1.5), (-3, 1.5)]
_PASSING_TREND_PRIOR = (-3, 1.5)
_INTERCEPT_VARIANCE, _LEVEL_VARIANCE = 10.0, 1.0
_STEP = 1e-6


class Field(NamedTuple):
    """A spatial field that lasts or passes, with the priors of its variance and range."""

    family: type[Kernel]
    passing: bool
    priors: tuple[tuple[float, float], tuple[float, float]]


class TrendPart(NamedTuple):
    """Some columns of the trend, whose coefficients share one prior variance."""

    name: str
    columns: np.ndarray
    passing: bool


class Block:
    """Rows that are taken as independent of other blocks. Fields are worked out by site."""

    def __init__(
        self,
        places: np.ndarray,
        sites: np.ndarray,
        steps: np.ndarray,
        trend: np.ndarray,
        values: np.ndarray,
        parts: Sequence[TrendPart],
    ) -> None:
        _, first, self.sites = np.unique(sites, return_index=True, return_inverse=True)
        self.squares, self.height = squared_offsets(places[first])
        self.values, self.lags = values, np.abs(steps[:, None] - steps)
        self.levels = _INTERCEPT_VARIANCE + _LEVEL_VARIANCE * (self.lags == 0)
        self.grams = [product(trend[:, p.columns], trend[:, p.columns].T) for p in parts]
        self._members = 1.0 * (self.sites == np.arange(len(first))[:, None])

    def by_row(self, by_site: np.ndarray) -> np.ndarray:
        return by_site.take(self.sites, axis=0).take(self.sites, axis=1)

    def by_site(self, by_row: np.ndarray) -> np.ndarray:
        return product(product(self._members, by_row), self._members.T)


class Objective:
    """Periods that are not ``ordered`` are all equally alike: what passes has no memory."""

    def __init__(
        self,
        blocks: Sequence[Block],
        fields: Sequence[Field],
        parts: Sequence[TrendPart],
        *,
        ordered: bool,
    ) -> None:
        self._blocks, self._fields, self._parts, self._ordered = blocks, fields, parts, ordered
        self.trends = FIELDS + 2 * len(fields)
        self.priors = np.array(
            [
                *_PRIORS,
                *(prior for field in fields for prior in field.priors),
                *(_PASSING_TREND_PRIOR if p.passing else RIDGE_PRIORS[p.name] for p in parts),
            ]
        )

    def deviance(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return log|K| + yᵀK⁻¹y, summed over the blocks, and its gradient."""
        terms, slopes = zip(*(self._of_block(block, parameters) for block in self._blocks))
        return float(np.sum(terms)), np.sum(slopes, axis=0)

    def _of_block(self, block: Block, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        sizes, (weights, turning) = np.exp(parameters), stretch(*parameters[[A, B]])
        distances = np.sqrt(np.abs(np.einsum("k,kij->ij", weights, block.squares) + block.height))
        scales = sizes[FIELDS : self.trends].reshape(-1, 2)
        fields = [v * f.family.correlation(distances, r) for f, (v, r) in zip(self._fields, scales)]
        by_site = [size * np.eye(len(distances)) for size in sizes[SITES:FIELDS]]
        for field, matrix in zip(self._fields, fields):
            by_site[field.passing] += matrix
        by_row = [block.by_row(matrix) for matrix in by_site]
        for part, gram, size in zip(self._parts, block.grams, sizes[self.trends :]):
            by_row[part.passing] += size * gram
        rate = block.lags * (1 / sizes[MEMORY] if self._ordered else 100)
        fading = np.exp(-np.minimum(rate, 100))
        covariance = by_row[0] + by_row[1] * fading + block.levels
        np.einsum("ii->i", covariance)[:] += sizes[NOISE] + SMALLEST_NOISE
        factor = cholesky(covariance)
        root = lapack.dtrtri(factor.T)[0]
        solved = root @ (block.values @ root)
        # The slope in any parameter is the sum of this times the slope of the covariance.
        residual = product(root, root.T) - np.outer(solved, solved)
        residuals = residual, residual * fading
        site_residuals = [block.by_site(matrix) for matrix in residuals]
        slopes, by_square = np.zeros(len(parameters)), np.zeros_like(distances)
        slopes[NOISE] = sizes[NOISE] * np.trace(residual)
        slopes[MEMORY] = np.vdot(residuals[1] * rate, by_row[1]) * self._ordered
        slopes[SITES:FIELDS] = sizes[SITES:FIELDS] * [np.trace(m) for m in site_residuals]
        for j, (field, matrix, (variance, range_)) in enumerate(zip(self._fields, fields, scales)):
            longer = variance * field.family.correlation(distances, range_ * np.exp(_STEP))
            by_range = site_residuals[field.passing] * (longer - matrix) / _STEP
            slopes[FIELDS + 2 * j] = np.vdot(site_residuals[field.passing], matrix)
            slopes[FIELDS + 2 * j + 1] = by_range.sum()
            by_square -= by_range / np.maximum(2 * distances**2, 1e-24)
        slopes[[A, B]] = turning @ (block.squares.reshape(3, -1) @ by_square.ravel())
        for j, (part, gram) in enumerate(zip(self._parts, block.grams), self.trends):
            slopes[j] = sizes[j] * np.vdot(residuals[part.passing], gram)
        return 2 * np.log(np.diag(factor)).sum() + block.values @ solved, slopes
