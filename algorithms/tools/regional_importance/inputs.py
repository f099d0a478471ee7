"""Read the samples, the regions, the model and the settings of ``regionalimportance``."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ....core.data.names import find_name
from ....core.data.observations import Observations, Places, located
from ....core.data.response import Response, response_for
from ....core.data.space import Space
from ....core.data.values.categories import has_leading_zeros, holds_words
from ....core.explain.checking import check_class_order, check_predictions
from ....core.explain.groups import parse_groups
from ....core.explain.scoring import ImportanceSettings, predict_all, what_to_shuffle
from ....core.models.learners.model import LearnedModel
from ....core.models.learners.samples import response_of
from ....core.models.learners.training import cross_fit
from ....core.models.protocol import Model, Probe
from ....core.runtime.errors import DataError, InputError, blame, listed
from ....core.validation.clusters import Clusters, find_clusters
from ....core.validation.folds import Folds, make_folds
from ....core.validation.metrics import choose_metric
from ...framework import Run
from ...io.layers.crs import is_known
from ...io.layers.regions import RegionMap, dissolved_regions, regions_containing
from ...io.layers.source import Rows, Source
from ...reports import trust
from ...reports.methods import cross_validation
from ...steps.columns import read_table
from ...steps.model_files import open_model, open_rival, settled_model
from ...steps.prediction import check_targets, feature_reader, locator, open_targets
from ...steps.sample_rows import with_pixels
from ...steps.samples import (
    check_sample_count,
    read_samples,
    sample_places,
    training_fields,
    with_given_folds,
)
from ...steps.training_layer import is_unchecked, with_training_layer, with_training_rows
from .areas import SampleArea
from .formula import Formula


class Rival(NamedTuple):
    """A second model's ``probe`` of the same samples, and the ``target`` in its own terms."""

    probe: Probe
    target: np.ndarray


@dataclass(frozen=True)
class Inputs:
    """``model`` says in a few words what is being explained.

    ``clusters`` are the samples' independent units, and ``scope`` says how they were found.
    Without a ``region_map``, one is yet to be made. ``validation`` is that of a model trained here.
    """

    model: str
    probe: Probe
    target: Response | None
    region_map: RegionMap | None
    area: SampleArea
    clusters: Clusters | None = None
    scope: Sequence[str] = ()
    validation: str | None = None
    rival: Rival | None = None
    units: str = ""

    @property
    def subject(self) -> str:
        """A name for the layers."""
        if self.target:
            return self.target.name
        return (
            "The formula"
            if self.model.startswith("The formula")
            else self.model.removeprefix("Predicted ")
        )


def read_inputs(run: Run) -> Inputs:
    regions = run.optional_source("REGIONS")
    bands = run.inputs.bands
    partner = regions.crs if regions else bands[0].raster.crs if bands else None
    model = open_model(run, run.names("FEATURES")) if run.given("MODEL") else None
    source = open_targets(run, model, partner) if model else run.inputs.points("INPUT", partner)
    source.require_geometry()
    check_sample_count(source)
    if run.given("MODEL") and run.given("FORMULA"):
        raise InputError("MODEL and FORMULA are both given; give one of them.")
    size = run.optional_number("REGION_SIZE")
    if run.given("REGIONS") + run.given("DISSOLVE_FIELD") + (size is not None) > 1:
        raise InputError("Give only one of REGIONS, DISSOLVE_FIELD and REGION_SIZE.")
    if run.names("REGION_FIELD") and not (run.given("REGIONS") or run.given("DISSOLVE_FIELD")):
        raise InputError(
            "REGION_FIELD is a field of REGIONS; give that layer, or for polygon samples name the "
            "field as DISSOLVE_FIELD."
        )
    if size is not None and not 0 < size < 1e7:
        raise InputError("REGION_SIZE must be above 0 and below 10,000,000 metres, or empty.")
    if run.given("RIVAL") and (not run.given("TARGET") or run.choice("METRIC") == "shift"):
        raise InputError("A RIVAL is compared by its errors; give a TARGET, and no METRIC=shift.")
    if model is not None:
        return _with_model(run, source, with_training_layer(run, settled_model(run, model, source)))
    if run.given("FORMULA") and bands:
        raise InputError("A FORMULA reads only fields; use 'Sample raster values' first.")
    if run.given("FORMULA"):
        return _with_formula(run, source)
    if not (run.given("TARGET") and (run.names("FEATURES") or bands)):
        raise InputError(
            "Give a MODEL, a FORMULA, or a TARGET with FEATURES or COVARIATE_RASTERS to train on."
        )
    if run.given("CHECK_FIELD"):
        raise InputError("CHECK_FIELD needs the MODEL or FORMULA that made those predictions.")
    return _cross_fitted(run, source)


