"""Run inside the QGIS desktop by test_desktop.py. It writes what it saw to ``seen.json``."""

import faulthandler
import json
import os
import shutil
import sys
import time
import traceback
from pathlib import Path

import processing
import qgis.utils
from osgeo import gdal
from processing.core.ProcessingResults import resultsList
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from qgis.core import QgsApplication, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QCoreApplication, QEvent, QTimer
from qgis.PyQt.QtWidgets import QAction, QMenu

FOLDER = Path(os.environ["MIXATLAS_DESKTOP_OUTPUT"])
DATA = Path(os.environ["MIXATLAS_TEST_DATA"])
iface, registry, project = (
    qgis.utils.iface,
    QgsApplication.processingRegistry(),
    QgsProject.instance(),
)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        QCoreApplication.processEvents()
        time.sleep(0.02)


def photograph(widget, name):
    wait_for(lambda: False, 0.3)
    widget.grab().save(str(FOLDER / f"{name}.png"))


def traces():
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    return {
        "provider": registry.providerById("mixatlas") is not None,
        "actions": len(iface.mainWindow().findChildren(QAction, "mixatlasOpenExample")),
        "menus": sum("Mixatlas" in action.text() for action in iface.pluginMenu().actions()),
        "modules": any(name.partition(".")[0] == "mixatlas" for name in sys.modules),
    }


def on_canvas():
    wait_for(lambda: False, 0.5)
    return {layer.name(): layer.renderer().type() for layer in iface.mapCanvas().layers()}


def run_from_dialog(samples):
    before = set(project.mapLayers())
    # Copper is about a tenth of zinc, and so can stand in for its errors.
    chosen = {"INPUT": samples, "FIELD": "zinc", "TRANSFORM": "log", "ERROR_FIELD": "copper"}
    dialog = processing.createAlgorithmDialog("mixatlas:kriging", chosen)
    dialog.show()
    dialog.runButton().click()
    wait_for(dialog.wasExecuted)
    results = dialog.results()
    photograph(dialog, "log")
    dialog.close()
    (layer,) = [layer for key, layer in project.mapLayers().items() if key not in before]
    return {
        "name": layer.name(),
        "sill": results["SILL"],
        "known_noise": json.loads(Path(results["MODEL"]).read_text())["surfaces"][0]["known_noise"],
        "alias": layer.fields().field("pred_cv").alias(),
    }


def step(name, **parameters):
    """Open a dialog, choose only these, and run it."""
    before = set(project.mapLayers())
    dialog = processing.createAlgorithmDialog(f"mixatlas:{name}", parameters)
    dialog.resize(900, 800)
    dialog.show()
    photograph(dialog, f"step {name}")
    given = dialog.createProcessingParameters()
    dialog.runButton().click()
    wait_for(dialog.wasExecuted)
    results = dialog.results()
    dialog.close()
    wait_for(lambda: False, 0.5)
    photograph(iface.mainWindow(), f"after {name}")
    nodes = [n for n in project.layerTreeRoot().findLayers() if n.layerId() not in before]
    layer = project.mapLayer(given["INPUT"]) if "INPUT" in given else None
    if name == "printmap":
        shutil.copy(results["OUTPUT"], FOLDER / "page.pdf")
    if name == "makemap":
        shutil.copy(results["PAGE"], FOLDER / f"{parameters['FIELD']}.pdf")
    return {
        "input": layer and layer.name(),
        "layers": [[node.name(), node.isVisible()] for node in nodes],
        "styles": nodes[0].layer().styleManager().styles() if nodes else [],
    }


def maps_from_tables():
    """Load a CSV, fill at most four fields of one dialog, and return the layers that show."""
    epa = Path(sys.modules["mixatlas"].__file__).parent / "resources" / "data" / "epa_monitors.gpkg"
    as_table = {"dstSRS": "EPSG:4326", "layerCreationOptions": ["GEOMETRY=AS_XY"]}
    gdal.VectorTranslate(str(FOLDER / "epa.csv"), str(epa), **as_table)
    points = "?xField=x&yField=y&crs=EPSG:28992"
    seen = []
    for layer, filled in (
        (
            QgsVectorLayer((DATA / "meuse.csv").as_uri() + points, "meuse", "delimitedtext"),
            {"FIELD": "zinc", "UNITS": "mg/kg", "THRESHOLD": 500},
        ),
        (
            QgsVectorLayer(str(DATA / "jura_pred.csv"), "jura"),
            {"FIELD": "Cd", "UNITS": "mg/kg", "THRESHOLD": 0.8},
        ),
        (
            QgsVectorLayer(str(FOLDER / "epa.csv"), "epa"),
            {"FIELD": "PM25", "UNITS": "µg/m³", "INSTRUMENT_FIELD": "network", "REFERENCE": "CSN"},
        ),
    ):
        project.clear()
        iface.setActiveLayer(project.addMapLayer(layer))
        step("makemap", **filled)
        iface.mapCanvas().zoomToFullExtent()
        seen.append(list(on_canvas()))
        photograph(iface.mainWindow(), f"map of {filled['FIELD']}")
    return seen


