"""The ``simulate`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run


class Simulate(Algorithm):
    NAME = "simulate"
    TITLE = "Simulate a study"
    GROUP = "study"
    TAGS = (
        "example data",
        "synthetic",
        "cohort",
        "test",
        "tutorial",
        "sample data",
        "demo",
        "practice",
    )
    HELP = (
        "Makes monitors, a cohort and regions with known answers, to try every algorithm on.",
        "The monitors have pollutants p1 to p19 and covariates z1 to z10. The cohort has the "
        "same covariates, its true exposures, and the confounders age, race, income, education "
        "and smoking. It also has health outcomes: y1 depends on p1, y2 depends on p5 and p8, "
        "and y1_high says whether y1 is over 130.",
        "Each subject is followed for some years, fewer in the west, or until an event. The "
        "event's hazard ratio is 1.08 per standard deviation of the square root of p1. The "
        "number of visits in those years has a rate ratio of 1.1. The layer of addresses has the "
        "same subjects, as if they had moved house.",
        "The design follows the study of Jandarov and others (2017), with parameters of our own. "
        "Nothing in it describes a real place or person.",
    )

    def declare(self, add: Declare) -> None:
        help_ = "Whether 6 or 16 of the 19 pollutants can be predicted."
        add.choice("SCENARIO", "Predictable pollutants", help_, ("few", "most"))
        add.integer(
            "MONITORS", "Monitors", "Placed at random in a square of 1,000 km.", 300, least=10
        )
        add.integer("SUBJECTS", "Subjects", "Placed at random in the same square.", 7075, least=1)
        add.seed()
        add.sink("OUTPUT", "Simulated monitors", "With pollutants and covariates.", compat.POINTS)
        add.sink("COHORT", "Simulated cohort", "With exposures and endpoints.", compat.POINTS)
        help_ = "A row per address, with the subject's id, start, end and an event of its own."
        add.sink("ADDRESSES", "Simulated addresses", help_, compat.POINTS, default=False)
        add.sink("REGIONS", "Simulated regions", "Sixteen squares.", compat.POLYGONS)

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.health.simulation import simulate
        from .layers import write_places, write_squares

        study = simulate(
            run.choice("SCENARIO"), *map(run.integer, ("MONITORS", "SUBJECTS", "SEED"))
        )
        write_places(run, "OUTPUT", study.monitors, {}, run.task.part(0.1, 0.2))
        write_places(run, "COHORT", study.cohort, study.subjects, run.task.part(0.2, 0.6))
        homes = study.cohort.take(study.homes)
        write_places(run, "ADDRESSES", homes, study.addresses, run.task.part(0.6, 1))
        write_squares(run, "REGIONS")
        return {}
