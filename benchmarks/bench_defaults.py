"""The automatic model's speed: beside plain kriging and scikit-learn, and with many monitors."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from osgeo import gdal

from ..core.runtime.task import slices
from .cases import EPA_CASE, EPA_NETWORKS, ROOT, data
from .harness import points_from_csv, row, run, scratch, timed, write_points

SIDE = 1000


def fits() -> None:
    epa = {"INPUT": data("epa_speciation/monitors.gpkg"), "COVARIATES": EPA_CASE["COVARIATES"]}
    gemas = points_from_csv(data("gemas/gemas.csv"), "longitude", "latitude", "EPSG:4326")
    meuse = str(ROOT / "resources" / "data" / "meuse_samples.gpkg")
    outputs = {"MODEL": scratch("m.json"), "OUTPUT": scratch("m.gpkg"), "REPORT": scratch("m.html")}
    cases: dict[str, dict[str, Any]] = {
        "Meuse zinc": {"INPUT": meuse, "FIELD": "zinc", "COVARIATES": "dist"},
        "EPA PM2.5": {**epa, **EPA_NETWORKS, "FIELD": "PM25"},
        "500 simulated monitors": _field(500, 8),
        "GEMAS zinc": {"INPUT": gemas, "FIELD": "Zn", "COVARIATES": "AnnPrec"},
        "5,000 simulated monitors": _field(5000, 0),
    }
    for name, parameters in cases.items():
        fit = partial(run, "kriging", **parameters, **outputs)
        automatic, _ = timed(fit, 2)
        plain, _ = timed(partial(fit, COVARIANCE="exponential", TRANSFORM="none"), 2)
        row(
            f"`kriging` of {name}",
            f"{automatic:.1f} s: {automatic / plain:.1f} times plain kriging",
        )


def censored_fits() -> None:
    """Time each size with 70% of its values below a limit, and with the same values as exact."""
    for monitors in (150, 500, 5000):
        xy, _, values = simulated(monitors, 0)
        limit = np.quantile(values, 0.7)
        coded = np.where(values < limit, -limit, values)
        layer = write_points(f"limits{monitors}", x=xy[:, 0], y=xy[:, 1], v=values, coded=coded)
        fit = partial(run, "kriging", INPUT=layer, NEGATIVES="limits", MODEL=scratch("m.json"))
        exact, censored = (timed(partial(fit, FIELD=field), 2)[0] for field in ("v", "coded"))
        row(
            f"`kriging` of {monitors:,} monitors, 70% of them non-detects",
            f"{censored:.1f} s: {censored / exact:.1f} times the exact values",
        )


def _covariates(xy: np.ndarray, count: int) -> np.ndarray:
    return np.sin(xy @ np.random.default_rng(1).normal(0, 0.03, (2, count)))


def simulated(monitors: int, covariates: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A lognormal field with a spectrum as heavy-tailed as an exponential covariance's."""
    rng = np.random.default_rng(0)
    xy, waves = rng.random((monitors, 2)) * SIDE, rng.normal(size=(2, 500)) / rng.normal(size=500)
    field = np.cos(xy @ waves / 150 + rng.random(500) * 2 * np.pi).sum(axis=1) / np.sqrt(250)
    z = _covariates(xy, covariates)
    return xy, z, np.exp((field + z.sum(axis=1) / 3 + rng.normal(0, 0.3, monitors)) / 2)


def _field(monitors: int, covariates: int) -> dict[str, Any]:
    xy, z, values = simulated(monitors, covariates)
    named = {f"z{j}": column for j, column in enumerate(z.T)}
    layer = write_points(f"field{monitors}_{covariates}", x=xy[:, 0], y=xy[:, 1], v=values, **named)
    return {"INPUT": layer, "FIELD": "v", **({"COVARIATES": ";".join(named)} if named else {})}


def cell_centres() -> np.ndarray:
    centres = np.arange(SIDE) + 0.5
    return np.column_stack([np.tile(centres, SIDE), np.repeat(centres[::-1], SIDE)])


