"""Test 95% intervals: overall, by the level predicted, and by part of the map."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.special import betainc

from ..data.space import Space
from ..runtime.record import Record
from .units import renumbered

FINDINGS = ("right", "too narrow", "too wide", "unclear")
OVERALL = "overall"
_NOMINAL, _LEVEL = 0.95, 0.05
_NARROW, _WIDE = 0.92, 0.985
_DOUBTFUL, _DOUBTFUL_IN_A_PART = 0.9, 0.85
_FEWEST_IN_A_PART, _FEWEST_TO_VOUCH = 20, 30
_LEVELS = ("at low predictions", "at middling predictions", "at high predictions")
_COMPASS = (
    ("south-west", "west", "north-west"),
    ("south", "centre", "north"),
    ("south-east", "east", "north-east"),
)


@dataclass(frozen=True)
class Coverage:
    """The ``share`` of so many held-out values that lay inside their interval, and ``where``.

    A ``finding`` is too narrow or wide only beyond sampling error, and unclear if the share is
    low within it, or the values are few.
    """

    where: str
    count: int
    share: float
    finding: str

    @property
    def by_level(self) -> bool:
        return self.where in _LEVELS

    def to_record(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_record(cls, record: Record) -> Coverage:
        share, finding = record.number("share", 0), record.choice("finding", FINDINGS)
        return cls(record.text("where"), record.integer("count"), share, finding)


def check_coverage(
    inside: np.ndarray, predicted: np.ndarray, xy: np.ndarray, space: Space, clusters: np.ndarray
) -> tuple[Coverage, ...]:
    """Return the overall coverage, and then that of each part which has enough values."""
    parts = {**_by_level(predicted), **_by_compass(xy, space)}
    parts = {where: rows for where, rows in parts.items() if len(rows) >= _FEWEST_IN_A_PART}
    return (
        _tested(OVERALL, inside, clusters, _LEVEL),
        *(_tested(w, inside[r], clusters[r], _LEVEL / len(parts)) for w, r in parts.items()),
    )


def _by_level(predicted: np.ndarray) -> dict[str, np.ndarray]:
    thirds = np.searchsorted(np.quantile(predicted, [1 / 3, 2 / 3]), predicted)
    levels = {where: np.flatnonzero(thirds == k) for k, where in enumerate(_LEVELS)}
    return levels if all(map(len, levels.values())) else {}


def _by_compass(xy: np.ndarray, space: Space) -> dict[str, np.ndarray]:
    """Cut the places into two, four or nine parts of equal count."""
    placed, (x, y) = np.flatnonzero(~np.isnan(xy).any(axis=1)), xy.T
    if not len(placed) or not np.ptp(xy[placed], axis=0).any():
        return {}
    if space.geographic:
        x = (x - x[placed[0]] + 180) % 360
    room = len(placed) // _FEWEST_IN_A_PART
    names = {1: [1], 2: [0, 2], 3: [0, 1, 2]}
    across, up = (3, 3) if room >= 9 else (2, 2) if room >= 4 else (2, 1)
    return {
        f"in the {_COMPASS[i][j]}": rows
        for i, strip in zip(names[across], np.array_split(placed[np.argsort(x[placed])], across))
        for j, rows in zip(names[up], np.array_split(strip[np.argsort(y[strip])], up))
    }


def _tested(where: str, inside: np.ndarray, clusters: np.ndarray, level: float) -> Coverage:
    """An exact binomial test, on as many values as the clusters are worth."""
    share, count = float(inside.mean()), len(inside)
    sums = np.bincount(renumbered(clusters), inside - share)
    independent = count * share * (1 - share)
    worth = count / max(float(sums @ sums) / independent, 1) if independent else len(sums)
    hits, misses = share * worth, (1 - share) * worth
    doubtful = _DOUBTFUL if where == OVERALL else _DOUBTFUL_IN_A_PART
    if share < _NARROW and betainc(misses, hits + 1, 1 - _NOMINAL) < level:
        finding = "too narrow"
    elif share > _WIDE and betainc(hits, misses + 1, _NOMINAL) < level:
        finding = "too wide"
    elif share < doubtful or (where == OVERALL and worth < _FEWEST_TO_VOUCH):
        finding = "unclear"
    else:
        finding = "right"
    return Coverage(where, count, share, finding)
