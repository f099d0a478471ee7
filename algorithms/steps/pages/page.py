"""Lay a page out, in millimetres, and write it to a file."""

from __future__ import annotations

import datetime
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsLayoutExporter,
    QgsLayoutItemMap,
    QgsLayoutMeasurement,
    QgsLayoutSize,
    QgsPrintLayout,
)
from qgis.PyQt.QtCore import QPointF, QRectF, QSizeF

from ....core.runtime.errors import InputError
from ...io.datasets import quietly
from ...io.layers.crs import is_known
from . import bearings
from .content import Content
from .legend import add_legend, fit_legend
from .text import Text

_MARGIN = 10.0
_GAP = 4.0

_TICKS = 5.0
"""The room for coordinates, to the left of the map and under it."""

_LEGEND_SHARE = 0.3
"""Of the page's longer side: the most that a legend takes from the map."""

_BEARINGS = 42.0
"""The width of the north arrow and the scale bar together."""

_COLUMNS = 3
"""Of a legend under the map. Beside the map, it has one."""

_WORTH_COLUMNS = 1.08
"""One column is easier to read, so it is kept unless the map would be this much larger."""

_DOTS_PER_INCH = 300
_SUFFIXES = (".pdf", ".png", ".svg")


class _Sheet(NamedTuple):
    """The paper, turned one way, with the lines ``above`` and ``below`` the map."""

    width: float
    height: float
    above: list[Text]
    below: list[Text]

    @property
    def text_width(self) -> float:
        return self.width - 2 * _MARGIN

    def _height_of(self, texts: list[Text]) -> float:
        return sum(text.height(self.text_width) for text in texts)

    @property
    def free(self) -> QRectF:
        """All that the words and the coordinates leave."""
        top = _MARGIN + self._height_of(self.above) + _GAP
        bottom = self.height - _MARGIN - self._height_of(self.below) - _TICKS - _GAP / 2
        return QRectF(_MARGIN + _TICKS, top, self.text_width - _TICKS, bottom - top)

    def add_words(self, layout: Any) -> None:
        under = self.height - _MARGIN - self._height_of(self.below)
        for top, texts in ((_MARGIN, self.above), (under, self.below)):
            for text in texts:
                text.add_to(layout, _MARGIN, top, self.text_width)
                top += text.height(self.text_width)


class _Arrangement(NamedTuple):
    """Where the map and the legend go, and the bottom left corner of the north arrow."""

    sheet: _Sheet
    columns: int
    map: QRectF
    legend: QRectF
    arrow: QPointF

    @classmethod
    def of(cls, sheet: _Sheet, legend: Any, size: float, columns: int) -> _Arrangement:
        """A legend of one column goes beside the map, and one of several under it."""
        free = sheet.free
        most = _LEGEND_SHARE * max(sheet.width, sheet.height)
        if columns == 1:
            found = fit_legend(legend, size, 1, QSizeF(most, free.height() - bearings.ARROW - _GAP))
            box = free.adjusted(0, 0, -max(found.width(), _BEARINGS) - _GAP, 0)
            corner = QPointF(box.right() + _GAP, box.top())
            return cls(sheet, 1, box, QRectF(corner, found), QPointF(corner.x(), box.bottom()))
        found = fit_legend(legend, size, columns, QSizeF(free.width() - _BEARINGS - _GAP, most))
        box = free.adjusted(0, 0, 0, -max(found.height(), bearings.ARROW) - _GAP / 2)
        corner = QPointF(box.left(), box.bottom() + _TICKS)
        arrow = QPointF(free.right() - _BEARINGS, corner.y() + bearings.ARROW + _GAP / 2)
        return cls(sheet, columns, box, QRectF(corner, found), arrow)

    def merit(self, extent: Any) -> float:
        scale = min(self.map.width() / extent.width(), self.map.height() / extent.height())
        return scale if self.columns == 1 else scale / _WORTH_COLUMNS


