"""Read raster bands, and sample them the same way at monitors, targets and cells."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal
from qgis.core import QgsRasterLayer

from ....core.runtime.errors import InputError
from ....core.runtime.task import SILENT, Task
from ..datasets import open_dataset
from ..layers.cells import uri_parts
from ..layers.crs import Reprojection, crs_named, in_degrees, is_known

_STOCK_NAME = re.compile(r"(layer|band)[ _]?\d+", re.IGNORECASE)
_NETCDF_VARIABLE = re.compile(r'netcdf:"?(?P<file>.+?)"?:(?P<variable>\w+)', re.IGNORECASE)
_OUR_ERRORS = re.compile(r"Standard error.*|Chance that .*|Dissimilarity from .*|.*% quantile")
"""The labels that ``predictraster`` gives to the bands that are not predictions."""

_WINDOW = 1024
_MOST_CACHED_CELLS = 20_000_000


class Raster:
    """A raster layer, opened again through GDAL so that it can be read off the main thread."""

    def __init__(self, layer: Any) -> None:
        if not hasattr(layer, "bandCount") and layer.providerType() in ("mdal", "ogr"):
            layer = _as_raster(layer)
        if not hasattr(layer, "bandCount") or layer.providerType() != "gdal":
            raise InputError(f"Layer '{layer.name()}' is not a raster file; export it as GeoTIFF.")
        self.layer_name: str = layer.name()
        self.name = _name_of(layer)
        self.crs = layer.crs()
        self._dataset = self._stored = _open(layer)
        if self._stored.GetGCPCount() and not self._stored.GetGeoTransform(can_return_null=True):
            # Placed by control points alone, which QGIS also shows by warping.
            warping = {"format": "VRT", "outputType": gdal.GDT_Float64, "dstNodata": np.nan}
            self._dataset = gdal.Warp("", self._stored, **warping)
        if not is_known(self.crs) and "degrees_east" in self._stored.GetMetadata().values():
            self.crs = crs_named("EPSG:4326")  # A NetCDF of longitudes need name no CRS.
        self.geotransform = self._dataset.GetGeoTransform()
        self.columns, self.rows = self._dataset.RasterXSize, self._dataset.RasterYSize
        self._inverse = gdal.InvGeoTransform(self.geotransform)
        self._cells_read = 0
        numbers = [n for n in range(1, self._dataset.RasterCount + 1) if not self._is_alpha(n)]
        self.alpha_is_mask = len(numbers) < self._dataset.RasterCount
        self._layer = layer
        self._numbers = numbers

    @property
    def bands(self) -> list[Band]:
        """Made anew: each refers to this raster, and keeping them would keep its file open."""
        alone = len(self._numbers) == 1
        return [Band(self, number, self._layer, alone=alone) for number in self._numbers]

    def band(self, number: int, *, stored: bool = False) -> Any:
        return (self._stored if stored else self._dataset).GetRasterBand(number)

    def axes(self) -> Iterator[tuple[np.ndarray, str, str]]:
        """Yield each band's value on each further axis of a NetCDF, with its units and calendar."""
        about = self._stored.GetMetadata()
        for axis in re.findall(r"[^{},]+", about.get("NETCDF_DIM_EXTRA", "")):
            bands = (self.band(number, stored=True) for number in self._numbers)
            values = [band.GetMetadataItem(f"NETCDF_DIM_{axis}") for band in bands]
            if all(values):
                units = about.get(f"{axis}#units", "")
                yield np.array(values, dtype=float), units, about.get(f"{axis}#calendar", "")

    def _is_alpha(self, number: int) -> bool:
        """GDAL calls the fourth of four Byte bands alpha, whatever it holds."""
        band = self.band(number, stored=True)
        if band.GetColorInterpretation() != gdal.GCI_AlphaBand:
            return False
        if (number, band.DataType) != (4, gdal.GDT_Byte):
            return True
        size = {"buf_xsize": min(band.XSize, 500), "buf_ysize": min(band.YSize, 500)}
        return not band.GetDescription() and set(np.unique(band.ReadAsArray(**size))) <= {0, 255}

    def count_read(self, cells: int) -> None:
        """Empty GDAL's cache now and then: by default it grows to a twentieth of the memory."""
        self._cells_read += cells
        if self._cells_read > _MOST_CACHED_CELLS:
            self._dataset.FlushCache()
            self._cells_read = 0

    def from_crs(self, crs: Any, transform_context: Any, owner: str) -> Reprojection:
        if is_known(crs) != is_known(self.crs):
            raise InputError(
                f"Only one of raster '{self.name}' and {owner} has a CRS; set the missing one "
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

    def ring_to_pixels(self, xy: np.ndarray) -> np.ndarray:
        """Like :meth:`to_pixels`, but a ring stays whole at the raster's edge in longitude."""
        centre = (xy.min(axis=0, keepdims=True) + xy.max(axis=0, keepdims=True)) / 2
        linear = np.reshape(self._inverse, (2, 3))[:, 1:]
        return np.column_stack(self.to_pixels(centre)) + (xy - centre) @ linear.T

    def from_pixels(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        a, b, c, d, e, f = self.geotransform
        return np.column_stack([a + b * columns + c * rows, d + e * columns + f * rows])

    def outline(self) -> np.ndarray:
        """Return points across the raster, enough to bound it in any CRS."""
        columns, rows = np.meshgrid(np.linspace(0, self.columns, 21), np.linspace(0, self.rows, 21))
        return self.from_pixels(columns.ravel(), rows.ravel())


def netcdf_variable(source: Any) -> list[Any]:
    """Open a ``source`` like ``NETCDF:"file.nc":pm25``, which QGIS 3.22 passes over."""
    named = _NETCDF_VARIABLE.fullmatch(source) if isinstance(source, str) else None
    return [QgsRasterLayer(source, Path(named["file"]).stem, "gdal")] if named else []


def _name_of(layer: Any) -> str:
    """QGIS names every variable of a NetCDF file after the file, so add the variable."""
    named = _NETCDF_VARIABLE.fullmatch(layer.source())
    if named and layer.name() == Path(named["file"]).stem != named["variable"]:
        return f"{layer.name()}_{named['variable']}"
    return str(layer.name())


def _as_raster(other: Any) -> Any:
    """Given the path of a NetCDF file, QGIS opens it as a mesh or as a table."""
    path = uri_parts(other.providerType(), other.source()).get("path", "")
    layer = QgsRasterLayer(path, other.name(), "gdal")
    if not layer.isValid() or not layer.bandCount():
        raise InputError(
            f"Layer '{other.name()}' is not a raster file; export it as GeoTIFF. If a NetCDF file "
            'has several variables, name one like NETCDF:"file.nc":variable.'
        )
    if is_known(other.crs()) and not is_known(layer.crs()):
        layer.setCrs(other.crs())
    return layer


def _open(layer: Any) -> Any:
    options = uri_parts("gdal", layer.source()).get("openOptions")
    dataset = open_dataset(layer.source().partition("|")[0], gdal.OF_RASTER, tuple(options or ()))
    if dataset is None:
        raise InputError(f"Raster '{layer.name()}' cannot be opened again; export it as GeoTIFF.")
    return dataset


class Band:
    """Its name is its description, or else its layer's name. Values are those that QGIS shows.

    It takes one of its ``spare_names`` if another band has the same, and it answers to all of its
    ``other_names``, such as a format's ``Layer_1``. In a raster of our own predictions, ``pred``
    takes the layer's name, and a band that ``is_error`` becomes no covariate of a fit.
    """

    def __init__(self, raster: Raster, number: int, layer: Any, *, alone: bool) -> None:
        self.raster, self._number = raster, number
        band, provider = raster.band(number, stored=True), layer.dataProvider()
        self.description: str = band.GetDescription().strip()
        label = band.GetMetadataItem("LABEL") or ""
        self.is_error = bool(_OUR_ERRORS.fullmatch(label))
        self.is_prediction = label.startswith(("Predicted ", "Mixture ", "Probability "))
        numbered = f"{raster.name}_{number}"
        if self.description == "pred":
            names = [raster.name, label]
        elif self.description and not _STOCK_NAME.fullmatch(self.description):
            names = [self.description, f"{raster.name}_{self.description}", label]
        else:
            names = [raster.name if alone else numbered]
        self.name: str = names[0]
        self.spare_names = [name for name in names[1:] if name]
        by_layer = raster.layer_name if alone else f"{raster.layer_name}_{number}"
        self.other_names = [self.name, *self.spare_names, self.description or numbered]
        self.other_names += [by_layer] * (raster.name != raster.layer_name)
        self.has_class_names = bool(band.GetCategoryNames())
        self.has_palette = band.GetColorTable() is not None and band.DataType == gdal.GDT_Byte
        self.is_whole = not gdal.GetDataTypeName(band.DataType).startswith("Float")
        self._scale, self._offset = band.GetScale() or 1.0, band.GetOffset() or 0.0
        self._blanked = list(provider.userNoDataValues(number))
        flags = raster.band(number).GetMaskFlags()
        switched_off = band.GetNoDataValue() is not None and not provider.useSourceNoDataValue(
            number
        )
        self._masked = not (
            flags == gdal.GMF_ALL_VALID
            or (flags == gdal.GMF_NODATA and switched_off)
            or (flags & gdal.GMF_ALPHA and not raster.alpha_is_mask)
        )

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
        if self._masked:
            values[band.GetMaskBand().ReadAsArray(column, row, columns, rows) == 0] = np.nan
        self.raster.count_read(values.size)
        if (self._scale, self._offset) != (1, 0):
            values = values * self._scale + self._offset
        for blanked in self._blanked:
            values[_within(values, blanked)] = np.nan
        return values


def _within(values: np.ndarray, limits: Any) -> np.ndarray:
    """A range may be open, or leave out its ends. Those are decimals, and cells are not."""
    inside = np.ones(values.shape, dtype=bool)
    for end, side in ((limits.min(), 1), (limits.max(), -1)):
        if np.isfinite(end):
            at_end = np.abs(values - end) <= 1e-7 * abs(end)
            inside &= np.where(at_end, limits.contains(end), side * (values - end) > 0)
    return inside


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
