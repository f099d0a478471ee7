"""The styles of predicted layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from qgis.core import QgsExpression

from ...core.models.protocol import Output
from .. import compat
from . import palette, rules


def prediction_style(shown: Sequence[tuple[Output, np.ndarray]]) -> Callable[[Any], None]:
    """Colour by the first output, with the others one click away. Each comes with some values."""

    def style(layer: Any) -> None:
        polygons = layer.geometryType() == compat.POLYGON_GEOMETRY
        condition = "" if polygons else '"reliable" = 1'
        groups = [
            rules.heading(output.label, condition, _classes(layer, output, values), active=not i)
            for i, (output, values) in enumerate(shown)
        ]
        if polygons:
            column = QgsExpression.quotedColumnRef(shown[0][0].name)
            groups.append(rules.filled(layer, "#ffffff", "No prediction", f"{column} IS NULL"))
        rules.render(layer, [*groups, rules.doubtful(layer)])

    return style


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
