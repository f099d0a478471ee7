"""How each of some places stands to each of some others: all that a kernel looks at."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from ...runtime.blas import product
from ...runtime.lazy import lazy
from ..coordinates import Coordinates


class Pairs:
    """Every place of ``a`` with every place of ``b``. Each array has the shape (a, b).

    If both come in equally many sets, each set is paired with its own, and arrays are
    (sets, a, b). An array is worked out when a kernel first asks for it, and is then kept.
    """

    def __init__(self, a: Coordinates, b: Coordinates) -> None:
        self.a = a
        self.b = b
        self._kept: dict[object, np.ndarray] = {}

    @classmethod
    def among(cls, places: Coordinates) -> Pairs:
        """Pair some places with each other."""
        return cls(places, places)

    @classmethod
    def apart(cls, distance: np.ndarray) -> Pairs:
        """Stand for places at these distances, for a kernel that looks at nothing else."""
        pairs = cls.__new__(cls)
        vars(pairs)["distance"] = distance
        return pairs

    def moved_to(self, points: np.ndarray) -> Pairs:
        """Return the pairs among the same places at other points. Only their distances differ."""
        moved = Pairs.among(self.a.at_points(points))
        moved._kept = self._kept
        return moved

    @lazy
    def distance(self) -> np.ndarray:
        """In the places' metric, which includes any anisotropy."""
        a = self.a.points
        b = self.b.points
        if a.ndim == 2:
            return cdist(a, b)
        if len(a) == 1:
            return cdist(a[0], b[0])[None]
        distance = _distances_in_sets(a, b)
        if self.a is self.b:
            diagonal(distance)[...] = 0
        return distance

    @property
    def time_lag(self) -> np.ndarray:
        """In usual intervals between periods."""
        return self._once("lag", lambda: np.abs(self.a.time[..., None] - self.b.time[..., None, :]))

    @property
    def same_period(self) -> np.ndarray:
        """Marks two places in one period."""
        return self._once("period", lambda: _equal(self.a.periods, self.b.periods))

    @property
    def same_site(self) -> np.ndarray:
        """Marks two rows of one monitor's site, and two new places with equal coordinates."""
        return self._once("site", lambda: _same_site(self.a, self.b))

    def trend_products(self, start: int, stop: int) -> np.ndarray:
        """Return the dot products of the trend's columns from ``start`` up to ``stop``."""
        a = self.a.trend[..., start:stop]
        b = self.b.trend[..., start:stop]
        return self._once((start, stop), lambda: product(a, b.swapaxes(-1, -2)))

    def _once(self, key: object, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]


def diagonal(matrices: np.ndarray) -> np.ndarray:
    """Return a view of the diagonal of the last two axes, which can be written to."""
    return np.einsum("...ii->...i", matrices)


def _equal(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a[..., :, None] == b[..., None, :]


def _same_site(a: Coordinates, b: Coordinates) -> np.ndarray:
    same = _equal(a.sites, b.sites)
    if a.on_site.all() or b.on_site.all():
        return same
    same_x = _equal(a.xy[..., 0], b.xy[..., 0])
    same_y = _equal(a.xy[..., 1], b.xy[..., 1])
    return same & (a.on_site[..., None] | (same_x & same_y))


def _distances_in_sets(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Use |a − b|² = |a|² + |b|² − 2 a·b, which is one matrix product for all sets."""
    # From a point of its own set, no coordinate is so large that the difference loses digits.
    origin = a[:, :1]
    a = a - origin
    b = b - origin
    a_squared = np.einsum("ijk,ijk->ij", a, a)[:, :, None]
    b_squared = np.einsum("ijk,ijk->ij", b, b)[:, :, None]
    left = np.concatenate([a, a_squared, np.ones_like(a_squared)], axis=2)
    right = np.concatenate([-2 * b, np.ones_like(b_squared), b_squared], axis=2)
    squared = left @ np.ascontiguousarray(right.swapaxes(1, 2))
    np.abs(squared, out=squared)
    return np.sqrt(squared, out=squared)
