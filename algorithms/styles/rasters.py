"""The styles of predicted rasters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from qgis.core import (
    QgsColorRampShader,
    QgsPalettedRasterRenderer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor

from ...core.models.protocol import Output
from .. import compat
from .classes import classes_for, level_colours
from .layers import Named
from .properties import HEADING


def style_raster(output: Output, values: np.ndarray, layer: Any, band: int = 1) -> None:
    """Colour one band, from a sample of its ``values`` that holds their extremes."""
    layer.setCustomProperty(HEADING, output.with_units)
    if output.role == "class":
        colours = level_colours(output, output.levels).items()
        entries = [
            QgsPalettedRasterRenderer.Class(code, QColor(colour), name)
            for code, (name, colour) in enumerate(colours)
        ]
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), band, entries))
        return
    classes = classes_for(output, values)
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    function = QgsColorRampShader(low, high)
    function.setColorRampType(compat.DISCRETE_COLOURS)
    items = zip([*classes.breaks, math.inf], map(QColor, classes.colours), classes.labels)
    function.setColorRampItemList([QgsColorRampShader.ColorRampItem(*item) for item in items])
    shader = QgsRasterShader(low, high)
    shader.setRasterShaderFunction(function)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), band, shader)
    # Without these two, the range reloads as NaN.
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    layer.setRenderer(renderer)


def raster_styles(outputs: Sequence[Output], samples: Sequence[np.ndarray]) -> Named:
    """Give each band a style, under its label."""
    return {
        output.label: partial(style_raster, output, values, band=band)
        for band, (output, values) in enumerate(zip(outputs, samples), 1)
        if output.role != "bound"
    }


def sample_of(cells: np.ndarray, stride: int) -> np.ndarray:
    """Return every so many of some valid cells, with the least and the greatest."""
    return np.append(cells[::stride], [cells.min(), cells.max()]) if len(cells) else cells
