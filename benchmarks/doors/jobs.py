"""A job for each algorithm, on its defaults, at a small and a large size."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from ... import core
from ..cases import THREADS
from ..harness import run, scratch
from . import peers, region
from .region import COVARIATES, CRS, POLLUTANTS

Work = Callable[[], object]

_LISTED = ";".join(COVARIATES)
_XY = ("x", "y")
_MONITORS = 400
_FIT_OUTPUTS = {"MODEL": "json", "OUTPUT": "gpkg", "REPORT": "html"}


@dataclass(frozen=True)
class Job:
    """``outputs`` has each destination's suffix. ``python`` is the same work on data frames."""

    size: str
    inputs: dict[str, Any]
    outputs: dict[str, str]
    python: Work | None = None
    peer: tuple[str, Work] | None = None


@cache
def _samples(count: int) -> str:
    return region.as_layer(f"samples{count}", region.samples(count))


@cache
def _people(count: int) -> str:
    return region.as_layer(f"people{count}", region.people(count))


@cache
def _model(kind: str) -> str:
    """Fit a model for other jobs to apply: with covariates, ``plain``, ``yearly`` or of trees."""
    path = scratch(f"{kind}.json")
    if kind == "trees":
        run("trainmodel", INPUT=_samples(3000), TARGET="pm", FEATURES=_LISTED, MODEL=path)
        return path
    given = {"INPUT": _samples(_MONITORS), "COVARIATES": None if kind == "plain" else _LISTED}
    if kind == "yearly":
        given.update(INPUT=region.as_layer("yearly", region.yearly(150)), TIME_FIELD="year")
    run("kriging", **given, FIELD="pm", MODEL=path)
    return path


def annualaverages(large: bool) -> Job:
    table = region.daily(450 if large else 10)
    path = region.as_csv(f"daily{large}", table)
    fields = {"SITE_FIELDS": "id", "DATE_FIELD": "date", "VALUE_FIELDS": "value"}
    inputs = {"INPUT": path, **fields, "POLLUTANT_FIELD": "pollutant", "CRS": CRS}
    peer = "pandas", partial(peers.annual_means, path)
    return Job(f"{len(table):,} rows", inputs, {"OUTPUT": "gpkg"}, peer=peer)


def buffercovariates(large: bool) -> Job:
    count = 100_000 if large else 1000
    sources = {"RASTERS": [region.covariate_raster(1000)], "POINTS": [_samples(3000)]}
    inputs = {"INPUT": _people(count), "RADII": "500;2000", **sources}
    return Job(f"{count:,} places", inputs, {"OUTPUT": "gpkg"})


def kriging(large: bool) -> Job:
    count = 1500 if large else 150
    table = region.samples(count)
    return Job(
        f"{count:,} monitors",
        {"INPUT": _samples(count), "FIELD": "pm", "COVARIATES": _LISTED},
        _FIT_OUTPUTS,
        partial(_fit, core.fit_kriging, table, "pm"),
        ("one fit by scikit-learn", partial(peers.fit_process, table)),
    )


def _fit(function: Callable[..., object], table: Any, fields: Any) -> object:
    return function(table, fields, xy=_XY, crs=CRS, covariates=COVARIATES, threads=THREADS)


def _of_mixtures(large: bool, function: Callable[..., object], outputs: dict[str, str]) -> Job:
    count = 600 if large else 100
    inputs = {"INPUT": _samples(count), "FIELDS": ";".join(POLLUTANTS), "COVARIATES": _LISTED}
    python = partial(_fit, function, region.samples(count), POLLUTANTS)
    return Job(f"{count:,} monitors", {**inputs, "COMPONENTS": 3}, outputs, python)


def makemap(large: bool) -> Job:
    count = 1500 if large else 150
    outputs = {"OUTPUT": "tif", "CONTOURS": "gpkg", "PAGE": "pdf", "REPORT": "html"}
    return Job(f"{count:,} samples", {"INPUT": _samples(count), "FIELD": "pm"}, outputs)


def fitmixtures(large: bool) -> Job:
    return _of_mixtures(large, core.fit_mixtures, _FIT_OUTPUTS)


def comparemethods(large: bool) -> Job:
    return _of_mixtures(large, core.compare_methods, {"METRICS": "gpkg", "REPORT": "html"})


def trainmodel(large: bool) -> Job:
    count = 50_000 if large else 1000
    inputs = {"INPUT": _samples(count), "TARGET": "pm", "FEATURES": _LISTED}
    outputs = {"MODEL": "json", "HELD_OUT": "gpkg", "REPORT": "html"}
    peer = "scikit-learn's boosting", partial(peers.train_by_folds, region.samples(count))
    return Job(f"{count:,} samples", inputs, outputs, peer=peer)


