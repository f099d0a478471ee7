"""Open the bundled Meuse data as a new project, with the main job's results on top."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt

from ..core.models.protocol import Output
from ..core.runtime.errors import InputError
from .framework.base import RESOURCES
from .framework.parameters import tr
from .styles import rules
from .styles.layers import value_style


def open_example(iface: Any) -> None:
    if not iface.newProject(True):
        return
    # A copy, so that nothing the user does can change the plugin's own files.
    folder = Path(QgsProcessingUtils.generateTempFilename("meuse"))
    shutil.copytree(RESOURCES / "data", folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    project = QgsProject.instance()
    project.setTitle(tr("Mixatlas example: metals along the Meuse"))
    blocks = _add_inputs(project, folder)
    project.setCrs(blocks.crs())
    QgsApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
    try:
        _add_results(project, folder)
        hint = tr(
            "Switch layers on and off to compare them. They are temporary: export what you keep."
        )
        iface.messageBar().pushInfo("Mixatlas", hint)
    except InputError as error:
        iface.messageBar().pushWarning("Mixatlas", str(error))
    finally:
        QgsApplication.restoreOverrideCursor()
    iface.mapCanvas().setExtent(blocks.extent().buffered(100))
    iface.mapCanvas().refresh()


def _add(project: Any, path: Path, name: str, *, position: int, visible: bool) -> Any:
    layer = (QgsRasterLayer if path.suffix == ".tif" else QgsVectorLayer)(str(path), name)
    project.addMapLayer(layer, False)
    node = project.layerTreeRoot().insertLayer(position, layer)
    node.setItemVisibilityChecked(visible)
    node.setExpanded(visible)
    return layer


def _add_inputs(project: Any, folder: Path) -> Any:
    for name in ("meuse_covariates.tif", "meuse_cells.gpkg"):
        _add(project, folder / name, Path(name).stem, position=0, visible=False)
    blocks = _add(project, folder / "meuse_blocks.gpkg", "meuse_blocks", position=0, visible=True)
    rules.render(blocks, [rules.filled(blocks, "0,0,0,0", tr("Block"), "")])
    samples = _add(
        project, folder / "meuse_samples.gpkg", "meuse_samples", position=0, visible=True
    )
    zinc = np.array([feature["zinc"] for feature in samples.getFeatures()], dtype=float)
    value_style(Output("zinc", tr("Zinc, mg/kg"), "value"), zinc)(samples)
    return blocks


def _add_results(project: Any, folder: Path) -> None:
    def run(name: str, **parameters: Any) -> None:
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"mixatlas:{name}")
        feedback = QgsProcessingFeedback()
        values = {key: str(value) for key, value in parameters.items()}
        if not algorithm.run(values, QgsProcessingContext(), feedback)[1]:
            raise InputError(feedback.textLog().strip().splitlines()[-1])

    model = folder / "mixtures.json"
    run(
        "fitmixtures",
        INPUT=folder / "meuse_samples.gpkg",
        FIELDS="cadmium;copper;lead;zinc",
        COVARIATES="dist;soil;ffreq",
        CATEGORICAL="soil;ffreq",
        COMPONENTS=2,
        FOLDS=5,
        MODEL=model,
    )
    raster, unreliable, dominant = (
        folder / n for n in ("mixture.tif", "unreliable.gpkg", "dominant.gpkg")
    )
    run(
        "predictraster",
        MODEL=model,
        COVARIATE_RASTERS=folder / "meuse_covariates.tif",
        OUTPUT=raster,
        UNRELIABLE=unreliable,
    )
    cells, blocks = folder / "meuse_cells.gpkg", folder / "meuse_blocks.gpkg"
    run(
        "regionalimportance",
        MODEL=model,
        INPUT=cells,
        REGIONS=blocks,
        REGION_FIELD="block",
        OUTPUT=dominant,
    )
    _add(project, raster, tr("First mixture"), position=2, visible=False)
    _add(project, unreliable, tr("Unreliable cells"), position=2, visible=False)
    _add(project, dominant, tr("What drives the first mixture"), position=1, visible=True)
