"""Let a map of classes look like the samples that it was made from."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from qgis.core import QgsCategorizedSymbolRenderer, QgsExpression

from ...core.data.values.categories import label
from ..framework import Run
from ..io.layers.cells import plain_cell


def with_class_colours(run: Run, fit: Any, field: str) -> Any:
    """Give the model of a ``fit`` the colours by which INPUT is categorised on that ``field``."""
    if not fit.model.classes or not (known := _colours_of(run.whole_layer("INPUT"), field)):
        return fit
    colours = tuple(known.get(name.casefold(), "") for name in fit.model.classes)
    return replace(fit, model=replace(fit.model, colours=colours)) if any(colours) else fit


def _colours_of(layer: Any, field: str) -> dict[str, str]:
    if layer is None:
        return {}
    if layer.project() is None:  # Processing opens a file without its style.
        layer = layer.clone()
        layer.loadDefaultStyle()
    renderer = layer.renderer()
    if not isinstance(renderer, QgsCategorizedSymbolRenderer):
        return {}
    if renderer.classAttribute() not in (field, QgsExpression.quotedColumnRef(field)):
        return {}
    colours = {}
    for category in renderer.categories():
        values = category.value() if isinstance(category.value(), list) else [category.value()]
        for name in filter(None, (label(plain_cell(value)) for value in values)):
            colours[name.casefold()] = category.symbol().color().name()
    return colours
