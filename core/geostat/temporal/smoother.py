"""Exact kriging over sites and periods, at a cost that grows only linearly with the periods.

The lasting pattern at the sites is a vector v, and the passing one a vector u for each period,
both scaled to unit prior variance. Since u depends on the past only through the period before,
its precision given v is block tridiagonal, and is solved in one pass forward and one back.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ...runtime.blas import cholesky, product
from ...runtime.task import SILENT, Task, slices
from ..kernels import Kernel
from ..network import Network
from ..solvers.exact import row_squares, set_products
from .kernel import SpaceTime

_CHUNK_CELLS = 2**19
_DRAWS = 256
_LONGEST_MEMORY = 1 - 1e-6
_SAME_SITE = 1e-9  # Of the range.


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """Return R with RRᵀ the matrix's inverse."""
    return lapack.dtrtri(cholesky(matrix).T)[0]


class _Pattern:
    """Writes a field and a trend, anywhere, as weights on independent standard normal values."""

    def __init__(self, kernel: Kernel, sites: np.ndarray, trend_variances: np.ndarray) -> None:
        self.kernel, self._sites = kernel, sites
        self._root = cholesky(kernel.total * kernel.among(sites))
        self._columns = np.flatnonzero(trend_variances)
        self._scales = np.sqrt(trend_variances[self._columns])

    @cached_property
    def _whitening(self) -> np.ndarray:
        return lapack.dtrtri(self._root.T)[0]

    def at_sites(self, sites: np.ndarray, trend: np.ndarray) -> np.ndarray:
        return self.with_trend(self._root[sites], trend)

    def with_trend(self, field: np.ndarray, trend: np.ndarray) -> np.ndarray:
        return np.hstack([field, trend[:, self._columns] * self._scales])

    def field(self, lags: np.ndarray) -> np.ndarray:
        """A place on a site shares that site's own effect."""
        covariances = self.kernel.total * self.kernel.at(lags)
        covariances[lags < _SAME_SITE * self.kernel.range] = self.kernel.total
        return product(covariances, self._whitening)

    def coefficients(self, state: np.ndarray, width: int) -> np.ndarray:
        found = np.zeros(width)
        found[self._columns] = state[len(self._sites) :] * self._scales
        return found


