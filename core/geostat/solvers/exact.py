"""Universal kriging from all monitors at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import lapack, solve_triangular

from ...runtime.blas import cholesky, product
from ...runtime.task import SILENT, Task, slices
from ..kernels import Kernel
from ..network import Network
from .far_field import TERMS, Tile, tiles
from .solver import LeaveOneOut

_CHUNK_CELLS = 2**17
_TILE = 4096
_SMALLEST_TILE = 400
_WIDEST_TILE = 600
_TOLERANCE = 2e-6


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
        network: Network,
        values: np.ndarray,
        total: float,
        blocks: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]],
        task: Task,
    ) -> LeaveOneOut:
        """Leave out each row's site in closed form.

        With P the precision matrix less its projection on the trend, the errors of a group g
        are P[g, g]⁻¹ (Py)[g], with covariance P[g, g]⁻¹. ``blocks(g)`` returns the precision's
        block, and the whitening's columns times ``basis`` and ``residuals``.
        """
        sites = network.sites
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
        return LeaveOneOut(mean[rows], total * variance[rows], coefficients[rows])


class ExactKriging:
    """The kriging equations as gstat solves them, through a Cholesky factor."""

    def __init__(
        self, network: Network, trend: np.ndarray, values: np.ndarray, kernel: Kernel
    ) -> None:
        self._network, self._values, self._kernel = network, values, kernel
        self._factor = cholesky(kernel.among(network.points))
        self._trend = GeneralisedTrend(self._whiten(trend), self._whiten(values))
        self.weights = self._whiten(self._trend.residuals, transposed=True)
        self.coefficients = self._trend.coefficients

    def _whiten(self, columns: np.ndarray, *, transposed: bool = False) -> np.ndarray:
        trans = "T" if transposed else "N"
        return solve_triangular(self._factor, columns, lower=True, trans=trans, check_finite=False)

    @cached_property
    def _whitening(self) -> np.ndarray:
        """L⁻ᵀ. A product with it is faster than a triangular solve, and frees other threads."""
        return np.ascontiguousarray(lapack.dtrtri(self._factor, lower=1)[0].T)

    def _correlations(self, xy: np.ndarray) -> np.ndarray:
        return self._kernel(self._network.space.embed(xy), self._network.points)

    def spread(self, xy: np.ndarray, weights: np.ndarray, task: Task = SILENT) -> np.ndarray:
        """Sum each place's correlations to the monitors, with these weights."""
        pieces = slices(len(xy), _CHUNK_CELLS // len(self._network))
        return np.concatenate(
            task.map(lambda rows: product(self._correlations(xy[rows]), weights), pieces)
        )

    def mean(self, xy: np.ndarray, trend: np.ndarray) -> np.ndarray:
        return trend @ self.coefficients + self.spread(xy, self.weights)

    def predict(
        self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        monitors, whitening = len(self._network), self._whitening
        terms = np.empty((2 + trend.shape[1], len(xy)))

        def directly(rows: slice | np.ndarray) -> None:
            terms[:, rows] = self._direct_terms(xy[rows], whitening)

        def by_tile(rows: np.ndarray) -> None:
            if (compressed := self._tile_terms(xy.take(rows, axis=0), whitening)) is not None:
                terms[:, rows] = compressed
                return
            for piece in slices(len(rows), chunk):
                task.check()
                directly(rows[piece])

        chunk = max(_CHUNK_CELLS // monitors, 256)
        if dense and self._kernel.smooth and len(xy) >= _SMALLEST_TILE and monitors > 2 * TERMS:
            task.map(by_tile, list(tiles(xy, self._network.space, max(_TILE, 8 * monitors))))
        else:
            task.map(directly, slices(len(xy), chunk))
        variance = 1 - terms[1] + row_squares(product(trend, self._trend.inverse) - terms[2:].T)
        return trend @ self.coefficients + terms[0], self._kernel.total * np.maximum(variance, 0)

    def covariance(self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        white = product(self._correlations(xy), self._whitening)
        gap = trend @ self._trend.inverse - white @ self._trend.basis
        prior = self._kernel.among(self._network.space.embed(xy))
        return self._kernel.total * (prior - product(white, white.T) + product(gap, gap.T))

    def _direct_terms(self, xy: np.ndarray, whitening: np.ndarray) -> np.ndarray:
        """Stack the kriged residual, the variance explained, and the trend's columns kriged."""
        correlations = self._correlations(xy)
        white = product(correlations, whitening)
        return np.vstack(
            [correlations @ self.weights, row_squares(white), product(white, self._trend.basis).T]
        )

    def _tile_terms(self, xy: np.ndarray, whitening: np.ndarray) -> np.ndarray | None:
        """Like :meth:`_direct_terms`, or ``None`` if a tile would not be faster, or not as good."""
        if len(xy) < _SMALLEST_TILE:
            return None
        tile = Tile(xy, self._network, self._kernel)
        if TERMS + len(tile.near) > min(0.7 * len(self._network), _WIDEST_TILE):
            return None
        white = tile.expand(whitening)
        form = np.vstack(
            [
                tile.expand(self.weights),
                product(white, self._trend.basis).T,
                product(white, white.T),
            ]
        )

        def evaluate(points: np.ndarray) -> np.ndarray:
            basis = tile.basis(points)
            terms = product(form, basis)
            explained = np.einsum("ij,ij->j", terms[-len(basis) :], basis)
            return np.vstack([terms[0], explained, terms[1 : -len(basis)]])

        # The series is worst in the corners. Large weights, as from a tiny nugget, can spoil it.
        exact = self._direct_terms(tile.corners, whitening)
        error = np.abs(evaluate(tile.corners) - exact)
        spread = np.sqrt(np.maximum(1 - exact[1], 0))
        if (error[0] > _TOLERANCE * np.sqrt(self._kernel.total)).any() or (
            error[1] > _TOLERANCE * spread
        ).any():
            return None
        return np.hstack([evaluate(xy[rows]) for rows in slices(len(xy), 2048)])

    def held_out(self, rows: np.ndarray, task: Task = SILENT) -> LeaveOneOut:
        def blocks(group: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            white = self._whitening[group]
            return white @ white.T, white @ self._trend.basis, self.weights[group]

        return self._trend.held_out(
            rows, self._network, self._values, self._kernel.total, blocks, task
        )


class TrendOnly:
    """What kriging comes to without spatial structure: ordinary least squares, at any size."""

    def __init__(
        self, network: Network, trend: np.ndarray, values: np.ndarray, kernel: Kernel
    ) -> None:
        self._network, self._values, self._nugget = network, values, kernel.nugget
        self._trend = GeneralisedTrend(trend, values)
        self.coefficients = self._trend.coefficients

    def mean(self, xy: np.ndarray, trend: np.ndarray) -> np.ndarray:
        return trend @ self.coefficients

    def predict(
        self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.mean(xy, trend), self._nugget * (
            1 + row_squares(product(trend, self._trend.inverse))
        )

    def covariance(self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        gap = trend @ self._trend.inverse
        return self._nugget * (np.eye(len(xy)) + product(gap, gap.T))

    def held_out(self, rows: np.ndarray, task: Task = SILENT) -> LeaveOneOut:
        def blocks(group: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            return np.eye(len(group)), self._trend.basis[group], self._trend.residuals[group]

        return self._trend.held_out(rows, self._network, self._values, self._nugget, blocks, task)


def row_squares(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", matrix, matrix)
