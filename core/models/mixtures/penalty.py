"""The rules that choose a sparsity penalty from held-out monitors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...runtime.task import Task
from ...validation.metrics import r_squared
from .preparation import Preparation
from .settings import MixtureSettings
from .sparse_pca import Mixtures, next_component, score_correlations
from .split import TrainTestSplit

# The penalties that are tried, as shares of the largest loading.
COMMON_SHARES = np.arange(7) / 10
ROTATED_SHARES = np.arange(5) / 10
COMPONENT_SHARES = np.arange(10) / 10

# Scores that correlate more are hard to tell apart in a health model.
MOST_CORRELATION = 0.5
MOST_ROTATED_CORRELATION = 0.7

_SPARSER = 0.2
"""The further share of zeros for which rotated, more correlated scores are worth having."""

R2_TOLERANCE = 0.005
"""The held-out R² that may be given up for sparser mixtures."""

_POLLUTANT_R2 = "Pollutant R²"
_SCORE_R2 = "Score R²"


class InnerFold(NamedTuple):
    """Some ``rows`` of a split's unseen monitors."""

    split: TrainTestSplit
    rows: np.ndarray

    @property
    def observed(self) -> np.ndarray:
        """Their standardised pollutants, with NaN where one was not measured."""
        return self.split.observed[self.rows]


@dataclass(frozen=True)
class Penalty:
    """The chosen share of each component, and the validation curve behind the choice.

    :param curve: A row of the ``measure`` over the ``candidates`` for each component, or one row
        for a common share.
    :param eligible: Marks the candidates that the rule could pick.
    """

    shares: np.ndarray
    candidates: np.ndarray
    curve: np.ndarray
    measure: str
    eligible: np.ndarray
    rotated: bool = False


def most_correlation(*, rotated: bool) -> float:
    """Return how much two scores may correlate."""
    return MOST_ROTATED_CORRELATION if rotated else MOST_CORRELATION


def rotations(settings: MixtureSettings) -> list[bool]:
    """List whether each kind of candidate for ``balanced`` is rotated."""
    if settings.components == 1:
        return [False]
    return {"auto": [False, True], "varimax": [True], "none": [False]}[settings.rotation]


def common_errors(split: TrainTestSplit, method: str) -> np.ndarray:
    """Return (unseen monitors, candidates): the squared errors of the pollutants, summed."""
    preparation = split.preparation
    candidates = [
        mixtures
        for rotated in rotations(preparation.settings)
        for mixtures in _candidates(preparation, method, rotated=rotated)
    ]
    all_scores = split.krige_all(np.hstack([mixtures.loadings for mixtures in candidates]))
    errors = [
        np.nansum((split.observed - scores @ mixtures.regression) ** 2, axis=1)
        for mixtures, scores in zip(candidates, np.hsplit(all_scores, len(candidates)))
    ]
    return np.column_stack(errors)


def _shares_tried(*, rotated: bool) -> np.ndarray:
    return ROTATED_SHARES if rotated else COMMON_SHARES


def _candidates(preparation: Preparation, method: str, *, rotated: bool) -> list[Mixtures]:
    shares = np.outer(_shares_tried(rotated=rotated), np.ones(preparation.settings.components))
    return preparation.mixtures(method, shares, rotated=rotated)


def balanced(
    preparation: Preparation, method: str, inner: list[InnerFold], errors: np.ndarray
) -> Penalty:
    """Pick the sparsest common share that costs next to no pollutant R² and keeps scores apart.

    ``errors`` holds :func:`common_errors` summed over the ``inner`` folds. Rotated mixtures
    correlate more, and are taken only where they are much sparser.
    """
    total = sum(np.nansum(fold.observed**2) for fold in inner)
    later_r2 = r_squared(errors, total, 1.0)
    highest_r2 = -np.inf
    picks: list[tuple[float, Penalty]] = []
    for rotated in rotations(preparation.settings):
        candidates = _candidates(preparation, method, rotated=rotated)
        r2, later_r2 = np.split(later_r2, [len(candidates)])
        eligible = _eligible(candidates, preparation.gram, needs_one=not picks)
        highest_r2 = max(highest_r2, r2[eligible].max(initial=-np.inf))
        good_enough = np.flatnonzero(eligible & (r2 >= highest_r2 - R2_TOLERANCE))
        if not len(good_enough):
            continue
        sparsest = good_enough[-1]
        tried = _shares_tried(rotated=rotated)
        shares = np.full(preparation.settings.components, tried[sparsest])
        zero_share = float(np.mean(candidates[sparsest].loadings == 0))
        merit = zero_share - _SPARSER if rotated else zero_share
        picks.append((merit, Penalty(shares, tried, r2[None], _POLLUTANT_R2, eligible, rotated)))
    _, best = max(picks, key=lambda pick: pick[0])
    return best


def _eligible(candidates: list[Mixtures], gram: np.ndarray, *, needs_one: bool) -> np.ndarray:
    """Mark the candidates whose scores are distinct. Where a rule ``needs_one``, there is one."""
    rotated = candidates[0].rotated
    correlations = np.array([score_correlations(m.loadings, gram).max() for m in candidates])
    eligible = correlations <= most_correlation(rotated=rotated)
    if needs_one and not rotated:
        eligible[0] = True  # That is PCA without a penalty.
    if needs_one and not eligible.any():
        eligible[:] = True
    return eligible


class _Remainder(NamedTuple):
    """What the earlier components have left of a fold's reduced matrix, and of its pollutants."""

    matrix: np.ndarray
    unexplained: np.ndarray


class _Trial(NamedTuple):
    """One more component in one inner fold. Each array has an entry for each candidate share."""

    errors: np.ndarray
    totals: np.ndarray
    remainders: list[_Remainder]


def per_component(
    rule: str, method: str, components: int, inner: list[InnerFold], task: Task
) -> Penalty:
    """Choose each component's share in turn, for the ``pollutants`` or the ``scores`` rule."""
    remainders = [_Remainder(f.split.preparation.reduced(method), f.observed) for f in inner]
    shares = []
    curve = []
    for _ in range(components):
        trials = [_try_shares(rule, *pair, task) for pair in zip(inner, remainders)]
        errors = sum(trial.errors for trial in trials)
        totals = sum(trial.totals for trial in trials)
        curve.append(r_squared(errors, totals, 1.0))
        best = int(np.argmax(curve[-1]))
        shares.append(COMPONENT_SHARES[best])
        remainders = [trial.remainders[best] for trial in trials]
    measure = _SCORE_R2 if rule == "scores" else _POLLUTANT_R2
    eligible = np.ones(len(COMPONENT_SHARES), dtype=bool)
    return Penalty(np.array(shares), COMPONENT_SHARES, np.array(curve), measure, eligible)


def _try_shares(rule: str, fold: InnerFold, remainder: _Remainder, task: Task) -> _Trial:
    task.check()
    stack = np.repeat(remainder.matrix[None], len(COMPONENT_SHARES), axis=0)
    loadings, deflated = next_component(stack, COMPONENT_SHARES)
    kriged = fold.split.krige_all(loadings.T)[fold.rows]
    unexplained = remainder.unexplained - kriged.T[:, :, None] * loadings[:, None, :]
    if rule == "scores":
        true = fold.split.filled[fold.rows] @ loadings.T
        errors = np.nansum((true - kriged) ** 2, axis=0)
        totals = np.nansum(true**2, axis=0)
    else:
        errors = np.nansum(unexplained**2, axis=(1, 2))
        totals = np.full(len(errors), np.nansum(fold.observed**2))
    return _Trial(errors, totals, list(map(_Remainder, deflated, unexplained)))
