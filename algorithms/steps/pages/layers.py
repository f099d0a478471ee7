"""Open the layers that a user lists for a page, in the styles in which they are to be printed."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsMapLayerStyle, QgsRenderContext, QgsSingleSymbolRenderer
from qgis.PyQt.QtCore import Qt

from ....core.runtime.errors import InputError, listed
from ... import compat
from ...framework import Run
from ...io.layers.crs import is_known
from ...io.outputs.styling import stored_styles
from ...styles.context import style_outline
from ...styles.properties import RUN, TITLE
from .content import OUTLINE

MOST_LAYERS = 12


def open_layers(run: Run, project: Any) -> list[Any]:
    """Read LAYERS and STYLE. A layer of the project is never changed, but copied."""
    given = list({layer.id(): layer for layer in run.inputs.layers("LAYERS")}.values())
    if not 1 <= len(given) <= MOST_LAYERS:
        raise InputError(f"LAYERS must list from 1 to {MOST_LAYERS} layers.")
    for layer in given:
        if not layer.isSpatial():
            raise InputError(f"Layer '{layer.name()}' has no geometry; leave it out of LAYERS.")
        if is_known(layer.crs()) != is_known(given[0].crs()):
            raise InputError(
                f"Of layers '{given[0].name()}' and '{layer.name()}', only one has a CRS; set the "
                "other's with 'Assign projection'."
            )
    layers = [layer if project.mapLayer(layer.id()) else _styled(layer) for layer in given]
    results = [i for i, layer in enumerate(layers) if layer.customProperty(TITLE)]
    if style := run.text("STYLE").strip():
        first = next(iter(results), 0)
        layers[first] = _in_style(layers[first], style)
    return [_outlined(layer) if results and _would_hide(layer) else layer for layer in layers]


def _styled(layer: Any) -> Any:
    """Processing opens a file without its style."""
    copy = layer.clone()
    if not copy.customProperty(RUN):
        copy.loadDefaultStyle()
    return copy


def _in_style(layer: Any, wanted: str) -> Any:
    styles = stored_styles(layer)
    fields = {}
    for name, qml in styles.items():
        copy = layer.clone()
        QgsMapLayerStyle(qml).writeToLayer(copy)
        fields[name] = _field_shown(copy)
        if wanted.lower() in (name.lower(), fields[name].lower()):
            return copy
    known = listed(dict.fromkeys(field or name for name, field in fields.items()), 20)
    raise InputError(
        f"STYLE is '{wanted}', but layer '{layer.name()}' has only {known}; choose one of those. "
        "Of vector files, only a GeoPackage keeps all styles."
    )


def _field_shown(layer: Any) -> str:
    """Return the name of the field or band that a layer is coloured by, if there is one."""
    if hasattr(layer, "bandCount"):
        (band, *_) = layer.renderer().usesBands()
        return layer.bandName(band).rpartition(": ")[2]
    used = set(layer.renderer().usedAttributes(QgsRenderContext())) - {"reliable"}
    return used.pop() if len(used) == 1 else ""


def _would_hide(layer: Any) -> bool:
    """Say whether it is polygons in one solid colour, as QGIS draws any new layer."""
    if not hasattr(layer, "geometryType") or layer.geometryType() != compat.POLYGON_GEOMETRY:
        return False
    if not isinstance(layer.renderer(), QgsSingleSymbolRenderer):
        return False
    symbol = layer.renderer().symbol()
    fill = symbol.symbolLayer(0)
    solid = fill.layerType() == "SimpleFill" and fill.brushStyle() == Qt.BrushStyle.SolidPattern
    return solid and layer.opacity() * symbol.opacity() * fill.color().alphaF() == 1


def _outlined(layer: Any) -> Any:
    copy = layer.clone()
    style_outline(copy, layer.name())
    copy.setCustomProperty(RUN, OUTLINE)
    return copy
