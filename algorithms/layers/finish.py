"""Give a finished layer its aliases and style, in QGIS and in its file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from qgis.core import QgsProcessingUtils

from .. import compat
from .destinations import Place


@dataclass(frozen=True)
class Finish:
    """Applied after the run, on the main thread, to the layer that QGIS will then load."""

    destination: str
    aliases: dict[str, str]
    style: Callable[[Any], None] | None

    def apply(self, context: Any) -> None:
        layer = QgsProcessingUtils.mapLayerFromString(self.destination, context)
        if layer is None:
            return
        for name, alias in self.aliases.items():
            # The name stays in view, because expressions and the manual use it.
            label = alias if alias.lower() == name.lower() else f"{name}: {alias}"
            layer.setFieldAlias(layer.fields().lookupField(name), label)
        if self.style is None or not layer.isSpatial():
            return
        self.style(layer)
        place = Place.of(layer.source()) if layer.providerType() in ("ogr", "gdal") else None
        if place and place.path.suffix.lower() == ".gpkg" and layer.providerType() == "ogr":
            compat.save_default_style_in_database(
                layer, f"Mixatlas {place.layer or place.path.stem}"
            )
        elif place:
            layer.saveNamedStyle(layer.styleURI())
