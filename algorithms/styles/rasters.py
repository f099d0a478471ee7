"""The style of a predicted raster."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from qgis.core import (
    QgsColorRampShader,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsPalettedRasterRenderer,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor

from ...core.models.protocol import Output
from . import palette


def style_raster(output: Output, values: np.ndarray, layer: Any, band: int = 1) -> None:
    """Colour one band, over the range that holds 96% of a sample of its ``values``."""
    if output.role == "class":
        colours = palette.category_colours(output.levels).items()
        classes = [
            QgsPalettedRasterRenderer.Class(i, QColor(c), name)
            for i, (name, c) in enumerate(colours)
        ]
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), band, classes))
        return
    low, high = np.quantile(values, [0.02, 0.98]).tolist() if len(values) else (0.0, 1.0)
    if output.role == "score":
        high = max(abs(low), abs(high))
        low = -high
    high = high if high > low else low + 1
    decimals = 2 - math.floor(math.log10(high - low))
    low, high = round(low, decimals), round(high, decimals)
    ramp = [
        QColor(c) for c in (palette.DIVERGING if output.role == "score" else palette.SEQUENTIAL)
    ]
    shares = np.linspace(0, 1, len(ramp)).tolist()
    stops = [QgsGradientStop(share, colour) for share, colour in zip(shares[1:-1], ramp[1:-1])]
    function = QgsColorRampShader(low, high, QgsGradientColorRamp(ramp[0], ramp[-1], False, stops))
    levels = [low + share * (high - low) for share in shares]
    function.setColorRampItemList(
        [QgsColorRampShader.ColorRampItem(v, c, f"{v:.4g}") for v, c in zip(levels, ramp)]
    )
    shader = QgsRasterShader(low, high)
    shader.setRasterShaderFunction(function)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), band, shader)
    # Without these two, the range reloads as NaN.
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    layer.setRenderer(renderer)
