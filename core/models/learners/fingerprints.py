"""Recognise a model's training rows without storing them."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from ...data.space import Space
from ...runtime.errors import InputError
from ...runtime.hashing import scramble
from ...runtime.record import Record

_BITS = 48  # Enough that a chance match is negligible, and exact as a JSON number.
_SPARE_BITS = 8
_CELL_METRES, _CELL_DEGREES = 8.0, 8e-5


def _none() -> np.ndarray:
    return np.empty(0, dtype=np.int64)


class Fingerprints:
    """Some rows with these ``values`` of the features, at ``xy``. Each hash is worked out once.

    :ivar of_features: Each row's hash, without its place.
    """

    def __init__(self, values: np.ndarray, xy: np.ndarray) -> None:
        self.xy = xy
        self._state = _mixed(np.zeros(len(values), dtype=np.uint64), values)
        self.of_features = _shortened(self._state, _BITS)
        self._nearby: dict[float, np.ndarray] = {}

    def with_place(self, rows: np.ndarray, cell: float, bits: int) -> np.ndarray:
        """Hash the features of the marked ``rows`` with the squares that they are in."""
        return _shortened(_mixed(self._state[rows], _squares(self.xy[rows], cell)), bits)

    def nearby(self, rows: np.ndarray, cell: float, bits: int) -> np.ndarray:
        """Do the same for every square that a row may have been in: (4, rows)."""
        if not rows.any():
            return np.empty((4, 0), dtype=np.int64)
        if cell not in self._nearby:
            shifts = product((-cell / 4, cell / 4), repeat=2)
            squares = (_squares(self.xy + shift, cell) for shift in shifts)
            self._nearby[cell] = np.array([_mixed(self._state, own) for own in squares])
        return _shortened(self._nearby[cell].compress(rows, axis=1), bits)


@dataclass(frozen=True)
class TrainedRows:
    """Hashes of the training rows' features.

    Features that other rows have too (``common``) do not single a row out, so its location is
    hashed with them. Those hashes (``located``) are so short that one place in a few hundred
    matches by chance, and no address can be recovered from them.

    A location is a square of side ``cell`` in ``space``, and a row is still recognised if
    reprojecting has moved it by a quarter of that. A ``cell`` of 0 stands for exact coordinates in
    a CRS that is not recorded, as in files of version 1.
    """

    unique: np.ndarray = field(default_factory=_none)
    common: np.ndarray = field(default_factory=_none)
    located: np.ndarray = field(default_factory=_none)
    located_bits: int = _SPARE_BITS
    space: Space = field(default_factory=Space)
    cell: float = 0.0

    @classmethod
    def learn(cls, rows: Fingerprints, space: Space, trained: np.ndarray) -> TrainedRows:
        """Of rows that were all ``trained`` on, features that repeat are taken to be common."""
        prints = rows.of_features
        distinct, counts = np.unique(prints[trained], return_counts=True)
        shared = counts > 1 if trained.all() else _among(distinct, prints[~trained])
        common = distinct[shared]
        is_common = _among(prints, common)
        if trained.all():
            trained = ~(is_common & np.isnan(rows.xy).any(axis=1))

        bits = int(is_common.sum()).bit_length() + _SPARE_BITS + 1
        cell = _cell_size(rows.xy, space)
        located = _distinct(rows.with_place(is_common & trained, cell, bits))
        located = located[~_among(located, rows.nearby(is_common & ~trained, cell, bits))]
        return cls(distinct[~shared], common, located, bits, space, cell)

    def _placed(self, rows: Fingerprints, common: np.ndarray) -> np.ndarray:
        """Mark those among the ``common`` rows that are at the place of a training row."""
        hashes = rows.nearby(common, self.cell, self.located_bits)
        return np.asarray(_among(hashes, self.located).any(axis=0))

    def may_match(self, rows: Fingerprints) -> np.ndarray:
        """Mark the rows that were trained on, and the few others that match by chance."""
        found = _among(rows.of_features, self.unique)
        common = _among(rows.of_features, self.common)
        found[common] = self._placed(rows, common)
        return found

    def are_all_of(self, rows: Fingerprints) -> bool:
        """Tell from the features alone whether some rows are the training rows and no others."""
        if len(self.unique) < 20:
            return False
        known = _among(rows.of_features, np.append(self.unique, self.common))
        return bool(known.all() and _among(self.unique, rows.of_features).all())

    def match(self, rows: Fingerprints) -> np.ndarray:
        """Mark the rows that were trained on. Their places are in ``space``, if that has a CRS."""
        found = _among(rows.of_features, self.unique)
        common = _among(rows.of_features, self.common)
        placed = self._placed(rows, common)
        # No more matches than chance would give means that these are other samples, or places.
        if placed.sum() > 4 * len(placed) / 2**_SPARE_BITS + 2:
            found[common] = placed
        elif self._are_the_rows_elsewhere(rows.of_features[found], rows.xy):
            raise InputError(
                "These samples include the model's training rows, but not at the places that it "
                "knows them by; give them in the CRS that they were trained in, or use the "
                "HELD_OUT layer of 'Train a model', or train the model again."
            )
        return found

    def _are_the_rows_elsewhere(self, prints: np.ndarray, xy: np.ndarray) -> bool:
        """A grid that the features were sampled from also holds every hash, but many times."""
        if (self.cell and self.space.crs and not np.isnan(xy).all()) or len(self.located) <= 20:
            return False
        return 2 * len(self.unique) > len(prints) >= len(set(prints)) > 0.95 * len(self.unique) > 7

    def notes(self, found: np.ndarray) -> tuple[str, ...]:
        if self.cell or found.sum() >= len(self.located) / 2:
            return ()
        return (
            "This model file knows its training rows only in their own CRS; if these samples are "
            "those rows reprojected, train the model again.",
        )

    def to_record(self) -> dict[str, Any]:
        return {**vars(self), "space": self.space.to_record()}

    @classmethod
    def from_record(cls, record: Record) -> TrainedRows:
        unique, common, located = (
            record.indices(key, None, 0, 2**_BITS) for key in ("unique", "common", "located")
        )
        bits, space = record.integer("located_bits", 1, _BITS), record.record("space")
        return cls(
            unique, common, located, bits, Space.from_record(space), record.number("cell", 0)
        )


def _cell_size(xy: np.ndarray, space: Space) -> float:
    x, y = xy.T
    placed = ~(np.isnan(x) | np.isnan(y))
    extent = float(max(np.ptp(x[placed]), np.ptp(y[placed]))) if placed.any() else 0.0
    return min(_CELL_DEGREES if space.geographic else _CELL_METRES, extent / 5000 or np.inf)


def _squares(xy: np.ndarray, cell: float) -> np.ndarray:
    """Number the squares in two parts, each exact at single precision."""
    with np.errstate(invalid="ignore"):  # NumPy 1.20 warns of a row without a place.
        return np.hstack(np.divmod(np.floor(xy / cell), 2**20)) if cell else xy


def _mixed(state: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Mix each row into its hash at single precision, so that a change of format is harmless."""
    for column in values.T:
        rounded = np.clip(np.where(np.isnan(column), np.inf, column), -3e38, 3e38) + 0.0
        state = scramble(state ^ rounded.astype(np.float32).view(np.uint32))
    return state


def _shortened(state: np.ndarray, bits: int) -> np.ndarray:
    return (state >> np.uint64(64 - bits)).astype(np.int64)


def _distinct(hashes: np.ndarray) -> np.ndarray:
    """Asking for the counts makes NumPy sort, which for hashes is by far its quicker way."""
    return np.unique(hashes, return_counts=True)[0]


def _among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Do as ``np.isin``. A table of the ``known`` hashes' last bits spares most of the search."""
    table = np.zeros(2 ** (known.size.bit_length() + 3), dtype=bool)
    last_bits = len(table) - 1
    table[known & last_bits] = True
    found = table[hashes & last_bits]
    candidates = hashes[found]
    known = np.sort(known, axis=None)
    found[found] = known.take(known.searchsorted(candidates), mode="clip") == candidates
    return found
