"""Write a tiled, compressed GeoTIFF block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal

from ...core.errors import InputError
from ...core.files import replacing
from ...core.grid import Grid

NO_DATA = float(np.finfo(np.float32).min)
_OPTIONS = ["TILED=YES", "COMPRESS=DEFLATE", "PREDICTOR=3", "ZLEVEL=1", "INTERLEAVE=BAND"]


def as_cells(values: np.ndarray) -> np.ndarray:
    """Return single precision, with NO_DATA for anything that is not a number it can hold."""
    with np.errstate(over="ignore"):
        cells = values.astype(np.float32)
    cells[~np.isfinite(cells)] = NO_DATA
    return cells


@contextmanager
def geotiff(
    path: str, grid: Grid, wkt: str, names: Sequence[str]
) -> Iterator[Callable[[Grid, Sequence[np.ndarray]], None]]:
    """Yield a function that writes a block's bands. The file appears only once it is whole."""
    if Path(path).suffix.lower() not in (".tif", ".tiff"):
        raise InputError(
            f"OUTPUT is '{Path(path).name}', but must be a GeoTIFF; end its name in .tif."
        )
    driver, options = gdal.GetDriverByName("GTiff"), [*_OPTIONS, "BIGTIFF=IF_SAFER"]
    with replacing(path) as scratch:
        size = grid.columns, grid.rows, len(names)
        # SPARSE_OK lets an abandoned file close at once, instead of being filled up first.
        datasets = [
            _checked(
                driver.Create, str(scratch), *size, gdal.GDT_Float32, [*options, "SPARSE_OK=TRUE"]
            )
        ]

        def write(block: Grid, bands: Sequence[np.ndarray]) -> None:
            for number, cells in enumerate(bands, 1):
                band = datasets[0].GetRasterBand(number)
                _checked(band.WriteArray, cells.reshape(block.rows, -1), block.column, block.row)
                _checked(band.FlushCache)

        try:
            _describe(datasets[0], grid, wkt, names)
            yield write
            _checked(datasets[0].FlushCache)
        finally:
            _checked(datasets.clear)
    for stale in (".aux.xml", ".ovr"):
        Path(path + stale).unlink(missing_ok=True)


def _describe(dataset: Any, grid: Grid, wkt: str, names: Sequence[str]) -> None:
    dataset.SetGeoTransform(grid.geotransform)
    dataset.SetProjection(wkt)
    for number, name in enumerate(names, 1):
        dataset.GetRasterBand(number).SetDescription(name)
        dataset.GetRasterBand(number).SetNoDataValue(NO_DATA)


def _checked(call: Callable[..., Any], *arguments: Any) -> Any:
    """GDAL raises or only records a failure, by a switch that other plugins own."""
    gdal.ErrorReset()
    try:
        result = call(*arguments)
    except RuntimeError as error:
        raise OSError(0, str(error)) from None
    if gdal.GetLastErrorType() >= gdal.CE_Failure:
        raise OSError(0, gdal.GetLastErrorMsg())
    return result
