"""Universal kriging from all monitors at once."""

from __future__ import annotations

import numpy as np
from scipy.linalg import solve_triangular

from ...runtime import sizes
from ...runtime.blas import cholesky, product
from ...runtime.lazy import lazy
from ...runtime.task import SILENT, Task, slices
from ..coordinates import Coordinates
from ..kernels.pairs import Pairs
from ..least_squares import TrendPrior, WhitenedTrend, inverse_of_upper
from .far_field import Kriged, TileKriging, tiles, worth_tiling
from .leave_one_out import leave_sites_out
from .solver import HeldOut, KrigingSystem, Solver, row_squares, set_products

_FEWEST_AT_ONCE = 256
"""Places. With fewer, a product with the monitors' matrix waits on the memory."""

_TILE_PLACES_AT_ONCE = 1024

_FEW_MONITORS = 200
"""With fewer, products with their matrix are a small part of the work."""

_NOISY = 0.01
"""Of the variance. With so much noise, single precision gives a covariance to about 1e-5."""


class ExactKriging(Solver):
    """The kriging equations as gstat solves them, through the Cholesky factor L of K.

    A ``prior`` of the trend takes the place of the system's own. ``weights`` is K⁻¹ times the
    residuals: a prediction is the trend, plus its covariances to the monitors times those.
    """

    def __init__(self, system: KrigingSystem, prior: TrendPrior | None = None) -> None:
        super().__init__(system)
        self._monitors = system.network.coordinates
        self._kernel = system.process.kernel
        self._at_once = max(sizes.CELLS_IN_CACHE // len(self._monitors), _FEWEST_AT_ONCE)
        self._factor = cholesky(system.process.covariance_of_rows(Pairs.among(self._monitors)))
        self._trend = WhitenedTrend(
            self._solve_factor(system.network.trend),
            self._solve_factor(system.values),
            prior or system.trend_prior,
        )
        self.weights = self._solve_factor(self._trend.residuals, transposed=True)

    def _solve_factor(self, columns: np.ndarray, *, transposed: bool = False) -> np.ndarray:
        trans = "T" if transposed else "N"
        return solve_triangular(self._factor, columns, lower=True, trans=trans, check_finite=False)

    @lazy
    def _whitening(self) -> np.ndarray:
        """L⁻ᵀ. A product with it is faster than a triangular solve, and frees other threads."""
        return np.ascontiguousarray(inverse_of_upper(self._factor.T))

    @lazy
    def _rough_whitening(self) -> np.ndarray:
        """In single precision, which is twice as fast, unless too few digits would be left."""
        noisy = self.system.noise.min() >= _NOISY * self.system.process.total_variance
        worth_it = len(self._monitors) > _FEW_MONITORS
        return self._whitening.astype(np.float32) if noisy and worth_it else self._whitening

    @property
    def coefficients(self) -> np.ndarray:
        return self._trend.coefficients

    def _to_monitors(self, places: Coordinates) -> np.ndarray:
        return self._kernel.covariance(Pairs(places, self._monitors))

    def weighted_covariances(
        self, places: Coordinates, weights: np.ndarray, task: Task = SILENT
    ) -> np.ndarray:
        """Sum each place's covariances to the monitors, with each column of ``weights``."""

        def weigh(rows: slice) -> np.ndarray:
            covariances = self._to_monitors(places.take(rows))
            return product(covariances.astype(weights.dtype, copy=False), weights)

        return np.concatenate(task.map(weigh, slices(len(places), self._at_once)))

    def mean(self, places: Coordinates, task: Task = SILENT) -> np.ndarray:
        residual = self.weighted_covariances(places, self.weights, task)
        return places.trend @ self.coefficients + residual

    def predict(
        self, places: Coordinates, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        mean = np.empty((len(places), *self.weights.shape[1:]))
        variance = np.empty(len(places))
        whitening = self._whitening

        def directly(rows: slice) -> None:
            own = places.take(rows)
            mean[rows], variance[rows] = self._moments(own, self._krige(own))

        def by_tile(rows: np.ndarray) -> None:
            basis = self._trend.basis
            tile = TileKriging.over(places.xy[rows], self.system, self.weights, whitening, basis)
            for piece in slices(len(rows), self._at_once if tile is None else _TILE_PLACES_AT_ONCE):
                task.check()
                own = places.take(rows[piece])
                kriged = self._krige(own) if tile is None else tile.krige(own.xy)
                mean[rows[piece]], variance[rows[piece]] = self._moments(own, kriged)

        if dense and worth_tiling(self.system, len(places)):
            task.map(by_tile, tiles(places.xy, self.system.network))
        else:
            task.map(directly, slices(len(places), self._at_once))
        return mean, variance

    def _krige(self, places: Coordinates) -> Kriged:
        covariances = self._to_monitors(places)
        return Kriged.of(covariances, self.weights, self._whitening, self._trend.basis)

    def _trend_errors(self, places: Coordinates, kriged_basis: np.ndarray) -> np.ndarray:
        """Return a root of what the coefficients' uncertainty adds to the covariance."""
        errors = product(places.trend, self._trend.covariance_root)
        errors -= kriged_basis
        return errors

    def _moments(self, places: Coordinates, kriged: Kriged) -> tuple[np.ndarray, np.ndarray]:
        """Add the trend, and what the uncertainty of its coefficients does to the variance."""
        trend_errors = self._trend_errors(places, kriged.trend)
        variance = self._kernel.variance_at(places) - kriged.explained + row_squares(trend_errors)
        return places.trend @ self.coefficients + kriged.residual, np.maximum(variance, 0)

    def covariance(
        self, sets: Coordinates, task: Task = SILENT, *, rough: bool = False
    ) -> np.ndarray:
        white, trend_errors = self._white_and_trend_errors(sets, rough=rough)
        return self._covariance(sets, white, trend_errors)

    def covariance_in_parts(
        self, sets: Coordinates, task: Task = SILENT, *, rough: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        white, trend_errors = self._white_and_trend_errors(sets, rough=rough)
        # The root is triangular, so its first column is the intercept's alone. With a positive
        # diagonal it is unique, and the other columns mean the same in every patch.
        trend_errors *= np.sign(np.diag(self._trend.covariance_root))
        of_slopes = trend_errors[:, 1:].reshape(*sets.shape, trend_errors.shape[1] - 1)
        return self._covariance(sets, white, trend_errors[:, :1]), of_slopes

    def _white_and_trend_errors(
        self, sets: Coordinates, *, rough: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return rows whose dot products the monitors take away, and those that the trend adds."""
        places = sets.reshaped(-1)
        white = self.weighted_covariances(
            places, self._rough_whitening if rough else self._whitening
        )
        return white, self._trend_errors(places, product(white, self._trend.basis))

    def _covariance(
        self, sets: Coordinates, white: np.ndarray, trend_errors: np.ndarray
    ) -> np.ndarray:
        covariance = set_products(white, sets.shape).astype(float, copy=False)
        if sets.shape[0] > 1:
            prior = self._kernel.covariance(Pairs.among(sets))
            return prior - covariance + set_products(trend_errors, sets.shape)
        # One set can be large, so its rows are worked on a few at a time, in the cache.
        places = sets.reshaped(-1).embedded()
        for rows in slices(len(places), sizes.CELLS_IN_CACHE // len(places)):
            prior = self._kernel.covariance(Pairs(places.take(rows), places))
            prior += product(trend_errors[rows], trend_errors.T)
            np.subtract(prior, covariance[0, rows], out=covariance[0, rows])
        return covariance

    def held_out(self, places: Coordinates, rows: np.ndarray, task: Task = SILENT) -> HeldOut:
        return leave_sites_out(self.system, self._trend, self._precision_blocks, places, rows, task)

    def _precision_blocks(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        white = self._whitening[groups]
        on_trend = product(white.reshape(groups.size, -1), self._trend.basis)
        precision = white @ white.swapaxes(1, 2)
        return precision, on_trend.reshape(*groups.shape, -1), white @ self._trend.residuals
