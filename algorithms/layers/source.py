"""Read a vector layer's cells and locations, whole or in chunks."""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from qgis.core import QgsFeatureRequest, QgsGeometry, QgsWkbTypes
from qgis.PyQt.QtCore import QDate, QDateTime, Qt, QTime, QVariant

from ...core.errors import InputError, listed
from ...core.names import find_name
from ...core.task import SILENT, Task
from .. import compat
from .crs import Reprojection, on_the_globe

CHUNK_ROWS = 10_000
_PLAIN = {float, int, str, bool, type(None)}
_NOWHERE = (math.nan, math.nan)


@dataclass
class Rows:
    """Consecutive rows: ``cells`` by field name, and ``xy`` in the layer's CRS (NaN if none).

    ``features`` is filled only in chunks, for writing them out again.
    """

    ids: list[int]
    cells: dict[str, list[Any]]
    xy: np.ndarray
    features: list[Any]

    def __len__(self) -> int:
        return len(self.ids)


class Source:
    """A vector input. Messages raised under :meth:`blame` name it."""

    def __init__(self, source: Any, transform_context: Any) -> None:
        self._source, self.transform_context = source, transform_context
        self.name: str = source.sourceName()
        self.crs = source.sourceCrs()
        self.fields = source.fields()
        self.wkb_type = source.wkbType()
        self.geometry_type = QgsWkbTypes.geometryType(self.wkb_type)
        self.is_spatial = self.wkb_type != compat.WKB_NONE
        self._only: Collection[int] | None = None
        self.count: int = max(source.featureCount(), 0)

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Put the layer's name before a message that starts in lower case."""
        try:
            yield
        except InputError as error:
            if str(error)[:1].isupper():
                raise
            raise InputError(f"Layer '{self.name}': {error}") from None

    def require_geometry(self) -> None:
        if not self.is_spatial:
            raise InputError(
                f"Layer '{self.name}' is a table without geometry; run 'Create points layer from "
                "table' on it first."
            )

    def find(self, names: Sequence[str], purpose: str) -> list[str]:
        """Return the layer's own spelling of each name, or say which are missing."""
        available = self.fields.names()
        with self.blame():
            found = [find_name(name, available, names) for name in names]
        if missing := [name for name, position in zip(names, found) if position is None]:
            commas = any("," in name for name in missing)
            remedy = (
                "separate several names with ';'"
                if commas
                else f"its fields are {listed(available, 40)}"
            )
            raise InputError(
                f"Layer '{self.name}' has no field {listed(missing, 40)} ({purpose}); {remedy}."
            )
        return [available[position] for position in found if position is not None]

    def reprojection(self, target: Any, other: str) -> Reprojection:
        with self.blame():
            return Reprojection(self.crs, target, self.transform_context, other)

    def features(self, request: QgsFeatureRequest | None = None) -> Iterator[Any]:
        """Invalid geometry is repaired where it matters, so QGIS must not drop or refuse it."""
        found = self._source.getFeatures(
            request or QgsFeatureRequest(), compat.SKIP_VALIDITY_CHECKS
        )
        return found if self._only is None else (f for f in found if f.id() in self._only)

    def extent(self) -> Any:
        return self._source.sourceExtent()

    def only(self, ids: Collection[int]) -> Source:
        """Return a view of some of the features."""
        view = copy.copy(self)
        view._only, view.count = ids, len(ids)
        return view

    def is_key(self, field: str) -> bool:
        """Say whether every feature has its own value."""
        distinct = self._source.uniqueValues(self.fields.indexOf(field))
        return (
            sum(plain_cell(value) is not None for value in distinct) == self._source.featureCount()
        )

    def chunks(
        self,
        names: Sequence[str],
        task: Task = SILENT,
        *,
        locate: bool = True,
        whole: bool = False,
    ) -> Iterator[Rows]:
        """Yield the named fields. With ``whole``, the features keep their other fields too."""
        indices = {name: self.fields.indexOf(name) for name in names}
        request = QgsFeatureRequest()
        if not whole:
            request.setSubsetOfAttributes(list(indices.values()))
            if not locate:
                request.setFlags(request.flags() | compat.NO_GEOMETRY)
        iterator, done = self.features(request), 0
        while features := list(islice(iterator, CHUNK_ROWS)):
            attributes = [feature.attributes() for feature in features] if indices else []
            cells = {name: _plain([row[i] for row in attributes]) for name, i in indices.items()}
            xy = self._locate(features) if locate else np.full((len(features), 2), np.nan)
            yield Rows([feature.id() for feature in features], cells, xy, features)
            done += len(features)
            task.at(done / max(self.count, 1))

    def read(self, names: Sequence[str], task: Task = SILENT, *, locate: bool = True) -> Rows:
        names = list(dict.fromkeys(names))
        rows = Rows([], {name: [] for name in names}, np.empty((0, 2)), [])
        locations = [rows.xy]
        for chunk in self.chunks(names, task, locate=locate):
            rows.ids += chunk.ids
            locations.append(chunk.xy)
            for name, cells in chunk.cells.items():
                rows.cells[name] += cells
        rows.xy = np.vstack(locations)
        if (np.diff(rows.ids) < 0).any():
            # A selection arrives in an order that changes between runs, and so would the result.
            order = np.argsort(rows.ids).tolist()
            columns = {name: [cells[i] for i in order] for name, cells in rows.cells.items()}
            return Rows(sorted(rows.ids), columns, rows.xy[order], [])
        return rows

    def column(self, name: str, task: Task = SILENT) -> Iterator[Any]:
        for chunk in self.chunks([name], task, locate=False):
            yield from chunk.cells[name]

    def _locate(self, features: list[Any]) -> np.ndarray:
        xy = np.array([location_of(feature.geometry()) for feature in features])
        xy[~np.isfinite(xy[:, 0] + xy[:, 1])] = np.nan
        with self.blame():
            return on_the_globe(xy, self.crs)


def location_of(geometry: QgsGeometry) -> tuple[float, float]:
    """Return a point itself, the centre of a multipoint, or a point on any other shape."""
    if geometry.isEmpty():
        return _NOWHERE
    if geometry.type() != compat.POINT_GEOMETRY:
        inside = geometry.pointOnSurface()
        geometry = geometry.makeValid().pointOnSurface() if inside.isEmpty() else inside
    elif geometry.isMultipart():
        geometry = geometry.centroid()
    if geometry.isEmpty():
        return _NOWHERE
    point = geometry.asPoint()
    return point.x(), point.y()


def plain_cell(cell: Any) -> Any:
    """Turn Qt's NULL into ``None`` and its dates into ISO text."""
    if isinstance(cell, QVariant):
        return None if cell.isNull() else cell.value()
    if isinstance(cell, (QDate, QDateTime, QTime)):
        return cell.toString(Qt.DateFormat.ISODate) or None
    return cell


def _plain(cells: list[Any]) -> list[Any]:
    if set(map(type, cells)) <= _PLAIN:
        return cells
    plain = (cell if type(cell) in _PLAIN else plain_cell(cell) for cell in cells)
    return [cell if type(cell) in _PLAIN else str(cell) for cell in plain]
