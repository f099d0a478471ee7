"""Predict at the rows of a layer, chunk by chunk."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, Union

import numpy as np

from ...core.data.doubts import any_doubt, reliability
from ...core.data.observations import Places
from ...core.data.space import A_WHOLE_LAYER, Space, Vicinity
from ...core.data.table import Feature, needed_names
from ...core.models.protocol import Model, Output, Prediction
from ...core.runtime.errors import InputError, listed
from ...core.runtime.task import Task
from .. import compat
from ..framework import Run
from ..io.layers.crs import crs_named, working_crs
from ..io.layers.plain_rows import Originals
from ..io.layers.source import Rows, Source
from ..io.outputs.layout import Column
from ..io.outputs.sink import RELIABILITY
from ..io.rasters.bands import Band
from ..io.rasters.classes import holds_classes
from ..io.rasters.naming import find_band
from ..io.rasters.stacks import Stack
from ..styles.layers import Styler, prediction_style
from .captions import verdicts
from .columns import FeatureReader

_STYLE_SAMPLE = 50_000

_CELLS_AT_ONCE = 3_000_000
"""Rows times fields. Places in any order are dense enough for tiles only if many come at once."""

Covariate = TypeVar("Covariate", bound=Union[Band, Stack])


def open_targets(run: Run, model: Model, partner: Any = None) -> Source:
    """Open INPUT to apply a model to. A table's x and y may take the CRS of its other inputs."""
    if model.space is not None:
        partner = crs_named(model.space.crs)
    elif rasters := run.inputs.layers("COVARIATE_RASTERS"):
        partner = rasters[0].crs()
    needed = needed_names(model.features)
    return run.inputs.points("INPUT", partner, needed)


def feature_reader(run: Run, source: Source, features: Sequence[Feature]) -> FeatureReader:
    bands = run.inputs.bands
    return FeatureReader(source, features, run.value_rules(), bands, run.task, run.time)


def rasters_lack(run: Run, features: Sequence[Feature]) -> list[str]:
    """Name the needed ``features`` that COVARIATE_RASTERS do not have."""
    timeline = run.time.timeline if run.time else None
    needed = (feature for feature in features if not feature.optional)
    return [
        f.name for f in needed if f.timeline or not find_band(f.name, run.inputs.bands, timeline)
    ]


def categorical_bands(run: Run, bands: Sequence[Covariate]) -> list[Covariate]:
    """Return the bands of classes: as the user says, also in CATEGORICAL, or else as they look."""
    said: dict[Band | Stack | None, bool] = {}
    if run.has("CATEGORICAL"):
        said = {find_band(name, bands): True for name in run.names("CATEGORICAL")}
    for parameter, classes in (("CATEGORICAL_RASTERS", True), ("NUMERIC_RASTERS", False)):
        for name in run.texts(parameter):
            if (band := find_band(name, bands)) is None:
                raise InputError(
                    f"{parameter} lists '{name}', but the rasters are named "
                    f"{listed(band.name for band in bands) or 'nothing'}."
                )
            if said.setdefault(band, classes) != classes:
                raise InputError(
                    f"Raster '{name}' is listed as both classes and amounts; choose one."
                )
    codes = run.value_rules().missing_codes

    def looks_so(band: Band | Stack) -> bool:
        return holds_classes(band.bands[0] if isinstance(band, Stack) else band, codes)

    return [band for band in bands if (said[band] if band in said else looks_so(band))]


def locator(source: Source, space: Space | None) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function that moves the layer's coordinates to where a model wants them."""
    if space is None:
        return lambda xy: xy
    source.require_geometry()
    return source.reprojection(working_crs(space), "the model's samples")


def check_targets(
    run: Run, source: Source, features: Sequence[Feature], space: Space | None, monitors: np.ndarray
) -> None:
    """Find what would stop a prediction before any long work is done."""
    feature_reader(run, source, features)
    if space is None:
        return
    locate = locator(source, space)
    vicinity = Vicinity(space, monitors)
    placed = 0
    for chunk in source.chunks([], run.task.worker()):
        if vicinity.holds_any(locate(chunk.xy)):
            return
        placed += int((~np.isnan(chunk.xy[:, 0])).sum())
    if placed >= A_WHOLE_LAYER:
        raise InputError(
            f"Layer '{source.name}' does not overlap the model's samples or lie anywhere near "
            "them, so one of the two probably has the wrong CRS; check both."
        )


