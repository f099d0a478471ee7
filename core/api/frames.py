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
from ..data.values.misplaced import check_slips
from ..data.values.numbers import NumberReader
from ..data.values.rules import OPTIONS, ValueRules
from ..data.values.times import DateStyle, TimeReader
from ..explain.checking import check_predictions, predictions_to_check
from ..models.foreign.settling import settled
from ..models.learners.model import LearnedModel
from ..models.learners.training import with_training
from ..models.protocol import Model
from ..runtime.errors import InputError, blame, listed
from .geo import is_geo, shape_locations, space_of_columns, space_of_shapes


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


def _keys_named(data: Any, names: Sequence[str]) -> list[Any]:
    keys = list(data)
    positions = [find_name(name, [str(key) for key in keys], names) for name in names]
    if missing := [name for name, position in zip(names, positions) if position is None]:
        raise InputError(f"The data has no column {listed(missing)}; it has {listed(keys, 40)}.")
    return [keys[position] for position in positions if position is not None]


def own_names(data: Any, names: Sequence[str]) -> list[str]:
    """Return some columns' names as the table spells them, each once."""
    return list(dict.fromkeys(map(str, _keys_named(data, names))))


def columns_named(data: Any, names: Sequence[str]) -> list[list[Any]]:
    return [cells_of(data[key]) for key in _keys_named(data, names)]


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


def uses_shapes(data: Any, xy: Sequence[str] | None) -> bool:
    """A GeoDataFrame is located by its shapes, unless ``xy`` names two of its columns."""
    if not is_geo(data):
        return False
    keys = [str(key) for key in data]
    return xy is None or any(find_name(name, keys) is None for name in xy)


def require_locations(data: Any, xy: Sequence[str] | None) -> None:
    """Refuse samples that do not say where they are."""
    if xy is None and not is_geo(data):
        raise InputError(
            "The samples have no locations; give a GeoDataFrame, or pass xy, the two coordinate "
            "columns."
        )


def own_space(data: Any, xy: Sequence[str] | None, crs: Any) -> Space:
    """Return how to read a table's locations. Columns without a ``crs`` are a local grid."""
    if uses_shapes(data, xy):
        return space_of_shapes(data, crs)
    return space_of_columns("" if crs is None else crs)


def locations(
    data: Any, xy: Sequence[str] | None, rules: ValueRules, space: Space | None
) -> np.ndarray:
    """Return (rows, 2), with NaN where a row has none. Shapes are reprojected to the ``space``."""
    local = space is None or not space.crs
    if uses_shapes(data, xy):
        return without_strays(shape_locations(data, space), local=local)
    if xy is None:
        return np.full((row_count(data), 2), np.nan)
    if isinstance(xy, str) or len(xy) != 2:
        raise InputError("xy must name two columns, as in xy=('x', 'y').")
    columns = zip(xy, range(2), columns_named(data, xy))
    found = [CoordinateReader(name, axis, rules).read(cells) for name, axis, cells in columns]
    return without_strays(np.column_stack(found), local=local)


def checked_locations(
    data: Any, xy: Sequence[str] | None, rules: ValueRules, space: Space
) -> np.ndarray:
    """Return the locations of samples, and refuse those that cannot be in their CRS."""
    coordinates = locations(data, xy, rules, space)
    if np.isnan(coordinates).all():
        return coordinates
    check_slips(coordinates, degrees=space.geographic)
    impossible = space.geographic and (np.abs(coordinates) > [360, 90]).any()
    like_degrees = space.crs and not space.geographic and not (np.abs(coordinates) > 360).any()
    if (impossible or like_degrees) and uses_shapes(data, xy):
        raise InputError(
            "The GeoDataFrame's coordinates do not fit its CRS; check that x is the longitude or "
            "the easting, and correct the CRS with set_crs(..., allow_override=True)."
        )
    if impossible:
        raise InputError("With a CRS in degrees, xy must name the longitude and then the latitude.")
    if like_degrees:
        raise InputError(
            "xy looks like degrees; pass crs='EPSG:4326' or a pyproj CRS for those, or crs='' for "
            "a local grid."
        )
    return coordinates


def model_inputs(
    model: Model, data: Any, xy: Sequence[str] | None, rules: ValueRules, check_field: str | None
) -> tuple[Model, Places]:
    """Return the model, settled and checked by ``check_field``, and where it is to predict."""
    if model.space is not None and xy is None and not is_geo(data):
        raise InputError(
            "This model uses location; pass xy, the two coordinate columns, or a GeoDataFrame."
        )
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
    places = Places(values, locations(data, xy, rules, model.space))
    if check:
        check(predictions_to_check(model, places)[0])
    return model, places


def trained_on(model: Model, training: Any, xy: Sequence[str] | None, rules: ValueRules) -> Model:
    """Tell a model from another library its ``training`` rows, which may have ``xy``."""
    if training is None or not isinstance(model, LearnedModel) or model.applicability:
        return model
    placed = all(find_name(name, [str(key) for key in training]) is not None for name in xy or ())
    own_xy = xy if placed else None
    space = own_space(training, own_xy, None)
    where = locations(training, own_xy, rules, space)
    with blame("training"):
        return with_training(model, feature_values(training, model.features, rules), where, space)
