"""Turn what QGIS and GDAL return for a cell or a URI into plain Python values."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProviderRegistry
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime, QVariant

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
