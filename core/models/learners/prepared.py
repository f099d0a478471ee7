"""A scorer behind the imputing, scaling and encoding of a scikit-learn pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...data.table import Feature
from ...runtime.record import Record
from .forest import Forest
from .linear import Linear

SCORERS: dict[str, type[Forest | Linear]] = {"trees": Forest, "linear": Linear}


@dataclass(frozen=True)
class Derived:
    """One column that the scorer reads, made from one feature.

    A number becomes ``slope`` times it plus ``offset``, and a category its entry in ``table``. A
    missing value becomes ``missing`` and a new category ``unseen``, either of which may be NaN.
    """

    feature: int
    missing: float
    slope: float = 0.0
    offset: float = 0.0
    table: np.ndarray | None = None
    unseen: float = np.nan

    def of(self, values: np.ndarray) -> np.ndarray:
        column = values[:, self.feature]
        if self.table is None:
            made = self.slope * column + self.offset
        else:
            made = np.append(self.table, self.unseen)[np.nan_to_num(column).astype(np.intp)]
        return np.where(np.isnan(column), self.missing, made)

    def to_record(self) -> dict[str, Any]:
        return {
            key: None if isinstance(value, float) and np.isnan(value) else value
            for key, value in vars(self).items()
        }

    @classmethod
    def from_record(cls, record: Record, features: Sequence[Feature]) -> Derived:
        feature = record.integer("feature", 0, len(features) - 1)
        levels = features[feature].levels
        missing, unseen = (
            record.number(k) if record.has(k) else np.nan for k in ("missing", "unseen")
        )
        table = None if levels is None else record.array("table", len(levels))
        return cls(feature, missing, record.number("slope"), record.number("offset"), table, unseen)


def plain_features(count: int) -> tuple[Feature, ...]:
    return tuple(Feature(str(position)) for position in range(count))


@dataclass(frozen=True)
class Prepared:
    kind: ClassVar[str] = "prepared"

    columns: Sequence[Derived]
    scorer: Forest | Linear

    @property
    def width(self) -> int:
        return self.scorer.width

    def derived(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([column.of(values) for column in self.columns])

    def margins(self, values: np.ndarray) -> np.ndarray:
        return self.scorer.margins(self.derived(values))

    def to_record(self) -> dict[str, Any]:
        return {
            "columns": [column.to_record() for column in self.columns],
            "scorer": {"kind": self.scorer.kind, **self.scorer.to_record()},
        }

    @classmethod
    def from_record(cls, record: Record, features: Sequence[Feature]) -> Prepared:
        columns = [Derived.from_record(entry, features) for entry in record.records("columns")]
        if not columns:
            raise record.wrong("columns", "a list of at least one")
        inner = record.record("scorer")
        kind = SCORERS[inner.choice("kind", SCORERS)]
        return cls(columns, kind.from_record(inner, plain_features(len(columns))))