def predictpoints(large: bool) -> Job:
    count = 300_000 if large else 1000
    table = region.people(count)
    return Job(
        f"{count:,} places",
        {"MODEL": _model("covariates"), "INPUT": _people(count)},
        {"OUTPUT": "gpkg"},
        lambda: core.predict(core.load_model(_model("covariates")), table, xy=_XY),
    )


def predictraster(large: bool) -> Job:
    across = 1000 if large else 100
    table = region.cells(across)
    return Job(
        f"{across**2:,} cells",
        {"MODEL": _model("covariates"), "COVARIATE_RASTERS": [region.covariate_raster(across)]},
        {"OUTPUT": "tif", "UNRELIABLE": "gpkg"},
        lambda: core.predict(core.load_model(_model("covariates")), table, xy=_XY),
        ("scikit-learn", partial(peers.predict_process, region.samples(_MONITORS), table)),
    )


def simulatemaps(large: bool) -> Job:
    across = 500 if large else 100
    inputs = {"MODEL": _model("covariates"), "COVARIATE_RASTERS": [region.covariate_raster(across)]}
    return Job(f"100 draws of {across**2:,} cells", inputs, {"OUTPUT": "tif"})


def areameans(large: bool) -> Job:
    across = 60 if large else 6
    inputs = {"MODEL": _model("plain"), "INPUT": region.districts(across)}
    return Job(f"{across**2:,} areas", inputs, {"OUTPUT": "gpkg"})


def exposurehistory(large: bool) -> Job:
    count = 300_000 if large else 1000
    fields = {"SUBJECT_FIELD": "subject", "START_FIELD": "start", "END_FIELD": "end"}
    inputs = {"MODEL": _model("yearly"), "INPUT": _people(count), **fields}
    return Job(f"{count:,} addresses", inputs, {"OUTPUT": "gpkg"})


def explainpoints(large: bool) -> Job:
    count = 100_000 if large else 1000
    inputs = {"MODEL": _model("trees"), "INPUT": _people(count)}
    return Job(f"{count:,} places", inputs, {"OUTPUT": "gpkg"})


def regionalimportance(large: bool) -> Job:
    count = 50_000 if large else 1000
    table = region.samples(count)
    corner = (table[["x", "y"]] - region.CORNER) // (region.SIDE / 4)
    districts = corner["x"] * 4 + corner["y"]
    inputs = {"MODEL": _model("trees"), "INPUT": _samples(count), "TARGET": "pm"}

    def python() -> object:
        model = core.load_model(_model("trees"))
        return core.regional_importance(model, table, districts, "pm", threads=THREADS)

    return Job(
        f"{count:,} samples",
        {**inputs, "REGIONS": region.districts(4)},
        {"OUTPUT": "gpkg", "DIAGNOSIS": "gpkg", "REPORT": "html"},
        python,
        ("scikit-learn", peers.importance_by_region(region.samples(3000), table, districts)),
    )


def healtheffects(large: bool) -> Job:
    count = 100_000 if large else 1000
    cohort = region.as_layer(f"cohort{count}", region.people(count).drop(columns="subject"))
    inputs = {"MODEL": _model("covariates"), "INPUT": cohort, "ENDPOINT": "pressure"}
    outputs = {"OUTPUT": "gpkg", "REPORT": "html"}
    return Job(f"{count:,} subjects", {**inputs, "CONFOUNDERS": "age"}, outputs)


def healthimpact(large: bool) -> Job:
    count = 100_000 if large else 1000
    risk = {"RATE": 0.009, "RISK": 1.08, "RISK_LO": 1.06, "RISK_HI": 1.09}
    inputs = {"MODEL": _model("covariates"), "INPUT": _people(count), "WEIGHT_FIELD": "people"}
    return Job(f"{count:,} places", {**inputs, **risk}, {"OUTPUT": "gpkg", "REPORT": "html"})


def nextsamples(large: bool) -> Job:
    count = 100_000 if large else 1000
    inputs = {"MODEL": _model("covariates"), "CANDIDATES": _people(count)}
    return Job(f"{count:,} candidates", inputs, {"OUTPUT": "gpkg", "REPORT": "html"})


def simulate(large: bool) -> Job:
    count = 100_000 if large else 1000
    outputs = {"OUTPUT": "gpkg", "COHORT": "gpkg"}
    return Job(f"{count:,} subjects", {"SUBJECTS": count}, outputs)


def printmap(large: bool) -> Job:
    count = 100_000 if large else 1000
    layer = scratch(f"to_print{count}.gpkg")
    run("predictpoints", MODEL=_model("covariates"), INPUT=_people(count), OUTPUT=layer)
    return Job(f"{count:,} points", {"LAYERS": [layer]}, {"OUTPUT": "png"})
