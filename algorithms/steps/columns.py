"""Turn a layer's cells into the tables that models learn from and predict with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...core.data.names import find_name
from ...core.data.space import A_WHOLE_LAYER
from ...core.data.table import Feature, Table, timeline_of
from ...core.data.values.columns import learn_table, read_column, read_groups
from ...core.data.values.numbers import NumberReader
from ...core.data.values.rules import ValueRules
from ...core.data.values.times import DateStyle, TimeReader
from ...core.geostat.surfaces import TimeInput
from ...core.models.timing import time_wanted
from ...core.runtime.errors import listed
from ...core.runtime.task import SILENT, Task
from ..framework import Run
from ..io.layers.source import Rows, Source
from ..io.rasters.bands import Band
from ..io.rasters.covariates import FeatureRasters, RasterReader
from ..io.rasters.stacks import Stack


def read_table(
    source: Source, rows: Rows, names: Sequence[str], rules: ValueRules, **options: Any
) -> tuple[Table, list[str]]:
    """Apply :func:`learn_table` to some of a layer's fields."""
    with source.blame():
        return learn_table({name: rows.cells[name] for name in names}, len(rows), rules, **options)


def group_numbers(run: Run, source: Source, rows: Rows, parameter: str) -> np.ndarray | None:
    """Number the values of the field that a parameter names; -1 where a cell is empty."""
    for field in run.fields(parameter, source):
        with source.blame():
            numbers, notes = read_groups(field, rows.cells[field], parameter)
        run.note(notes)
        return numbers
    return None


class FeatureReader:
    """Reads a model's features at a layer's rows, whole or in chunks.

    Features are matched by name: to one of the raster ``bands`` if there is one, else to a field.
    A raster that lies somewhere else than the layer is refused at once. ``time`` is the model's.
    """

    def __init__(
        self,
        source: Source,
        features: Sequence[Feature],
        rules: ValueRules,
        bands: Sequence[Band] = (),
        task: Task = SILENT,
        time: TimeInput | None = None,
    ) -> None:
        self._source, self._features, self._task = source, features, task.worker()
        names = source.fields.names()
        if timeline := timeline_of(features):
            time = TimeInput(features[-1].name, timeline)
            if find_name(time.name, names) is None:
                raise time_wanted(
                    timeline,
                    f"layer '{source.name}' has no field '{time.name}', so add one, or when you "
                    "predict from the saved model set TIME or TIME_FIELD",
                )
        owner = f"layer '{source.name}'"
        self.rasters = FeatureRasters(
            features, bands, rules, source.crs, source.transform_context, owner, time
        )
        sampled = self.rasters.found
        self._stored = [
            feature
            for feature in features
            if feature not in sampled
            and not (feature.optional and find_name(feature.name, names) is None)
        ]
        self.needs_locations = bool(sampled)
        if sampled:
            source.require_geometry()
        if sampled and source.rough_count >= A_WHOLE_LAYER:
            self.rasters.check_overlap(chunk.xy for chunk in source.chunks([], self._task))
        why = "the model needs it, as a field or a raster"
        if bands:
            why += (
                f", and the rasters are named {listed(dict.fromkeys(b.raster.name for b in bands))}"
            )
        self.fields = source.find([f.name for f in self._stored], why)
        self._readers: list[NumberReader | TimeReader] = []
        for feature, field in zip(self._stored, self.fields):
            whole = partial(source.column, field, self._task)
            self._readers.append(
                TimeReader(field, feature.timeline, date_style(source, rules), whole)
                if feature.timeline
                else NumberReader(field, replace(rules, private=True), whole_column=whole)
            )

    def read(self, rows: Rows) -> np.ndarray:
        """Return (rows, features), with NaN for what is missing."""
        columns = {}
        with self._source.blame():
            for feature, reader in zip(self._stored, self._readers):
                cells = rows.cells[reader.name]
                columns[feature] = (
                    reader.read(cells)
                    if isinstance(reader, TimeReader)
                    else read_column(feature, cells, reader)
                )
        times = columns[self._features[-1]] if timeline_of(self._features) else None
        values = self.rasters.values(rows.xy, self._task, times)
        for position, feature in enumerate(self._features):
            if feature in columns:
                values[:, position] = columns[feature]
        return values

    def notes(self) -> list[str]:
        cut = [
            f"Took field '{field}' for '{feature.name}', since a shapefile would shorten the name "
            "to that."
            for feature, field in zip(self._stored, self.fields)
            if len(field) < len(feature.name.strip())
        ]
        return (
            cut
            + [note for r in self._readers if isinstance(r, NumberReader) for note in r.notes()]
            + self.rasters.notes()
        )


def date_style(source: Source, rules: ValueRules) -> DateStyle:
    return DateStyle.of(rules, source.opened.day_zero)


def raster_reader(
    source: Source, bands: Sequence[Band | Stack], rules: ValueRules, time: TimeInput | None = None
) -> RasterReader:
    owner = f"layer '{source.name}'"
    return RasterReader(bands, rules, source.crs, source.transform_context, owner, time)
