"""One kriged variable: a process, given its values at the monitors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..runtime.lazy import lazy
from ..runtime.task import SILENT, Task
from .coordinates import NEW_SITE, Coordinates
from .kernels.pairs import Pairs, diagonal
from .least_squares import group_means
from .local_variance import LocalVariance
from .network import Network
from .process import Process
from .ridge import Ridge
from .solvers.choice import ALL_MONITORS, Solving
from .solvers.leave_one_out import leave_folds_out
from .solvers.resampling import resampled_means
from .solvers.solver import HeldOut, KrigingSystem, Solver
from .summary import Summary

_SAMPLE = 2000
"""So many rows are enough to say how a trend varies."""


class Moments(NamedTuple):
    """The mean and variance of new measurements, and the part of that variance that is noise."""

    mean: np.ndarray
    variance: np.ndarray
    noise: np.ndarray


class Decomposition(NamedTuple):
    """A prediction is its trend, plus its period's ``level``, plus ``location``.

    A place's trend has the row ``version`` of the ``coefficients``: the first, unless the place is
    one of those ``on_monitors``, and leaving that monitor out changed them.
    """

    location: np.ndarray
    level: np.ndarray
    variance: np.ndarray
    coefficients: np.ndarray
    version: np.ndarray
    on_monitors: int


@dataclass(frozen=True, eq=False)
class Surface:
    """Predicts one variable on the scale on which it is normal.

    Its ``network``, and the places that its methods take, have the columns of a ``Design`` and
    the metric of their space. It applies any ridge and anisotropy itself.

    :param values: One for each of the network's rows.
    :param ridge: Expands those columns into the trend.
    :param local: Scales the variances by place and period.
    :param gaps: The rows of the model's monitors that its network lacks, having no value.
    """

    network: Network
    values: np.ndarray
    process: Process
    solving: Solving = ALL_MONITORS
    ridge: Ridge | None = None
    local: LocalVariance | None = None
    gaps: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    _solved: list[Solver] = field(default_factory=list, init=False, repr=False)

    @lazy
    def summary(self) -> Summary:
        """The process in the few numbers that a report gives."""
        return Summary.of(self.process, self.system.network.coordinates)

    def with_local_variance(self, local: LocalVariance) -> Surface:
        """Return the same surface with its variances scaled. It keeps the solver."""
        surface = replace(self, local=local)
        surface._solved.extend(self._solved)
        return surface

    def trend(self, prepared: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Return the whole trend's columns at ``xy``, from the ``prepared`` ones of the design."""
        if self.ridge is None:
            return prepared
        return self.ridge.columns(prepared, self.network.space.embed(xy))

    @lazy
    def system(self) -> KrigingSystem:
        """The equations that its solver solves."""
        network = self.network.stretched(self.process.anisotropy)
        if self.ridge is not None:
            network = network.with_trend(self.trend(network.trend, network.xy))
        return KrigingSystem(network, self.values, self.process)

    def solve(self, task: Task = SILENT, cache_share: float = 1) -> Solver:
        """Return the solver, which is made once. See ``Solving.solve`` on ``cache_share``."""
        if not self._solved:
            self._solved[:] = [self.solving.solve(self.system, task.worker(), cache_share)]
        return self._solved[0]

    @property
    def coefficients(self) -> np.ndarray:
        """Those of the whole trend's columns."""
        return self.solve().coefficients

    @lazy
    def residuals(self) -> np.ndarray:
        """The values less their trend."""
        return self.values - self.system.network.trend @ self.coefficients

    @lazy
    def levels(self) -> np.ndarray:
        """The mean residual in each period."""
        periods = self.network.periods
        return group_means(self.residuals, periods, self.network.coordinates.period_count)

    def trend_shares(self) -> tuple[float, dict[str, float]]:
        """Return the trend's share of the variance within a period, and its parts' shares of that.

        The parts are those of the ridge, by name.
        """
        trend = self.system.network.trend[:: len(self.values) // _SAMPLE + 1]
        periods = self.network.periods
        means = group_means(self.values, periods, self.network.coordinates.period_count)
        share = np.var(trend @ self.coefficients) / np.var(self.values - means[periods])
        parts = zip(self.ridge.parts, self.ridge.spans) if self.ridge else ()
        variances = {p.name: np.var(trend[:, span] @ self.coefficients[span]) for p, span in parts}
        total = sum(variances.values()) or 1.0
        return min(share, 1), {name: variance / total for name, variance in variances.items()}

    def _for_solver(self, places: Coordinates) -> Coordinates:
        places = replace(places, trend=self.trend(places.trend, places.xy))
        if self.process.components.site_variance:
            places = self._onto_sites(places)
        return places.in_metric(self.system.network.metric)

    def _onto_sites(self, places: Coordinates) -> Coordinates:
        """Move each place that is at a monitor onto its site, whose own effects it then shares."""
        network = self.network
        monitor = network.monitor_at(places.xy)
        on_site = monitor >= 0
        first_row = network.first_rows[network.sites[monitor]]
        return replace(
            places,
            xy=np.where(on_site[:, None], network.xy[first_row], places.xy),
            site=np.where(on_site, network.coordinates.sites[first_row], NEW_SITE),
            known_points=None,
        )

    def mean(self, places: Coordinates, task: Task = SILENT) -> np.ndarray:
        """Return the prediction alone, which is quicker than all its moments."""
        return self.solve(task).mean(self._for_solver(places), task)

    def predict(self, places: Coordinates, task: Task = SILENT, *, dense: bool = False) -> Moments:
        """Predict a new measurement at each place. See ``Places`` on ``dense``."""
        places = self._for_solver(places)
        mean, variance = self.solve(task).predict(places, task, dense=dense)
        nugget = self.process.noise.nugget
        variance += nugget
        # At a monitor, the effects of the site are part of the surface.
        noise = nugget + self.process.components.site_variance * ~places.on_site
        if self.local is None:
            return Moments(mean, variance, noise)

        # Monitors that agree say more of the noise than of the surface between them. So where a
        # factor is below 1, the surface takes only its square root, and the noise the rest.
        factors = self.local.at(places)
        of_surface = (variance - noise) * np.maximum(factors, np.sqrt(factors))
        variance *= factors
        return Moments(mean, variance, np.maximum(variance - of_surface, 0))

    def covariance(
        self, places: Coordinates, sets: int, task: Task, *, noise: bool, rough: bool
    ) -> np.ndarray:
        """Cut the places into equal ``sets``, and return (sets, places, places) for their errors.

        Those are of new measurements, or without ``noise`` of the surface. See ``Solver`` on
        ``rough``.
        """
        places = self._for_solver(places)
        in_sets = places.reshaped(sets, len(places) // sets)
        covariance = self.solve(task).covariance(in_sets, task, rough=rough)
        parts = self.process.components
        if noise:
            diagonal(covariance)[...] += self.process.noise.nugget
        elif parts.site_variance:
            of_sites = parts.site_effects.covariance(Pairs.among(in_sets))
            covariance -= of_sites * ~in_sets.on_site[:, :, None]
        if self.local is not None:
            scale = np.sqrt(self.local.at(places)).reshape(in_sets.shape)
            covariance *= scale[:, :, None] * scale[:, None, :]
        return covariance

    def resampled_means(
        self, places: Coordinates, repeats: Sequence[np.ndarray], task: Task
    ) -> np.ndarray:
        """Return (draws, places). Each draw ``repeats`` each of the model's rows so many times."""
        rows = np.arange(len(self.values))
        draws = [np.repeat(rows, np.delete(counts, self.gaps)) for counts in repeats]
        whole = self.solve(task)
        return resampled_means(whole, self.solving, draws, self._for_solver(places), task)

    def leave_one_out(self, task: Task = SILENT) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of each row's measurement, without the rows of its site.

        The variance has that row's own noise, and no local factor.
        """
        system = self.system
        quick = self.solving.for_leaving_out(self.network)
        held = self._held_out(quick, system.network.coordinates, np.arange(len(self.values)), task)
        return held.mean, held.variance + system.noise

    def _held_out(
        self, solving: Solving, places: Coordinates, rows: np.ndarray, task: Task
    ) -> HeldOut:
        solve_once = partial(solving.solve, task=task, cache_share=0)
        if self.network.timeline is not None:
            return leave_folds_out(self.system, solve_once, places, rows, task)
        solver = self.solve(task) if solving == self.solving else solve_once(self.system)
        return solver.held_out(places, rows, task)

    def decompose(self, places: Coordinates, task: Task = SILENT) -> Decomposition:
        """Take each prediction apart. A place on a monitor is predicted without that site."""
        solver = self.solve(task)
        monitor = self.network.monitor_at(places.xy)
        own = monitor >= 0
        located = self._for_solver(places)
        mean = np.empty(len(places))
        variance = np.empty(len(places))
        mean[~own], variance[~own] = solver.predict(located.take(~own), task)
        held = self._held_out(self.solving, located.take(own), monitor[own], task)
        mean[own] = held.mean
        variance[own] = held.variance
        variance += self.process.noise.nugget
        if self.local is not None:
            variance *= self.local.at(places)

        coefficients = solver.coefficients[None]
        version = np.zeros(len(places), dtype=np.intp)
        trend = located.trend @ solver.coefficients
        if held.coefficients is not None:
            coefficients = np.vstack([coefficients, held.coefficients])
            version[own] = np.arange(1, len(coefficients))
            trend[own] = np.einsum("ij,ij->i", located.trend[own], held.coefficients)
        level = self.levels[places.periods]
        location = mean - trend - level
        return Decomposition(location, level, variance, coefficients, version, int(own.sum()))