def _read_rows(
    run: Run, source: Source, fields: list[str], *, pixels: bool = False
) -> tuple[Rows, RegionMap | None]:
    """Read ``fields`` with those that parameters name, and find each sample's region.

    With ``pixels``, polygons may give a row for each of theirs.
    """
    regions = run.optional_source("REGIONS")
    field = run.fields("REGION_FIELD", regions) if regions else run.fields("DISSOLVE_FIELD", source)
    named = [
        f
        for name in ("TARGET", "CHECK_FIELD", "FOLD_FIELD", "GROUP_FIELD")
        for f in run.fields(name, source)
    ]
    rows = source.read([*fields, *named], run.task.part(0, 0.1))
    if not len(rows):
        raise InputError(f"Layer '{source.name}' is empty; at least 2 samples are needed.")
    rows = with_pixels(run, source, rows) if pixels else rows
    task = run.task.part(0.1, 0.15)
    if regions is None:
        return rows, dissolved_regions(source, field[0], rows.ids, task) if field else None
    return rows, regions_containing(regions, field[0] if field else None, source, rows.xy, task)


def _with_model(run: Run, source: Source, model: Model) -> Inputs:
    check_targets(run, source, model.features, model.space, model.monitors)
    reader = feature_reader(run, source, model.features)
    pixels = isinstance(model, LearnedModel) and reader.needs_locations
    rows, region_map = _read_rows(run, source, reader.fields, pixels=pixels)
    values, xy = reader.read(rows), locator(source, _space_of_places(model, source))(rows.xy)
    run.note(reader.notes())
    component = run.integer("COMPONENT")
    probe = model.probe(Places(values, xy), run.task.part(0.15, 0.2))
    output = [o for o in model.outputs() if o.role not in ("error", "bound")][component - 1]
    ours = []
    if run.given("CHECK_FIELD") and model.space is not None:
        ours = [model.predict(Places(values, xy), run.task.worker()).columns[output.name]]
    elif run.given("CHECK_FIELD") and isinstance(model, LearnedModel) and model.folds.scorers:
        # A prediction has the first, and HELD_OUT the second.
        ours = [model.estimate(values), predict_all(probe, run.task.worker())]
    threshold = getattr(model, "threshold", 0.5)
    inputs = _lined_up(run, source, rows, output.label, probe, region_map, ours, threshold)
    return replace(inputs, units=output.units)


def _space_of_places(model: Model, source: Source) -> Space | None:
    """A trained model needs places only to know its training rows by."""
    if not isinstance(model, LearnedModel):
        return model.space
    return model.known_by_place if is_known(source.crs) else None


def _rival(run: Run, source: Source, rows: Rows, target: Response | None) -> Rival | None:
    """Bind any RIVAL to the same rows. It may have other features, and other classes' order."""
    if not run.given("RIVAL") or target is None:
        return None
    model = with_training_rows(run, open_rival(run))
    reader = feature_reader(run, source, model.features)
    own = source.read(reader.fields, run.task.worker(), locate=False)
    position = {id_: row for row, id_ in enumerate(own.ids)}
    cells = {
        name: [column[position[id_]] for id_ in rows.ids] for name, column in own.cells.items()
    }
    values = reader.read(Rows(rows.ids, cells, rows.xy, []))
    xy = locator(source, _space_of_places(model, source))(rows.xy)
    with blame("The RIVAL"):
        probe = model.probe(Places(values, xy), run.task.worker())
        if probe.flattered:
            raise DataError(
                "it was trained on these very samples, so any gain would be false; give samples "
                "that neither model has seen."
            )
        positive = target.classes[1] if len(target.classes) == 2 and probe.numbered_classes else ""
        metric = run.choice("METRIC") if target.classes else "rmse"
        truth = response_for(
            probe.classes,
            probe.numbered_classes,
            target.name,
            rows.cells[target.name],
            run.value_rules(),
            positive,
            metric,
        )
    if len(truth.classes) != len(target.classes):
        raise InputError(
            f"The RIVAL does not predict '{target.name}' as the model does, as numbers or as the "
            "same classes; give one that was trained on that TARGET."
        )
    if is_unchecked(model):
        run.feedback.pushWarning(
            "The RIVAL's file does not say what it was trained on. Its gains hold only if it has "
            "not seen these samples; to have that checked, give its rows as TRAINING."
        )
    return Rival(replace(probe, classes=truth.classes), truth.values)


def _with_formula(run: Run, source: Source) -> Inputs:
    context = run.algorithm.createExpressionContext(run.parameters, run.context)
    formula = Formula(run.text("FORMULA"), source, context)
    rows, region_map = _read_rows(run, source, formula.fields)
    codes = [field for field in formula.fields if has_leading_zeros(rows.cells[field])]
    table, notes = read_table(
        source, rows, formula.fields, run.value_rules(), categorical=codes, task=run.task
    )
    run.note(notes)
    label = f"The formula {run.text('FORMULA')}"
    return _lined_up(run, source, rows, label, formula.probe(table, run.task), region_map)


