"""The ``nextsamples`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run


class NextSamples(Algorithm):
    NAME = "nextsamples"
    TITLE = "Where to sample next"
    GROUP = "decide"
    TAGS = (
        "sampling design",
        "monitoring network",
        "siting",
        "infill",
        "optimise",
        "delineation",
        "optimize",
        "soil",
        "contamination",
        "groundwater",
        "air quality",
        "threshold",
        "limit",
        "exceedance",
        "site investigation",
    )
    HELP = (
        "Ranks the sites where new samples would improve the map most.",
        "By default the sites are chosen to lower the map's error over the whole area. Give "
        "places with their population to lower it where people live instead. Give a threshold to "
        "learn where a limit is exceeded. You can give both.",
        "The sites are ranked: if you ask for ten and can afford five, take the first five. The "
        "report shows how much each further sample helps.",
        "Give candidates if you can sample only at certain places.",
    )

    def declare(self, add: Declare) -> None:
        add.model("A kriging or mixtures model.")
        add.integer("COUNT", "Number of new samples", "At most 500.", 10, least=1)
        help_ = "Where the map matters. By default the outline of the samples and any candidates."
        add.source("AREA", "Area of the map", help_, [compat.POLYGONS], optional=True)
        help_ = (
            "Where you can sample. If empty, the sites are chosen among the places that matter, "
            "or else anywhere in the area."
        )
        add.source("CANDIDATES", "Candidate sites", help_, [compat.TABLES], optional=True)
        help_ = "Such as homes or census tracts. The errors are then lowered at these."
        add.source("PLACES", "Places that matter", help_, [compat.TABLES], optional=True)
        help_ = "Such as each place's population. If empty, all places count alike."
        add.field("WEIGHT_FIELD", "Weight of a place", help_, of="PLACES", optional=True)
        add.covariate_rasters()
        help_ = (
            "A limit, such as a legal one. The sites then go where it is unclear whether the "
            "value is above it."
        )
        add.number("THRESHOLD", "Threshold", help_, signed=True)
        add.variable("If empty, all mixtures count together. With a threshold, you must name one.")
        add.time(by_field=False)
        add.advanced.coordinates(of="CANDIDATES")
        add.advanced.value_rules()
        help_ = (
            "The sites, with their rank. gain is the share of today's uncertainty that a site "
            "removes. error_left is the map's error once that site and those before it are "
            "measured."
        )
        add.sink("OUTPUT", "Next samples", help_, compat.POINTS)
        add.report("How much each further sample improves the map.")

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
