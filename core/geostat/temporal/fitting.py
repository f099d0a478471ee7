"""Estimate a space-time covariance from blocks of a few sites in a few periods."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data.observations import Observations
from ...runtime import sizes
from ...runtime.errors import DataError
from ...runtime.hashing import fixed_permutation
from ...runtime.task import Task
from ..anisotropy import Anisotropy
from ..automatic.blocks import compact_blocks, unit_places
from ..automatic.fitting import calibrated
from ..automatic.objective import maximise
from ..kernels import Exponential, Kernel, Matern32, TwoScales
from ..ridge import Ridge, learn_ridge
from ..surfaces import Surfaces
from ..system import KrigingSystem
from ..trends import Design
from . import objective
from .kernel import SpaceTime
from .objective import Block, Field, Objective, TrendPart
from .surfaces import Time, TimeSurfaces

_TWO_SCALES = (
    Field(Matern32, False, ((-1, 2), (-1, 1.5))),
    Field(Exponential, False, ((-2, 1), (-2.3, 1))),
    Field(Matern32, True, ((-2.5, 1.5), (-0.5, 1.5))),
    Field(Exponential, True, ((-3, 1.5), (-2, 1))),
)
_FEWEST_TOGETHER, _MOST_TOGETHER = 4, 16  # Periods in a block.
_FEWEST_IN_A_PERIOD = 3


class Estimate(NamedTuple):
    """``density`` is the log-likelihood per row, at the ``rows`` of the blocks."""

    kernel: SpaceTime
    anisotropy: Anisotropy | None
    density: float
    rows: np.ndarray


def time_of(monitors: Observations) -> Time | None:
    table, timeline = monitors.covariates, monitors.timeline
    return (
        Time(table.names[-1], timeline, timeline.nearest(table.values[:, -1])) if timeline else None
    )


def check_time(monitors: Observations) -> None:
    """Refuse periods too thin to map, and more of them than memory allows."""
    if (time := time_of(monitors)) is None:
        return
    periods, sites = len(time.timeline), min(monitors.sites.max() + 1, sizes.SMOOTHED_SITES)
    remedy = "average over longer periods, as 'Annual averages' does by month, quarter or year"
    visits = np.unique(monitors.sites * periods + time.periods) % periods
    if np.median(np.bincount(visits)[visits]) < _FEWEST_IN_A_PERIOD:
        raise DataError(
            f"most periods of field '{time.name}', the TIME_FIELD, have fewer than "
            f"{_FEWEST_IN_A_PERIOD} sites, too few to map; {remedy}."
        )
    if periods > (most := sizes.SMOOTHED_CELLS // 2 // sites**2):
        raise DataError(
            f"field '{time.name}', the TIME_FIELD, has {periods:,} periods, and with this many "
            f"sites the limit is {most:,}; {remedy}."
        )


def period_means(values: np.ndarray, periods: np.ndarray, count: int) -> np.ndarray:
    """Return (count, ...) of what is not NaN, with the overall mean for a period that has none."""
    known, filled = ~np.isnan(values), np.nan_to_num(values)
    sums, rows = np.zeros((2, count, *values.shape[1:]))
    np.add.at(sums, periods, filled)
    np.add.at(rows, periods, known)
    overall = filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    return np.where(rows > 0, sums / np.maximum(rows, 1), overall)


def densities_in_time(
    time: Time,
    system: KrigingSystem,
    family: type[Kernel],
    task: Task,
    columns: np.ndarray,
    slopes: np.ndarray,
) -> list[float]:
    """Return what ``choose_transform`` needs, from a quick fit of each column."""
    found = (estimate(system, time, c, family, sizes.QUICK_BLOCKS, task) for c in columns.T)
    return [e.density + slope[e.rows].mean() for e, slope in zip(found, slopes.T)]


def fit_in_time(
    system: KrigingSystem,
    design: Design,
    time: Time,
    values: np.ndarray,
    family: type[Kernel] | None,
    blocks: int,
    task: Task,
    *,
    censored: bool = False,
) -> tuple[Surfaces, float]:
    """Return the surface of transformed ``values``, and its log-likelihood.

    Without a ``family``, it has the automatic model's scales, anisotropy, trend and local errors.
    """
    ridge, network = None, system.network
    if family is None and design.features:
        order = np.lexsort((values, network.sites))[fixed_permutation(len(values))]
        ridge = learn_ridge(system.trend, *design.counts, network.points, order)
        system = replace(system, trend=ridge.columns(system.trend, network.points))
    found = estimate(system, time, values, family, blocks, task, ridge)
    system = replace(system, anisotropy=found.anisotropy, neighbours=None)
    surfaces = TimeSurfaces(system, design, values[:, None], (found.kernel,), ridge, time=time)
    if family is not None:
        return surfaces, found.density * len(values)
    return calibrated(surfaces, task, censored=censored), found.density * len(values)


def estimate(
    system: KrigingSystem,
    time: Time,
    values: np.ndarray,
    family: type[Kernel] | None,
    blocks: int,
    task: Task,
    ridge: Ridge | None = None,
) -> Estimate:
    """Maximise the posterior. Rows at which ``values`` is NaN play no part."""
    rows = np.flatnonzero(~np.isnan(values))
    levels = period_means(values, time.periods, len(time.timeline))
    anomalies = values - levels[time.periods]
    spread = anomalies[rows].std() or values[rows].std() or 1.0
    places, unit = unit_places(system.network)
    fields = (
        _TWO_SCALES if family is None else [f._replace(family=family) for f in _TWO_SCALES[::2]]
    )
    parts, share = _trend_parts(system.trend.shape[1], ridge)
    sites, steps, trend = (
        system.network.sites,
        time.timeline.steps[time.periods],
        system.trend * share**0.5,
    )
    chosen = _blocks(places, sites, time.periods, rows, blocks)
    target = Objective(
        [
            Block(places[r], sites[r], steps[r], trend[r], anomalies[r] / spread, parts)
            for r in chosen
        ],
        fields,
        parts,
        ordered=time.timeline.kind != "names",
    )
    anisotropy = system.anisotropy
    fixed = anisotropy.exponent if anisotropy else None if family is None else (0.0, 0.0)
    held = dict(zip((objective.A, objective.B), fixed or ()))
    terms = sum(map(len, chosen))
    parameters, log_likelihood = maximise(target.deviance, target.priors, held, terms, task)
    if fixed is None:
        anisotropy = Anisotropy.from_exponent(*parameters[[objective.A, objective.B]])
    found = np.exp(parameters)
    scales = found[objective.FIELDS : target.trends].reshape(2, -1, 2)
    scales[:, :, 1] *= unit / np.sqrt(anisotropy.ratio if anisotropy else 1)
    effects = found[objective.SITES : objective.FIELDS] + objective.SMALLEST_NOISE
    lasting, passing = (_field(family, *own) for own in zip(effects.tolist(), scales.tolist()))
    trends = np.zeros((2, system.trend.shape[1]))
    trends[:, 0] = np.array([100, 2]) * (1 + levels.var() / spread**2)
    for part, variance in zip(parts, found[target.trends :]):
        trends[int(part.passing), part.columns] = variance * share
    noise = float(found[objective.NOISE] + objective.SMALLEST_NOISE)
    memory = float(found[objective.MEMORY]) * (time.timeline.kind != "names")
    kernel = SpaceTime.of(lasting, passing, noise, memory, *trends).scaled(float(spread**2))
    return Estimate(
        kernel, anisotropy, float(log_likelihood / terms - np.log(spread)), np.concatenate(chosen)
    )


def _field(family: type[Kernel] | None, nugget: float, scales: list[list[float]]) -> Kernel:
    if family is not None:
        return family(nugget, *scales[0])
    (main, range_), (short, short_range) = scales
    return TwoScales(nugget, main + short, range_, short / (main + short), short_range)


def _trend_parts(width: int, ridge: Ridge | None) -> tuple[list[TrendPart], float]:
    """Only linear effects change over time. Also return a column's share of its part's variance."""
    if ridge is None:
        parts = [TrendPart("numbers", np.arange(1, width), passing) for passing in (False, True)]
        return parts * (width > 1), 1 / max(width - 1, 1)
    lasting = [
        TrendPart(part.name, np.flatnonzero(ridge.owners == k), False)
        for k, part in enumerate(ridge.parts, 1)
    ]
    linear = [own for own, part in zip(lasting, ridge.parts) if part.basis is None]
    return [*lasting, *(part._replace(passing=True) for part in linear)], 1.0


def _blocks(
    places: np.ndarray, sites: np.ndarray, periods: np.ndarray, rows: np.ndarray, most: int
) -> list[np.ndarray]:
    """A block has pairs of adjoining periods from far apart, to show what fades and what lasts.

    Most have a compact set of sites. One of each set of periods is spread over the whole map.
    """
    present, position = np.unique(periods[rows], return_inverse=True)
    together = np.clip(sizes.BLOCK * len(present) / len(rows), _FEWEST_TOGETHER, _MOST_TOGETHER)
    count = max(int(len(present) // together), 1)
    order = np.lexsort((position, fixed_permutation(sites.max() + 1)[sites[rows]]))
    rows, sets = rows[order], (position // 2 % count)[order]
    each = max(most // count, 2 if len(rows) > count * sizes.BLOCK else 1)
    blocks = []
    for turn in fixed_permutation(count)[: max(most // each, 1)].tolist():
        own = rows[sets == turn]
        if len(own) > sizes.BLOCK:
            blocks.append(np.roll(own, turn * sizes.BLOCK)[: sizes.BLOCK])
        blocks += compact_blocks(places, own, max(each - 1, 1), turn)
    return [block for block in blocks if len(block)]