def _raster_seconds(monitors: int, covariates: int) -> float:
    run("kriging", **_field(monitors, covariates), FOLDS=2, MODEL=scratch("m.json"))
    grid: dict[str, Any] = {"EXTENT": f"0,{SIDE},0,{SIDE}", "PIXEL_SIZE": 1}
    if covariates:
        grid["COVARIATE_RASTERS"] = [scratch("z.tif")]
        driver = gdal.GetDriverByName("GTiff")
        raster = driver.Create(scratch("z.tif"), SIDE, SIDE, covariates, gdal.GDT_Float32)
        raster.SetGeoTransform((0, 1, 0, SIDE, 0, -1))
        raster.SetProjection("EPSG:32631")
        for j, column in enumerate(_covariates(cell_centres(), covariates).T):
            raster.GetRasterBand(j + 1).SetDescription(f"z{j}")
            raster.GetRasterBand(j + 1).WriteArray(column.reshape(SIDE, SIDE))
        del raster
    work = partial(run, "predictraster", MODEL=scratch("m.json"), OUTPUT=scratch("m.tif"), **grid)
    return timed(work, 3)[0]


def _peer_seconds(covariates: int) -> float:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    xy, z, values = simulated(500, covariates)
    cells = np.hstack([cell_centres(), _covariates(cell_centres(), covariates)])
    kernel = kernels.Matern([150, 150, *[3] * covariates], nu=1.5) + kernels.WhiteKernel(0.1)
    process = GaussianProcessRegressor(kernel, optimizer=None).fit(np.hstack([xy, z]), values)
    pieces = slices(len(cells), 10_000)
    return timed(lambda: [process.predict(cells[s], return_std=True) for s in pieces])[0]


def rasters() -> None:
    seconds = {}
    for covariates, target in ((0, 12), (8, 6)):
        ours = seconds[covariates] = _raster_seconds(500, covariates)
        ratio = _peer_seconds(covariates) / ours
        result = f"{ours:.1f} s: {ratio:.1f} times faster than scikit-learn"
        work = f"A million cells, 500 monitors, {covariates} covariates"
        row(work, result, f"{target} times", ratio >= target)
    for monitors, covariates in ((2500, 0), (5000, 0), (5000, 8)):
        ours = _raster_seconds(monitors, covariates)
        result = f"{ours:.1f} s: {ours / seconds[covariates]:.1f} times that of 500"
        work = f"A million cells, {monitors:,} monitors, {covariates} covariates"
        met = ours <= 5 * seconds[covariates] if monitors == 5000 else None
        row(work, result, "5 times" * (met is not None), met)


def rotation() -> None:
    cases: dict[str, dict[str, Any]] = {
        "the EPA case": {"INPUT": data("epa_speciation/monitors.gpkg"), **EPA_CASE, **EPA_NETWORKS}
    }
    cases["four pollutants"] = {
        "INPUT": data("slow_rotation/monitors.csv", "cases"),
        "FIELDS": "pm;no2;ec;so4",
        "COVARIATES": "traffic",
        "COMPONENTS": 2,
    }
    for name, parameters in cases.items():
        fit = partial(run, "fitmixtures", **parameters, MODEL=scratch("m.json"))
        default, plain = (timed(partial(fit, ROTATION=way))[0] for way in ("auto", "none"))
        result = f"{default:.1f} s: {default / plain:.2f} times the fit without rotation"
        row(f"`fitmixtures` of {name}", result, "1.3 times", default <= 1.3 * plain)


def one_step() -> None:
    """Time ``makemap`` beside its steps, which cover the samples' box and not their area."""
    samples = _field(500, 0)
    model = {"MODEL": scratch("m.json")}
    fit = {**samples, **model, "REPORT": scratch("m.html")}
    grid = {"OUTPUT": scratch("m.tif"), "UNRELIABLE": scratch("u.gpkg"), "THRESHOLD": 2}

    def in_turn() -> None:
        run("kriging", **fit)
        run("predictraster", **model, **grid)
        run("printmap", LAYERS=[grid["OUTPUT"], samples["INPUT"]], OUTPUT=scratch("m.pdf"))

    steps, _ = timed(in_turn, 2)
    more = {"CONTOURS": scratch("c.gpkg"), "PAGE": scratch("m.pdf")}
    ours, _ = timed(partial(run, "makemap", **fit, **grid, **more), 2)
    result = f"{ours:.1f} s: {ours / steps:.2f} times `kriging`, `predictraster` and `printmap`"
    row("`makemap` of 500 samples", result, "1.2 times", ours <= 1.2 * steps)


def main() -> None:
    rasters()
    one_step()
    rotation()
    fits()
    censored_fits()
