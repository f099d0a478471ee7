"""Inputs at the stated limits, and what it costs to write outputs aside first."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from ..algorithms.io.outputs.outputs import Outputs
from .bench_kriging import SIDE, grid_model
from .harness import measured_process, row, run, scratch, timed, write_points, write_polygons


def detailed_polygon() -> None:
    x, y = np.random.default_rng(0).uniform(-12_000, 12_000, (2, 300))
    places, seconds = write_points("around", x=x + 500_000, y=y + 5_800_000), []
    for vertices in (4000, 40_000):
        angles = np.linspace(0, 2 * np.pi, vertices)
        shore = (10_000 + 900 * np.sin(37 * angles) + 90 * np.sin(401 * angles)) * np.exp(
            1j * angles
        )
        ring = np.column_stack([shore.real + 500_000, shore.imag + 5_800_000])
        ring[-1] = ring[0]
        lake = scratch(f"lake{vertices}.gpkg")
        run("native:savefeatures", INPUT=write_polygons("lake", [ring]), OUTPUT=lake)
        inputs = {"INPUT": places, "POLYGONS": [lake]}
        seconds.append(
            timed(partial(run, "buffercovariates", **inputs, OUTPUT=scratch("lake.gpkg")), 2)[0]
        )
    ratio = seconds[1] / seconds[0]
    result = f"{seconds[1]:.1f} s: {ratio:.1f} times that of 4,000 vertices"
    row("Buffers of 300 places on a polygon of 40,000 vertices", result, "3 times", ratio <= 3)


def many_pollutants() -> None:
    rng = np.random.default_rng(0)
    x, y = rng.random((2, 250)) * 100_000
    sources = np.column_stack([np.sin(x / 2e4), np.cos(y / 3e4), rng.normal(size=250)])
    values = np.exp(sources @ rng.normal(0, 0.5, (3, 200)) + rng.normal(0, 0.3, (250, 200)))
    columns = {f"p{j}": column for j, column in enumerate(values.T)}
    seconds, gigabytes = measured_process(
        "fitmixtures",
        INPUT=write_points("wide", x=x, y=y, **columns),
        FIELDS=";".join(columns),
        REPORT=scratch("wide.html"),
    )
    result = f"{seconds:.0f} s and {gigabytes:.2f} GB"
    row("`fitmixtures` of 200 pollutants at 250 monitors", result, "1 GB", gigabytes < 1)
    _report_size("Its report", scratch("wide.html"))


def many_regions() -> None:
    rng, square = np.random.default_rng(0), np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    x, y, a, b = rng.random((4, 300_000)) * [[400], [250], [1], [1]]
    run(
        "regionalimportance",
        INPUT=write_points("spread", x=x, y=y, a=a, b=b),
        REGIONS=write_polygons("cells", [square + divmod(i, 250) for i in range(100_000)]),
        FORMULA="a + b",
        MIN_SAMPLES=6,
        REPORT=scratch("regions.html"),
    )
    _report_size("The importance report of 100,000 regions", scratch("regions.html"))


def _report_size(work: str, path: str) -> None:
    megabytes = Path(path).stat().st_size / 1e6
    row(work, f"{megabytes:.1f} MB", "5 MB", megabytes <= 5)


def staging() -> None:
    """Time the steps that writing straight to the destination would not need."""
    x, y = np.random.default_rng(0).random((2, 1_000_000)) * SIDE
    inputs = {"MODEL": grid_model()[0], "INPUT": write_points("million", x=x, y=y)}
    shutil.copy(write_points("other", x=x[:9], y=y[:9]), scratch("shared.gpkg"))
    spent: list[float] = []

    def counted(step: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            seconds, result = timed(lambda: step(*arguments))
            spent.append(seconds)
            return result

        return call

    for name, kind in (("own", "of their own"), ("shared", "with other layers")):
        spent.clear()
        with ExitStack() as stack:
            for step in ("__enter__", "protect", "_finish_layer", "deliver", "__exit__"):
                stack.enter_context(patch.object(Outputs, step, counted(getattr(Outputs, step))))
            output = scratch(f"{name}.gpkg")
            total = timed(partial(run, "predictpoints", **inputs, OUTPUT=output))[0]
        share = sum(spent) / (total - sum(spent))
        result = f"{sum(spent):.1f} s of {total:.0f} s: {share:.0%} more"
        row(f"Staging a million points, to a GeoPackage {kind}", result, "10%", share < 0.1)


def main() -> None:
    detailed_polygon()
    many_pollutants()
    many_regions()
    staging()
