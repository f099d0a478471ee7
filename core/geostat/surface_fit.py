"""The way from what the rows say to a fitted surface, under any preset."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..runtime import sizes
from ..runtime.task import Task
from .design import Design
from .fitting.partition import compact_blocks
from .least_squares import group_means
from .local_variance import LocalVariance
from .network import Network
from .presets import Estimate, Preset, Training
from .process import Process
from .readings.limits import Marginal, Truncated
from .readings.outliers import outlying, with_hot_spots, with_outliers_aside
from .readings.pseudo_values import PseudoValues, settled
from .readings.readings import Readings
from .solvers.choice import Solving
from .surface import Surface
from .widening import widening_for

_SAME_KERNEL = 0.07
"""Rounds of fitting end when the nugget and the sill move by less than this share of the whole."""


class Fitted(NamedTuple):
    """A surface, and the log-likelihood of its readings, but for any outliers.

    A fit to nearly the same rows can start from its ``estimate``.
    """

    surface: Surface
    log_likelihood: float
    estimate: Estimate


class Finish(NamedTuple):
    """What is done to a surface's errors, which are otherwise as its process has them.

    :param local: They follow those at the monitors nearby.
    :param widened: They allow for the uncertainty of the kernel.
    :param by_parts: Over time, monitors are checked against those in their part of the map alone.
        That is much quicker for many sites, and serves a fold.
    """

    local: bool = False
    widened: bool = False
    by_parts: bool = False


class _Ordinary(NamedTuple):
    """The ``surface`` of the rows that are no suspects, with their ``pseudo``-values."""

    surface: Surface
    pseudo: PseudoValues


def fit_surface(
    preset: Preset,
    readings: Readings,
    design: Design,
    solving: Solving,
    finish: Finish,
    task: Task,
    near: Estimate | None = None,
) -> Fitted:
    """Fit a surface to ``readings``, whose trend has the columns of the ``design``.

    The search may start ``near`` an earlier result. It then needs no rough fit first.
    """
    if near is not None and not readings.censored.any():
        preset = replace(preset, effort=preset.effort._replace(rounds=0))
    rough = near is None and readings.suspects.any()
    first = replace(preset, effort=sizes.QUICK) if rough else preset
    ordinary, estimate = _fit_ordinary(first, readings, design, solving, near, task)
    if suspects := readings.suspects.sum():
        readings = _judged(ordinary.surface, readings, finish, task)
    if rough or readings.suspects.sum() < suspects:
        ordinary, estimate = _fit_ordinary(preset, readings, design, solving, estimate, task)
    log_likelihood = estimate.density * len(ordinary.pseudo.values) + ordinary.pseudo.log_factor
    return Fitted(_finished(ordinary, readings, finish, task), log_likelihood, estimate)


def conditioned(
    process: Process, readings: Readings, solving: Solving, finish: Finish, task: Task
) -> Surface:
    """Do :func:`fit_surface` for a ``process`` with a plain trend that is known already."""
    if readings.suspects.any():
        first = _condition_ordinary(process, readings, solving, task)
        readings = _judged(first.surface, readings, finish, task)
    return _finished(_condition_ordinary(process, readings, solving, task), readings, finish, task)


def _judged(surface: Surface, readings: Readings, finish: Finish, task: Task) -> Readings:
    """Clear the suspects that a ``surface`` without them explains."""
    if _goes_by_parts(surface, finish):
        suspects = readings.network.points[readings.suspects]
        _, nearest = surface.network.site_tree.query(suspects, k=sizes.NEIGHBOURS)
        surface = _at_rows(surface, surface.network.rows_at(np.unique(nearest)))
    solving = surface.solving.for_leaving_out(surface.network, exact=sizes.GRID.exact)
    quick = replace(surface, solving=solving, widening=widening_for(readings.censored))
    return replace(readings, suspects=outlying(quick, readings, task))


def _goes_by_parts(surface: Surface, finish: Finish) -> bool:
    """Say whether to use parts. They gain, since a smoother's cost is the cube of its sites."""
    network = surface.network
    over_time = network.timeline is not None
    return finish.by_parts and over_time and network.site_count > sizes.FOLD_SITES


def _at_rows(surface: Surface, rows: np.ndarray) -> Surface:
    """Return the same process, given only some ``rows`` of a surface that is not yet finished."""
    return replace(
        surface,
        network=surface.network.take(rows),
        values=surface.values[rows],
        process=surface.process.take(rows),
        instruments=surface.instruments and surface.instruments.take(rows),
    )


