"""What goes on a page: the layers in their order, a CRS to draw them in, and the words."""

from __future__ import annotations

import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsRectangle,
    QgsVectorLayer,
)

from ....core.runtime.errors import InputError
from ... import compat
from ...framework import Run
from ...io.layers.crs import LONGITUDE_LATITUDE, crs_named, is_known, space_of
from ...io.outputs.styling import OVERLAY, RUN, TITLE, VERDICT

MOST_LAYERS = 12


class Content(NamedTuple):
    """``layers`` run from the top down."""

    layers: list[Any]
    crs: Any
    extent: Any
    title: str
    verdict: str


def gather(run: Run, project: Any) -> Content:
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
    results = [layer for layer in layers if layer.customProperty(VERDICT)]
    maps = [layer for layer in results if not is_overlay(layer)]
    lines: dict[Any, str] = {}
    for layer in maps:
        lines[layer] = str(layer.customProperty(VERDICT))
        if not layer.customProperty(OVERLAY):
            continue
        if (overlay := _overlay(layer, [*layers, *project.mapLayers().values()])) is None:
            lines[layer] += " Those cells are not marked on this map."
        elif overlay not in layers:
            layers.append(overlay)
    first = (maps or layers)[0]
    crs = _crs_for(first, project)
    titles = (run.text("TITLE"), str(first.customProperty(TITLE) or ""), first.name())
    title = next(filter(_is_visible, titles), "Map").strip()
    extent = _extent(results or layers, crs, project)
    return Content(sorted(layers, key=_depth), crs, extent, title, _verdict(lines))


def _is_visible(text: str) -> bool:
    """Whether it has a letter, number, punctuation or symbol, unlike a zero-width space."""
    return any(unicodedata.category(character)[0] in "LNPS" for character in text)


def _verdict(lines: dict[Any, str]) -> str:
    """Say nothing twice, and of several verdicts say whose each is."""
    kept: dict[str, str] = {}
    for layer, line in lines.items():
        if not any(other != line and other.startswith(line) for other in lines.values()):
            kept.setdefault(line, str(layer.customProperty(TITLE)))
    return " ".join(f"{title}: " * (len(kept) > 1) + line for line, title in kept.items())


def _styled(layer: Any) -> Any:
    """Processing opens a file without its style."""
    copy = layer.clone()
    if not copy.customProperty(RUN):
        copy.loadDefaultStyle()
    return copy


def is_overlay(layer: Any) -> bool:
    """Whether it only hatches a raster."""
    return bool(layer.customProperty(RUN) and not layer.customProperty(TITLE))


def _depth(layer: Any) -> int:
    if not hasattr(layer, "geometryType"):
        return 3
    if layer.geometryType() != compat.POLYGON_GEOMETRY:
        return 0
    return 1 if is_overlay(layer) else 2


def _overlay(raster: Any, candidates: list[Any]) -> Any:
    """Find the same run's unreliable areas: among these, or else in their file beside it."""
    file, bar, within = str(raster.customProperty(OVERLAY)).partition("|")
    path = Path(raster.source()).parent / Path(file).name
    beside = [QgsVectorLayer(f"{path}{bar}{within}", path.stem)] if path.is_file() else []
    for layer in (*candidates, *beside):
        if hasattr(layer, "getFeatures") and layer.customProperty(RUN) == raster.customProperty(
            RUN
        ):
            return layer
    return None


def _crs_for(layer: Any, project: Any) -> Any:
    """A scale bar needs a projection that keeps distances, at least about the map's middle."""
    for crs in (project.crs(), layer.crs()):
        if is_known(crs) == is_known(layer.crs()) and not space_of(crs).geographic:
            return crs
    middle = _extent([layer], crs_named(LONGITUDE_LATITUDE), project).center()
    return QgsCoordinateReferenceSystem.fromProj(
        f"+proj=laea +lat_0={middle.y():.2f} +lon_0={middle.x():.2f} +datum=WGS84 +units=m"
    )


def _extent(layers: list[Any], crs: Any, project: Any) -> Any:
    boxes = []
    for layer in layers:
        if hasattr(layer, "getFeatures") and not layer.featureCount():
            continue
        try:
            boxes.append(
                QgsCoordinateTransform(layer.crs(), crs, project).transformBoundingBox(
                    layer.extent()
                )
            )
        except QgsCsException:
            raise InputError(
                f"Layer '{layer.name()}' cannot be drawn with the others; check its CRS."
            ) from None
    if not boxes:
        raise InputError(f"Layer '{layers[0].name()}' is empty, so there is no map to print.")
    extent = QgsRectangle(boxes[0])
    for box in boxes:
        extent.combineExtentWith(box)
    return extent.buffered(0.02 * max(extent.width(), extent.height()) or 1e-3)
