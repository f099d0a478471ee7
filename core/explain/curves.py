"""Which way a feature moves the prediction: accumulated local effects (Apley and Zhu, 2020).

A row's value moves only to the two ends of its own bin, so it stays among the values that go with
its other features.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..models.protocol import Probe
from .summary import Curve, RegionImportance

_MOST_ROWS, _MOST_BINS, _ROWS_PER_BIN = 1000, 12, 15
_AGAINST = 0.25  # Of the larger movement. More than this the other way is mixed.
_TOGETHER = 0.5  # The mean correlation with a group's first member.
_SLIGHT = 0.1  # Of the region's widest curve.


class _Bins(NamedTuple):
    """Each row's ``own`` value, the bin that it is ``inside``, and its columns at both ``ends``."""

    edges: np.ndarray
    own: np.ndarray
    inside: np.ndarray
    ends: np.ndarray

    def curve(self, predicted: np.ndarray) -> Curve:
        steps, count = predicted[:, 1] - predicted[:, 0], len(self.edges) - 1
        known = np.isfinite(steps + self.own)
        sums, sizes = (np.bincount(self.inside[known], w, count) for w in (steps[known], None))
        effects = np.append(0, np.cumsum(sums / np.maximum(sizes, 1)))
        return Curve(self.edges, effects - np.nanmean(np.interp(self.own, self.edges, effects)))


def _bins(columns: np.ndarray) -> _Bins | None:
    """Along the first column. The others of a group move as they do with it, on average."""
    own, known = columns[:, 0], np.sort(columns[~np.isnan(columns[:, 0]), 0])
    if len(known) < 2 or known[0] == known[-1]:
        return None
    levels = np.linspace(0.01, 0.99, np.clip(len(known) // _ROWS_PER_BIN, 2, _MOST_BINS) + 1)
    edges = np.unique(known[np.round(levels * (len(known) - 1)).astype(int)])
    edges = edges if len(edges) > 1 else known[[0, -1]]  # A rare feature, such as a flag.
    inside = np.clip(np.searchsorted(edges, own) - 1, 0, len(edges) - 2)
    ends, strengths = np.repeat(columns[:, None], 2, axis=1), []
    ends[:, :, 0] = np.column_stack([edges[inside], edges[inside + 1]])
    for k, partner in enumerate(columns.T[1:], 1):
        if (seen := ~np.isnan(partner + own)).any() and np.ptp(partner[seen]):
            sizes = np.bincount(inside[seen])
            at, means = (
                np.bincount(inside[seen], v[seen])[sizes > 0] / sizes[sizes > 0]
                for v in (own, partner)
            )
            usual = np.interp(np.nan_to_num(own), at, means)
            moved = (partner - usual)[:, None] + np.interp(ends[:, :, 0], at, means)
            ends[:, :, k] = np.clip(moved, partner[seen].min(), partner[seen].max())
            strengths.append(usual[seen].std() / partner[seen].std())
    return None if strengths and np.mean(strengths) < _TOGETHER else _Bins(edges, own, inside, ends)


def direction(curve: Curve) -> str:
    rise = np.max(curve.effects - np.minimum.accumulate(curve.effects))
    fall = np.max(np.maximum.accumulate(curve.effects) - curve.effects)
    if min(rise, fall) > _AGAINST * max(rise, fall):
        return "mixed"
    return "raises" if rise > fall else "lowers"


def with_directions(
    region: RegionImportance, probe: Probe, rows: np.ndarray, groups: Mapping[str, Sequence[int]]
) -> RegionImportance:
    """Only numbers have one, and not if they do not help, or are both unsure and slight."""
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    binned = [
        _bins(probe.values[rows[:, None], list(columns)])
        if feature.repeats.any() and not set(columns) & set(probe.unordered)
        else None
        for feature, columns in zip(region.features, groups.values())
    ]
    changes = [(columns, bins.ends) for columns, bins in zip(groups.values(), binned) if bins]
    predicted = iter(probe.changed(rows, changes))
    curves = [bins.curve(next(predicted)) if bins else None for bins in binned]
    widths = [float(np.ptp(curve.effects)) if curve else 0.0 for curve in curves]
    widest = max(widths)
    return region.with_features(
        replace(feature, curve=curve, direction=direction(curve))
        if curve
        and feature.importance > 0
        and width > (1e-9 if feature.low > 0 else _SLIGHT) * widest
        else replace(feature, curve=curve)
        for feature, curve, width in zip(region.features, curves, widths)
    )