def _leave_one_out(surface: Surface, finish: Finish, task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Do ``Surface.leave_one_out``, in compact parts of the map if the ``finish`` allows it."""
    if not _goes_by_parts(surface, finish):
        return surface.leave_one_out(task)
    network = surface.network
    sites = np.arange(network.site_count)
    points = network.points[network.first_rows]
    mean = np.empty(len(network))
    variance = np.empty(len(network))
    for part in compact_blocks(points, sites, len(sites), size=sizes.FOLD_SITES):
        rows = network.rows_at(part)
        mean[rows], variance[rows] = _at_rows(surface, rows).leave_one_out(task)
    return mean, variance


def _fit_ordinary(
    preset: Preset,
    readings: Readings,
    design: Design,
    solving: Solving,
    near: Estimate | None,
    task: Task,
) -> tuple[_Ordinary, Estimate]:
    ordinary = readings.without(readings.suspects)
    pseudo = PseudoValues.first_guess(ordinary)
    training = Training(ordinary.network, pseudo.values, pseudo.known_noise)
    if preset.flexible:
        training = training.with_ridge(design)
    training = training.with_instruments(ordinary.instruments)
    if ordinary.needs_settling:
        training = replace(training, spread=_spread(pseudo))
        pseudo, estimate = _estimate_by_turns(preset, pseudo, training, near, task)
    else:
        estimate = preset.estimate(training, task, near)
    surface = replace(_surface(pseudo, estimate.process, solving), ridge=training.ridge)
    return _Ordinary(surface, pseudo), estimate


def _condition_ordinary(
    process: Process, readings: Readings, solving: Solving, task: Task
) -> _Ordinary:
    ordinary = readings.without(readings.suspects)
    pseudo = PseudoValues.first_guess(ordinary)
    if ordinary.needs_settling:
        training = Training(ordinary.network, pseudo.values).with_instruments(ordinary.instruments)
        priors = (*process.trend, *training.offset_priors(process.total_variance))
        pseudo, process = settled(pseudo, training.network, replace(process, trend=priors), task)
    return _Ordinary(_surface(pseudo, process, solving), pseudo)


def _estimate_by_turns(
    preset: Preset, pseudo: PseudoValues, training: Training, near: Estimate | None, task: Task
) -> tuple[PseudoValues, Estimate]:
    """Fit the kernel to the pseudo-values, and those to the kernel, until the two agree."""
    estimate = preset.estimate(training, task, near)
    for _ in range(preset.effort.rounds):
        pseudo, before = settled(pseudo, training.network, estimate.process, task)
        training = replace(training, values=pseudo.values, known_noise=pseudo.known_noise)
        estimate = preset.estimate(training, task, near=estimate)
        if _are_alike(before, estimate.process):
            break
    pseudo, process = settled(pseudo, training.network, estimate.process, task)
    return pseudo, estimate._replace(process=process)


def _are_alike(one: Process, other: Process) -> bool:
    moves = (one.noise.nugget - other.noise.nugget, one.total_variance - other.total_variance)
    return max(map(abs, moves)) < _SAME_KERNEL * other.total_variance


def _spread(first_guess: PseudoValues) -> float:
    """Return the standard deviation within a period, with what limits hide of it."""
    readings = first_guess.readings
    periods = readings.network.periods
    levels = group_means(first_guess.values, periods, readings.network.coordinates.period_count)
    variance = np.var(first_guess.values - levels[periods])
    if readings.censored.any():
        marginal = Marginal.fit(readings.values, readings.sides)
        hidden = marginal.truncated(readings.values, readings.sides).remaining_variance
        variance += np.mean(hidden * readings.censored)
    return float(np.sqrt(variance)) or 1.0


def _surface(pseudo: PseudoValues, process: Process, solving: Solving) -> Surface:
    readings = pseudo.readings
    instruments = readings.instruments
    if instruments is not None:
        instruments = replace(instruments, noise=pseudo.of_instruments)
    return Surface(readings.network, pseudo.values, process, solving, instruments=instruments)


def _finished(ordinary: _Ordinary, readings: Readings, finish: Finish, task: Task) -> Surface:
    """Give the surface of the ``ordinary`` rows its errors, and the hot spots of the others."""
    surface = ordinary.surface
    has_outliers = readings.suspects.any()
    if has_outliers:
        surface = with_outliers_aside(surface, readings)
    if finish.local:
        held_out = _leave_one_out(surface, finish, task.worker())
        local = _local_variance(surface.network, held_out, ordinary.pseudo, ~readings.suspects)
        surface = surface.with_parts(local=local)
    if finish.widened:
        surface = surface.with_parts(widening=widening_for(ordinary.pseudo.readings.censored))
    return with_hot_spots(surface, readings, task) if has_outliers else surface


def _local_variance(
    network: Network,
    held_out: tuple[np.ndarray, np.ndarray],
    pseudo: PseudoValues,
    ordinary: np.ndarray,
) -> LocalVariance:
    """Learn it from the leave-one-out errors of the ``ordinary`` rows, which ``pseudo`` is of.

    ``held_out`` has every row's mean and variance. A limit gives the mean square of the errors
    beyond it.
    """
    readings = pseudo.readings
    mean, variance = (moment[ordinary] for moment in held_out)
    variance = np.maximum(variance - pseudo.of_limits, 1e-300)
    own = (readings.values - mean) ** 2 / variance
    rows = np.flatnonzero(readings.censored)
    cut = Truncated.at(readings.values[rows], readings.sides[rows], mean[rows], variance[rows])
    own[rows] = cut.squares
    squares = np.ones(len(ordinary))
    squares[ordinary] = own
    return LocalVariance.learn(network, squares)
