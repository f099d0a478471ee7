"""What a Python user would do instead, and the bare cost of a job's files."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from osgeo import gdal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.inspection import permutation_importance
from sklearn.model_selection import cross_val_predict

from ...core.runtime.task import slices
from ..harness import scratch
from .region import COVARIATES


def annual_means(path: str) -> Any:
    days = pd.read_csv(path).groupby(["id", "pollutant", "date"])["value"].mean()
    return days.groupby(["id", "pollutant"]).mean()


def _inputs(table: pd.DataFrame) -> np.ndarray:
    return np.column_stack([table[["x", "y"]] / 20_000, table[COVARIATES]])


def fit_process(samples: pd.DataFrame, optimizer: str | None = "fmin_l_bfgs_b") -> Any:
    kernel = 1.0 * kernels.Matern(np.ones(5), nu=1.5) + kernels.WhiteKernel(0.1)
    process = GaussianProcessRegressor(kernel, optimizer=optimizer, normalize_y=True)
    return process.fit(_inputs(samples), np.log(samples["pm"]))


def predict_process(samples: pd.DataFrame, cells: pd.DataFrame) -> list[Any]:
    process = fit_process(samples, optimizer=None)
    inputs = _inputs(cells)
    return [process.predict(inputs[rows], return_std=True) for rows in slices(len(inputs), 10_000)]


def train_by_folds(samples: pd.DataFrame) -> Any:
    """Score a model in five folds, and then train it on all rows."""
    cross_val_predict(HistGradientBoostingRegressor(), samples[COVARIATES], samples["pm"])
    return HistGradientBoostingRegressor().fit(samples[COVARIATES], samples["pm"])


def importance_by_region(
    training: pd.DataFrame, samples: pd.DataFrame, regions: pd.Series
) -> Callable[[], list[Any]]:
    """Train a model, and return the work of explaining it."""
    model = HistGradientBoostingRegressor().fit(training[COVARIATES], training["pm"])
    return lambda: [
        permutation_importance(model, own[COVARIATES], own["pm"], n_repeats=20)
        for _, own in samples.groupby(regions)
    ]


def read_and_write(inputs: Iterable[str], outputs: Iterable[str]) -> None:
    """Have GDAL read each layer among the ``inputs``, and copy each among the ``outputs``."""
    for path in inputs:
        if path.endswith(".tif"):
            gdal.Open(path).ReadAsArray()
        elif path.endswith((".gpkg", ".csv")):
            gdal.VectorTranslate("", path, format="Memory")
    for path in outputs:
        if path.endswith((".tif", ".png")):
            gdal.Translate(scratch(f"copy{path[-4:]}"), path)
        elif path.endswith(".gpkg"):
            gdal.VectorTranslate(scratch("copy.gpkg"), path)
