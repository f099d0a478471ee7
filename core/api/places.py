"""Read the places that a kriging or mixtures model is applied to."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.names import find_name
from ..data.observations import Places
from ..data.space import A_WHOLE_LAYER, Vicinity
from ..data.table import Feature, timeline_of
from ..data.values.amounts import check_not_negative
from ..data.values.numbers import NumberReader
from ..data.values.rules import ValueRules
from ..models.area_members import LEFT_OUT, Assignment, assign_places
from ..models.spatial import SpatialModel
from ..runtime.errors import InputError, blame
from ..runtime.task import Task
from .frames import columns_named, feature_values, locations, row_count
from .geo import is_geo
from .polygons import Polygons
from .results import log_notes


def read_places(
    model: SpatialModel,
    data: Any,
    name: str,
    xy: Sequence[str] | None,
    rules: ValueRules,
    features: Sequence[Feature] | None = None,
) -> Places:
    """Read the model's features, or only some ``features``. ``name`` is the argument's.

    The places may be people's homes, so no message quotes a cell that could be an address.
    """
    features = model.features if features is None else features
    if xy is None and not is_geo(data):
        raise InputError(
            f"{name} has no locations; give a GeoDataFrame, or pass xy, its two coordinate columns."
        )
    if not row_count(data):
        raise InputError(f"{name} is empty; give at least one row.")
    private = replace(rules, private=True)
    with blame(name):
        where = locations(data, xy, private, model.space)
        values = feature_values(data, features, private)
    check_overlap(model, where, name)
    return Places(values, where)


def check_overlap(model: SpatialModel, xy: np.ndarray, name: str) -> None:
    """Refuse many places of which none is anywhere near the samples."""
    placed = int((~np.isnan(xy[:, 0])).sum())
    if placed >= A_WHOLE_LAYER and not Vicinity(model.space, model.monitors).holds_any(xy):
        raise InputError(
            f"{name} does not overlap the samples or lie anywhere near them, so one of the two "
            "probably has the wrong CRS; check both."
        )


def check_one_period(
    model: SpatialModel, features: Sequence[Feature], data: Any, name: str
) -> None:
    """Places with a row for each year would be counted in every year."""
    time = model.surfaces.time
    if time is None or timeline_of(features) or not has_column(data, time.name):
        return
    if len(set(columns_named(data, [time.name])[0])) > 1:
        raise InputError(
            f"{name} has several times in column '{time.name}', whose rows would all be counted "
            "in the one asked for; keep the rows of one."
        )


def has_column(data: Any, name: str) -> bool:
    """Say whether it is a table with that column, in any spelling."""
    is_table = hasattr(data, "columns") or isinstance(data, dict)
    return is_table and find_name(name, [str(key) for key in data]) is not None


def read_amounts(data: Any, field: str, rules: ValueRules) -> np.ndarray:
    """Read a column of people, weights or rates, with NaN for what is missing."""
    reader = NumberReader(field, rules)
    amounts = reader.read(columns_named(data, [field])[0])
    check_not_negative(amounts, f"field '{field}'")
    log_notes(reader.notes())
    return amounts


def read_weights(data: Any, field: str | None, rules: ValueRules) -> np.ndarray:
    """Read ``weight_field``, where missing is 0. Without one, all places weigh 1."""
    return np.nan_to_num(read_amounts(data, field, rules)) if field else np.ones(row_count(data))


def assign(
    model: SpatialModel,
    polygons: Polygons,
    places: Places,
    weights: np.ndarray,
    task: Task,
    strays: str = LEFT_OUT,
) -> Assignment:
    """Find the places of each polygon, and refuse the two if they do not overlap."""
    edges = dict(enumerate(polygons.edges))
    degrees = model.space.geographic
    assigned = assign_places(edges, places.xy, weights, task, degrees=degrees, strays=strays)
    if assigned.outside.all():
        raise InputError(
            "None of the places lies in an area, so one of the two probably has the wrong CRS; "
            "check both."
        )
    log_notes(assigned.notes)
    return assigned
