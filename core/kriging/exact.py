"""Universal kriging from all monitors at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.spatial.distance import cdist

from ..task import SILENT, Task, slices
from .covariance import Covariance
from .network import Network
from .solver import HeldOut

_CHUNK_CELLS = 2**17


class GeneralisedTrend:
    """Least squares on whitened columns, and what the trend's uncertainty adds to a variance."""

    def __init__(self, white_trend: np.ndarray, white_values: np.ndarray) -> None:
        self.basis, triangle = np.linalg.qr(white_trend)
        self.inverse = np.linalg.inv(triangle)
        projected = self.basis.T @ white_values
        self.coefficients = self.inverse @ projected
        self.residuals = white_values - self.basis @ projected

    def held_out(
        self,
        rows: np.ndarray,
        sites: np.ndarray,
        values: np.ndarray,
        blocks: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]],
        task: Task,
    ) -> HeldOut:
        """Leave out each row's site in closed form.

        With P the precision matrix less its projection on the trend, the errors of a group g
        are P[g, g]⁻¹ (Py)[g], with covariance P[g, g]⁻¹. ``blocks(g)`` returns the precision's
        block, and the whitening's columns times ``basis`` and ``residuals``.
        """
        mean, variance = np.full((2, len(sites)), np.nan)
        coefficients = np.tile(self.coefficients, (len(sites), 1))
        order = np.argsort(sites, kind="stable")
        starts = np.searchsorted(sites[order], np.arange(sites.max() + 2))
        for site in np.unique(sites[rows]):
            task.check()
            group = order[starts[site] : starts[site + 1]]
            precision, on_trend, weights = blocks(group)
            projected = precision - on_trend @ on_trend.T
            if np.linalg.eigvalsh(projected)[0] > 1e-9 * np.linalg.eigvalsh(precision)[0]:
                covariance = np.linalg.inv(projected)
                errors = covariance @ weights
                mean[group], variance[group] = values[group] - errors, np.diag(covariance)
                coefficients[group] -= self.inverse @ (on_trend.T @ errors)
        return HeldOut(mean[rows], variance[rows], coefficients[rows])


class ExactKriging:
    """The kriging equations as gstat solves them, through a Cholesky factor."""

    def __init__(
        self, network: Network, trend: np.ndarray, values: np.ndarray, covariance: Covariance
    ) -> None:
        self._network, self._values, self._covariance = network, values, covariance
        self._factor = np.linalg.cholesky(covariance.among(cdist(network.points, network.points)))
        self._trend = GeneralisedTrend(self._whiten(trend), self._whiten(values))
        self._weights = self._whiten(self._trend.residuals, transposed=True)
        self.coefficients = self._trend.coefficients

    def _whiten(self, columns: np.ndarray, *, transposed: bool = False) -> np.ndarray:
        trans = "T" if transposed else "N"
        return solve_triangular(self._factor, columns, lower=True, trans=trans, check_finite=False)

    @cached_property
    def _whitening(self) -> np.ndarray:
        """L⁻ᵀ. A product with it is faster than a triangular solve, and frees other threads."""
        return np.ascontiguousarray(lapack.dtrtri(self._factor, lower=1)[0].T)

    def _correlations(self, xy: np.ndarray) -> np.ndarray:
        network = self._network
        return self._covariance.between(cdist(network.space.embed(xy), network.points))

    def mean(self, xy: np.ndarray, trend: np.ndarray) -> np.ndarray:
        pieces = slices(len(xy), _CHUNK_CELLS // len(self._network))
        kriged = [self._correlations(xy[rows]) @ self._weights for rows in pieces]
        return trend @ self.coefficients + np.concatenate(kriged)

    def predict(
        self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = np.empty((2, len(xy)))
        whitening = self._whitening

        def solve(rows: slice) -> None:
            correlations = self._correlations(xy[rows])
            white = correlations @ whitening
            gap = trend[rows] @ self._trend.inverse - white @ self._trend.basis
            mean[rows] = trend[rows] @ self.coefficients + correlations @ self._weights
            variance[rows] = 1 - row_squares(white) + row_squares(gap)

        task.map(solve, slices(len(xy), max(_CHUNK_CELLS // len(self._network), 256)))
        return mean, self._covariance.total * np.maximum(variance, 0)

    def held_out(self, rows: np.ndarray, task: Task = SILENT) -> HeldOut:
        def blocks(group: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            white = self._whitening[group]
            return white @ white.T, white @ self._trend.basis, self._weights[group]

        result = self._trend.held_out(rows, self._network.sites, self._values, blocks, task)
        return result._replace(variance=self._covariance.total * result.variance)


class TrendOnly:
    """What kriging comes to without spatial structure: ordinary least squares, at any size."""

    def __init__(
        self, network: Network, trend: np.ndarray, values: np.ndarray, covariance: Covariance
    ) -> None:
        self._network, self._values, self._nugget = network, values, covariance.nugget
        self._trend = GeneralisedTrend(trend, values)
        self.coefficients = self._trend.coefficients

    def mean(self, xy: np.ndarray, trend: np.ndarray) -> np.ndarray:
        return trend @ self.coefficients

    def predict(
        self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.mean(xy, trend), self._nugget * (1 + row_squares(trend @ self._trend.inverse))

    def held_out(self, rows: np.ndarray, task: Task = SILENT) -> HeldOut:
        def blocks(group: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            return np.eye(len(group)), self._trend.basis[group], self._trend.residuals[group]

        result = self._trend.held_out(rows, self._network.sites, self._values, blocks, task)
        return result._replace(variance=self._nugget * result.variance)


def row_squares(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", matrix, matrix)
