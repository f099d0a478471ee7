"""Which way a feature moves the prediction: accumulated local effects (Apley and Zhu, 2020).

A row's value moves only to the two ends of its own bin, so it stays among the values that go with
its other features.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ..models.protocol import Probe
from .summary import Curve, RegionImportance

_MOST_ROWS, _MOST_BINS, _ROWS_PER_BIN = 1000, 12, 15
_AGAINST = 0.25  # Of the larger movement. More than this the other way is mixed.
_TOGETHER = 0.5  # The mean correlation with a group's first member.
_SLIGHT = 0.1  # Of the region's widest curve.


def effect_curve(probe: Probe, rows: np.ndarray, columns: Sequence[int]) -> Curve | None:
    """Along the first column. The others of a group move as they do with it, on average."""
    column, *others = columns
    rows = rows[~np.isnan(probe.values[rows, column])]
    rows = rows[:: len(rows) // _MOST_ROWS + 1]
    if len(rows) < 2:
        return None
    own, bins = probe.values[rows, column], np.clip(len(rows) // _ROWS_PER_BIN, 2, _MOST_BINS)
    levels = np.linspace(0.01, 0.99, bins + 1)
    edges = np.unique(np.sort(own)[np.round(levels * (len(own) - 1)).astype(int)])
    if len(edges) < 2:  # A rare feature, such as a flag.
        edges = np.unique([own.min(), own.max()])
    if len(edges) < 2:
        return None
    inside = np.clip(np.searchsorted(edges, own) - 1, 0, len(edges) - 2)
    values = probe.values[rows.repeat(2)]
    values[:, column] = np.column_stack([edges[inside], edges[inside + 1]]).ravel()
    strengths = []
    for other in others:
        partner = probe.values[rows, other]
        if (seen := ~np.isnan(partner)).any() and np.ptp(partner[seen]):
            sizes = np.bincount(inside[seen])
            at, means = (
                np.bincount(inside[seen], v[seen])[sizes > 0] / sizes[sizes > 0]
                for v in (own, partner)
            )
            usual = np.interp(own, at, means)
            moved = values[:, other] + np.interp(values[:, column], at, means) - usual.repeat(2)
            values[:, other] = np.clip(moved, partner[seen].min(), partner[seen].max())
            strengths.append(usual[seen].std() / partner[seen].std())
    if strengths and np.mean(strengths) < _TOGETHER:
        return None
    steps = np.diff(probe.predict(values, rows.repeat(2)).reshape(-1, 2))[:, 0]
    known, count = np.isfinite(steps), len(edges) - 1
    sizes = np.bincount(inside[known], minlength=count)
    effects = np.append(
        0, np.cumsum(np.bincount(inside[known], steps[known], count) / np.maximum(sizes, 1))
    )
    return Curve(edges, effects - np.interp(own, edges, effects).mean())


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
    curves = [
        effect_curve(probe, rows, columns)
        if feature.repeats.any() and not set(columns) & set(probe.unordered)
        else None
        for feature, columns in zip(region.features, groups.values())
    ]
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
