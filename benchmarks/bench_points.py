"""Predicting at addresses, beside ogr2ogr's copy of the same file."""

from __future__ import annotations

import subprocess
from functools import partial
from pathlib import Path

from .doors import region
from .harness import measured_process, row, run, scratch, timed


def _copy(path: str) -> None:
    copy = Path(scratch("copy")).with_suffix(Path(path).suffix)
    copy.unlink(missing_ok=True)
    subprocess.run(["ogr2ogr", copy, path], check=True)


def main() -> None:
    model = scratch("points.json")
    run("kriging", INPUT=region.as_layer("monitors", region.samples(500)), FIELD="pm", MODEL=model)
    for count in (300_000, 3_000_000):
        table = region.people(count)[["id", "street", "x", "y", "age"]]
        layer = region.as_layer("addresses", table)
        for path in (layer, scratch("addresses.csv")):
            suffix = Path(path).suffix
            files = {"MODEL": model, "INPUT": path, "OUTPUT": scratch(f"predicted{suffix}")}
            repeats = 3 if count < 1_000_000 else 1
            theirs, _ = timed(partial(_copy, path), repeats)
            ours, _ = timed(partial(run, "predictpoints", **files), repeats)
            whole, gigabytes = measured_process("predictpoints", **files)
            row(
                f"{count:,} addresses, from {suffix} to {suffix}",
                f"{ours:.1f} s: {ours / theirs:.1f} times the copy; with QGIS's start-up "
                f"{whole / theirs:.1f} times, and {gigabytes:.2f} GB",
                "4 times",
                ours <= 4 * theirs,
            )
