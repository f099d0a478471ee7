"""Buffer covariates beside QGIS's own tools, and annual averages of three million rows."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..algorithms.io.layers.crs import crs_named
from ..algorithms.io.rasters.geotiff import geotiff
from ..core.data.buffers.naming import radius_suffix
from ..core.data.grid import Grid
from ..core.models.protocol import Output
from .harness import measured_process, read_fields, row, run, scratch, timed, write_points

RADII = (100, 300, 500, 1000, 2000)
CORNER, SIDE = np.array([480_000, 5_780_000]), 40_000
_DAILY = {
    "SITE_FIELDS": "site",
    "DATE_FIELD": "date",
    "VALUE_FIELDS": "value",
    "POLLUTANT_FIELD": "pollutant",
}


def _sources(rng: np.random.Generator) -> tuple[str, str]:
    """Write a raster of 30 m cells, and 10,000 winding roads."""
    grid = Grid(CORNER[0], CORNER[1] + SIDE, 30, 30, SIDE // 30, SIDE // 30)
    crs = crs_named("EPSG:32631")
    with geotiff(
        Path(scratch("height.tif")), grid, crs, [Output("height", "Height", "value")]
    ) as write:
        write(grid, [2 + np.sin(grid.centres() / 900).sum(axis=1) / 2 + rng.random(grid.rows**2)])
    walks = (
        CORNER
        + rng.random((10_000, 1, 2)) * SIDE
        + np.cumsum(rng.normal(0, 60, (10_000, 6, 2)), axis=1)
    )
    features = [
        {"type": "Feature", "geometry": {"type": "LineString", "coordinates": w}}
        for w in walks.tolist()
    ]
    crs = {"type": "name", "properties": {"name": "EPSG:32631"}}
    Path(scratch("roads.geojson")).write_text(
        json.dumps({"type": "FeatureCollection", "crs": crs, "features": features})
    )
    run("native:savefeatures", INPUT=scratch("roads.geojson"), OUTPUT=scratch("roads.gpkg"))
    return scratch("height.tif"), scratch("roads.gpkg")


def buffers() -> None:
    rng = np.random.default_rng(0)
    raster, roads = _sources(rng)
    x, y = (CORNER + 2500 + rng.random((10_000, 2)) * (SIDE - 5000)).T
    places, output = write_points("places", x=x, y=y), scratch("ours.gpkg")
    sources = {"RASTERS": [raster], "LINES": [roads], "RADII": ";".join(map(str, RADII))}
    ours, _ = timed(lambda: run("buffercovariates", INPUT=places, **sources, OUTPUT=output), 2)

    def native() -> None:
        for radius in RADII:
            circles, means = scratch(f"circles{radius}.gpkg"), scratch(f"means{radius}.gpkg")
            run("native:buffer", INPUT=places, DISTANCE=radius, SEGMENTS=16, OUTPUT=circles)
            run(
                "native:zonalstatisticsfb",
                INPUT=circles,
                INPUT_RASTER=raster,
                STATISTICS=[2],
                OUTPUT=means,
            )
            run(
                "native:sumlinelengths",
                POLYGONS=means,
                LINES=roads,
                OUTPUT=scratch(f"native{radius}.gpkg"),
            )

    theirs, _ = timed(native)
    suffix = radius_suffix(RADII[-1])
    ratio = read_fields(output, f"height{suffix}", f"roads{suffix}") / read_fields(
        scratch(f"native{RADII[-1]}.gpkg"), "_mean", "LENGTH"
    )
    gap = np.abs(ratio - 1).max()
    row(
        "10,000 points and 5 radii, against buffer, zonal statistics and line sums",
        f"{ours:.1f} s against {theirs:.0f} s: {theirs / ours:.0f} times faster; within {gap:.2%}",
        "5 times, 1%",
        theirs / ours >= 5 and gap < 0.01,
    )


def _daily_table(sites: int) -> str:
    """Write 25 pollutants on every third day of a year."""
    rng = np.random.default_rng(0)
    days = np.arange("2020-01-01", "2020-12-31", 3, dtype="datetime64[D]").astype(str).tolist()
    with open(path := scratch(f"daily{sites}.csv"), "w", encoding="utf-8") as file:
        file.write("site,lon,lat,date,pollutant,value\n")
        for site in range(sites):
            values = iter(rng.random(25 * len(days)).round(5).tolist())
            start = f"{site:04},{site / 50},{site % 60}"
            file.writelines(
                f"{start},{day},p{j},{next(values)}\n" for day in days for j in range(25)
            )
    return path


def daily_rows() -> None:
    measured = [
        measured_process(
            "annualaverages", INPUT=_daily_table(n), **_DAILY, OUTPUT=scratch("a.gpkg")
        )
        for n in (100, 1000)
    ]
    (small, _), (large, gigabytes) = measured
    result = f"{large:.0f} s and {gigabytes:.2f} GB; {large / small:.1f} times a tenth of it"
    row(
        "Annual averages of 3 million daily rows",
        result,
        "2 GB, linear",
        gigabytes < 2 and large / small < 12,
    )


def beside_pandas() -> None:
    path = _daily_table(328)

    def theirs() -> Any:
        days = pd.read_csv(path).groupby(["site", "pollutant", "date"])["value"].mean()
        return days.groupby(["site", "pollutant"]).mean()

    peer, means = timed(theirs, 3)
    output = scratch("million.gpkg")
    plain_means = {**_DAILY, "WEIGHTING": "none", "OUTPUT": output}
    ours = timed(lambda: run("annualaverages", INPUT=path, **plain_means), 3)[0]
    gap = np.abs(read_fields(output, "p7")[0] - means.xs("p7", level="pollutant").to_numpy()).max()
    row(
        "Annual averages of a million rows, against reading and grouping them in pandas",
        f"{ours:.1f} s against {peer:.2f} s: {ours / peer:.1f} times; within {gap:.0e}",
        "8 times",
        ours / peer <= 8 and gap < 1e-9,
    )


def main() -> None:
    buffers()
    beside_pandas()
    daily_rows()
