"""Importance as a surface: a region's result for the samples around each node of a lattice.

Each repeat cuts the map at random into patches of a window's size, and shuffles within those. The
predictions then serve every window that holds the row.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial import cKDTree

from ..data.grid import Grid
from ..data.plane import Plane
from ..data.table import indicators
from ..runtime.task import Task, slices
from .contrast import with_contrasts
from .scoring import Scoring
from .shuffling import Shuffled, score_shuffles
from .summary import Cause, RegionImportance, unscored
from .zoning import ENOUGH_OF_A_CLASS, usual_size

_MOST_ROWS, _FEWEST_ROWS, _MOST_PREDICTIONS = 50_000, 5000, 40_000_000
_ROWS_AT_ONCE = 32_768
_OVERLAP, _FEWEST_NODES, _WIDEST = 12, 200, 3
_NEAREST, _FAR = 0.05, 0.6  # Even samples have their nearest twentieth within 0.22 of a window.


@dataclass(frozen=True)
class Surface:
    """``importances`` is (features, cells), and NaN outside the samples' area.

    ``dominant`` and ``stands_out`` are positions among the features, or -1, and ``causes`` among
    ``Cause``. ``window`` is the fewest samples in one, and ``width`` its usual size on the plane.
    """

    importances: np.ndarray
    inside: np.ndarray
    dominant: np.ndarray
    clear: np.ndarray
    stands_out: np.ndarray
    causes: np.ndarray
    window: int
    width: float


class _Windows:
    """Some of the scored rows, with their predictions under every shuffle."""

    def __init__(self, scoring: Scoring, points: np.ndarray, task: Task) -> None:
        self._scoring, settings = scoring, scoring.settings
        rng = np.random.default_rng(settings.seed)
        each = len(scoring.groups) * settings.repeats * scoring.baseline[0].size
        most = np.clip(_MOST_PREDICTIONS // each, _FEWEST_ROWS, _MOST_ROWS)
        rows = np.flatnonzero(scoring.scored & ~np.isnan(points.sum(axis=1)))
        self._rows = rows = np.sort(rng.permutation(rows)[: max(most, 2 * settings.min_samples)])
        self.size, self._classes = usual_size(len(rows), settings.min_samples), None
        if scoring.probe.classes and scoring.target is not None:
            self._classes = scoring.target[rows]
            others = len(rows) - np.bincount(self._classes.astype(int)).max()
            self.size = max(self.size, ENOUGH_OF_A_CLASS * len(rows) // max(others, 1))
        self.size, self.tree = int(min(self.size, len(rows))), cKDTree(points[rows])
        repeats = np.clip(
            _MOST_PREDICTIONS * settings.repeats // (each * len(rows)), 2, settings.repeats
        )
        self._donors, self._task = np.array([self._shuffle(rng) for _ in range(repeats)]), task
        groups = list(scoring.groups.values())
        batches = [groups[part] for part in slices(len(groups), len(groups) // 8)]
        self._predicted = [each for batch in task.map(self._predict, batches) for each in batch]

    def _shuffle(self, rng: np.random.Generator) -> np.ndarray:
        points = self.tree.data
        seeds = rng.choice(len(points), round(1.3 * len(points) / self.size), replace=False)
        patches, donors = cKDTree(points[seeds]).query(points)[1], np.empty(len(points), np.intp)
        donors[np.argsort(patches, kind="stable")] = np.lexsort((rng.random(len(points)), patches))
        return donors

    def _predict(self, groups: list[tuple[int, ...]]) -> list[np.ndarray]:
        """Return (repeats, rows[, classes]) for each."""
        probe, parts = self._scoring.probe, []
        for piece in slices(len(self._rows), _ROWS_AT_ONCE // len(self._donors)):
            self._task.check()
            donors = self._rows[self._donors[:, piece].T][:, :, None]
            changes = [(columns, probe.values[donors, list(columns)]) for columns in groups]
            parts.append(probe.changed(self._rows[piece], changes))
        return [np.concatenate(own).swapaxes(0, 1).copy() for own in zip(*parts)]

    def _nearest(self, node: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Reach further where one class is rare."""
        most = self.size if self._classes is None else min(_WIDEST * self.size, self.tree.n)
        distances, members = (np.atleast_1d(found) for found in self.tree.query(node, most))
        if self._classes is None:
            return distances, members
        seen = np.cumsum(indicators(self._classes[members], len(self._scoring.probe.classes)), 0)
        others = seen.sum(axis=1) - seen.max(axis=1)
        size = max(self.size, int(np.searchsorted(others, ENOUGH_OF_A_CLASS)) + 1)
        return distances[:size], members[:size]

    def around(self, node: np.ndarray, reach: float) -> tuple[RegionImportance, float]:
        """Take the nearest samples, and all within ``reach``. Also return the window's radius."""
        scoring, names = self._scoring, list(self._scoring.groups)
        distances, members = self._nearest(node)
        radius = max(float(distances[-1]), reach)
        if distances[-1] < reach:
            members = np.array(self.tree.query_ball_point(node, reach))
        elif distances[int(_NEAREST * self.size)] > max(_FAR * radius, 2 * reach):
            return unscored("", 0, names, Cause.FEW_SAMPLES, "too few samples nearby"), radius
        members = np.sort(members)
        rows = self._rows[members]
        if why := scoring.too_thin(rows):
            return unscored("", len(rows), names, *why), radius
        block, place = scoring.block("", rows), np.full(len(self._rows), len(rows))
        place[members] = np.arange(len(rows))
        donors = place[self._donors[:, members]]
        found = [
            score_shuffles(scoring.metric, block, donors, p[:, members]) for p in self._predicted
        ]
        rises, influences = map(np.array, zip(*found))
        return scoring.judged(block, Shuffled(rises, influences / len(donors))), radius


