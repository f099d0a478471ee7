"""Kriging from each place's nearest monitors."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_matrix

from ...runtime import sizes
from ...runtime.lazy import lazy
from ...runtime.task import SILENT, Task, slices
from ..coordinates import Coordinates
from ..fitting.neighbours import conditioning_sets, neighbour_blocks
from ..kernels.pairs import Pairs
from ..least_squares import GramTrend, TrendPrior
from .solver import HeldOut, KrigingSystem, Solver, row_squares

_CELLS_AT_ONCE = 2**23
_MOST_PLACES_AT_ONCE = 2048


class LocalKriging(Solver):
    """The covariates' effects are global, and each neighbourhood has its own intercept.

    A neighbourhood is too small to estimate slopes from. But with one global mean, a prediction
    in a wide gap would fall back to it rather than to the level of its surroundings.

    :param neighbours: How many monitors each prediction uses.
    :param trend_terms: How many terms of the likelihood estimate the slopes.
    """

    def __init__(self, system: KrigingSystem, neighbours: int, trend_terms: int) -> None:
        super().__init__(system)
        self._network = system.network
        self._process = system.process
        self._neighbours = min(neighbours, len(system.network))
        self._trend = _global_trend(system, trend_terms)
        self._residuals = system.values - system.network.trend @ self.coefficients

    @lazy
    def coefficients(self) -> np.ndarray:
        values = self.system.values
        coefficients = self._trend.coefficients.reshape(-1, *values.shape[1:]).copy()
        coefficients[0] += values.mean(axis=0)
        return coefficients

    @property
    def known_slopes(self) -> TrendPrior:
        """What all monitors say of the slopes, as a prior for a system of only some."""
        return TrendPrior(self._trend.precision_root[1:], self.coefficients)

    def predict(
        self, places: Coordinates, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        mean = np.empty((len(places), *self._residuals.shape[1:]))
        variance = np.empty(len(places))

        def solve(piece: slice) -> None:
            own = places.take(piece).embedded()
            mean[piece], variance[piece] = self._krige(own, self._nearest(own, self._neighbours))

        task.map(solve, self._pieces(len(places)))
        return mean, variance

    def held_out(self, places: Coordinates, rows: np.ndarray, task: Task = SILENT) -> HeldOut:
        sites = self._network.sites
        most_at_a_site = int(np.bincount(sites).max())
        searched = min(self._neighbours + most_at_a_site, len(sites))
        mean = np.empty(len(rows))
        variance = np.empty(len(rows))

        def solve(piece: slice) -> None:
            own = places.take(piece).embedded()
            near = self._nearest(own, searched)
            own_site_last = np.argsort(sites[near] == sites[rows[piece], None], 1, kind="stable")
            near = np.take_along_axis(near, own_site_last[:, : searched - most_at_a_site], axis=1)
            mean[piece], variance[piece] = self._krige(own, near)

        task.map(solve, self._pieces(len(rows)))
        return HeldOut(mean, variance)

    def covariance(
        self, sets: Coordinates, task: Task = SILENT, *, rough: bool = False
    ) -> np.ndarray:
        each = (sets.take(slice(k, k + 1)).reshaped(-1) for k in range(len(sets)))
        return np.array([self._covariance(places.embedded(), task) for places in each])

    def _pieces(self, count: int) -> list[slice]:
        cells = self._neighbours * max(self._neighbours, 4 * self._network.trend.shape[1])
        return slices(count, min(_MOST_PLACES_AT_ONCE, _CELLS_AT_ONCE // cells))

    def _nearest(self, places: Coordinates, count: int) -> np.ndarray:
        _, rows = self._network.tree.query(places.points, k=count)
        return rows.reshape(len(places), count)

    def _krige(self, places: Coordinates, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, variance = self._weights(places, near)
        residual = np.einsum("ij,ij...->i...", weights, self._residuals[near])
        if places.trend.shape[1] > 1:
            variance += row_squares(self._trend_errors(places, weights, near))
        return places.trend @ self.coefficients + residual, np.maximum(variance, 0)

    def _weights(self, places: Coordinates, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ordinary kriging's weights on the monitors ``near``, and its variance."""
        kernel = self._process.kernel
        monitors = _as_seen(self.system)
        weights = np.empty(near.shape)
        explained = np.empty(len(near))
        for rows in slices(len(near), sizes.CELLS_IN_CACHE // near.shape[1] ** 2):
            around = monitors.take(near[rows])
            own = places.take(rows).reshaped(len(around), 1)
            among = self._process.covariance_of_rows(Pairs.among(around), near[rows])
            to_place = kernel.covariance(Pairs(own, around))[:, 0]
            solved = np.linalg.solve(among, np.stack([to_place, np.ones_like(to_place)], axis=2))
            simple = solved[:, :, 0]
            of_mean = solved[:, :, 1]
            # What simple kriging's weights lack of 1 goes to the neighbourhood's own mean.
            shortfall = 1 - simple.sum(axis=1)
            multiplier = shortfall / of_mean.sum(axis=1)
            weights[rows] = simple + multiplier[:, None] * of_mean
            explained[rows] = np.einsum("ij,ij->i", simple, to_place) - multiplier * shortfall
        return weights, kernel.variance_at(places) - explained

    def _trend_errors(
        self, places: Coordinates, weights: np.ndarray, near: np.ndarray
    ) -> np.ndarray:
        """Return a root of what the slopes' uncertainty adds to the covariance."""
        kriged_trend = np.einsum("ij,ijk->ik", weights, self._network.trend[near])
        return (places.trend - kriged_trend) @ self._trend.covariance_root

    def _covariance(self, places: Coordinates, task: Task) -> np.ndarray:
        """Each error is a place's value, less the weights W times its neighbours' measurements."""
        kernel = self._process.kernel
        near = self._nearest(places, self._neighbours)
        weights, _ = self._weights(places, near)
        used, columns = np.unique(near.ravel(), return_inverse=True)
        starts = np.arange(len(places) + 1) * near.shape[1]
        w = csr_matrix((weights.ravel(), columns, starts), (len(places), len(used))).tocsc()
        monitors = self._network.coordinates.take(used)

        trend_errors = self._trend_errors(places, weights, near)
        covariance = kernel.covariance(Pairs.among(places)) + trend_errors @ trend_errors.T
        covariance += (w.multiply(self._noise[used]) @ w.T).toarray()
        for piece in slices(len(used), _CELLS_AT_ONCE // (len(used) + len(places))):
            task.check()
            some = monitors.take(piece)
            among = w @ kernel.covariance(Pairs(monitors, some))
            half = w[:, piece] @ (among / 2 - kernel.covariance(Pairs(places, some))).T
            covariance += half + half.T
        return covariance

    @lazy
    def _noise(self) -> np.ndarray:
        return self.system.noise


def _as_seen(system: KrigingSystem) -> Coordinates:
    """Return the monitors with only what the kernel looks at, since they are copied often."""
    monitors = system.network.coordinates
    return monitors.without_trend() if system.process.kernel.spatial else monitors


def _global_trend(system: KrigingSystem, terms: int) -> GramTrend:
    """Fit the values less their mean, by least squares under the likelihood by neighbours."""
    network = system.network
    columns = np.column_stack([network.trend, system.values - system.values.mean(axis=0)])
    width = network.trend.shape[1]
    if width == 1:
        # Every neighbourhood has its own intercept, so this one is only the mean.
        return GramTrend(columns.T @ columns, width)
    sets = conditioning_sets(network.points, network.trend, sizes.TREND_NEIGHBOURS, terms, SILENT)
    blocks = neighbour_blocks(_as_seen(system), columns, sets)
    gram = np.sum([block.sums(system.process, None).gram for block in blocks], axis=0)
    return GramTrend(gram, width, system.trend_variances)