def _lined_up(
    run: Run,
    source: Source,
    rows: Rows,
    label: str,
    probe: Probe,
    region_map: RegionMap | None,
    ours: Sequence[np.ndarray] = (),
    threshold: float = 0.5,
) -> Inputs:
    """Add the target in the model's terms, and hold the model against CHECK_FIELD.

    That must equal one of ``ours``, or else the probe's predictions.
    """
    own, target, rules = probe, None, run.value_rules()
    positive, task = run.text("POSITIVE_CLASS"), run.task.worker()
    with source.blame():
        for field in run.fields("TARGET", source):
            target = response_for(
                probe.classes,
                probe.numbered_classes,
                field,
                rows.cells[field],
                rules,
                positive,
                run.choice("METRIC"),
            )
            run.note(target.notes)
            if probe.numbered_classes and len(probe.classes) == 2 and not positive:
                check_class_order(predict_all(probe, task), target.values, target.classes)
            probe = replace(probe, classes=target.classes)
        for field in run.fields("CHECK_FIELD", source):
            numbered = own.numbered_classes and not holds_words(rows.cells[field])
            classes = own.classes if numbered else probe.classes
            check = partial(
                check_predictions,
                field,
                rows.cells[field],
                classes=classes,
                rules=rules,
                threshold=threshold,
            )
            run.note([_first_match(check, ours or [predict_all(probe, task)])])
    samples = located(
        *sample_places(run, source, rows), target.values if target else None, probe.table
    )
    validation = run.choice("VALIDATION")
    clusters = find_clusters(samples, validation, run.integer("FOLDS"), run.integer("SEED"))
    scope = (
        trust.clusters_found(clusters, samples.space, "samples")
        if clusters.spatial or clusters.grouped
        else []
    )
    area = SampleArea(source, samples.xy, samples.space)
    rival = _rival(run, source, rows, target)
    return Inputs(label, probe, target, region_map, area, clusters, scope, rival=rival)


def _first_match(check: Callable[[np.ndarray], str], candidates: Sequence[np.ndarray]) -> str:
    for predictions in candidates[1:]:
        with suppress(DataError):
            return check(predictions)
    return check(candidates[0])


def _cross_fitted(run: Run, source: Source) -> Inputs:
    fields, metric = training_fields(run, source), run.choice("METRIC")
    rows, region_map = _read_rows(run, source, fields, pixels=True)
    numbers = metric in ("rmse", "mae", "r2") and not holds_words(rows.cells[fields[-1]])
    samples = read_samples(run, source, rows, numbers=numbers)
    response = response_of(samples)
    choose_metric(metric, has_target=True, classes=len(response.classes))
    area = SampleArea(source, samples.xy, samples.space)
    if region_map is None and run.choice("VALIDATION") == "regions":
        region_map = area.regions(run, ~np.isnan(response.values), response)
    rival = _rival(run, source, rows, response)
    with source.blame():
        folds = _folds(run, source, rows, samples, region_map)
        del rows
        probe = cross_fit(samples, folds, seed=run.integer("SEED"), task=run.task.part(0.15, 0.6))
    label = f"Boosted trees that predict {response.name}"
    scope = trust.folds_chosen(folds, samples.space, "samples")
    return Inputs(
        label,
        probe,
        response,
        region_map,
        area,
        folds.clusters,
        scope,
        cross_validation(folds),
        rival,
    )


def _folds(
    run: Run, source: Source, rows: Rows, samples: Observations, region_map: RegionMap | None
) -> Folds:
    samples = with_given_folds(run, source, rows, samples)
    count, validation, seed = run.integer("FOLDS"), run.choice("VALIDATION"), run.integer("SEED")
    folds = make_folds(
        samples, validation, count, seed, regions=region_map.regions.codes if region_map else None
    )
    run.note(folds.notes)
    return folds


def read_settings(run: Run, probe: Probe) -> ImportanceSettings:
    features = run.names("FEATURES") if run.given("MODEL") or run.given("FORMULA") else []
    unused = [name for name in features if find_name(name, probe.names) is None]
    run.inputs.source("INPUT").find(unused, "named in FEATURES")
    run.note(f"The model does not use '{name}', so its importance is 0." for name in unused)
    return ImportanceSettings(
        metric=run.choice("METRIC"),
        repeats=run.integer("REPEATS"),
        min_samples=run.integer("MIN_SAMPLES"),
        seed=run.integer("SEED"),
        features=features,
        groups=parse_groups(run.text("GROUPS")),
        overall=run.outputs.wanted("REPORT"),
    )


def map_feature(run: Run, probe: Probe, settings: ImportanceSettings) -> str | None:
    if not run.given("MAP_FEATURE"):
        return None
    shuffled = list(what_to_shuffle(probe, settings)[0])
    position = find_name(name := run.text("MAP_FEATURE"), shuffled)
    if position is None:
        raise InputError(f"MAP_FEATURE is '{name}', but must be one of {listed(shuffled)}.")
    return shuffled[position]
