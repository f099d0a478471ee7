"""Intervals of the loadings, by drawing the monitors' clusters again with the penalty fixed."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...runtime.blas import product
from ...runtime.task import Task, slices
from ...validation.units import deal, renumbered
from .penalty import Penalty
from .preparation import Preparation
from .rotation import rotated_loadings
from .sparse_pca import next_component, orthonormal

DRAWS = 200
_MOST_GROUPS, _FEWEST_GROUPS, _MOST_CELLS = 300, 20, 20_000_000


def loading_intervals(
    preparation: Preparation,
    penalty: Penalty,
    loadings: np.ndarray,
    clusters: np.ndarray,
    task: Task,
) -> np.ndarray:
    """Return the 95% percentile intervals, (2, pollutants, mixtures), widened to hold ``loadings``.

    Each draw's mixtures are matched to these in order and sign, by their scores.
    """
    settings, pollutants = preparation.settings, preparation.pollutants
    predictive, count = settings.method == "predictive", pollutants.shape[1]
    design = [orthonormal(preparation.predictors)] if predictive else []
    columns = np.column_stack([np.ones(len(pollutants)), pollutants, *design])
    most = int(np.clip(_MOST_CELLS // columns.shape[1] ** 2, _FEWEST_GROUPS, _MOST_GROUPS))
    groups = renumbered(deal(renumbered(clusters), None, most, settings.seed))
    parts = np.split(columns[np.argsort(groups)], np.cumsum(np.bincount(groups))[:-1])
    grams = np.array([product(part.T, part) for part in parts])
    rng = np.random.default_rng(settings.seed)

    def reduced(weights: np.ndarray) -> np.ndarray:
        gram = np.tensordot(weights, grams, 1)
        gram = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / gram[0, 0]
        own = slice(count, None) if predictive else slice(count)
        strengths, axes = np.linalg.eigh(gram[own, own])
        strengths[strengths <= 1e-9 * strengths[-1]] = np.inf
        scale = np.sqrt(np.maximum(np.diag(gram)[:count], 1e-9)) if settings.standardize else 1
        return (axes / np.sqrt(strengths)).T @ gram[own, :count] / scale

    def draw(weights: np.ndarray) -> np.ndarray:
        matrices = np.array([reduced(own) for own in weights])
        if penalty.rotated:
            size, share = len(penalty.shares), penalty.shares[:1]
            return np.array([rotated_loadings(matrix, size, share)[0] for matrix in matrices])
        found = []
        for share in penalty.shares:
            column, matrices = next_component(matrices, np.full(len(matrices), share))
            found.append(column)
        return np.stack(found, axis=2)

    weights = rng.multinomial(len(grams), np.full(len(grams), 1 / len(grams)), DRAWS)
    drawn = np.concatenate(task.map(draw, [weights[piece] for piece in slices(DRAWS, 50)]))
    matched = [_matched(own, loadings, preparation.gram) for own in drawn]
    low, high = np.quantile(matched, [0.025, 0.975], axis=0)
    return np.array([np.minimum(low, loadings), np.maximum(high, loadings)]) + 0.0


def _matched(drawn: np.ndarray, loadings: np.ndarray, gram: np.ndarray) -> np.ndarray:
    sds = (np.sqrt(np.maximum((v * (gram @ v)).sum(axis=0), 1e-300)) for v in (loadings, drawn))
    correlations = loadings.T @ gram @ drawn / np.outer(*sds)
    rows, order = linear_sum_assignment(-np.abs(correlations))
    return drawn[:, order] * np.where(correlations[rows, order] < 0, -1, 1)
