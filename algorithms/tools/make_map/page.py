"""The page of ``makemap``. It has layers of its own, since any other output may be skipped."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from ....core.runtime.errors import counted
from ...framework import Run, hooks
from ...steps.grids.writing import Mapped, style_overlay
from ...steps.pages.content import OUTLINE, Words, arrange
from ...steps.pages.page import compose, export
from ...steps.pages.parameters import PAPERS
from ...styles.context import style_outline, style_samples
from ...styles.properties import RUN
from .contours import Contours


def write_page(run: Run, mapped: Mapped, contours: Contours, sites: np.ndarray) -> None:
    """``sites`` are where the samples are, in the grid's CRS."""
    if not run.outputs.wanted("PAGE"):
        return
    words = Words.given(run)
    paper = PAPERS[run.choice("PAPER")]
    boundary = mapped.plan.mask.shapes if mapped.plan.mask and run.given("MASK") else []
    transform_context = run.context.transformContext()

    def draw(path: Path) -> None:
        project = QgsProject()
        project.setTransformContext(transform_context)
        layers = _layers(mapped, contours, sites, boundary)
        export(compose(project, arrange(layers, project, words), paper), path)

    with run.outputs.file("PAGE") as path:
        hooks.current.on_main_thread(partial(draw, path), run.task.check)


def _layers(
    mapped: Mapped, contours: Contours, sites: np.ndarray, boundary: list[QgsGeometry]
) -> list[Any]:
    crs = mapped.plan.crs
    raster = QgsRasterLayer(str(mapped.path), "map")
    mapped.look.apply(raster)

    points = [QgsGeometry.fromPointXY(QgsPointXY(x, y)) for x, y in sites.tolist()]
    layers = [_in_memory("Point", crs, points)]
    style_samples(layers[-1], counted(len(sites), "sampled site"))
    if boundary:
        layers.append(_in_memory("MultiPolygon", crs, boundary))
        style_outline(layers[-1], "Boundary")
    if contours.lines:
        layers.append(
            _in_memory("LineString?field=level:double", crs, contours.lines, contours.levels)
        )
        contours.style(mapped.shown)(layers[-1])
    if mapped.unreliable:
        zeros = [0] * len(mapped.unreliable)
        layers.append(_in_memory("MultiPolygon?field=reliable:int", crs, mapped.unreliable, zeros))
        style_overlay(mapped.plan.grid, layers[-1])
        layers[-1].setCustomProperty(RUN, raster.customProperty(RUN))
    return [*layers, raster]


def _in_memory(kind: str, crs: Any, shapes: list[QgsGeometry], cells: Sequence[float] = ()) -> Any:
    """Make a layer of a ``kind`` that has at most one field, which holds the ``cells``."""
    layer = QgsVectorLayer(kind, "", "memory")
    layer.setCrs(crs)
    layer.setCustomProperty(RUN, OUTLINE)
    features = [QgsFeature() for _ in shapes]
    for feature, shape in zip(features, shapes):
        feature.setGeometry(shape)
    for feature, cell in zip(features, cells):
        feature.setAttributes([cell])
    layer.dataProvider().addFeatures(features)
    layer.updateExtents()
    return layer
