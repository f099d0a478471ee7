"""The scores that scikit-learn expects of ``score``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...data.values.numbers import NumberReader
from ...data.values.rules import ValueRules
from .tables import check_rows


def measured(cells: Sequence[Any], reading: dict[str, Any]) -> np.ndarray:
    """Read the true values as the fit did, but with a non-detect as half of its limit."""
    if reading.get("nondetects", "censored") == "censored":
        reading = {**reading, "nondetects": "half"}
    return NumberReader("y", ValueRules.of(**reading), measured=True).read(cells)


def r_squared(truth: np.ndarray, predicted: np.ndarray, weights: Any = None) -> float:
    """Return the share of the variance that is predicted, over the rows that have both."""
    check_rows(len(predicted), len(truth))
    known = np.isfinite(truth + predicted)
    weights = np.ones(len(truth)) if weights is None else np.asarray(weights, dtype=float)
    if known.sum() < 2:
        return float("nan")
    truth = truth[known]
    weights = weights[known]
    error = weights @ (truth - predicted[known]) ** 2
    spread = weights @ (truth - np.average(truth, weights=weights)) ** 2
    return float(1 - error / spread) if spread else float(error == 0)


def accuracy(truth: np.ndarray, predicted: np.ndarray, weights: Any = None) -> float:
    """Return the share of classes that are right, over the rows that have both."""
    check_rows(len(predicted), len(truth))
    known = np.isfinite(truth + predicted)
    if not known.any():
        return float("nan")
    weights = None if weights is None else np.asarray(weights, dtype=float)[known]
    return float(np.average((truth == predicted)[known], weights=weights))
