"""The styles of predicted layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from qgis.core import QgsExpression

from ...core.models.protocol import Output
from .. import compat
from . import palette, rules
from .classes import classes_for, level_colours
from .properties import HEADING

Shown = Sequence[tuple[Output, np.ndarray]]
Named = dict[str, Callable[[Any], None]]
Styler = Callable[[Shown], Named]

_CROWDED = 4000  # Points. More get smaller markers.
MOST_CLASSES, MOST_PAIRS = 16, 8
"""Of a legend, which then has at most 20 entries. The rest share one."""


def prediction_style(shown: Shown) -> Named:
    """Give each output a style, under its label. Each comes with some of its values."""
    labels = [output.label for output, _ in shown]
    return {
        output.label + f" ({output.name})" * (labels.index(output.label) < i): partial(
            _style, output, values
        )
        for i, (output, values) in enumerate(shown)
    }


def _style(output: Output, values: np.ndarray, layer: Any) -> None:
    _render(layer, output, _classes(layer, output, values), len(values))


def contribution_style(shown: Shown) -> Named:
    """Colour first by the largest contribution, and paler where it lowers."""
    top, codes = next(pair for pair in shown if pair[0].name == "top")
    names = _commonest(top, codes)

    def style(layer: Any) -> None:
        size = QgsExpression.quotedColumnRef("top_value")
        classes = [
            rules.filled(layer, shade, f"{name} {verb}", f"{rules.equals('top', name)} AND {test}")
            for name, colour in palette.category_colours(names[:MOST_PAIRS]).items()
            for shade, verb, test in (
                (colour, "pushes the prediction up", f"{size} > 0"),
                (palette.paler(colour), "pushes it down", f"{size} < 0"),
            )
        ]
        # The codes are a sample, which may miss a rare one.
        if len(names) > MOST_PAIRS or len(codes) > 10_000 or np.isnan(codes).any():
            classes.append(rules.filled(layer, palette.NEUTRAL, "Any other", "ELSE"))
        _render(layer, top, classes, len(codes))

    return {top.label: style, **prediction_style([pair for pair in shown if pair[0] is not top])}


def _commonest(output: Output, codes: np.ndarray) -> list[str]:
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(output.levels))
    return [output.levels[code] for code in np.argsort(-counts, kind="stable") if counts[code]]


def _render(layer: Any, output: Output, classes: list[Any], rows: int) -> None:
    polygons = layer.geometryType() == compat.POLYGON_GEOMETRY
    layer.setCustomProperty(HEADING, output.with_units)
    entries = [rules.heading(output.with_units, "" if polygons else '"reliable" IS NOT 0', classes)]
    if polygons:
        column = QgsExpression.quotedColumnRef(output.name)
        entries.append(rules.filled(layer, "#ffffff", "No prediction", f"{column} IS NULL"))
    entries.append(rules.doubtful(layer))
    if layer.geometryType() == compat.POINT_GEOMETRY and rows > _CROWDED:
        for marker in (rule.symbol() for rule in (*classes, entries[-1])):
            scale = (_CROWDED / rows) ** 0.33
            marker.setSize(marker.size() * scale)
            marker.symbolLayer(0).setStrokeWidth(marker.symbolLayer(0).strokeWidth() * scale**2)
    rules.render(layer, entries)


def value_style(output: Output, values: np.ndarray) -> Callable[[Any], None]:
    """Colour a layer that has no ``reliable`` field."""
    return lambda layer: rules.render(
        layer, [rules.heading(output.with_units, "", _classes(layer, output, values))]
    )


def _classes(layer: Any, output: Output, values: np.ndarray) -> list[Any]:
    if output.role == "class":
        many = len(output.levels) > MOST_CLASSES
        levels = _commonest(output, values)[:MOST_CLASSES] if many else output.levels
        return [
            rules.filled(layer, colour, level, rules.equals(output.name, level))
            for level, colour in level_colours(output, levels).items()
        ] + [rules.filled(layer, palette.NEUTRAL, "Any other", "ELSE") for _ in range(many)]
    return rules.graded(layer, output.name, classes_for(output, values))
