"""Leave out each site in closed form, from one solution with all of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ...runtime.hashing import fixed_permutation
from ...runtime.task import Task, slices
from ..coordinates import Coordinates
from ..kernels.pairs import diagonal
from ..least_squares import WhitenedTrend
from ..network import Network
from .solver import HeldOut, KrigingSystem, Solver

_FOLDS = 4
"""Where leaving out each site alone would be too dear, a quarter of them go at a time."""

_ROWS_AT_ONCE = 256

_LEAST_LEFT = 1e-9
"""Of a site's precision, once the trend has taken its part. With less, nothing predicts it."""

PrecisionBlocks = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Takes (groups, rows in each). Returns each group's block of K⁻¹, and its rows of L⁻ᵀ times the
trend's basis and times the whitened residuals, where K = LLᵀ."""


def leave_sites_out(
    system: KrigingSystem,
    trend: WhitenedTrend,
    blocks: PrecisionBlocks,
    places: Coordinates,
    rows: np.ndarray,
    task: Task,
) -> HeldOut:
    """Do ``Solver.held_out`` for a solver with this ``trend``.

    With P the precision matrix less its projection on the trend, the errors at a site's rows g
    are P[g, g]⁻¹ (Py)[g], and their covariance is P[g, g]⁻¹.
    """
    network = system.network
    errors = np.full(len(network), np.nan)
    variances = np.full(len(network), np.nan)
    coefficients = np.tile(trend.coefficients, (len(network), 1))
    for groups in _rows_of_sites(network, np.unique(network.sites[rows])):
        task.check()
        precision, on_trend, on_residuals = blocks(groups)
        projected = precision - on_trend @ on_trend.swapaxes(1, 2)
        least = np.linalg.eigvalsh(projected)[:, 0]
        predictable = least > _LEAST_LEFT * np.linalg.eigvalsh(precision)[:, 0]
        own = groups[predictable]
        covariance = np.linalg.inv(projected[predictable])
        errors[own] = np.einsum("gij,gj->gi", covariance, on_residuals[predictable])
        variances[own] = diagonal(covariance)
        influence = np.einsum("gij,gi->gj", on_trend[predictable], errors[own])
        coefficients[own] -= (influence @ trend.covariance_root.T)[:, None]

    # A place on a monitor may have other covariates than the monitor's own.
    other_trend = np.einsum("ij,ij->i", places.trend - network.trend[rows], coefficients[rows])
    mean = system.values[rows] - errors[rows] + other_trend
    return HeldOut(mean, np.maximum(variances[rows] - system.noise[rows], 0), coefficients[rows])


def leave_folds_out(
    system: KrigingSystem,
    solve: Callable[[KrigingSystem], Solver],
    places: Coordinates,
    rows: np.ndarray,
    task: Task,
) -> HeldOut:
    """Do ``Solver.held_out`` for any system: ``solve`` it again without each fold of sites."""
    network = system.network
    fold_of_row = (fixed_permutation(network.site_count) % _FOLDS)[network.sites]
    mean = np.empty(len(rows))
    variance = np.empty(len(rows))
    for fold in np.unique(fold_of_row[rows]):
        solver = solve(system.take(np.flatnonzero(fold_of_row != fold)))
        own = fold_of_row[rows] == fold
        mean[own], variance[own] = solver.predict(places.take(own), task.worker())
    return HeldOut(mean, variance)


def _rows_of_sites(network: Network, sites: np.ndarray) -> Iterator[np.ndarray]:
    """Yield (sites, rows of each), a few sites with equally many rows at a time."""
    sizes = np.bincount(network.sites)[sites]
    for size in np.unique(sizes).tolist():
        groups = network.rows_at(sites[sizes == size]).reshape(-1, size)
        for piece in slices(len(groups), _ROWS_AT_ONCE // size):
            yield groups[piece]
