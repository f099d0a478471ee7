"""Choose the likelihood and the solver for a set of monitors."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..task import SILENT, Task
from .covariance import Covariance
from .estimation import NOTHING_GIVEN, Candidates, Estimate, Given, maximise, search_grid
from .exact import ExactKriging, TrendOnly
from .likelihood import ExactLikelihood
from .network import Network
from .solver import Solver


@dataclass(frozen=True)
class Engine:
    """Monitors and their trend's columns, ready to estimate and krige any values at them."""

    network: Network
    trend: np.ndarray

    def grid(
        self, values: np.ndarray, family: str, given: Given = NOTHING_GIVEN, task: Task = SILENT
    ) -> Candidates:
        """Score a grid of parameters for every combination of the columns of ``values``."""
        likelihood = ExactLikelihood(self.network.points, self._columns(values), family)
        return search_grid(likelihood, self.trend.shape[1], self.network, given, task)

    def polish(
        self,
        values: np.ndarray,
        family: str,
        starts: list[tuple[float, float]],
        given: Given = NOTHING_GIVEN,
        task: Task = SILENT,
    ) -> Estimate:
        """Maximise the likelihood of one variable, from the grid's hilltops."""
        likelihood = ExactLikelihood(self.network.points, self._columns(values), family)
        return maximise(likelihood, self.trend.shape[1], self.network, starts, given, task)

    def solver(self, values: np.ndarray, covariance: Covariance) -> Solver:
        kind = TrendOnly if covariance.sill == 0 else ExactKriging
        return kind(self.network, self.trend, np.ascontiguousarray(values), covariance)

    @cached_property
    def _basis(self) -> np.ndarray:
        return np.linalg.qr(self.trend)[0]

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Return what an ordinary least-squares trend leaves."""
        return values - self._basis @ (self._basis.T @ values)

    def _columns(self, values: np.ndarray) -> np.ndarray:
        # The likelihood is the same for these as for the trend and values themselves, but a large
        # mean or nearly collinear covariates no longer cost it any digits.
        return np.column_stack([self._basis, self.residuals(values)])
