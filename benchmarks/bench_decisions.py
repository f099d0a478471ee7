"""Draws beside gstat's, and the next samples and a health impact beside predictions at points."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from .bench_defaults import SIDE, simulated
from .cases import EPA_CASE, EPA_NETWORKS, data
from .harness import (
    measured_process,
    points_from_csv,
    row,
    rscript,
    run,
    scratch,
    timed,
    write_csv,
    write_points,
)

_CANDIDATES = 100_000

GSTAT = """
known <- read.csv(commandArgs(TRUE)[1])
cells <- expand.grid(x = seq(1, 999, 2), y = seq(1, 999, 2))
g <- gstat(NULL, "v", log(v) ~ 1, ~ x + y, known,
  model = vgm(0.25, "Exp", 150, 0.02), nmax = 30, beta = 0)
cat(system.time(predict(g, cells, nsim = 100, debug.level = 0))[["elapsed"]])
"""


def _model() -> tuple[str, dict[str, np.ndarray]]:
    xy, _, values = simulated(500, 0)
    columns = {"x": xy[:, 0], "y": xy[:, 1], "v": values}
    run("kriging", INPUT=write_points("m", **columns), FIELD="v", FOLDS=2, MODEL=scratch("m.json"))
    return scratch("m.json"), columns


def draws(model: str, columns: dict[str, np.ndarray]) -> None:
    grid = {"MODEL": model, "EXTENT": f"0,{SIDE},0,{SIDE}", "OUTPUT": scratch("draws.tif")}
    seconds, gigabytes = measured_process("simulatemaps", **grid, PIXEL_SIZE=SIDE / 3163)
    result = f"{seconds:.0f} s, {gigabytes:.2f} GB"
    row("100 draws of 10 million cells", result, "2 GB", gigabytes < 2)

    ours, _ = timed(partial(run, "simulatemaps", **grid, PIXEL_SIZE=2), 2)
    (peer,) = rscript("gstat", GSTAT, write_csv("m", **columns))
    result = f"{ours:.1f} s: {peer / ours:.0f} times faster than gstat's {peer:.0f} s"
    row("100 draws of 250,000 cells from 500 monitors", result, "15 times", peer >= 15 * ours)


def _beside_points(work: str, ours: float, model: str, places: str) -> None:
    output = scratch("points.gpkg")
    points, _ = timed(partial(run, "predictpoints", MODEL=model, INPUT=places, OUTPUT=output), 2)
    result = f"{ours:.1f} s: {ours / points:.1f} times `predictpoints`"
    row(work, result, "5 times", ours <= 5 * points)


def next_samples(model: str) -> None:
    x, y = np.random.default_rng(1).random((2, _CANDIDATES)) * SIDE
    candidates = write_points("candidates", x=x, y=y)
    outputs = {"OUTPUT": scratch("next.gpkg"), "REPORT": scratch("next.html")}
    choose = partial(run, "nextsamples", MODEL=model, CANDIDATES=candidates, COUNT=50, **outputs)
    _beside_points("50 sites among 100,000 candidates", timed(choose, 2)[0], model, candidates)


def health_impact() -> None:
    model = scratch("pm.json")
    monitors = data("epa_speciation/monitors.gpkg")
    covariates = EPA_CASE["COVARIATES"]
    run("kriging", INPUT=monitors, FIELD="PM25", COVARIATES=covariates, MODEL=model, **EPA_NETWORKS)
    table = pd.read_csv(data("epa_speciation/tracts.csv")).assign(people=4000)
    table.to_csv(scratch("tracts.csv"), index=False)
    tracts = points_from_csv(scratch("tracts.csv"), "lon", "lat", "EPSG:4326")
    risk = {"RATE": 0.009, "RISK": 1.08, "RISK_LO": 1.06, "RISK_HI": 1.09}
    outputs = {"OUTPUT": scratch("cases.gpkg"), "REPORT": scratch("cases.html")}
    people = {"INPUT": tracts, "WEIGHT_FIELD": "people"}
    seconds, _ = timed(partial(run, "healthimpact", MODEL=model, **people, **risk, **outputs), 2)
    _beside_points("The health impact at 83,239 tracts", seconds, model, tracts)


def main() -> None:
    model, columns = _model()
    next_samples(model)
    health_impact()
    draws(model, columns)
