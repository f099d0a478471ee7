"""Standard errors that allow for risk which subjects share: a jackknife over clusters of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ..data.space import k_means
from ..data.table import row_groups
from ..models.glm import inverted
from ..runtime.blas import product
from ..runtime.task import Task
from ..validation.units import deal, renumbered
from .regression import Regression, standardised

FEWEST_CLUSTERS = 5
_FINE, _COARSE = 50, 12
_MOST_CLUSTERS = 200


@dataclass(frozen=True)
class Jackknife:
    """Each coefficient's standard error over so many ``clusters``; NaN if they are too few."""

    errors: np.ndarray
    clusters: int

    @property
    def freedom(self) -> int:
        return max(self.clusters - 1, 1)


def neighbourhoods(points: np.ndarray, residuals: np.ndarray, seed: int) -> tuple[np.ndarray, bool]:
    """Cluster the subjects by place, and say whether neighbours are seen to share risk.

    Shared risk leaks across borders, so it calls for a few large clusters. Without it, many small
    ones cost next to no power.
    """
    first, place = row_groups(points)

    def clusters(count: int) -> np.ndarray:
        if len(first) <= count:
            return place
        return renumbered(k_means(points[first], count, np.random.default_rng(seed))[place])

    fine = clusters(_FINE)
    sums, squares = np.bincount(fine, residuals), np.bincount(fine, residuals**2)
    shared = bool(chdtrc(len(sums) - 1, np.sum(sums**2 / np.maximum(squares, 1e-300))) < 0.05)
    return (clusters(_COARSE) if shared else fine), shared


def jackknife(
    design: np.ndarray, outcome: np.ndarray, fit: Regression, clusters: np.ndarray, task: Task
) -> Jackknife:
    """Leave out each cluster by one Newton step, which for a linear model is exact.

    Very many clusters are left out in groups, which gives the same variance.
    """
    if clusters.max() >= _MOST_CLUSTERS:
        clusters = deal(clusters, None, _MOST_CLUSTERS, 0)
    count = int(clusters.max()) + 1
    if count < FEWEST_CLUSTERS:
        return Jackknife(np.full(design.shape[1], np.nan), count)
    columns, back = standardised(design)
    weights = fit.fitted * (1 - fit.fitted) if fit.logistic else np.ones(len(outcome))
    whole, steps = product(columns.T * weights, columns), []
    for rows in np.split(np.argsort(clusters), np.cumsum(np.bincount(clusters))[:-1]):
        task.check()
        part = columns[rows]
        # A level that lies wholly in this cluster is not determined without it, and does not move.
        inverse = inverted(whole - product(part.T * weights[rows], part), 1e-10)
        steps.append(back @ inverse @ ((outcome - fit.fitted)[rows] @ part))
    return Jackknife(np.sqrt(np.square(steps).sum(axis=0) * (count - 1) / count), count)
