"""Linear and logistic regression."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...data.table import Feature, Table, indicators
from ...geostat.trends import MOST_LEVELS
from ...runtime.errors import DataError
from ...runtime.record import Record
from ...runtime.task import SILENT, Task
from ..glm import as_outputs, fit_glm, link_for

_RIDGE = 1e-4  # On standardised columns. It only keeps separable classes' weights finite.
_MOST_WEIGHTS = 2000


@dataclass(frozen=True)
class Linear:
    """Margins are (columns - ``centre``) @ ``weights`` + ``intercept``.

    A number is one column and a category has an indicator per level. ``spread``, if known, is a
    matrix S such that a new value's variance is ``noise`` + ‖centred columns @ S‖².
    """

    kind: ClassVar[str] = "linear"

    features: Sequence[Feature]
    centre: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray
    spread: np.ndarray | None = None
    noise: float = 0.0

    @property
    def width(self) -> int:
        return len(self.intercept)

    def margins(self, values: np.ndarray) -> np.ndarray:
        return (expand(self.features, values) - self.centre) @ self.weights + self.intercept

    def standard_errors(self, values: np.ndarray) -> np.ndarray:
        turned = (expand(self.features, values) - self.centre) @ self.spread
        return np.sqrt(self.noise + (turned**2).sum(axis=1))

    def to_record(self) -> dict[str, Any]:
        names = ("centre", "weights", "intercept", "spread", "noise")
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_record(cls, record: Record, features: Sequence[Feature]) -> Linear:
        columns = sum(1 if f.levels is None else len(f.levels) for f in features)
        intercept = record.array("intercept", None)
        return cls(
            features,
            record.array("centre", columns),
            record.array("weights", columns, len(intercept)),
            intercept,
            record.array("spread", columns, None) if record.has("spread") else None,
            record.number("noise", 0),
        )


def expand(features: Sequence[Feature], values: np.ndarray) -> np.ndarray:
    """Replace each category by its indicators, which are NaN where it is missing."""
    if all(feature.levels is None for feature in features):
        return values
    pairs = zip(features, values.T)
    return np.column_stack(
        [c if f.levels is None else indicators(c, len(f.levels)) for f, c in pairs]
    )


def train_linear(table: Table, target: np.ndarray, classes: int, task: Task = SILENT) -> Linear:
    """Fit complete rows by least squares or maximum likelihood. Collinear ones share a weight."""
    for feature in table.features:
        if len(feature.levels or ()) > MOST_LEVELS:
            raise DataError(
                f"field '{feature.name}' has more than {MOST_LEVELS} categories, too many for "
                "LEARNER=linear; merge them, or use LEARNER=boosting."
            )
    columns = expand(table.features, table.values)
    centre, sd = columns.mean(axis=0), columns.std(axis=0)
    scale = np.where(sd > 1e-12 * np.abs(centre), sd, np.inf)
    basis, strengths, axes = np.linalg.svd((columns - centre) / scale, full_matrices=False)
    kept = strengths > 1e-9 * strengths[0]
    basis, to_weights = basis[:, kept], axes[kept].T / strengths[kept] / scale[:, None]
    rows, rank = basis.shape
    if rows < rank + 3 or rank * max(classes - 1, 1) > _MOST_WEIGHTS:
        raise DataError(
            f"the features make {rank:,} columns, too many for LEARNER=linear on {rows:,} "
            "training rows; use fewer features, or LEARNER=boosting."
        )
    if classes:
        design = np.column_stack([np.ones(rows), basis * np.sqrt(rows)])
        truth = as_outputs(target, classes)
        start = np.zeros((rank + 1, truth.shape[1]))
        fitted = fit_glm(design, truth, link_for(classes), start, ridge=_RIDGE, task=task)[0]
        return Linear(table.features, centre, to_weights @ fitted[1:] * np.sqrt(rows), fitted[0])
    projected = basis.T @ target
    variance = ((target - target.mean() - basis @ projected) ** 2).sum() / (rows - rank - 1)
    weights, intercept = (to_weights @ projected)[:, None], target.mean(keepdims=True)
    spread = to_weights * np.sqrt(variance)
    return Linear(table.features, centre, weights, intercept, spread, variance * (1 + 1 / rows))
