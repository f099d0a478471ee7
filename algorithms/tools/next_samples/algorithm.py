"""The ``nextsamples`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run


class NextSamples(Algorithm):
    NAME = "nextsamples"
    TITLE = "Where to sample next"
    GROUP = "decide"
    TAGS = ("sampling design", "monitoring network", "siting", "infill", "optimise", "delineation")
    HELP = (
        "Ranks the sites where new samples would improve the map most.",
        "By default they lower the error over the whole area. Give places with their people to "
        "improve the exposure of those people instead. Give a threshold to find more surely where "
        "it is passed. The two can be combined.",
        "The sites are chosen one after another, so the first five of ten are also the five to "
        "take. The report shows what each further sample buys.",
        "Give candidates if you can sample only at certain places.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A kriging or mixtures model.")
        add.integer("COUNT", "Number of new samples", "At most 500.", 10, least=1)
        help_ = "Where the map matters. By default the outline of the samples and any candidates."
        add.source("AREA", "Area of the map", help_, [compat.POLYGONS], optional=True)
        help_ = "Where you can sample. By default at any of the places, or anywhere in the area."
        add.source("CANDIDATES", "Candidate sites", help_, [compat.TABLES], optional=True)
        help_ = "Such as homes or census tracts. The errors are then lowered at these."
        add.source("PLACES", "Places that matter", help_, [compat.TABLES], optional=True)
        help_ = "Such as each place's population. If empty, all places count alike."
        add.field("WEIGHT_FIELD", "Weight of a place", help_, of="PLACES", optional=True)
        add.covariate_rasters()
        help_ = "A limit in the law, say. The sites then go where it is unclear if it is passed."
        add.number("THRESHOLD", "Threshold", help_, signed=True)
        add.variable("By default all mixtures together, but a threshold needs one.")
        add.time(by_field=False)
        add.advanced.coordinates(of="CANDIDATES")
        add.advanced.value_rules()
        help_ = (
            "Points with their rank; gain, the share of today's uncertainty that each takes away; "
            "and error_left, the map's error once it and those before it are measured."
        )
        add.sink("OUTPUT", "Next samples", help_, compat.POINTS)
        add.report("What each further sample buys.")

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.decisions.siting import check_count, next_sites
        from ...steps.model_files import open_model
        from .inputs import read_plan
        from .layer import write_sites
        from .report import methods, opening, siting_report

        count = run.integer("COUNT")
        check_count(count)
        plan = read_plan(run, open_model(run))
        with plan.candidates.blame():
            sites = next_sites(plan.goal, plan.candidates.places, count, run.task.part(0.2, 0.95))
        run.conclude(plan.notes(sites, count), opening(plan, sites))
        if run.outputs.wanted("OUTPUT"):
            write_sites(run, plan, sites)
        run.report(lambda: siting_report(plan, sites, run.notes), lambda: methods(plan, sites))
        return {}
