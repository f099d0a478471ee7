"""Kriging to a grid and the satellite case, beside gstat, SAGA, PyKrige and scikit-learn."""

from __future__ import annotations

import shutil
import subprocess
from collections.abc import Callable

import numpy as np
from osgeo import gdal

from ..core.data.observations import Places
from ..core.models.kriging.model import KrigingModel
from ..core.models.model_file import load_model
from ..core.runtime.task import Task, slices
from .cases import THREADS, Unavailable, data
from .harness import (
    points_from_csv,
    read_fields,
    row,
    rscript,
    run,
    scratch,
    timed,
    write_csv,
    write_points,
)

SIDE = 1000
NUGGET, SILL, RANGE = 0.1, 0.9, 150.0

Answer = tuple[float, np.ndarray, np.ndarray]
"""Seconds, predictions and standard errors."""

GSTAT = """
a <- commandArgs(TRUE)
known <- read.csv(a[1]); wanted <- read.csv(a[2]); p <- as.numeric(a[4:7])
place <- reformulate(names(wanted))
seconds <- system.time(k <- krige(v ~ 1, place, known, wanted, vgm(p[2], "Exp", p[3], p[1]),
                                  nmax = p[4], debug.level = 0))
writeBin(c(k$var1.pred, sqrt(k$var1.var)), a[3])
cat(seconds[["elapsed"]])
"""


def gstat(known: np.ndarray, values: np.ndarray, wanted: np.ndarray, *settings: float) -> Answer:
    """``settings`` are the nugget, sill, range and number of neighbours."""
    files = (
        write_csv("known", **dict(zip("xyz", known.T)), v=values),
        write_csv("wanted", **dict(zip("xyz", wanted.T))),
    )
    (seconds,) = rscript("gstat", GSTAT, *files, scratch("gstat.bin"), *map(str, settings))
    mean, error = np.fromfile(scratch("gstat.bin")).reshape(2, -1)
    return seconds, mean, error


def pykrige(xy: np.ndarray, values: np.ndarray, cells: np.ndarray) -> Answer:
    from pykrige.ok import OrdinaryKriging

    def work() -> np.ndarray:
        variogram = {"psill": SILL, "range": 3 * RANGE, "nugget": NUGGET}
        kriging = OrdinaryKriging(*xy.T, values, "exponential", variogram)
        return np.hstack(
            [kriging.execute("points", *cells[s].T) for s in slices(len(cells), 50_000)]
        )

    seconds, (mean, variance) = timed(work)
    return seconds, mean, np.sqrt(variance)


def scikit_learn(xy: np.ndarray, values: np.ndarray, cells: np.ndarray) -> Answer:
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    def work() -> np.ndarray:
        # A constant of large variance stands in for ordinary kriging's unknown mean.
        kernel = SILL * kernels.Matern(RANGE, nu=0.5) + kernels.WhiteKernel(NUGGET) + 1e4
        process = GaussianProcessRegressor(kernel, optimizer=None).fit(xy, values)
        return np.hstack(
            [process.predict(cells[s], return_std=True) for s in slices(len(cells), 10_000)]
        )

    seconds, (mean, error) = timed(work)
    return seconds, mean, error


def saga(xy: np.ndarray, values: np.ndarray, cells: np.ndarray) -> Answer:
    if not shutil.which("saga_cmd"):
        raise Unavailable("saga_cmd is not installed")
    source = gdal.OpenEx(write_points("saga", x=xy[:, 0], y=xy[:, 1], v=values))
    gdal.VectorTranslate(scratch("saga.shp"), source)
    options = {
        "POINTS": scratch("saga.shp"),
        "FIELD": "v",
        "VAR_MODEL": f"{NUGGET}*gt(x,0)+{SILL}*(1-exp(-x/{RANGE}))",
        "SEARCH_RANGE": 1,
        "SEARCH_POINTS_ALL": 1,
        "TQUALITY": 0,
        "TARGET_USER_SIZE": 1,
        **{f"TARGET_USER_{axis}MIN": 0.5 for axis in "XY"},
        **{f"TARGET_USER_{axis}MAX": SIDE - 0.5 for axis in "XY"},
        "PREDICTION": scratch("saga_mean.sgrd"),
        "VARIANCE": scratch("saga_error.sgrd"),
    }
    command = [
        "saga_cmd",
        "-f=s",
        "statistics_kriging",
        "0",
        *(f"-{k}={v}" for k, v in options.items()),
    ]
    seconds, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    mean, error = (
        gdal.Open(scratch(f"saga_{name}.sdat")).ReadAsArray().ravel() for name in ("mean", "error")
    )
    return seconds, mean, error


