"""What the benchmarks share: a running QGIS, the data, timing and the table of results."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsVectorLayer,
)

from ..algorithms.provider import MixatlasProvider
from .cases import ROOT, Unavailable

Result = TypeVar("Result")

_folder = tempfile.TemporaryDirectory(prefix="mixatlas-bench-")


def scratch(name: str) -> str:
    return str(Path(_folder.name) / name)


@cache
def start_qgis() -> tuple[QgsApplication, MixatlasProvider]:
    from qgis.analysis import QgsNativeAlgorithms

    application, provider = QgsApplication([], False), MixatlasProvider()
    application.initQgis()
    gdal.UseExceptions()
    application.processingRegistry().addProvider(QgsNativeAlgorithms(application))
    application.processingRegistry().addProvider(provider)
    return application, provider


def run(name: str, **parameters: Any) -> dict[str, Any]:
    """Run an algorithm in this process, so that QGIS's start-up is not timed."""
    registry = start_qgis()[0].processingRegistry()
    algorithm = registry.createAlgorithmById(name if ":" in name else f"mixatlas:{name}")
    feedback = QgsProcessingFeedback()
    results, succeeded = algorithm.run(parameters, QgsProcessingContext(), feedback)
    if not succeeded:
        raise RuntimeError(feedback.textLog())
    return results


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """Return the shortest time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def measured_process(name: str, **parameters: Any) -> tuple[float, float]:
    """Return the seconds and the peak gigabytes of a whole ``qgis_process`` run."""
    arguments = ["run", f"mixatlas:{name}", "--"]
    for key, value in parameters.items():
        arguments += [f"{key}={item}" for item in (value if isinstance(value, list) else [value])]
    # A small process in between, because a child's peak starts from that of its parent.
    watcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    script = str(ROOT / "scripts" / "qgis_process")
    command = [sys.executable, "-c", watcher, script, *(arguments if name else ["list"])]
    seconds, output = timed(lambda: subprocess.check_output(command))
    return seconds, int(output) * 1024 / 1e9


def rscript(package: str, code: str, *arguments: str) -> list[float]:
    """Run R code that needs ``package``, and return the numbers that it prints."""
    probe = ["Rscript", "-e", f"library({package})"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        raise Unavailable(f"R with {package} is not installed")
    Path(scratch("peer.R")).write_text(f"suppressMessages(library({package}))\n{code}")
    output = subprocess.check_output(["Rscript", scratch("peer.R"), *arguments], text=True)
    return [float(word) for word in output.split()]


def points_from_csv(path: str, x: str, y: str, crs: str) -> str:
    """Copy a CSV into a GeoPackage with typed fields."""
    output = scratch(f"{Path(path).stem}.gpkg")
    options = [f"X_POSSIBLE_NAMES={x}", f"Y_POSSIBLE_NAMES={y}", "AUTODETECT_TYPE=YES"]
    source = gdal.OpenEx(path, gdal.OF_VECTOR, open_options=options)
    gdal.VectorTranslate(output, source, dstSRS=crs, reproject=False, geometryType="POINT")
    return output


def write_csv(name: str, **columns: np.ndarray) -> str:
    path = scratch(f"{name}.csv")
    values = np.column_stack(list(columns.values()))
    np.savetxt(path, values, "%.15g", ",", header=",".join(columns), comments="")
    return path


def write_points(name: str, **columns: np.ndarray) -> str:
    """Write columns, among them ``x`` and ``y`` in metres, as a GeoPackage."""
    return points_from_csv(write_csv(name, **columns), "x", "y", "EPSG:32631")


def write_polygons(name: str, rings: list[np.ndarray]) -> str:
    """Write a polygon for each ring, in the CRS of :func:`write_points`."""
    polygons = [{"type": "Polygon", "coordinates": [ring.tolist()]} for ring in rings]
    features = [{"type": "Feature", "properties": {}, "geometry": p} for p in polygons]
    crs = {"type": "name", "properties": {"name": "EPSG:32631"}}
    path = Path(scratch(f"{name}.geojson"))
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return str(path)


def read_fields(path: str, *names: str) -> np.ndarray:
    """Return (fields, rows) of a vector file, with NaN for NULL."""
    layer = QgsVectorLayer(path)
    rows = [[feature[name] for name in names] for feature in layer.getFeatures()]
    return np.array([[c if isinstance(c, (int, float)) else np.nan for c in r] for r in rows]).T


def row(work: str, result: str, target: str = "", met: bool | None = None) -> None:
    verdict = "" if met is None else "met" if met else "MISSED"
    print(f"| {work} | {result} | {target} | {verdict} |", flush=True)
