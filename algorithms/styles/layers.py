"""The styles of predicted layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from qgis.core import QgsExpression

from ...core.models.protocol import Output
from .. import compat
from . import palette, rules

Shown = Sequence[tuple[Output, np.ndarray]]
Styler = Callable[[Shown], Callable[[Any], None]]


def prediction_style(shown: Shown) -> Callable[[Any], None]:
    """Colour by the first output, with the others one click away. Each comes with some values."""
    return lambda layer: _render(layer, shown, _classes(layer, *shown[0]))


def contribution_style(shown: Shown) -> Callable[[Any], None]:
    """Colour by the largest contribution, commonest first, and paler where it lowers."""
    (first,) = (pair for pair in shown if pair[0].name == "top")
    top, codes = first
    counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(top.levels))
    names = [top.levels[code] for code in np.argsort(-counts, kind="stable") if counts[code]]

    def style(layer: Any) -> None:
        classes = [
            rules.filled(layer, shade, f"{name} {verb}", f"{rules.equals('top', name)} AND {test}")
            for name, colour in palette.category_colours(names).items()
            for shade, verb, test in (
                (colour, "raises", '"top_value" > 0'),
                (palette.paler(colour), "lowers", '"top_value" < 0'),
            )
        ]
        if len(codes) > 10_000 or np.isnan(codes).any():  # A sample may miss a rare one.
            classes.append(rules.filled(layer, palette.NEUTRAL, "Any other", "ELSE"))
        _render(layer, [first, *(pair for pair in shown if pair is not first)], classes)

    return style


def _render(layer: Any, shown: Shown, first: list[Any]) -> None:
    polygons = layer.geometryType() == compat.POLYGON_GEOMETRY
    condition = "" if polygons else '"reliable" = 1'
    groups = [
        rules.heading(
            output.label, condition, _classes(layer, output, values) if i else first, active=not i
        )
        for i, (output, values) in enumerate(shown)
    ]
    if polygons:
        column = QgsExpression.quotedColumnRef(shown[0][0].name)
        groups.append(rules.filled(layer, "#ffffff", "No prediction", f"{column} IS NULL"))
    rules.render(layer, [*groups, rules.doubtful(layer)])


def value_style(output: Output, values: np.ndarray) -> Callable[[Any], None]:
    """Colour a layer that has no ``reliable`` field."""
    return lambda layer: rules.render(
        layer, [rules.heading(output.label, "", _classes(layer, output, values))]
    )


def _classes(layer: Any, output: Output, values: np.ndarray) -> list[Any]:
    if output.role == "class":
        return [
            rules.filled(layer, colour, level, rules.equals(output.name, level))
            for level, colour in palette.category_colours(output.levels).items()
        ]
    if output.role == "score":
        return rules.graded(layer, output.name, rules.symmetric_breaks(values), palette.DIVERGING)
    return rules.graded(layer, output.name, rules.quantile_breaks(values), palette.SEQUENTIAL)
