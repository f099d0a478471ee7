"""The ``healtheffects`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run
from ...steps.area_parameters import declare_places, declare_weight_raster


class HealthEffects(Algorithm):
    NAME = "healtheffects"
    TITLE = "Estimate health effects"
    GROUP = "study"
    TAGS = ("epidemiology", "cohort", "cox", "poisson", "hazard ratio", "odds ratio", "survival")
    HELP = (
        "Regresses a health endpoint on exposures: those that a model predicts, or your own.",
        "With a time of follow-up it is a Cox model, and with an offset a Poisson one. Otherwise "
        "it is logistic for an endpoint with two values, and else linear. With a row per address "
        "and their dates, a Cox model's exposures change with address and year. A polygon's "
        "exposure is its mean.",
        "Ordinary intervals ignore that neighbours share risks, and that predicted exposures have "
        "errors of their own. The intervals here allow for both, with the ordinary ones beside "
        "them.",
        "Subjects with a missing value are left out and counted. No address appears in the "
        "outputs.",
    )

    def declare(self, add: Declare) -> None:
        add.model(
            "A mixtures or kriging model. Leave it empty to use your own exposures.", optional=True
        )
        help_ = (
            "A row for each subject, address or area, with its place and the model's covariates."
        )
        add.source("INPUT", "Cohort or areas", help_, [compat.TABLES])
        help_ = "A measurement, a count, or two values such as Yes and No."
        add.field("ENDPOINT", "Endpoint", help_)
        help_ = "What to adjust for, such as age and smoking."
        add.field("CONFOUNDERS", "Confounders", help_, many=True, optional=True)
        add.categorical("Confounders that are codes")
        help_ = (
            "For a Cox model: the time to the event, or to when the subject was last seen. With "
            "late entry, it is that moment on the axis of START_FIELD, such as an age."
        )
        add.field("FOLLOW_UP", "Time of follow-up", help_, optional=True)
        help_ = "For counts: the population, person-time or expected cases, not their logarithm."
        add.field("OFFSET", "Offset", help_, optional=True)
        help_ = "Instead of a model: fields that hold the exposures."
        add.field("EXPOSURES", "Your own exposures", help_, many=True, optional=True)
        add.covariate_rasters()
        help_ = (
            "Such as 12 months. The exposure is the mean over that long: up to each moment in a "
            "Cox model with dates, and else up to a subject's last end or a row's time."
        )
        add.text("WINDOW", "Window of exposure", help_)
        add.text("LAG", "Lag", "Such as 1 year. The window ends that much earlier.")
        help_ = (
            "Effects are also given for so much more exposure, such as 10. One number, or one for "
            "each exposure, separated by semicolons."
        )
        add.text("INCREMENT", "Increment of exposure", help_)
        _declare_design(add.advanced)
        _declare_options(add.advanced)
        help_ = (
            "A row per term: its effect per unit and, for exposures, per interquartile range, with "
            "95% intervals. Unless linear, effects are logarithms, with ratios beside them."
        )
        add.sink("OUTPUT", "Effects", help_, compat.TABLES)
        help_ = "Each subject's exposures under each draw of the monitors, without places."
        add.sink("REPLICATES", "Replicates of the exposures", help_, compat.TABLES, default=False)
        add.report("Who was studied, the effects, their shape, and checks of the model.")
        add.result("JOINT_P", "p-value of all exposures together")
        add.result("MODIFIER_P", "p-value of the modifier")
        add.result("FAMILY", "The kind of regression", text=True)

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.health.effects import check_replicates, health_effects, read_increments
        from .inputs import read_study
        from .methods import methods
        from .report import health_report
        from .tables import write_effects, write_replicates
        from .timing import timing
        from .wording import opening

        check_replicates(replicates := run.integer("BOOTSTRAP"))
        inputs = read_study(run)
        stop = 0.6 if run.outputs.wanted("REPLICATES") else 0.97
        with inputs.source.blame():
            fit = health_effects(
                inputs.study,
                replicates=replicates,
                seed=run.integer("SEED"),
                curves=run.outputs.wanted("REPORT"),
                increments=read_increments(
                    run.texts("INCREMENT"), len(inputs.study.exposure.terms)
                ),
                task=run.task.part(0.3, stop),
            )
        when = timing(fit.study.cohort, run.time)
        first_lines = opening(fit, when)
        run.conclude(fit.notes, first_lines)
        write_effects(run, fit)
        write_replicates(run, inputs, run.task.part(stop, 0.97))
        areas = inputs.source.geometry_type == compat.POLYGON_GEOMETRY
        run.outputs.subject = fit.study.outcome.name
        run.report(
            lambda: health_report(fit, first_lines, inputs.choice, run.notes),
            lambda: methods(
                fit,
                when,
                areas=areas,
                weighted=run.given("WEIGHT_FIELD") or run.given("WEIGHT_RASTER"),
            ),
        )
        return {"JOINT_P": fit.joint_p, "MODIFIER_P": fit.modifier_p, "FAMILY": fit.family}


def _declare_design(add: Declare) -> None:
    help_ = "'auto' goes by the other parameters and the endpoint, and says what it chose."
    add.choice(
        "FAMILY", "Kind of regression", help_, ("auto", "linear", "logistic", "poisson", "cox")
    )
    help_ = "Gives an effect for each of its values, or thirds, and tests whether they differ."
    add.field("MODIFIER", "Effect modifier", help_, optional=True)
    help_ = "Each combination gets its own baseline hazard; in other families they are confounders."
    add.field("STRATA", "Strata", help_, many=True, optional=True)
    help_ = "Where a subject has several rows, such as one for each address."
    add.field("SUBJECT_FIELD", "Subject", help_, optional=True)
    help_ = (
        "A date, or a number such as an age. Beside FOLLOW_UP alone, a number: that of late entry."
    )
    add.field("START_FIELD", "Start of a row's time", help_, optional=True)
    help_ = "Likewise. In a Cox model, an event ends the first row that has it."
    add.field("END_FIELD", "End of a row's time", help_, optional=True)
    add.text("FROM", "Start of follow-up", "A date or a year, before which no row's time counts.")
    add.text("TO", "End of follow-up", "A date or a year, after which no row's time counts.")
    help_ = (
        "Subjects with the same value, such as a clinic, school or household, may share risk. "
        "That of neighbours is allowed for without this."
    )
    add.field("CLUSTER_FIELD", "Field of clusters", help_, optional=True)


def _declare_options(add: Declare) -> None:
    declare_places(add)
    declare_weight_raster(add)
    add.time()
    help_ = "Of the monitors. 0 gives only the ordinary intervals."
    add.integer("BOOTSTRAP", "Bootstrap replicates", help_, 200)
    help_ = (
        "The endpoint's value that is the event. It is needed unless the values plainly say, as 0 "
        "and 1, Yes and No, or died and survived do."
    )
    add.text("POSITIVE_CLASS", "Positive class", help_)
    add.seed()
    add.coordinates()
    add.value_rules()
