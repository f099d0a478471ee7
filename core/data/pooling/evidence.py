"""What the values show about the levels into which a field sorts the rows.

``levels`` and ``groups`` are whole numbers from 0, one for each row. ``scipy.stats`` is slow to
import, so it is imported only once a difference is large enough to be worth testing.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

CHANCE = 1e-4
"""How often a test may accuse an innocent field. A table has many, and each stop costs a run."""

_FEWEST_GROUPS = 5
_FEWEST_STUCK = 5
_FEWEST_DISTINCT = 10

_WIDEST_STEP = 8
"""Among random numbers, one step in 100 is this many times the mean of the five beside it."""


def log_scale(values: np.ndarray) -> np.ndarray | None:
    """Return about the logarithm of amounts, or ``None`` if many are zero or negative."""
    positive = values[values > 0]
    if not len(positive) or len(positive) < 0.9 * len(values):
        return None
    return np.arcsinh(values / np.quantile(positive, 0.05))


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Take its group's mean from each value."""
    means = np.bincount(groups, values) / np.maximum(np.bincount(groups), 1)
    return values - means[groups]


def follows(levels: np.ndarray, others: np.ndarray) -> bool:
    """Say whether each row's level can be told from its value of ``others``."""
    _, first, groups = np.unique(others, return_index=True, return_inverse=True)
    return bool((levels == levels[first][groups]).all())


@dataclass(frozen=True)
class Anova:
    """An analysis of variance between rows of one group, with an effect for each level."""

    explained: float = 0.0
    unexplained: float = 0.0
    effects: int = 0
    comparisons: int = 1
    """The rows, less one for each group."""
    reuse: float = 1.0
    """How many groups a row is in. The evidence is weaker by that factor."""

    @property
    def variance(self) -> float:
        """The variance that the levels make within a group."""
        return self.explained / self.comparisons

    @property
    def whole_variance(self) -> float:
        return (self.explained + self.unexplained) / self.comparisons

    def is_significant(self) -> bool:
        from scipy import stats

        freedom = self.comparisons / self.reuse - self.effects
        # With about a level for each row, such as dates, any values are explained.
        if freedom < self.effects or not self.explained:
            return False
        noise = max(self.unexplained / freedom, 1e-12 * self.explained)
        ratio = self.explained / self.effects / noise
        return bool(stats.f.sf(ratio, self.effects, freedom) < CHANCE)


def anova(values: np.ndarray, levels: np.ndarray, groups: np.ndarray, reuse: float = 1) -> Anova:
    """Compare the levels within groups of rows that should be alike."""
    counts = _counts(levels, groups)
    if not len(counts):
        return Anova()
    sizes = counts.sum(axis=1)
    residuals = centred(values, groups)
    # The normal equations of the levels' effects, once each group has its own mean.
    information = np.diag(counts.sum(axis=0)) - counts.T @ (counts / sizes[:, None])
    totals = np.bincount(levels, residuals, counts.shape[1])
    strengths, contrasts = np.linalg.eigh(information)
    estimable = strengths > 1e-9 * len(values)
    explained = float(np.sum((totals @ contrasts[:, estimable]) ** 2 / strengths[estimable]))
    return Anova(
        explained=explained,
        unexplained=max(float(residuals @ residuals) - explained, 0),
        effects=int(estimable.sum()),
        comparisons=int(sizes.sum()) - len(sizes),
        reuse=reuse,
    )


def anova_of_pairs(values: np.ndarray, levels: np.ndarray, pairs: np.ndarray) -> Anova:
    """Compare the levels within ``pairs`` of rows, (2, n). A row may be in several pairs."""
    rows = pairs.ravel()
    if not len(rows):
        return Anova()
    count = pairs.shape[1]
    reuse = max(count / len(np.unique(rows)), 1)
    return anova(values[rows], levels[rows], np.tile(np.arange(count), 2), reuse)