def compose(project: Any, content: Content, paper: tuple[float, float]) -> Any:
    """The paper is turned, and the legend placed, in the way that gives the largest map."""
    layout = QgsPrintLayout(project)
    layout.initializeDefaults()
    layout.setName(content.title[:80])
    layout.renderContext().setDpi(_DOTS_PER_INCH)
    size = 9 * (paper[0] / 297) ** 0.5
    above = [
        Text("title", content.title, 1.8 * size, bold=True),
        Text("subtitle", content.subtitle, 1.1 * size),
    ]
    below = [
        Text("verdict", content.verdict, size),
        Text("credit", _small_print(content), 0.8 * size),
    ]
    sheets = [_Sheet(*paper, above, below), _Sheet(paper[1], paper[0], above, below)]
    legend = add_legend(layout, content.in_legend)
    ways = [_Arrangement.of(s, legend, size, columns) for s in sheets for columns in (1, _COLUMNS)]
    best = max(ways, key=lambda way: way.merit(content.extent))
    # Trying each way has left the legend set for the last one.
    best = _Arrangement.of(best.sheet, legend, size, best.columns)

    layout.pageCollection().page(0).setPageSize(QgsLayoutSize(best.sheet.width, best.sheet.height))
    best.sheet.add_words(layout)
    frame = _add_map(layout, content, best.map)
    bearings.add_coordinates(frame, size, in_degrees=content.in_degrees)
    legend.setLinkedMap(frame)
    legend.attemptSetSceneRect(best.legend)
    left, bottom = best.arrow.x(), best.arrow.y()
    bearings.add_north_arrow(frame, left, bottom - bearings.ARROW)
    bearings.add_scale_bar(frame, size, left + 11, bottom - 6, _BEARINGS - 18)
    return layout


def _small_print(content: Content) -> str:
    if content.in_degrees:
        where = "Longitude and latitude (WGS 84), on an equal-area projection"
    elif is_known(content.crs):
        crs = content.crs
        where = f"{crs.description()} ({crs.authid()})" if crs.authid() else crs.toProj()
    else:
        where = "Local coordinates, without a CRS"
    made = f"Made with Mixatlas on {datetime.date.today().isoformat()}"
    return "  ·  ".join(filter(None, [content.credit, where, made]))


def _add_map(layout: Any, content: Content, box: QRectF) -> Any:
    frame = QgsLayoutItemMap(layout)
    layout.addLayoutItem(frame)
    frame.attemptSetSceneRect(box)
    frame.setCrs(content.crs)
    frame.setLayers(content.layers)
    frame.setKeepLayerSet(True)
    frame.zoomToExtent(content.extent)
    frame.setFrameEnabled(True)
    frame.setFrameStrokeWidth(QgsLayoutMeasurement(0.15))
    return frame


def check_page_name(parameter: str, name: str) -> None:
    """Refuse a format that no page can have, before any work."""
    if name and Path(name).suffix.lower() not in _SUFFIXES:
        raise InputError(f"{parameter} is '{name}'; end its name in .pdf, .png or .svg.")


def export(layout: Any, path: Path) -> None:
    exporter, kind = QgsLayoutExporter(layout), path.suffix.lower()
    if kind == ".pdf":
        settings, write = QgsLayoutExporter.PdfExportSettings(), exporter.exportToPdf
        settings.appendGeoreference = False
    elif kind == ".svg":
        settings, write = QgsLayoutExporter.SvgExportSettings(), exporter.exportToSvg
    else:
        settings, write = QgsLayoutExporter.ImageExportSettings(), exporter.exportToImage
    # The project's metadata would name its author.
    settings.exportMetadata = False
    with quietly():  # QGIS tries to georeference a PNG, which GDAL remarks on.
        result = write(str(path), settings)
    if result != QgsLayoutExporter.ExportResult.Success:
        raise OSError(0, "the page could not be drawn")
