"""Points spread evenly over some polygons, or over the outline of some sites."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from ..data.polygons import Cells, area_of, edges_of
from ..data.values.misplaced import remote
from ..models.spatial import SpatialModel
from ..runtime.errors import DataError, InputError
from ..runtime.task import Task

_POINTS = 40_000
_MOST_ROWS = 100_000
"""Of the lattice, across one long and thin polygon."""


def over_polygons(polygons: Sequence[np.ndarray | None], task: Task) -> np.ndarray:
    """Return points in the polygons' CRS. Where polygons overlap, they are there once."""
    usable = [edges for edges in polygons if edges is not None and np.ptp(edges[:, 1::2]) > 0]
    if not usable:
        raise DataError("it is the AREA, but has no polygons; give one that has.")
    return _lattice(usable, task)


def around_sites(model: SpatialModel, others: np.ndarray, task: Task) -> np.ndarray:
    """Return points in the convex hull of a model's monitors and some ``others``, in its CRS."""
    xy = np.vstack([model.monitors, others[~np.isnan(others).any(axis=1)]])
    xy = model.surfaces.network.unwrapped(xy[~remote(model.space.embed(xy))])
    # Joggling gives a hull to sites along one line too.
    corners = ConvexHull(xy - xy.mean(axis=0), qhull_options="QJ").vertices
    points = _lattice([edges_of([xy[np.append(corners, corners[0])]])], task)
    if not len(points):
        raise InputError("The samples lie along one line, and so enclose no area; give an AREA.")
    if model.space.geographic:
        points[:, 0] = (points[:, 0] + 180) % 360 - 180
    return points


def _lattice(polygons: Sequence[Any], task: Task) -> np.ndarray:
    tallest = max(np.ptp(edges[:, 1::2]) for edges in polygons)
    if not tallest:
        return np.empty((0, 2))
    step = max(np.sqrt(sum(map(area_of, polygons)) / _POINTS), tallest / _MOST_ROWS)
    cells = [np.empty((0, 2))]
    for edges in polygons:
        task.check()
        cells += Cells(edges / step).centres()
    return np.unique(np.vstack(cells), axis=0) * step
