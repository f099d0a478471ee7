"""What the exposures' error adds to a covariance, from drawing the monitors again."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..geostat.averages import thinned
from ..models.glm import inverted
from ..runtime import sizes
from ..runtime.blas import product
from ..runtime.task import Task
from .exposure import Exposure
from .intervals import Account
from .regression import Regression

Spread = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Turns exposures at some rows, (..., rows, exposures), into the design's columns for them."""


def monitor_errors(
    exposure: Exposure,
    fits: Sequence[tuple[Regression, Spread]],
    cells: np.ndarray | None,
    replicates: int,
    seed: int,
    task: Task,
) -> list[Account]:
    """Fit each draw to the expected outcomes, since the subjects' noise is counted elsewhere.

    A Cox model compares rows only within their ``cells``, so a shift of a whole cell is no error.
    """
    weights = fits[0][0].solution.weights + 1e-300
    rows, stand_for = np.arange(len(weights)), np.ones(len(weights))
    if len(rows) > sizes.BOOTSTRAP_ROWS:
        order = np.random.default_rng(seed).permutation(len(rows))
        drawn, new = thinned(weights[order], sizes.BOOTSTRAP_ROWS)
        rows, new = np.sort(order[drawn]), new[np.argsort(order[drawn])]
        stand_for = new / weights[rows]
    cell = None if cells is None else np.unique(cells[rows], return_inverse=True)[1]
    steps: list[list[np.ndarray]] = [[] for _ in fits]
    for shifts in exposure.shifts(rows, replicates, seed, task):
        for found, (fit, spread) in zip(steps, fits):
            own = stand_for * fit.solution.weights[rows]
            weighted = fit.solution.columns[rows].T * own
            for shift in shifts:
                task.check()
                found.append(_step(fit, weighted, own, spread(shift, rows), cell))
    return [Account(np.cov(found, rowvar=False), replicates - 1) for found in steps]


def _step(
    fit: Regression,
    weighted: np.ndarray,
    weights: np.ndarray,
    shift: np.ndarray,
    cell: np.ndarray | None,
) -> np.ndarray:
    """Take one Gauss-Newton step, which for a linear model is exact."""
    moved = np.flatnonzero((fit.kept >= 1) & (fit.kept <= shift.shape[1]))
    shift = shift[:, fit.kept[moved] - 1] * fit.back[fit.kept[moved], moved]
    if cell is not None:
        totals = np.maximum(np.bincount(cell, weights), 1e-300)
        for column in shift.T:
            column -= (np.bincount(cell, weights * column) / totals)[cell]
    cross, own = product(weighted, shift), product(shift.T * weights, shift)
    information = fit.solution.information.copy()
    information[moved] += cross.T
    cross[moved] += own
    information[:, moved] += cross
    return fit.back @ inverted(information, 1e-12) @ cross @ fit.solution.coefficients[moved]