def grid_model() -> tuple[str, np.ndarray, np.ndarray]:
    """Fit 500 monitors of a simulated field with unit variance, on a square of SIDE metres."""
    rng = np.random.default_rng(0)
    xy = rng.random((500, 2)) * SIDE
    covariance = SILL * np.exp(-np.linalg.norm(xy[:, None] - xy, axis=2) / RANGE) + NUGGET * np.eye(
        500
    )
    values = np.linalg.cholesky(covariance) @ rng.normal(size=500)
    layer, model = write_points("field", x=xy[:, 0], y=xy[:, 1], v=values), scratch("field.json")
    run("kriging", INPUT=layer, FIELD="v", NUGGET=NUGGET, SILL=SILL, RANGE=RANGE, MODEL=model)
    return model, xy, values


def million_cells() -> None:
    model, xy, values = grid_model()
    path, extent = scratch("field.tif"), f"0,{SIDE},0,{SIDE}"
    ours, _ = timed(
        lambda: run("predictraster", MODEL=model, EXTENT=extent, PIXEL_SIZE=1, OUTPUT=path), 3
    )
    raster = gdal.Open(path).ReadAsArray().reshape(2, -1)
    centres = np.arange(SIDE) + 0.5
    cells = np.column_stack([np.tile(centres, SIDE), np.repeat(centres[::-1], SIDE)])
    exact = (
        load_model(model)
        .predict(Places(np.empty((len(cells), 0)), cells), Task(threads=THREADS))
        .columns
    )
    error = np.abs(raster - [exact["pred"], exact["pred_se"]]).max()
    row(
        "500 monitors to a million cells, file written",
        f"{ours:.2f} s; {error:.0e} from exact",
        "1e-5",
        error < 1e-5,
    )

    peers: dict[str, tuple[Callable[..., Answer], int]] = {
        "scikit-learn": (scikit_learn, 5),
        "PyKrige": (pykrige, 5),
        "SAGA": (saga, 5),
        "gstat": (lambda *arguments: gstat(*arguments, NUGGET, SILL, RANGE, np.inf), 60),
    }
    for name, (peer, target) in peers.items():
        try:
            seconds, *answer = peer(xy, values, cells)
        except (ImportError, Unavailable) as reason:
            row(f"The same by {name}", f"skipped: {reason}")
            continue
        gap, error_gap = np.abs(raster - answer).max(axis=1)
        result = (
            f"{seconds:.1f} s: we are {seconds / ours:.0f} times faster; predictions within "
            f"{gap:.0e}, standard errors within {error_gap:.0e}"
        )
        row(
            f"The same by {name}",
            result,
            f"{target} times",
            seconds / ours >= target and gap < 1e-4,
        )


def satellite() -> None:
    train, test = (
        points_from_csv(data(f"satellite/{n}.csv"), "Lon", "Lat", "EPSG:4326")
        for n in ("train", "test")
    )
    path, output = scratch("satellite.json"), scratch("satellite.gpkg")
    fit = {"INPUT": train, "FIELD": "TrueTemp", "MODEL": path}
    seconds, _ = timed(lambda: run("kriging", **fit, TARGETS=test, PREDICTIONS=output))
    *xy, truth, mean, low, high = read_fields(
        output, "Lon", "Lat", "TrueTemp", "pred", "pred_lo", "pred_hi"
    )
    rmse, coverage = (
        np.sqrt(np.mean((truth - mean) ** 2)),
        np.mean((low <= truth) & (truth <= high)),
    )
    row(
        "Satellite, 105,569 monitors, on defaults",
        f"RMSE {rmse:.3f}, coverage {coverage:.1%}; {seconds:.0f} s with validation",
        "1.50, 92 to 98%",
        rmse <= 1.5 and 0.92 <= coverage <= 0.98,
    )
    for neighbours in (30, 60):
        run(
            "kriging",
            **fit,
            COVARIANCE="exponential",
            TRANSFORM="none",
            NEIGHBORS=neighbours,
            FOLDS=2,
        )
        _against_gstat(path, np.column_stack(xy), neighbours)


def _against_gstat(path: str, xy: np.ndarray, neighbours: int) -> None:
    """Time both from arrays in memory to arrays in memory, search trees included."""

    def predict(model: KrigingModel) -> np.ndarray:
        return model.predict(Places(np.empty((len(xy), 0)), xy), Task(threads=THREADS)).columns[
            "pred"
        ]

    models = [
        model for model in (load_model(path) for _ in range(4)) if isinstance(model, KrigingModel)
    ]
    ours, mean = timed(lambda: predict(models.pop()), 3)
    surface = models[0].surface
    fitted = surface.summary
    known = surface.network.points
    wanted = surface.network.space.embed(xy)
    seconds, theirs, _ = gstat(
        known, surface.values, wanted, fitted.nugget, fitted.sill, fitted.range, neighbours
    )
    gap = np.median(
        np.abs(mean - theirs)
    )  # On a lattice, equally near neighbours are a free choice.
    row(
        f"Satellite, 42,740 predictions from {neighbours} neighbours, against gstat",
        f"{ours:.2f} s against {seconds:.1f} s: {seconds / ours:.1f} times faster; "
        f"median gap {gap:.0e}",
        "2 times",
        seconds / ours >= 2 and gap < 1e-3,
    )


def main() -> None:
    million_cells()
    satellite()
