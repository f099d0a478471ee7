"""Find runs of neighbouring samples that all but repeat each other, whatever shape they make."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from .metrics import centred
from .units import linked

ValuesAt = Callable[[np.ndarray], np.ndarray]
"""Takes the numbers of some points, and returns (points, variables)."""

_NEIGHBOURS = 12
"""The two rings of pixels around one."""

_PROBES = 2000
"""So many points show whether all are worth searching."""

_FEWEST_VARIABLES = 3
"""With fewer, a surface's contours would pass for runs."""

_ALIKE = 0.05
"""A mean squared difference, in variances. That of two unrelated rows is 2."""

_LEAST_LINKED = 0.8
"""The share of the points that must have a copy nearby."""

# Holding runs out whole must leave enough of them, and even enough, to make folds.
_FEWEST_RUNS = 3
_LARGEST_RUN = 0.5


def runs_of_copies(tree: cKDTree, values_at: ValuesAt) -> np.ndarray | None:
    """Number the runs, such as the pixels of a polygon or the points on a road, if there are any.

    Most points must be in one, and a run must stay alike from end to end, as a smooth surface does
    not. ``values_at`` gives the target and the features at some of the ``tree``'s points.
    """
    everything = np.arange(tree.n)
    probes = everything[:: tree.n // _PROBES + 1]
    sample = values_at(probes)
    varies = np.fmax.reduce(sample) > np.fmin.reduce(sample)
    if varies.sum() < _FEWEST_VARIABLES:
        return None
    centre = np.nanmean(sample[:, varies], axis=0)
    sd = np.nanstd(sample[:, varies], axis=0)

    def standardised(some: np.ndarray) -> np.ndarray:
        return np.nan_to_num((values_at(some)[:, varies] - centre) / sd)

    _, alike = _neighbours(tree, probes, standardised)
    if alike.any(axis=1).mean() < _LEAST_LINKED:
        return None

    values = standardised(everything)
    near, alike = _neighbours(tree, everything, lambda some: values[some])
    runs = linked(tree.n, np.column_stack([np.nonzero(alike)[0], near[alike]]))
    sizes = np.bincount(runs)
    if len(sizes) < _FEWEST_RUNS or sizes.max() > _LARGEST_RUN * tree.n:
        return None
    return runs if np.mean(centred(values, runs) ** 2) < _ALIKE else None


def _neighbours(
    tree: cKDTree, some: np.ndarray, values_at: ValuesAt
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest other points of ``some``, and which of those are their copies."""
    _, near = tree.query(tree.data[some], k=min(_NEIGHBOURS + 1, tree.n))
    near = near[:, 1:]
    own = values_at(some)
    alike = [((own - values_at(others)) ** 2).mean(axis=1) < _ALIKE for others in near.T]
    return near, np.column_stack(alike)
