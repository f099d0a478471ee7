"""Points that stand for the land of an area."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial import cKDTree

from ..data.observations import Places
from ..data.polygons import Cells
from ..data.space import Space, ground_covered
from .area_members import Found
from .spatial import SpatialModel

Move = Callable[[np.ndarray], np.ndarray]

_MOST_IN_ALL_PERIODS = 20_000
_FEWEST_POINTS, _MOST_POINTS, _POINTS_PER_MONITOR = 400, 2500, 10

_POINTS_IF_EVEN = 100
"""For an area without monitors that is small beside the range, where the surface is nearly even."""


class EvenPoints:
    """Points on a lattice that fits each area's box: more of them where it holds many samples.

    ``to_model`` moves the areas' coordinates to the model's CRS, and ``back`` does the reverse.
    """

    def __init__(self, model: SpatialModel, to_model: Move, back: Move, *, degrees: bool) -> None:
        self._to_model = to_model
        self._degrees = degrees
        self._space = model.space
        self._range = min(surface.summary.range for surface in model.surfaces)
        network = model.surfaces.network
        step = len(network.first_rows) // 20_000 + 1
        self._monitors = back(network.xy[network.first_rows[::step]])

    def over(self, edges: np.ndarray, area: float, inside: Sequence[float], features: int) -> Found:
        """Return places whose ``features`` are empty. A sliver gets only the point ``inside``."""
        low = edges.reshape(-1, 2).min(axis=0)
        high = edges.reshape(-1, 2).max(axis=0)
        spacing = np.sqrt(area / self._points_for(low, high))
        steps = (high - low) / np.clip(np.round((high - low) / spacing), 1, 1e5)
        cells = Cells((edges - np.tile(low, 2)) / np.tile(steps, 2))
        xy = low + steps * np.vstack(list(cells.centres()))[:: len(cells) // (2 * _MOST_POINTS) + 1]
        if not len(xy):
            xy = np.array([inside])
        weights = ground_covered(xy, degrees=self._degrees)
        places = Places(np.full((len(xy), features), np.nan), self._to_model(xy))
        return Found(places, weights * len(xy) / max(weights.sum(), 1e-300))

    def _points_for(self, low: np.ndarray, high: np.ndarray) -> int:
        """Return how many points an area needs, from the corners of its box."""
        monitors = int(((self._monitors >= low) & (self._monitors <= high)).all(axis=1).sum())
        corners = self._space.embed(self._to_model(np.array([low, high])))
        if not monitors and np.linalg.norm(corners[1] - corners[0]) < self._range:
            return _POINTS_IF_EVEN
        return min(max(_POINTS_PER_MONITOR * monitors, _FEWEST_POINTS), _MOST_POINTS)


def in_periods(land: Found, places: Places, fill: Callable[[Found, Places], Found]) -> Found:
    """``fill`` in the covariates of the ``land`` from ``places`` that each have a time."""
    times = np.unique(places.values[:, -1])
    times = times[~np.isnan(times)]
    if len(times) < 2:
        return fill(land, places)
    # Places in several periods give the mean over those. Each takes its turn at the points.
    step = -(-len(times) * len(land.weights) // _MOST_IN_ALL_PERIODS) or 1
    parts = []
    for turn, time in enumerate(times):
        rows = np.arange(turn % step, len(land.weights), step)
        own = Found(land.places.take(rows), land.weights[rows])
        parts.append(fill(own, places.take(places.values[:, -1] == time)))
    return Found(
        Places.joined([part.places for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )


def borrow(land: Places, places: Places, columns: Sequence[int], space: Space) -> None:
    """Give each point of the ``land`` the nearest place's values in some ``columns``."""
    if columns and len(places.xy) and len(land.xy):
        tree = cKDTree(np.nan_to_num(space.embed(places.xy)), balanced_tree=False)
        _, nearest = tree.query(np.nan_to_num(space.embed(land.xy)))
        land.values[:, columns] = places.values[np.ix_(nearest, columns)]
