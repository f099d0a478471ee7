"""Write a model's outputs on a grid as a raster, with an overlay of its unreliable cells."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import QgsUnitTypes

from ....core.data.grid import Grid
from ....core.models.protocol import Model, Output
from ....core.runtime.errors import InputError
from ... import compat
from ...framework import Run
from ...io.layers.crs import in_degrees, is_known
from ...io.outputs.sink import RELIABILITY
from ...io.outputs.styling import Look
from ...io.rasters.geotiff import NO_DATA, geotiff
from ...io.rasters.shapes import outlines
from ...styles import rules
from ...styles.layers import Named
from ...styles.properties import TITLE
from ...styles.rasters import raster_styles, sample_of
from ..captions import method_of, verdicts
from .blocks import band_outputs, block_side, predict_blocks
from .plan import Plan

_STYLE_SAMPLE = 100_000

_SMALL_PATCH = 1 / 50
"""Of the map's side. On a page, a patch that is narrower can lie between two lines of hatching."""

Presenter = Callable[[Sequence[np.ndarray], float], tuple[Named, dict[str, str]]]
"""Takes some of each band's values, and the unreliable share. Returns styles and verdicts."""


@dataclass(frozen=True)
class Mapped:
    """A raster that is written, for further outputs of the same run.

    :param path: Where it is until the run ends.
    :param shown: Its first band, of which ``values`` are a sample.
    :param unreliable: The shapes that hatch it, most of them for that ``reason``.
    """

    plan: Plan
    path: Path
    shown: Output
    values: np.ndarray
    unreliable: list[Any]
    reason: str
    look: Look


def write_prediction(run: Run, model: Model, plan: Plan, *, kept: bool = False) -> Mapped | None:
    """Write a model's own outputs, each in its style. See :func:`write_grid` on ``kept``."""

    def present(samples: Sequence[np.ndarray], doubtful: float) -> tuple[Named, dict[str, str]]:
        lines = verdicts(model, model.outputs(), doubtful, "cells")
        return raster_styles(band_outputs(model), samples), lines

    run.outputs.method = f"{method_of(model)}, in cells of {_cell_size(plan)}"
    return write_grid(run, model, plan, present, kept=kept)


def _cell_size(plan: Plan) -> str:
    unit = (
        QgsUnitTypes.toAbbreviatedString(plan.crs.mapUnits()) if is_known(plan.crs) else "map units"
    )
    return (
        f"{plan.grid.width:.3g}°"
        if in_degrees(plan.crs)
        else f"{plan.grid.width:,.6g} {unit}".strip()
    )


def write_grid(
    run: Run,
    model: Model,
    plan: Plan,
    present: Presenter,
    styled: int | None = None,
    *,
    kept: bool = False,
) -> Mapped | None:
    """Write OUTPUT and UNRELIABLE. All bands get a style, or so many first ones are ``styled``.

    A raster that is to be ``kept`` for further outputs is made even if OUTPUT is skipped.
    """
    if not (kept or run.outputs.wanted("OUTPUT") or run.outputs.wanted("UNRELIABLE")):
        return None
    outputs, grid = band_outputs(model), plan.grid
    stride = grid.columns * grid.rows // _STYLE_SAMPLE | 1
    samples: list[list[np.ndarray]] = []
    predicted = marked = 0
    doubted: Counter[str] = Counter()
    unreliable: list[Any] = []
    with ExitStack() as stack:
        write = overlay = None
        if kept or run.outputs.wanted("OUTPUT"):
            path = stack.enter_context(run.outputs.file("OUTPUT", or_temporary="map.tif"))
            write = stack.enter_context(geotiff(path, grid, plan.crs, outputs, block_side(model)))
        if run.outputs.wanted("UNRELIABLE"):
            sink = run.outputs.sink(
                "UNRELIABLE", RELIABILITY, wkb_type=compat.WKB_MULTIPOLYGON, crs=plan.crs
            )
            overlay = stack.enter_context(sink)
            overlay.style = partial(style_overlay, grid)

        for result in predict_blocks(
            model, outputs, grid, plan.reader, plan.locate, plan.mask, run.task
        ):
            if write:
                write(result.block, result.bands)
            shown = result.bands[:styled]
            samples.append([sample_of(cells[cells != NO_DATA], stride) for cells in shown])
            known = result.bands[0] != NO_DATA
            predicted += int(known.sum())
            marked += int((result.doubts.ravel() > 0)[known.ravel()].sum())
            if result.doubts.any():
                doubted.update(dict(zip(result.reasons, np.bincount(result.doubts)[1:].tolist())))
                shapes = outlines(result.block, result.doubts) if overlay or kept else {}
                unreliable += shapes.values() if kept else ()
                if overlay:
                    overlay.add([(0, result.reasons[code - 1]) for code in shapes], shapes.values())
            if overlay and result.unchecked:
                shapes = outlines(result.block, np.int32(1) * (known & (result.doubts == 0)))
                overlay.add([(None, result.unchecked) for _ in shapes], shapes.values())
        # One part of a mosaic may well be all sea. A whole map that is empty is a mistake.
        if not run.given("EXTENT"):
            _check_not_empty(plan, predicted)

    run.feedback.pushInfo(f"Predicted {predicted:,} of {grid.columns * grid.rows:,} cells.")
    if not predicted:
        run.feedback.pushWarning("EXTENT holds only cells that are masked or have no covariates.")
    run.note(plan.reader.notes())
    for reason, count in (+doubted).items():
        run.feedback.pushInfo(f"Not reliable at {count:,} cells: {reason}.")
    if not write:
        return None
    values = [np.concatenate(parts) for parts in zip(*samples)]
    styles, lines = present(values, marked / max(predicted, 1))
    if run.outputs.wanted("OUTPUT"):
        overlaid = "UNRELIABLE" * bool(marked)
        run.outputs.finish_raster("OUTPUT", len(outputs), plan.crs, styles, lines, overlaid)
    look = run.outputs.look("OUTPUT", {}, styles, lines)
    reason = next((why for why, _ in (+doubted).most_common(1)), "")
    return Mapped(plan, path, outputs[0], values[0], unreliable, reason, look)


def style_overlay(grid: Grid, layer: Any) -> None:
    """Hatch the unreliable cells of a ``grid``."""
    left, bottom, right, top = grid.box
    small = (max(right - left, top - bottom) * _SMALL_PATCH) ** 2
    rules.render(layer, [rules.with_small_parts_filled(rules.doubtful(layer), small)])
    layer.removeCustomProperty(TITLE)  # It is no map by itself.


def _check_not_empty(plan: Plan, predicted: int) -> None:
    if predicted or plan.mask is None:
        plan.reader.check_overlap()
    if predicted:
        return
    where = f" inside layer '{plan.mask.name}'" if plan.mask else ""
    raise InputError(
        f"No cell{where} has the model's covariates: the layers do not overlap, so one probably "
        "has the wrong CRS; check them."
    )
