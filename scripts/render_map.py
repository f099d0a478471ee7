"""Draw layers with the styles saved in their files: render_map.py OUT.png TITLE TOP_LAYER..."""

from __future__ import annotations

import sys
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsLayerTree,
    QgsLayerTreeModel,
    QgsLegendRenderer,
    QgsLegendSettings,
    QgsMapLayer,
    QgsMapRendererCustomPainterJob,
    QgsMapSettings,
    QgsRasterLayer,
    QgsRenderContext,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor, QImage, QPainter

MAP_SIZE = QSize(820, 700)
LEGEND_WIDTH = 500
DPI = 110


def open_layer(path: str) -> QgsMapLayer:
    kind = QgsRasterLayer if path.endswith(".tif") else QgsVectorLayer
    return kind(path, Path(path).stem)


def draw_map(painter: QPainter, layers: list[QgsMapLayer]) -> None:
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(layers[-1].crs())
    settings.setOutputSize(MAP_SIZE)
    settings.setOutputDpi(DPI)
    extent = settings.fullExtent()
    extent.scale(1.03)
    settings.setExtent(extent)
    QgsMapRendererCustomPainterJob(settings, painter).renderSynchronously()


def draw_legend(painter: QPainter, layers: list[QgsMapLayer], title: str) -> None:
    tree = QgsLayerTree()
    for layer in layers:
        tree.addLayer(layer)
    model = QgsLayerTreeModel(tree)
    settings = QgsLegendSettings()
    settings.setTitle(title)
    context = QgsRenderContext.fromQPainter(painter)
    painter.translate(MAP_SIZE.width(), 20)
    painter.scale(0.85 * context.scaleFactor(), 0.85 * context.scaleFactor())
    QgsLegendRenderer(model, settings).drawLegend(context)


def render(output: str, title: str, paths: list[str]) -> None:
    layers = [open_layer(path) for path in paths]
    image = QImage(MAP_SIZE + QSize(LEGEND_WIDTH, 0), QImage.Format.Format_ARGB32_Premultiplied)
    image.setDotsPerMeterX(round(DPI / 0.0254))
    image.setDotsPerMeterY(round(DPI / 0.0254))
    image.fill(QColor("white"))
    painter = QPainter(image)
    draw_map(painter, layers)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    draw_legend(painter, layers, title)
    painter.end()
    if not image.save(output):
        sys.exit(f"Could not write {output}")


if __name__ == "__main__":
    application = QgsApplication([], False)
    application.initQgis()
    render(sys.argv[1], sys.argv[2], sys.argv[3:])
    application.exitQgis()
