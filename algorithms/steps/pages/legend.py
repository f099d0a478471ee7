"""The legend of a page."""

from __future__ import annotations

import re
import textwrap
from typing import Any

from qgis.core import QgsLayoutItemLegend, QgsLayoutUtils, QgsLegendRenderer
from qgis.PyQt.QtCore import QSizeF

from ... import compat
from ...styles.fonts import font
from ...styles.properties import RUN, heading_of
from ...styles.rules import inert

_LETTERS = 30
"""In a line of an entry."""

_SMALLEST = 0.45
"""Of the page's usual text, for a legend that is too long."""


def add_legend(layout: Any, layers: list[Any]) -> Any:
    """List the ``layers``, in their order."""
    legend = QgsLayoutItemLegend(layout)
    layout.addLayoutItem(legend)
    legend.setAutoUpdateModel(False)
    legend.setBoxSpace(0)
    legend.setSplitLayer(True)
    legend.setColumnSpace(5)
    legend.model().rootGroup().removeAllChildren()
    for layer in layers:
        _add_entries(legend.model(), layer)
    return legend


def fit_legend(legend: Any, size: float, columns: int, room: QSizeF) -> QSizeF:
    """Set it in ``columns``, shrink its text until it has ``room``, and return its size."""
    legend.setColumnCount(columns)
    context = QgsLayoutUtils.createRenderContextForLayout(legend.layout(), None)
    scale = 1.0
    while True:
        for part in ("Subgroup", "SymbolLabel"):
            compat.set_legend_font(legend, part, font(size * scale))
        legend.setSymbolHeight(4 * scale)
        legend.rstyle(compat.legend_part("Symbol")).setMargin(compat.LEGEND_TOP, 1.5 * scale)
        found = QgsLegendRenderer(legend.model(), legend.legendSettings()).minimumSize(context)
        if found == found.boundedTo(room) or scale < _SMALLEST:
            return QSizeF(min(found.width(), 1.5 * room.width()), found.height())
        scale *= 0.9


def _add_entries(model: Any, layer: Any) -> None:
    node = model.rootGroup().addLayer(layer)
    if not layer.customProperty(RUN):
        node.setUseLayerName(False)
        node.setName(inert(layer.name()))
        return
    QgsLegendRenderer.setNodeLegendStyle(node, compat.legend_part("Hidden"))
    for i, entry in enumerate(model.layerLegendNodes(node)):
        text = re.sub(r" \(see (the )?reason( field)?\)", "", str(entry.data(0) or ""))
        if hasattr(layer, "bandCount") and not i:
            text = heading_of(layer)  # In place of "Band 1".
        node.setCustomProperty(f"legend/label-{i}", "\n".join(textwrap.wrap(inert(text), _LETTERS)))
    model.refreshLayerLegend(node)
