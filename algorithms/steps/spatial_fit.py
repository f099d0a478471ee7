"""Read monitors for a spatial fit, and write the outputs that all such fits have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from ...core.data.doubts import reliability
from ...core.data.measurements import read_measurements
from ...core.data.names import check_among
from ...core.data.observations import Observations, check_size
from ...core.data.pooling.factors import could_separate, owners_of
from ...core.data.pooling.monitors import check_monitors
from ...core.data.table import Feature, Table, timeline_of
from ...core.data.values.categories import fold_numbers
from ...core.data.values.class_codes import with_class_codes
from ...core.data.values.coded import Coded
from ...core.data.values.codes import read_each
from ...core.data.values.columns import by_table
from ...core.data.values.detection_limits import detection_limits
from ...core.data.values.distances import with_distances
from ...core.data.values.instruments import with_instruments
from ...core.data.values.known_errors import with_known_errors
from ...core.data.values.times import with_time
from ...core.geostat.solvers.choice import choose_neighbours
from ...core.geostat.surfaces import TimeInput
from ...core.geostat.trends import check_level_count
from ...core.models.kriging.classes import ClassModel
from ...core.models.kriging.model import KrigingModel
from ...core.models.mixtures.model import MixtureModel
from ...core.models.mixtures.settings import check_pollutant_count
from ...core.models.protocol import Output
from ...core.models.study import Part, SpatialSettings, Study
from ...core.models.unnamed_instruments import with_offsets_checked
from ...core.runtime.errors import InputError, listed
from ...core.validation.folds import check_fold_count
from ...core.validation.metrics import Accuracy
from ..framework import Run
from ..io.layers.crs import crs_named, is_known, space_of
from ..io.layers.source import Source
from ..io.outputs.layout import Column
from ..io.outputs.sink import RELIABILITY
from ..io.rasters.bands import Band
from ..io.rasters.naming import as_covariates, find_band
from ..reports.page import Page
from ..styles.layers import prediction_style
from .captions import verdicts
from .columns import date_style, group_numbers, raster_reader, read_table
from .model_files import write_model
from .prediction import (
    categorical_bands,
    cells_for,
    check_targets,
    column_for,
    feature_reader,
    locator,
    write_predictions,
)

_TARGET_SAMPLE = 5000
_NEARLY_ALL = 0.9
METRIC_COLUMNS = (
    Column("name", "Name", str),
    Column("kind", "Kind", str),
    Column("r2", "Held-out R²"),
    Column("mse", "Mean squared error"),
    Column("coverage", "Share inside the 95% interval"),
    Column("crps", "Continuous ranked probability score"),
)


@dataclass(frozen=True)
class MonitorLayer:
    source: Source
    ids: list[int]
    monitors: Observations


def read_monitors(run: Run, parameter: str, settings: SpatialSettings) -> MonitorLayer:
    """Read INPUT, with the measurements that ``parameter`` names."""
    bands = run.inputs.bands
    source = run.inputs.points(partner=bands[0].raster.crs if bands else None)
    source.require_geometry()
    measured, fold_field = run.fields(parameter, source), run.fields("FOLD_FIELD", source)
    covariates = run.fields_beside_bands("COVARIATES", source)
    categorical = run.fields_beside_bands("CATEGORICAL", source)
    check_among(categorical, "CATEGORICAL", covariates, "COVARIATES")
    for name in measured:
        if name in covariates:
            raise InputError(
                f"Field '{name}' is in both {parameter} and COVARIATES, so it would "
                "predict itself; take it out of COVARIATES."
            )
    _check_limits(run, source, len(measured), len(covariates) + len(as_covariates(bands, None)))
    if run.outputs.wanted_as_layer("OUTPUT"):
        source.check_copyable(run.task.worker())
    by_field = run.fields("BY_FIELD", source) if run.has("BY_FIELD") else []
    error_field = run.fields("ERROR_FIELD", source) if run.has("ERROR_FIELD") else []
    time_field = run.fields("TIME_FIELD", source)
    limit_field = run.fields("LIMIT_FIELD", source)
    instrument_field = run.fields("INSTRUMENT_FIELD", source)
    modelled = [*measured, *covariates, *error_field, *time_field, *limit_field, *instrument_field]
    named = [*modelled, *fold_field, *by_field, *run.fields("GROUP_FIELD", source)]
    pooled = run.fields("POOL_FIELDS", source)
    # A field of folds says how to validate, not that its values may be pooled.
    first = source.first_rows(
        [n for n in source.fields.names() if n not in source.coordinate_fields]
    ).cells
    free = [name for name in first if name not in modelled and not find_band(name, bands)]
    others = [*(name for name in free if could_separate(name, first[name])), *pooled]
    rows = source.read([*named, *others], run.task.part(0, 0.02), lenient={*others} - {*named})
    source.check_units(rows.xy)
    source.check_slips(rows.xy)
    rules, task = run.value_rules(), run.task
    kind = run.choice("KIND") if run.has("KIND") else "numbers"

    def cells_in(fields: Sequence[str]) -> dict[str, Sequence[Any]]:
        return {name: rows.cells[name] for name in fields}

    with source.blame():
        limit = run.optional_number("DETECTION_LIMIT")
        limits = detection_limits(len(rows), limit, cells_in(limit_field), rules)
        (measurements, notes), (table, more) = read_each(
            [
                partial(read_measurements, cells_in(measured), rules, limits, kind, task),
                partial(
                    read_table, source, rows, covariates, rules, categorical=categorical, task=task
                ),
            ]
        )
    if not is_known(source.crs):
        notes.append(f"Layer '{source.name}' has no CRS, so its coordinates are taken as planar.")
    with source.blame():
        for name in time_field:
            table = with_time(table, measured, name, rows.cells[name], date_style(source, rules))
    table = _with_rasters(run, source, rows.xy, table, notes + more)
    space = space_of(source.crs)
    folds = fold_numbers(rows.cells[fold_field[0]]) if fold_field else None
    xy, groups = locator(source, space)(rows.xy), group_numbers(run, source, rows, "GROUP_FIELD")
    with source.blame():
        for feature in table.features:
            check_level_count(feature.name, len(feature.levels or ()))
        by = by_table(by_field[0], rows.cells[by_field[0]]) if by_field else None
        monitors = Observations(xy, space, measurements, table, folds, groups=groups, by=by)
        for name in error_field:
            monitors, notes = with_known_errors(monitors, name, rows.cells[name], rules)
            run.note(notes)
        monitors = with_instruments(monitors, cells_in(instrument_field), run.text("REFERENCE"))
        factors = check_monitors(
            monitors,
            {name: Coded(rows.cells[name]) for name in others},
            pooled,
            owners_of(first),
            task,
        )
    distances = run.names("DISTANCE_COVARIATES") if run.has("DISTANCE_COVARIATES") else []
    with source.blame():
        monitors, notes = with_distances(monitors, distances)
    run.note(notes)
    if settings.finds_class_codes:
        monitors, notes = with_class_codes(monitors, covariates)
        run.note(notes)
    with source.blame():
        monitors = with_offsets_checked(monitors, factors, task.worker())
    return MonitorLayer(source, rows.ids, monitors)


def _with_rasters(
    run: Run, source: Source, xy: np.ndarray, fields: Table, notes: list[str]
) -> Table:
    """Add COVARIATE_RASTERS to the covariates in some ``fields``. Any time stays the last.

    The ``notes`` on the fields are logged with those on the rasters, to be summed up together.
    """
    timeline = timeline_of(fields.features)
    bands = as_covariates(run.inputs.bands, timeline)
    time = TimeInput(fields.names[-1], timeline) if timeline else None
    if time and find_band(time.name, bands):
        raise InputError(f"A raster is named like the TIME_FIELD, '{time.name}'; rename it.")
    sampler = raster_reader(source, bands, run.value_rules(), time)
    times = fields.values[:, -1] if time else None
    sampled = sampler.learn(xy, categorical_bands(run, bands), run.task, times)
    run.note([*notes, *sampler.notes()])
    if maps := [band.name for band in bands if isinstance(band, Band) and band.is_prediction]:
        warning = (
            f"Took the predictions in {listed(maps)} as exact. If they rest on samples at these "
            "same sites, validation is too good and the errors are too small; 'Fit kriging' "
            "allows for both if you name those variables in SECONDARY instead."
        )
        run.feedback.pushWarning(warning)
        run.notes.append(warning)
    # A raster goes before a field of the same name.
    kept = [j for j, name in enumerate(fields.names) if not find_band(name, bands)]
    last = [kept.pop()] if time else []
    return fields.keeping(kept).beside(sampled).beside(fields.keeping(last))


def _check_limits(run: Run, source: Source, measurements: int, covariates: int) -> None:
    """Refuse what the parameters alone show to be too much, before any row is read."""
    check_pollutant_count(measurements)
    check_fold_count(run.integer("FOLDS"))
    with source.blame():
        check_size(source.count, covariates)
    if run.has("NEIGHBORS"):
        choose_neighbours(source.count, run.optional_integer("NEIGHBORS"))


@dataclass(frozen=True)
class Targets:
    """``source`` is there if PREDICTIONS are to be made. ``sample`` holds some of their places.

    ``secondary`` names the secondary variables that nearly all of them have.
    """

    source: Source | None = None
    sample: np.ndarray | None = None
    secondary: tuple[str, ...] = ()


def read_targets(run: Run, monitors: Observations) -> Targets:
    """Open and check TARGETS."""
    if not run.given("TARGETS"):
        return Targets()
    partner = crs_named(monitors.space.crs)
    targets = run.inputs.points("TARGETS", partner, monitors.covariates.names)
    predicted, matched = run.outputs.wanted("PREDICTIONS"), run.choice("VALIDATION") == "auto"
    names = monitors.others.rows.measurements.names if monitors.others else ()
    if not (predicted or matched or names):
        return Targets()
    if predicted:
        targets.check_copyable(run.task.worker())
    placed = monitors.xy[~np.isnan(monitors.xy).any(axis=1)]
    space = monitors.space if len(np.unique(placed[:1000], axis=0)) > 1 else None
    features = [Feature(name, optional=True) for name in names]
    features += monitors.covariates.features if predicted else ()
    check_targets(run, targets, features, space, placed)
    reader, places = feature_reader(run, targets, features), [np.empty((0, 2))]
    rng, share = np.random.default_rng(0), _TARGET_SAMPLE / max(targets.count, 1)
    known = np.zeros(len(names))
    if matched or reader.fields:
        locate = matched or reader.needs_locations
        for chunk in targets.chunks(reader.fields, run.task.worker(), locate=locate):
            if reader.fields:
                known += np.sum(~np.isnan(reader.read(chunk)[:, : len(names)]), axis=0)
            places.append(chunk.xy[rng.random(len(chunk)) < share])
    sample = locator(targets, space)(np.vstack(places))
    sample = sample[np.isfinite(sample).all(axis=1)]
    return Targets(
        targets if predicted else None,
        sample if matched and len(sample) else None,
        tuple(compress(names, known > _NEARLY_ALL * targets.count)),
    )


def write_monitors(
    run: Run,
    layer: MonitorLayer,
    study: Study,
    model: KrigingModel | ClassModel | MixtureModel,
    columns: Sequence[tuple[Output, np.ndarray]],
    shown: Sequence[str],
    outliers: np.ndarray | None = None,
) -> None:
    """Write every input row with ``columns``. They and ``outliers`` are of the usable monitors."""
    if not run.outputs.wanted_as_layer("OUTPUT"):
        return
    fields = [column_for(output) for output, _ in columns]
    fields += [Column("fold", "Validation fold", int), *RELIABILITY]
    values = [cells_for(output, study.spread(column)) for output, column in columns]
    values.append(study.spread(study.folds.numbers))
    doubts = {f"left out of the fit: {reason}": rows for reason, rows in study.left_out.items()}
    doubts.update({reason: study.spread(rows) == 1 for reason, rows in study.spikes.items()})
    if outliers is not None:
        doubts["it is far unlike its neighbours"] = study.spread(outliers) == 1
    with run.outputs.sink("OUTPUT", fields, beside=layer.source) as sink:
        cells = [*values, *reliability(doubts, len(layer.ids))]
        sink.extend_all(layer.source, layer.ids, cells, run.task.part(0.85, 0.88))
        by_name = {output.name: (output, column) for output, column in columns}
        sink.style = prediction_style([by_name[name] for name in shown])
        sink.verdicts = verdicts(model, [by_name[name][0] for name in shown], 0, "")


def write_fit(
    run: Run,
    model: KrigingModel | ClassModel | MixtureModel,
    accuracies: Sequence[Accuracy],
    parts: Sequence[Part],
    targets: Targets,
    report: Callable[[], Page],
    methods: Callable[[], list[str]],
) -> None:
    """Write METRICS, PREDICTIONS, REPORT and MODEL."""
    columns = list(METRIC_COLUMNS)
    rows: list[list[Any]] = [[a.name, a.kind, a.r2, a.mse, a.coverage, a.crps] for a in accuracies]
    if run.has("BY_FIELD") and run.given("BY_FIELD"):
        columns.append(Column("by", "Value of BY_FIELD", str))
        rows = [[*row, None] for row in rows]
        rows += [
            [a.name, a.kind, a.r2, a.mse, a.coverage, a.crps, label] for _, label, _, a in parts
        ]
    if run.has("METRICS"):
        run.outputs.table("METRICS", columns, rows)
    if targets.source is not None:
        write_predictions(run, "PREDICTIONS", model, targets.source, run.task.part(0.88, 0.97))
    run.report(report, methods)
    write_model(run, model)
