"""The styles of what is drawn over a map: its contours, its samples and its boundary."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsFillSymbol,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsVectorLayerSimpleLabeling,
)

from ...core.models.protocol import Output
from .. import compat
from . import palette, rules
from .classes import number_label
from .fonts import haloed_format
from .properties import TITLE

_SHORTEST_LABELLED = 14.0
_BETWEEN_LABELS = 90.0
"""Millimetres along a contour."""

_FEW_SAMPLES = 400
"""More get smaller dots."""


def style_contours(output: Output, layer: Any) -> None:
    """Draw labelled lines, and a bold one at the ``output``'s threshold."""
    thin = QgsLineSymbol.createSimple({"color": "51,51,51,170", "width": "0.12"})
    entries = [rules.make_rule(thin, "Contour", "ELSE" * (output.threshold is not None))]
    if output.threshold is not None:
        bold = QgsLineSymbol.createSimple({"color": "black", "width": "0.5"})
        limit = f"Limit: {number_label(output.threshold)} {output.units}".strip()
        entries.insert(0, rules.make_rule(bold, limit, f'"level" = {output.threshold!r}'))
    rules.render(layer, entries)
    layer.removeCustomProperty(TITLE)  # It is no map by itself.

    labels = QgsPalLayerSettings()
    labels.setFormat(haloed_format(6.5, 0.5))
    labels.fieldName = "to_string(level)"
    labels.isExpression = True
    labels.placement = compat.ALONG_LINE
    labels.lineSettings().setPlacementFlags(compat.ON_LINE)
    labels.repeatDistance = _BETWEEN_LABELS
    labels.thinningSettings().setMinimumFeatureSize(_SHORTEST_LABELLED)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def style_samples(layer: Any, label: str) -> None:
    """Draw dots that show on any colour."""
    size = 1.3 * min((_FEW_SAMPLES / max(layer.featureCount(), 1)) ** 0.3, 1)
    dot = {"color": "black", "outline_color": "white", "outline_width": f"{size / 7}"}
    symbol = QgsMarkerSymbol.createSimple({**dot, "size": f"{size}"})
    rules.render(layer, [rules.make_rule(symbol, label, "")])


def style_outline(layer: Any, label: str) -> None:
    """Draw polygons so that the map under them shows."""
    width = "0.45" if layer.featureCount() <= 20 else "0.15"
    outline = {"style": "no", "outline_color": palette.BOUNDARY, "outline_width": width}
    rules.render(layer, [rules.make_rule(QgsFillSymbol.createSimple(outline), label, "")])
