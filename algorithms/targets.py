"""Predict at the rows of a layer, chunk by chunk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.model import Model, Output
from ..core.space import Space, diameter
from ..core.table import Feature
from ..core.task import Task
from .layers.columns import FeatureReader
from .layers.crs import working_crs
from .layers.sink import RELIABILITY, Column, reliability
from .layers.source import Source
from .layers.styles import prediction_style
from .run import Run

_STYLE_SAMPLE = 50_000
_A_WHOLE_LAYER = 10


def locator(source: Source, space: Space | None) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that moves the layer's coordinates to where a model wants them."""
    if space is None:
        return lambda xy: xy
    source.require_geometry()
    return source.reprojection(working_crs(space), "the model's monitors")


def check_targets(
    run: Run, source: Source, features: Sequence[Feature], space: Space | None, monitors: np.ndarray
) -> None:
    """Find what would stop a prediction before any long work is done."""
    FeatureReader(source, features, run.value_rules())
    if space is None:
        return
    locate, points = locator(source, space), space.embed(monitors)
    extent = diameter(points)
    low, high = points.min(axis=0) - extent, points.max(axis=0) + extent
    placed = 0
    for chunk in source.chunks([], run.task.worker()):
        targets = space.embed(locate(chunk.xy))
        if ((targets >= low) & (targets <= high)).all(axis=1).any():
            return
        placed += int((~np.isnan(chunk.xy[:, 0])).sum())
    # A few distant points are predicted and flagged. A whole layer of them is a mistake.
    if placed >= _A_WHOLE_LAYER:
        raise InputError(
            f"Layer '{source.name}' does not overlap the monitors or lie anywhere near them, so "
            "one of the two probably has the wrong CRS; check both."
        )


def write_predictions(
    run: Run, name: str, model: Model, source: Source, task: Task, *, pollutants: bool = False
) -> None:
    """Write the source's rows with the model's outputs, ``reliable`` and ``reason``."""
    reader = FeatureReader(source, model.features, run.value_rules(), task)
    locate = locator(source, model.space)
    outputs = model.outputs(pollutants=pollutants)
    columns = [Column(o.name, o.label, str if o.role == "class" else float) for o in outputs]
    shown = [output for output in outputs if output.role not in ("error", "bound")]
    samples: dict[str, list[np.ndarray]] = {output.name: [np.empty(0)] for output in shown}
    doubted: dict[str, int] = {}
    quiet = Task(None, task.cancelled, task.threads)

    with run.outputs.sink(name, [*columns, *RELIABILITY], beside=source) as sink:
        for chunk in source.chunks(reader.fields, task, locate=model.space is not None, whole=True):
            values, xy = reader.read(chunk), locate(chunk.xy)
            prediction = model.predict(values, xy, pollutants=pollutants, task=quiet)
            cells = [_cells(output, prediction.columns[output.name]) for output in outputs]
            sink.extend(chunk.features, [*cells, *reliability(prediction.doubts, len(chunk))])
            for output, sample in samples.items():
                sample.append(
                    prediction.columns[output][:: source.count // _STYLE_SAMPLE + 1].copy()
                )
            for reason, rows in prediction.doubts.items():
                doubted[reason] = doubted.get(reason, 0) + int(rows.sum())
        sink.style = prediction_style([(o, np.concatenate(samples[o.name])) for o in shown])

    # These concern the targets, who may be a cohort, so they stay out of the fit's report.
    for note in reader.notes():
        run.feedback.pushInfo(note)
    for reason, count in doubted.items():
        if count:
            run.feedback.pushInfo(f"Not reliable at {count:,} of {source.count:,} rows: {reason}.")


def _cells(output: Output, column: np.ndarray) -> Any:
    if output.role != "class":
        return column
    return [None if np.isnan(code) else output.levels[int(code)] for code in column.tolist()]
