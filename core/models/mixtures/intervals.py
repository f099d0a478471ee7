"""Intervals of the loadings, by drawing the monitors' clusters again with the penalty fixed."""

from __future__ import annotations

import numpy as np

from ...runtime.blas import product
from ...runtime.task import Task, slices
from ...validation.units import deal, renumbered
from .penalty import Penalty
from .preparation import Preparation
from .rotation import rotated_loadings
from .sparse_pca import NEGLIGIBLE, orthonormal, pair_up, score_sds, stacked_loadings

DRAWS = 200
_DRAWS_AT_ONCE = 50

# Clusters are dealt into groups, which are what is drawn. Each keeps a matrix of cross products.
_MOST_GROUPS = 300
_FEWEST_GROUPS = 20
_MOST_CELLS = 20_000_000


def loading_intervals(
    preparation: Preparation,
    penalty: Penalty,
    loadings: np.ndarray,
    clusters: np.ndarray,
    task: Task,
) -> np.ndarray:
    """Return the 95% percentile intervals, (2, pollutants, mixtures), widened to hold ``loadings``.

    ``clusters`` numbers the preparation's rows. Each draw's mixtures are matched to these in order
    and sign, by their scores.
    """
    grams = _grams_of_groups(preparation, clusters)

    def draw(repeats: np.ndarray) -> np.ndarray:
        matrices = [_reduced(np.tensordot(own, grams, 1), preparation) for own in repeats]
        return _loadings(np.array(matrices), penalty)

    rng = np.random.default_rng(preparation.settings.seed)
    repeats = rng.multinomial(len(grams), np.full(len(grams), 1 / len(grams)), DRAWS)
    batches = [repeats[batch] for batch in slices(DRAWS, _DRAWS_AT_ONCE)]
    drawn = np.concatenate(task.map(draw, batches))
    matched = [_matched(own, loadings, preparation.gram) for own in drawn]
    low, high = np.quantile(matched, [0.025, 0.975], axis=0)
    ends = np.array([np.minimum(low, loadings), np.maximum(high, loadings)])
    return ends + 0.0  # Adding zero turns −0 into 0.


def _grams_of_groups(preparation: Preparation, clusters: np.ndarray) -> np.ndarray:
    """Return each group's cross products of 1, the pollutants and, if any count, the predictors."""
    settings = preparation.settings
    columns = np.column_stack([np.ones(len(clusters)), preparation.pollutants])
    if settings.method == "predictive":
        columns = np.hstack([columns, orthonormal(preparation.predictors)])
    most = int(np.clip(_MOST_CELLS // columns.shape[1] ** 2, _FEWEST_GROUPS, _MOST_GROUPS))
    groups = renumbered(deal(renumbered(clusters), None, most, settings.seed))
    parts = np.split(columns[np.argsort(groups)], np.cumsum(np.bincount(groups))[:-1])
    return np.array([product(part.T, part) for part in parts])


def _reduced(gram: np.ndarray, preparation: Preparation) -> np.ndarray:
    """Return what ``sparse_pca.reduce`` would for the rows of one draw, from their ``gram``."""
    settings = preparation.settings
    sums = gram[0, 1:]
    centred = gram[1:, 1:] - np.outer(sums, sums) / gram[0, 0]
    pollutants = slice(len(preparation.gram))
    spanning = slice(pollutants.stop, None) if settings.method == "predictive" else pollutants
    strengths, axes = np.linalg.eigh(centred[spanning, spanning])
    strengths[strengths <= NEGLIGIBLE * strengths[-1]] = np.inf
    reduced = (axes / np.sqrt(strengths)).T @ centred[spanning, pollutants]
    if not settings.standardize:
        return reduced
    return reduced / np.sqrt(np.maximum(np.diag(centred)[pollutants], NEGLIGIBLE))


def _loadings(matrices: np.ndarray, penalty: Penalty) -> np.ndarray:
    if not penalty.rotated:
        return stacked_loadings(matrices, np.tile(penalty.shares, (len(matrices), 1)))
    components = len(penalty.shares)
    return np.concatenate([rotated_loadings(m, components, penalty.shares[:1]) for m in matrices])


def _matched(drawn: np.ndarray, loadings: np.ndarray, gram: np.ndarray) -> np.ndarray:
    sds = np.outer(score_sds(loadings, gram), score_sds(drawn, gram))
    order, signs = pair_up(loadings.T @ gram @ drawn / sds)
    return drawn[:, order] * signs
