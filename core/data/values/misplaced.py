"""Rows that lie far from all others: by a slip in their coordinates, or because they are remote."""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from ...runtime.errors import DataError, counted

# What undoes each slip, as a matrix that multiplies (x, y).
_SLIPS = {
    "swapping x and y": np.array([[0, 1], [1, 0]]),
    "changing the sign of x": np.diag([-1, 1]),
    "changing the sign of y": np.diag([1, -1]),
    "changing the signs of x and y": np.diag([-1, -1]),
}
_FEWEST_PLACES = 6  # With fewer, there is no "rest" to compare with.
_MOST_SLIPPED = 0.4  # Of the places. Two equal groups may well be two study areas.
_MUCH_CLOSER = 3
# How far a slip must have thrown a row, in extents of the rest. Local grids are often laid out
# around their origin, so that one plot mirrors another.
_THROWN_ON_THE_GLOBE = 0.5
_THROWN_ON_A_PLANE = 5
_NEARBY_SPACINGS = 3
# More places than these are a second study area: five, or more in a large network.
_FEW_REMOTE = 5
_PLACES_PER_REMOTE = 50
_LEAST_PLACES_PER_REMOTE = 10
_REMOTE_GAP = 3  # A remote place is this many times further out than the last of the rest.
_MOST_NAMED = 10


def remote(points: np.ndarray) -> np.ndarray:
    """Mark the few places that a wide gap parts from all others, such as an overseas station."""
    distances = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    ordered = np.unique(distances[~np.isnan(distances)])
    most = max(_FEW_REMOTE, len(ordered) // _PLACES_PER_REMOTE)
    most = min(most, len(ordered) // _LEAST_PLACES_PER_REMOTE)
    outermost = ordered[-most - 1 :]
    gaps = np.flatnonzero(outermost[1:] > _REMOTE_GAP * outermost[:-1])
    return distances > (outermost[gaps[0]] if len(gaps) else np.inf)


def check_slips(xy: np.ndarray, *, degrees: bool) -> None:
    """Refuse rows far from the rest, which a swap or a sign would put among them.

    The message names rows, and never coordinates, since those may be people's homes.
    """
    placed = np.flatnonzero(np.isfinite(xy).all(axis=1))
    distinct, owners = np.unique(xy[placed, 0] + 1j * xy[placed, 1], return_inverse=True)
    slips = _slips(np.column_stack([distinct.real, distinct.imag]), degrees)
    causes = [
        f"{slip} would put {_rows_named(placed[marked[owners]])} among them"
        for slip, marked in slips.items()
        if marked.any()
    ]
    if causes:
        raise DataError(
            f"some rows lie far from all others, and {', and '.join(causes)}; correct their "
            "coordinates. If they really lie there, reproject the layer to another CRS first."
        )


def _slips(places: np.ndarray, degrees: bool) -> dict[str, np.ndarray]:
    """Mark, for each slip, the places that it explains."""
    if len(places) < _FEWEST_PLACES:
        return {}
    # Not np.median, whose mean of two longitudes may be on the other side of the globe.
    centre = np.sort(places, axis=0)[len(places) // 2]

    def from_centre(xy: np.ndarray) -> np.ndarray:
        offsets = xy - centre
        if degrees:
            offsets[:, 0] = (offsets[:, 0] + 180) % 360 - 180
        return offsets

    written = from_centre(places)
    undoing = np.array(list(_SLIPS.values()))
    distances = np.linalg.norm(written, axis=1)
    mended_distances = np.array([np.linalg.norm(from_centre(places @ u), axis=1) for u in undoing])
    suspects = _MUCH_CLOSER * mended_distances.min(axis=0) < distances
    if not 0 < suspects.mean() <= _MOST_SLIPPED:
        return {}

    rest = written[~suspects]
    rest = rest[~remote(rest)]
    extent = np.ptp(rest, axis=0).max()
    throw = extent * (_THROWN_ON_THE_GLOBE if degrees else _THROWN_ON_A_PLANE)
    outside = np.linalg.norm(written - np.clip(written, rest.min(axis=0), rest.max(axis=0)), axis=1)
    suspects &= outside > throw
    if not suspects.any():
        return {}
    best = mended_distances.argmin(axis=0)
    mended = np.einsum("ni,nij->nj", places[suspects], undoing[best[suspects]])
    suspects[suspects] = _among(from_centre(mended), rest)
    return {slip: suspects & (best == k) for k, slip in enumerate(_SLIPS)}


def _among(places: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Mark the places in the heart of the ``rest``, or about as near to one as they are."""
    low, high = np.quantile(rest, [0.05, 0.95], axis=0)
    inside = ((places >= low) & (places <= high)).all(axis=1)
    tree = cKDTree(rest)
    wide_spacing = np.quantile(tree.query(rest, k=2)[0][:, 1], 0.9)
    return inside | (tree.query(places)[0] <= _NEARBY_SPACINGS * wide_spacing)


def _rows_named(rows: np.ndarray) -> str:
    named = ", ".join(str(row + 1) for row in rows[:_MOST_NAMED])
    if len(rows) > _MOST_NAMED:
        return f"rows {named} and {counted(len(rows) - _MOST_NAMED, 'other')}"
    return f"rows {named}" if len(rows) > 1 else f"row {named}"
