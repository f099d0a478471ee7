"""Where a learned model applies: among places like those that it was trained on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.doubts import Doubts, any_doubt
from ...data.ranges import widened
from ...data.table import Feature, Table
from ...runtime.record import Record
from ...runtime.task import Task
from .domain import Domain, learn_domains

UNCHECKED = (
    "not checked, since the model file does not say what it was trained on; give those rows as "
    "TRAINING"
)


@dataclass(frozen=True)
class Applicability:
    """What the training rows were like.

    :param ranges: The lowest and the highest of each feature: (features, 2).
    :param typical: The median of each.
    :param complete: The features that none of them lacked.
    :param domain: Their combinations.
    """

    ranges: np.ndarray
    typical: np.ndarray
    complete: tuple[int, ...] = ()
    domain: Domain | None = None

    @classmethod
    def of(cls, values: np.ndarray, domain: Domain | None) -> Applicability:
        """Describe some rows, which may have gaps."""
        summaries = np.zeros((values.shape[1], 3))
        for summary, column in zip(summaries, values.T):
            if len(known := column[~np.isnan(column)]):
                summary[:] = np.quantile(known, [0, 1, 0.5])
        complete = np.flatnonzero(~np.isnan(values).any(axis=0))
        return cls(summaries[:, :2], summaries[:, 2], tuple(complete.tolist()), domain)

    def judge(
        self, features: Sequence[Feature], values: np.ndarray, doubts: Doubts
    ) -> tuple[np.ndarray, Doubts]:
        """Return each row's dissimilarity, and the ``doubts`` with why any is past its limit."""
        dissimilarity = self.domain.dissimilarity(values) if self.domain else np.zeros(len(values))
        unlike = dissimilarity > 1
        doubts = dict(doubts)
        for j, feature in enumerate(features):
            if feature.levels is None:
                rows, overshoot = self._outside_range(j, values[:, j])
                dissimilarity[rows] = np.maximum(dissimilarity[rows], overshoot)
                outside = np.zeros(len(values), dtype=bool)
                outside[rows] = overshoot > 1
                doubts[f"{feature.name} is outside the range seen in training"] = outside
        unlike &= ~any_doubt(doubts, len(values))
        doubts["its combination of features is unlike those in training"] = unlike
        return dissimilarity, doubts

    def _outside_range(self, feature: int, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows outside a range, and how far: 1 at the margin, and 1 more per width."""
        low, high = self.ranges[feature]
        lowest, highest = widened(low, high, self.typical[feature])
        rows = np.flatnonzero((column < low) | (column > high))
        outside = np.maximum(low - column[rows], column[rows] - high)
        margin = np.where(column[rows] < low, low - lowest, highest - high)
        beyond = 1 + (outside - margin) / ((high - low) or 1.0)
        return rows, np.where(outside > margin, beyond, outside / np.maximum(margin, 1e-300))

    def to_record(self) -> dict[str, Any]:
        """Return its entries in a model file."""
        return {**vars(self), "domain": self.domain and self.domain.to_record()}

    @classmethod
    def within(cls, model: Record, features: Sequence[Feature]) -> Applicability | None:
        """Read and check those in the file of a ``model``, if it has them."""
        if not model.has("ranges"):
            return None
        count = len(features)
        ranges = model.array("ranges", count, 2)
        complete = (
            model.indices("complete", None, 0, count) if model.has("complete") else np.empty(0)
        )
        return cls(
            ranges=ranges,
            typical=model.array("typical", count) if model.has("typical") else ranges.mean(axis=1),
            complete=tuple(map(int, complete)),
            domain=Domain.from_record(model.record("domain"), features)
            if model.has("domain")
            else None,
        )


def learn_applicability(
    estimate: Callable[[np.ndarray], np.ndarray], table: Table, folds: np.ndarray, task: Task
) -> tuple[Applicability, list[Applicability]]:
    """Return that of a model's training rows, and that without each of their ``folds``, from 0."""
    whole, without = learn_domains(estimate, table, folds, task)
    others = [Applicability.of(table.values[folds != k], own) for k, own in enumerate(without)]
    return Applicability.of(table.values, whole), others
