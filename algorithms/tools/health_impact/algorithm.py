"""The ``healthimpact`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run


class HealthImpact(Algorithm):
    NAME = "healthimpact"
    TITLE = "Health impact"
    GROUP = "decide"
    TAGS = (
        "attributable",
        "burden of disease",
        "mortality",
        "deaths",
        "relative risk",
        "environmental justice",
        "disparity",
        "benmap",
        "airq",
        "health impact assessment",
        "census",
        "population",
        "air quality",
        "air pollution",
        "pm2.5",
        "public health",
    )
    HELP = (
        "Estimates how many cases an exposure causes, where, and among whom.",
        "Give places with their people, the rate of cases from all causes, and a relative risk "
        "from the literature. For deaths from PM2.5, say, that might be a rate of 0.009 a year, "
        "and a risk of 1.08 (1.06 to 1.09) for each 10 µg/m³.",
        "The intervals allow for the uncertainty of both the map and the relative risk.",
        "With areas, such as counties, the cases are added up in each. With fields that count the "
        "people of some groups, you also learn which groups are more exposed than others.",
        "To estimate a risk from a cohort of your own, use 'Estimate health effects'.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A kriging or mixtures model.")
        help_ = "Such as census tracts: points, polygons or a table, with the model's covariates."
        add.source("INPUT", "Places where people live", help_, [compat.TABLES])
        add.field(
            "WEIGHT_FIELD",
            "Number of people",
            "Count only those to whom the rate and the risk apply, such as adults over 30.",
        )
        help_ = "Cases per person, from all causes: 900 deaths among 100,000 people is 0.009."
        add.number("RATE", "Rate of cases", help_)
        add.field("RATE_FIELD", "Field of rates", "Instead of one rate for all.", optional=True)
        help_ = "Set it to 100000 if the rates are for each 100,000 people."
        add.integer("RATE_PER", "Rates are per this many people", help_, 1, least=1)
        help_ = "For each increment of exposure: 1.08 means 8% more cases."
        add.number("RISK", "Relative risk", help_, required=True)
        help_ = (
            "From the 95% interval of the relative risk. Without an interval, the risk is taken "
            "as certain."
        )
        add.number("RISK_LO", "Lower end of the risk", help_)
        add.number("RISK_HI", "Upper end of the risk", help_)
        help_ = (
            "The rise in exposure that the relative risk refers to, in the map's units: 10 for a "
            "risk per 10 µg/m³."
        )
        add.number("INCREMENT", "Increment", help_, 10, decimals=6)
        help_ = "Only exposure above this causes cases. It may be a guideline, or the background."
        add.number("COUNTERFACTUAL", "Level to compare with", help_, 0, signed=True, decimals=6)
        help_ = "Polygons to add up the cases in. Without them, each place gets its own."
        add.source("AREAS", "Areas", help_, [compat.POLYGONS], optional=True)
        help_ = (
            "Fields that each count the people of one group, such as those in poverty. Groups "
            "may overlap."
        )
        add.field("GROUP_FIELDS", "People by group", help_, many=True, optional=True)
        add.covariate_rasters()
        add.variable("Choose the one that the relative risk refers to.")
        add.time()
        more = add.advanced
        more.errors("A place's exposure is", default="surface")
        more.coordinates()
        more.seed()
        more.value_rules()
        help_ = (
            "The areas, or else the places, with cases, cases_lo and cases_hi; then per_100k, "
            "exposure, people, reliable and reason."
        )
        add.sink("OUTPUT", "Attributable cases", help_, compat.ANY_GEOMETRY)
        help_ = (
            "A row for everyone and one for each group, with the exposure, its difference from "
            "everyone's, and cases."
        )
        add.sink("GROUPS", "Exposure by group", help_, compat.TABLES)
        add.report("The total, where its uncertainty comes from, and how the groups compare.")
        add.result("CASES", "Attributable cases in all")
        add.result("CASES_LO", "Lower end of their 95% interval")
        add.result("CASES_HI", "Upper end of their 95% interval")

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.decisions.impact import assess
        from ...steps.model_files import open_model, open_variable
        from .inputs import read_study
        from .layers import write_cases, write_groups
        from .report import impact_report, methods, opening, slips

        study = read_study(run, open_variable(run, open_model(run)))
        with study.layer.source.blame():
            impact = assess(
                study.variable,
                study.population,
                study.risk,
                run.integer("SEED"),
                run.task.part(0.15, 0.8),
                noise=study.noise,
            )
        run.conclude([], opening(study, impact))
        for line in slips(impact):
            run.feedback.pushWarning(line)
        if run.outputs.wanted("OUTPUT"):
            write_cases(run, study, impact, run.task.part(0.8, 1))
        write_groups(run, study, impact)
        run.report(lambda: impact_report(study, impact, run.notes), lambda: methods(study, impact))
        return dict(zip(("CASES", "CASES_LO", "CASES_HI"), map(float, impact.total)))
