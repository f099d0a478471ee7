"""Run inside the QGIS desktop by test_desktop_pauses.py. Qt retires its threads after each run."""

import faulthandler
import json
import os
import sys
import threading
import time
import traceback
from pathlib import Path

import processing
import qgis.utils
from osgeo import gdal
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QCoreApplication, QThreadPool, QTimer

from mixatlas.algorithms.framework.run import Run

FOLDER = Path(os.environ["MIXATLAS_DESKTOP_OUTPUT"])
DATA = Path(sys.modules["mixatlas"].__file__).parent / "resources" / "data"
# Qt's own is 30 s. A thread must still be there while the desktop loads its results.
EXPIRY_MS = 2000
project = QgsProject.instance()
workers = []


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        QCoreApplication.processEvents()
        time.sleep(0.02)


def watch_workers():
    manager = QgsApplication.taskManager()
    pool = manager.threadPool() if hasattr(manager, "threadPool") else QThreadPool.globalInstance()
    pool.setExpiryTimeout(EXPIRY_MS)
    start = Run.__init__

    def recorded(*arguments):
        workers.append(threading.get_native_id())
        start(*arguments)

    Run.__init__ = recorded


def run_and_pause(name, **parameters):
    """Return the layers that the dialog loaded, once the run's thread has ended."""
    before = set(project.mapLayers())
    dialog = processing.createAlgorithmDialog(f"mixatlas:{name}", parameters)
    dialog.show()
    finished = []
    dialog.algorithmFinished.connect(lambda *_: finished.append(True))
    dialog.runButton().click()
    wait_for(lambda: finished)
    dialog.close()
    wait_for(lambda: not Path(f"/proc/self/task/{workers[-1]}").exists())
    return [layer for key, layer in project.mapLayers().items() if key not in before]


def drive(seen):
    watch_workers()
    path = str(FOLDER / "samples.gpkg")
    gdal.VectorTranslate(path, str(DATA / "meuse_samples.gpkg"), dstSRS="EPSG:28992")
    samples = project.addMapLayer(QgsVectorLayer(path, "samples"))
    # With nothing to draw, no other work keeps the thread in use.
    qgis.utils.iface.mapCanvas().setRenderFlag(False)
    runs = {"fit": run_and_pause("kriging", INPUT=samples.id(), FIELD="zinc", FOLDS=2)}
    for name in ("first map", "second map"):
        runs[name] = run_and_pause("predictraster", PIXEL_SIZE=100)
    for name in ("first map in another CRS", "second map in another CRS"):
        runs[name] = run_and_pause("predictraster", PIXEL_SIZE=100, CRS="EPSG:3035")
    for name in ("first simulation", "second simulation"):
        runs[name] = run_and_pause("simulate")
    for name, layers in runs.items():
        seen[name] = [[layer.crs().authid(), bool(layer.crs().toWkt())] for layer in layers]


def main():
    faulthandler.enable(sys.__stderr__)
    seen = {"errors": []}
    try:
        drive(seen)
    except Exception:
        seen["errors"].append(traceback.format_exc())
    (FOLDER / "seen.json").write_text(json.dumps(seen))
    os._exit(0)


QTimer.singleShot(500, main)
