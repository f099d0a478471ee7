"""Learned models: their skill and where they apply, their diagnoses, and their rivals."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from ...core.data.doubts import any_doubt
from ...core.data.observations import Observations, Places
from ...core.data.response import Response
from ...core.data.space import Space
from ...core.data.table import Feature, Table
from ...core.explain.regional import by_region, measure_importance
from ...core.explain.rival import with_gains
from ...core.explain.scoring import ImportanceSettings, Regions, Scoring
from ...core.models.learners.learning import Learner
from ...core.models.learners.model import LearnedModel
from ...core.models.learners.samples import labelled, response_of
from ...core.models.learners.training import LearnerFit, cross_fit, train_model, with_training
from ...core.runtime.blas import single_threaded
from ...core.validation.folds import make_folds
from ...core.validation.metrics import METRICS
from ..cases import CALIFORNIA, FOREST, data
from .common import Tables, columns, on_all_cores, table

DIAGNOSES = ("healthy", "easy", "missing driver", "over-reliant")
STUDIES = 60
SEEDS = 5
DRY = 100

_GLOBE = Space(True, "EPSG:4326", "m")


def _samples(
    frame: pd.DataFrame, features: list[str], target: Response, xy: list[str]
) -> Observations:
    features_table = Table(tuple(map(Feature, features)), frame[features].to_numpy(float))
    space = Space() if xy == ["x", "y"] else _GLOBE
    return labelled(features_table, target, frame[xy].to_numpy(float), space)


def splot() -> Observations:
    plots = pd.read_csv(data("splot/plots.csv"))
    target = Response("richness", plots.Species_richness.to_numpy(float))
    return _samples(plots, list(plots.columns[1:-2]), target, ["lon", "lat"])


def swiss_trees() -> Observations:
    plots = pd.read_csv(data("swiss_trees/plots.csv"))
    target = Response("occ", plots.occ.to_numpy(float), ("0", "1"))
    return _samples(plots, list(plots.columns[2:-1]), target, ["x", "y"])


def _california() -> Observations:
    blocks = pd.read_csv(data("california/housing.csv"))
    target = Response("value", blocks.median_house_value.to_numpy(float))
    return _samples(blocks, CALIFORNIA, target, ["longitude", "latitude"])


def _forest() -> Observations:
    plots = pd.read_csv(data("forested/forested_wa.csv"))
    target = Response("forested", (plots.forested == "Yes").to_numpy(float), ("No", "Yes"))
    return _samples(plots, FOREST, target, ["lon", "lat"])


def chile(names: tuple[str, ...]) -> np.ndarray:
    """Return (cells, features) for all of its land."""
    from osgeo import gdal

    gdal.UseExceptions()
    raster = gdal.Open(data("splot/chile.tif"))
    bands = [raster.GetRasterBand(k + 1) for k in range(raster.RasterCount)]
    by_name = {band.GetDescription(): band.ReadAsArray().ravel() for band in bands}
    cells = np.column_stack([by_name[name] for name in names]).astype(float)
    return cells[(cells != bands[0].GetNoDataValue()).all(axis=1)]


def reliable(model: LearnedModel, values: np.ndarray) -> np.ndarray:
    return ~any_doubt(model.predict(Places(values, values[:, :2])).doubts, len(values))


def published_rule(fit: LearnerFit, cells: np.ndarray) -> np.ndarray:
    """Mark what Meyer and Pebesma accept: by the nearest row, with our weights and folds."""
    rows = fit.unseen.samples.covariates.values
    weights = np.zeros(rows.shape[1])
    domain = fit.model.applicability and fit.model.applicability.domain
    for axis in domain.axes if domain else ():
        weights[axis.feature] = axis.weight
    scale = weights / rows.std(axis=0)
    folds = fit.folds.numbers
    distances = np.concatenate(
        [cKDTree(rows[folds != k] * scale).query(rows[folds == k] * scale)[0] for k in set(folds)]
    )
    lower, upper = np.quantile(distances, [0.25, 0.75])
    limit = min(upper + 1.5 * (upper - lower), distances.max())
    return cKDTree(rows * scale).query(cells * scale)[0] <= limit


def _xgboost(samples: Observations, model: LearnedModel) -> LearnedModel:
    import json

    from xgboost import XGBRegressor

    from ...core.models.foreign.xgboost_json import read_xgboost

    values = samples.covariates.values
    peer = XGBRegressor(n_estimators=100, max_depth=4, learning_rate=0.05, n_jobs=1)
    saved = peer.fit(values, response_of(samples).values).get_booster().save_raw("json")
    foreign = read_xgboost(json.loads(saved), [feature.name for feature in model.features])
    return with_training(foreign, values, samples.xy, samples.space)


def _chile() -> str:
    samples = splot()
    cells = chile(samples.covariates.names)
    rows = samples.covariates.values
    dry = cells[:, samples.covariates.names.index("bio_12")] < DRY
    outside = ((cells < rows.min(axis=0)) | (cells > rows.max(axis=0))).any(axis=1)
    lines = []
    for validation in ("auto", "random"):
        fit = train_model(samples, validation=validation)
        published = published_rule(fit, cells)
        masks = {"The published rule": published, "`trainmodel`": reliable(fit.model, cells)}
        if validation == "auto":
            masks["XGBoost with `TRAINING`"] = reliable(_xgboost(samples, fit.model), cells)
        for name, mask in masks.items():
            shares = (
                mask.mean(),
                mask[dry].mean(),
                outside[mask].mean(),
                np.mean(mask == published),
            )
            lines.append((f"`{validation}`", name, *(f"{share:.0%}" for share in shares)))
    header = ("Folds", "Rule", "Reliable", "Of the dry cells", "Of those reliable, out of range")
    return table((*header, "Agrees with the published"), lines)


def flagged_share(fit: LearnerFit) -> float:
    """Return that of the held-out rows."""
    rows = np.flatnonzero(fit.held_out)
    return float(any_doubt(fit.unseen.prediction(rows).doubts, len(rows)).mean())


@single_threaded()
def _skill(case: int) -> tuple[str, ...]:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    name, read = list(_CASES.items())[case]
    samples = read()
    samples = replace(samples, folds=make_folds(samples, count=5).numbers)
    fits = [train_model(samples, Learner(seed=seed)) for seed in range(SEEDS)]
    response = response_of(samples)
    metric = METRICS["auc" if response.classes else "r2"]
    scores = [fit.tested.score(metric) for fit in fits]

    values = np.nan_to_num(samples.covariates.values)
    theirs = np.empty(len(values))
    for fold in np.unique(fits[0].folds.numbers):
        held = fits[0].folds.numbers == fold
        if response.classes:
            forest = RandomForestClassifier(200, random_state=0).fit(
                values[~held], response.values[~held]
            )
            theirs[held] = forest.predict_proba(values[held])[:, 1]
        else:
            forest = RandomForestRegressor(200, max_features=1 / 3, random_state=0)
            theirs[held] = forest.fit(values[~held], response.values[~held]).predict(values[held])
    peer = metric.score_of(response.values, theirs)
    spread = f"{min(scores):.3f} to {max(scores):.3f}"
    flagged = np.mean([flagged_share(fit) for fit in fits])
    return name, f"{np.mean(scores):.3f}", spread, f"{peer:.3f}", f"{flagged:.1%}"


_CASES = {
    "California, R²": _california,
    "sPlot, R²": splot,
    "The forest case, AUC": _forest,
    "Swiss trees, AUC": swiss_trees,
}


@single_threaded()
def rare_class(seed: int) -> list[float]:
    """Return the sensitivity and specificity, and a balanced sample's relative mean chance."""
    samples = swiss_trees()
    tested = train_model(samples, Learner(seed=seed)).tested
    found = [float(np.mean(tested.classes[tested.target == k] == k)) for k in (1, 0)]
    truth = response_of(samples).values
    absences = np.random.default_rng(seed).permutation(np.flatnonzero(truth == 0))
    balanced = samples.take(np.append(np.flatnonzero(truth), absences[: int(truth.sum())]))
    model = train_model(balanced, Learner(seed=seed, prevalence=truth.mean())).model
    return [*found, float(model.estimate(samples.covariates.values).mean() / truth.mean())]