class Smoother:
    """A ``Solver`` whose places have a third column: the position of their period in ``steps``."""

    def __init__(
        self,
        network: Network,
        periods: np.ndarray,
        steps: np.ndarray,
        trend: np.ndarray,
        values: np.ndarray,
        kernel: SpaceTime,
        task: Task = SILENT,
    ) -> None:
        self._network, self._steps, self._kernel = network, steps, kernel
        self._sites, self._mean = network.points[network.first_rows], values.mean()
        self._lasting = _Pattern(kernel.lasting, self._sites, kernel.lasting_trend)
        self._passing = _Pattern(kernel.passing, self._sites, kernel.passing_trend)
        gram = self._forward(periods, trend, values - self._mean, task)
        for t in reversed(range(len(steps) - 1)):
            task.check()
            self._solved[t] += product(self._spreads[t] * self._links[t], self._solved[t + 1])
        self._lasting_root = _inverse_root(gram[:-1, :-1] + np.eye(len(gram) - 1))
        self._state = self._lasting_root @ (self._lasting_root.T @ gram[:-1, -1])
        self.coefficients = self._lasting.coefficients(self._state, trend.shape[1])
        self.coefficients[0] += self._mean
        self.cells = 3 * len(steps) * len(gram) ** 2

    def _forward(
        self, periods: np.ndarray, trend: np.ndarray, values: np.ndarray, task: Task
    ) -> np.ndarray:
        """Eliminate each period's u in turn. Return what is left of the Gram matrix of [v, y]."""
        kernel, sites, noise = self._kernel, self._network.sites, np.sqrt(self._kernel.noise)
        size = len(self._sites) + np.count_nonzero(kernel.passing_trend)
        kept = np.minimum(kernel.persistence(np.diff(self._steps)), _LONGEST_MEMORY)
        kept = np.outer(kept, np.arange(size) != len(self._sites))
        self._links = kept / (1 - kept**2)
        diagonals = 1 + np.pad(kept * self._links, ((1, 0), (0, 0)))
        diagonals[:-1] += kept * self._links
        self._spreads: list[np.ndarray] = []
        self._solved: list[np.ndarray] = []
        gram = np.zeros((len(self._sites) + np.count_nonzero(kernel.lasting_trend) + 1,) * 2)
        for t, diagonal in enumerate(diagonals):
            task.check()
            rows = np.flatnonzero(periods == t)
            passing = self._passing.at_sites(sites[rows], trend[rows]) / noise
            others = np.column_stack(
                [self._lasting.at_sites(sites[rows], trend[rows]), values[rows]]
            )
            others /= noise
            precision = product(passing.T, passing) + np.diag(diagonal)
            shared = product(passing.T, others)
            if t:
                link = self._links[t - 1]
                precision -= link[:, None] * self._spreads[-1] * link
                shared += link[:, None] * self._solved[-1]
            root = _inverse_root(precision)
            white = product(root.T, shared)
            self._spreads.append(product(root, root.T))
            self._solved.append(product(root, white))
            gram += product(others.T, others) - product(white.T, white)
        return gram

    @cached_property
    def _passing_roots(self) -> list[np.ndarray]:
        """Roots of each period's covariance of u, given v and all the data."""
        roots = [cholesky(self._spreads[-1])]
        for spread, link in zip(self._spreads[-2::-1], self._links[::-1]):
            later = product(spread * link, roots[-1])
            roots.append(cholesky(spread + product(later, later.T)))
        return roots[::-1]

    @cached_property
    def _passing_draws(self) -> list[np.ndarray]:
        """Stand in for roots across periods, whose exact form grows with the square of those."""
        rng = np.random.default_rng(0)
        draws: list[np.ndarray] = []
        for t in reversed(range(len(self._steps))):
            spread = self._spreads[t]
            fresh = product(cholesky(spread), rng.normal(0, _DRAWS**-0.5, (len(spread), _DRAWS)))
            draws.append(fresh + product(spread * self._links[t], draws[-1]) if draws else fresh)
        return draws[::-1]

    def _fields(self, where: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Also mark the places on a site. The periods of one address follow one another."""
        moves = np.append(True, (where[1:, :2] != where[:-1, :2]).any(axis=1))
        lags = self._kernel.lags(self._network.embed(where[moves, :2]), self._sites)
        on_site = lags.min(axis=1) < _SAME_SITE * self._kernel.lasting.range
        place = np.cumsum(moves) - 1
        return self._lasting.field(lags)[place], self._passing.field(lags)[place], on_site[place]

    def _by_period(self, where: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        for t in np.unique(where[:, 2]).tolist():
            yield int(t), np.flatnonzero(where[:, 2] == t)

    def mean(self, where: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        return self._moments(where, trend, task, variance=False)[0]

    def predict(
        self, where: np.ndarray, trend: np.ndarray, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        mean, variance = self._moments(where, trend, task, variance=True)
        return mean, variance

    def _moments(
        self, where: np.ndarray, trend: np.ndarray, task: Task, *, variance: bool
    ) -> np.ndarray:
        found, roots = np.empty((2, len(where))), self._passing_roots if variance else []
        fields = self._kernel.lasting.total + self._kernel.passing.total

        def solve(piece: slice) -> None:
            lasting, passing, _ = self._fields(where[piece])
            rest = np.maximum(fields - row_squares(lasting) - row_squares(passing), 0)
            lasting = self._lasting.with_trend(lasting, trend[piece])
            passing = self._passing.with_trend(passing, trend[piece])
            mean = self._mean + lasting @ self._state
            for t, rows in self._by_period(where[piece]):
                own, solved = passing[rows], self._solved[t]
                mean[rows] += own @ (solved[:, -1] - solved[:, :-1] @ self._state)
                if variance:
                    lasting[rows] -= product(own, solved)[:, :-1]
                    rest[rows] += row_squares(product(own, roots[t]))
            if variance:
                rest += row_squares(product(lasting, self._lasting_root)) + self._kernel.noise
            found[:, piece] = mean, rest

        task.map(solve, slices(len(where), _CHUNK_CELLS // len(self._state)))
        return found

    def covariance(self, where: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        """Exact within a period. Across periods, a small part is from a fixed set of draws."""
        kernel, shape, periods = self._kernel, where.shape[:2], where[:, :, 2].astype(np.intp)
        flat, trend = where.reshape(-1, 3), trend.reshape(-1, trend.shape[2])
        lasting, passing, on_site = self._fields(flat)
        lags = kernel.lags_within(self._network.embed(flat[:, :2]).reshape(*shape, -1))
        same_site = same_places(where) & on_site.reshape(*shape, 1)
        joint, fading = (
            k.sill * k.shape(lags) + k.nugget * same_site - set_products(field, shape)
            for k, field in ((kernel.lasting, lasting), (kernel.passing, passing))
        )
        steps = self._steps[periods]
        joint += fading * kernel.persistence(steps[:, :, None] - steps[:, None, :])
        lasting = self._lasting.with_trend(lasting, trend)
        passing = self._passing.with_trend(passing, trend)
        roots = self._passing_draws if np.ptp(periods, axis=1).any() else self._passing_roots
        errors = np.empty((len(flat), roots[0].shape[1]))
        for t, rows in self._by_period(flat):
            task.check()
            lasting[rows] -= product(passing[rows], self._solved[t])[:, :-1]
            errors[rows] = product(passing[rows], roots[t])
        joint += set_products(product(lasting, self._lasting_root), shape)
        return joint + set_products(errors, shape)


def same_places(where: np.ndarray) -> np.ndarray:
    """Mark the pairs of each set that are at one place, whatever their periods."""
    x, y = where[:, :, 0], where[:, :, 1]
    return (x[:, :, None] == x[:, None, :]) & (y[:, :, None] == y[:, None, :])
