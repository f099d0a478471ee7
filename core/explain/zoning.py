"""Make regions for samples that come without any. Points and outlines are on a plane."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ..data.table import indicators, row_groups
from ..runtime.errors import InputError
from .scoring import FEWEST_OUTSIDE_COMMONEST_CLASS, Regions

MOST_MADE, MOST_HEXAGONS = 64, 10_000
ENOUGH_OF_A_CLASS = 2 * FEWEST_OUTSIDE_COMMONEST_CLASS
_SPARE = 1.2  # Over the fewest samples that give a result.
_MOST_ROWS, _DIRECTIONS, _CELLS_ACROSS = 100_000, 12, 60


class Zones(NamedTuple):
    """A convex ring for each of the ``regions``."""

    regions: Regions
    rings: list[np.ndarray]


class Footprint(NamedTuple):
    """All within ``margin`` of the ``points``, with gaps under ``gap`` closed."""

    points: np.ndarray
    margin: float
    gap: float


def usual_size(rows: int, fewest: int) -> int:
    """More samples make regions that are both smaller on the map and surer."""
    return int(max(_SPARE * fewest, 3 * np.sqrt(rows), 10))


def strays(points: np.ndarray) -> np.ndarray:
    """Mark the few points, such as failed geocodes, that are further off than the rest are wide."""
    low, high = np.nanquantile(points, [0.02, 0.98], axis=0)
    width = (high - low).max()
    far = ((points < low - width) | (points > high + width)).any(axis=1) & (width > 0)
    if far.any():
        places, own = row_groups(points[far])
        company = cKDTree(points[far][places]).query(points[far][places], 10)[0][:, -1]
        far[far] = (company > width / 2)[own]
    return far


def footprint(points: np.ndarray) -> Footprint:
    """Outlying points do not set the scale, and become islands."""
    extent = float(np.ptp(np.quantile(points, [0.01, 0.99], axis=0), axis=0).max())
    cell = (extent or float(np.ptp(points, axis=0).max()) or 1.0) / _CELLS_ACROSS
    thinned = points[row_groups(np.floor(points / cell))[0]]
    spacings = cKDTree(thinned).query(thinned, 2)[0][:, 1] if len(thinned) > 1 else np.zeros(1)
    gap = max(8 * cell, 4 * float(np.quantile(spacings, 0.9)))
    return Footprint(thinned, 1.5 * cell, min(gap, 60 * cell))


def equal_zones(
    points: np.ndarray, usable: np.ndarray, classes: np.ndarray | None, fewest: int
) -> Zones:
    """Cut the map in two by count, again and again, but never so that a side has no result.

    Only ``usable`` rows count. ``classes`` holds the target, if it is of classes.
    """
    everyone, rows = np.flatnonzero(~np.isnan(points.sum(axis=1))), np.flatnonzero(usable)
    count = min(len(rows) // usual_size(len(rows), fewest), MOST_MADE)
    rows = np.random.default_rng(0).permutation(rows)[: max(_MOST_ROWS, 2 * count * fewest)]
    low, high = points[everyone].min(axis=0), points[everyone].max(axis=0)
    box = np.array([[-1, -1], [2, -1], [2, 2], [-1, 2]]) * ((high - low).max() or 1) + low
    waiting, done = [(rows, everyone, box, count)], []
    while waiting:
        rows, members, ring, count = waiting.pop()
        own = None if classes is None else classes[rows]
        if count < 2 or not (cut := _cut(points[rows], own, count, max(fewest, 2))):
            done.append((points[rows].mean(axis=0), members, ring))
            continue
        normal, offset = cut
        first = int(np.clip(round(count * np.mean(points[rows] @ normal < offset)), 1, count - 1))
        for sign, share in ((1, first), (-1, count - first)):
            kept, inside = (r[(points[r] @ normal < offset) == (sign > 0)] for r in (rows, members))
            share = min(share, len(kept) // max(fewest, 2))
            waiting.append((kept, inside, _clipped(ring, sign * normal, sign * offset), share))
    done.sort(key=lambda zone: -zone[0][1])
    codes = np.full(len(points), -1)
    for code, (_, members, _) in enumerate(done):
        codes[members] = code
    return Zones(Regions(_numbered(len(done)), codes), [ring for _, _, ring in done])


def _numbered(count: int) -> list[str]:
    return [f"R{number:0{len(str(count))}}" for number in range(1, count + 1)]


def _cut(
    points: np.ndarray, classes: np.ndarray | None, count: int, fewest: int
) -> tuple[np.ndarray, float] | None:
    """Return the line that leaves the most compact sides, each with enough samples."""
    best, found, sizes = 0.0, None, np.arange(1, len(points))
    centred = points - points.mean(axis=0)
    for angle in np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS:
        along = points @ (normal := np.array([np.cos(angle), np.sin(angle)]))
        order = np.argsort(along)
        allowed = np.diff(along[order]) > 1e-9 * np.ptp(along)
        allowed &= np.minimum(sizes, len(points) - sizes) >= fewest
        if classes is not None:
            before = np.cumsum(indicators(classes[order], int(classes.max()) + 1), axis=0)
            for side in (before[:-1], before[-1] - before[:-1]):
                allowed &= side.sum(axis=1) - side.max(axis=1) >= ENOUGH_OF_A_CLASS
        if not allowed.any():
            continue
        size = sizes[allowed][
            np.argmin(np.abs(sizes[allowed] - len(points) * (count // 2) / count))
        ]
        between = (centred[order[:size]].sum(axis=0) ** 2).sum() / (size * (len(points) - size))
        if between > best:
            best, found = between, (normal, float(along[order[size - 1 : size + 1]].mean()))
    return found


def _clipped(ring: np.ndarray, normal: np.ndarray, offset: float) -> np.ndarray:
    """Keep the part of a convex ring that is below a line."""
    heights, corners = ring @ normal - offset, []
    for start, end, rise, next_rise in zip(
        ring, np.roll(ring, -1, 0), heights, np.roll(heights, -1)
    ):
        if rise <= 0:
            corners.append(start)
        if rise * next_rise < 0:
            corners.append(start + (end - start) * rise / (rise - next_rise))
    return np.array(corners)


def hexagons(points: np.ndarray, width: float) -> Zones:
    """Return those that hold a sample. ``width`` is from side to side."""
    placed, steps = ~np.isnan(points.sum(axis=1)), np.array([1, np.sqrt(3)]) * width
    # The centres are two rectangular lattices, of which the second lies between the first.
    scaled = points[placed] / steps
    first, second = np.round(scaled), np.floor(scaled) + 0.5
    nearer = (((scaled - first) * steps) ** 2).sum(1) <= (((scaled - second) * steps) ** 2).sum(1)
    centres = np.where(nearer[:, None], first, second) + 0.0
    distinct, own = np.unique(centres[:, 0] * 1j - centres[:, 1], return_inverse=True)
    if len(distinct) > MOST_HEXAGONS:
        raise InputError(
            f"REGION_SIZE gives {len(distinct):,} hexagons and the limit is {MOST_HEXAGONS:,}; it "
            "is in metres, so make it larger."
        )
    codes = np.full(len(points), -1)
    codes[placed] = own
    turns = np.pi / 6 + np.arange(6) * np.pi / 3
    ring = np.column_stack([np.cos(turns), np.sin(turns)]) * width / np.sqrt(3)
    rings = [ring + steps * (centre.imag, -centre.real) for centre in distinct]
    return Zones(Regions(_numbered(len(rings)), codes), rings)