def _rare() -> str:
    found = np.array(on_all_cores(rare_class, range(10)))
    names = (
        "Sensitivity",
        "Specificity",
        "With `PREVALENCE`: the mean probability, over the truth",
    )
    rows = [
        (name, f"{own.mean():.2f}", f"{own.min():.2f} to {own.max():.2f}")
        for name, own in zip(names, found.T)
    ]
    return table(("", "Mean", "Over ten seeds"), rows)


def _planted(
    rng: np.random.Generator, zones: np.ndarray, x: np.ndarray, y: np.ndarray, *, classes: bool
) -> Observations:
    xy = np.column_stack([zones + rng.random(len(zones)), rng.random(len(zones))])
    target = Response("y", 1.0 * (y > 0), ("no", "yes")) if classes else Response("y", y)
    return labelled(columns(np.column_stack([x, xy[:, 0]])), target, xy, Space())


@single_threaded()
def diagnosed(seed: int, *, classes: bool = False) -> list[bool]:
    """Say whether each of four planted regions got its diagnosis, from a cross-fitted model."""
    rng = np.random.default_rng(seed)
    zones = np.arange(4).repeat(400)
    x = rng.normal(size=(len(zones), 13))
    x[:, 0] = np.exp(x[:, 0] / 2) - 1
    # Classes are easy where many features each say a little, and numbers where little varies.
    easy = x[:, 1:].sum(axis=1) * 0.8 if classes else 0.0 * zones
    signal = np.choose(zones, [4 * x[:, 0], easy, 0.0 * zones, 4 * x[:, 0]])
    noise = np.array([0.5, 0.5, 3, 4 if classes else 2.5])[zones] * rng.normal(size=len(zones))
    samples = _planted(rng, zones, x, signal + noise, classes=classes)
    probe = cross_fit(samples, make_folds(samples, "random", 5, seed), seed=seed)
    result = measure_importance(probe, response_of(samples).values, Regions(DIAGNOSES, zones))
    return [region.diagnosis == region.name for region in result.regions]


