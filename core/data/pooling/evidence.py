"""What the values show about the groups into which a field sorts the rows."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

_SURE = 3.7  # Standard normal deviates: one innocent field in 10,000.
_FEWEST_ROWS = 3
_FEWEST_STUCK = 5


class Effect(NamedTuple):
    """The variance that a field makes between rows that should be alike; 0 unless it is sure.

    ``spread`` is the whole variance between such rows.
    """

    variance: float = 0.0
    distinguishes: bool = False
    spread: float = 0.0


def on_even_scale(values: np.ndarray) -> np.ndarray:
    """Return about the logarithm of positive values, and any others as they are."""
    positive = values[values > 0]
    if len(positive) < 0.9 * len(values) or not len(positive):
        return values
    return np.arcsinh(values / np.quantile(positive, 0.05))


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return values - (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]


def effect_within(
    values: np.ndarray, levels: np.ndarray, groups: np.ndarray, reuse: float = 1
) -> Effect:
    """Fit an effect for each level, beside one for each group of rows that should be alike.

    A field ``distinguishes`` if the rows of a group nearly always differ in it. Where rows are
    in several groups, the evidence is that much weaker, by the factor ``reuse``.
    """
    shared = np.flatnonzero(np.bincount(groups)[groups] > 1)
    if not len(shared):
        return Effect()
    values, levels = values[shared], levels[shared]
    groups = np.unique(groups[shared], return_inverse=True)[1]
    counts = np.zeros((groups.max() + 1, levels.max() + 1))
    np.add.at(counts, (groups, levels), 1)
    sizes, freedom = counts.sum(axis=1), len(values) - len(counts)
    distinguishes = bool(
        np.count_nonzero(counts) - len(counts) >= max(0.8 * freedom, _FEWEST_STUCK)
    )
    residuals = centred(values, groups)
    information = np.diag(counts.sum(axis=0)) - counts.T @ (counts / sizes[:, None])
    totals = np.bincount(levels, residuals, counts.shape[1])
    strengths, axes = np.linalg.eigh(information)
    kept = strengths > 1e-9 * len(values)
    explained, used = float(np.sum((totals @ axes[:, kept]) ** 2 / strengths[kept])), kept.sum()
    left = max(float(residuals @ residuals) - explained, 0)
    spare = freedom / reuse - used
    sure = used and spare >= 1 and _is_sure(explained, used, left, spare)
    return Effect(explained / freedom if sure else 0.0, distinguishes, (explained + left) / freedom)


def effect_between(
    values: np.ndarray, levels: np.ndarray, pairs: np.ndarray
) -> tuple[float, float]:
    """Return the variance that the levels make over all rows, judged by pairs of neighbours.

    Also return how mixed the levels are: 1 if at random, and 0 if each has an area to itself.
    """
    rows, groups = pairs.ravel(), np.tile(np.arange(pairs.shape[1]), 2)
    if not len(rows):
        return 0.0, 0.0
    by_chance = 1 - np.sum((np.bincount(levels) / len(levels)) ** 2)
    mixed = float(np.mean(levels[pairs[0]] != levels[pairs[1]]) / max(by_chance, 1e-9))
    effect = effect_within(
        values[rows], levels[rows], groups, max(pairs.shape[1] / len(set(rows)), 1)
    )
    return effect.variance / max(mixed, 1e-9), mixed


def _is_sure(explained: float, used: int, left: float, freedom: float) -> bool:
    """An F test, by Paulson's normal approximation."""
    ratio = np.cbrt(explained / used / max(left / freedom, 1e-12 * explained, 1e-300))
    a, b = 2 / (9 * used), 2 / (9 * freedom)
    return bool(((1 - b) * ratio - (1 - a)) / np.sqrt(b * ratio**2 + a) > _SURE)


def is_class_of(values: np.ndarray, levels: np.ndarray) -> bool:
    """Notice a field made from the values, such as an air quality class.

    Its levels follow one another without overlap, and some border cuts through close values.
    """
    if any(split.bottom > 3 * split.top > 0 for split in splits(values, levels, 0.1)):
        return False
    order = np.lexsort((levels, values))
    values, levels = values[order], levels[order]
    distinct, rank = np.unique(values, return_inverse=True)
    borders = np.flatnonzero(np.diff(levels))
    # Rounding can put one value on both sides of a border.
    if len(borders) > 2 * (len(np.unique(levels)) - 1):
        return False
    for border in borders:
        low, high = rank[border], rank[border + 1]
        steps = np.r_[
            np.diff(distinct[max(low - 5, 0) : low + 1]), np.diff(distinct[high : high + 6])
        ]
        if len(steps) and distinct[high] - distinct[low] <= 6 * np.mean(steps):
            return True
    return False


def has_stuck_level(values: np.ndarray, levels: np.ndarray) -> bool:
    """Notice a level whose rows all hold one value, as those of a broken instrument do."""
    for level in np.flatnonzero(np.bincount(levels) >= _FEWEST_STUCK):
        own, others = values[levels == level], values[levels != level]
        stuck = np.median(own)
        if np.mean(own == stuck) < 0.9 or len(np.unique(others)) < 10:
            continue
        half_a_limit = stuck > 0 and others.min() / 3 <= stuck <= others.min()
        if np.mean(others == stuck) < 0.1 and not half_a_limit:
            return True
    return False


class Split(NamedTuple):
    """The 50th and 95th percentiles of the lower levels, and the 5th and 50th of the higher."""

    low: float
    top: float
    bottom: float
    high: float

    @property
    def valley(self) -> float:
        """The share of the way between the medians that has hardly any values."""
        return (self.bottom - self.top) / (self.high - self.low) if self.high > self.low else 0.0

    def is_apart_by(self, ratio: float) -> bool:
        return self.valley > 0 and self.high > ratio * self.low > 0


def splits(values: np.ndarray, levels: np.ndarray, least_share: float) -> Iterator[Split]:
    """Yield each way to part the lower levels from the higher, with a share of the rows in each."""
    present = np.unique(levels)
    order = present[np.argsort([np.median(values[levels == level]) for level in present])]
    for cut in range(1, len(order)):
        below = np.isin(levels, order[:cut])
        low, high = values[below], values[~below]
        if min(len(low), len(high)) >= max(least_share * len(values), _FEWEST_ROWS):
            yield Split(*np.quantile(low, [0.5, 0.95]), *np.quantile(high, [0.05, 0.5]))


def follows(levels: np.ndarray, others: np.ndarray) -> bool:
    """Say whether each row's level can be told from its value of ``others``."""
    _, first, groups = np.unique(others, return_index=True, return_inverse=True)
    return bool((levels == levels[first][groups]).all())
