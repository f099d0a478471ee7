"""What kriging comes to without spatial structure: weighted least squares, at any size."""

from __future__ import annotations

import numpy as np

from ...runtime.blas import product
from ...runtime.task import SILENT, Task
from ..coordinates import Coordinates
from ..least_squares import WhitenedTrend
from .leave_one_out import leave_sites_out
from .solver import HeldOut, KrigingSystem, Solver, row_squares, set_products


class TrendOnly(Solver):
    """Solves a system whose kernel is nil."""

    def __init__(self, system: KrigingSystem) -> None:
        super().__init__(system)
        self._weights = system.noise**-0.5
        white_trend = system.network.trend * self._weights[:, None]
        white_values = (system.values.T * self._weights).T
        self._trend = WhitenedTrend(white_trend, white_values, system.trend_prior)

    @property
    def coefficients(self) -> np.ndarray:
        return self._trend.coefficients

    def predict(
        self, places: Coordinates, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        error_roots = product(places.trend, self._trend.covariance_root)
        return places.trend @ self.coefficients, row_squares(error_roots)

    def covariance(
        self, sets: Coordinates, task: Task = SILENT, *, rough: bool = False
    ) -> np.ndarray:
        error_roots = product(sets.reshaped(-1).trend, self._trend.covariance_root)
        return set_products(error_roots, sets.shape)

    def held_out(self, places: Coordinates, rows: np.ndarray, task: Task = SILENT) -> HeldOut:
        return leave_sites_out(self.system, self._trend, self._precision_blocks, places, rows, task)

    def _precision_blocks(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        weights = self._weights[groups]
        precision = weights[:, :, None] ** 2 * np.eye(groups.shape[1])
        on_trend = weights[:, :, None] * self._trend.basis[groups]
        return precision, on_trend, weights * self._trend.residuals[groups]
