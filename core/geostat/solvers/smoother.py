"""Exact kriging over sites and periods, at a cost that grows only linearly with the periods.

The persistent pattern at the sites is a vector v, and the transient one a vector u for each
period, both scaled to unit prior variance. Since u depends on the past only through the period
before, its precision given v is block tridiagonal, and is solved in one pass forward and one back.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ...runtime.blas import cholesky, product
from ...runtime.lazy import lazy
from ...runtime.task import SILENT, Task, slices
from ..coordinates import Coordinates
from ..kernels import SiteEffect
from ..kernels.components import Pattern
from ..kernels.pairs import Pairs
from ..least_squares import inverse_of_upper, inverse_root
from ..noise import LEAST_SHARE
from .solver import KrigingSystem, Solver, row_squares, set_products

_CELLS_AT_ONCE = 2**21

_ROUGH_DRAWS = 256
"""They give the transient's covariance across periods to about 6%."""

_HIGHEST_CORRELATION = 1 - 1e-6
"""Between one period and the next. At 1, the precision of u would be infinite."""

_VAGUE = 1e4
"""Times the values' variance: the prior of a coefficient that the process leaves free."""


class _Whitened:
    """Writes a ``pattern`` anywhere as *loadings* on independent standard normal values.

    There is one value for each of the ``sites``, and then one for each of the trend's columns
    whose coefficient has a prior variance in ``effects``.
    """

    def __init__(self, pattern: Pattern, sites: Coordinates, effects: np.ndarray) -> None:
        least = max(LEAST_SHARE * pattern.sill, 1e-100)
        self.kernel = pattern.over_map
        if pattern.site_variance < least:
            self.kernel += SiteEffect(least)
        self._root = cholesky(self.kernel.covariance(Pairs.among(sites)))
        self._columns = np.flatnonzero(effects)
        self._scales = np.sqrt(effects[self._columns])
        self._width = len(effects)
        self.size = len(sites) + len(self._columns)

    @lazy
    def _whitening(self) -> np.ndarray:
        return inverse_of_upper(self._root.T)

    def at_sites(self, sites: np.ndarray, trend: np.ndarray) -> np.ndarray:
        """Return the loadings of rows at the sites with these numbers."""
        return self.with_trend(self._root[sites], trend)

    def on_sites(self, to_sites: Pairs) -> np.ndarray:
        """Return the loadings of any places on the sites' values alone."""
        return product(self.kernel.covariance(to_sites), self._whitening)

    def with_trend(self, on_sites: np.ndarray, trend: np.ndarray) -> np.ndarray:
        """Add the loadings on the coefficients."""
        return np.hstack([on_sites, trend[:, self._columns] * self._scales])

    def coefficients(self, values: np.ndarray) -> np.ndarray:
        """Return the trend's coefficients, given all the standard normal ``values``."""
        coefficients = np.zeros((self._width, values.shape[1]))
        coefficients[self._columns] = values[len(self._root) :] * self._scales[:, None]
        return coefficients

    def by_site_and_column(self, values: np.ndarray) -> np.ndarray:
        """Return the sites' own ``values``, and below them those coefficients."""
        return np.vstack([values[: len(self._root)], self.coefficients(values)])


class _OnSites(NamedTuple):
    """Some addresses' loadings on the sites' values in v and in u, and each place's address."""

    persistent: np.ndarray
    transient: np.ndarray
    address: np.ndarray

    def astype(self, kind: type) -> _OnSites:
        persistent: np.ndarray = self.persistent.astype(kind, copy=False)
        return _OnSites(persistent, self.transient.astype(kind, copy=False), self.address)


