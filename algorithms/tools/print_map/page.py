"""Lay a page out, in millimetres, and write it to a file."""

from __future__ import annotations

import re
import textwrap
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsLayoutExporter,
    QgsLayoutItemLabel,
    QgsLayoutItemLegend,
    QgsLayoutItemMap,
    QgsLayoutItemScaleBar,
    QgsLayoutSize,
    QgsLayoutUtils,
    QgsLegendRenderer,
    QgsPrintLayout,
    QgsTextFormat,
)
from qgis.PyQt.QtCore import QRectF
from qgis.PyQt.QtGui import QFont

from ....core.runtime.errors import InputError
from ... import compat
from ...io.datasets import quietly
from ...io.layers.crs import is_known
from ...io.outputs.styling import RUN, TITLE
from ...styles.fonts import font_family
from ...styles.rules import inert
from .content import Content, is_overlay

_MARGIN, _GAP, _SCALE_BAR = 12.0, 4.0, 11.0
_POINT = 25.4 / 72
_LEGEND_SHARE, _LEGEND_LETTERS, _DOTS_PER_INCH = 0.33, 36, 300
# Windows and macOS have the first. The others are the usual ones on Linux.


def compose(project: Any, content: Content, paper: tuple[float, float]) -> Any:
    """The legend is beside the map. A tall map gets an upright page."""
    upright = content.extent.height() > 1.6 * content.extent.width()
    width, height = paper[::-1] if upright else paper
    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    layout.setName(content.title[:80])
    layout.renderContext().setDpi(_DOTS_PER_INCH)
    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(width, height))
    size, inner = 9 * (paper[0] / 297) ** 0.5, width - 2 * _MARGIN
    top = _MARGIN + _label(layout, content.title, 1.8 * size, inner, _MARGIN, bold=True) + _GAP
    bottom = height - _MARGIN
    if content.verdict:
        bottom -= _label(layout, content.verdict, size, inner, bottom, upwards=True) + _GAP
    legend, (across, down) = _legend(layout, content, size, (_LEGEND_SHARE * width, bottom - top))
    frame = QgsLayoutItemMap(layout)
    layout.addLayoutItem(frame)
    frame.attemptSetSceneRect(
        QRectF(_MARGIN, top, inner - across - _GAP, bottom - top - _SCALE_BAR)
    )
    frame.setCrs(content.crs)
    frame.setLayers(content.layers)
    frame.setKeepLayerSet(True)
    frame.zoomToExtent(content.extent)
    legend.setLinkedMap(frame)
    legend.attemptSetSceneRect(QRectF(width - _MARGIN - across, top, across, down))
    bar = QgsLayoutItemScaleBar(layout)
    layout.addLayoutItem(bar)
    bar.setLinkedMap(frame)
    bar.setStyle("Line Ticks Up")
    bar.setTextFormat(_format(size))
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    bar.applyDefaultSize(bar.guessUnits() if is_known(content.crs) else compat.UNKNOWN_UNIT)
    if not is_known(content.crs):
        bar.setUnitLabel("map units")
    bar.attemptSetSceneRect(QRectF(_MARGIN, bottom - _SCALE_BAR + 2, 0, 0))
    bar.resizeToMinimumWidth()
    return layout


def _font(size: float, *, bold: bool = False) -> Any:
    font = QFont(font_family())
    font.setStyleHint(QFont.StyleHint.SansSerif)
    font.setPointSizeF(size)
    font.setBold(bold)
    return font


def _format(size: float, *, bold: bool = False) -> Any:
    return QgsTextFormat.fromQFont(_font(size, bold=bold))


def _label(
    layout: Any,
    text: str,
    size: float,
    width: float,
    y: float,
    *,
    bold: bool = False,
    upwards: bool = False,
) -> float:
    """Shrink the text a little to fit one line, and else wrap it. Return its height."""
    text = " ".join(text.split())[:1000]
    needed = 1.05 * QgsLayoutUtils.textWidthMM(_font(size, bold=bold), text)
    shrunk = 1 if needed <= width else max(width / needed, 0.75)
    lines = 1 if needed * shrunk <= width + 1e-6 else int(1.1 * needed * shrunk / width) + 1
    label, height = QgsLayoutItemLabel(layout), 1.4 * size * shrunk * _POINT * lines
    label.setText(inert(text))
    compat.set_label_font(label, _font(size * shrunk, bold=bold))
    layout.addLayoutItem(label)
    label.attemptSetSceneRect(QRectF(_MARGIN, y - height * upwards, width, height))
    return height


def _legend(
    layout: Any, content: Content, size: float, room: tuple[float, float]
) -> tuple[Any, tuple[float, float]]:
    legend = QgsLayoutItemLegend(layout)
    layout.addLayoutItem(legend)
    legend.setAutoUpdateModel(False)
    model = legend.model()
    model.rootGroup().removeAllChildren()
    for layer in sorted(content.layers, key=is_overlay):
        node = model.rootGroup().addLayer(layer)
        if not layer.customProperty(RUN):
            node.setUseLayerName(False)
            node.setName(inert(layer.name()))
            continue
        QgsLegendRenderer.setNodeLegendStyle(node, compat.legend_part("Hidden"))
        for i, entry in enumerate(model.layerLegendNodes(node)):
            text = re.sub(r" \(see (the )?reason( field)?\)", "", str(entry.data(0) or ""))
            if hasattr(layer, "bandCount") and not i:
                text = str(layer.customProperty(TITLE))  # In place of "Band 1".
            wrapped = "\n".join(textwrap.wrap(inert(text), _LEGEND_LETTERS))
            node.setCustomProperty(f"legend/label-{i}", wrapped)
        model.refreshLayerLegend(node)
    scale = 1.0
    while True:
        for part in ("Subgroup", "SymbolLabel"):
            compat.set_legend_font(legend, part, _font(size * scale))
        legend.setSymbolHeight(4 * scale)
        legend.rstyle(compat.legend_part("Symbol")).setMargin(compat.LEGEND_TOP, 1.5 * scale)
        context = QgsLayoutUtils.createRenderContextForLayout(layout, None)
        found = QgsLegendRenderer(model, legend.legendSettings()).minimumSize(context)
        if (found.width() <= room[0] and found.height() <= room[1]) or scale < 0.45:
            return legend, (min(found.width(), 1.5 * room[0]), found.height())
        scale *= 0.9


def export(layout: Any, path: Path) -> None:
    exporter, kind = QgsLayoutExporter(layout), path.suffix.lower()
    if kind == ".pdf":
        settings, write = QgsLayoutExporter.PdfExportSettings(), exporter.exportToPdf
        settings.appendGeoreference = False
    elif kind == ".svg":
        settings, write = QgsLayoutExporter.SvgExportSettings(), exporter.exportToSvg
    elif kind == ".png":
        settings, write = QgsLayoutExporter.ImageExportSettings(), exporter.exportToImage
    else:
        raise InputError(f"OUTPUT is '{path.name}'; end its name in .pdf, .png or .svg.")
    # The project's metadata would name its author.
    settings.exportMetadata = False
    with quietly():  # QGIS tries to georeference a PNG, which GDAL remarks on.
        result = write(str(path), settings)
    if result != QgsLayoutExporter.ExportResult.Success:
        raise OSError(0, "the page could not be drawn")
