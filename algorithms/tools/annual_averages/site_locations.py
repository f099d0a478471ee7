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
        for cells in self._source.columns(list({*names, *self.fields}), task, lenient):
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
        degrees = in_degrees(self.crs)
        scale = 111_000 if degrees else 1 if space_of(self.crs).unit == "m" else 0.3
        astray = np.abs(xy[rows] - found[owners]).max(axis=1, initial=0) * scale > _SAME_SITE_METRES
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
        wanted = run.names("SITE_KEYS") or site_fields
        if len(wanted) != len(site_fields):
            raise InputError("SITE_KEYS must name as many fields as SITE_FIELDS, in its order.")
        self._source = source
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
        firsts: dict[SiteName, int] = {}
        for row, name in enumerate(self._names):
            first = firsts.setdefault(name, row)
            if first != row and any(name) and any(c[first] != c[row] for c in self._cells.values()):
                raise InputError(
                    f"Layer '{table.name}' lists one site in both row {first + 1} and row "
                    f"{row + 1}; keep one row for each site."
                )

    def read(self, names: list[str], task: Task, lenient: Collection[str]) -> Iterator[Cells]:
        return self._source.columns(list({*names}), task, lenient)

    def places(self, annual: Annual, names: Sequence[SiteName]) -> SiteLocations:
        rows = match_sites(names, self._names)
        if max(rows) < 0:
            raise DataError(f"none of its sites is in layer '{self._table.name}'; check SITES.")
        xy = None if self._xy is None else np.vstack([self._xy, [np.nan, np.nan]])[rows]
        copied = {
            f: [cells[row] if row >= 0 else None for row in rows]
            for f, cells in self._cells.items()
        }
        return SiteLocations(xy, self._crs, self._table, copied)


def site_locator(run: Run, source: Source, site_fields: Sequence[str]) -> RowLocator | TableLocator:
    return TableLocator(run, source, site_fields) if run.given("SITES") else RowLocator(run, source)