def write_predictions(
    run: Run, name: str, model: Model, source: Source, task: Task, style: Styler = prediction_style
) -> None:
    """Write the source's rows with the model's outputs, ``reliable`` and ``reason``."""
    source.check_copyable(task.worker())
    reader = feature_reader(run, source, model.features)
    locate = locator(source, model.space)
    lines = partial(verdicts, model, model.outputs(), noun="rows")
    with prediction_writer(run, name, lines, model.outputs(), source, "rows", style) as write:
        located = model.space is not None or reader.needs_locations
        chunks = source.chunks(reader.fields, task.worker(), locate=located, whole=True)
        done, total = 0, max(source.rough_count, 1)
        for batch in _batches(chunks, _rows_at_once(model, source)):
            values = np.vstack([reader.read(chunk) for chunk in batch])
            xy = locate(np.vstack([chunk.xy for chunk in batch]))
            share = task.part(done / total, (done + len(xy)) / total)
            prediction = model.predict(Places(values, xy), share.part(0, 0.5))
            written = 0
            for chunk in batch:
                write(chunk.originals, prediction.take(slice(written, written + len(chunk))))
                written += len(chunk)
                share.part(0.5, 1).at(written / len(xy))
            done += written
        # These concern the targets, who may be a cohort, so they stay out of the fit's report.
        for note in reader.notes():
            run.feedback.pushInfo(note)


def _rows_at_once(model: Model, source: Source) -> int:
    """Only kriging gains from many. Polygons and lines could be too large to hold so many of."""
    if model.space is None or source.geometry_type != compat.POINT_GEOMETRY:
        return 1
    return _CELLS_AT_ONCE // (len(source.fields) + len(model.outputs()))


def _batches(chunks: Iterable[Rows], rows: int) -> Iterator[list[Rows]]:
    """Gather chunks until they have so many ``rows``."""
    batch: list[Rows] = []
    for chunk in chunks:
        batch.append(chunk)
        if sum(map(len, batch)) >= rows:
            yield batch
            batch.clear()
    if batch:
        yield batch


@contextmanager
def prediction_writer(
    run: Run,
    name: str,
    lines: Callable[[float], dict[str, str]],
    outputs: Sequence[Output],
    source: Source,
    noun: str,
    style: Styler = prediction_style,
) -> Iterator[Callable[[Originals, Prediction], None]]:
    """Yield a function that writes some of the source's rows, and then style the layer.

    ``lines`` takes the share of unreliable rows, and returns the verdict for each style.
    """
    columns = [column_for(output) for output in outputs]
    shown = styled_outputs(outputs)
    samples: dict[str, list[np.ndarray]] = {output.name: [np.empty(0)] for output in shown}
    doubted: Counter[str] = Counter()
    marked = [0]

    def write(rows: Originals, prediction: Prediction) -> None:
        cells = [cells_for(output, prediction.columns[output.name]) for output in outputs]
        sink.extend(
            rows, [*cells, *reliability(prediction.doubts, len(rows), prediction.unchecked)]
        )
        step = source.rough_count // _STYLE_SAMPLE + 1
        for output, sample in samples.items():
            sample.append(prediction.columns[output][::step].copy())
        marked.append(int(any_doubt(prediction.doubts, len(rows)).sum()))
        doubted.update({reason: int(at.sum()) for reason, at in prediction.doubts.items()})

    with run.outputs.sink(name, [*columns, *RELIABILITY], beside=source) as sink:
        yield write
        sink.style = style(
            [
                (replace(o, name=sink.stored_name(o.name)), np.concatenate(samples[o.name]))
                for o in shown
            ]
        )
        sink.verdicts = lines(sum(marked) / max(sink.rows, 1))
    log_doubts(run, doubted, f"{sink.rows:,} {noun}")


def log_doubts(run: Run, doubted: Counter[str], whole: str) -> None:
    for reason, count in (+doubted).items():
        run.feedback.pushInfo(f"Not reliable at {count:,} of {whole}: {reason}.")


def styled_outputs(outputs: Sequence[Output]) -> list[Output]:
    """Keep those that a layer has a style for."""
    return [o for o in outputs if o.applies and o.role not in ("bound", "count")]


def column_for(output: Output) -> Column:
    """Return the field that holds an ``output``."""
    return Column(output.name, output.label, {"class": str, "count": int}.get(output.role, float))


def cells_for(output: Output, column: np.ndarray) -> Any:
    """Return what goes into that field: a class by its name."""
    if output.role != "class":
        return column
    return [None if np.isnan(code) else output.levels[int(code)] for code in column.tolist()]
