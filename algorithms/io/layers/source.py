"""Read a vector layer's cells and locations, whole or in chunks."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from qgis.core import QgsFeatureRequest, QgsWkbTypes

from ....core.data.names import find_name
from ....core.data.values.misplaced import check_slips
from ....core.health.privacy import looks_identifying
from ....core.runtime.errors import InputError, blame, listed
from ....core.runtime.task import SILENT, Task
from ... import compat
from .batches import ColumnFile
from .cells import plain_cell, plain_cells
from .crs import Reprojection, in_degrees, on_the_globe
from .locations import Strays, check_not_degrees, location_of
from .plain_rows import Originals, PlainRows, as_features
from .tables import Opened

CHUNK_ROWS = 10_000
_UNDECODED = "\N{REPLACEMENT CHARACTER}"
_ENCODING_REMEDY = "set ENCODING to the file's own, such as windows-1252, or save it as UTF-8"


@dataclass
class Rows:
    """Consecutive rows: ``cells`` by field name, and ``xy`` in the layer's CRS (NaN if none).

    ``originals`` is filled only in chunks that are asked for whole, for writing them out again.
    """

    ids: list[int]
    cells: dict[str, list[Any]]
    xy: np.ndarray
    originals: Originals

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def features(self) -> list[Any]:
        """The ``originals`` as QGIS's features."""
        features = as_features(self.originals)
        for feature, id_ in zip(features, self.ids):
            feature.setId(id_)
        return features


