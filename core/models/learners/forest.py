"""The one validated form of all tree ensembles: ours, XGBoost, LightGBM and scikit-learn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ...data.table import Feature
from ...runtime.errors import DataError
from ...runtime.record import Record
from .leaf_finding import Change, Evaluator
from .tree import Tree

TINY = float(np.float32(1e-35))
"""LightGBM reads a value of this size or less as zero."""

_WIDE = 6
"""Features. With fewer, it is as quick to predict each changed row afresh."""


@dataclass(frozen=True)
class Forest:
    """Margins are ``base``, shape (outputs,), plus the trees' leaf values.

    With ``single_precision``, inputs are rounded to 32 bits first, as the library that trained
    the trees does. ``zero_is_missing`` lists the features whose zeros take the missing branch.
    """

    kind: ClassVar[str] = "trees"

    trees: Sequence[Tree]
    base: np.ndarray
    features: int
    single_precision: bool = False
    zero_is_missing: Sequence[int] = field(default_factory=tuple)

    def __post_init__(self) -> None:
        for tree in self.trees:
            tree.check(self.features, len(self.base))
        if not np.isfinite(self.base).all():
            raise DataError("its base score is not a finite number")

    @property
    def width(self) -> int:
        return len(self.base)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.trees, len(self.base))

    def as_split(self, values: np.ndarray, features: Sequence[int] | None = None) -> np.ndarray:
        """Return (features, rows) as the splits see them. ``features`` numbers the columns."""
        columns = np.array(values.T, order="C")
        if self.single_precision:
            columns = np.clip(columns, -3.4e38, 3.4e38).astype(np.float32).astype(float)
        for j, column in zip(features or range(len(columns)), columns):
            if j in self.zero_is_missing:
                column[np.abs(column) <= TINY] = np.nan
        return columns

    @property
    def is_wide(self) -> bool:
        """Whether :meth:`margins_changed` can be used, and gains."""
        return self.features >= _WIDE and self._evaluator.all_small

    def margins_changed(self, values: np.ndarray, changes: Sequence[Change]) -> list[np.ndarray]:
        """Change one feature at a time, at a cost that does not grow with the other features."""
        split = [(j, self.as_split(new, [j] * new.shape[1]).T) for j, new in changes]
        changed = self._evaluator.sums_changed(self.as_split(values), split)
        return [self.base + sums for sums in changed]

    def margins(self, values: np.ndarray) -> np.ndarray:
        """Return shape (rows, outputs)."""
        return self.base + self._evaluator.sums(self.as_split(values))

    def to_record(self) -> dict[str, Any]:
        return {
            "base": self.base,
            "single_precision": self.single_precision,
            "zero_is_missing": list(self.zero_is_missing),
            "trees": [tree.to_record() for tree in self.trees],
        }

    @classmethod
    def from_record(cls, record: Record, features: Sequence[Feature]) -> Forest:
        return cls(
            [Tree.from_record(tree) for tree in record.records("trees")],
            record.array("base", None),
            len(features),
            record.flag("single_precision"),
            record.indices("zero_is_missing", None, 0, len(features)).tolist(),
        )
