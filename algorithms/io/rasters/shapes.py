"""Between polygons and the cells of a block."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal, ogr, osr
from qgis.core import QgsCsException, QgsGeometry

from ....core.data.grid import Box, Grid
from ....core.runtime.errors import InputError
from ....core.runtime.task import Task
from ..datasets import checked
from ..layers.outlines import valid_polygons
from ..layers.source import Source

_PLANE = 'LOCAL_CS["grid"]'  # For both sides, so that GDAL reprojects nothing.


def _memory_layer() -> tuple[Any, Any]:
    """Return a layer with the dataset that keeps it alive. Its driver was renamed in GDAL 3.11."""
    driver = gdal.GetDriverByName("MEM")
    driver = driver if driver.GetMetadataItem("DCAP_VECTOR") else gdal.GetDriverByName("Memory")
    dataset = driver.Create("", 0, 0, 0, gdal.GDT_Unknown)
    return dataset, dataset.CreateLayer("shapes", osr.SpatialReference(_PLANE))


def _memory_raster(block: Grid) -> Any:
    raster = gdal.GetDriverByName("MEM").Create("", block.columns, block.rows, 1, gdal.GDT_Int32)
    raster.SetGeoTransform(block.geotransform)
    raster.SetProjection(_PLANE)
    return raster


class Mask:
    """Some polygons in the grid's CRS, as its ``shapes``. A cell is inside if its centre is."""

    def __init__(self, name: str, shapes: list[QgsGeometry]) -> None:
        self.name = name
        self.shapes = shapes
        self._dataset, self._layer = _memory_layer()
        for shape in shapes:
            _add(self._layer, shape)
        left, right, bottom, top = self._layer.GetExtent()
        self.box: Box = (left, bottom, right, top)

    @classmethod
    def read(cls, source: Source, crs: Any, task: Task) -> Mask:
        """Move a layer's polygons to the grid's ``crs``."""
        transform = source.reprojection(crs, "the grid").transform
        shapes = []
        for feature in source.features():
            task.check()
            for polygon in valid_polygons(feature.geometry()):
                if transform is not None:
                    # An edge that is straight in one CRS curves in another.
                    polygon = polygon.densifyByDistance(polygon.length() / 200)
                    try:
                        polygon.transform(transform)
                    except QgsCsException:
                        continue
                shapes.append(polygon)
        if not shapes:
            raise InputError(f"Layer '{source.name}', the MASK, has no polygons in the grid's CRS.")
        return cls(source.name, shapes)

    def covers(self, block: Grid) -> np.ndarray:
        self._layer.SetSpatialFilterRect(*block.box)
        return _burnt(self._layer, block)


def _add(layer: Any, polygon: QgsGeometry) -> None:
    copy = ogr.Feature(layer.GetLayerDefn())
    copy.SetGeometry(ogr.CreateGeometryFromWkb(bytes(polygon.asWkb())))
    layer.CreateFeature(copy)


def _burnt(layer: Any, block: Grid) -> np.ndarray:
    raster = _memory_raster(block)
    gdal.RasterizeLayer(raster, [1], layer, burn_values=[1])
    return raster.ReadAsArray().ravel() > 0


def cells_in(shape: QgsGeometry, block: Grid) -> np.ndarray:
    _dataset, layer = _memory_layer()
    _add(layer, shape)
    return _burnt(layer, block)


def outlines(block: Grid, codes: np.ndarray) -> dict[int, QgsGeometry]:
    """Return a multipolygon around the cells of each code above zero."""
    raster = _memory_raster(block)
    band = raster.GetRasterBand(1)
    band.WriteArray(codes.reshape(block.rows, block.columns))
    _dataset, layer = _memory_layer()
    layer.CreateField(ogr.FieldDefn("code", ogr.OFTInteger))
    gdal.Polygonize(band, band, layer, 0)
    parts: dict[int, list[QgsGeometry]] = {}
    for feature in layer:
        parts.setdefault(feature.GetField(0), []).append(_shape_of(feature))
    return {code: QgsGeometry.collectGeometry(polygons) for code, polygons in parts.items()}


def _shape_of(feature: Any) -> QgsGeometry:
    shape = QgsGeometry()
    shape.fromWkb(bytes(feature.GetGeometryRef().ExportToWkb()))
    return shape


def contour_lines(path: Path, levels: Sequence[float]) -> tuple[list[float], list[QgsGeometry]]:
    """Trace a raster's first band. Return each line's level, and the lines."""
    if not levels:
        return [], []
    # GDAL takes values within a millionth of each other for the same, so it gets them scaled up.
    scale = 1000 / (max(map(abs, levels)) or 1)
    scaling = {"bandList": [1], "outputType": gdal.GDT_Float64, "scaleParams": [[0, 1, 0, scale]]}
    raster = checked(partial(gdal.Translate, "", str(path), format="VRT", **scaling))
    band = raster.GetRasterBand(1)
    _dataset, layer = _memory_layer()
    layer.CreateField(ogr.FieldDefn("level", ogr.OFTReal))
    scaled = np.multiply(levels, scale)
    checked(
        gdal.ContourGenerate, band, 0, 0, scaled.tolist(), 1, band.GetNoDataValue(), layer, -1, 0
    )
    # It rounds a level on its way, and puts a vertex in every cell.
    exact = [levels[np.abs(scaled - line.GetField(0)).argmin()] for line in layer]
    tolerance = abs(raster.GetGeoTransform()[1]) / 20
    return exact, [_shape_of(line).simplify(tolerance) for line in layer]