def _both_diagnosed(seed: int) -> list[list[bool]]:
    return [diagnosed(seed), diagnosed(seed, classes=True)]


def _diagnoses() -> str:
    shares = np.mean(on_all_cores(_both_diagnosed, range(STUDIES)), axis=0)
    rows = [(name, *(f"{s:.0%}" for s in own)) for name, own in zip(("Numbers", "Classes"), shares)]
    return table(("Target", *DIAGNOSES), rows)


@single_threaded()
def gains_claimed(seed: int) -> list[bool]:
    """Say in which of six regions a rival claims a gain. Its further feature acts in the first.

    Then the same for a rival whose further feature is noise.
    """
    rng = np.random.default_rng(seed)
    zones = np.arange(6).repeat(200)
    x = rng.normal(size=(len(zones), 4))
    y = np.exp(x[:, 0] / 2) + x[:, 2] * (zones == 0) + 0.5 * rng.standard_t(5, len(zones))
    samples = _planted(rng, zones, x, y, classes=False)
    regions = Regions(list("abcdef"), zones)
    settings = ImportanceSettings(repeats=2)

    def scoring(features: list[int], own_seed: int) -> Scoring:
        own = replace(samples, covariates=samples.covariates.keeping(features))
        model = train_model(own, Learner(seed=own_seed), validation="random").model
        return Scoring(model.probe(Places(own.covariates.values, own.xy)), y, zones >= 0, settings)

    first = scoring([0, 1, 4], 0)
    result = by_region(first, regions)
    rivals = (scoring([0, 1, further, 4], 1) for further in (2, 3))
    compared = (r for rival in rivals for r in with_gains(result, first, rival, regions).regions)
    return [bool(region.gain and region.gain.low > 0) for region in compared]


def _rivals() -> str:
    claims = np.array(on_all_cores(gains_claimed, range(STUDIES)))
    cases = {
        "The region where its further feature acts": claims[:, 0],
        "The other regions": claims[:, 1:6],
        "Any region, if that feature is noise": claims[:, 6:],
    }
    return table(
        ("Where", "A gain is claimed"), [(n, f"{own.mean():.1%}") for n, own in cases.items()]
    )


def tables() -> Tables:
    yield "chile", _chile()
    header = ("Case", "`trainmodel`", "Over five seeds", "A random forest", "Held-out rows flagged")
    yield "learned skill", table(header, on_all_cores(_skill, range(len(_CASES))))
    yield "rare class", _rare()
    yield "diagnoses", _diagnoses()
    yield "rivals", _rivals()
