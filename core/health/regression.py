"""Linear and logistic regression, as R's ``lm`` and ``glm`` do them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..models.glm import apply_link, fit_glm, inverted


@dataclass(frozen=True)
class Regression:
    """``settled`` marks the coefficients that converged, as one that separates never does."""

    coefficients: np.ndarray
    errors: np.ndarray
    settled: np.ndarray
    logistic: bool
    fitted: np.ndarray


def regress(
    design: np.ndarray,
    outcome: np.ndarray,
    *,
    logistic: bool,
    start: np.ndarray | None = None,
) -> Regression:
    """``design`` begins with the intercept."""
    columns, back = standardised(design)
    scale = 1 / np.diag(back)
    first = np.zeros(len(scale)) if start is None else np.linalg.solve(back, start)
    link = "logistic" if logistic else "identity"
    fitted, hessian, last = fit_glm(columns, outcome[:, None], link, first[:, None], most_steps=30)
    coefficients, inverse, step = fitted[:, 0], inverted(hessian), last[:, 0]
    expected = apply_link(link, columns @ fitted)[:, 0]
    residual = np.sum((outcome - expected) ** 2) / (len(outcome) - len(scale))
    errors = np.sqrt(np.abs(np.diag(back @ inverse @ back.T)) * (1 if logistic else residual))
    # An intercept far from the data, as with a year among the terms, rightly has a wide error.
    widest = np.where(np.arange(len(scale)) == 0, 1e4, 100)
    settled = (errors * scale < widest) & (np.abs(back @ step) * scale < 1e-4) | (not logistic)
    return Regression(back @ coefficients, errors, settled, logistic, expected)


def standardised(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and scale the columns, on which the normal equations lose no digits that matter.

    Also return the matrix that takes their coefficients back to the design's.
    """
    centre, scale = design.mean(axis=0), design.std(axis=0)
    centre[0], scale[scale == 0] = 0, 1
    back = np.diag(1 / scale)
    back[0] -= centre / scale
    return (design - centre) / scale, back
