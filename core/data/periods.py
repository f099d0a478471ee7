"""Find the covariates that say which period a row is from, rather than what its place is like."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .names import words_of
from .observations import Observations
from .pooling.hints import are_periods_or_depths
from .table import Feature, row_groups
from .values.categories import label

_FEWEST_ROWS = 5  # In a period, on average.
_MOST_NAMED = 400
_LEAST_REVISITED = 0.5  # Of the rows.


@dataclass(frozen=True)
class Periods:
    """Each row's position among ``labels``. Depths and the like count as periods too."""

    name: str
    labels: tuple[str, ...]
    codes: np.ndarray


def find_periods(monitors: Observations) -> Periods | None:
    """Telling periods apart is no skill in mapping, so their means are the rival to beat."""
    table = monitors.covariates
    if timeline := monitors.timeline:
        return Periods(table.names[-1], timeline.labels, timeline.nearest(table.values[:, -1]))
    found: list[int] = []
    for j, feature in enumerate(table.features):
        if _is_period(feature, table.values[:, j], monitors.sites):
            combinations = len(row_groups(table.values[:, [*found, j]])[0])
            found += [j] * (combinations * _FEWEST_ROWS <= len(monitors))
    if not found:
        return None
    first, codes = row_groups(table.values[:, found])
    labels = zip(*(_labels(table.features[j], table.values[first, j]) for j in found))
    name = " and ".join(table.names[j] for j in found)
    return Periods(name, tuple(map(", ".join, labels)), codes)


def _labels(feature: Feature, values: np.ndarray) -> list[str]:
    if feature.levels is None:
        return [label(value) or "" for value in values.tolist()]
    return [feature.levels[int(code)] for code in values]


def _is_period(feature: Feature, column: np.ndarray, sites: np.ndarray) -> bool:
    """It has few values, and is named like a period or tells apart the visits to a site."""
    values, codes = np.unique(column, return_inverse=True)
    if not 2 <= len(values) <= len(column) / _FEWEST_ROWS:
        return False
    if len(values) <= _MOST_NAMED and are_periods_or_depths(
        feature.name, _labels(feature, values), dates=False
    ):
        # A month's rainfall, a soil's depth or the year of planting is a trait of the place.
        years = ((values % 1 == 0) & (values >= 1900) & (values < 2100)).all()
        if feature.levels is not None or (years and len(words_of(feature.name)) == 1):
            return True
    # Most sites were visited in most periods, as they would not be at most values of an amount.
    visited = np.bincount(np.unique(sites * len(values) + codes) // len(values))
    return bool(np.mean(visited[sites] > max(1, len(values) / 2)) >= _LEAST_REVISITED)
