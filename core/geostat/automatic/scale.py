"""Put awkward values on a scale where they are close to normal: skewed, wild, or often zero."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_ndtr

from ...runtime.task import Task
from ..bounded import BOUNDABLE, Bounded
from ..kernels import Kernel
from ..system import KrigingSystem
from ..transforms import TRANSFORMS, Identity, Log, Transform

_MOST_NEGATIVE, _DEEPEST = 0.1, 0.1  # Of the rows, and of the range.
_FEW_VALUES = 5
_OFTEN_ZERO, _FEWEST_POSITIVE = 0.1, 8
_FEWEST_TO_TAME, _WILD, _FENCE = 20, 0.01, 0.6
_TOBIT_ROWS = 5000


def _can_be_raised(values: np.ndarray) -> bool:
    """Values that dip just below zero, as blank-corrected means do, can take a root or a log."""
    shallow = -values.min() <= _DEEPEST * np.ptp(values)
    return bool(np.ptp(values) and shallow and np.mean(values < 0) <= _MOST_NEGATIVE)


def tamed(values: np.ndarray, system: KrigingSystem) -> np.ndarray:
    """Bring in to the nearest other value the few that lie far outside the rest, even as logs.

    One slipped decimal point would otherwise decide the transform and the kernel, and throw
    waves across the map. A peak that its neighbour or its covariates bear out is left alone.
    """
    ordered, few = np.sort(values), max(2, int(_WILD * len(values)))
    bulk = ordered[few:-few]
    if len(values) < _FEWEST_TO_TAME or len(np.unique(bulk)) <= _FEW_VALUES:
        return values
    ends = bulk[[0, -1]]
    fences = ends + _FENCE * np.ptp(ends) * np.array([-1, 1])
    if _can_be_raised(bulk):
        shift = Bounded.around(Log(), bulk, shifted=True).shift
        logs = np.log(ends + shift)
        low, fences[1] = np.exp(logs + _FENCE * np.ptp(logs) * np.array([-1, 1])) - shift
        fences[0] = fences[0] if shift else low
    wild = (values < fences[0]) | (values > fences[1])
    # A zero among values that come close to it is a measurement like any other.
    wild &= (values != 0) | (ends[0] >= _DEEPEST * ends[1])
    if wild.any():
        wild[wild] = ~_borne_out(values, wild, system, few)
    return np.clip(values, values[~wild].min(), values[~wild].max())


def _borne_out(values: np.ndarray, wild: np.ndarray, system: KrigingSystem, few: int) -> np.ndarray:
    """Mark the wild values whose nearest site, or whose trend, is also extreme that way."""
    network, trend = system.network, plain_trend(system.trend)
    fitted = trend @ np.linalg.lstsq(trend[~wild], values[~wild], rcond=None)[0]
    nearest = network.first_rows[network.site_tree.query(network.points[wild], k=2)[1][:, 1]]
    high, marked = values[wild] > np.median(values), np.zeros(wild.sum(), dtype=bool)
    for column, rows in ((values, nearest), (fitted, wild)):
        low_end, high_end = np.sort(column)[[few + 1, -few - 2]]
        marked |= np.where(high, column[rows] > high_end, column[rows] < low_end)
    return marked


def plain_trend(prepared: np.ndarray) -> np.ndarray:
    """Return independent columns, few enough to estimate freely, that span most of these."""
    centred = prepared[:, 1:] - prepared[:, 1:].mean(axis=0)
    strengths, axes = np.linalg.eigh(centred.T @ centred)
    kept = np.flatnonzero(strengths > 1e-9 * strengths.max(initial=0))[::-1][: len(prepared) // 6]
    return np.column_stack([prepared[:, 0], centred @ axes[:, kept]])


def often_zero(values: np.ndarray) -> bool:
    enough = (values > 0).sum() >= _FEWEST_POSITIVE and len(np.unique(values)) > 2
    return bool(enough and values.min() == 0 and np.mean(values == 0) >= _OFTEN_ZERO)


def choose_transform(
    values: np.ndarray, densities: Callable[[np.ndarray, np.ndarray], Sequence[float]]
) -> Transform:
    """Return the likeliest transform.

    ``densities(columns, slopes)`` gets a column of values for each, with the terms of its log
    Jacobian, and returns their log-likelihoods per row.
    """
    if not _can_be_raised(values):
        return Identity()
    candidates: list[Transform] = [
        Bounded.around(TRANSFORMS[name](), values, shifted=True) for name in BOUNDABLE
    ]
    if values.min() < 0:
        candidates[0] = Identity()
    if len(np.unique(values)) <= _FEW_VALUES:  # The Jacobian of their ties would decide.
        return candidates[0]
    columns = np.column_stack([candidate.forward(values) for candidate in candidates])
    if often_zero(values):
        ones = np.ones(len(values))
        found = [
            censored_line(column, 0 * ones, ones).density
            + np.mean(candidate.log_slopes(values) * (values > 0))
            for candidate, column in zip(candidates, columns.T)
        ]
        return candidates[int(np.argmax(found))]
    slopes = np.column_stack([candidate.log_slopes(values) for candidate in candidates])
    return candidates[int(np.argmax(densities(columns, slopes)))]


def plain_densities(
    system: KrigingSystem, family: type[Kernel], task: Task, columns: np.ndarray, slopes: np.ndarray
) -> list[float]:
    spreads = columns.std(axis=0)
    grid = system.grid(columns / spreads, family, task=task)
    return [
        grid.score(column)[0].max() / grid.terms + slope - np.log(sd)
        for column, slope, sd in zip(np.eye(len(spreads)), slopes.mean(axis=0), spreads)
    ]


class Line(NamedTuple):
    """Values are normal about ``offset + slope * mean``, with ``spread`` times the error."""

    offset: float
    slope: float
    spread: float
    density: float


def censored_line(values: np.ndarray, mean: np.ndarray, error: np.ndarray) -> Line:
    """Regress values on their held-out predictions, where the lowest stands for "this or less".

    That is Tobit regression. A weak prior keeps the slope near 1 where the means say little.
    """
    order = np.lexsort((mean, values))[:: len(values) // _TOBIT_ROWS + 1]
    centre, unit, typical = values.mean(), values.std(), np.sqrt(np.mean(error**2))
    y, x = ((column[order] - centre) / unit for column in (values, mean - mean.mean() + centre))
    shape, censored = error[order] / typical, y == y.min()

    def loss(parameters: np.ndarray) -> float:
        offset, log_slope, log_sd = parameters
        z = (y - offset - np.exp(log_slope) * x) / (shape * np.exp(log_sd))
        terms = np.where(censored, log_ndtr(z), -(z**2) / 2 - np.log(shape * unit) - log_sd)
        return float(log_slope**2 - terms.sum()) / len(y)

    found = minimize(loss, np.zeros(3), method="L-BFGS-B", bounds=[(-30, 30), (-2, 3), (-6, 4)])
    slope, spread = np.exp(found.x[1:]) * [1, unit / typical]
    return Line(centre + unit * found.x[0] - slope * mean.mean(), slope, spread, -found.fun)
