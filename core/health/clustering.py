"""Standard errors that allow for risk which subjects share: a jackknife over clusters of them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import chdtrc

from ..data.space import k_means
from ..data.table import row_groups
from ..models.glm import inverted
from ..runtime.blas import product
from ..runtime.task import Task
from ..validation.metrics import centred, r_squared
from ..validation.units import deal, renumbered
from .cox import weighted_gram
from .intervals import Account
from .regression import Regression

FEWEST_CLUSTERS = 5
_FINE, _COARSE = 50, 12
_MOST_CLUSTERS = 200
_TIGHT, _LARGEST_TOWN, _BETWEEN_TOWNS = 0.05, 0.9, 0.3


@dataclass(frozen=True)
class Neighbourhoods:
    """Each subject's cluster, and whether the residuals show that neighbours ``share`` risk.

    ``few_towns`` counts the subjects' towns, if they are too few to tell theirs from the
    exposure's.
    """

    labels: np.ndarray
    shared: bool
    few_towns: int = 0

    @property
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def why_unreliable(self) -> str | None:
        if not self.few_towns:
            return None
        return (
            f"the subjects live in {self.few_towns} separate areas, too few to tell the exposure's "
            "effect from other differences between them; add a field that names the area to "
            "CONFOUNDERS"
        )


def neighbourhoods(
    points: np.ndarray, fit: Regression, exposures: int, seed: int
) -> Neighbourhoods:
    """Cluster the rows by place. So many ``exposures`` follow the fit's intercept.

    Shared risk leaks across borders, so it calls for a few large clusters, and whole towns. Without
    it, many small ones cost next to no power. A row without a place takes another's, at random.
    """
    if (unplaced := np.isnan(points[:, 0])).any():
        points = points.copy()
        points[unplaced] = np.random.default_rng(seed).choice(points[~unplaced], unplaced.sum())
    (first, place), solution = row_groups(points), fit.solution
    residuals, variances = solution.residuals, solution.dispersion * solution.weights
    contrasts = _adjusted(solution.columns, (fit.kept >= 1) & (fit.kept <= exposures))

    def clusters(count: int) -> np.ndarray:
        if len(first) <= count:
            return place
        return renumbered(k_means(points[first], count, np.random.default_rng(seed))[place])

    def differ(labels: np.ndarray, fitted: int) -> bool:
        sums, expected = np.bincount(labels, residuals), np.bincount(labels, variances)
        return bool(chdtrc(max(len(sums) - fitted, 1), np.sum(sums**2 / (expected + 1e-12))) < 0.05)

    fine = clusters(_FINE)
    shared, towns, terms = differ(fine, 1), _towns(points, fine), 1 + contrasts.shape[1]
    if towns is not None and contrasts.size and (_between(contrasts, towns) > _BETWEEN_TOWNS).any():
        count = int(towns.max()) + 1
        if count < max(FEWEST_CLUSTERS, terms + 2):
            return Neighbourhoods(clusters(_COARSE), shared, count)
        if shared or differ(towns, terms):
            return Neighbourhoods(towns, True)
    return Neighbourhoods(clusters(_COARSE) if shared else fine, shared)


def _adjusted(columns: np.ndarray, exposed: np.ndarray) -> np.ndarray:
    """Return what the other columns leave of the ``exposed`` ones."""
    gram, weights = product(columns.T, columns), np.eye(len(exposed))[:, exposed]
    weights[~exposed] = (
        -inverted(gram[np.ix_(~exposed, ~exposed)]) @ gram[np.ix_(~exposed, exposed)]
    )
    return product(columns, weights)


def _between(columns: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the share of each column's variance that lies between the clusters."""
    within, total = ((centred(columns, by) ** 2).sum(axis=0) for by in (labels, None))
    return r_squared(within, total, 0.0)


def _towns(points: np.ndarray, fine: np.ndarray) -> np.ndarray | None:
    """Join the ``fine`` clusters into the fewest towns that are small beside the gaps between."""
    centres = np.column_stack([np.bincount(fine, c) for c in points.T]) / np.bincount(fine)[:, None]
    if len(centres) < 3:
        return None
    tree, total = linkage(centres, "ward"), points.var(axis=0).sum()
    for count in range(2, min(_COARSE, len(centres))):
        towns = renumbered(fcluster(tree, count, "maxclust")[fine])
        # Evenly spread places keep about 1 / count of their variance within the clusters.
        tight = centred(points, towns).var(axis=0).sum() < _TIGHT * total / count
        if tight and np.bincount(towns).max() < _LARGEST_TOWN * len(towns):
            return towns
    return None


def jackknife(fit: Regression, clusters: np.ndarray, task: Task) -> Account:
    """Leave out each cluster by one Newton step, which for a linear model is exact.

    Very many clusters are left out in groups, which gives the same variance. Too few give NaN.
    """
    if clusters.max() >= _MOST_CLUSTERS:
        clusters = deal(clusters, None, _MOST_CLUSTERS, 0)
    count, solution, steps = int(clusters.max()) + 1, fit.solution, []
    if count < FEWEST_CLUSTERS:
        return Account(np.full((len(fit.back),) * 2, np.nan), 1)
    for rows in np.split(np.argsort(clusters), np.cumsum(np.bincount(clusters))[:-1]):
        task.check()
        own = weighted_gram(solution.columns[rows], solution.weights[rows])
        # A level that lies wholly in this cluster is not determined without it, and does not move.
        steps.append(fit.back @ inverted(solution.information - own, 1e-10) @ solution.score(rows))
    return Account(np.transpose(steps) @ steps * (count - 1) / count, count - 1)
