"""Kriging from many monitors, by patches that are each solved once and then blended."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...runtime import sizes
from ...runtime.hashing import fixed_permutation
from ...runtime.lazy import lazy
from ...runtime.task import SILENT, Task
from ..coordinates import Coordinates
from .exact import ExactKriging
from .local import LocalKriging
from .patches import Cover, Patch, Patches
from .smoother import Smoother
from .solver import HeldOut, KrigingSystem, Solver, row_squares, set_products


class Patched(Solver):
    """Blends a solver for each of the ``patches``, which a subclass makes in :meth:`solve_patch`.

    It keeps those solvers for later predictions, until they hold ``cache_cells`` numbers.
    """

    def __init__(self, system: KrigingSystem, patches: Patches, cache_cells: int) -> None:
        super().__init__(system)
        self._patches = patches
        self._free_cells = cache_cells
        self._solved: dict[Patch, Solver] = {}

    def solve_patch(self, rows: np.ndarray, task: Task) -> Solver:
        """Return the solver of some rows of the network that the patches were cut from."""
        raise NotImplementedError

    def _solver(self, patch: Patch, task: Task) -> Solver:
        solver = self._solved.get(patch)
        if solver is None:
            solver = self.solve_patch(self._patches.rows_serving(patch), task)
            if self._free_cells > 0:
                self._free_cells -= solver.cells
                self._solved[patch] = solver
        return solver

    def mean(self, places: Coordinates, task: Task = SILENT) -> np.ndarray:
        (mean,) = self._blend(places, lambda solver, own: [solver.mean(own, task.worker())], task)
        return mean

    def predict(
        self, places: Coordinates, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        if not len(places):
            return np.empty(0), np.empty(0)
        mean, variance = self._blend(
            places, lambda solver, own: solver.predict(own, task.worker(), dense=dense), task
        )
        return mean, variance

    def _blend(
        self,
        places: Coordinates,
        ask: Callable[[Solver, Coordinates], Sequence[np.ndarray]],
        task: Task,
    ) -> list[np.ndarray]:
        """Return the weighted mean of each array that ``ask`` gets from the patches' solvers."""

        def solve(cover: Cover) -> Sequence[np.ndarray]:
            return ask(self._solver(cover.patch, task.worker()), places.take(cover.rows))

        covers = list(self._patches.covering(places.xy))
        sums: list[np.ndarray] = []
        total_weight = np.zeros(len(places))
        for answers, cover in zip(task.stream(solve, covers, len(covers)), covers):
            sums = sums or [np.zeros((len(places), *answer.shape[1:])) for answer in answers]
            for total, answer in zip(sums, answers):
                total[cover.rows] += (cover.weights * answer.T).T
            total_weight[cover.rows] += cover.weights
        return [(total.T / total_weight).T for total in sums]

    def covariance(
        self, sets: Coordinates, task: Task = SILENT, *, rough: bool = False
    ) -> np.ndarray:
        """Two places are related by the patches that they share, at the root of their weights.

        Any two are also related by the error of the slopes, which all patches have in common.
        """
        count, size = sets.shape
        places = sets.reshaped(-1)
        covariance = np.zeros((count, size, size))
        total_weight = np.zeros((count, size))
        of_slopes = _BlendedVectors(count * size, places.trend.shape[1])
        for patch, rows, weights in self._patches.covering(places.xy):
            task.check()
            # The patch's solver gets each set that it touches, at each position that any of them
            # has in the patch. The places among those that are outside it have no weight.
            touched, in_touched = np.unique(rows // size, return_inverse=True)
            positions, in_positions = np.unique(rows % size, return_inverse=True)
            roots = np.zeros((len(touched), len(positions)))
            roots[in_touched, in_positions] = np.sqrt(weights)
            own_sets = places.take(touched[:, None] * size + positions)
            solver = self._solver(patch, task)
            own, own_slopes = solver.covariance_in_parts(own_sets, task, rough=rough)
            own *= roots[:, :, None] * roots[:, None, :]
            covariance[np.ix_(touched, positions, positions)] += own
            total_weight[np.ix_(touched, positions)] += roots**2
            of_slopes.add(rows, weights, own_slopes[in_touched, in_positions])
        if of_slopes.any():
            covariance += set_products(of_slopes.total(), sets.shape)
        return covariance / np.sqrt(total_weight[:, :, None] * total_weight[:, None, :])


class _BlendedVectors:
    """Weighted sums of a vector for each place, whose squared lengths add up as variances do."""

    def __init__(self, places: int, width: int) -> None:
        self._sums = np.zeros((places, width))
        self._squares = np.zeros(places)

    def add(self, rows: np.ndarray, weights: np.ndarray, vectors: np.ndarray) -> None:
        self._sums[rows, : vectors.shape[1]] += weights[:, None] * vectors
        self._squares[rows] += weights * row_squares(vectors)

    def any(self) -> bool:
        return bool(self._squares.any())

    def total(self) -> np.ndarray:
        scale = np.sqrt(self._squares / np.maximum(row_squares(self._sums), 1e-300))
        return self._sums * scale[:, None]


class PatchedKriging(Patched):
    """Exact kriging in each patch, with its own intercept and the global slopes as its prior.

    Those slopes are from so many ``trend_terms``. Monitors are left out by their neighbours.
    """

    def __init__(self, system: KrigingSystem, cache_cells: int, trend_terms: int) -> None:
        super().__init__(system, Patches(system.network), cache_cells)
        self._global = LocalKriging(system, sizes.NEIGHBOURS, trend_terms)

    @property
    def coefficients(self) -> np.ndarray:
        return self._global.coefficients

    def solve_patch(self, rows: np.ndarray, task: Task) -> Solver:
        return ExactKriging(self.system.take(rows), self._global.known_slopes)

    def held_out(self, places: Coordinates, rows: np.ndarray, task: Task = SILENT) -> HeldOut:
        return self._global.held_out(places, rows, task)


class PatchedSmoother(Patched):
    """A smoother in each patch, with all periods of its sites."""

    def __init__(self, system: KrigingSystem, cache_cells: int) -> None:
        sites = system.network.take(system.network.first_rows)
        super().__init__(system, Patches(sites), cache_cells)

    @lazy
    def coefficients(self) -> np.ndarray:
        """Those of a thin sample of the sites."""
        sample = fixed_permutation(self.system.network.site_count)[: sizes.BLOCK]
        return self.solve_patch(sample, SILENT).coefficients

    def solve_patch(self, rows: np.ndarray, task: Task) -> Solver:
        return Smoother(self.system.take(np.sort(self.system.network.rows_at(rows))), task)


def smoother_for(system: KrigingSystem, cache_cells: int, task: Task) -> Solver:
    """Return a smoother of all sites, or of patches if the sites are many."""
    if system.network.site_count > sizes.SMOOTHED_SITES:
        return PatchedSmoother(system, cache_cells)
    return Smoother(system, task)