class Source:
    """A vector input. Messages raised under :meth:`blame` name it.

    ``whole`` says that it is all of the layer that was ``opened``, and not a selection.
    """

    def __init__(
        self,
        source: Any,
        transform_context: Any,
        opened: Opened | None = None,
        log: Callable[[str], object] = str,
        *,
        whole: bool = False,
    ) -> None:
        self._source, self.transform_context, self.log = source, transform_context, log
        self.opened, self._whole = opened or Opened(None), whole
        self.coordinate_fields: tuple[str, ...] = ()
        self.name: str = source.sourceName()
        self.crs = source.sourceCrs()
        self.fields = source.fields()
        self.wkb_type = source.wkbType()
        self.geometry_type = QgsWkbTypes.geometryType(self.wkb_type)
        self.is_spatial = self.wkb_type != compat.WKB_NONE
        self._only: Collection[int] | None = None
        self._copyable = False

    @cached_property
    def count(self) -> int:
        return max(self._source.featureCount(), 0)

    @cached_property
    def _column_file(self) -> ColumnFile | None:
        """The file, if this is all of it, and it can be read by columns."""
        readable = self._whole and not self.opened.garbled
        return ColumnFile.behind(self.opened.layer) if readable else None

    @cached_property
    def rough_count(self) -> int:
        """For a CSV the lines under its header, which spares reading it an extra time."""
        csv = self._column_file
        if csv is None or csv.path.suffix.lower() != ".csv":
            return self.count
        with open(csv.path, "rb") as file:
            blocks = iter(lambda: file.read(2**22), b"")
            lines = sum(block.count(b"\n") or block.count(b"\r") for block in blocks)
        return max(lines - 1, 0)

    def blame(self) -> AbstractContextManager[None]:
        return blame(f"Layer '{self.name}'")

    def require_geometry(self) -> None:
        if not self.is_spatial:
            raise InputError(
                f"Layer '{self.name}' is a table without geometry, and no fields are named like "
                f"coordinates ({self._its_fields()}); set X_FIELD, Y_FIELD and "
                "CRS, or run 'Create points layer from table' on it first."
            )

    def find(self, names: Sequence[str], purpose: str) -> list[str]:
        """Return the layer's own spelling of each name, or say which are missing."""
        available = self.fields.names()
        with self.blame():
            found = [find_name(name, available, names) for name in names]
        if missing := [name for name, position in zip(names, found) if position is None]:
            commas = any("," in name for name in missing)
            remedy = "separate several names with ';'" if commas else self._its_fields()
            if self.opened.garbled and _UNDECODED in "".join(available):
                remedy = f"its header did not decode, so {_ENCODING_REMEDY}"
            raise InputError(
                f"Layer '{self.name}' has no field {listed(missing, 40)} ({purpose}); {remedy}."
            )
        return [available[position] for position in found if position is not None]

    def _its_fields(self) -> str:
        """List the fields for a message. Without a header, their names are somebody's row."""
        names = self.fields.names()
        if any(map(looks_identifying, names)):
            return (
                "its header is not quoted here, since it may hold an address or an id. If the "
                "first row is data, put a row of names above it"
            )
        return f"its fields are {listed(names, 40)}"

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
        view._only = ids
        view._column_file = None
        view.count = view.rough_count = len(ids)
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
        lenient: Collection[str] = (),
    ) -> Iterator[Rows]:
        """Yield the named fields. With ``whole``, the features keep their other fields too.

        Text that did not decode is refused, except in the ``lenient`` fields.
        """
        locate = self.is_spatial and (locate or (whole and bool(self.coordinate_fields)))
        done = 0
        for rows in self._unchecked(names, locate=locate, whole=whole):
            if self.opened.garbled:
                self._check_decoded(rows, done, lenient, whole=whole)
            if locate:
                self.check_places(rows.xy)
            if locate and whole:
                self._give_geometry(rows)
            yield rows
            done += len(rows)
            task.at(done / max(self.rough_count, 1))

    def _unchecked(self, names: Sequence[str], *, locate: bool, whole: bool) -> Iterator[Rows]:
        names = [*names, *(self.coordinate_fields if locate else ())]
        geometry = self.is_spatial and not self.coordinate_fields and (locate or whole)
        file = self._column_file
        needed = self.fields.names() if whole else names
        if file and file.serves(needed, geometry=geometry, whole=whole):
            chunks = self._by_columns(file, names, geometry=geometry, whole=whole)
        else:
            chunks = self._by_features(names, locate=locate and geometry, whole=whole)
        locator = self._locator()
        with self.blame():
            for rows in chunks:
                if locate:
                    rows.xy = locator(rows)
                yield rows

    def _by_features(self, names: Sequence[str], *, locate: bool, whole: bool) -> Iterator[Rows]:
        indices = {name: self.fields.indexOf(name) for name in names}
        request = QgsFeatureRequest()
        if not whole:
            request.setSubsetOfAttributes(list(indices.values()))
            if not locate:
                request.setFlags(request.flags() | compat.NO_GEOMETRY)
        iterator = self.features(request)
        while features := list(islice(iterator, CHUNK_ROWS)):
            attributes = [feature.attributes() for feature in features] if indices else []
            cells = {n: plain_cells([row[i] for row in attributes]) for n, i in indices.items()}
            if locate:
                xy = np.array([location_of(feature.geometry()) for feature in features])
            else:
                xy = np.full((len(features), 2), np.nan)
            yield Rows([feature.id() for feature in features], cells, xy, features)

    def _by_columns(
        self, file: ColumnFile, names: Sequence[str], *, geometry: bool, whole: bool
    ) -> Iterator[Rows]:
        read = self.fields.names() if whole else names
        for ids, cells, points in file.batches(read, CHUNK_ROWS, geometry=geometry):
            rows = Rows(ids, {name: cells[name] for name in names}, points.copy(), [])
            if whole:
                rows.originals = PlainRows(list(cells.values()), points)
            yield rows

    def first_rows(self, names: Sequence[str]) -> Rows:
        none = Rows([], {name: [] for name in names}, np.empty((0, 2)), [])
        return next(self._unchecked(names, locate=False, whole=False), none)

    def check_copyable(self, task: Task) -> None:
        """Find text that did not decode before the work, and not as its rows are written out."""
        if self.opened.garbled and not self._copyable:
            for _ in self.chunks(self.fields.names(), task, locate=False):
                pass
        self._copyable = True

    def _check_decoded(
        self, rows: Rows, done: int, lenient: Collection[str], *, whole: bool
    ) -> None:
        columns: dict[str, Any] = {n: c for n, c in rows.cells.items() if n not in lenient}
        if whole:
            columns = dict(zip(self.fields.names(), zip(*(f.attributes() for f in rows.features))))
        for name, cells in columns.items():
            for row, cell in enumerate([name, *cells]):
                if isinstance(cell, str) and _UNDECODED in cell:
                    where = f"row {done + row}" if row else "its name"
                    raise InputError(
                        f"Layer '{self.name}': field '{name}' has text in {where} that did not "
                        f"decode as letters; {_ENCODING_REMEDY}."
                    )

    def read(
        self,
        names: Sequence[str],
        task: Task = SILENT,
        *,
        locate: bool = True,
        lenient: Collection[str] = (),
    ) -> Rows:
        names = list(dict.fromkeys(names))
        rows = Rows([], {name: [] for name in names}, np.empty((0, 2)), [])
        locations = [rows.xy]
        for chunk in self.chunks(names, task, locate=locate, lenient=lenient):
            rows.ids += chunk.ids
            locations.append(chunk.xy)
            for name in names:
                rows.cells[name] += chunk.cells[name]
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

    def _locator(self) -> Callable[[Rows], np.ndarray]:
        """Return the function that finds the places of one chunk after another."""
        return lambda rows: rows.xy

    def _give_geometry(self, rows: Rows) -> None:
        """A layer's features have theirs."""

    def check_places(self, xy: np.ndarray, *, complete: bool = False) -> None:
        """Blank the coordinates that are no place. ``complete`` says that these are all rows'."""

        def everywhere() -> np.ndarray:
            return xy if complete else self._places_as_written()

        xy[~np.isfinite(xy[:, 0] + xy[:, 1])] = np.nan
        with self.blame():
            on_the_globe(xy, self.crs)
        xy[self._strays.among(xy, everywhere)] = np.nan

    def _places_as_written(self) -> np.ndarray:
        return np.vstack([rows.xy for rows in self._unchecked([], locate=True, whole=False)])

    def check_slips(self, xy: np.ndarray) -> None:
        """Refuse rows whose coordinates are swapped or have the wrong sign. ``xy`` has all rows."""
        if not self.is_spatial:
            return
        degrees = in_degrees(self.crs)
        if degrees and np.isnan(xy).any():
            xy = self._places_as_written()  # A swap may have put a row beyond a pole.
        with self.blame():
            check_slips(xy, degrees=degrees)

    @cached_property
    def _strays(self) -> Strays:
        return Strays(self.name, self.crs, self.transform_context, self.log)

    def check_units(self, xy: np.ndarray) -> None:
        with self.blame():
            check_not_degrees(xy, self.crs, self.coordinate_fields)
