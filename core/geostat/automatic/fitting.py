"""Fit the automatic model. The priors choose: no part is switched off."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...runtime.hashing import fixed_permutation
from ...runtime.task import Task
from ..anisotropy import Anisotropy
from ..kernels import TwoScales
from ..local_variance import LocalVariance
from ..ridge import learn_ridge
from ..surfaces import Surfaces
from ..system import KrigingSystem
from ..trends import Design
from . import objective
from .blocks import blocks_at_every_scale, unit_places
from .objective import Block, Objective, maximise
from .scale import censored_line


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
    (places, unit), spread = unit_places(network), values.std() or 1.0
    standard = (values - values.mean()) / spread
    chosen = blocks_at_every_scale(places, order, blocks)
    target = Objective(
        [Block(places[r], np.column_stack([trend[r], standard[r]])) for r in chosen],
        owners,
        [part.name for part in ridge.parts] if ridge else [],
    )
    fixed = system.anisotropy.exponent if system.anisotropy else ()
    held, terms = dict(zip((objective.A, objective.B), fixed)), sum(map(len, chosen))
    parameters, log_likelihood = maximise(target.deviance, target.priors, held, terms, task)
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
    per_monitor = log_likelihood / terms - np.log(spread)
    return calibrated(surfaces, task, censored=censored), float(per_monitor * len(values))


def calibrated(surfaces: Surfaces, task: Task, *, censored: bool) -> Surfaces:
    """Fit the errors, and for censored values also the level, to leave-one-out predictions."""
    system, values = surfaces.system, surfaces.values[:, 0]
    held = surfaces.held_out(task.worker())
    z_scores = (values - held.mean) / np.sqrt(np.maximum(held.variance, 1e-300))
    local, known = LocalVariance.learn(system.network, z_scores), np.isfinite(z_scores)
    if not censored or not known.all():
        return surfaces.with_local_variance(local)
    # Kriging is linear, so moving the monitors' values moves every prediction alike.
    line = censored_line(values, held.mean, np.sqrt(held.variance * local.at(system.network.xy)))
    kernel = surfaces.kernels[0].scaled(line.spread**2)
    moved = line.offset + line.slope * surfaces.values
    return replace(surfaces, values=moved, kernels=(kernel,), local=local)
