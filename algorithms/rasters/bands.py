"""Read raster bands, and sample them the same way at monitors, targets and cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from osgeo import gdal

from ...core.errors import InputError
from ...core.task import SILENT, Task
from ..layers.crs import Reprojection, in_degrees, is_known

_WINDOW = 1024
_MOST_CACHED_CELLS = 20_000_000


class Raster:
    """A raster layer, opened again through GDAL so that it can be read off the main thread."""

    def __init__(self, layer: Any) -> None:
        if not hasattr(layer, "bandCount") or layer.providerType() != "gdal":
            raise InputError(f"Layer '{layer.name()}' is not a raster file; export it as GeoTIFF.")
        self.name: str = layer.name()
        self.crs = layer.crs()
        self._dataset = gdal.Open(layer.source())
        self.geotransform = self._dataset.GetGeoTransform()
        self.columns, self.rows = self._dataset.RasterXSize, self._dataset.RasterYSize
        self._inverse = gdal.InvGeoTransform(self.geotransform)
        self._cells_read = 0
        numbers = range(1, self._dataset.RasterCount + 1)
        self.bands = [
            Band(self, number, layer)
            for number in numbers
            if self.band(number).GetColorInterpretation() != gdal.GCI_AlphaBand
        ]

    def band(self, number: int) -> Any:
        return self._dataset.GetRasterBand(number)

    def count_read(self, cells: int) -> None:
        """Empty GDAL's cache now and then: by default it grows to a twentieth of the memory."""
        self._cells_read += cells
        if self._cells_read > _MOST_CACHED_CELLS:
            self._dataset.FlushCache()
            self._cells_read = 0

    def from_crs(self, crs: Any, transform_context: Any, owner: str) -> Reprojection:
        if is_known(crs) != is_known(self.crs):
            raise InputError(
                f"Only one of raster '{self.name}' and {owner} has a CRS; give the other its own "
                "with 'Assign projection'."
            )
        return Reprojection(crs, self.crs, transform_context, f"raster '{self.name}'")

    def to_pixels(self, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return fractional columns and rows of coordinates in the raster's CRS."""
        x, y = xy[:, 0], xy[:, 1]
        if in_degrees(self.crs):
            middle = self.outline()[:, 0].mean()
            x = x - 360 * np.floor((x - middle + 180) / 360)
        a, b, c, d, e, f = self._inverse
        return a + b * x + c * y, d + e * x + f * y

    def from_pixels(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        a, b, c, d, e, f = self.geotransform
        return np.column_stack([a + b * columns + c * rows, d + e * columns + f * rows])

    def outline(self) -> np.ndarray:
        """Return points across the raster, enough to bound it in any CRS."""
        columns, rows = np.meshgrid(np.linspace(0, self.columns, 21), np.linspace(0, self.rows, 21))
        return self.from_pixels(columns.ravel(), rows.ravel())


class Band:
    """Its name is its description, or else its layer's name. A palette marks it as classes."""

    def __init__(self, raster: Raster, number: int, layer: Any) -> None:
        self.raster, self._number = raster, number
        band = raster.band(number)
        fallback = raster.name if layer.bandCount() == 1 else f"{raster.name}_{number}"
        self.name: str = band.GetDescription().strip() or fallback
        named_classes = bool(band.GetCategoryNames())
        self.has_classes = named_classes or (
            band.GetColorTable() is not None and band.DataType == gdal.GDT_Byte
        )
        self._blanked = [(r.min(), r.max()) for r in layer.dataProvider().userNoDataValues(number)]

    def read(self, column: int, row: int, columns: int, rows: int) -> np.ndarray:
        """Return a window inside the raster, with NaN for no data."""
        band = self.raster.band(self._number)
        try:
            values = band.ReadAsArray(column, row, columns, rows, buf_type=gdal.GDT_Float64)
        except RuntimeError:
            values = None
        if values is None:
            raise InputError(
                f"Raster '{self.raster.name}' cannot be read; the file may be damaged."
            )
        if band.GetMaskFlags() != gdal.GMF_ALL_VALID:
            values[band.GetMaskBand().ReadAsArray(column, row, columns, rows) == 0] = np.nan
        for low, high in self._blanked:
            values[(values >= low) & (values <= high)] = np.nan
        self.raster.count_read(values.size)
        scale, offset = band.GetScale() or 1.0, band.GetOffset() or 0.0
        return values if (scale, offset) == (1, 0) else values * scale + offset


def sample(bands: Sequence[Band], xy: np.ndarray, task: Task = SILENT) -> np.ndarray:
    """Return (bands, points): the cell that holds each point, given in the one raster's CRS."""
    raster = bands[0].raster
    # The nudge keeps a point on a cell's edge in one cell, whatever its coordinates' last bits.
    columns, rows = (np.floor(position + 1e-7) for position in raster.to_pixels(xy))
    inside = np.flatnonzero(
        (columns >= 0) & (columns < raster.columns) & (rows >= 0) & (rows < raster.rows)
    )
    columns, rows = columns[inside].astype(np.intp), rows[inside].astype(np.intp)
    windows = rows // _WINDOW * (raster.columns // _WINDOW + 1) + columns // _WINDOW
    order = np.argsort(windows, kind="stable")
    values = np.full((len(bands), len(xy)), np.nan)
    for members in filter(len, np.split(order, np.flatnonzero(np.diff(windows[order])) + 1)):
        task.check()
        c, r = columns[members], rows[members]
        window = int(c.min()), int(r.min()), int(np.ptp(c)) + 1, int(np.ptp(r)) + 1
        for band, line in zip(bands, values):
            line[inside[members]] = band.read(*window)[r - window[1], c - window[0]]
    return values
