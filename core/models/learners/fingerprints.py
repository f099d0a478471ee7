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
    def learn(
        cls, values: np.ndarray, xy: np.ndarray, space: Space, trained: np.ndarray
    ) -> TrainedRows:
        """Of rows that were all ``trained`` on, features that repeat are taken to be common."""
        prints = _hash(values, _BITS)
        common = np.intersect1d(prints[trained], prints[~trained])
        if trained.all():
            distinct, counts = np.unique(prints, return_counts=True)
            common = distinct[counts > 1]
            trained = ~(np.isin(prints, common) & np.isnan(xy).any(axis=1))
        is_common = np.isin(prints, common)
        bits = int(is_common.sum()).bit_length() + _SPARE_BITS + 1
        cell, own, held = _cell_size(xy, space), is_common & trained, is_common & ~trained
        located = np.setdiff1d(
            _hash(np.hstack([values[own], _squares(xy[own], cell)]), bits),
            _nearby(values[held], xy[held], cell, bits),
        )
        return cls(np.unique(prints[trained & ~is_common]), common, located, bits, space, cell)

    def _placed(self, values: np.ndarray, xy: np.ndarray) -> np.ndarray:
        hashes = _nearby(values, xy, self.cell, self.located_bits)
        return np.isin(hashes, self.located).sum(axis=0) > 0

    def may_match(self, values: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Mark the rows that were trained on, and the few others that match by chance."""
        prints = _hash(values, _BITS)
        found = np.isin(prints, self.unique)
        common = np.isin(prints, self.common)
        found[common] = self._placed(values[common], xy[common])
        return found

    def are_all_of(self, values: np.ndarray) -> bool:
        """Tell from the features alone whether some rows are the training rows and no others."""
        prints = _hash(values, _BITS)
        known = np.isin(prints, np.append(self.unique, self.common))
        return len(self.unique) >= 20 and bool(known.all() & np.isin(self.unique, prints).all())

    def match(self, values: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Mark the rows that were trained on. ``xy`` is in ``space``, if that has a CRS."""
        prints = _hash(values, _BITS)
        found, common = np.isin(prints, self.unique), np.isin(prints, self.common)
        placed = self._placed(values[common], xy[common])
        # No more matches than chance would give means that these are other samples, or places.
        if placed.sum() > 4 * len(placed) / 2**_SPARE_BITS + 2:
            found[common] = placed
        elif self._are_the_rows_elsewhere(prints[found], xy):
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
    placed = xy[~np.isnan(xy).any(axis=1)]
    extent = float(np.ptp(placed, axis=0).max()) if len(placed) else 0.0
    return min(_CELL_DEGREES if space.geographic else _CELL_METRES, extent / 5000 or np.inf)


def _squares(xy: np.ndarray, cell: float) -> np.ndarray:
    """Number the squares in two parts, each exact at single precision."""
    with np.errstate(invalid="ignore"):  # NumPy 1.20 warns of a row without a place.
        return np.hstack(np.divmod(np.floor(xy / cell), 2**20)) if cell else xy


def _nearby(values: np.ndarray, xy: np.ndarray, cell: float, bits: int) -> np.ndarray:
    """Return (4, rows): the hashes of every square that a row may have been in."""
    shifts = product((-cell / 4, cell / 4), repeat=2)
    return np.array([_hash(np.hstack([values, _squares(xy + s, cell)]), bits) for s in shifts])


def _hash(values: np.ndarray, bits: int) -> np.ndarray:
    """Hash each row at single precision, so that a change of file format is harmless."""
    rounded = np.clip(np.nan_to_num(values, nan=np.inf, posinf=np.inf), -3e38, 3e38) + 0.0
    state = np.zeros(len(values), dtype=np.uint64)
    for column in rounded.astype(np.float32).view(np.uint32).T:
        state = scramble(state ^ column)
    return (state >> np.uint64(64 - bits)).astype(np.int64)
