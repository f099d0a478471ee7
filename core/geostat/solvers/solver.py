"""What every way of solving the kriging equations offers."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from ...runtime.task import SILENT, Task


class LeaveOneOut(NamedTuple):
    """Predictions at monitors whose whole location was left out, with the trend used for each.

    NaN marks a monitor that the others cannot predict, such as the only one of its category.
    """

    mean: np.ndarray
    variance: np.ndarray
    coefficients: np.ndarray


class Solver(Protocol):
    """Kriging with known covariance parameters. ``trend`` holds the trend's columns at ``xy``."""

    @property
    def coefficients(self) -> np.ndarray: ...

    def mean(self, xy: np.ndarray, trend: np.ndarray) -> np.ndarray:
        """Return the prediction alone. The monitors' values may have several columns."""

    def predict(
        self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of a new measurement. See ``Places`` on ``dense``."""

    def covariance(self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        """Return the covariance of the surface's errors within each set of places.

        The arguments have a first axis for the sets, and the result is (sets, places, places).
        """

    def held_out(self, rows: np.ndarray, task: Task = SILENT) -> LeaveOneOut: ...
