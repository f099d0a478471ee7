"""This checkout beside an earlier release, on the same files.

MIXATLAS_RELEASE names the release's commit, which git must be able to find.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .bench_exposure import write_histories
from .cases import ROOT, Unavailable, data
from .harness import row, scratch, write_points, write_polygons

_TIMER = """
import json, sys
from mixatlas.benchmarks.harness import run, timed
name, parameters, repeats = json.loads(sys.argv[1])
print(timed(lambda: run(name, **parameters), repeats)[0], flush=True)
"""


def _trees() -> dict[str, Path]:
    """Return a folder for each side, in which Python finds it as ``mixatlas``."""
    if not (commit := os.environ.get("MIXATLAS_RELEASE")):
        raise Unavailable("MIXATLAS_RELEASE names no commit")
    trees = {side: Path(scratch(side)) for side in ("then", "now")}
    (trees["then"] / "mixatlas").mkdir(parents=True)
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
    subprocess.run(["tar", "-x", "-C", trees["then"] / "mixatlas"], input=archive, check=True)
    trees["now"].mkdir()
    (trees["now"] / "mixatlas").symlink_to(ROOT)
    return trees


def _seconds(tree: Path, name: str, parameters: dict[str, Any], repeats: int) -> float:
    """Each side works in its own folder, and so has its own model files."""
    paths = os.pathsep.join([str(tree), os.environ["PYTHONPATH"]])
    command = [sys.executable, "-c", _TIMER, json.dumps([name, parameters, repeats])]
    return float(
        subprocess.check_output(command, cwd=tree, env={**os.environ, "PYTHONPATH": paths})
    )


def _samples(count: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    features = {f"f{j}": column for j, column in enumerate(rng.normal(size=(10, count)))}
    x, y = rng.random((2, count)) * 1e5
    signal = np.where(x < 5e4, features["f0"], np.abs(features["f1"])) + features["f2"] / 2
    target = signal + rng.normal(0, 0.5, count)
    layer = write_points(f"samples{count}", x=x, y=y, v=target, **features)
    return {"INPUT": layer, "TARGET": "v", "FEATURES": ";".join(features)}


def main() -> None:
    trees = _trees()

    def compare(work: str, times: int, name: str, repeats: int = 1, /, **parameters: Any) -> None:
        then, now = (_seconds(tree, name, parameters, repeats) for tree in trees.values())
        result = f"{now:.1f} s against {then:.1f} s: {then / now:.1f} times as fast"
        row(work, result, f"{times} times", then >= times * now)

    years = {"INPUT": data("colorado/years.csv"), "FIELD": "ppt", "TIME_FIELD": "year"}
    compare("`kriging` of 20 years", 2, "kriging", **years, COVARIATES="elev", MODEL="years.json")
    histories = {**write_histories(1_000_000), "MODEL": "years.json", "OUTPUT": "subjects.gpkg"}
    compare("`exposurehistory` of a million addresses", 4, "exposurehistory", **histories)

    monitors = {"INPUT": data("epa_speciation/monitors.gpkg"), "POOL_FIELDS": "network"}
    for tree in trees.values():
        _seconds(tree, "kriging", {**monitors, "FIELD": "PM25", "MODEL": "pm.json"}, 1)
    counties = {"MODEL": "pm.json", "INPUT": data("ncovr/ncovr.gpkg"), "OUTPUT": "counties.gpkg"}
    compare("`areameans` of 3,085 counties, without places", 4, "areameans", 2, **counties)

    strip = np.array([(0, 0), (1e4, 0), (1e4, 1e5), (0, 1e5), (0, 0)])
    strips = write_polygons("strips", [strip + (1e4 * k, 0) for k in range(10)])
    for count, repeats in ((1000, 3), (1_000_000, 1)):
        samples = _samples(count)
        compare(
            f"`trainmodel` of {count:,} rows", 2, "trainmodel", repeats, **samples, MODEL="t.json"
        )
        regions = {"REGIONS": strips, "IMPORTANCE": "importance.gpkg"}
        work = f"Cross-fitted importance of {count:,} rows"
        compare(work, 2, "regionalimportance", repeats, **samples, **regions)
