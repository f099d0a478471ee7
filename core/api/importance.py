"""Regional importance of any Python object or function that predicts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from ..data.observations import located
from ..data.response import response_for
from ..data.space import Space
from ..data.values.categories import label, name_codes
from ..explain.groups import parse_groups
from ..explain.regional import measure_importance
from ..explain.result import Importance
from ..explain.scoring import ImportanceSettings, Regions
from ..models.foreign.settling import answered
from ..models.mixtures.model import asked_for
from ..models.protocol import Probe
from ..runtime.errors import InputError
from ..runtime.task import Task
from ..validation.clusters import find_clusters
from .frames import (
    cells_of,
    columns_named,
    group_numbers,
    locations,
    model_inputs,
    own_space,
    take_rules,
    trained_on,
    uses_shapes,
)
from .geo import is_geo, space_of_shapes
from .options import settings_from
from .regions import regions_containing
from .results import beside, from_rows, table_like


@dataclass(frozen=True)
class RegionalImportance(Importance):
    """Importances with a ``table`` of the regions, which has their shapes if they have any."""

    table: Any = None


def regional_importance(
    model: Any,
    data: Any,
    regions: Any,
    target: Any = None,
    *,
    region_field: str | None = None,
    xy: Sequence[str] | None = None,
    component: int = 1,
    positive_class: str = "",
    training: Any = None,
    threads: int = 1,
    **settings: Any,
) -> RegionalImportance:
    """Measure which features a model relies on in each region. Give it rows it has not seen.

    :param model: Ours, a function, or any object with ``predict_proba`` or ``predict``.
    :param data: A data frame, a dictionary of columns or an array. ``model`` gets the same form.
    :param regions: A GeoDataFrame of polygons, or each row's region.
    :param target: The true values, or their column's name. Without them, importance is how far
        the prediction moves.
    :param region_field: The column that names the polygons. Those of one name are merged.
    :param xy: The two columns of coordinates: for a spatial model, and to find clustered rows.
    :param component: Which mixture to explain, from 1.
    :param positive_class: Of two classes, the one whose probability the model gives.
    :param training: The rows that a model file from another library was trained on.
    :param threads: How many may call the model at once.
    :param settings: ``metric``, ``repeats``, ``groups`` and the others in docs/python.md.

    >>> rows = meuse[["elev", "dist"]]
    >>> regional_importance(lambda r: 900 * r["dist"], rows, meuse["soil"], min_samples=20).ranking
    ['dist', 'elev']
    """
    task = Task(threads=threads)
    rules, check_field = take_rules(settings), settings.pop("check_field", None)
    validation, group_field = settings.pop("validation", "auto"), settings.pop("group_field", None)
    if isinstance(settings.get("groups"), str):
        settings["groups"] = parse_groups(settings["groups"])
    if isinstance(target, str):
        (target,) = columns_named(data, [target])
    if hasattr(getattr(model, "model_", None), "probe"):
        model = model.model_
    if hasattr(model, "probe"):
        model = asked_for(answered(model, settings.pop("read_as", ())), component=component)
        model, places = model_inputs(model, data, xy, rules, check_field)
        probe = trained_on(model, training, xy, rules).probe(places, task)
    else:
        probe = _probe(model, data)
    space = getattr(model, "space", None) or _space_of_rows(data, xy, regions)
    where = np.full((len(probe.values), 2), np.nan)
    if xy or is_geo(data):
        where = locations(data, xy, rules, space)
    shapes = None
    if is_geo(regions):
        found, shapes = regions_containing(regions, region_field, where, space, task)
    else:
        found = Regions(*name_codes(cells_of(regions)))
    if len(found.codes) != len(where) or (target is not None and len(target) != len(where)):
        raise InputError("data, regions and target must have the same number of rows.")
    truth = None
    if target is not None:
        metric = settings.get("metric", "auto")
        read = response_for(
            probe.classes,
            probe.numbered_classes,
            "target",
            cells_of(target),
            rules,
            positive_class,
            metric,
        )
        probe, truth = replace(probe, classes=read.classes), read.values
    chosen = settings_from(ImportanceSettings, settings)
    rows = located(where, space, group_numbers(data, group_field), truth, probe.table)
    clusters = find_clusters(rows, validation, seed=chosen.seed)
    result = measure_importance(probe, truth, found, chosen, task, clusters)
    columns = from_rows([region.row() for region in result.regions])
    table = table_like(data, columns) if shapes is None else beside(shapes, columns)
    return RegionalImportance(
        **{f.name: getattr(result, f.name) for f in fields(result)}, table=table
    )


def _space_of_rows(data: Any, xy: Sequence[str] | None, regions: Any) -> Space:
    """If the model has no CRS, coordinate columns are taken to be in that of any polygons."""
    if uses_shapes(data, xy):
        return space_of_shapes(data)
    return own_space(data, xy, regions.crs if is_geo(regions) else None)


def _probe(model: Any, data: Any) -> Probe:
    call = getattr(model, "predict_proba", None) or getattr(model, "predict", model)
    if hasattr(data, "keys"):
        names, values, rebuild, coded = _from_columns(
            data, getattr(model, "feature_names_in_", data)
        )
    else:
        values, coded = np.array(data, dtype=float), []
        names, rebuild = [f"x{j}" for j in range(values.shape[1])], lambda rows: rows

    def predict(shuffled: np.ndarray, _: np.ndarray | None = None) -> np.ndarray:
        predicted = np.asarray(call(rebuild(shuffled)), dtype=float).reshape(len(shuffled), -1)
        return predicted if predicted.shape[1] > 2 else predicted[:, -1]

    classes = tuple(label(cell) or "" for cell in cells_of(getattr(model, "classes_", ())))
    if not classes and (trial := predict(values[:2].copy())).ndim == 2:
        numbers = tuple(map(str, range(trial.shape[1])))
        return Probe(tuple(names), values, predict, numbers, numbered_classes=True, unordered=coded)
    return Probe(tuple(names), values, predict, classes, unordered=coded)


def _from_columns(
    data: Any, keys: Any
) -> tuple[list[str], np.ndarray, Callable[[np.ndarray], Any], list[int]]:
    """Any column but of numbers travels as the first row with each value, to keep its type."""
    columns = {key: data[key] if hasattr(data, "iloc") else np.asarray(data[key]) for key in keys}
    floats = {
        key
        for key, column in columns.items()
        if isinstance(column.dtype, np.dtype)
        and (column.dtype.kind in "fb" or (column.dtype.kind in "iu" and abs(column).max() < 2**53))
    }
    coded = []
    for key, column in columns.items():
        if key in floats:
            coded.append(np.asarray(column))
        else:
            first: dict[Any, int] = {}
            coded.append(np.array([first.setdefault(c, i) for i, c in enumerate(cells_of(column))]))

    def rebuild(values: np.ndarray) -> Any:
        rows = {
            key: shuffled.astype(column.dtype, copy=False)
            if key in floats
            else getattr(column, "array", column).take(shuffled.astype(np.intp))
            for (key, column), shuffled in zip(columns.items(), values.T)
        }
        return type(data)(rows)

    others = [j for j, key in enumerate(columns) if key not in floats]
    return [str(key) for key in columns], np.column_stack(coded).astype(float), rebuild, others
