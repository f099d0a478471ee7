"""Write a tiled, compressed GeoTIFF block by block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal

from ....core.data.grid import Grid
from ....core.models.protocol import Output
from ....core.runtime.errors import InputError
from ... import compat
from ..datasets import checked
from ..layers.crs import is_known

NO_DATA = float(np.finfo(np.float32).min)
_TILE = 256
_OPTIONS = ["TILED=YES", "COMPRESS=DEFLATE", "PREDICTOR=3", "ZLEVEL=1", "INTERLEAVE=BAND"]


def as_cells(values: np.ndarray) -> np.ndarray:
    """Return single precision, with NO_DATA for anything that is not a number it can hold."""
    with np.errstate(over="ignore"):
        cells = values.astype(np.float32)
    cells[~np.isfinite(cells)] = NO_DATA
    return cells


@contextmanager
def geotiff(
    path: Path, grid: Grid, crs: Any, outputs: Sequence[Output], block_side: int = _TILE
) -> Iterator[Callable[[Grid, Sequence[np.ndarray]], None]]:
    """Yield a function that writes a block's bands."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(
            f"The raster is '{path.name}', but must be a GeoTIFF; end its name in .tif."
        )
    size = grid.columns, grid.rows, len(outputs)
    # SPARSE_OK lets an abandoned file close at once, instead of being filled up first.
    options = [*_OPTIONS, "BIGTIFF=IF_SAFER", "SPARSE_OK=TRUE"]
    # A tile that was written in parts would be in the file several times over.
    options += [f"BLOCK{axis}SIZE={min(block_side, _TILE)}" for axis in "XY"]
    datasets = [
        checked(gdal.GetDriverByName("GTiff").Create, str(path), *size, gdal.GDT_Float32, options)
    ]

    def write(block: Grid, bands: Sequence[np.ndarray]) -> None:
        for number, cells in enumerate(bands, 1):
            band = datasets[0].GetRasterBand(number)
            checked(band.WriteArray, cells.reshape(block.rows, -1), block.column, block.row)
            checked(band.FlushCache)

    try:
        _describe(datasets[0], grid, crs, outputs)
        yield write
        checked(datasets[0].FlushCache)
    finally:
        # Before GDAL 3.8, the only way to close a dataset is to let go of it.
        checked(getattr(datasets[0], "Close", None) or datasets.clear)


def _describe(dataset: Any, grid: Grid, crs: Any, outputs: Sequence[Output]) -> None:
    dataset.SetGeoTransform(grid.geotransform)
    dataset.SetProjection(crs.toWkt(compat.PREFERRED_WKT) if is_known(crs) else "")
    for number, output in enumerate(outputs, 1):
        dataset.GetRasterBand(number).SetDescription(output.name)
        dataset.GetRasterBand(number).SetMetadataItem("LABEL", output.label)
        dataset.GetRasterBand(number).SetNoDataValue(NO_DATA)
