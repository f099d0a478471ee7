"""Cox regression of a large cohort, beside R's ``coxph``."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core.health.outcome import Outcome
from ..core.health.regression import regress
from ..core.health.simulation import simulate
from ..core.runtime.blas import single_threaded
from .harness import measured_process, row, rscript, run, scratch, timed, write_csv, write_points

ROWS, TERMS = 500_000, 20
_COXPH = """
d <- read.csv(commandArgs(TRUE)[1], colClasses = "numeric")
cat(system.time(fit <- coxph(Surv(years, event) ~ ., d))[["elapsed"]], sprintf("%.15g", coef(fit)))
"""


def main() -> None:
    study = simulate(subjects=ROWS)
    cohort, subjects = study.cohort, study.subjects
    others = {
        f"c{j}": c.round(3)
        for j, c in enumerate(np.random.default_rng(0).normal(size=(TERMS - 4, ROWS)))
    }
    fields = {"age": subjects["age"].round(1), **others}
    times = {name: subjects[name] * 1.0 for name in ("years", "event")}
    own = {f"p{j}": cohort.pollutants[:, j].round(3) for j in (0, 4, 7)}
    design = np.column_stack([np.ones(ROWS), *own.values(), *fields.values()])
    with single_threaded():
        outcome = Outcome("cox", "event", times["event"], exit=times["years"])
        fit_seconds, fit = timed(lambda: regress(design, outcome), 2)
    peer, *theirs = rscript("survival", _COXPH, write_csv("cox", **own, **fields, **times))
    result = (
        f"{fit_seconds:.1f} s against {peer:.1f} s; the coefficients differ by "
        f"{np.abs(fit.coefficients[1:] - theirs).max():.0e}"
    )
    row(
        "One Cox fit of 500,000 rows and 20 terms, against `coxph`",
        result,
        "no slower",
        fit_seconds <= peer,
    )

    def located(places: Any) -> dict[str, np.ndarray]:
        covariates = {f"z{j}": column for j, column in enumerate(places.covariates.T)}
        return {"x": places.xy[:, 0], "y": places.xy[:, 1], **covariates}

    pollutants = {f"p{j}": column for j, column in enumerate(study.monitors.pollutants.T)}
    monitors = write_points("cox_monitors", **located(study.monitors), **pollutants)
    covariates = ";".join(list(located(cohort))[2:])
    run(
        "fitmixtures",
        INPUT=monitors,
        FIELDS=";".join(pollutants),
        COVARIATES=covariates,
        MODEL=scratch("cox.json"),
    )
    layer = write_points("cox_cohort", **located(cohort), **fields, **times, **own)
    parameters = {
        "INPUT": layer,
        "ENDPOINT": "event",
        "FOLLOW_UP": "years",
        "CONFOUNDERS": ";".join(fields),
    }
    outputs = {"OUTPUT": scratch("cox_out.csv"), "REPORT": scratch("cox.html")}
    for name, exposures in (
        ("a mixtures model", {"MODEL": scratch("cox.json")}),
        ("own exposures", {"EXPOSURES": ";".join(own)}),
    ):
        seconds, peak = measured_process("healtheffects", **parameters, **outputs, **exposures)
        result = (
            f"{seconds:.0f} s and {peak:.1f} GB: {seconds / fit_seconds:.0f} of our fits, "
            f"{seconds / peer:.1f} of `coxph`'s"
        )
        row(
            f"The whole run, with {name}",
            result,
            "2 GB; 20 fits",
            peak < 2 and seconds < 20 * fit_seconds,
        )
