"""From the parameters of ``healtheffects`` to the rows that it regresses, with their exposures."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....core.data.observations import Places
from ....core.data.table import timeline_of
from ....core.data.values.durations import Duration
from ....core.health.cohort import Cohort, arrange
from ....core.health.exposure import Exposure, own_exposure, predicted_exposure
from ....core.health.families import choose_family
from ....core.health.reading import CohortReader
from ....core.health.study import HealthStudy, complete_rows, plan_health_study
from ....core.health.windows import Window
from ....core.models.averaging import Weighted
from ....core.models.exposure import dated_timeline
from ....core.models.model_file import load_model
from ....core.models.spatial import SpatialModel
from ....core.runtime.errors import InputError
from ....core.runtime.task import Task
from ... import compat
from ...framework import Run
from ...io.layers.crs import space_of
from ...io.layers.source import Rows, Source
from ...io.rasters.naming import find_band
from ...steps.area_places import AreaPlaces
from ...steps.changing_covariates import ChangingCovariates
from ...steps.model_files import at_time
from ...steps.prediction import check_targets, feature_reader, locator, open_targets
from ...steps.samples import check_sample_count
from .records import check_other_fields, cohort_reader, read_fields, subject_like

MOST_REPLICATE_ROWS = 50_000_000
_ONLY_WITH_A_MODEL = ("PLACES", "WEIGHT_RASTER", "TIME", "TIME_FIELD", "COVARIATE_RASTERS")


@dataclass(frozen=True)
class Inputs:
    """``choice`` says which family it is and why. ``names`` are those in SUBJECT_FIELD."""

    source: Source
    study: HealthStudy
    names: list[Any]
    choice: str


def read_study(run: Run) -> Inputs:
    model = _open_model(run)
    if run.outputs.wanted("REPLICATES") and (model is None or not run.integer("BOOTSTRAP")):
        raise InputError("REPLICATES needs a MODEL, and a BOOTSTRAP above 0; or skip that output.")
    source = run.inputs.points() if model is None else open_targets(run, model)
    check_sample_count(source)
    fields = read_fields(run, source)
    window = Window(*(Duration.read(name, run.text(name)) for name in ("WINDOW", "LAG")))
    dated = bool(fields["END_FIELD"] or window)
    timeline = dated_timeline(model) if model is not None and dated else None
    visit_field = _visit_field(model, source) if window and not fields["END_FIELD"] else []
    features = [f for f in (model.features if model else ()) if not (timeline and f.timeline)]
    areas = model is not None and _takes_means(run, model, source, dated)
    if model is not None and not areas:
        check_targets(run, source, features, model.space, model.monitors)
    reader = feature_reader(run, source, () if areas else features)
    named, more = [*reader.fields, *fields.all, *visit_field], subject_like(source)
    rows = source.read([*named, *more], run.task.part(0, 0.15), lenient={*more} - {*named})
    if not len(rows):
        raise InputError(f"Layer '{source.name}' is empty; give a row for each subject.")
    cohort_fields = cohort_reader(run, source, rows, fields)
    polygons = source.geometry_type == compat.POLYGON_GEOMETRY
    with source.blame():
        records, names = cohort_fields.records(calendar=timeline is not None)
        if window:
            records = cohort_fields.with_window(records, window, visit_field)
        family, choice = choose_family(run.choice("FAMILY"), records, areas=polygons)
        guessed = (run.choice("FAMILY"), family) == ("auto", "logistic")
        check_other_fields(
            run, source, rows, fields, records, [*reader.fields, *visit_field], guessed=guessed
        )
        run.feedback.pushInfo(choice)
        cohort = arrange(records, family, timeline)
    if run.outputs.wanted("REPLICATES"):
        _check_replicate_rows(run, cohort)
    task = run.task.part(0.15, 0.3)
    if model is None:
        exposure = _own(source, rows, cohort_fields, cohort)
    elif areas:
        exposure = _of_areas(run, model, source, cohort, task)
    else:
        places = Places(reader.read(rows), locator(source, model.space)(rows.xy))
        run.note(reader.notes())
        weighted = cohort.weighted(places, timeline)
        if timeline is not None:
            changing = ChangingCovariates(run, model)
            weighted = weighted.completed(changing)
            run.note(changing.notes())
        exposure = predicted_exposure(model, [(weighted, task)])
    with source.blame():
        study = plan_health_study(cohort, exposure)
    return Inputs(source, study, names, choice)


def _visit_field(model: Any, source: Source) -> list[str]:
    """Return the field that a window is counted back from, where rows have no start and end."""
    if model is None or timeline_of(model.features) is None:
        raise InputError(
            "WINDOW and LAG need dates: give START_FIELD and END_FIELD, or a MODEL of several "
            "periods with a TIME_FIELD."
        )
    return source.find([model.features[-1].name], "WINDOW is counted back from it; set TIME_FIELD")


def _check_replicate_rows(run: Run, cohort: Cohort) -> None:
    rows = complete_rows(cohort) * (run.integer("BOOTSTRAP") + 1)
    if rows > MOST_REPLICATE_ROWS:
        raise InputError(
            f"REPLICATES would have {rows:,} rows and the limit is {MOST_REPLICATE_ROWS:,}; lower "
            "BOOTSTRAP."
        )
    run.outputs.check_rows("REPLICATES", rows)


def _open_model(run: Run) -> Any:
    if run.given("MODEL") == bool(run.names("EXPOSURES")):
        raise InputError("Give either a MODEL or your own EXPOSURES.")
    if not run.given("MODEL"):
        for name in _ONLY_WITH_A_MODEL:
            if run.value(name):
                raise InputError(f"{name} is for a MODEL; with your own EXPOSURES, leave it out.")
        return None
    model = at_time(run, load_model(run.file("MODEL")))
    if not isinstance(model, SpatialModel):
        raise InputError(
            "MODEL has no samples to draw again; give a mixtures or kriging model, or predict with "
            "it and give the result as EXPOSURES."
        )
    if run.names("END_FIELD") and run.names("TIME_FIELD"):
        raise InputError("START_FIELD and END_FIELD say when each row was; leave TIME_FIELD out.")
    return model


def _takes_means(run: Run, model: SpatialModel, source: Source, dated: bool) -> bool:
    """Polygons get their mean wherever the model's covariates are known inside them."""
    weighted = run.given("PLACES") or run.given("WEIGHT_RASTER") or bool(run.names("WEIGHT_FIELD"))
    if weighted and dated:
        raise InputError(
            "PLACES and WEIGHT_RASTER cannot be used with START_FIELD and END_FIELD, WINDOW or "
            "LAG; give a row for each area and period, with a TIME_FIELD."
        )
    if weighted or source.geometry_type != compat.POLYGON_GEOMETRY:
        return weighted
    bands = run.inputs.bands
    timeline = run.time.timeline if run.time else None
    if not dated and all(
        f.timeline or f.optional or find_band(f.name, bands, timeline) for f in model.features
    ):
        run.note(
            [
                "Each area's exposure is its plain mean; PLACES or WEIGHT_RASTER would weight "
                "it by people."
            ]
        )
        return True
    run.note(
        [
            "Each polygon is predicted at one point inside it, from its own fields. For its mean, "
            "give PLACES or COVARIATE_RASTERS, without START_FIELD, END_FIELD and WINDOW."
        ]
    )
    return False


def _own(source: Source, rows: Rows, reader: CohortReader, cohort: Cohort) -> Exposure:
    with source.blame():
        table = reader.numbers(reader.fields["EXPOSURES"])
    space = space_of(source.crs)
    xy = locator(source, space)(rows.xy) if space.geographic and source.is_spatial else rows.xy
    weighted = cohort.weighted(Places(table.values, xy))
    return own_exposure(table.names, weighted, space.embed(weighted.places.xy))


def _of_areas(
    run: Run, model: SpatialModel, source: Source, cohort: Cohort, task: Task
) -> Exposure:
    places, doubts = AreaPlaces(run, model, source), []
    ids: list[int] = []

    def batches() -> Iterator[tuple[Weighted, Task]]:
        for batch in places.batches(task):
            ids.extend(feature.id() for feature in batch.features)
            doubts.append(batch.doubts)
            yield batch.weighted, batch.task

    exposure = predicted_exposure(model, batches()).doubted(doubts)
    run.note(places.notes())
    # A layer need not give its rows in the order of their ids.
    members = cohort.members
    return exposure.pooled(members.groups, np.argsort(ids)[members.rows])
