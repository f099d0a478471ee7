"""The recipe that turns covariates into a trend's columns, anywhere. ``trends`` learns it."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..data.doubts import Doubts
from ..data.ranges import widened
from ..data.table import UNSEEN, Feature, indicators
from ..runtime.blas import product
from ..runtime.record import Record

CLIP = 7.0
"""Standard deviations. A covariate is cut off there, so that one wild value cannot run away."""


@dataclass(frozen=True)
class Scaling:
    """How one numeric covariate is standardised. ``low`` and ``high`` span its training values.

    A distance past its ``cutoff`` counts as that.
    """

    log_offset: float | None
    mean: float
    sd: float
    low: float
    high: float
    cutoff: float | None = None

    @property
    def typical(self) -> float:
        """The value that is standardised to 0."""
        return self.mean if self.log_offset is None else float(np.exp(self.mean)) - self.log_offset

    def standardise(self, column: np.ndarray) -> np.ndarray:
        """Return a ``column`` of the covariate in standard deviations from its mean."""
        if self.cutoff is not None:
            column = np.minimum(column, self.cutoff)
        if self.log_offset is not None:
            column = np.log(np.maximum(column, 0) + self.log_offset)
        return (column - self.mean) / self.sd

    def out_of_range(self, column: np.ndarray) -> np.ndarray:
        """Mark values more than a small margin outside the training range."""
        if self.cutoff is not None:
            column = np.minimum(column, self.cutoff)
        lowest, highest = widened(self.low, self.high, self.typical)
        return (column < lowest) | (column > highest)


@dataclass(frozen=True)
class Design:
    """The recipe for a trend's columns: an intercept, numeric covariates, then indicators.

    :param scalings: One for each feature, which is ``None`` for a category.
    :param shares: Of each category's levels. An unseen level is predicted at that average.
    :param rotation: Turns the numeric covariates into principal components.
    :param columns: Those of :meth:`all_columns` that were kept as independent.
    """

    features: tuple[Feature, ...]
    scalings: tuple[Scaling | None, ...]
    shares: tuple[np.ndarray, ...]
    clip: bool
    rotation: np.ndarray | None
    columns: np.ndarray

    @property
    def counts(self) -> tuple[int, int]:
        """The number of numeric columns, and of categorical covariates."""
        numbers = len(self.features) - len(self.shares)
        return numbers if self.rotation is None else self.rotation.shape[1], len(self.shares)

    def matrix(self, values: np.ndarray) -> np.ndarray:
        """Return the trend's columns for (rows, features) values; NaN where one is missing.

        Further columns, such as a time, are passed over.
        """
        return self.all_columns(values)[:, self.columns]

    def numeric_columns(self, values: np.ndarray) -> np.ndarray:
        """Return the numeric covariates, standardised."""
        columns = [s.standardise(column) for s, column in zip(self.scalings, values.T) if s]
        numeric = np.column_stack(columns) if columns else np.empty((len(values), 0))
        return np.clip(numeric, -CLIP, CLIP) if self.clip else numeric

    def all_columns(self, values: np.ndarray) -> np.ndarray:
        """Return the trend's columns, with those that depend on the others."""
        numeric = self.numeric_columns(values)
        if self.rotation is not None:
            numeric = product(numeric, self.rotation)
        blocks = [np.ones((len(values), 1)), numeric]
        for column, shares in zip(self._categories(values), self.shares):
            levels = indicators(column, len(shares))
            levels[_unseen(column, shares)] = shares
            blocks.append(levels)
        return np.hstack(blocks)

    def _categories(self, values: np.ndarray) -> list[np.ndarray]:
        return [column for s, column in zip(self.scalings, values.T) if s is None]

    def doubts(self, values: np.ndarray) -> Doubts:
        """Say which rows have a covariate that is missing, out of range or a new category."""
        doubts = {}
        shares = iter(self.shares)
        for feature, scaling, column in zip(self.features, self.scalings, values.T):
            doubts[f"{feature.name} is missing"] = np.isnan(column)
            if scaling is None:
                reason = f"{feature.name} has a category that no monitor has"
                doubts[reason] = _unseen(column, next(shares))
            else:
                reason = f"{feature.name} is outside the range seen at the monitors"
                doubts[reason] = scaling.out_of_range(column)
        return doubts

    def to_record(self) -> dict[str, Any]:
        """Return its entry in a model file."""
        shares = iter(self.shares)
        covariates = []
        for feature, scaling in zip(self.features, self.scalings):
            own = asdict(scaling) if scaling else {"shares": next(shares)}
            covariates.append({**feature.to_record(), **own})
        return {
            "covariates": covariates,
            "clip": self.clip,
            "rotation": self.rotation,
            "columns": self.columns,
        }

    @classmethod
    def from_record(cls, record: Record) -> Design:
        """Read and check what :meth:`to_record` wrote."""
        entries = record.records("covariates")
        features = tuple(Feature.from_record(entry) for entry in entries)
        scalings = tuple(
            _read_scaling(entry) if feature.levels is None else None
            for feature, entry in zip(features, entries)
        )
        shares = tuple(
            entry.array("shares", len(feature.levels))
            for feature, entry in zip(features, entries)
            if feature.levels is not None
        )
        numeric = len(features) - len(shares)
        rotation = None
        if record.has("rotation"):
            rotation = record.array("rotation", numeric, None)
            numeric = rotation.shape[1]
        width = 1 + numeric + sum(map(len, shares))
        columns = record.indices("columns", None, 0, width)
        if not len(columns) or columns[0] != 0 or (np.diff(columns) <= 0).any():
            raise record.wrong("columns", "a rising list that starts at 0")
        return cls(features, scalings, shares, record.flag("clip"), rotation, columns)


def _read_scaling(entry: Record) -> Scaling:
    offset = entry.positive("log_offset") if entry.has("log_offset") else None
    low = entry.number("low")
    high = entry.number("high", low)
    cutoff = entry.positive("cutoff") if entry.has("cutoff") else None
    return Scaling(offset, entry.number("mean"), entry.positive("sd"), low, high, cutoff)


def _unseen(column: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return (column == UNSEEN) | np.isin(column, np.flatnonzero(shares == 0))
