"""Memory and growth of time, measured on whole qgis_process runs."""

from __future__ import annotations

import numpy as np

from .bench_kriging import SIDE, grid_model
from .harness import measured_process, row, scratch, write_points


def _report(work: str, idle: tuple[float, float], runs: list[tuple[float, float]]) -> None:
    small, large = (seconds - idle[0] for seconds, _ in runs)
    extra = runs[1][1] - idle[1]
    result = f"{large:.0f} s, {large / small:.1f} times a tenth of it; {extra:.2f} GB above idle"
    row(work, result, "12 times, 1 GB", large / small <= 12 and extra < 1)


def main() -> None:
    model, idle = grid_model()[0], measured_process("")
    extent = f"0,{SIDE},0,{SIDE}"
    rasters = [
        measured_process(
            "predictraster",
            MODEL=model,
            EXTENT=extent,
            PIXEL_SIZE=SIDE / cells**0.5,
            OUTPUT=scratch("large.tif"),
        )
        for cells in (1e7, 1e8)
    ]
    _report("100 million cells", idle, rasters)

    rng, points = np.random.default_rng(0), []
    for count in (100_000, 1_000_000):
        layer = write_points(
            f"targets{count}", x=rng.random(count) * SIDE, y=rng.random(count) * SIDE
        )
        points.append(
            measured_process(
                "predictpoints", MODEL=model, INPUT=layer, OUTPUT=scratch("large.gpkg")
            )
        )
    _report("A million target points", idle, points)

    x, y = rng.random((2, 1_000_000)) * SIDE
    layer = write_points(
        "monitors", x=x, y=y, v=np.sin(x / 9) * np.cos(y / 7) + rng.normal(0, 0.2, len(x))
    )
    seconds, gigabytes = measured_process(
        "kriging", INPUT=layer, FIELD="v", MODEL=scratch("large.json")
    )
    row(
        "`kriging` of a million monitors, validation included",
        f"{seconds:.0f} s and {gigabytes:.1f} GB",
    )
