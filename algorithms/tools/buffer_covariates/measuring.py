"""Open the sources of ``buffercovariates``, measure each, and write the fields."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ....core.data.buffers.naming import field_names, parse_radii
from ....core.data.doubts import RELIABILITY_FIELDS, reliability
from ....core.data.names import find_name, folded
from ....core.models.protocol import Output
from ....core.runtime.errors import InputError, listed
from ....core.runtime.task import Task
from ... import compat
from ...framework import Run
from ...io.layers.crs import is_known
from ...io.layers.source import Source
from ...io.outputs.layout import Column
from ...io.outputs.sink import RELIABILITY
from ...io.rasters.bands import Band
from ...io.rasters.naming import open_bands
from ...steps.prediction import categorical_bands
from ...styles.layers import prediction_style
from .centres import Centres, Measured
from .rasters import measure_band
from .vectors import VectorMeasurer

_GEOMETRIES = {
    "LINES": compat.LINE_GEOMETRY,
    "POLYGONS": compat.POLYGON_GEOMETRY,
    "POINTS": compat.POINT_GEOMETRY,
}


@dataclass(frozen=True)
class Sources:
    radii: list[int]
    bands: list[Band]
    categorical: list[Band]
    vectors: list[Source]


def open_inputs(run: Run) -> tuple[Source, Sources]:
    """Return the places, and what to measure around them."""
    bands, vectors = open_bands(run.inputs.layers("RASTERS")), []
    layers = {parameter: run.inputs.several(parameter) for parameter in _GEOMETRIES}
    systems = [b.raster.crs for b in bands] + [x.crs for group in layers.values() for x in group]
    places = run.inputs.points(partner=next(filter(is_known, systems), None))
    places.require_geometry()
    layers["POINTS"] = [run.inputs.placed(x, places.crs, own=False) for x in layers["POINTS"]]
    for parameter, geometry in _GEOMETRIES.items():
        for layer in layers[parameter]:
            if layer.geometry_type != geometry:
                layer.require_geometry()
                raise InputError(
                    f"Layer '{layer.name}' is in {parameter}, but holds no "
                    f"{parameter.lower()}; move it."
                )
            vectors.append(layer)
    names = Counter(folded(name) for name in [b.name for b in bands] + [v.name for v in vectors])
    if not names:
        raise InputError("Give at least one of RASTERS, LINES, POLYGONS and POINTS.")
    if twice := [name for name, count in names.items() if count > 1]:
        raise InputError(f"Several sources are named {listed(twice)}; rename all but one.")
    if run.given("SUM_FIELD") and not any(_sum_field(run, layer) for layer in vectors):
        raise InputError(f"No layer in POINTS has the SUM_FIELD '{run.text('SUM_FIELD')}'.")
    return places, Sources(
        parse_radii(run.texts("RADII")), bands, categorical_bands(run, bands), vectors
    )


def _sum_field(run: Run, layer: Source) -> str | None:
    if not run.given("SUM_FIELD") or layer.geometry_type != compat.POINT_GEOMETRY:
        return None
    position = find_name(run.text("SUM_FIELD"), layer.fields.names())
    return None if position is None else layer.fields.names()[position]


def measure_all(run: Run, sources: Sources, places: Centres, task: Task) -> list[Measured]:
    if not np.isfinite(places.points).all():
        raise InputError(f"Layer '{places.source.name}' has points outside its CRS; check the CRS.")
    count, rules = len(sources.bands) + len(sources.vectors), run.value_rules()
    parts = (task.part(i / count, (i + 1) / count) for i in range(count))
    fields = []
    for band in sources.bands:
        classes = band in sources.categorical
        fields += measure_band(
            band, places, sources.radii, rules, categorical=classes, task=next(parts)
        )
    if sources.vectors:
        fields += _measure_vectors(run, sources, places, list(parts))
    return fields


def _measure_vectors(
    run: Run, sources: Sources, places: Centres, tasks: list[Task]
) -> list[Measured]:
    measurer = VectorMeasurer(places, sources.radii, run.number("MAX_DISTANCE"))
    fields, distances = [], []
    for layer, task in zip(sources.vectors, tasks):
        if layer.geometry_type == compat.LINE_GEOMETRY:
            fields += measurer.lines(layer, task)
        elif layer.geometry_type == compat.POLYGON_GEOMETRY:
            fields += measurer.polygons(layer, task)
        else:
            fields += measurer.points(layer, _sum_field(run, layer), run.value_rules(), task)
        distances.append(fields[-1].values)
    run.note(measurer.notes)
    if len(distances) > 1:
        label = "Metres to the nearest feature of any layer"
        fields.append(Measured("min", "_d", label, np.min(distances, axis=0)))
    return fields


def write_covariates(
    run: Run, source: Source, ids: list[int], placed: np.ndarray, fields: list[Measured]
) -> None:
    names = field_names([(field.source, field.suffix) for field in fields], RELIABILITY_FIELDS)
    values = np.full((len(fields), len(ids)), np.nan)
    values[:, placed] = [field.values for field in fields]
    doubts = {"no location": ~placed}
    for name, field, column in zip(names, fields, values):
        run.feedback.pushInfo(f"{name}: {field.label}")
        reason = f"{field.source} has no data here"
        doubts[reason] = doubts.get(reason, False) | (np.isnan(column) & placed)
        for reason, rows in field.doubts.items():
            doubts[reason] = np.zeros(len(ids), dtype=bool)
            doubts[reason][placed] = rows
    if not run.outputs.wanted("OUTPUT"):
        return
    columns = [Column(name, field.label) for name, field in zip(names, fields)]
    with run.outputs.sink("OUTPUT", [*columns, *RELIABILITY], beside=source) as sink:
        sink.extend_all(
            source, ids, [*values, *reliability(doubts, len(ids))], run.task.part(0.9, 1)
        )
        shown = [(Output(c.name, c.label, "value"), v) for c, v in zip(columns, values)]
        sink.style = prediction_style(shown)
