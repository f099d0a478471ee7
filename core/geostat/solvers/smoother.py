"""Exact kriging over sites and periods, at a cost that grows only linearly with the periods.

The persistent pattern at the sites is a vector v, and the transient one a vector u for each
period, both scaled to unit prior variance. Since u depends on the past only through the period
before, its precision given v is block tridiagonal, and is solved in one pass forward and one back.
"""

from __future__ import annotations

from collections.abc import Iterator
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

_CELLS_AT_ONCE = 2**19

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


class _OnSites(NamedTuple):
    """Each place's loadings on the sites' values in v, and in its own period's u."""

    persistent: np.ndarray
    transient: np.ndarray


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
        return len(self._means) * (self._spreads[0].size + 2 * self._means[0].size)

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

    @lazy
    def _transient_draws(self) -> list[np.ndarray]:
        """A fixed set of draws of each period's error in u, scaled to serve as such roots."""
        rng = np.random.default_rng(0)
        draws: list[np.ndarray] = []
        for t in reversed(range(len(self._spreads))):
            normal = rng.normal(0, _ROUGH_DRAWS**-0.5, (self._transient.size, _ROUGH_DRAWS))
            fresh = product(cholesky(self._spreads[t]), normal)
            draws.append(fresh + product(self._gain(t), draws[-1]) if draws else fresh)
        return draws[::-1]

    def _on_sites(self, places: Coordinates) -> _OnSites:
        """The periods of one address follow one another, and share the work."""
        moves = np.append(True, (places.xy[1:] != places.xy[:-1]).any(axis=1))
        address = np.cumsum(moves) - 1
        to_sites = Pairs(places.take(moves), self._sites)
        return _OnSites(
            self._persistent.on_sites(to_sites)[address],
            self._transient.on_sites(to_sites)[address],
        )

    def _loadings(self, places: Coordinates, on_sites: _OnSites) -> tuple[np.ndarray, np.ndarray]:
        """Return each place's loadings on all of v, and on all of its period's u."""
        on_v = self._persistent.with_trend(on_sites.persistent, places.trend)
        on_u = self._transient.with_trend(on_sites.transient, _with_level(places.trend))
        return on_v, on_u

    def mean(self, places: Coordinates, task: Task = SILENT) -> np.ndarray:
        def solve(piece: slice) -> np.ndarray:
            own = places.take(piece)
            return self._mean_of(own, *self._loadings(own, self._on_sites(own)))

        nothing = self.system.values[:0]
        return np.concatenate([nothing, *task.map(solve, self._pieces(len(places)))])

    def predict(
        self, places: Coordinates, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        mean = np.empty((len(places), *self.system.values.shape[1:]))
        variance = np.empty(len(places))
        roots = self._transient_roots

        def solve(piece: slice) -> None:
            own = places.take(piece)
            on_sites = self._on_sites(own)
            on_v, on_u = self._loadings(own, on_sites)
            mean[piece] = self._mean_of(own, on_v, on_u)

            # This much would be left even if both patterns were known at the sites.
            prior = self._persistent.kernel.variance_at(own) + self._transient.kernel.variance_at(
                own
            )
            explained = row_squares(on_sites.persistent) + row_squares(on_sites.transient)
            between_sites = np.maximum(prior - explained, 0)
            of_u = np.empty(len(own))
            for t, rows in _by_period(own):
                of_u[rows] = row_squares(product(on_u[rows], roots[t]))
            of_v = row_squares(self._persistent_errors(own, on_v, on_u))
            variance[piece] = between_sites + of_u + of_v

        task.map(solve, self._pieces(len(places)))
        return mean, variance

    def _pieces(self, count: int) -> list[slice]:
        return slices(count, _CELLS_AT_ONCE // self._persistent.size)

    def _mean_of(self, places: Coordinates, on_v: np.ndarray, on_u: np.ndarray) -> np.ndarray:
        mean = self._mean + product(on_v, self._v)
        for t, rows in _by_period(places):
            mean[rows] += product(on_u[rows], self._u[t])
        return self._like_values(mean)

    def _persistent_errors(
        self, places: Coordinates, on_v: np.ndarray, on_u: np.ndarray
    ) -> np.ndarray:
        """Return a root of what the error in v adds. The mean of u makes up for a part of it."""
        net = np.empty_like(on_v)
        for t, rows in _by_period(places):
            net[rows] = on_v[rows] - product(on_u[rows], self._means[t][:, : on_v.shape[1]])
        return product(net, self._persistent_root)

    def covariance(
        self, sets: Coordinates, task: Task = SILENT, *, rough: bool = False
    ) -> np.ndarray:
        sets = sets.embedded()
        places = sets.reshaped(-1)
        on_sites = self._on_sites(places)
        on_v, on_u = self._loadings(places, on_sites)

        pairs = Pairs.among(sets)
        covariance = self._transient.kernel.covariance(pairs)
        covariance -= set_products(on_sites.transient, sets.shape)
        covariance *= self._parts.fading.covariance(pairs)
        covariance += self._persistent.kernel.covariance(pairs)
        covariance -= set_products(on_sites.persistent, sets.shape)
        covariance += set_products(self._persistent_errors(places, on_v, on_u), sets.shape)

        across_periods = np.ptp(sets.periods, axis=1).any()
        if across_periods and not rough:
            for own, periods, loadings in zip(covariance, sets.periods, np.split(on_u, len(sets))):
                task.check()
                own += self._transient_covariance(periods, loadings)
            return covariance
        roots = self._transient_draws if across_periods else self._transient_roots
        errors = np.empty((len(places), roots[0].shape[1]))
        for t, rows in _by_period(places):
            task.check()
            errors[rows] = product(on_u[rows], roots[t])
        return covariance + set_products(errors, sets.shape)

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
