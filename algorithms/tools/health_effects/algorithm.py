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
    TAGS = (
        "epidemiology",
        "cohort",
        "cox",
        "poisson",
        "hazard ratio",
        "odds ratio",
        "survival",
        "mortality",
        "regression",
        "logistic",
        "relative risk",
        "exposure",
        "air pollution",
        "public health",
    )
    HELP = (
        "Estimates how a health outcome changes with exposure, from a cohort or from counts by "
        "area.",
        "The exposures are a model's predictions, or your own fields. The kind of regression "
        "follows from what you give: Cox with a time of follow-up, Poisson with an offset such "
        "as the population, logistic for an outcome (the endpoint) with two values, and "
        "otherwise linear. Give a row per address, with dates, and a Cox model follows each "
        "subject from address to address and year to year. A polygon's exposure is the mean over "
        "it.",
        "Ordinary intervals are often too narrow, because neighbours share risks and predicted "
        "exposures have errors. The intervals here allow for both. The ordinary ones are shown "
        "beside them.",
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
        help_ = "The health outcome: a measurement, a count, or two values such as Yes and No."
        add.field("ENDPOINT", "Endpoint", help_)
        help_ = "What to adjust for, such as age and smoking."
        add.field("CONFOUNDERS", "Confounders", help_, many=True, optional=True)
        add.categorical("Confounders that hold classes")
        help_ = (
            "For a Cox model: the time to the event, or to when the subject was last seen. If "
            "subjects enter late, use the same scale as the start field: with the age at entry "
            "there, give the age at exit here."
        )
        add.field("FOLLOW_UP", "Time of follow-up", help_, optional=True)
        help_ = "For counts: the population, person-time or expected cases, not their logarithm."
        add.field("OFFSET", "Offset", help_, optional=True)
        help_ = "Instead of a model: fields that hold the exposures."
        add.field("EXPOSURES", "Your own exposures", help_, many=True, optional=True)
        add.covariate_rasters()
        help_ = (
            "How long to average the exposure over, such as 12 months. In a Cox model with "
            "dates, the window moves along with time. Otherwise it ends with the subject's last "
            "row, or at the row's own time."
        )
        add.text("WINDOW", "Window of exposure", help_)
        add.text("LAG", "Lag", "Such as 1 year. The window ends that much earlier.")
        help_ = (
            "Also gives the effect of this much more exposure, such as 10. Give one number for "
            "all exposures, or one for each, separated by semicolons."
        )
        add.text("INCREMENT", "Increment of exposure", help_)
        _declare_design(add.advanced)
        _declare_options(add.advanced)
        help_ = (
            "A row per exposure and confounder, with its effect per unit and a 95% interval. "
            "Exposures also get their effect per interquartile range. Except in a linear model, "
            "an effect is the logarithm of a ratio, and the ratio is beside it."
        )
        add.sink("OUTPUT", "Effects", help_, compat.TABLES)
        help_ = (
            "For your own analysis, such as in R: each subject's exposures, predicted again from "
            "each random redraw of the samples. It holds no locations."
        )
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
    help_ = (
        "'auto' chooses from the endpoint and the other parameters, and the log says what it chose."
    )
    add.choice(
        "FAMILY", "Kind of regression", help_, ("auto", "linear", "logistic", "poisson", "cox")
    )
    help_ = (
        "A field such as sex or income. Each of its groups gets its own effect, with a test of "
        "whether they differ. A field of amounts is cut into thirds."
    )
    add.field("MODIFIER", "Effect modifier", help_, optional=True)
    help_ = (
        "In a Cox model, each combination of these fields gets its own baseline hazard. Other "
        "kinds of regression treat them as confounders."
    )
    add.field("STRATA", "Strata", help_, many=True, optional=True)
    help_ = (
        "The field that identifies a person. Give it if a subject has several rows, such as one "
        "for each address."
    )
    add.field("SUBJECT_FIELD", "Subject", help_, optional=True)
    help_ = (
        "A date, or a number such as an age. With a time of follow-up and no end field, it is "
        "the time of late entry, and must be a number."
    )
    add.field("START_FIELD", "Start of a row's time", help_, optional=True)
    help_ = (
        "A date or a number, like the start. In a Cox model, the event happens at the end of the "
        "first row that has it."
    )
    add.field("END_FIELD", "End of a row's time", help_, optional=True)
    add.text("FROM", "Start of follow-up", "A date or a year. Time before it is left out.")
    add.text("TO", "End of follow-up", "A date or a year. Time after it is left out.")
    help_ = (
        "A field such as clinic, school or household, whose members may share a risk. The risk "
        "that neighbours share is allowed for even without it."
    )
    add.field("CLUSTER_FIELD", "Field of clusters", help_, optional=True)


def _declare_options(add: Declare) -> None:
    declare_places(add)
    declare_weight_raster(add)
    add.time()
    help_ = (
        "How often the samples are redrawn at random, to measure the exposures' error. 0 gives "
        "only the ordinary intervals."
    )
    add.integer("BOOTSTRAP", "Bootstrap replicates", help_, 200)
    help_ = (
        "The value of the endpoint that means the event happened. You can leave it empty for "
        "plain pairs, such as 0 and 1, Yes and No, or died and survived."
    )
    add.text("POSITIVE_CLASS", "Positive class", help_)
    add.seed()
    add.coordinates()
    add.value_rules()
