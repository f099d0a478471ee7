"""Turn what QGIS and GDAL return for a cell or a URI into plain Python values."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from osgeo import gdal, ogr
from qgis.core import QgsProviderRegistry
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime, QVariant

from ..datasets import open_dataset

_PLAIN = {float, int, str, bool, type(None)}


def plain_cell(cell: Any) -> Any:
    """Turn Qt's NULL into ``None`` and its dates into ISO text."""
    if isinstance(cell, QVariant):
        return None if cell.isNull() else cell.value()
    if isinstance(cell, (QDate, QDateTime, QTime)):
        return cell.toString(Qt.DateFormat.ISODate) or None
    return cell


def plain_cells(cells: list[Any]) -> list[Any]:
    if set(map(type, cells)) <= _PLAIN:
        return cells
    plain = (cell if type(cell) in _PLAIN else plain_cell(cell) for cell in cells)
    return [cell if type(cell) in _PLAIN else str(cell) for cell in plain]


def uri_parts(provider: str, uri: str) -> dict[str, Any]:
    """Return the parts of a URI that it has."""
    parts = QgsProviderRegistry.instance().decodeUri(provider, uri)
    return {key: value for key, value in parts.items() if plain_cell(value) not in (None, "")}


def csv_batches(
    path: str, fields: Sequence[str], names: Sequence[str]
) -> Iterator[dict[str, list[Any]]] | None:
    """Have GDAL read a UTF-8 CSV's text by whole columns, which is several times faster.

    Return ``None`` before GDAL 3.6, or unless it sees the ``fields`` that QGIS does, all as text.
    """
    dataset = open_dataset(path, gdal.OF_VECTOR)
    layer = None if dataset is None else dataset.GetLayer(0)
    if layer is None or not hasattr(layer, "GetArrowStreamAsNumPy"):
        return None
    if [(f.GetName(), f.GetType()) for f in layer.schema] != [(f, ogr.OFTString) for f in fields]:
        return None
    layer.SetIgnoredFields([field for field in fields if field not in names])

    def batches(_keep_open: Any) -> Iterator[dict[str, list[Any]]]:
        options = ["USE_MASKED_ARRAYS=NO", "INCLUDE_FID=NO", "MAX_FEATURES_IN_BATCH=20000"]
        for batch in layer.GetArrowStreamAsNumPy(options):
            yield {name: _decoded(batch[name].tolist()) for name in names}

    return batches(dataset)


def _decoded(cells: list[Any]) -> list[Any]:
    texts = {c: c.decode(errors="replace") if isinstance(c, bytes) else c for c in set(cells)}
    return list(map(texts.__getitem__, cells))
