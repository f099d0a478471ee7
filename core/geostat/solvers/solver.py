"""The kriging equations, and what every way of solving them offers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...runtime.blas import product
from ...runtime.task import SILENT, Task
from ..coordinates import Coordinates
from ..least_squares import TrendPrior
from ..network import Network
from ..process import Process


@dataclass(frozen=True, eq=False)
class KrigingSystem:
    """The ``values`` of a ``process`` at the rows of a ``network``.

    The network has the whole trend's columns, and the metric of the process's anisotropy. The
    values may have several columns, such as draws, and a mean then has as many.
    """

    network: Network
    values: np.ndarray
    process: Process

    @property
    def trend_variances(self) -> np.ndarray:
        """The prior variance of each coefficient: infinite if it is free."""
        return self.process.trend_variances(self.network.trend.shape[1])

    @property
    def trend_prior(self) -> TrendPrior:
        """The same, as least squares takes it."""
        return TrendPrior.of(self.trend_variances, self.values)

    @property
    def noise(self) -> np.ndarray:
        """The variance of each row's noise."""
        surface = self.process.kernel.variance_at(self.network.coordinates)
        return np.broadcast_to(self.process.noise.variances(surface=surface), len(self.network))

    def take(self, rows: np.ndarray) -> KrigingSystem:
        """Keep some rows, which may repeat."""
        return KrigingSystem(self.network.take(rows), self.values[rows], self.process.take(rows))


class HeldOut(NamedTuple):
    """Predictions at places whose own site was left out. The ``variance`` is without noise.

    NaN marks a place that the others cannot predict, such as the only one of its category.
    ``coefficients`` has the trend's for each place, if leaving its site out changed them.
    """

    mean: np.ndarray
    variance: np.ndarray
    coefficients: np.ndarray | None = None


class Solver:
    """Kriging with known parameters. Variances are of the surface's error, without any noise.

    Places must be in the metric of the system's network, and have all of its trend's columns.
    """

    def __init__(self, system: KrigingSystem) -> None:
        self.system = system

    @property
    def coefficients(self) -> np.ndarray:
        """Those of the trend."""
        raise NotImplementedError

    @property
    def cells(self) -> int:
        """About how many numbers it keeps in memory."""
        return 2 * len(self.system.network) ** 2

    def predict(
        self, places: Coordinates, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance at each place. See ``Places`` on ``dense``."""
        raise NotImplementedError

    def mean(self, places: Coordinates, task: Task = SILENT) -> np.ndarray:
        """Return the mean alone, which is often quicker."""
        return self.predict(places, task)[0]

    def covariance(
        self, sets: Coordinates, task: Task = SILENT, *, rough: bool = False
    ) -> np.ndarray:
        """Return the covariance of the errors within each set of places: (sets, places, places).

        With ``rough``, it may be off by a few percent where that is far quicker.
        """
        raise NotImplementedError

    def covariance_in_parts(
        self, sets: Coordinates, task: Task = SILENT, *, rough: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return :meth:`covariance` as if the trend's slopes were known, and what they add to it.

        The second is (sets, places, slopes), and its dot products are that addition. It may be
        empty, if the first holds it all.
        """
        return self.covariance(sets, task, rough=rough), np.empty((*sets.shape, 0))

    def held_out(self, places: Coordinates, rows: np.ndarray, task: Task = SILENT) -> HeldOut:
        """Predict at ``places`` that lie on the monitors in ``rows``, each without that site.

        This is for one period. Over time, see ``leave_one_out.leave_folds_out``.
        """
        raise NotImplementedError


def row_squares(matrix: np.ndarray) -> np.ndarray:
    """Return the sum of squares of each row."""
    return np.einsum("ij,ij->i", matrix, matrix)


def set_products(rows: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the dot products within each set of consecutive rows, for (sets, rows in each)."""
    if shape[0] == 1:
        return product(rows, rows.T)[None]
    sets = rows.reshape(*shape, rows.shape[1])
    return sets @ sets.swapaxes(1, 2)
