"""Fit the automatic model. The priors choose: no part is switched off."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...runtime import sizes
from ...runtime.hashing import fixed_permutation
from ...runtime.task import Task
from ..anisotropy import Anisotropy, compass_axes
from ..kernels import TwoScales
from ..local_variance import LocalVariance
from ..ridge import learn_ridge
from ..surfaces import Surfaces
from ..system import KrigingSystem
from ..trends import Design
from . import objective
from .objective import Block, Objective
from .scale import censored_line

_THINNING = 12


def fit_automatic(
    system: KrigingSystem,
    design: Design,
    values: np.ndarray,
    blocks: int,
    task: Task,
    *,
    censored: bool,
) -> tuple[Surfaces, float]:
    """Return the surface of transformed ``values``, and its log-likelihood.

    The ``system`` comes with the design's columns, and with an anisotropy only if that is fixed.
    If the values are ``censored``, their lowest stands for that or less.
    """
    network, ridge, trend = system.network, None, system.trend
    # A random order that does not depend on that of the input.
    order = np.lexsort((values, network.sites))[fixed_permutation(len(values))]
    if design.features:
        ridge = learn_ridge(trend, *design.counts, network.points, order)
        trend = ridge.columns(trend, network.points)
    owners = ridge.owners if ridge else np.zeros(1, dtype=np.intp)
    places = (network.points - network.points.mean(axis=0)) @ compass_axes(network.points)
    unit, spread = np.sqrt(places.var(axis=0).sum() / 2), values.std() or 1.0
    standard = (values - values.mean()) / spread
    chosen = _blocks(places, order, blocks)
    parameters, log_likelihood = Objective(
        [Block(places[r] / unit, np.column_stack([trend[r], standard[r]])) for r in chosen],
        owners,
        [part.name for part in ridge.parts] if ridge else [],
    ).maximise(system.anisotropy.exponent if system.anisotropy else None, task)

    found = np.exp(parameters)
    anisotropy = system.anisotropy or Anisotropy.from_exponent(
        *parameters[[objective.A, objective.B]]
    )
    main, short = found[[objective.MAIN, objective.SHORT]]
    ranges = found[[objective.MAIN_RANGE, objective.SHORT_RANGE]] * unit / np.sqrt(anisotropy.ratio)
    nugget = objective.nugget_of(found)
    variances = nugget * spread**2, (main + short) * spread**2
    kernel = TwoScales(*map(float, (*variances, ranges[0], short / (main + short), ranges[1])))
    if ridge:
        # The solvers work in units of the kernel's total variance.
        factors = np.sqrt(found[objective.RIDGE :] / (nugget + main + short))
        ridge = ridge.scaled(factors)
        trend = ridge.columns(ridge.prepared, network.points)
    system = replace(system, trend=trend, anisotropy=anisotropy, shrinkage=float(bool(ridge)))
    surfaces = Surfaces(system, design, values[:, None], (kernel,), ridge)
    per_monitor = log_likelihood / sum(map(len, chosen)) - np.log(spread)
    return _calibrated(surfaces, task, censored=censored), float(per_monitor * len(values))


def _calibrated(surfaces: Surfaces, task: Task, *, censored: bool) -> Surfaces:
    """Fit the errors, and for censored values also the level, to leave-one-out predictions."""
    system, values = surfaces.system, surfaces.values[:, 0]
    if len(values) > sizes.EXACT_KRIGING:
        neighbours = min(system.neighbours or sizes.TUNING_NEIGHBOURS, sizes.TUNING_NEIGHBOURS)
        solver = replace(system, neighbours=neighbours).solver(values, surfaces.kernels[0])
    else:
        (solver,) = surfaces.solvers
    held = solver.held_out(np.arange(len(values)), task.worker())
    z_scores = (values - held.mean) / np.sqrt(np.maximum(held.variance, 1e-300))
    local, known = LocalVariance.learn(system.network, z_scores), np.isfinite(z_scores)
    if not censored or not known.all():
        return surfaces.with_local_variance(local)
    # Kriging is linear, so moving the monitors' values moves every prediction alike.
    line = censored_line(values, held.mean, np.sqrt(held.variance * local.at(system.network.xy)))
    (kernel,) = surfaces.kernels
    kernel = replace(
        kernel, nugget=kernel.nugget * line.spread**2, sill=kernel.sill * line.spread**2
    )
    moved = line.offset + line.slope * surfaces.values
    return replace(surfaces, values=moved, kernels=(kernel,), local=local)


def _blocks(places: np.ndarray, rows: np.ndarray, most: int) -> list[np.ndarray]:
    """Cut the shuffled ``rows`` into compact blocks.

    Where they make over ``most``, take some: half from all monitors, which show the short range,
    and
    the rest from ever thinner samples, which show the long one.
    """
    if len(rows) <= most * sizes.BLOCK:
        return _cut(places, rows, most)
    blocks = []
    while len(rows) > sizes.BLOCK:
        most = max(most // 2, 1)
        blocks += _cut(places, rows, most)
        rows = rows[: max(len(rows) // _THINNING, sizes.BLOCK)]
    return [*blocks, rows]


def _cut(places: np.ndarray, rows: np.ndarray, wanted: int, depth: int = 0) -> list[np.ndarray]:
    count = -(-len(rows) // sizes.BLOCK)
    if count <= 1 or not wanted:
        return [rows] * bool(wanted)
    own = places[rows]
    order = np.argsort(own[:, np.argmax(own.var(axis=0))], kind="stable")
    low, high = np.split(rows[order], [len(rows) * (count // 2) // count])
    # An odd block goes to either side in turn, so that those taken are spread over the map.
    share = count // 2 if wanted >= count else (wanted + (depth + len(rows)) % 2) // 2
    return _cut(places, low, share, depth + 1) + _cut(places, high, wanted - share, depth + 1)
