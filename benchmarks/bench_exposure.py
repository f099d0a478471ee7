"""The cost of means over areas, of many periods, and of address histories."""

from __future__ import annotations

from functools import partial

import numpy as np
import pandas as pd

from .cases import EPA_CASE, EPA_NETWORKS, data
from .harness import (
    measured_process,
    points_from_csv,
    read_fields,
    row,
    rscript,
    run,
    scratch,
    timed,
)

_BLOCK_KRIGING = """
a <- commandArgs(TRUE); m <- read.csv(a[1]); t <- read.csv(a[2]); model <- vgm(3, "Exp", 3e5, 1)
g <- gstat(formula = PM25 ~ 1, locations = ~ x + y, data = m, model = model)
cat(system.time(for (own in split(t[c("x", "y")], t$county)) {
  centre <- as.data.frame(t(colMeans(own)))
  block <- if (nrow(own) > 1) sweep(own, 2, unlist(centre)) else numeric(0)
  predict(g, centre, block = block, debug.level = 0)
})[["elapsed"]])
"""


def main() -> None:
    periods()
    histories()
    counties()


def counties() -> None:
    monitors, areas = data("epa_speciation/monitors.gpkg"), data("ncovr/ncovr.gpkg")
    tracts = points_from_csv(data("epa_speciation/tracts.csv"), "lon", "lat", "EPSG:4326")
    model, output = scratch("counties.json"), scratch("counties.gpkg")
    weighted = {"MODEL": model, "INPUT": areas, "PLACES": tracts, "WEIGHT_FIELD": "pop_2500m"}
    fits = {
        "mixtures": partial(run, "fitmixtures", **EPA_CASE),
        "automatic kriging": partial(
            run, "kriging", FIELD="PM25", COVARIATES=EPA_CASE["COVARIATES"]
        ),
        "plain kriging": partial(run, "kriging", FIELD="PM25", NUGGET=1, SILL=3, RANGE=3e5),
    }
    for name, fit in fits.items():
        fit(INPUT=monitors, **EPA_NETWORKS, MODEL=model)
        points, _ = timed(
            partial(
                run, "predictpoints", MODEL=model, INPUT=tracts, OUTPUT=scratch("tracts_out.gpkg")
            ),
            2,
        )
        seconds, _ = timed(partial(run, "areameans", **weighted, OUTPUT=output), 2)
        result = f"{seconds:.1f} s: {seconds / points:.1f} times `predictpoints` at the tracts"
        row(f"3,085 counties by 83,239 tracts, {name}", result, "3 times", seconds <= 3 * points)
    moved = run(
        "native:reprojectlayer", INPUT=tracts, TARGET_CRS="EPSG:5070", OUTPUT=scratch("moved.gpkg")
    )
    placed = run(
        "native:addxyfields", INPUT=moved["OUTPUT"], CRS="EPSG:5070", OUTPUT=scratch("xy.gpkg")
    )
    x, y = read_fields(placed["OUTPUT"], "x", "y")
    geoid = pd.read_csv(data("epa_speciation/tracts.csv"))["geoid"]
    pd.DataFrame({"x": x, "y": y, "county": geoid // 1e6}).to_csv(scratch("t.csv"))
    sites = pd.read_csv(data("epa_speciation/monitors.csv"))
    sites.rename(columns={"x_5070": "x", "y_5070": "y"}).to_csv(scratch("m.csv"))
    (peer,) = rscript("gstat", _BLOCK_KRIGING, scratch("m.csv"), scratch("t.csv"))
    result = f"{peer:.1f} s, without reading or writing: ours is {peer / seconds:.1f} times as fast"
    row("The plain model by gstat's block kriging", result, "10 times", peer >= 10 * seconds)


def periods() -> None:
    years = pd.read_csv(data("colorado/years.csv"), dtype={"station": str})
    years[years["year"] == 1990].to_csv(scratch("year.csv"), index=False)
    fit = partial(run, "kriging", FIELD="ppt", COVARIATES="elev", MODEL=scratch("years.json"))
    one, _ = timed(partial(fit, INPUT=scratch("year.csv")), 3)
    seconds, _ = timed(partial(fit, INPUT=data("colorado/years.csv"), TIME_FIELD="year"))
    result = f"{seconds:.0f} s: {seconds / one:.0f} times one year"
    row("`kriging` of 20 years of `colorado`", result, "20 times", seconds <= 20 * one)


def write_histories(count: int) -> dict[str, str]:
    """Write four addresses over ten years for each subject, and return their parameters."""
    rng = np.random.default_rng(0)
    moves = np.sort(rng.integers(3650, size=(count // 4, 3)), axis=1)
    ends = np.pad(moves + 1, ((0, 0), (1, 1)), constant_values=(0, 3652))
    days = np.datetime64("1985-01-01") + ends
    places = rng.uniform((-109, 37, 1200), (-102, 41, 3000), (count, 3)).round(5)
    table = pd.DataFrame(places, columns=["lon", "lat", "elev"])
    table = table.assign(
        id=np.arange(count) // 4, start=days[:, :-1].ravel(), end=days[:, 1:].ravel()
    )
    table.to_csv(path := scratch("addresses.csv"), index=False)
    return {"INPUT": path, "SUBJECT_FIELD": "id", "START_FIELD": "start", "END_FIELD": "end"}


def histories() -> None:
    """The model is that of :func:`periods`."""
    files = {"MODEL": scratch("years.json"), "OUTPUT": scratch("subjects.gpkg")}
    found = [
        measured_process("exposurehistory", **write_histories(count), **files)
        for count in (250_000, 1_000_000)
    ]
    (quarter, _), (seconds, peak) = found
    result = f"{seconds:.0f} s and {peak:.1f} GB: {seconds / quarter:.1f} times a quarter of them"
    row(
        "`exposurehistory` of a million addresses",
        result,
        "2 GB, linear",
        peak < 2 and seconds < 4.4 * quarter,
    )
