"""A made-up region with towns: people and monitors crowd in them, and pollution is skewed."""

from __future__ import annotations

from functools import cache

import numpy as np
import pandas as pd
from osgeo import gdal

from ..harness import points_from_csv, scratch, write_polygons

CRS = "EPSG:32631"
CORNER = np.array([400_000.0, 5_600_000.0])
SIDE = 120_000.0
COVARIATES = ["traffic", "height", "green"]
POLLUTANTS = ["pm", "no2", "soot", "sulphate", "iron", "zinc"]
YEARS = range(2012, 2020)

_RNG = np.random.default_rng(2027)
_TOWNS = _RNG.uniform(0.1, 0.9, (14, 2))
_TOWN_SIZES = _RNG.pareto(1.2, len(_TOWNS)) + 0.3
_WAVES = _RNG.normal(0, 9, (12, 2, 40)) / np.abs(_RNG.normal(1, 0.4, 40))
_PHASES = _RNG.uniform(0, 2 * np.pi, (12, 40))


def _surface(number: int, xy: np.ndarray) -> np.ndarray:
    return np.cos((xy - CORNER) / SIDE @ _WAVES[number] + _PHASES[number]).sum(axis=1) / 20**0.5


def _locations(count: int, in_towns: float) -> np.ndarray:
    rng = np.random.default_rng(count)
    town = rng.choice(len(_TOWNS), count, p=_TOWN_SIZES / _TOWN_SIZES.sum())
    urban = _TOWNS[town] + rng.normal(0, 0.03, (count, 2))
    shares = np.where(rng.random((count, 1)) < in_towns, urban, rng.random((count, 2)))
    return (CORNER + SIDE * np.clip(shares, 0.001, 0.999)).round(1)


def _table(xy: np.ndarray) -> pd.DataFrame:
    covariates = {name: _surface(j, xy).round(4) for j, name in enumerate(COVARIATES)}
    return pd.DataFrame({"id": np.arange(len(xy)), "x": xy[:, 0], "y": xy[:, 1], **covariates})


@cache
def samples(count: int) -> pd.DataFrame:
    """Measurements of six pollutants, which come from two sources."""
    xy = _locations(count, 0.5)
    table = _table(xy)
    rng = np.random.default_rng(1)
    sources = [table["traffic"] + _surface(3, xy), _surface(4, xy) - table["height"] / 2]
    for j, name in enumerate(POLLUTANTS):
        mixed = sources[j // 3] + sources[1 - j // 3] / 4 + rng.normal(0, 0.5, count)
        table[name] = (10 * np.exp(mixed / 3)).round(3)
    return table


@cache
def people(count: int) -> pd.DataFrame:
    """Addresses in no order. Every three are one subject's, in turn."""
    table = _table(_locations(count, 0.85))
    rng = np.random.default_rng(2)
    turn = table["id"] % 3
    return table.assign(
        street=[f"{row % 211} Mill Lane, Flat {row % 13}" for row in range(count)],
        subject=table["id"] // 3,
        start=turn.map({0: "2012-03-01", 1: "2014-07-15", 2: "2017-02-01"}),
        end=turn.map({0: "2014-07-14", 1: "2017-01-31", 2: "2019-12-31"}),
        age=rng.integers(20, 90, count),
        people=rng.integers(1, 40, count),
        pressure=(120 + table["traffic"] + rng.normal(0, 10, count)).round(1),
    )


def yearly(sites: int) -> pd.DataFrame:
    """The first pollutant in each year."""
    table = samples(sites)[["id", "x", "y", *COVARIATES, "pm"]]
    xy = table[["x", "y"]].to_numpy()
    years = [
        table.assign(year=year, pm=table["pm"] * np.exp(_surface(4 + j, xy) / 8 - j / 30))
        for j, year in enumerate(YEARS)
    ]
    return pd.concat(years)


def daily(sites: int) -> pd.DataFrame:
    """All pollutants on each day of a year."""
    days = pd.DataFrame({"date": pd.date_range("2019-01-01", "2019-12-31").strftime("%Y-%m-%d")})
    table = samples(sites).melt(["id", "x", "y"], POLLUTANTS, "pollutant").merge(days, how="cross")
    table["value"] = (table["value"] * np.random.default_rng(3).gamma(4, 0.25, len(table))).round(2)
    return table


def as_csv(name: str, table: pd.DataFrame) -> str:
    table.to_csv(scratch(f"{name}.csv"), index=False)
    return scratch(f"{name}.csv")


def as_layer(name: str, table: pd.DataFrame) -> str:
    return points_from_csv(as_csv(name, table), "x", "y", CRS)


@cache
def districts(across: int) -> str:
    """Write a grid of square polygons."""
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
    rings = [CORNER + (square + at) * SIDE / across for at in np.ndindex(across, across)]
    gdal.VectorTranslate(path := scratch(f"districts{across}.gpkg"), write_polygons("grid", rings))
    return path


def cells(across: int) -> pd.DataFrame:
    """The covariates at the centres of a grid, from the north-west."""
    steps = (np.arange(across) + 0.5) * SIDE / across
    return _table(CORNER + np.column_stack([np.tile(steps, across), steps[::-1].repeat(across)]))


@cache
def covariate_raster(across: int) -> str:
    path = scratch(f"covariates{across}.tif")
    raster = gdal.GetDriverByName("GTiff").Create(path, across, across, 3, gdal.GDT_Float32)
    size = SIDE / across
    raster.SetGeoTransform((CORNER[0], size, 0, CORNER[1] + SIDE, 0, -size))
    raster.SetProjection(CRS)
    table = cells(across)
    for band, name in enumerate(COVARIATES, 1):
        raster.GetRasterBand(band).SetDescription(name)
        raster.GetRasterBand(band).WriteArray(table[name].to_numpy().reshape(across, across))
    return path
