"""Read a layer of places whole, with a model's features and numbers such as their people."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.data.names import find_name
from ...core.data.observations import Places
from ...core.data.table import Feature, timeline_of
from ...core.data.values.amounts import check_not_negative
from ...core.data.values.numbers import NumberReader
from ...core.models.spatial import SpatialModel
from ...core.runtime.errors import InputError
from ...core.runtime.task import Task
from ..framework import Run
from ..io.layers.source import Source
from .prediction import feature_reader, locator

MOST_PLACES = 10_000_000


@dataclass(frozen=True)
class PlaceLayer:
    """A ``source``'s rows, by their ``ids``. ``xy`` is in its own CRS, and ``places`` in a model's.

    ``numbers`` has some fields by name, with NaN for what is missing.
    """

    source: Source
    ids: np.ndarray
    xy: np.ndarray
    places: Places
    numbers: dict[str, np.ndarray]
    notes: list[str]

    def weights(self, fields: Sequence[str]) -> np.ndarray:
        """Return the numbers of a WEIGHT_FIELD, where missing is 0; without one, all weigh 1."""
        return np.nan_to_num(self.numbers[fields[0]]) if fields else np.ones(len(self.ids))


def read_places(
    run: Run,
    model: SpatialModel,
    source: Source,
    task: Task,
    fields: Sequence[str] = (),
    features: Sequence[Feature] | None = None,
) -> PlaceLayer:
    """Read the ``model``'s features, or only some ``features``, and ``fields`` of amounts."""
    features = model.features if features is None else features
    if source.count > MOST_PLACES:
        raise InputError(
            f"Layer '{source.name}' has {source.count:,} places and the limit is "
            f"{MOST_PLACES:,}; split it, or add up its places in the cells of a grid."
        )
    source.require_geometry()
    _check_one_period(model, features, source)
    reader = feature_reader(run, source, features)
    to_model = locator(source, model.space)
    amounts = [
        NumberReader(field, run.value_rules(), whole_column=partial(source.column, field))
        for field in dict.fromkeys(fields)
    ]
    ids: list[int] = []
    parts = [np.empty((0, 2 + len(amounts) + len(features)))]
    for rows in source.chunks([*reader.fields, *fields], task):
        with source.blame():
            numbers = [amount.read(rows.cells[amount.name]) for amount in amounts]
            for amount, column in zip(amounts, numbers):
                check_not_negative(column, f"field '{amount.name}'")
        ids += rows.ids
        parts.append(np.column_stack([rows.xy, *numbers, reader.read(rows)]))
    # A selection arrives in an order that changes between runs, and so would the result.
    order = np.argsort(ids)
    xy, columns, values = np.hsplit(np.vstack(parts)[order], [2, 2 + len(amounts)])
    return PlaceLayer(
        source=source,
        ids=np.array(ids, dtype=np.int64)[order],
        xy=xy,
        places=Places(values, to_model(xy)),
        numbers={amount.name: column for amount, column in zip(amounts, columns.T)},
        notes=reader.notes() + [note for amount in amounts for note in amount.notes()],
    )


def _check_one_period(model: SpatialModel, features: Sequence[Feature], places: Source) -> None:
    """Places with a row for each year would be counted in every year."""
    if model.surfaces.time is None or timeline_of(features):
        return
    position = find_name(model.surfaces.time.name, names := places.fields.names())
    if position is not None and len(set(places.column(names[position]))) > 1:
        raise InputError(
            f"Layer '{places.name}' has several times in field '{names[position]}', and all of "
            "its rows would be counted in the one period that you asked for; keep one time with "
            "'Extract by attribute'."
        )
