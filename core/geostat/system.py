"""Choose the likelihood and the solver for a set of monitors: exact, or by nearest neighbours."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..runtime.errors import InputError
from ..runtime.task import SILENT, Task
from .estimation import NOTHING_GIVEN, Candidates, Estimate, Given, maximise, search_grid
from .kernels import Covariance
from .likelihood import ExactLikelihood, Likelihood
from .network import Network
from .solvers.exact import ExactKriging, TrendOnly
from .solvers.local import LocalKriging
from .solvers.solver import Solver
from .vecchia import NeighbourLikelihood

MOST_EXACT_MONITORS = 2500
MOST_NEIGHBOURS = 300
DEFAULT_NEIGHBOURS = 60
_TUNING_NEIGHBOURS = 25
_TERMS_PER_COEFFICIENT = 15


@dataclass(frozen=True)
class Effort:
    """The likelihood is exact up to ``exact`` monitors, and past that has these many parts."""

    exact: int
    neighbours: int
    terms: int


GRID = Effort(exact=450, neighbours=15, terms=600)
FOLD = Effort(exact=600, neighbours=20, terms=3000)
FINAL = Effort(exact=1200, neighbours=30, terms=10_000)


def choose_neighbours(monitors: int, asked: int | None = None) -> int | None:
    """Return how many monitors each prediction uses; ``None`` is all of them."""
    if monitors <= MOST_EXACT_MONITORS and (not asked or asked >= monitors):
        return None
    if asked and asked > MOST_NEIGHBOURS:
        raise InputError(
            f"NEIGHBORS can be at most {MOST_NEIGHBOURS}; leave it empty to use all monitors, up "
            f"to {MOST_EXACT_MONITORS:,} of them."
        )
    return asked or DEFAULT_NEIGHBOURS


def approximation_notes(monitors: int, neighbours: int | None) -> list[str]:
    notes = []
    if monitors > FINAL.exact:
        notes.append(f"With {monitors:,} monitors, the likelihood is by nearest neighbours.")
    if neighbours:
        notes.append(f"Each prediction uses its {neighbours} nearest monitors.")
    return notes


@dataclass(frozen=True)
class Engine:
    """Monitors and their trend's columns, ready to estimate and krige any values at them."""

    network: Network
    trend: np.ndarray
    neighbours: int | None = None
    trend_terms: int = 20_000

    def grid(
        self, values: np.ndarray, family: str, given: Given = NOTHING_GIVEN, task: Task = SILENT
    ) -> Candidates:
        """Score a grid of parameters for every combination of the columns of ``values``."""
        likelihood = self._likelihood(values, family, GRID, task)
        return search_grid(likelihood, self.trend.shape[1], self.network, given, task)

    def polish(
        self,
        values: np.ndarray,
        family: str,
        starts: list[tuple[float, float]],
        *,
        given: Given = NOTHING_GIVEN,
        effort: Effort = FINAL,
        task: Task = SILENT,
    ) -> Estimate:
        """Maximise the likelihood of one variable, from the grid's hilltops."""
        likelihood = self._likelihood(values, family, effort, task)
        estimate = maximise(likelihood, self.trend.shape[1], self.network, starts, given, task)
        whole = estimate.log_likelihood * len(self.network) / likelihood.terms
        return replace(estimate, log_likelihood=whole)

    def solver(self, values: np.ndarray, covariance: Covariance) -> Solver:
        arguments = (self.network, self.trend, np.ascontiguousarray(values), covariance)
        if covariance.sill == 0:
            return TrendOnly(*arguments)
        if self.neighbours is None:
            return ExactKriging(*arguments)
        return LocalKriging(*arguments, self.neighbours, self._terms(self.trend_terms))

    def for_tuning(self) -> Engine:
        """Return an engine that is quick enough to krige hundreds of candidates."""
        if len(self.network) <= GRID.exact:
            return self
        return replace(self, neighbours=_TUNING_NEIGHBOURS, trend_terms=GRID.terms)

    @cached_property
    def _basis(self) -> np.ndarray:
        return np.linalg.qr(self.trend)[0]

    def _terms(self, wanted: int) -> int:
        return max(wanted, _TERMS_PER_COEFFICIENT * self.trend.shape[1])

    def _likelihood(
        self, values: np.ndarray, family: str, effort: Effort, task: Task
    ) -> Likelihood:
        # The likelihood is the same for these as for the trend and values themselves, but a large
        # mean or nearly collinear covariates no longer cost it any digits.
        columns = np.column_stack([self._basis, values - self._basis @ (self._basis.T @ values)])
        if len(self.network) <= effort.exact:
            return ExactLikelihood(self.network.points, columns, family)
        return NeighbourLikelihood(
            self.network.points,
            columns,
            self.trend.shape[1],
            family,
            neighbours=effort.neighbours,
            terms=self._terms(effort.terms),
            task=task,
        )