class _Effects(NamedTuple):
    """Turns places into some columns that are linear in v and u, such as a mean or its errors.

    ``of_address`` takes the loadings on v's sites, and gives the first of those columns.
    ``of_period`` takes the loadings on u's sites, then 1, then the trend, and gives them all.
    """

    of_address: np.ndarray
    of_period: list[np.ndarray]

    def at(self, places: Coordinates, on_sites: _OnSites) -> np.ndarray:
        kind = on_sites.transient.dtype
        trend = _with_level(places.trend).astype(kind)
        columns = np.empty((len(places), self.of_period[0].shape[1]), kind)
        lasting = product(on_sites.persistent, self.of_address)
        for t, rows in _by_period(places):
            address = on_sites.address[rows]
            own = product(np.hstack([on_sites.transient[address], trend[rows]]), self.of_period[t])
            own[:, : lasting.shape[1]] += lasting[address]
            columns[rows] = own
        return columns


class Smoother(Solver):
    """Solves a system over time whose kernel's components are ``separable``."""

    def __init__(self, system: KrigingSystem, task: Task = SILENT) -> None:
        super().__init__(system)
        network = system.network
        self._parts = system.process.components
        self._sites = network.coordinates.take(network.first_rows)
        self._values = system.values.reshape(len(network), -1)
        self._mean = self._values.mean(axis=0)

        width = network.trend.shape[1]
        vague = _VAGUE * (system.values.var() + system.process.total_variance)
        persistent = np.where(np.isinf(system.trend_variances), vague, system.trend_variances)
        persistent += self._parts.persistent.effects(width)
        self._persistent = _Whitened(self._parts.persistent, self._sites, persistent)
        # A period's level goes first among the transient effects, as one of a further intercept.
        transient = np.append(self._parts.level, self._parts.transient.effects(width))
        self._transient = _Whitened(self._parts.transient, self._sites, transient)

        # Given v, the mean of each period's u is ``_means[t] @ (−v, I)``, with a column for each of
        # the values'. ``_spreads[t]`` is its covariance if the next period's u is given too, which
        # pulls on it by ``_links[t]``.
        self._means: list[np.ndarray] = []
        self._spreads: list[np.ndarray] = []
        self._links, diagonals = self._prior_precision()
        gram = self._pass_forward(diagonals, task)
        for t in reversed(range(len(self._links))):
            task.check()
            self._means[t] += product(self._gain(t), self._means[t + 1])
        size = self._persistent.size
        self._persistent_root = inverse_root(gram[:, :size] + np.eye(size))
        self._v = self._persistent_root @ (self._persistent_root.T @ gram[:, size:])
        self._known_errors: dict[tuple[type, bool], _Effects] = {}
        self._u = [means[:, size:] - product(means[:, :size], self._v) for means in self._means]

    def _like_values(self, columns: np.ndarray) -> np.ndarray:
        return columns.reshape(len(columns), *self.system.values.shape[1:])

    @property
    def coefficients(self) -> np.ndarray:
        coefficients = self._persistent.coefficients(self._v)
        coefficients[0] += self._mean
        return self._like_values(coefficients)

    @property
    def cells(self) -> int:
        # Predicting adds roots of the spreads, and effects that are as large as both together.
        return len(self._means) * (3 * self._spreads[0].size + 2 * self._means[0].size)

    def _prior_precision(self) -> tuple[np.ndarray, np.ndarray]:
        """Return minus the blocks of u's precision beside the diagonal, and those on it.

        Each block is itself diagonal, and is one row here.
        """
        timeline = self.system.network.timeline
        steps = np.diff(timeline.steps) if timeline else np.empty(0)
        correlation = np.minimum(self._parts.fading.correlation(steps), _HIGHEST_CORRELATION)
        remembered = np.ones(self._transient.size)
        if self._parts.level:
            remembered[len(self._sites)] = 0
        correlations = np.outer(correlation, remembered)
        links = correlations / (1 - correlations**2)
        diagonals = np.ones((len(steps) + 1, self._transient.size))
        diagonals[1:] += correlations * links
        diagonals[:-1] += correlations * links
        return links, diagonals

    def _pass_forward(self, diagonals: np.ndarray, task: Task) -> np.ndarray:
        """Eliminate each period's u in turn. Return what is left of v's products with (v, y)."""
        network = self.system.network
        noise_sd = np.sqrt(self.system.noise)[:, None]
        size = self._persistent.size
        gram = np.zeros((size, size + len(self._mean)))
        for t, diagonal in enumerate(diagonals):
            task.check()
            rows = np.flatnonzero(network.periods == t)
            sites = network.sites[rows]
            trend = network.trend[rows]
            on_u = self._transient.at_sites(sites, _with_level(trend)) / noise_sd[rows]
            on_v = self._persistent.at_sites(sites, trend)
            others = np.column_stack([on_v, self._values[rows] - self._mean]) / noise_sd[rows]

            precision = product(on_u.T, on_u) + np.diag(diagonal)
            shared = product(on_u.T, others)
            if t > 0:
                link = self._links[t - 1]
                precision -= link[:, None] * self._spreads[-1] * link
                shared += link[:, None] * self._means[-1]
            root = inverse_root(precision)
            white = product(root.T, shared)
            self._spreads.append(product(root, root.T))
            self._means.append(product(root, white))
            gram += product(others[:, :size].T, others) - product(white[:, :size].T, white)
        return gram

    def _gain(self, t: int) -> np.ndarray:
        """Return the matrix by which a change in the next period's u moves this one's."""
        return self._spreads[t] * self._links[t]

    @lazy
    def _transient_roots(self) -> list[np.ndarray]:
        """Roots of each period's covariance of u, given v and all the data."""
        roots = [cholesky(self._spreads[-1])]
        for t in reversed(range(len(self._links))):
            from_later = product(self._gain(t), roots[-1])
            roots.append(cholesky(self._spreads[t] + product(from_later, from_later.T)))
        return roots[::-1]

    def _transient_draws(self) -> list[np.ndarray]:
        """A fixed set of draws of each period's error in u, scaled to serve as such roots."""
        rng = np.random.default_rng(0)
        draws: list[np.ndarray] = []
        for t in reversed(range(len(self._spreads))):
            normal = rng.normal(0, _ROUGH_DRAWS**-0.5, (self._transient.size, _ROUGH_DRAWS))
            fresh = product(cholesky(self._spreads[t]), normal)
            draws.append(fresh + product(self._gain(t), draws[-1]) if draws else fresh)
        return draws[::-1]

    def _effects(
        self, on_v: np.ndarray, on_u: Iterable[np.ndarray], kind: type = np.float64
    ) -> _Effects:
        """Return what gives the loadings on v times ``on_v``, plus those on u times ``on_u``."""
        sites = len(self._sites)
        of_trend = self._persistent.coefficients(on_v)
        of_period: list[np.ndarray] = []
        for own in on_u:
            matrix = self._transient.by_site_and_column(own)
            matrix[sites + 1 :, : on_v.shape[1]] += of_trend
            of_period.append(matrix.astype(kind, copy=False))
        return _Effects(on_v[:sites].astype(kind), of_period)

    @lazy
    def _mean_effects(self) -> _Effects:
        return self._effects(self._v, self._u)

    def _error_effects(self, kind: type, *, across_periods: bool = False) -> _Effects:
        """Return what gives a root of the covariance that the errors in v and u add.

        The mean of u makes up for a part of the error in v. The rest of u's error is exact within
        a period, and only drawn if it must hold ``across_periods``.
        """
        if (kind, across_periods) not in self._known_errors:
            root = self._persistent_root
            of_u = self._transient_draws() if across_periods else self._transient_roots
            on_u = (
                np.hstack([-product(means[:, : len(root)], root), own])
                for means, own in zip(self._means, of_u)
            )
            self._known_errors[kind, across_periods] = self._effects(root, on_u, kind)
        return self._known_errors[kind, across_periods]

    def _on_sites(self, places: Coordinates) -> _OnSites:
        """The periods of one address follow one another, and share the work."""
        moves = np.append(True, (places.xy[1:] != places.xy[:-1]).any(axis=1))
        to_sites = Pairs(places.take(moves), self._sites)
        return _OnSites(
            persistent=self._persistent.on_sites(to_sites),
            transient=self._transient.on_sites(to_sites),
            address=np.cumsum(moves) - 1,
        )

    def mean(self, places: Coordinates, task: Task = SILENT) -> np.ndarray:
        def solve(piece: slice) -> np.ndarray:
            own = places.take(piece)
            return self._mean_of(own, self._on_sites(own))

        nothing = self.system.values[:0]
        return np.concatenate([nothing, *task.map(solve, self._pieces(len(places)))])

    def predict(
        self, places: Coordinates, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        mean = np.empty((len(places), *self.system.values.shape[1:]))
        variance = np.empty(len(places))
        # Single precision is twice as fast, and gives a sum of squares to about six digits.
        kind = np.float32 if dense else np.float64
        errors = self._error_effects(kind)

        def solve(piece: slice) -> None:
            own = places.take(piece)
            on_sites = self._on_sites(own)
            mean[piece] = self._mean_of(own, on_sites)

            # This much would be left even if both patterns were known at the sites.
            prior = self._persistent.kernel.variance_at(own)
            prior = prior + self._transient.kernel.variance_at(own)
            explained = row_squares(on_sites.persistent) + row_squares(on_sites.transient)
            between_sites = np.maximum(prior - explained[on_sites.address], 0)
            variance[piece] = between_sites + row_squares(errors.at(own, on_sites.astype(kind)))

        task.map(solve, self._pieces(len(places)))
        return mean, variance

    def _pieces(self, count: int) -> list[slice]:
        return slices(count, _CELLS_AT_ONCE // self._persistent.size)

    def _mean_of(self, places: Coordinates, on_sites: _OnSites) -> np.ndarray:
        return self._like_values(self._mean + self._mean_effects.at(places, on_sites))

    def covariance(
        self, sets: Coordinates, task: Task = SILENT, *, rough: bool = False
    ) -> np.ndarray:
        sets = sets.embedded()
        places = sets.reshaped(-1)
        kind = np.float32 if rough else np.float64
        on_sites = self._on_sites(places).astype(kind)
        transient = on_sites.transient[on_sites.address]

        pairs = Pairs.among(sets)
        covariance = self._transient.kernel.covariance(pairs)
        covariance -= set_products(transient, sets.shape)
        covariance *= self._parts.fading.covariance(pairs)
        covariance += self._persistent.kernel.covariance(pairs)
        covariance -= set_products(on_sites.persistent[on_sites.address], sets.shape)

        task.check()
        across_periods = bool(np.ptp(sets.periods, axis=1).any())
        effects = self._error_effects(kind, across_periods=across_periods and rough)
        errors = effects.at(places, on_sites)
        if rough or not across_periods:
            return covariance + set_products(errors, sets.shape)
        covariance += set_products(errors[:, : self._persistent.size], sets.shape)
        on_u = self._transient.with_trend(transient, _with_level(places.trend))
        for own, periods, loadings in zip(covariance, sets.periods, np.split(on_u, len(sets))):
            task.check()
            own += self._transient_covariance(periods, loadings)
        return covariance

    def _transient_covariance(self, periods: np.ndarray, on_u: np.ndarray) -> np.ndarray:
        """Return what the errors in u add among one set of places, going back through time."""
        covariance = np.empty((len(periods), len(periods)))
        later = np.empty(0, dtype=np.intp)
        with_later = np.empty((self._transient.size, 0))  # Of this period's u with those places.
        for t in range(periods.max(), periods.min() - 1, -1):
            if len(later):
                with_later = product(self._gain(t), with_later)
            rows = np.flatnonzero(periods == t)
            root = self._transient_roots[t]
            with_own = product(root, product(on_u[rows], root).T)
            with_later = np.hstack([with_later, with_own])
            later = np.append(later, rows)
            block = product(on_u[rows], with_later)
            covariance[np.ix_(rows, later)] = block
            covariance[np.ix_(later, rows)] = block.T
        return covariance


def _with_level(trend: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(trend)), trend])


def _by_period(places: Coordinates) -> Iterator[tuple[int, np.ndarray]]:
    periods = places.periods
    for t in np.unique(periods).tolist():
        yield t, np.flatnonzero(periods == t)
