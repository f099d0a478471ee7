"""Building blocks of rule-based styles. Unlike a graduated renderer, rules can draw NULLs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from qgis.core import (
    QgsExpression,
    QgsFillSymbol,
    QgsLinePatternFillSymbolLayer,
    QgsLineSymbol,
    QgsMarkerSymbol,
    QgsProperty,
    QgsRuleBasedRenderer,
    QgsSimpleFillSymbolLayer,
)
from qgis.PyQt.QtGui import QColor

from .. import compat
from . import palette
from .classes import Classes

UNRELIABLE = '"reliable" = 0'
Rule = QgsRuleBasedRenderer.Rule


def equals(field: str, value: str) -> str:
    return f"{QgsExpression.quotedColumnRef(field)} = {QgsExpression.quotedString(value)}"


def inert(text: str) -> str:
    """Break, invisibly, what a layout would replace: [% an expression %] and $CURRENT_DATE."""
    text = text.replace("[%", "[\N{ZERO WIDTH SPACE}%")
    return text.replace("$CURRENT_DATE", "$\N{ZERO WIDTH SPACE}CURRENT_DATE")


def make_rule(symbol: Any, label: str, condition: str) -> Any:
    return Rule(symbol, 0, 0, condition, inert(label))


def filled(layer: Any, colour: str, label: str, condition: str) -> Any:
    if layer.geometryType() == compat.POLYGON_GEOMETRY:
        outline = {"outline_color": "90,90,90,160", "outline_width": "0.1"}
        symbol = QgsFillSymbol.createSimple({"color": colour, **outline})
    elif layer.geometryType() == compat.LINE_GEOMETRY:
        symbol = QgsLineSymbol.createSimple({"color": colour, "width": "0.6"})
    else:
        outline = {"outline_color": "60,60,60,200", "outline_width": "0.1"}
        symbol = QgsMarkerSymbol.createSimple({"color": colour, "size": "2.2", **outline})
    return make_rule(symbol, label, condition)


def doubtful(layer: Any, condition: str = UNRELIABLE, why: str = "see the reason field") -> Any:
    """Hatch polygons, over whatever colour they have, and draw points hollow."""
    if layer.geometryType() == compat.POLYGON_GEOMETRY:
        symbol = QgsFillSymbol()
        # The pale lines show on dark colours, and the dark ones on pale.
        symbol.changeSymbolLayer(0, _hatch(QColor(255, 255, 255, 130), 0.42))
        symbol.appendSymbolLayer(_hatch(QColor(palette.INK), 0.2))
        return make_rule(symbol, f"Hatched: not reliable ({why})", condition)
    if layer.geometryType() == compat.LINE_GEOMETRY:
        symbol = QgsLineSymbol.createSimple({"color": palette.INK, "line_style": "dash"})
        return make_rule(symbol, f"Dashed: not reliable ({why})", condition)
    hollow = {"color": "0,0,0,0", "outline_color": palette.INK, "outline_width": "0.35"}
    symbol = QgsMarkerSymbol.createSimple({"size": "2.2", **hollow})
    return make_rule(symbol, f"Hollow: not reliable ({why})", condition)


def _hatch(colour: QColor, width: float) -> Any:
    hatch = QgsLinePatternFillSymbolLayer()
    hatch.setLineAngle(45)
    hatch.setDistance(1.6)
    hatch.setLineWidth(width)
    hatch.setColor(colour)
    return hatch


def with_small_parts_filled(hatching: Any, area: float) -> Any:
    """Also grey and outline the parts of a polygon that are below an ``area`` in map units."""
    fill = QgsSimpleFillSymbolLayer(QColor(90, 90, 90, 130))
    fill.setStrokeColor(QColor(palette.INK))
    fill.setStrokeWidth(0.15)
    is_small = f"area(geometry_n($geometry, @geometry_part_num)) < {area!r}"
    fill.setDataDefinedProperty(compat.SYMBOL_LAYER_ENABLED, QgsProperty.fromExpression(is_small))
    hatching.symbol().appendSymbolLayer(fill)
    return hatching


def graded(layer: Any, field: str, classes: Classes) -> list[Any]:
    """Return a rule per class, open at both ends so that no value goes undrawn."""
    column = QgsExpression.quotedColumnRef(field)
    ends = [None, *classes.breaks, None]
    rules: list[Any] = []
    for low, high, colour, label in zip(ends, ends[1:], classes.colours, classes.labels):
        tests = [] if low is None else [f"{column} > {low!r}"]
        tests += [] if high is None else [f"{column} <= {high!r}"]
        # The test that fails for most rows comes first, and spares the other.
        tests = tests[:: -1 if 2 * len(rules) < len(ends) - 1 else 1]
        rules.append(filled(layer, colour, label, " AND ".join(tests) or f"{column} IS NOT NULL"))
    return rules


def heading(label: str, condition: str, children: Iterable[Any]) -> Any:
    """Group rules under a legend entry whose box turns them all on or off."""
    parent = make_rule(None, label, condition)
    for child in children:
        parent.appendChild(child)
    return parent


def render(layer: Any, rules: Iterable[Any]) -> None:
    layer.setRenderer(QgsRuleBasedRenderer(heading("", "", rules)))
