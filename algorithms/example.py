"""Open some bundled data as a new project, with the main job's results on top."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsMapLayerStyle,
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
from .io.outputs.styling import stored_styles
from .styles.context import style_outline, style_samples
from .styles.layers import value_style

_SPECIES = "S;NO3;OC;EC;Si;Al;Ca;Fe;Zn;Cu"
_SOURCES = "Si;Zn;EC;S"
"""They stand for soil dust, industry, traffic and burning coal."""


def open_example(iface: Any, fill: Callable[[Any, Path], Any]) -> None:
    """``fill`` adds layers to a project from a folder of data, and returns the one to zoom to."""
    if not iface.newProject(True):
        return
    # A copy, so that nothing the user does can change the plugin's own files.
    folder = Path(QgsProcessingUtils.generateTempFilename("example"))
    shutil.copytree(RESOURCES / "data", folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    QgsApplication.setOverrideCursor(Qt.CursorShape.WaitCursor)
    try:
        extent = fill(QgsProject.instance(), folder).extent()
        iface.mapCanvas().setExtent(extent.buffered(extent.height() / 20))
        hint = tr(
            "Switch layers on and off to compare them, and find more maps under Styles in a "
            "layer's menu. The layers are temporary: export what you keep."
        )
        iface.messageBar().pushInfo("Mixatlas", hint)
    except InputError as error:
        iface.messageBar().pushWarning("Mixatlas", str(error))
    finally:
        QgsApplication.restoreOverrideCursor()
    iface.mapCanvas().refresh()


def air(project: Any, folder: Path) -> Any:
    """Mixtures in fine particles over the United States, and what predicts their iron where."""
    from .steps.grids.sampled_area import area_around

    project.setTitle(tr("Mixatlas example: fine particles in the United States, 2020"))
    path = folder / "epa_monitors.gpkg"
    monitors = _add(project, path, path.stem, position=0, visible=True)
    style_samples(monitors, tr("Monitor"))
    project.setCrs(monitors.crs())

    model = folder / "mixtures.json"
    networks = {"INSTRUMENT_FIELD": "network", "REFERENCE": "CSN"}
    _run(
        "fitmixtures", INPUT=path, FIELDS=_SPECIES, **networks, UNITS="µg/m³", FOLDS=5, MODEL=model
    )
    points = (feature.geometry().asPoint() for feature in monitors.getFeatures())
    outline = QgsFeature()
    outline.setGeometry(area_around(np.array([(point.x(), point.y()) for point in points])))
    area = QgsVectorLayer(f"MultiPolygon?crs={monitors.crs().authid()}", "area", "memory")
    area.dataProvider().addFeatures([outline])
    _add_mixture(project, folder, model, position=1, visible=True, MASK=area, PIXEL_SIZE=10_000)

    dominant = folder / "dominant.gpkg"
    iron = {"TARGET": "Fe", "FEATURES": _SOURCES}
    regions = {"REGION_SIZE": 1_300_000, "MIN_SAMPLES": 15}
    _run("regionalimportance", INPUT=path, **iron, **regions, OUTPUT=dominant)
    _add(project, dominant, tr("What predicts iron in each region"), position=1, visible=False)
    return monitors


def soil(project: Any, folder: Path) -> Any:
    """Mixtures of metals along the Meuse, and what drives the first one where."""
    project.setTitle(tr("Mixatlas example: metals along the Meuse"))
    covariates, cells = folder / "meuse_covariates.tif", folder / "meuse_cells.gpkg"
    for path in (covariates, cells):
        _add(project, path, path.stem, position=0, visible=False)
    blocks = _add(project, folder / "meuse_blocks.gpkg", "meuse_blocks", position=0, visible=True)
    style_outline(blocks, tr("Block"))
    samples = _add(
        project, folder / "meuse_samples.gpkg", "meuse_samples", position=0, visible=True
    )
    zinc = np.array([feature["zinc"] for feature in samples.getFeatures()], dtype=float)
    value_style(Output("zinc", tr("Zinc"), "value", units="mg/kg"), zinc)(samples)
    project.setCrs(blocks.crs())

    model = folder / "mixtures.json"
    _run(
        "fitmixtures",
        INPUT=samples.source(),
        FIELDS="cadmium;copper;lead;zinc",
        UNITS="mg/kg",
        COVARIATES="dist;soil;ffreq",
        CATEGORICAL="soil;ffreq",
        COMPONENTS=2,
        FOLDS=5,
        MODEL=model,
    )
    _add_mixture(project, folder, model, position=2, visible=False, COVARIATE_RASTERS=covariates)
    dominant = folder / "dominant.gpkg"
    regions = {"REGIONS": blocks.source(), "REGION_FIELD": "block"}
    _run("regionalimportance", MODEL=model, INPUT=cells, **regions, OUTPUT=dominant)
    _add(project, dominant, tr("What drives the first mixture"), position=1, visible=True)
    return blocks


def _add_mixture(
    project: Any, folder: Path, model: Path, *, position: int, visible: bool, **grid: Any
) -> None:
    raster, unreliable = folder / "mixture.tif", folder / "unreliable.gpkg"
    _run("predictraster", MODEL=model, **grid, OUTPUT=raster, UNRELIABLE=unreliable)
    layer = _add(project, raster, tr("Mixtures"), position=position, visible=visible)
    for name, qml in stored_styles(layer).items():
        layer.styleManager().addStyle(name, QgsMapLayerStyle(qml))
    _add(project, unreliable, tr("Unreliable cells"), position=position, visible=visible)


def _add(project: Any, path: Path, name: str, *, position: int, visible: bool) -> Any:
    layer = (QgsRasterLayer if path.suffix == ".tif" else QgsVectorLayer)(str(path), name)
    project.addMapLayer(layer, False)
    node = project.layerTreeRoot().insertLayer(position, layer)
    node.setItemVisibilityChecked(visible)
    node.setExpanded(visible)
    return layer


def _run(name: str, **parameters: Any) -> None:
    algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"mixatlas:{name}")
    feedback = QgsProcessingFeedback()
    values = {k: str(v) if isinstance(v, Path) else v for k, v in parameters.items()}
    if not algorithm.run(values, QgsProcessingContext(), feedback)[1]:
        raise InputError(feedback.textLog().strip().splitlines()[-1])
