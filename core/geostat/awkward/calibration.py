"""Fit a surface's errors to how well its own monitors are predicted."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...runtime.task import Task
from ..local_variance import LocalVariance
from ..surface import Surface
from .zeros import censored_line


def calibrated(surface: Surface, task: Task, *, censored: bool = False) -> Surface:
    """Give a surface a local variance, from its leave-one-out errors.

    If the lowest value is ``censored``, and so stands for that or less, also fit the level.
    """
    mean, variance = surface.leave_one_out(task.worker())
    z_scores = (surface.values - mean) / np.sqrt(np.maximum(variance, 1e-300))
    local = LocalVariance.learn(surface.network, z_scores)
    if not censored or not np.isfinite(z_scores).all():
        return surface.with_local_variance(local)

    error = np.sqrt(variance * local.over_map(surface.network.xy))
    line = censored_line(surface.values, mean, error)
    # Kriging is linear, so moving the monitors' values moves every prediction alike.
    return replace(
        surface,
        values=line.offset + line.slope * surface.values,
        process=surface.process.scaled(line.spread**2),
        local=local,
    )
