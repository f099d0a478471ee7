"""Find runs of neighbouring samples that all but repeat each other, whatever shape they make."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from .units import linked

_NEIGHBOURS, _PROBES = 12, 2000
_ALIKE = 0.05  # A mean squared difference, in variances. That of two unrelated rows is 2.
_LEAST_LINKED = 0.8
_FEWEST_RUNS, _LARGEST_RUN = 3, 0.5


def runs_of_copies(points: np.ndarray, values: np.ndarray) -> np.ndarray | None:
    """Number the runs, such as the pixels of a polygon or the points on a road, if there are any.

    Most points must be in one, and a run must stay alike from end to end, as a smooth surface does
    not. ``values`` is (points, variables): the target and the features.
    """
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    if varies.sum() < 3:  # With fewer, a surface's contours would pass for runs.
        return None
    values = values[:, varies]
    values = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    tree = cKDTree(points, balanced_tree=False, compact_nodes=False)

    def links(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        near = tree.query(points[rows], k=_NEIGHBOURS + 1)[1][:, 1:]
        gaps = [np.mean((values[rows] - values[other]) ** 2, axis=1) for other in near.T]
        return near, np.column_stack(gaps) < _ALIKE

    rows = np.arange(len(points))
    if links(rows[:: len(rows) // _PROBES + 1])[1].any(axis=1).mean() < _LEAST_LINKED:
        return None
    near, alike = links(rows)
    runs = linked(len(rows), np.column_stack([np.nonzero(alike)[0], near[alike]]))
    sizes = np.bincount(runs)
    if len(sizes) < _FEWEST_RUNS or sizes.max() > _LARGEST_RUN * len(rows):
        return None
    between = np.mean([np.sum(np.bincount(runs, column) ** 2 / sizes) for column in values.T])
    return runs if 1 - between / len(rows) < _ALIKE else None
