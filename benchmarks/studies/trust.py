"""Whether folds, verdicts, importance and health intervals can be trusted on clustered data."""

from __future__ import annotations

from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from ...core import fit_mixtures
from ...core.data.observations import Places
from ...core.data.response import Response
from ...core.health.effects import health_effects
from ...core.health.records import Records
from ...core.models.learners.boosting import boost
from ...core.models.mixtures.model import MixtureModel
from ...core.runtime.blas import single_threaded
from ...core.validation.metrics import METRICS
from ..cases import CALIFORNIA, EPA_CASE, EPA_OPTIONS, FOREST, data
from .clustered import claimed_and_true, importance_by_half, polygons
from .common import Tables, columns, exponential_root, health_study, on_all_cores, table

RUNS, STUDIES, SUBJECTS = 20, 200, 4000
RISKS = {
    "None shared": (0.0, 0),
    "10% of the variance, over 50 km": (0.1, 50_000),
    "10%, over 200 km": (0.1, 200_000),
    "5%, by state": (0.05, 0),
}


def tables() -> Tables:
    yield "polygons", _polygons_table()
    yield "map error", _error_table()
    yield "false alarms", _alarms_table()
    yield "boosting", _boosting_table()


def _polygon_run(effect: float, pixels: int, validation: str, seed: int) -> list[float]:
    samples = polygons(seed, effect, 160 if pixels > 1 else 1000, pixels)
    result = importance_by_half(samples, validation, seed)
    sure = np.array([[feature.low > 0 for feature in r.features] for r in result.regions])
    reliable = np.mean([region.reason is None for region in result.regions])
    return [result.score, sure[:, int(effect > 0) :].mean(), sure[:, 0].mean(), float(reliable)]


def _polygons_table() -> str:
    rows = []
    for name, effect, pixels in (
        ("Polygons, coin-toss classes", 0, 12),
        ("Polygons, one real feature", 2, 12),
        ("1,000 even samples, coin-toss classes", 0, 1),
        ("1,000 even samples, one real feature", 2, 1),
    ):
        for validation in ("auto", "random"):
            runs = on_all_cores(partial(_polygon_run, effect, pixels, validation), range(RUNS))
            auc, useless, real, reliable = np.mean(runs, axis=0)
            found = f"{real:.0%}" if effect else ""
            rows.append(
                (name, validation, f"{auc:.2f}", f"{useless:.0%}", found, f"{reliable:.0%}")
            )
    header = ("Samples", "Folds", "AUC", "Useless, but sure", "Real, and sure", "Reliable regions")
    return table(header, rows)


def _error_table() -> str:
    rows = []
    for kind in ("even", "plots", "mixed", "tracks"):
        for skewed in (False, True):
            runs = np.array(on_all_cores(partial(claimed_and_true, kind, skewed), range(RUNS)))
            auto, random, true = np.sqrt(np.mean(runs**2, axis=0))
            close = np.mean(np.abs(runs[:, 0] / runs[:, 2] - 1) <= 0.2)
            field = "lognormal" if skewed else "normal"
            rows.append((kind, field, f"{auto / true:.2f}", f"{close:.0%}", f"{random / true:.2f}"))
    return table(("Design", "Field", "`auto`", "Single runs within 20%", "`random`"), rows)


@cache
def _cohort() -> tuple[MixtureModel, Places, np.ndarray]:
    pollutants, covariates = (names.split(";") for names in EPA_CASE.values())
    monitors = pd.read_csv(data("epa_speciation/monitors.csv"))
    place = {"xy": ("lon", "lat"), "crs": "EPSG:4326"}
    model = fit_mixtures(monitors, pollutants, covariates=covariates, **place, **EPA_OPTIONS).model
    tracts = pd.read_csv(data("epa_speciation/tracts.csv")).dropna()
    tracts = tracts.sample(SUBJECTS, random_state=0)
    values = tracts[[feature.name for feature in model.features]].to_numpy(float)
    states = (tracts["geoid"] // 10**9).to_numpy()
    return model, Places(values, tracts[["lon", "lat"]].to_numpy()), states


@single_threaded()
def _alarms(name: str) -> tuple[str, ...]:
    (model, places, states), (share, reach) = _cohort(), RISKS[name]
    rng = np.random.default_rng(0)
    if reach:
        root = exponential_root(model.space.embed(places.xy), reach)
        shared = (root @ rng.normal(size=(SUBJECTS, STUDIES))).T
    else:
        shared = rng.normal(size=(STUDIES, states.max() + 1))[:, states]
    risks = np.sqrt(share) * shared + np.sqrt(1 - share) * rng.normal(size=shared.shape)
    cells = [name]
    for classes in ((), ("no", "yes")):
        found = []
        for seed, risk in enumerate(risks):
            endpoint = Response("y", (risk > 0.8) * 1.0 if classes else risk, classes)
            nothing = columns(places.xy[:, :0])
            fit = health_effects(
                health_study(model, places, Records(endpoint, nothing)), replicates=20, seed=seed
            )
            for e in fit.exposures:
                ratio = (e.interval.high - e.interval.low) / (e.naive.high - e.naive.low)
                found.append((e.naive.p < 0.05, e.interval.p < 0.05, ratio))
        naive, ours, width = np.mean(found, axis=0)
        cells += [f"{naive:.1%}", f"{ours:.1%}", f"{width:.2f}"]
    return tuple(cells)


def _alarms_table() -> str:
    header = ("Unexplained risk", "Linear: ordinary", "Ours", "Width")
    return table((*header, "Logistic: ordinary", "Ours", "Width"), on_all_cores(_alarms, RISKS))


@single_threaded()
def _boosted(case: str, rows: int | None, seed: int) -> tuple[float, float, int]:
    if classes := 2 * (case == "forest"):
        frame = pd.read_csv(data("forested/forested_wa.csv"))
        x, y = frame[FOREST].to_numpy(float), (frame["forested"] == "Yes").to_numpy(float)
    else:
        frame = pd.read_csv(data("california/housing.csv")).dropna()
        x, y = frame[CALIFORNIA].to_numpy(float), frame["median_house_value"].to_numpy(float)
    train, test = np.split(
        np.random.default_rng(seed).permutation(len(y)), [rows or len(y) * 7 // 10]
    )
    each = np.arange(len(train))
    ours = boost(columns(x[train]), y[train], classes, each, each % 5, seed).whole()
    peer = (RandomForestClassifier if classes else RandomForestRegressor)(random_state=seed)
    peer.fit(x[train], y[train])
    theirs = peer.predict_proba(x[test])[:, 1] if classes else peer.predict(x[test])
    score = partial(METRICS["auc" if classes else "r2"].score_of, y[test])
    return score(ours.margins(x[test])[:, 0]), score(theirs), len(ours.trees)


def _boosting_table() -> str:
    rows = []
    for case, measure in (("forest", "AUC"), ("california", "R²")):
        for count, seeds in ((500, 10), (None, 2)):
            runs = np.array(on_all_cores(partial(_boosted, case, count), range(seeds)))
            ours, theirs = (f"{score:.3f}" for score in runs[:, :2].mean(axis=0))
            size = str(count or "70% of all")
            rows.append((f"{case}, {measure}", size, ours, theirs, f"{runs[:, 2].min():.0f}"))
    return table(("Case", "Training rows", "Boosting", "Random forest", "Fewest trees"), rows)
