"""Recognise a model's training rows without storing them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..hashing import scramble
from ..record import Record

_BITS = 48  # Enough that a chance match is negligible, and exact as a JSON number.
_SPARE_BITS = 8


def _none() -> np.ndarray:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class TrainedRows:
    """Hashes of the training rows' features.

    Features that other rows have too (``common``) do not single a row out, so its location is
    hashed with them. Those hashes (``located``) are so short that one place in a few hundred
    matches by chance, and no address can be recovered from them.
    """

    unique: np.ndarray = field(default_factory=_none)
    common: np.ndarray = field(default_factory=_none)
    located: np.ndarray = field(default_factory=_none)
    located_bits: int = _SPARE_BITS

    @classmethod
    def learn(cls, values: np.ndarray, xy: np.ndarray, trained: np.ndarray) -> TrainedRows:
        prints = _hash(values, _BITS)
        common = np.intersect1d(prints[trained], prints[~trained])
        is_common = np.isin(prints, common)
        bits = int(is_common.sum()).bit_length() + _SPARE_BITS
        placed = _hash(np.hstack([values, xy]), bits)
        located = np.setdiff1d(placed[is_common & trained], placed[is_common & ~trained])
        return cls(np.unique(prints[trained & ~is_common]), common, located, bits)

    def match(self, values: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Mark the rows that were trained on. ``xy`` must be in the training layer's CRS."""
        prints = _hash(values, _BITS)
        found, common = np.isin(prints, self.unique), np.isin(prints, self.common)
        placed = np.isin(
            _hash(np.hstack([values[common], xy[common]]), self.located_bits), self.located
        )
        # No more matches than chance would give means that these are other samples.
        if placed.sum() > 4 * len(placed) / 2**_SPARE_BITS + 2:
            found[common] = placed
        return found

    def to_record(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_record(cls, record: Record) -> TrainedRows:
        unique, common, located = (
            record.indices(key, None, 0, 2**_BITS) for key in ("unique", "common", "located")
        )
        return cls(unique, common, located, record.integer("located_bits", 1, _BITS))


def _hash(values: np.ndarray, bits: int) -> np.ndarray:
    """Hash each row at single precision, so that a change of file format is harmless."""
    rounded = np.clip(np.nan_to_num(values, nan=np.inf, posinf=np.inf), -3e38, 3e38) + 0.0
    state = np.zeros(len(values), dtype=np.uint64)
    for column in rounded.astype(np.float32).view(np.uint32).T:
        state = scramble(state ^ column)
    return (state >> np.uint64(64 - bits)).astype(np.int64)
