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
_TILE, _TILE_PIECE, _CELLS_PER_MONITOR = 7000, 4096, 2000
_SMALLEST_TILE = 400
_WIDEST_TILE = 600
_TOLERANCE = 5e-6


class GeneralisedTrend:
    """Least squares on whitened columns, and what the trend's uncertainty adds to a variance.

    ``prior`` is a root of the coefficients' prior precision: rows that are observed to be zero.
    """

    def __init__(
        self, white_trend: np.ndarray, white_values: np.ndarray, prior: np.ndarray | None = None
    ) -> None:
        stacked = white_trend if prior is None else np.vstack([white_trend, prior])
        basis, triangle = np.linalg.qr(stacked)
        self.basis, self.inverse = basis[: len(white_trend)], np.linalg.inv(triangle)
        projected = self.basis.T @ white_values
        self.coefficients = self.inverse @ projected
        self.residuals = white_values - self.basis @ projected

    def held_out(
        self,
        rows: np.ndarray,
        network: Network,
        values: np.ndarray,
        total: float,
        whitening: np.ndarray | None,
        task: Task,
    ) -> LeaveOneOut:
        """Leave out each row's site in closed form.

        With P the precision matrix less its projection on the trend, the errors of a group g
        are P[g, g]⁻¹ (Py)[g], with covariance P[g, g]⁻¹. ``None`` stands for no whitening.
        """
        sites, counts = np.unique(network.sites[rows]), np.bincount(network.sites)
        mean, variance = np.full((2, len(network)), np.nan)
        coefficients = np.tile(self.coefficients, (len(network), 1))
        for size in np.unique(counts[sites]).tolist():
            groups = network.rows_at(sites[counts[sites] == size]).reshape(-1, size)
            for piece in slices(len(groups), 256 // size):
                task.check()
                group = groups[piece]
                precision, on_trend, weights = self._blocks(group, whitening)
                projected = precision - on_trend @ on_trend.swapaxes(1, 2)
                least, whole = (np.linalg.eigvalsh(m)[:, 0] for m in (projected, precision))
                known = least > 1e-9 * whole
                covariance, group = np.linalg.inv(projected[known]), group[known]
                errors = np.einsum("gij,gj->gi", covariance, weights[known])
                mean[group], variance[group] = (
                    values[group] - errors,
                    np.einsum("gii->gi", covariance),
                )
                moved = np.einsum("gij,gi->gj", on_trend[known], errors) @ self.inverse.T
                coefficients[group] -= moved[:, None]
        return LeaveOneOut(mean[rows], total * variance[rows], coefficients[rows])

    def _blocks(self, groups: np.ndarray, whitening: np.ndarray | None) -> tuple[np.ndarray, ...]:
        """Return the precision's block for each group, and its products with the trend and y."""
        if whitening is None:
            identity = np.tile(np.eye(groups.shape[1]), (len(groups), 1, 1))
            return identity, self.basis[groups], self.residuals[groups]
        white = whitening[groups]
        on_trend = product(white.reshape(groups.size, -1), self.basis).reshape(*groups.shape, -1)
        return white @ white.swapaxes(1, 2), on_trend, white @ self.residuals


class ExactKriging:
    """The kriging equations as gstat solves them, through a Cholesky factor."""

    def __init__(
        self,
        network: Network,
        trend: np.ndarray,
        values: np.ndarray,
        kernel: Kernel,
        prior: np.ndarray | None = None,
    ) -> None:
        self._network, self._values, self._kernel = network, values, kernel
        self._factor = cholesky(kernel.among(network.points))
        self._trend = GeneralisedTrend(self._whiten(trend), self._whiten(values), prior)
        self.weights = self._whiten(self._trend.residuals, transposed=True)
        self.coefficients, self.cells = self._trend.coefficients, 2 * len(network) ** 2

    def _whiten(self, columns: np.ndarray, *, transposed: bool = False) -> np.ndarray:
        trans = "T" if transposed else "N"
        return solve_triangular(self._factor, columns, lower=True, trans=trans, check_finite=False)

    @cached_property
    def _whitening(self) -> np.ndarray:
        """L⁻ᵀ. A product with it is faster than a triangular solve, and frees other threads."""
        return np.ascontiguousarray(lapack.dtrtri(self._factor, lower=1)[0].T)

    def _correlations(self, xy: np.ndarray) -> np.ndarray:
        return self._kernel(self._network.embed(xy), self._network.points)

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
        mean, variance = np.empty((2, len(xy)))

        def finish(rows: slice | np.ndarray, terms: np.ndarray) -> None:
            own = trend[rows] if isinstance(rows, slice) else trend.take(rows, axis=0)
            gap = product(own, self._trend.inverse)
            gap -= terms[:, 2:]
            mean[rows] = own @ self.coefficients + terms[:, 0]
            variance[rows] = 1 - terms[:, 1] + row_squares(gap)

        def directly(rows: slice | np.ndarray) -> None:
            finish(rows, self._direct_terms(xy[rows], whitening))

        def by_tile(rows: np.ndarray) -> None:
            points = xy.take(rows, axis=0)
            evaluate = self._tile_terms(points, whitening)
            for piece in slices(len(rows), chunk if evaluate is None else _TILE_PIECE):
                task.check()
                if evaluate is None:
                    directly(rows[piece])
                else:
                    finish(rows[piece], evaluate(points[piece]))

        chunk = max(_CHUNK_CELLS // monitors, 256)
        if dense and self._kernel.smooth and len(xy) >= _SMALLEST_TILE and monitors > 2 * TERMS:
            task.map(by_tile, list(tiles(xy, self._network.space, self._tile_size(xy))))
        else:
            task.map(directly, slices(len(xy), chunk))
        return mean, self._kernel.total * np.maximum(variance, 0)

    def _tile_size(self, xy: np.ndarray) -> int:
        """Where monitors are dense among the cells, smaller tiles have fewer of them near."""
        x, y = self._network.xy.T
        inside = (
            (x >= xy[:, 0].min())
            & (x <= xy[:, 0].max())
            & (y >= xy[:, 1].min())
            & (y <= xy[:, 1].max())
        )
        share = np.sqrt(len(xy) / max(int(inside.sum()), 1) / _CELLS_PER_MONITOR)
        return int(max(_TILE, 8 * len(x)) * np.clip(share, 0.1, 1))

    def covariance(self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        shape, flat, kernel = xy.shape[:2], xy.reshape(-1, 2), self._kernel
        white = product(self._correlations(flat), self._whitening)
        gap = product(trend.reshape(len(flat), -1), self._trend.inverse)
        gap -= product(white, self._trend.basis)
        joint = kernel.at(kernel.lags_within(self._network.embed(flat).reshape(*shape, -1)))
        joint -= set_products(white, shape)
        joint += set_products(gap, shape)
        joint *= kernel.total
        return joint

    def _direct_terms(self, xy: np.ndarray, whitening: np.ndarray) -> np.ndarray:
        """Stack the kriged residual, the variance explained, and the trend's columns kriged."""
        correlations = self._correlations(xy)
        white = product(correlations, whitening)
        return np.column_stack(
            [correlations @ self.weights, row_squares(white), product(white, self._trend.basis)]
        )

    def _tile_terms(
        self, xy: np.ndarray, whitening: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray] | None:
        """Return a stand-in for :meth:`_direct_terms`, unless it would be slower or not as good."""
        if len(xy) < _SMALLEST_TILE:
            return None
        tile = Tile(xy, self._network, self._kernel)
        if TERMS + len(tile.near) > min(0.7 * len(self._network), _WIDEST_TILE):
            return None
        white = tile.expand(whitening)
        linear = np.column_stack(
            [tile.expand(self.weights), np.zeros(len(white)), product(white, self._trend.basis)]
        )
        quadratic = product(white, white.T)

        def evaluate(points: np.ndarray) -> np.ndarray:
            basis = tile.basis(points)
            terms = product(basis.T, linear)
            terms[:, 1] = np.einsum("ij,ij->j", product(quadratic, basis), basis)
            return terms

        # The series is worst on the rim. Large weights, as from a tiny nugget, can spoil it.
        exact = self._direct_terms(tile.rim, whitening).T
        error = np.abs(evaluate(tile.rim).T - exact)
        spread = np.sqrt(np.maximum(1 - exact[1], 0))
        if (error[0] > _TOLERANCE * np.sqrt(self._kernel.total)).any() or (
            error[1] > _TOLERANCE * spread
        ).any():
            return None
        return evaluate

    def held_out(self, rows: np.ndarray, task: Task = SILENT) -> LeaveOneOut:
        total = self._kernel.total
        return self._trend.held_out(rows, self._network, self._values, total, self._whitening, task)


class TrendOnly:
    """What kriging comes to without spatial structure: ordinary least squares, at any size."""

    def __init__(
        self,
        network: Network,
        trend: np.ndarray,
        values: np.ndarray,
        kernel: Kernel,
        prior: np.ndarray | None,
    ) -> None:
        self._network, self._values, self._nugget = network, values, kernel.nugget
        self._trend = GeneralisedTrend(trend, values, prior)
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
        gap = product(trend.reshape(-1, trend.shape[2]), self._trend.inverse)
        return self._nugget * set_products(gap, xy.shape[:2])

    def held_out(self, rows: np.ndarray, task: Task = SILENT) -> LeaveOneOut:
        return self._trend.held_out(rows, self._network, self._values, self._nugget, None, task)


def row_squares(matrix: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", matrix, matrix)


def set_products(rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the dot products within each set of consecutive rows, for (sets, rows in each)."""
    if shape[0] == 1:
        return product(rows, rows.T)[None]
    sets = rows.reshape(*shape, -1)
    return sets @ sets.swapaxes(1, 2)