def importance_surface(
    scoring: Scoring, points: np.ndarray, plane: Plane, grid: Grid, inside: np.ndarray, task: Task
) -> Surface:
    """``points`` are the samples on the ``plane``. Only the cells ``inside`` get a result."""
    windows = _Windows(scoring, points, task.part(0, 0.5))
    wanted = max(_OVERLAP * windows.tree.n / windows.size, _FEWEST_NODES)
    step = max(round(np.sqrt(inside.sum() / wanted)), 1)
    cells = np.array(np.divmod(np.flatnonzero(inside), grid.columns)) / step + 1
    own = np.zeros((grid.rows // step + 3, grid.columns // step + 3), dtype=bool)
    own[tuple(np.round(cells).astype(int))] = True
    rows, columns = (np.argwhere(own).T - 1) * step + 0.5
    nodes = np.column_stack([grid.left + columns * grid.width, grid.top - rows * grid.height])
    nodes, below = plane.forward(nodes), plane.forward(nodes - [0, step * grid.height])
    reach = 0.75 * float(np.median(np.linalg.norm(nodes - below, axis=1)))
    found = task.part(0.5, 0.95).map(lambda node: windows.around(node, reach), list(nodes))
    results = with_contrasts([result for result, _ in found])

    def smooth(values: object) -> np.ndarray:
        """Interpolate between the nodes that have a value."""
        lattice = np.full(own.shape, np.nan)
        lattice[own] = values
        sums, weights = (
            map_coordinates(part, cells, order=1)
            for part in (np.nan_to_num(lattice), 1.0 * ~np.isnan(lattice))
        )
        spread = np.full(len(inside), np.nan)
        spread[inside] = sums / np.where(weights > 0, weights, np.nan)
        return spread

    def commonest(codes: list[int]) -> np.ndarray:
        kinds = np.unique(codes)
        return kinds[np.argmax([np.nan_to_num(smooth(np.equal(codes, k))) for k in kinds], axis=0)]

    names, kinds = list(scoring.groups), list(Cause)
    matrix = np.array([[f.importance for f in result.features] for result in results])
    importances = np.array([smooth(column) for column in matrix.T])
    causes = commonest([kinds.index(r.cause) if r.cause else -1 for r in results])
    competing = np.nan_to_num(importances) * ~np.isin(names, list(scoring.grouped))[:, None]
    dominant = np.where(competing.max(axis=0) > 0, competing.argmax(axis=0), -1)
    clear = commonest(
        [names.index(r.dominant.name) if r.dominant and r.clear else -1 for r in results]
    )
    stands_out = commonest(
        [names.index(r.stands_out.name) if r.stands_out else -1 for r in results]
    )
    blank = np.isin(
        causes, [kinds.index(c) for c in (Cause.FEW_SAMPLES, Cause.FEW_OF_A_CLASS, Cause.CONSTANT)]
    )
    dominant[blank], stands_out[causes >= 0] = -1, -1
    radii = [radius for result, radius in found if result.reason is None] or [np.nan]
    return Surface(
        importances,
        inside,
        dominant,
        (clear == dominant) & (clear >= 0),
        stands_out,
        causes,
        windows.size,
        2 * float(np.median(radii)),
    )
