"""Read the samples, the regions and the model of ``regionalimportance``."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..core.errors import InputError
from ..core.model import Probe
from ..core.model_file import load_model
from ..core.target import Target, read_target
from . import importance_parameters as names
from .layers.columns import FeatureReader, learn_table
from .layers.formula import Formula
from .layers.regions import RegionMap, dissolved_regions, regions_containing
from .layers.source import Rows, Source
from .parameters import INPUT, MODEL
from .run import Run
from .targets import check_targets, locator

MOST_SAMPLES = 20_000_000


@dataclass(frozen=True)
class Inputs:
    """``model`` says in a few words what is being explained."""

    model: str
    probe: Probe
    target: Target | None
    region_map: RegionMap


def read_inputs(run: Run) -> Inputs:
    source = run.source(INPUT)
    source.require_geometry()
    if run.given(MODEL) and run.given(names.FORMULA):
        raise InputError("MODEL and FORMULA are both given; give one of them.")
    if run.given(names.REGIONS) == run.given(names.DISSOLVE_FIELD):
        raise InputError("Give either REGIONS, or for polygon samples a DISSOLVE_FIELD.")
    if source.count > MOST_SAMPLES:
        raise InputError(
            f"Layer '{source.name}' has {source.count:,} samples and the limit is "
            f"{MOST_SAMPLES:,}; use 'Random extract' first."
        )
    if run.given(MODEL):
        return _with_model(run, source)
    if run.given(names.FORMULA):
        return _with_formula(run, source)
    raise InputError("Give a MODEL or a FORMULA.")


def _read_samples(run: Run, source: Source, fields: list[str]) -> tuple[Rows, RegionMap]:
    """Read ``fields`` and the target, and find each sample's region."""
    regions = run.optional_source(names.REGIONS)
    field = (
        run.fields(names.REGION_FIELD, regions)
        if regions
        else run.fields(names.DISSOLVE_FIELD, source)
    )
    rows = source.read([*fields, *run.fields(names.TARGET, source)], run.task.part(0, 0.1))
    if not len(rows):
        raise InputError(f"Layer '{source.name}' is empty; at least 2 samples are needed.")
    task = run.task.part(0.1, 0.15)
    if regions is None:
        return rows, dissolved_regions(source, field[0], rows.ids, task)
    return rows, regions_containing(regions, field[0] if field else None, source, rows.xy, task)


def _read_target(run: Run, source: Source, rows: Rows) -> Target | None:
    if not run.given(names.TARGET):
        return None
    (field,) = run.fields(names.TARGET, source)
    numeric = run.choice(names.METRIC) in ("rmse", "mae", "r2")
    positive = run.text(names.POSITIVE_CLASS)
    with source.blame():
        target = read_target(field, rows.cells[field], run.value_rules(), positive=positive)
        if (
            numeric
            and target.classes
            and all(c.isdecimal() for c in target.classes)
            and not positive
        ):
            target = read_target(field, rows.cells[field], run.value_rules(), categorical=False)
        if len(target.classes) > 2:
            raise InputError(
                f"field '{field}' has {len(target.classes)} classes, but the model gives one "
                "number; choose a TARGET of numbers or of two classes."
            )
    run.note(target.notes)
    return target


def _with_model(run: Run, source: Source) -> Inputs:
    model = load_model(run.file(MODEL))
    check_targets(run, source, model.features, model.space, model.monitors)
    reader = FeatureReader(source, model.features, run.value_rules())
    rows, region_map = _read_samples(run, source, reader.fields)
    target = _read_target(run, source, rows)
    values, xy = reader.read(rows), locator(source, model.space)(rows.xy)
    run.note(reader.notes())
    component = run.integer(names.COMPONENT)
    probe = model.probe(values, xy, component=component, task=run.task.part(0.15, 0.2))
    label = [o.label for o in model.outputs() if o.role in ("score", "value")][component - 1]
    return Inputs(
        label, replace(probe, classes=target.classes if target else ()), target, region_map
    )


def _with_formula(run: Run, source: Source) -> Inputs:
    context = run.algorithm.createExpressionContext(run.parameters, run.context)
    formula = Formula(run.text(names.FORMULA), source, context)
    rows, region_map = _read_samples(run, source, formula.fields)
    target = _read_target(run, source, rows)
    table, notes = learn_table(source, rows, formula.fields, run.value_rules(), task=run.task)
    run.note(notes)
    probe = replace(formula.probe(table, run.task), classes=target.classes if target else ())
    return Inputs(f"The formula {run.text(names.FORMULA)}", probe, target, region_map)
