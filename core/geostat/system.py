"""Choose the likelihood and the solver for a set of monitors: exact, or approximate."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..runtime import sizes
from ..runtime.errors import InputError
from ..runtime.task import SILENT, Task
from .anisotropy import Anisotropy
from .estimation import (
    NOTHING_FIXED,
    Estimate,
    FixedParameters,
    LikelihoodGrid,
    maximise,
    search_grid,
)
from .kernels import Kernel
from .likelihoods import ExactLikelihood, Likelihood, NeighbourLikelihood
from .network import Network
from .solvers.exact import ExactKriging, TrendOnly
from .solvers.local import LocalKriging
from .solvers.patches import Patches, PatchKriging
from .solvers.solver import Solver
from .trends import independent_columns

MOST_NEIGHBOURS = 300
_TERMS_PER_COEFFICIENT = 15


def choose_neighbours(monitors: int, asked: int | None) -> int | None:
    """Return how many monitors each prediction uses; ``None`` is all, or its patches'."""
    if not asked or (asked >= monitors and monitors <= sizes.EXACT_KRIGING):
        return None
    if asked > MOST_NEIGHBOURS:
        raise InputError(
            f"NEIGHBORS can be at most {MOST_NEIGHBOURS}; leave it empty to use all monitors, up "
            f"to {sizes.EXACT_KRIGING:,} of them."
        )
    return asked


def approximation_notes(system: KrigingSystem, *, automatic: bool = False) -> list[str]:
    monitors, notes = len(system.network), []
    if automatic and monitors > sizes.BLOCK * sizes.FINAL_BLOCKS:
        notes.append(f"With {monitors:,} monitors, the likelihood is of a sample of blocks.")
    if not automatic and monitors > sizes.FINAL.exact:
        notes.append(f"With {monitors:,} monitors, the likelihood is by nearest neighbours.")
    if system.neighbours:
        notes.append(f"Each prediction uses its {system.neighbours} nearest monitors.")
    elif system.patched:
        notes.append("Predictions blend overlapping patches of a few hundred monitors.")
    return notes


@dataclass(frozen=True)
class KrigingSystem:
    """Monitors and their trend's columns, ready to estimate and krige any values at them.

    A ridge has ``shrinkage``: its coefficients' prior precision. ``patches`` asks for those even
    with few monitors.
    """

    network: Network
    trend: np.ndarray
    neighbours: int | None = None
    trend_terms: int = sizes.TREND_TERMS
    anisotropy: Anisotropy | None = None
    shrinkage: float = 0.0
    patches: bool = False

    @cached_property
    def stretched(self) -> Network:
        """The monitors in the space where the kernel is isotropic."""
        network = self.network
        if self.anisotropy is None:
            return network
        return Network(
            network.xy, network.space, network.sites, self.anisotropy.stretch(network.points)
        )

    @property
    def patched(self) -> bool:
        return self.neighbours is None and (self.patches or len(self.network) > sizes.EXACT_KRIGING)

    @cached_property
    def _patches(self) -> Patches:
        return Patches(self.stretched)

    def grid(
        self,
        values: np.ndarray,
        family: type[Kernel],
        fixed: FixedParameters = NOTHING_FIXED,
        task: Task = SILENT,
    ) -> LikelihoodGrid:
        """Score a grid of parameters for every combination of the columns of ``values``."""
        likelihood = self._likelihood(values, family, sizes.GRID, task)
        return search_grid(likelihood, self.trend.shape[1], self.stretched, fixed, task)

    def maximum_likelihood(
        self,
        values: np.ndarray,
        family: type[Kernel],
        starts: list[tuple[float, float]],
        fixed: FixedParameters = NOTHING_FIXED,
        size: sizes.LikelihoodSize = sizes.FINAL,
        task: Task = SILENT,
    ) -> Estimate:
        """Maximise the likelihood of one variable, from the grid's local maxima."""
        likelihood = self._likelihood(values, family, size, task)
        estimate = maximise(likelihood, self.trend.shape[1], self.stretched, starts, fixed, task)
        whole = estimate.log_likelihood * len(self.network) / likelihood.terms
        return replace(estimate, log_likelihood=whole)

    def solver(self, values: np.ndarray, kernel: Kernel, room: int = sizes.SOLVED_CELLS) -> Solver:
        """Monitors at which a single column of ``values`` is NaN are left out."""
        if values.ndim == 1 and (gaps := np.isnan(values)).any():
            return self.take(~gaps).solver(values[~gaps], kernel, room)
        arguments = (self.stretched, self.trend, np.ascontiguousarray(values), kernel)
        prior = self.shrinkage**0.5 * np.eye(self.trend.shape[1])[1:] if self.shrinkage else None
        terms = self._terms(self.trend_terms)
        if kernel.sill == 0:
            return TrendOnly(*arguments, prior)
        if self.patched:
            return PatchKriging(self._patches, room, *arguments, sizes.NEIGHBOURS, terms, prior)
        if self.neighbours is None:
            return ExactKriging(*arguments, prior)
        return LocalKriging(*arguments, self.neighbours, terms, prior)

    def take(self, rows: np.ndarray) -> KrigingSystem:
        """Keep some monitors. If they cannot tell the trend's columns apart, it becomes a ridge."""
        trend = self.trend[rows]
        few = len(trend) < 2 * trend.shape[1] or len(independent_columns(trend)) < trend.shape[1]
        return replace(
            self,
            network=self.network.take(rows),
            trend=trend,
            shrinkage=self.shrinkage or float(few),
        )

    def for_tuning(self) -> KrigingSystem:
        """Return a system that is quick enough to krige hundreds of candidates."""
        if len(self.network) <= sizes.GRID.exact:
            return self
        return replace(self, neighbours=sizes.TUNING_NEIGHBOURS, trend_terms=sizes.GRID.terms)

    @cached_property
    def _basis(self) -> np.ndarray:
        return np.linalg.qr(self.trend)[0]

    def _terms(self, wanted: int) -> int:
        return max(wanted, _TERMS_PER_COEFFICIENT * self.trend.shape[1])

    def _likelihood(
        self, values: np.ndarray, family: type[Kernel], size: sizes.LikelihoodSize, task: Task
    ) -> Likelihood:
        # The likelihood is the same for these as for the trend and values themselves, but a large
        # mean or nearly collinear covariates no longer cost it any digits.
        columns = np.column_stack([self._basis, values - self._basis @ (self._basis.T @ values)])
        if len(self.network) <= size.exact:
            return ExactLikelihood(self.stretched.points, columns, family)
        return NeighbourLikelihood(
            self.stretched.points,
            columns,
            self.trend.shape[1],
            family,
            neighbours=size.neighbours,
            terms=self._terms(size.terms),
            task=task,
        )
