"""One kriged variable: a process, given its values at the monitors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..runtime.lazy import lazy
from ..runtime.task import SILENT, Task
from .coordinates import NEW_SITE, Coordinates
from .hot_spots import HotSpots
from .instruments import REFERENCE, Instruments
from .kernels.pairs import Pairs, diagonal
from .least_squares import group_means
from .local_variance import LocalVariance
from .network import Network
from .noise import Noise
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

    :param values: One for each of the network's rows: its value, or a pseudo-value.
    :param ridge: Expands those columns into the trend.
    :param local: Scales the variances by place and period.
    :param gaps: The rows of the model's monitors that its network lacks, having no value.
    :param instruments: Those of its rows. It predicts what the reference would read.
    :param hot_spots: What outliers have beyond the process.
    :param widening: A factor on every variance, for the uncertainty of the kernel.
    :param lasting: What validation found the process to miss at a new site, in all periods alike:
        a further variance, as a share of the rest. A ``Posterior`` has it, and :meth:`predict` not.
    """

    network: Network
    values: np.ndarray
    process: Process
    solving: Solving = ALL_MONITORS
    ridge: Ridge | None = None
    local: LocalVariance | None = None
    gaps: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=np.intp))
    instruments: Instruments | None = None
    hot_spots: HotSpots | None = None
    widening: float = 1.0
    lasting: float = 0.0
    _solved: list[Solver] = field(default_factory=list, init=False, repr=False)

    @lazy
    def summary(self) -> Summary:
        """The process in the few numbers that a report gives."""
        process = replace(self.process, noise=Noise(self.nugget))
        return Summary.of(process, self.system.network.coordinates)

    @property
    def nugget(self) -> float:
        """The noise of a new measurement, which is by the reference instrument."""
        of_reference = 0.0 if self.instruments is None else self.instruments.noise[REFERENCE]
        return self.process.noise.nugget + float(of_reference)

    @property
    def extra_noise(self) -> np.ndarray:
        """The variance that each instrument has more than the reference, or less."""
        noise = np.zeros(1) if self.instruments is None else self.instruments.noise
        return (noise - noise[REFERENCE]) * self.widening

    def as_read_by(self, instrument: int) -> Surface:
        """Return the surface that predicts what another ``instrument`` would read.

        One that has no rows here is taken to read as the reference does.
        """
        if self.instruments is None or instrument == REFERENCE:
            return self
        if instrument not in self.instruments.of_row:
            return self
        return replace(self, instruments=self.instruments.with_reference(instrument))

    def with_parts(self, **parts: Any) -> Surface:
        """Change any parts that are not in the kriging equations. The copy keeps the solver."""
        surface = replace(self, **parts)
        surface._solved.extend(self._solved)
        if "system" in vars(self):
            vars(surface)["system"] = self.system
        return surface

    def trend(self, prepared: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Return the whole trend's columns at ``xy``, from the ``prepared`` ones of the design."""
        if self.ridge is not None:
            prepared = self.ridge.columns(prepared, self.network.space.embed(xy))
        if self.instruments is None:
            return prepared
        return np.hstack([prepared, np.zeros((len(prepared), self.instruments.count - 1))])

    @lazy
    def system(self) -> KrigingSystem:
        """The equations that its solver solves."""
        network = self.network.stretched(self.process.anisotropy)
        trend = self.trend(network.trend, network.xy)
        if self.instruments is not None:
            trend[:, 1 - self.instruments.count :] = self.instruments.columns
        if trend is not network.trend:
            network = network.with_trend(trend)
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

    @property
    def offsets(self) -> np.ndarray:
        """What each instrument reads more than the reference."""
        if self.instruments is None:
            return np.zeros(1)
        return np.append(0, self.coefficients[1 - self.instruments.count :])

    def offset_errors(self, task: Task = SILENT) -> np.ndarray:
        """Return the standard errors of the :attr:`offsets`."""
        others = len(self.offsets) - 1
        width = self.system.network.trend.shape[1]
        return np.append(0, self.contrast_errors(np.eye(width)[width - others :], task))

    def contrast_errors(self, contrasts: np.ndarray, task: Task = SILENT) -> np.ndarray:
        """Return the standard error of each row of ``contrasts`` times the :attr:`coefficients`.

        It is that of the difference between two predictions at one place, whose trend's columns
        differ by that row.
        """
        count = len(contrasts) + 1
        place = self.for_solver(self.network.coordinates.take(np.zeros(count, dtype=np.intp)))
        trend = place.trend.copy()
        trend[1:] += contrasts
        one_set = replace(place, trend=trend).reshaped(1, count)
        (covariance,) = self.solve(task).covariance(one_set, task)
        variances = np.diag(covariance) + covariance[0, 0] - 2 * covariance[0]
        return np.sqrt(np.maximum(variances[1:] * self.widening, 0))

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
        sample = self.network.coordinates.take(slice(None, None, len(self.values) // _SAMPLE + 1))
        trend = self.trend(sample.trend, sample.xy)
        periods = self.network.periods
        means = group_means(self.values, periods, self.network.coordinates.period_count)
        share = np.var(trend @ self.coefficients) / np.var(self.values - means[periods])
        parts = zip(self.ridge.parts, self.ridge.spans) if self.ridge else ()
        variances = {p.name: np.var(trend[:, span] @ self.coefficients[span]) for p, span in parts}
        total = sum(variances.values()) or 1.0
        return min(share, 1), {name: variance / total for name, variance in variances.items()}

    def for_solver(self, places: Coordinates) -> Coordinates:
        """Give places the whole trend's columns, the kernel's metric, and any monitor's site."""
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
        mean = self.solve(task).mean(self.for_solver(places), task)
        return mean if self.hot_spots is None else mean + self.hot_spots.at(places)[0]

    def predict(self, places: Coordinates, task: Task = SILENT, *, dense: bool = False) -> Moments:
        """Predict a new measurement at each place. See ``Places`` on ``dense``."""
        places = self.for_solver(places)
        mean, variance = self.solve(task).predict(places, task, dense=dense)
        variance += self.nugget
        variance *= self.widening
        # At a monitor, the effects of the site are part of the surface.
        noise = self.nugget + self.process.components.site_variance * ~places.on_site
        noise *= self.widening
        if self.local is not None:
            variance, noise = self._scaled(variance, noise, self.local.at(places))
        if self.hot_spots is not None:
            excess, excess_variance = self.hot_spots.at(places)
            mean += excess
            variance += excess_variance
        return Moments(mean, variance, noise)

    @staticmethod
    def _scaled(
        variance: np.ndarray, noise: np.ndarray, factors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Monitors that agree say more of the noise than of the surface between them.

        So where a factor is below 1, the surface takes only its root, and the noise the rest.
        """
        of_surface = (variance - noise) * np.maximum(factors, np.sqrt(factors))
        variance = variance * factors
        return variance, np.maximum(variance - of_surface, 0)

    def covariance(
        self, places: Coordinates, sets: int, task: Task, *, noise: bool, rough: bool
    ) -> np.ndarray:
        """Cut the places into equal ``sets``, and return (sets, places, places) for their errors.

        Those are of new measurements, or without ``noise`` of the surface, and leave out the
        widening and any hot spots. See ``Solver`` on ``rough``.
        """
        places = self.for_solver(places)
        in_sets = places.reshaped(sets, len(places) // sets)
        covariance = self.solve(task).covariance(in_sets, task, rough=rough)
        parts = self.process.components
        if self.lasting:
            covariance += self._lasting_covariance(diagonal(covariance), in_sets)
        if noise:
            diagonal(covariance)[...] += self.nugget
        elif parts.site_variance:
            of_sites = parts.site_effects.covariance(Pairs.among(in_sets))
            covariance -= of_sites * ~in_sets.on_site[:, :, None]
        if self.local is not None:
            scale = np.sqrt(self.local.at(places)).reshape(in_sets.shape)
            covariance *= scale[:, :, None] * scale[:, None, :]
        return covariance

    def lasting_variance(self, variances: np.ndarray, places: Coordinates) -> np.ndarray:
        """Return what is ``lasting`` at some places, where the solver gives these ``variances``."""
        return self.lasting * np.maximum(variances + self.nugget, 0) * ~places.on_site

    def _lasting_covariance(self, variances: np.ndarray, sets: Coordinates) -> np.ndarray:
        location = sets.xy[..., 0] + 1j * sets.xy[..., 1]
        sd = np.sqrt(self.lasting_variance(variances, sets))
        return (location[:, :, None] == location[:, None, :]) * sd[:, :, None] * sd[:, None, :]

    def resampled_means(
        self, places: Coordinates, repeats: Sequence[np.ndarray], task: Task
    ) -> np.ndarray:
        """Return (draws, places). Each draw ``repeats`` each of the model's rows so many times."""
        rows = np.arange(len(self.values))
        draws = [np.repeat(rows, np.delete(counts, self.gaps)) for counts in repeats]
        whole = self.solve(task)
        return resampled_means(whole, self.solving, draws, self.for_solver(places), task)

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
        located = self.for_solver(places)
        mean = np.empty(len(places))
        variance = np.empty(len(places))
        mean[~own], variance[~own] = solver.predict(located.take(~own), task)
        if self.hot_spots is not None:
            mean[~own] += self.hot_spots.at(places.take(~own))[0]
        held = self._held_out(self.solving, located.take(own), monitor[own], task)
        mean[own] = held.mean
        variance[own] = held.variance
        variance += self.nugget
        variance *= self.widening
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
