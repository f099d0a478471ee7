"""Whether each family's intervals hold under shared risk, and what the joint test finds."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.special import expit

from ...core.data.observations import Observations, Places
from ...core.data.response import Response
from ...core.data.space import Space
from ...core.health.effects import health_effects
from ...core.health.records import Records
from ...core.health.simulation import effect_of, simulate
from ...core.models.kriging.estimator import KrigingEstimator
from ...core.models.kriging.settings import KrigingSettings
from ...core.models.mixtures.fit import fit_mixtures
from ...core.models.mixtures.settings import MixtureSettings
from ...core.runtime.blas import single_threaded
from .common import Tables, columns, health_study, on_all_cores, table, wavy_field
from .simulated_study import confounder_table

STUDIES, MONITORS, SUBJECTS, JOINT_STUDIES = 200, 150, 4000, 100
EFFECT = np.log(1.08)
FAMILIES = ("linear", "logistic", "poisson", "cox")


@single_threaded()
def _covered(seed: int) -> np.ndarray:
    """Return, for each family, the estimate and whether our and the ordinary interval cover."""
    rng = np.random.default_rng(seed)
    xy = rng.random((MONITORS + SUBJECTS, 2))
    xy[::2] = rng.random((30, 2))[rng.integers(30, size=len(xy[::2]))] + rng.normal(
        0, 0.02, xy[::2].shape
    )
    z, noise = rng.normal(size=(2, len(xy)))
    truth = 2 * np.exp(0.4 * wavy_field(rng, xy, 0.2) + 0.1 * z + 0.5 * xy[:, 0])
    measured, own = truth * np.exp(0.1 * noise - 0.005), slice(MONITORS, None)
    monitors = Observations(
        xy[:MONITORS], Space(), columns(measured[:MONITORS, None]), columns(z[:MONITORS, None])
    )
    model = KrigingEstimator(KrigingSettings()).fit(monitors)
    age, limit = rng.normal(size=SUBJECTS), 2 + 8 * np.clip(xy[own, 0], 0, 1)
    risk = EFFECT * (truth[own] - truth.mean()) + 0.3 * age + 0.25 * wavy_field(rng, xy[own], 0.04)
    until = rng.exponential(size=SUBJECTS) / (0.05 * np.exp(risk))
    endpoints = {
        "linear": (risk + 0.75 * rng.normal(size=SUBJECTS), {}),
        "logistic": (1.0 * (rng.random(SUBJECTS) < expit(risk - 1)), {}),
        "poisson": (
            1.0 * rng.poisson(0.2 * limit * np.exp(risk) * rng.gamma(4, 0.25, SUBJECTS)),
            {"offset": limit},
        ),
        "cox": (1.0 * (until < limit), {"follow_up": np.minimum(until, limit)}),
    }
    found = []
    for family, (values, more) in (*endpoints.items(), ("logistic", (endpoints["cox"][0], {}))):
        tables = {name: columns(column[:, None], name) for name, column in more.items()}
        records = Records(Response("y", values), columns(age[:, None]), **tables)  # type: ignore[arg-type]
        study = health_study(model, Places(z[own, None], xy[own]), records, family)
        (e,) = health_effects(study, replicates=40, seed=seed).exposures
        found.append([e.estimate, *(i.low <= EFFECT <= i.high for i in (e.interval, e.naive))])
    return np.array(found)


@single_threaded()
def _joint(scenario: str, seed: int) -> list[list[float]]:
    """Return, for each rule, how often the joint test finds y2, and finds it without its causes."""
    study, rng = simulate(scenario, seed=seed), np.random.default_rng([seed, 1])
    monitors, cohort, confounders = study.monitors, study.cohort, confounder_table(study)
    rows = Observations(
        monitors.xy, Space(), columns(monitors.pollutants, "p"), columns(monitors.covariates)
    )
    effect, found = effect_of("y2", cohort.latent), []
    endpoints = [study.subjects["y2"], *(effect + rng.normal(0, 10, (4, len(effect))))]
    for rule in ("balanced", "pollutants"):
        model = fit_mixtures(rows, MixtureSettings(sparsity=rule, folds=5)).model
        study_of = partial(health_study, model, Places(cohort.covariates, cohort.xy))
        fits = [
            [
                health_effects(
                    study_of(Records(Response("y", y - less), confounders)), replicates=20
                )
                for y in endpoints
            ]
            for less in (0, effect)
        ]
        found.append([float(np.mean([fit.joint_p < 0.05 for fit in own])) for own in fits])
    return found


def tables() -> Tables:
    runs = np.array(on_all_cores(_covered, range(STUDIES))).mean(axis=0)
    names = (*(name.capitalize() for name in FAMILIES), "Logistic, on the Cox events")
    rows = [
        (name, f"{np.exp(mean):.3f}", f"{ours:.1%}", f"{plain:.1%}")
        for name, (mean, ours, plain) in zip(names, runs)
    ]
    yield (
        "families",
        table(("Family", "exp of the mean estimate", "Our intervals cover", "Ordinary ones"), rows),
    )
    rows = []
    for scenario in ("few", "most"):
        shares = np.mean(on_all_cores(partial(_joint, scenario), range(JOINT_STUDIES // 2)), axis=0)
        rows += [
            (scenario, f"`{rule}`", f"{a:.1%}", f"{b:.1%}")
            for rule, (a, b) in zip(("balanced", "pollutants"), shares)
        ]
    yield "joint", table(("Predictable pollutants", "Rule", "Finds `y2`", "False alarms"), rows)
