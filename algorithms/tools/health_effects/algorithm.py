"""The ``healtheffects`` algorithm."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ....core.runtime.errors import InputError
from ... import compat
from ...framework import Algorithm, Declare, Run

if TYPE_CHECKING:
    from ....core.health.effects import HealthFit


class HealthEffects(Algorithm):
    NAME = "healtheffects"
    TITLE = "Estimate health effects"
    GROUP = "study"
    TAGS = ("epidemiology", "cohort", "regression", "odds ratio", "bootstrap", "measurement error")
    HELP = (
        "Regresses a health endpoint on the exposures that a model predicts for a cohort.",
        "The regression is linear, or logistic for an endpoint with two values. Ordinary intervals "
        "ignore that neighbours share risks, and that predicted exposures have errors of their "
        "own. The intervals here allow for both, with the ordinary ones beside them.",
        "Subjects with a missing value are left out and counted. No subject or address appears "
        "in the outputs.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A mixtures or kriging model.")
        help_ = "A point, polygon or row with coordinates for each subject, and the covariates."
        add.source("INPUT", "Cohort", help_, [compat.TABLES])
        add.field("ENDPOINT", "Endpoint", "A measurement, or two values such as Yes and No.")
        help_ = "What to adjust for, such as age and smoking."
        add.field("CONFOUNDERS", "Confounders", help_, many=True, optional=True)
        add.categorical("Confounders that are codes")
        add.covariate_rasters()
        more = add.advanced
        help_ = (
            "Subjects with the same value, such as a clinic, school or household, may share risk. "
            "That of neighbours is allowed for without this."
        )
        more.field("CLUSTER_FIELD", "Field of clusters", help_, optional=True)
        more.integer(
            "BOOTSTRAP",
            "Bootstrap replicates",
            "Of the monitors. 0 gives only the ordinary intervals.",
            200,
        )
        more.time()
        more.positive_class()
        more.seed()
        more.coordinates()
        more.value_rules()
        help_ = (
            "A row per term: its effect per unit and, for exposures, per interquartile range, with "
            "95% intervals. A logistic effect is in log-odds, with odds ratios beside it."
        )
        add.sink("OUTPUT", "Effects", help_, compat.TABLES)
        add.report("A forest plot of the exposures' effects.")

    def execute(self, run: Run) -> dict[str, Any]:
        from .report import health_report, verdict

        fit, confounders = _fit(run)
        run.conclude(fit.notes, verdict(fit))
        _write_effects(run, fit)
        run.outputs.report("REPORT", lambda: health_report(fit, confounders, run.notes))
        return {}


def _fit(run: Run) -> tuple[HealthFit, list[str]]:
    from ....core.data.observations import Places
    from ....core.data.response import read_response
    from ....core.health.effects import health_effects
    from ....core.models.model_file import load_model
    from ....core.models.spatial import SpatialModel
    from ...steps.columns import check_among, group_numbers, read_table
    from ...steps.model_files import at_time
    from ...steps.prediction import check_targets, feature_reader, locator, open_targets
    from ...steps.samples import check_sample_count

    model = at_time(run, load_model(run.file("MODEL")))
    source = open_targets(run, model)
    if not isinstance(model, SpatialModel):
        raise InputError("MODEL has no monitors to resample; give a mixtures or kriging model.")
    (name,), confounders, codes = (
        run.fields(p, source) for p in ("ENDPOINT", "CONFOUNDERS", "CATEGORICAL")
    )
    if name in confounders:
        raise InputError(f"Field '{name}' is the ENDPOINT; take it out of CONFOUNDERS.")
    check_among(codes, "CATEGORICAL", [*confounders, name], "CONFOUNDERS")
    check_sample_count(source)
    check_targets(run, source, model.features, model.space, model.monitors)
    reader, rules = feature_reader(run, source, model.features), run.value_rules()
    fields = [*reader.fields, name, *confounders, *run.fields("CLUSTER_FIELD", source)]
    rows = source.read(fields, run.task.part(0, 0.1))
    table, notes = read_table(source, rows, confounders, rules, categorical=codes, task=run.task)
    with source.blame():
        classes, positive = name in codes or None, run.text("POSITIVE_CLASS")
        endpoint = read_response(
            name, rows.cells[name], rules, categorical=classes, positive=positive, most_classes=2
        )
        places = Places(reader.read(rows), locator(source, model.space)(rows.xy))
        run.note(endpoint.notes + notes + reader.notes())
        fit = health_effects(
            model,
            places,
            endpoint,
            table,
            clusters=group_numbers(run, source, rows, "CLUSTER_FIELD"),
            replicates=run.integer("BOOTSTRAP"),
            seed=run.integer("SEED"),
            task=run.task.part(0.1, 0.97),
        )
    return fit, confounders


def _write_effects(run: Run, fit: HealthFit) -> None:
    import numpy as np

    from ...io.outputs.layout import Column
    from ...io.outputs.sink import RELIABILITY

    parts = {
        "se": "standard error",
        "lo": "95% interval, lower end",
        "hi": "95% interval, upper end",
        "p": "p-value",
    }
    columns = [
        Column("term", "Term", str),
        Column("estimate", "Log-odds per unit" if fit.logistic else "Effect per unit"),
        *(Column(name, label.capitalize()) for name, label in parts.items()),
        *(Column(f"{name}_naive", f"Ordinary {label}") for name, label in parts.items()),
        Column("iqr", "Interquartile range of the exposure"),
        Column("est_iqr", "Effect per interquartile range"),
        *(Column(f"{name}_iqr", parts[name]) for name in ("lo", "hi")),
        Column("or_unit", "Odds ratio per unit"),
        Column("or_iqr", "Odds ratio per interquartile range"),
        Column("label", "Leading pollutants", str),
        *RELIABILITY,
    ]
    rows = []
    for e in fit.effects:
        per_iqr = np.array([e.estimate, e.interval.low, e.interval.high]) * e.iqr
        odds = np.exp(np.minimum([e.estimate, per_iqr[0]], 700)) if fit.logistic else [None, None]
        effects = [e.estimate, *e.interval, *e.naive, e.iqr, *per_iqr, *odds]
        rows.append([e.term, *effects, e.label, e.reason is None, e.reason])
    run.outputs.table("OUTPUT", columns, rows)
