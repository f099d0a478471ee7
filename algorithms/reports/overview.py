"""A quick, coarse map of a fitted model, for the top of its report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ...core.data.doubts import any_doubt
from ...core.data.observations import Places
from ...core.models.protocol import Output
from ...core.models.spatial import SpatialModel
from ...core.models.study import Study
from ...core.runtime.task import SILENT, Task
from ...core.validation.area import covered_area
from .maps import MOST_PANELS, ReportMap, add_dots, add_surfaces, east_west_scale
from .page import Page

_CELLS_ACROSS = 90

_MARGIN = 0.035
"""How far the map reaches past the samples' area, as a share of its longer side."""


def coarse_maps(
    model: SpatialModel,
    covariates: Callable[[np.ndarray], np.ndarray] | None = None,
    task: Task = SILENT,
) -> list[ReportMap]:
    """Predict the variable, or the first mixtures, over the samples' area.

    ``covariates`` gives the model's features at any coordinates. A model that needs some has no
    maps without it. Of several periods, the last is mapped.
    """
    model = _in_last_period(model)
    if covariates is None and not all(feature.optional for feature in model.features):
        return []
    network = model.surfaces.network
    sites = network.unwrapped(network.xy[network.first_rows])
    extent, centres, inside = _grid_over(sites, degrees=model.space.geographic)
    xy = centres[inside]
    if model.space.geographic:
        xy[:, 0] = (xy[:, 0] + 180) % 360 - 180
    values = covariates(xy) if covariates else np.full((len(xy), len(model.features)), np.nan)
    prediction = model.predict(Places(values, xy), task)

    outputs = _mapped_outputs(model)
    mapped = np.isfinite(prediction.columns[outputs[0].name])
    if not mapped.any():
        return []
    doubts = {reason: rows & mapped for reason, rows in prediction.doubts.items()}
    unreliable = np.zeros(inside.shape, dtype=bool)
    unreliable[inside] = any_doubt(doubts, len(xy))
    commonest = max(doubts, key=lambda reason: doubts[reason].sum()) if unreliable.any() else ""

    maps = []
    for output in outputs:
        surface = np.full(inside.shape, np.nan)
        surface[inside] = prediction.columns[output.name]
        shown = ReportMap(surface, unreliable, extent, sites, model.space.geographic)
        maps.append(replace(shown, reason=commonest, when=model.when))
    return maps


def _in_last_period(model: Any) -> SpatialModel:
    time = model.surfaces.time
    if time is None:
        return model
    last = replace(time, fixed=float(time.timeline.centres[-1]))
    return replace(model, surfaces=replace(model.surfaces, time=last))


def _mapped_outputs(model: SpatialModel) -> list[Output]:
    outputs = model.outputs()
    scores = [output for output in outputs if output.role == "score"]
    return scores[:MOST_PANELS] or [outputs[0]]


def _grid_over(
    sites: np.ndarray, *, degrees: bool
) -> tuple[tuple[float, float, float, float], np.ndarray, np.ndarray]:
    """Return a grid's extent, its cells' centres, and which of them are in the ``sites``' area."""
    scale = np.array([east_west_scale(sites, degrees), 1])
    on_ground = sites * scale
    area = np.vstack([on_ground, covered_area(on_ground, np.random.default_rng(0))])
    side = np.ptp(area, axis=0).max()
    margin = _MARGIN * side
    cell = side / _CELLS_ACROSS
    low = area.min(axis=0) - margin
    counts = np.ceil((area.max(axis=0) + margin - low) / cell).astype(int)
    x = low[0] + cell * (np.arange(counts[0]) + 0.5)
    y = low[1] + cell * (np.arange(counts[1]) + 0.5)
    centres = np.stack(np.meshgrid(x, y[::-1]), axis=2)
    distances, _ = cKDTree(area).query(centres, distance_upper_bound=margin)
    inside = np.isfinite(distances)
    if degrees:
        inside &= np.abs(centres[..., 1]) <= 90
    left, bottom = low / scale
    right, top = (low + cell * counts) / scale
    return (left, bottom, right, top), centres / scale, inside


def add_overview(
    page: Page, model: SpatialModel, maps: Sequence[ReportMap], study: Study, held_out: np.ndarray
) -> None:
    """Show the ``maps``, or without any the ``held_out`` predictions: (samples, outputs)."""
    outputs = _mapped_outputs(model)
    if maps:
        add_surfaces(page, list(zip(maps, outputs)))
        return
    samples = study.monitors
    _, first_rows = np.unique(samples.sites, return_index=True)
    panels = []
    for output, column in zip(outputs, held_out.T):
        means = np.bincount(samples.sites, column) / np.bincount(samples.sites)
        panels.append((column[first_rows] if output.levels else means, output))
    caption = "The prediction at each site, made without that site's own samples."
    if model.surfaces.time is None:
        caption += " To see a whole surface here, give the covariates as rasters."
    elif not outputs[0].levels:
        caption += " It is the mean over that site's periods."
    xy = model.surfaces.network.unwrapped(samples.xy[first_rows])
    add_dots(page, xy, panels, caption, degrees=model.space.geographic)
