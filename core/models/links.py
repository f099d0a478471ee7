"""From a model's margins to its predictions."""

from __future__ import annotations

import numpy as np

LINKS = ("identity", "exp", "logistic", "softmax")


def apply_link(link: str, margins: np.ndarray) -> np.ndarray:
    """Map (rows, outputs) to the same shape."""
    if link == "identity":
        return margins
    if link == "exp":
        return np.exp(np.minimum(margins, 700))
    if link == "logistic":
        return 1 / (1 + np.exp(np.minimum(-margins, 700)))
    weights = np.exp(margins - margins.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def link_for(classes: int) -> str:
    """Return the link that we train with, for a number of classes (0 for numbers)."""
    return "identity" if classes == 0 else "logistic" if classes == 2 else "softmax"


def as_outputs(target: np.ndarray, classes: int) -> np.ndarray:
    """Return a target as (rows, outputs): one column, or an indicator per class if over two."""
    return np.eye(classes)[target.astype(int)] if classes > 2 else target[:, None]
