"""Save and open MODEL, and hold it against the user's own predictions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...core.data.names import find_name
from ...core.data.observations import Places
from ...core.data.table import needed_names
from ...core.data.values.times import DateStyle
from ...core.decisions.variable import Variable
from ...core.explain.checking import check_predictions, predictions_to_check
from ...core.models.foreign.settling import settled
from ...core.models.mixtures.model import MixtureModel, asked_for
from ...core.models.model_file import load_model, save_model
from ...core.models.protocol import Model
from ...core.models.requests import requested
from ...core.models.timing import time_input, time_wanted, timed
from ...core.runtime.errors import listed
from ..framework import Run
from ..framework.hooks import Fitted, identity
from ..io.layers.source import Rows, Source
from ..reports import trust
from .captions import describe_outputs
from .prediction import feature_reader, locator


def open_model(run: Run, names: Sequence[str] | None = None) -> Model:
    order, words = (run.texts(name) if run.has(name) else [] for name in ("FEATURES", "READ_AS"))
    model = load_model(run.file("MODEL"), names or order, read_as=words)
    run.note(trust.cautions(model.verdict))
    model = at_time(run, model)
    describe_outputs(run, model, run.file("MODEL"))
    if run.has("COMPONENT"):
        return asked_for(model, component=run.integer("COMPONENT"))
    return asked_for(model, pollutants=run.has("POLLUTANTS") and run.flag("POLLUTANTS"))


def open_rival(run: Run) -> Model:
    """Open RIVAL, with the READ_AS and any time of the model itself."""
    model = load_model(run.file("RIVAL"), read_as=run.texts("READ_AS"))
    if isinstance(model, MixtureModel):
        model = asked_for(model, component=run.integer("COMPONENT"))
    return at_time(run, model) if time_input(model) else model


def at_time(run: Run, model: Model, *, by_field: bool = True) -> Model:
    """Apply any TIME or TIME_FIELD, and tell the ``run``, whose rasters may be by period.

    Unless ``by_field``, a TIME_FIELD is not about the places to predict at.
    """
    if run.has("TIME"):
        model = _with_time(run, model, by_field=by_field and run.has("TIME_FIELD"))
    run.time = time_input(model)
    return model


def _with_time(run: Run, model: Model, *, by_field: bool) -> Model:
    """A model of a single period needs neither TIME nor TIME_FIELD."""
    field = next(iter(run.names("TIME_FIELD")), None) if by_field else None
    time = run.text("TIME").strip() or None
    own = time_input(model)
    if own and not (field or time):
        if len(own.timeline) == 1:
            time = own.timeline.labels[0]
        elif not by_field:
            raise time_wanted(own.timeline, "set TIME")
    return timed(model, field, time, DateStyle(run.choice("DATE_ORDER")))


def with_requests(run: Run, model: Model) -> Model:
    """Add what :meth:`Declare.distribution` asks for, and tell what is known of the pollutants."""
    threshold, variable = run.optional_number("THRESHOLD"), run.text("VARIABLE").strip()
    errors = run.choice("ERRORS") if run.has("ERRORS") else "measurement"
    asked = requested(model, run.texts("QUANTILES"), threshold, variable, errors)
    _note_pollutants(run, model, getattr(asked, "shown", ()))
    return asked


def open_variable(run: Run, model: Model, default: str = "") -> Variable:
    """Apply VARIABLE, and name the outputs after it."""
    variable = Variable.of(model, run.text("VARIABLE").strip() or default)
    _note_pollutants(run, model, getattr(variable.model, "shown", ()))
    if isinstance(model, MixtureModel):
        run.outputs.subject = variable.output.subject
        run.outputs.verdict = trust.one_line(variable.judgement)
        run.feedback.pushInfo(f"The variable is {variable.output.subject}.")
    return variable


def _note_pollutants(run: Run, model: Model, shown: Sequence[int]) -> None:
    if not shown or not isinstance(model, MixtureModel):
        return
    if model.scale.transform.compositional:
        run.note(["Under TRANSFORM=clr, each pollutant is predicted as its share of their sum."])
    if poor := [model.pollutants[j] for j in shown if model.pollutant_verdict.why_unreliable(j)]:
        run.feedback.pushWarning(
            f"Validation showed no skill for {listed(poor)}; do not rely on those predictions."
        )


def write_model(run: Run, model: Any) -> None:
    run.task.at(1)
    layer = run.whole_layer("INPUT")
    run.fitted = Fitted(
        "",
        run.outputs.subject,
        model.space is not None,
        needed_names(model.features),
        identity(layer) if layer is not None else "",
        [identity(raster) for raster in run.inputs.layers("COVARIATE_RASTERS")],
    )
    if run.outputs.wanted("MODEL"):
        with run.outputs.file("MODEL") as path:
            save_model(model, path)


def settled_model(run: Run, model: Model, source: Source) -> Model:
    """Settle what the model's file leaves open, as far as CHECK_FIELD and the cells can."""
    questions = getattr(model, "questions", ())
    if not any(question.cells_settle or run.given("CHECK_FIELD") for question in questions):
        return model
    rows, rules = _rows(run, model, source), run.value_rules()

    def cells_of(name: str) -> list[Any]:
        position = find_name(name, list(rows.cells))
        return [] if position is None else list(rows.cells.values())[position]

    classes = getattr(model, "classes", ())
    checks = [
        partial(check_predictions, field, rows.cells[field], classes=classes, rules=rules)
        for field in run.fields("CHECK_FIELD", source)
    ]
    with source.blame():
        return settled(
            model,
            cells_of,
            lambda reading: feature_reader(run, source, reading.features).read(rows),
            next(iter(checks), None),
        )


def checked_model(run: Run, model: Model, source: Source) -> Model:
    """Also refuse a model that does not predict what CHECK_FIELD holds."""
    model = settled_model(run, model, source)
    for field in run.fields("CHECK_FIELD", source):
        rows = _rows(run, model, source)
        values = feature_reader(run, source, model.features).read(rows)
        ours, classes = predictions_to_check(
            model, Places(values, locator(source, model.space)(rows.xy))
        )
        with source.blame():
            run.note(
                [
                    check_predictions(
                        field,
                        rows.cells[field],
                        ours,
                        classes,
                        run.value_rules(),
                        getattr(model, "threshold", 0.5),
                    )
                ]
            )
    return model


def _rows(run: Run, model: Model, source: Source) -> Rows:
    fields = [
        *feature_reader(run, source, model.features).fields,
        *run.fields("CHECK_FIELD", source),
    ]
    return source.read(fields, run.task.worker())