def run_chain(samples):
    fit = {"FIELDS": ["cadmium", "copper", "lead", "zinc"], "COVARIATES": ["dist"], "COMPONENTS": 2}
    seen = {"fit": step("fitmixtures", INPUT=samples, NAMES="Metals;Cadmium", FOLDS=3, **fit)}
    for name in ("predictpoints", "predictraster", "regionalimportance", "printmap"):
        seen[name] = step(name)
    seen["reports"] = [result.name for result in resultsList.getResults()]
    seen["layouts"] = [layout.name() for layout in project.layoutManager().layouts()]
    project.write(str(FOLDER / "project.qgz"))
    project.clear()
    project.read(str(FOLDER / "project.qgz"))
    seen["reopened"] = step("explainpoints")
    (blocks,) = project.mapLayersByName("meuse_blocks")
    zinc = {"VARIABLE": "zinc"}
    risk = {"WEIGHT_FIELD": "soil", "RATE": 0.01, "RISK": 1.01, "AREAS": blocks.id()}
    seen["decisions"] = [
        step("simulatemaps", **zinc),
        step("areameans", **zinc, THRESHOLD=500),
        step("healthimpact", **zinc, **risk),
        step("nextsamples", **zinc, THRESHOLD=500),
    ]
    menu = next(
        m for m in iface.mainWindow().findChildren(QMenu) if m.title().startswith("Models of")
    )
    menu.aboutToShow.emit()
    seen["menu"] = [action.text() for action in menu.actions()]
    return seen


def run_batch(samples):
    dialog = BatchAlgorithmDialog(
        registry.createAlgorithmById("mixatlas:makemap"), iface.mainWindow()
    )
    dialog.show()
    panel, fields = dialog.mainWidget(), ("zinc", "lead")
    while panel.batchRowCount() < len(fields):
        panel.addRow()
    for row, field in enumerate(fields):
        values = {"INPUT": samples, "FIELD": field, "FOLDS": 2}
        for wrapper in filter(None, panel.wrappers[row]):
            if (name := wrapper.parameterDefinition().name()) in values:
                wrapper.setParameterValue(
                    values[name], processing.tools.dataobjects.createContext()
                )
        for name, suffix in (("MODEL", "json"), ("PAGE", "png")):
            cell = panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column[name])
            cell.setValue(str(FOLDER / f"{field}.{suffix}"))
    dialog.runButton().click()
    wait_for(lambda: (FOLDER / "lead.json").exists() and dialog.runButton().isEnabled(), 60)
    dialog.close()
    printed = [field for field in fields if (FOLDER / f"{field}.png").exists()]
    return [json.loads((FOLDER / f"{field}.json").read_text())["variable"] for field in printed]


def drive(seen):
    iface.mainWindow().resize(1400, 900)
    seen["loaded"] = traces()
    seen["maps"] = maps_from_tables()
    project.clear()
    iface.mainWindow().findChild(QAction, "mixatlasOpenExample").trigger()
    seen["air"] = on_canvas()
    seen["air layers"] = sorted(layer.name() for layer in project.mapLayers().values())
    photograph(iface.mainWindow(), "air")
    project.clear()
    iface.mainWindow().findChild(QAction, "mixatlasOpenSoilExample").trigger()
    seen["example"] = on_canvas()
    photograph(iface.mainWindow(), "example")
    (samples,) = project.mapLayersByName("meuse_samples")
    iface.setActiveLayer(samples)
    seen["dialogs"] = []
    for name in [algorithm.id() for algorithm in registry.providerById("mixatlas").algorithms()]:
        dialog = processing.createAlgorithmDialog(name)
        dialog.resize(900, 900)
        dialog.show()
        photograph(dialog, "dialog " + name.partition(":")[2])
        dialog.close()
        seen["dialogs"].append(name)
    seen["run"] = run_from_dialog(samples.id())
    seen["canvas"] = on_canvas()
    seen["batch"] = run_batch(samples.id())
    seen["chain"] = run_chain(samples.id())
    qgis.utils.unloadPlugin("mixatlas")
    seen["unloaded"] = traces()
    qgis.utils.loadPlugin("mixatlas")
    qgis.utils.startPlugin("mixatlas")
    seen["reloaded"] = traces()


def main():
    faulthandler.enable(sys.__stderr__)
    seen = {"errors": []}
    sys.excepthook = lambda *error: seen["errors"].append(
        "".join(traceback.format_exception(*error))
    )
    try:
        drive(seen)
    except Exception:
        seen["errors"].append(traceback.format_exc())
    (FOLDER / "seen.json").write_text(json.dumps(seen))
    os._exit(0)


QTimer.singleShot(500, main)
