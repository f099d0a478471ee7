"""Run inside the QGIS desktop: time jobs from the dialog's Run button to their loaded results."""

import json
import os
import time
import traceback
from pathlib import Path
from typing import Any

import processing
from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.utils import iface

JOBS = Path(os.environ["MIXATLAS_JOBS"])
project = QgsProject.instance()


def as_temporary(value: Any) -> Any:
    """Replace the path of a vector file by a copy in memory, as an earlier step leaves one."""
    if isinstance(value, list):
        return [as_temporary(item) for item in value]
    if not str(value).endswith((".gpkg", ".csv")):
        return value
    stored = QgsVectorLayer(value, Path(value).stem)
    layer = stored.materialize(QgsFeatureRequest())
    if stored.isSpatial():
        layer.setRenderer(stored.renderer().clone())
    return project.addMapLayer(layer).id()


def seconds_for(name: str, inputs: dict[str, Any], outputs: dict[str, str]) -> float:
    parameters = {key: as_temporary(value) for key, value in inputs.items()}
    for key, suffix in outputs.items():
        loaded = QgsProcessingOutputLayerDefinition("TEMPORARY_OUTPUT", project)
        parameters[key] = loaded if suffix in ("gpkg", "tif") else "TEMPORARY_OUTPUT"
    dialog = processing.createAlgorithmDialog(f"mixatlas:{name}", parameters)
    dialog.show()
    waiting = QEventLoop()
    dialog.algorithmFinished.connect(lambda *_: QTimer.singleShot(0, waiting.quit))
    start = time.perf_counter()
    QTimer.singleShot(0, dialog.runButton().click)
    waiting.exec()
    seconds = time.perf_counter() - start
    if not dialog.results():
        raise RuntimeError(f"{name} failed in the desktop")
    dialog.close()
    project.removeAllMapLayers()
    return seconds


def main() -> None:
    try:
        iface.mapCanvas().setRenderFlag(False)  # Drawing has a benchmark of its own.
        jobs = json.loads(JOBS.read_text())
        seconds_for(*jobs[0])  # The first run also imports the libraries.
        JOBS.write_text(json.dumps([seconds_for(*job) for job in jobs]))
    except Exception:
        traceback.print_exc(file=os.fdopen(2, "w"))
        os._exit(1)
    os._exit(0)


QTimer.singleShot(1000, main)
