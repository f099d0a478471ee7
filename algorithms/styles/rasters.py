"""The style of a predicted raster."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from qgis.core import (
    QgsColorRampLegendNodeSettings,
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
from .layers import Named


def style_raster(output: Output, values: np.ndarray, layer: Any, band: int = 1) -> None:
    """Colour one band, from a sample of its ``values`` that holds their extremes.

    The ramp spans 96% of them. Values far beyond that shade into a colour of their own.
    """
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
    ramp = {"score": palette.DIVERGING, "error": palette.ERRORS, "distance": palette.ERRORS}.get(
        output.role, palette.SEQUENTIAL
    )
    levels = np.linspace(low, high, len(ramp)).round(decimals + 1).tolist()
    stops, reach = list(zip(levels, ramp)), (high - low) / 4
    if len(values) and values.max() > high + reach:
        top = round(float(values.max()), decimals)
        middle = round(min(high + 4 * reach, (high + top) / 2), decimals)
        stops += (
            [(middle, palette.HOT), (top, palette.paler(palette.HOT))]
            if top > high + 8 * reach
            else [(top, palette.HOT)]
        )
    if len(values) and output.role == "score" and values.min() < low - reach:
        stops.insert(0, (round(float(values.min()), decimals), palette.COLD))
    (low, first), (high, last) = stops[0], stops[-1]
    labels = [f"{value + 0.0:,.{max(decimals, 0)}f}" for value, _ in stops]
    labels[0], labels[-1] = f"{labels[0]} or less", f"{labels[-1]} or more"
    between = [QgsGradientStop((v - low) / (high - low), QColor(c)) for v, c in stops[1:-1]]
    function = QgsColorRampShader(
        low, high, QgsGradientColorRamp(QColor(first), QColor(last), False, between)
    )
    function.setColorRampItemList(
        [
            QgsColorRampShader.ColorRampItem(v, QColor(c), text)
            for (v, c), text in zip(stops, labels)
        ]
    )
    legend = QgsColorRampLegendNodeSettings()
    legend.setUseContinuousLegend(False)
    function.setLegendSettings(legend)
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
