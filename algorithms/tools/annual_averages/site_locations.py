"""Find where each site-year is: from the measurements' own rows, or from a table of sites."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....core.data.daily.annual import Annual
from ....core.data.daily.keys import SiteName, match_sites
from ....core.data.values.categories import label
from ....core.data.values.coded import Coded
from ....core.runtime.errors import DataError, InputError
from ....core.runtime.task import Task
from ...framework import Run
from ...io.layers.crs import in_degrees, space_of
from ...io.layers.source import Source
from ...io.layers.table_points import TablePoints
from .fields import SITE

Cells = dict[str, list[Any]]

_NO_COORDINATES = (
    "There are no coordinates, so the output is a table; for points, give SITES, or X_FIELD and "
    "Y_FIELD."
)
_SAME_SITE_METRES = 1000


@dataclass(frozen=True)
class SiteLocations:
    """``xy`` is ``None`` without coordinates. ``copied`` holds cells of ``table``, by field."""

    xy: np.ndarray | None
    crs: Any
    table: Source | None = None
    copied: dict[str, list[Any]] = field(default_factory=dict)


def _are_apart(first: np.ndarray, second: np.ndarray, crs: Any) -> np.ndarray:
    """Mark the pairs of points that cannot be one site. A missing point is apart from none."""
    metres = 1 if space_of(crs).unit == "m" else 0.3
    if in_degrees(crs):
        metres = 111_000
    return np.abs(first - second).max(axis=1, initial=0) * metres > _SAME_SITE_METRES


class NoLocator:
    """For a table with a field for each site, whose rows have no place of their own."""

    fields: Sequence[str] = ()

    def __init__(self, run: Run, source: Source) -> None:
        self._source = source
        run.note(
            ["The sites have no coordinates, so the output is a table; for points, give SITES."]
        )

    def read(self, names: list[str], task: Task, lenient: Collection[str]) -> Iterator[Cells]:
        return _cells(self._source, names, task, lenient)

    def places(self, annual: Annual, names: Sequence[SiteName]) -> SiteLocations:
        return SiteLocations(None, self._source.crs)


class RowLocator:
    """Reads each row's coordinates, from fields or from its geometry."""

    def __init__(self, run: Run, source: Source) -> None:
        self._source, self._run = run.inputs.placed(source, assume_degrees=True), run
        self.fields, self.crs = self._source.coordinate_fields, self._source.crs
        self._columns = {name: Coded() for name in self.fields}
        self._chunks = [np.empty((0, 2))]

    def read(self, names: list[str], task: Task, lenient: Collection[str]) -> Iterator[Cells]:
        """Yield the measurements' cells in chunks, and keep their coordinates."""
        if self._source.is_spatial and not self.fields:
            for chunk in self._source.chunks(names, task, lenient=lenient):
                self._chunks.append(chunk.xy)
                yield chunk.cells
            return
        for cells in _cells(self._source, [*names, *self.fields], task, lenient):
            for name, column in self._columns.items():
                column.add(cells[name])
            yield cells

    def _coordinates(self) -> np.ndarray | None:
        source, xy = self._source, np.vstack(self._chunks)
        if not source.is_spatial:
            self._run.note([_NO_COORDINATES])
            return None
        if isinstance(source, TablePoints):
            pairs = zip(source.coordinate_readers(), self._columns.values())
            axes = [c.spread(r.read(c.distinct, np.array(c.first_rows))) for r, c in pairs]
            source.check_places(xy := np.column_stack(axes), complete=True)
        source.check_units(xy[:: len(xy) // 100_000 + 1])
        return xy

    def places(self, annual: Annual, names: Sequence[SiteName]) -> SiteLocations:
        """Take each site-year's first location, and refuse a site that is in several places."""
        xy = self._coordinates()
        if xy is None:
            return SiteLocations(None, self.crs)
        rows = np.flatnonzero((annual.site_periods >= 0) & ~np.isnan(xy[:, 0] + xy[:, 1]))
        owners = annual.site_periods[rows]
        placed, first = np.unique(owners, return_index=True)
        found = np.full((len(names), 2), np.nan)
        found[placed] = xy[rows[first]]
        astray = _are_apart(xy[rows], found[owners], self.crs)
        if astray.any():
            name = " ".join(filter(None, names[owners[np.argmax(astray)]]))
            raise DataError(
                f"site '{name}' is over a kilometre from its first place in row "
                f"{rows[np.argmax(astray)] + 1}, so SITE_FIELDS does not tell the sites apart; "
                "add the other fields that name a site, or correct that row."
            )
        return SiteLocations(found, self.crs)


class TableLocator:
    """Looks sites up in SITES."""

    fields: Sequence[str] = ()

    def __init__(self, run: Run, source: Source, site_fields: Sequence[str]) -> None:
        site_fields = site_fields or [SITE]
        wanted = run.names("SITE_KEYS") or site_fields
        if len(wanted) != len(site_fields):
            raise InputError("SITE_KEYS must name as many fields as SITE_FIELDS, in its order.")
        self._run = run
        self._source = source
        self._contradicted: set[str] = set()
        self._table = table = run.inputs.placed(
            run.inputs.source("SITES", wanted), assume_degrees=True
        )
        keys = table.find(wanted, "the site's name; if it has another, set SITE_KEYS")
        rows = table.read(table.fields.names(), run.task.worker())
        table.check_units(rows.xy)
        self._xy, self._crs = rows.xy if table.is_spatial else None, table.crs
        if self._xy is None:
            run.note([_NO_COORDINATES])
        self._cells = {
            f: cells for f, cells in rows.cells.items() if f not in keys and f.lower() != "fid"
        }
        self._names = [tuple(map(label, name)) for name in zip(*(rows.cells[key] for key in keys))]

    def read(self, names: list[str], task: Task, lenient: Collection[str]) -> Iterator[Cells]:
        return _cells(self._source, names, task, lenient)

    def places(self, annual: Annual, names: Sequence[SiteName]) -> SiteLocations:
        rows = match_sites(names, self._names)
        if max(rows) < 0:
            raise DataError(f"none of its sites is in layer '{self._table.name}'; check SITES.")
        listings = self._listings(rows)
        xy = None
        if self._xy is not None:
            places = {row: self._place(own, self._xy) for row, own in listings.items()}
            xy = np.array([places.get(row, (np.nan, np.nan)) for row in rows])
        copied = {}
        for name, cells in self._cells.items():
            agreed = {row: self._agreed(name, cells, own) for row, own in listings.items()}
            copied[name] = [agreed.get(row) for row in rows]
        return SiteLocations(xy, self._crs, self._table, copied)

    def _listings(self, firsts: Sequence[int]) -> dict[int, list[int]]:
        """Return all rows of each site that was measured, by its first row."""
        wanted = {self._names[row]: row for row in firsts if row >= 0}
        listings: dict[int, list[int]] = {row: [] for row in wanted.values()}
        for row, name in enumerate(self._names):
            if name in wanted:
                listings[wanted[name]].append(row)
        return listings

    def _place(self, rows: list[int], xy: np.ndarray) -> np.ndarray:
        """Take a site's first location, and refuse a site that is listed in several places."""
        placed = [row for row in rows if not np.isnan(xy[row]).any()] or rows
        astray = _are_apart(xy[placed], xy[placed[:1]], self._crs)
        if astray.any():
            name = " ".join(filter(None, self._names[rows[0]]))
            raise InputError(
                f"Layer '{self._table.name}' lists site '{name}' in both row {placed[0] + 1} and "
                f"row {placed[np.argmax(astray)] + 1}, over a kilometre apart; keep one row for "
                "each site."
            )
        return xy[placed[0]]

    def _agreed(self, name: str, cells: list[Any], rows: list[int]) -> Any:
        """Return a site's cell of a field, or nothing where its rows contradict each other."""
        given = [cells[row] for row in rows if label(cells[row]) is not None]
        if name in self._table.coordinate_fields or all(cell == given[0] for cell in given):
            return given[0] if given else None
        if name not in self._contradicted:
            self._contradicted.add(name)
            self._run.note(
                [
                    f"Layer '{self._table.name}' lists some sites several times, with different "
                    f"values of '{name}'. That field is left empty for them."
                ]
            )
        return None


def site_locator(
    run: Run, source: Source, site_fields: Sequence[str]
) -> NoLocator | RowLocator | TableLocator:
    if run.given("SITES"):
        return TableLocator(run, source, site_fields)
    return RowLocator(run, source) if site_fields else NoLocator(run, source)


def _cells(
    source: Source, names: list[str], task: Task, lenient: Collection[str]
) -> Iterator[Cells]:
    return (rows.cells for rows in source.chunks(names, task, locate=False, lenient=lenient))
