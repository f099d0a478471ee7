"""Links, and the one solver for linear, logistic, Poisson and multinomial regression."""

from __future__ import annotations

import numpy as np
from scipy.special import expit, softmax

from ..data.table import indicators
from ..runtime.blas import product
from ..runtime.task import SILENT, Task

LINKS = ("identity", "exp", "logistic", "softmax")


def apply_link(link: str, margins: np.ndarray) -> np.ndarray:
    """Map (rows, outputs) to the same shape."""
    if link == "identity":
        return margins
    if link == "exp":
        return np.exp(np.minimum(margins, 700))
    return expit(margins) if link == "logistic" else softmax(margins, axis=1)


def link_for(classes: int) -> str:
    """Return the link that we train with, for a number of classes (0 for numbers)."""
    return "identity" if classes == 0 else "logistic" if classes == 2 else "softmax"


def as_outputs(target: np.ndarray, classes: int) -> np.ndarray:
    """Return a target as (rows, outputs): one column, or an indicator per class if over two."""
    return indicators(target, classes) if classes > 2 else target[:, None]


def fit_glm(
    design: np.ndarray,
    truth: np.ndarray,
    link: str,
    start: np.ndarray,
    *,
    offset: np.ndarray | float = 0.0,
    ridge: float = 0.0,
    most_steps: int = 100,
    task: Task = SILENT,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Take Newton steps from ``start``, (columns, outputs), halving any that does not help.

    Return the coefficients, the Hessian and the last step.
    """
    fitted, (size, outputs) = start, start.shape

    def loss(coefficients: np.ndarray) -> float:
        m = design @ coefficients + offset
        if link == "exp":
            total = apply_link(link, np.minimum(m, 600))
        else:
            total = np.logaddexp(0, m) if outputs == 1 else np.logaddexp.reduce(m, 1, keepdims=True)
        penalty = ridge * np.sum(coefficients**2) / 2
        return np.sum(total) - np.sum(truth * m) + penalty

    for _ in range(most_steps):
        p, blocks = apply_link(link, design @ fitted + offset), []
        for j in range(outputs):
            task.check()
            slopes = np.ones_like(p) if link == "identity" else p
            if link in ("logistic", "softmax"):
                slopes = p[:, [j]] * (np.eye(outputs)[j] - p)
            blocks.append([product(design.T * column, design) for column in slopes.T])
        hessian = np.block(blocks) + ridge * np.eye(size * outputs)
        gradient = (design.T @ (truth - p) - ridge * fitted).T.ravel()
        flat = np.linalg.solve(hessian, gradient) if ridge else inverted(hessian) @ gradient
        step = flat.reshape(outputs, size).T
        # A step that moves no margin by more than a half always helps.
        large = link != "identity" and np.abs(design @ step).max() > 0.5
        while large and loss(fitted + step) > loss(fitted):
            step /= 2
        fitted = fitted + step
        if link == "identity" or np.abs(step).max() < 1e-8:
            break
    return fitted, hessian, step


def inverted(hessian: np.ndarray, negligible: float = 1e-15) -> np.ndarray:
    return np.linalg.pinv(hessian, rcond=negligible, hermitian=True)
