"""Find runs of neighbouring samples that all but repeat each other, whatever shape they make."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from .metrics import centred
from .units import linked

_NEIGHBOURS, _PROBES = 12, 2000
_ALIKE = 0.05  # A mean squared difference, in variances. That of two unrelated rows is 2.
_LEAST_LINKED = 0.8
_FEWEST_RUNS, _LARGEST_RUN = 3, 0.5


def runs_of_copies(
    tree: cKDTree, values_at: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray | None:
    """Number the runs, such as the pixels of a polygon or the points on a road, if there are any.

    Most points must be in one, and a run must stay alike from end to end, as a smooth surface does
    not. ``values_at`` gives the target and the features at some of the tree's points.
    """
    points, rows = tree.data, np.arange(tree.n)
    probes = rows[:: len(rows) // _PROBES + 1]
    sample = values_at(probes)
    varies = np.fmax.reduce(sample) > np.fmin.reduce(sample)
    if varies.sum() < 3:  # With fewer, a surface's contours would pass for runs.
        return None
    centre, sd = np.nanmean(sample[:, varies], axis=0), np.nanstd(sample[:, varies], axis=0)

    def standardised(some: np.ndarray) -> np.ndarray:
        return np.nan_to_num((values_at(some)[:, varies] - centre) / sd)

    def links(some: np.ndarray, at: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, ...]:
        own, near = at(some), tree.query(points[some], k=min(_NEIGHBOURS + 1, tree.n))[1][:, 1:]
        return near, np.column_stack(
            [((own - at(other)) ** 2).mean(axis=1) < _ALIKE for other in near.T]
        )

    if links(probes, standardised)[1].any(axis=1).mean() < _LEAST_LINKED:
        return None
    values = standardised(rows)
    near, alike = links(rows, values.__getitem__)
    runs = linked(len(rows), np.column_stack([np.nonzero(alike)[0], near[alike]]))
    sizes = np.bincount(runs)
    if len(sizes) < _FEWEST_RUNS or sizes.max() > _LARGEST_RUN * len(rows):
        return None
    return runs if np.mean(centred(values, runs) ** 2) < _ALIKE else None
