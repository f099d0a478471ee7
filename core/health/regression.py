"""Linear and logistic regression, as R's ``lm`` and ``glm`` do them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..models.glm import fit_glm, inverted


@dataclass(frozen=True)
class Regression:
    """``settled`` marks the coefficients that converged, as one that separates never does."""

    coefficients: np.ndarray
    errors: np.ndarray
    settled: np.ndarray
    logistic: bool


def regress(
    design: np.ndarray,
    outcome: np.ndarray,
    *,
    logistic: bool,
    weights: np.ndarray | None = None,
    start: np.ndarray | None = None,
) -> Regression:
    """``design`` begins with the intercept. ``weights`` count how often each row was drawn."""
    weights = np.ones(len(outcome)) if weights is None else weights
    # On centred and scaled columns, the normal equations lose no digits that matter.
    centre, scale = design.mean(axis=0), design.std(axis=0)
    centre[0], scale[scale == 0] = 0, 1
    back = np.diag(1 / scale)
    back[0] -= centre / scale
    columns = (design - centre) / scale

    first = np.zeros(len(scale)) if start is None else np.linalg.solve(back, start)
    link = "logistic" if logistic else "identity"
    fitted, hessian, last = fit_glm(
        columns, outcome[:, None], link, first[:, None], weights=weights[:, None], most_steps=30
    )
    coefficients, inverse, step = fitted[:, 0], inverted(hessian), last[:, 0]
    residual = weights @ (outcome - columns @ coefficients) ** 2 / (weights.sum() - len(scale))
    errors = np.sqrt(np.abs(np.diag(back @ inverse @ back.T)) * (1 if logistic else residual))
    # An intercept far from the data, as with a year among the terms, rightly has a wide error.
    widest = np.where(np.arange(len(scale)) == 0, 1e4, 100)
    settled = (errors * scale < widest) & (np.abs(back @ step) * scale < 1e-4) | (not logistic)
    return Regression(back @ coefficients, errors, settled, logistic)
