"""Fit and apply models on a data frame or a dictionary of columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..data.measurements import read_measurements
from ..data.names import find_name
from ..data.observations import Observations
from ..data.pooling.factors import could_separate, owners_of
from ..data.pooling.monitors import check_monitors
from ..data.values.categories import fold_numbers
from ..data.values.class_codes import with_class_codes
from ..data.values.coded import Coded
from ..data.values.codes import read_each
from ..data.values.columns import by_table, learn_table
from ..data.values.detection_limits import detection_limits
from ..data.values.distances import with_distances
from ..data.values.instruments import with_instruments
from ..data.values.known_errors import with_known_errors
from ..data.values.secondary import check_secondary_names, with_secondary
from ..data.values.times import DateStyle, with_time
from ..models.foreign.settling import answered
from ..models.kriging.classes import ClassFit
from ..models.kriging.fit import KrigingFit
from ..models.kriging.kinds import fit_variable
from ..models.kriging.settings import KrigingSettings
from ..models.mixtures import comparison
from ..models.mixtures import fit as mixtures
from ..models.mixtures.model import asked_for
from ..models.mixtures.settings import MixtureSettings, check_pollutant_count
from ..models.protocol import Model
from ..models.requests import requested
from ..models.study import SpatialSettings
from ..models.timing import timed
from ..models.unnamed_instruments import with_offsets_checked
from ..runtime.errors import InputError, listed
from ..runtime.task import Task
from .frames import (
    cells_of,
    checked_locations,
    columns_named,
    group_numbers,
    model_inputs,
    require_locations,
    row_count,
    take_rules,
    trained_on,
    uses_shapes,
)
from .geo import attribute_keys, space_of_columns, space_of_shapes
from .options import items_in, model_in, settings_from
from .results import Columns, beside, columns_of


def fit_mixtures(
    data: Any,
    pollutants: Sequence[str],
    *,
    xy: Sequence[str] | None = None,
    crs: Any = None,
    **options: Any,
) -> mixtures.MixtureFit:
    """Find mixtures of pollutants that can be predicted, krige them, and cross-validate it all.

    :param data: A GeoDataFrame, a data frame or a dictionary of columns, with a row per sample.
    :param pollutants: The columns to find mixtures of.
    :param xy: The two columns of coordinates. A GeoDataFrame needs neither these nor a CRS.
    :param crs: Theirs, such as ``"EPSG:4326"``; ``""`` for a local grid.
    :param options: The parameters of ``fitmixtures`` in lower case, and ``threads``.

    >>> fit = fit_mixtures(meuse, ["lead", "zinc"], xy=("x", "y"), crs="EPSG:28992", components=1)
    >>> fit.model.mixtures.loadings.round(1).tolist()
    [[0.7], [0.7]]
    """

    check_pollutant_count(len(pollutants))
    distances = options.pop("distance_covariates", ())
    monitors, task = _monitors(data, pollutants, xy, crs, options)
    monitors, _ = with_distances(monitors, distances)
    settings = settings_from(MixtureSettings, options)
    return mixtures.fit_mixtures(_with_classes(monitors, settings), settings, task)


def compare_methods(
    data: Any,
    pollutants: Sequence[str],
    *,
    xy: Sequence[str] | None = None,
    crs: Any = None,
    **options: Any,
) -> comparison.Comparison:
    """Compare the methods and penalty rules of :func:`fit_mixtures` on the same folds.

    ``data``, ``pollutants``, ``xy``, ``crs`` and ``options`` are as there.

    >>> c = compare_methods(meuse, ["lead", "zinc"], xy=("x", "y"), crs="EPSG:28992", components=1)
    >>> len(c.contenders)
    8
    """

    check_pollutant_count(len(pollutants))
    monitors, task = _monitors(data, pollutants, xy, crs, options)
    settings = settings_from(MixtureSettings, options)
    return comparison.compare_methods(_with_classes(monitors, settings), settings, task)


def fit_kriging(
    data: Any, variable: str, *, xy: Sequence[str] | None = None, crs: Any = None, **options: Any
) -> KrigingFit | ClassFit:
    """Krige one variable, and cross-validate that.

    ``data``, ``xy`` and ``crs`` are as in :func:`fit_mixtures`.

    :param variable: The column to interpolate.
    :param options: The parameters of ``kriging`` in lower case, and ``threads``.

    >>> fit = fit_kriging(meuse, "zinc", xy=("x", "y"), crs="EPSG:28992", covariates=["dist"])
    >>> round(fit.accuracy.r2, 1)
    0.7
    """

    error_field = options.pop("error_field", None)
    kind = options.pop("kind", "auto")
    secondary = options.pop("secondary", ())
    secondary = secondary.split(";") if isinstance(secondary, str) else list(secondary)
    rules = take_rules({"nondetects": "censored", **options})
    monitors, task = _monitors(data, [variable], xy, crs, options, error_field, kind)
    settings = settings_from(KrigingSettings, options)
    monitors = _with_classes(monitors, settings)
    if secondary:
        check_secondary_names(secondary, monitors)
        cells = dict(zip(secondary, columns_named(data, secondary)))
        table, _ = read_measurements(cells, rules, detection_limits(len(monitors), None, {}, rules))
        monitors, _ = with_secondary(monitors, [replace(monitors, measurements=table)])
    return fit_variable(monitors, settings, task)


def predict(
    model: Any,
    data: Any,
    *,
    xy: Sequence[str] | None = None,
    pollutants: bool = False,
    check_field: str | None = None,
    training: Any = None,
    **options: Any,
) -> Any:
    """Apply a model, and return the columns that ``predictpoints`` adds, by name.

    A GeoDataFrame without ``xy`` comes back as a GeoDataFrame, with those columns after its own.

    :param model: A model, a fit, or a fitted estimator.
    :param data: A data frame or a dictionary of columns, with the model's covariates.
    :param xy: The two columns of coordinates, in the model's CRS. Only shapes are reprojected.
    :param pollutants: Whether a mixtures model also predicts each pollutant.
    :param check_field: A column of your own predictions, which ours must equal.
    :param training: The rows that a model from another library was trained on.
    :param options: ``quantiles``, ``threshold`` and the others in docs/python.md.

    >>> predict(zinc_model, {"x": [179_500, 0], "y": [331_000, 9]}, xy=("x", "y"))["reliable"]
    array([1, 0])
    """
    options.update(pollutants=pollutants, check_field=check_field, training=training)
    columns = predicted_columns(model_in(model), data, xy, options)
    return beside(data, columns) if uses_shapes(data, xy) else columns


def predicted_columns(
    model: Model, data: Any, xy: Sequence[str] | None, options: dict[str, Any]
) -> Columns:
    """Do :func:`predict`, and return only the new columns."""
    rules = take_rules(options)
    words = options.pop("read_as", ())
    pollutants = options.pop("pollutants", False)
    check_field = options.pop("check_field", None)
    training = options.pop("training", None)
    asked = {
        k: options.pop(k) for k in ("quantiles", "threshold", "variable", "errors") if k in options
    }
    when = options.pop("time_field", None), options.pop("time", None)
    if options:
        raise InputError(f"predict has no option {listed(options)}.")
    model = asked_for(answered(model, words), pollutants=pollutants)
    model = timed(model, *when, DateStyle.of(rules))
    model, places = model_inputs(model, data, xy, rules, check_field)
    model = requested(trained_on(model, training, xy, rules), **asked)
    return columns_of(model.predict(places), row_count(data), model.outputs())


def _with_classes(monitors: Observations, settings: SpatialSettings) -> Observations:
    if not settings.finds_class_codes:
        return monitors
    return with_class_codes(monitors, monitors.covariates.names)[0]


def _monitors(
    data: Any,
    measured: Sequence[str],
    xy: Sequence[str] | None,
    crs: Any,
    options: dict[str, Any],
    error_field: str | None = None,
    kind: str = "numbers",
) -> tuple[Observations, Task]:
    """Read the monitors, taking the options that concern the data out of ``options``."""
    options.setdefault("nondetects", "censored")
    rules = take_rules(options)

    def cells_in(*fields: str | None) -> dict[str, list[Any]]:
        names = list(filter(None, fields))
        return dict(zip(names, columns_named(data, names)))

    limit_field = cells_in(options.pop("limit_field", None))
    limit = options.pop("detection_limit", None)
    limits = detection_limits(row_count(data), limit, limit_field, rules)

    require_locations(data, xy)
    space = space_of_shapes(data, crs) if uses_shapes(data, xy) else space_of_columns(crs)
    coordinates = checked_locations(data, xy, rules, space)
    data = {key: data[key] for key in attribute_keys(data)}
    (measurements, _), (covariates, _) = read_each(
        [
            partial(read_measurements, cells_in(*measured), rules, limits, kind),
            partial(
                learn_table,
                cells_in(*items_in(options.pop("covariates", ()))),
                row_count(data),
                rules,
                categorical=items_in(options.pop("categorical", ())),
            ),
        ]
    )
    if set(covariates.names) & set(measured):
        raise InputError("A measurement cannot also be a covariate; take it out of covariates.")
    style = DateStyle.of(rules)
    if field := options.pop("time_field", None):
        covariates = with_time(covariates, measured, field, columns_named(data, [field])[0], style)
    field = options.pop("fold_field", None)
    folds = fold_numbers(columns_named(data, [field])[0]) if field else None
    groups, by = group_numbers(data, options.pop("group_field", None)), None
    if field := options.pop("by_field", None):
        by = by_table(field, columns_named(data, [field])[0])
    monitors = Observations(coordinates, space, measurements, covariates, folds, None, groups, by)
    instrument_field = cells_in(options.pop("instrument_field", None))
    monitors = with_instruments(monitors, instrument_field, options.pop("reference", None))
    names, pooled = [str(key) for key in data], options.pop("pool_fields", ())
    pooled = pooled.split(";") if isinstance(pooled, str) else pooled
    named = (*measured, *covariates.names, *(xy or ()), *pooled, *limit_field, *instrument_field)
    used = {find_name(name, names) for name in named}
    if error_field:
        (cells,) = columns_named(data, [error_field])
        monitors, _ = with_known_errors(monitors, error_field, cells, rules)
        used.add(find_name(error_field, names))
    others = {name: Coded(cells) for name, cells in zip(pooled, columns_named(data, pooled))}
    for position, key in enumerate(data):
        if position not in used and could_separate(str(key), cells := cells_of(data[key])):
            others[str(key)] = Coded(cells)
    first = {str(key): cells_of(data[key][:10_000]) for key in data}
    factors = check_monitors(monitors, others, pooled, owners_of(first))
    monitors = with_offsets_checked(monitors, factors)
    return monitors, Task(threads=options.pop("threads", 1))