def _counts(levels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Count the rows of each level in each group that has several rows."""
    repeated = np.bincount(groups)[groups] > 1
    names, positions = np.unique(groups[repeated], return_inverse=True)
    width = int(levels.max()) + 1
    cells = positions * width + levels[repeated]
    return np.bincount(cells, minlength=len(names) * width).reshape(-1, width).astype(float)


def _unlike_by_chance(counts: np.ndarray) -> float:
    """Return how often two rows drawn at random have different levels."""
    return float(1 - np.sum((counts / counts.sum()) ** 2))


def mixing(levels: np.ndarray, pairs: np.ndarray) -> float:
    """Return 1 if neighbours have their levels at random, and 0 if each has an area to itself."""
    if not pairs.size:
        return 0.0
    unlike = float(np.mean(levels[pairs[0]] != levels[pairs[1]]))
    return unlike / max(_unlike_by_chance(np.bincount(levels)), 1e-9)


def is_design(levels: np.ndarray, groups: np.ndarray) -> bool:
    """Say whether each group was sampled at several levels on purpose, as it is at depths.

    The rows of a group then differ in level more often than any two rows do. A class that was
    given afterwards, such as "good" or "poor", differs less often within a group.
    """
    counts = _counts(levels, groups)
    if len(counts) < _FEWEST_GROUPS:
        return False
    sizes = counts.sum(axis=1)
    unlike = 1 - np.sum(counts * (counts - 1), axis=1) / (sizes * (sizes - 1))
    expected = _unlike_by_chance(counts.sum(axis=0))
    if unlike.mean() <= expected:
        return False
    if np.ptp(unlike) < 1e-9:
        return True
    from scipy import stats

    return bool(stats.ttest_1samp(unlike, expected).pvalue / 2 < CHANCE)


def splits(values: np.ndarray, levels: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each way to part the lower levels from the higher, as a mask of the higher rows."""
    sizes = np.bincount(levels)
    present = np.flatnonzero(sizes)
    means = np.bincount(levels, values)[present] / sizes[present]
    ranks = np.zeros(len(sizes), dtype=int)
    ranks[present[np.argsort(means)]] = np.arange(len(present))
    for cut in range(1, len(present)):
        yield ranks[levels] >= cut


def gap_between(lower: np.ndarray, higher: np.ndarray) -> float:
    """Return the share of the way between two medians that has hardly any values.

    That is from the 95th percentile of the lower values to the 5th of the higher. It is negative
    where they overlap more than that.
    """
    low, top = np.quantile(lower, [0.5, 0.95])
    bottom, high = np.quantile(higher, [0.05, 0.5])
    return float((bottom - top) / (high - low)) if high > low else 0.0


def adjoin(lower: np.ndarray, higher: np.ndarray) -> bool:
    """Say whether one set of values ends where the other begins, as it does at a class's border."""
    below = np.unique(lower)
    above = np.unique(higher)
    gap = above[0] - below[-1]
    if gap < 0:
        return False
    # Non-detects are often entered as half of the limit, at which the other values begin.
    if len(below) == 1 and 0 < above[0] <= 3 * below[0]:
        return True
    steps = [_step_at_border(side) for side in (below[::-1], above) if len(side) > 1]
    return bool(steps) and bool(gap <= _WIDEST_STEP * min(steps))


def _step_at_border(distinct: np.ndarray) -> float:
    """Return the mean step among the first tenth of these sorted values, or the first five."""
    count = max(len(distinct) // 10, 5)
    return float(np.abs(np.diff(distinct[: count + 1])).mean())


def is_class_of(values: np.ndarray, levels: np.ndarray) -> bool:
    """Notice a field that was made by cutting the values into bands, such as "over the limit"."""
    borders = [(values[~higher], values[higher]) for higher in splits(values, levels)]
    if any(lower.max() > higher.min() for lower, higher in borders):
        return False
    return any(adjoin(lower, higher) for lower, higher in borders)


def has_stuck_level(values: np.ndarray, levels: np.ndarray) -> bool:
    """Notice a level whose rows all hold one value, as those of a broken instrument do.

    The value at which the others end is not such a one: dry days all have no rain.
    """
    for level in np.flatnonzero(np.bincount(levels) >= _FEWEST_STUCK):
        own = values[levels == level]
        stuck = np.median(own, keepdims=True)
        if np.mean(own == stuck) < 0.9:
            continue
        others = values[levels != level]
        if len(np.unique(others)) < _FEWEST_DISTINCT or np.mean(others == stuck) >= 0.1:
            continue
        is_lowest = adjoin(stuck, others)
        is_highest = adjoin(others, stuck)
        if not (is_lowest or is_highest):
            return True
    return False
