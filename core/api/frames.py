"""Read a pandas data frame or a dictionary of columns by the same rules as a layer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..data.names import find_name
from ..data.observations import Places
from ..data.space import Space
from ..data.table import Feature, Table
from ..data.values.categories import name_codes
from ..data.values.codes import read_each
from ..data.values.columns import read_column
from ..data.values.coordinates import CoordinateReader, without_strays
from ..data.values.numbers import NumberReader
from ..data.values.rules import OPTIONS, ValueRules
from ..data.values.times import DateStyle, TimeReader
from ..explain.checking import check_predictions, predictions_to_check
from ..models.foreign.settling import settled
from ..models.learners.model import LearnedModel
from ..models.learners.training import with_training
from ..models.protocol import Model
from ..runtime.errors import InputError, blame, listed


def cells_of(column: Any) -> list[Any]:
    """Return plain Python values, with ``None`` for those that pandas marks as missing."""
    cells = column.tolist() if hasattr(column, "tolist") else list(column)
    if hasattr(column, "isna"):
        for row in np.flatnonzero(column.isna()).tolist():
            cells[row] = None
        return cells
    if isinstance(column, np.ndarray) and column.dtype != object:
        return cells
    return [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]


def columns_named(data: Any, names: Sequence[str]) -> list[list[Any]]:
    keys = list(data)
    positions = [find_name(name, [str(key) for key in keys], names) for name in names]
    if missing := [name for name, position in zip(names, positions) if position is None]:
        raise InputError(f"The data has no column {listed(missing)}; it has {listed(keys, 40)}.")
    return [cells_of(data[keys[position]]) for position in positions if position is not None]


def row_count(data: Any) -> int:
    return len(data[next(iter(data))])


def group_numbers(data: Any, field: str | None) -> np.ndarray | None:
    return name_codes(columns_named(data, [field])[0])[1] if field else None


def take_rules(options: dict[str, Any]) -> ValueRules:
    """Take the options that say how to read values out of ``options``."""
    return ValueRules.of(**{key: options.pop(key) for key in OPTIONS if key in options})


def feature_values(
    data: Any, features: Sequence[Feature], rules: ValueRules | None = None
) -> np.ndarray:
    """Return the matrix that a model with these features predicts from."""

    def read(feature: Feature, cells: list[Any]) -> np.ndarray:
        if feature.timeline is not None:
            style = DateStyle.of(rules or ValueRules())
            return TimeReader(feature.name, feature.timeline, style).read(cells)
        return read_column(feature, cells, NumberReader(feature.name, rules or ValueRules()))

    keys = [str(key) for key in data]
    held = [f for f in features if not f.optional or find_name(f.name, keys) is not None]
    columns = read_each(
        partial(read, feature, cells)
        for feature, cells in zip(held, columns_named(data, [f.name for f in held]))
    )
    return Table.of(list(zip(held, columns)), row_count(data)).select(features)


def locations(data: Any, xy: Sequence[str] | None, rules: ValueRules, crs: str) -> np.ndarray:
    if xy is None:
        return np.full((row_count(data), 2), np.nan)
    columns = zip(xy, range(2), columns_named(data, xy))
    found = [CoordinateReader(name, axis, rules).read(cells) for name, axis, cells in columns]
    return without_strays(np.column_stack(found), local=not crs)


def model_inputs(
    model: Model, data: Any, xy: Sequence[str] | None, rules: ValueRules, check_field: str | None
) -> tuple[Model, Places]:
    """Return the model, settled and checked by ``check_field``, and where it is to predict."""
    if model.space is not None and xy is None:
        raise InputError("This model uses location; pass xy, the two coordinate columns.")
    check = None
    if check_field:
        classes = getattr(model, "classes", ())
        (theirs,) = columns_named(data, [check_field])
        check = partial(
            check_predictions,
            check_field,
            theirs,
            classes=classes,
            rules=rules,
            threshold=getattr(model, "threshold", 0.5),
        )
    model = settled(
        model,
        lambda name: columns_named(data, [name])[0],
        lambda reading: feature_values(data, reading.features, rules),
        check,
    )
    values = feature_values(data, model.features, rules)
    places = Places(values, locations(data, xy, rules, model.space.crs if model.space else ""))
    if check:
        check(predictions_to_check(model, places)[0])
    return model, places


def trained_on(model: Model, training: Any, xy: Sequence[str] | None, rules: ValueRules) -> Model:
    """Tell a model from another library its ``training`` rows, which may have ``xy``."""
    if training is None or not isinstance(model, LearnedModel) or model.applicability:
        return model
    placed = all(find_name(name, [str(key) for key in training]) is not None for name in xy or ())
    where = locations(training, xy if placed else None, rules, "")
    with blame("training"):
        return with_training(model, feature_values(training, model.features, rules), where, Space())
