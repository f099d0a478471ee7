"""Real and planted data for the tests."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest

from mixatlas.core.data.observations import Observations
from mixatlas.core.data.space import Space
from mixatlas.core.data.table import Feature, Table

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
BUNDLED = ROOT / "resources" / "data"
METALS = ["cadmium", "copper", "lead", "zinc"]
EPA_POLLUTANTS = "PM25;EC;OC;Al;As;Br;Ca;Cr;Cu;Fe;K;Mn;Na;Ni;S;Se;Si;V;Zn"
EPA_COVARIATES = "pop_2500m;pop_5km;pop_10km;pop_25km;pop_50km;dist_coast_km;elev_m;relief_m"


def shared(path):
    """Return a file of the large public data sets, or skip the test if they are absent."""
    file = Path(os.environ.get("MIXATLAS_SHARED", ROOT.parent / "shared")) / path
    if not file.exists():
        pytest.skip(f"{path} is not in the folder that MIXATLAS_SHARED names")
    return file


def read_csv(path):
    """Return columns by name: floats where they can be, else text."""
    with open(path, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    columns = {}
    for name, cells in zip(header, zip(*rows)):
        try:
            columns[name] = np.array([np.nan if c in ("", "NA") else float(c) for c in cells])
        except ValueError:
            columns[name] = np.array(cells)
    return columns


def table(columns, rows=None):
    rows = len(next(iter(columns.values()))) if rows is None else rows
    return Table.of([(Feature(name), values) for name, values in columns.items()], rows)


def monitors(xy, measurements, covariates=None, folds=None, space=None):
    covariates = table(covariates or {}, len(xy))
    return Observations(xy, space or Space(), table(measurements), covariates, folds)


def pick(columns, names):
    return {name: columns[name] for name in (names.split(";") if isinstance(names, str) else names)}


def coordinates(columns, x="x", y="y"):
    return np.column_stack([columns[x], columns[y]])


def distances(a, b):
    return np.linalg.norm(a[:, None] - b[None], axis=2)


def gaussian_field(rng, xy, range_, nugget=0.0):
    """Draw a field with an exponential covariance and unit partial sill."""
    covariance = np.exp(-distances(xy, xy) / range_) + (nugget + 1e-10) * np.eye(len(xy))
    return np.linalg.cholesky(covariance) @ rng.normal(size=len(xy))


def textbook_kriging(xy, trend, values, targets, target_trend, nugget, sill, range_):
    """Solve the bordered universal kriging system directly, for an exponential covariance."""
    count = trend.shape[1]
    covariance = sill * np.exp(-distances(xy, xy) / range_) + nugget * np.eye(len(xy))
    system = np.block([[covariance, trend], [trend.T, np.zeros((count, count))]])
    right = np.vstack([sill * np.exp(-distances(xy, targets) / range_), target_trend.T])
    weights = np.linalg.solve(system, right)
    return values @ weights[: len(xy)], nugget + sill - (weights * right).sum(axis=0)
