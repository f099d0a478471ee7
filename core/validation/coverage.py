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

_NOMINAL = 0.95
_SIGNIFICANCE = 0.05

# Between these, a share is near enough to 95% for use, however surely it differs.
_NARROW = 0.92
_WIDE = 0.985

# A lower share is not called right, even if it is within sampling error.
_DOUBTFUL = 0.9
_DOUBTFUL_IN_A_PART = 0.85

_FEWEST_IN_A_PART = 20
"""One of so many values is expected outside its interval."""

_FEWEST_TO_VOUCH = 30
"""Independent values. With fewer, intervals that are far too narrow could pass."""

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
        """Whether it is about low, middling or high predictions, and not a part of the map."""
        return self.where in _LEVELS

    def to_record(self) -> dict[str, Any]:
        """Return its entry in a model file."""
        return asdict(self)

    @classmethod
    def from_record(cls, record: Record) -> Coverage:
        """Read and check what :meth:`to_record` wrote."""
        return cls(
            where=record.text("where"),
            count=record.integer("count"),
            share=record.number("share", 0),
            finding=record.choice("finding", FINDINGS),
        )


def check_coverage(
    inside: np.ndarray, predicted: np.ndarray, xy: np.ndarray, space: Space, clusters: np.ndarray
) -> tuple[Coverage, ...]:
    """Return the overall coverage, and then that of each part which has enough values.

    ``inside`` marks the rows whose value lay in its interval, and ``clusters`` numbers those that
    are not independent of each other.
    """
    parts = {**_by_level(predicted), **_by_compass(xy, space)}
    parts = {where: rows for where, rows in parts.items() if len(rows) >= _FEWEST_IN_A_PART}
    found = [_tested(OVERALL, inside, clusters, _SIGNIFICANCE)]
    for where, rows in parts.items():
        found.append(_tested(where, inside[rows], clusters[rows], _SIGNIFICANCE / len(parts)))
    return tuple(found)


def _by_level(predicted: np.ndarray) -> dict[str, np.ndarray]:
    thirds = np.searchsorted(np.quantile(predicted, [1 / 3, 2 / 3]), predicted)
    levels = {where: np.flatnonzero(thirds == k) for k, where in enumerate(_LEVELS)}
    return levels if all(map(len, levels.values())) else {}


def _by_compass(xy: np.ndarray, space: Space) -> dict[str, np.ndarray]:
    """Cut the places into two, four or nine parts of equal count."""
    placed = np.flatnonzero(~np.isnan(xy).any(axis=1))
    if not len(placed) or not np.ptp(xy[placed], axis=0).any():
        return {}
    x, y = xy.T
    if space.geographic:
        x = (x - x[placed[0]] + 180) % 360
    columns, rows = _layout(len(placed) // _FEWEST_IN_A_PART)
    parts = {}
    for column, strip in zip(columns, _cut(placed, x, len(columns))):
        for row, members in zip(rows, _cut(strip, y, len(rows))):
            parts[f"in the {_COMPASS[column][row]}"] = members
    return parts


def _layout(most_parts: int) -> tuple[list[int], list[int]]:
    """Return which columns and rows of the compass name the parts."""
    if most_parts >= 9:
        return [0, 1, 2], [0, 1, 2]
    if most_parts >= 4:
        return [0, 2], [0, 2]
    return [0, 2], [1]


def _cut(rows: np.ndarray, coordinate: np.ndarray, count: int) -> list[np.ndarray]:
    return np.array_split(rows[np.argsort(coordinate[rows])], count)


def _effective_count(inside: np.ndarray, clusters: np.ndarray) -> float:
    """Return how many independent values the clusters are worth."""
    share = float(inside.mean())
    by_cluster = np.bincount(renumbered(clusters), inside - share)
    variance_if_independent = len(inside) * share * (1 - share)
    if not variance_if_independent:
        return len(by_cluster)
    design_effect = float(by_cluster @ by_cluster) / variance_if_independent
    return len(inside) / max(design_effect, 1)


def _tested(where: str, inside: np.ndarray, clusters: np.ndarray, significance: float) -> Coverage:
    """An exact binomial test, on as many values as the clusters are worth."""
    share = float(inside.mean())
    count = _effective_count(inside, clusters)
    hits = share * count
    misses = (1 - share) * count
    doubtful = _DOUBTFUL if where == OVERALL else _DOUBTFUL_IN_A_PART
    if share < _NARROW and betainc(misses, hits + 1, 1 - _NOMINAL) < significance:
        finding = "too narrow"
    elif share > _WIDE and betainc(hits, misses + 1, _NOMINAL) < significance:
        finding = "too wide"
    elif share < doubtful or (where == OVERALL and count < _FEWEST_TO_VOUCH):
        finding = "unclear"
    else:
        finding = "right"
    return Coverage(where, len(inside), share, finding)
