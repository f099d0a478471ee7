"""The rules that choose a sparsity penalty from held-out monitors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...runtime.task import Task
from ...validation.metrics import r_squared
from .preparation import Preparation, Split
from .settings import MixtureSettings
from .sparse_pca import Mixtures, next_component, score_correlations

COMMON_SHARES = np.arange(7) / 10
COMPONENT_SHARES = np.arange(10) / 10
ROTATED_SHARES = np.arange(5) / 10
MOST_CORRELATION, MOST_ROTATED_CORRELATION = 0.5, 0.7
_SPARSER = 0.2  # The further share of zeros for which correlated scores are worth having.
R2_TOLERANCE = 0.005


class InnerFold(NamedTuple):
    """Some of a split's unseen monitors."""

    split: Split
    rows: np.ndarray


@dataclass(frozen=True)
class Penalty:
    """The chosen share of each component, and the validation curve behind the choice.

    ``curve`` has a row of R² over ``candidates`` for each component, or one row for a common
    share. ``eligible`` marks the candidates that the rule could pick.
    """

    shares: np.ndarray
    candidates: np.ndarray
    curve: np.ndarray
    measure: str
    eligible: np.ndarray
    rotated: bool = False


def most_correlation(*, rotated: bool) -> float:
    return MOST_ROTATED_CORRELATION if rotated else MOST_CORRELATION


def rotations(settings: MixtureSettings) -> list[bool]:
    """List whether each kind of candidate for ``balanced`` is rotated."""
    if settings.components == 1:
        return [False]
    return {"auto": [False, True], "varimax": [True], "none": [False]}[settings.rotation]


def common_errors(split: Split, method: str) -> np.ndarray:
    """Return each unseen monitor's squared pollutant error under each candidate."""
    kinds, errors = rotations(split.preparation.settings), []
    candidates = [m for kind in kinds for m in _candidates(split.preparation, method, rotated=kind)]
    scores = split.krige_all(np.hstack([mixtures.loadings for mixtures in candidates]))
    for mixtures, own in zip(candidates, np.hsplit(scores, len(candidates))):
        errors.append(np.nansum((split.observed - own @ mixtures.regression) ** 2, axis=1))
    return np.column_stack(errors)


def _candidates(preparation: Preparation, method: str, *, rotated: bool) -> list[Mixtures]:
    shares = (ROTATED_SHARES if rotated else COMMON_SHARES)[:, None]
    return preparation.mixtures(
        method, shares.repeat(preparation.settings.components, 1), rotated=rotated
    )


def balanced(
    preparation: Preparation, method: str, inner: list[InnerFold], errors: np.ndarray
) -> Penalty:
    """Pick the sparsest common share that costs next to no pollutant R² and keeps scores apart.

    ``errors`` holds :func:`common_errors` summed over the inner folds. Rotated mixtures correlate
    more, and are taken only where they are much sparser.
    """
    total = sum(np.nansum(split.observed[rows] ** 2) for split, rows in inner)
    curves, best = r_squared(errors, total, 1.0), -np.inf
    picks: list[tuple[float, Penalty]] = []
    for rotated in rotations(preparation.settings):
        candidates = _candidates(preparation, method, rotated=rotated)
        r2, curves = np.split(curves, [len(candidates)])
        correlations = [score_correlations(m.loadings, preparation.gram).max() for m in candidates]
        eligible = np.array(correlations) <= most_correlation(rotated=rotated)
        if not picks:  # The first kind must give an answer.
            eligible[0] |= not rotated
            eligible |= not eligible.any()
        best = max(best, r2[eligible].max(initial=-np.inf))
        for chosen in np.flatnonzero(eligible & (r2 >= best - R2_TOLERANCE))[-1:]:
            tried = ROTATED_SHARES if rotated else COMMON_SHARES
            shares = np.full(preparation.settings.components, tried[chosen])
            sparsity = np.mean(candidates[chosen].loadings == 0) - _SPARSER * rotated
            picks.append(
                (sparsity, Penalty(shares, tried, r2[None], "Pollutant R²", eligible, rotated))
            )
    return max(picks, key=lambda pick: pick[0])[1]


def per_component(
    rule: str, method: str, components: int, inner: list[InnerFold], task: Task
) -> Penalty:
    """Choose each component's share in turn, for the ``pollutants`` or the ``scores`` rule."""
    matrices = [split.preparation.reduced(method) for split, _ in inner]
    unexplained = [split.observed[rows] for split, rows in inner]
    shares, curve = [], []
    for _ in range(components):
        errors, totals = np.zeros((2, len(COMPONENT_SHARES)))
        steps = []
        for (split, rows), matrix, rest in zip(inner, matrices, unexplained):
            task.check()
            stack = np.repeat(matrix[None], len(COMPONENT_SHARES), axis=0)
            loadings, deflated = next_component(stack, COMPONENT_SHARES)
            kriged = split.krige_all(loadings.T)[rows]
            left = rest - kriged.T[:, :, None] * loadings[:, None, :]
            if rule == "scores":
                true = split.filled[rows] @ loadings.T
                errors += np.nansum((true - kriged) ** 2, axis=0)
                totals += np.nansum(true**2, axis=0)
            else:
                errors += np.nansum(left**2, axis=(1, 2))
                totals += np.nansum(split.observed[rows] ** 2)
            steps.append((deflated, left))
        curve.append(r_squared(errors, totals, 1.0))
        best = int(np.argmax(curve[-1]))
        shares.append(COMPONENT_SHARES[best])
        matrices = [deflated[best] for deflated, _ in steps]
        unexplained = [left[best] for _, left in steps]
    measure = "Score R²" if rule == "scores" else "Pollutant R²"
    eligible = np.ones(len(COMPONENT_SHARES), dtype=bool)
    return Penalty(np.array(shares), COMPONENT_SHARES, np.array(curve), measure, eligible)
