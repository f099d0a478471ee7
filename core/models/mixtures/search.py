"""Find a covariance for any mixture at next to no cost, so that tuning can try hundreds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...geostat.coordinates import Coordinates
from ...geostat.fitting.grid import EVIDENCE_FOR_STRUCTURE, Candidate, LikelihoodGrid
from ...geostat.kernels import Field
from ...geostat.least_squares import group_means, independent_columns
from ...geostat.network import Network
from ...geostat.process import Process
from ...geostat.solvers.choice import ALL_MONITORS
from ...geostat.solvers.solver import KrigingSystem
from ...runtime import sizes
from ...runtime.task import Task, slices

_ROWS_PER_COEFFICIENT = 2
"""With fewer, a trend that is estimated freely follows the noise."""


class GridSearch(NamedTuple):
    """A likelihood grid, and the ``combination`` of its columns that is one mixture's score."""

    grid: LikelihoodGrid
    combination: np.ndarray

    def best_point(self) -> int:
        """Return the point of the grid that suits the score best."""
        return self.grid.best(self.combination)

    def best(self, evidence: float = EVIDENCE_FOR_STRUCTURE) -> Candidate:
        """Return the best parameters. See ``LikelihoodGrid.best`` on ``evidence``."""
        return self.grid.candidate(self.grid.best(self.combination, evidence), self.combination)

    def peaks(self) -> list[Candidate]:
        """Return where an optimiser should start."""
        return self.grid.peaks(self.combination)


class CovarianceSearch:
    """Plain kriging in a covariance ``family``, of any loading on the monitors' ``departures``.

    Over time, it is of each site's mean of those.
    """

    def __init__(
        self, network: Network, departures: np.ndarray, family: type[Field], task: Task
    ) -> None:
        self.family = family
        self._task = task
        self._network = network
        self._departures = departures
        self._needs_ridge = False
        if network.timeline is not None:
            sites = network.coordinates.take(network.first_rows)
            self._network = Network(replace(sites, period=None, timeline=None))
            self._departures = group_means(departures, network.sites, network.site_count)
            self._needs_ridge = not determines_trend(self._network)
        self._shared_grid = None
        if departures.shape[1] <= sizes.SHARED_GRID:
            self._shared_grid = self._grid_of(self._departures)

    def _grid_of(self, values: np.ndarray) -> LikelihoodGrid:
        return LikelihoodGrid(self._network, values, self.family, task=self._task)

    def searches(self, loadings: np.ndarray) -> Iterator[GridSearch]:
        """Yield one for each column of (pollutants, mixtures) ``loadings``.

        A grid grows with the square of its columns, and tuning keeps some sixty of them. With
        many pollutants, grids are therefore made for the scores, and not kept.
        """
        if self._shared_grid is not None:
            yield from (GridSearch(self._shared_grid, loading) for loading in loadings.T)
            return
        for columns in slices(loadings.shape[1], sizes.SHARED_GRID):
            scores = self._departures @ loadings[:, columns]
            grid = self._grid_of(scores)
            yield from (GridSearch(grid, column) for column in np.eye(scores.shape[1]))

    def krige_pollutants(self, candidate: Candidate, places: Coordinates) -> np.ndarray:
        """Return (places, pollutants): all of them kriged with the same parameters.

        Kriging is linear, so a loading on these is that mixture's kriged score.
        """
        system = KrigingSystem(self._network, self._departures, self._process(candidate))
        return ALL_MONITORS.for_tuning(self._network).solve(system).mean(places)

    def _process(self, candidate: Candidate) -> Process:
        process = candidate.process(self.family)
        if self._needs_ridge:
            return process.with_ridge(self._network.trend.shape[1], strength=1)
        return process


def determines_trend(network: Network) -> bool:
    """Say whether some monitors are enough, and varied enough, to estimate a trend freely."""
    rows, width = network.trend.shape
    enough = rows >= _ROWS_PER_COEFFICIENT * width
    return enough and len(independent_columns(network.trend)) == width
