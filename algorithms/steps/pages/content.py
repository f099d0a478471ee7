"""What goes on a page: the layers in their order, a CRS to draw them in, and the words."""

from __future__ import annotations

import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsCoordinateTransform,
    QgsCsException,
    QgsRectangle,
    QgsVectorLayer,
)

from ....core.runtime.errors import InputError
from ... import compat
from ...framework import Run
from ...io.datasets import open_dataset
from ...io.layers.crs import LONGITUDE_LATITUDE, crs_named, equal_area_crs, is_known, space_of
from ...styles.properties import METHOD, OVERLAY, RUN, TITLE, VERDICT, heading_of

_STRIPS = 150

OUTLINE = "outline"
"""In place of a run's id, it marks a boundary or samples that we have styled for a page."""


class Words(NamedTuple):
    """What the user has typed for a page."""

    title: str
    subtitle: str
    credit: str

    @classmethod
    def given(cls, run: Run) -> Words:
        return cls(*(run.text(name).strip() for name in ("TITLE", "SUBTITLE", "CREDIT")))


class Content(NamedTuple):
    """``layers`` run from the top down. With ``in_degrees``, the ``crs`` is only for drawing."""

    layers: list[Any]
    crs: Any
    in_degrees: bool
    extent: Any
    title: str
    subtitle: str
    verdict: str
    credit: str

    @property
    def in_legend(self) -> list[Any]:
        """The maps come first, then their hatching, and then what is drawn over them."""
        return sorted(self.layers, key=lambda x: (not x.customProperty(TITLE), not _hatches(x)))


def arrange(layers: list[Any], project: Any, words: Words) -> Content:
    """Add any hatching that belongs to the ``layers``, and fill in the words that are missing."""
    layers = list(layers)
    results = [layer for layer in layers if layer.customProperty(VERDICT)]
    maps = [layer for layer in results if layer.customProperty(TITLE)]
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
    crs = _planar_crs(first, project)
    in_degrees = crs is None
    if crs is None:
        middle = _extent([first], crs_named(LONGITUDE_LATITUDE), project).center()
        crs = equal_area_crs(middle.x(), middle.y())
    titles = (words.title, heading_of(first))
    return Content(
        layers=sorted(layers, key=_depth),
        crs=crs,
        in_degrees=in_degrees,
        extent=_extent(maps or results or layers, crs, project),
        title=next(filter(_is_visible, titles), "Map").strip(),
        subtitle=words.subtitle or str(first.customProperty(METHOD) or ""),
        verdict=_verdict(lines),
        credit=words.credit,
    )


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


def _hatches(layer: Any) -> bool:
    """Say whether it only marks the unreliable cells of a raster."""
    if not _is_polygons(layer) or layer.customProperty(TITLE):
        return False
    return layer.customProperty(RUN) not in (None, OUTLINE)


def _is_polygons(layer: Any) -> bool:
    return hasattr(layer, "geometryType") and layer.geometryType() == compat.POLYGON_GEOMETRY


def _depth(layer: Any) -> int:
    if not hasattr(layer, "geometryType"):
        return 4
    if not _is_polygons(layer):
        return 0 if layer.geometryType() == compat.POINT_GEOMETRY else 1
    return 2 if _hatches(layer) or layer.customProperty(RUN) == OUTLINE else 3


def _overlay(raster: Any, candidates: list[Any]) -> Any:
    """Find the same run's unreliable areas: among these, or else in their file beside it."""
    file, bar, within = str(raster.customProperty(OVERLAY)).partition("|")
    path = Path(raster.source()).parent / Path(file).name
    beside = [QgsVectorLayer(f"{path}{bar}{within}", path.stem)] if path.is_file() else []
    run = raster.customProperty(RUN)
    found = (x for x in (*candidates, *beside) if _hatches(x) and x.customProperty(RUN) == run)
    return next(found, None)


def _planar_crs(layer: Any, project: Any) -> Any:
    """A scale bar needs a projection that keeps distances. Return ``None`` if neither has one."""
    for crs in (project.crs(), layer.crs()):
        if is_known(crs) == is_known(layer.crs()) and not space_of(crs).geographic:
            return crs
    return None


def _extent(layers: list[Any], crs: Any, project: Any) -> Any:
    boxes: list[Any] = []
    for layer in layers:
        if hasattr(layer, "getFeatures") and not layer.featureCount():
            continue
        try:
            transform = QgsCoordinateTransform(layer.crs(), crs, project)
            boxes += map(transform.transformBoundingBox, _filled_boxes(layer))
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


def _filled_boxes(layer: Any) -> list[Any]:
    """Return boxes around what a layer shows. For a predicted raster, they are strips."""
    whole = layer.extent()
    is_ours = hasattr(layer, "bandCount") and layer.customProperty(RUN)
    if not is_ours or (raster := open_dataset(layer.source(), gdal.OF_RASTER)) is None:
        return [whole]
    filled = raster.GetRasterBand(1).GetMaskBand().ReadAsArray(buf_xsize=_STRIPS, buf_ysize=_STRIPS)
    x = np.linspace(whole.xMinimum(), whole.xMaximum(), _STRIPS + 1)
    y = np.linspace(whole.yMaximum(), whole.yMinimum(), _STRIPS + 1)
    strips = ((row, np.flatnonzero(cells)) for row, cells in enumerate(filled) if cells.any())
    return [QgsRectangle(x[at[0]], y[row + 1], x[at[-1] + 1], y[row]) for row, at in strips] or [
        whole
    ]
