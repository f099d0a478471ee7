"""Find where each site-year is: from the measurements' own rows, or from a table of sites."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Optional

import numpy as np

from ...core.daily.annual import Annual
from ...core.errors import InputError
from ...core.names import first_present
from ...core.values.categories import category_key, label
from ...core.values.numbers import NumberReader, ValueRules
from ..annual_averages import SITES, X_FIELD, Y_FIELD
from ..layers.crs import in_degrees, on_the_globe, space_of
from ..layers.source import Rows, Source
from ..parameters import CRS
from ..run import Run

SiteName = tuple[Optional[str], ...]

_LONGITUDES = ("longitude", "lon", "long", "lng", "site_longitude")
_LATITUDES = ("latitude", "lat", "site_latitude")
_SAME_SITE_METRES = 1000


@dataclass(frozen=True)
class Places:
    """``xy`` is ``None`` without coordinates. ``copied`` holds cells of ``table``, by field."""

    xy: np.ndarray | None
    crs: Any
    table: Source | None = None
    copied: dict[str, list[Any]] = field(default_factory=dict)


class RowLocator:
    """Reads each row's coordinates, from fields or from its geometry."""

    def __init__(self, run: Run, source: Source) -> None:
        self._source, self._run = source, run
        self.fields = [*run.fields(X_FIELD, source), *run.fields(Y_FIELD, source)]
        if run.given(X_FIELD) != run.given(Y_FIELD):
            raise InputError("Give both X_FIELD and Y_FIELD, or neither.")
        self.uses_geometry = source.is_spatial and not self.fields
        if not self.fields and not self.uses_geometry:
            self.fields = _named_coordinates(source.fields.names())
        self.crs = source.crs if self.uses_geometry else run.crs(CRS)
        if self.crs is None:
            raise InputError("CRS is not a known coordinate system; give one such as EPSG:4326.")
        rules = ValueRules(run.value_rules().missing_codes, negatives="values")
        self._readers = [
            NumberReader(f, rules, whole_column=partial(source.column, f)) for f in self.fields
        ]
        self._chunks = [np.empty((0, 2))]

    def add(self, chunk: Rows) -> None:
        if self.uses_geometry:
            self._chunks.append(chunk.xy)
        elif self.fields:
            self._chunks.append(
                np.column_stack([r.read(chunk.cells[r.name]) for r in self._readers])
            )

    def coordinates(self) -> np.ndarray | None:
        if not self.uses_geometry and not self.fields:
            self._run.note(
                [
                    "There are no coordinates, so the output is a table; for points, "
                    "give SITES, or X_FIELD and Y_FIELD."
                ]
            )
            return None
        return on_the_globe(np.vstack(self._chunks), self.crs)

    def places(self, annual: Annual, names: Sequence[SiteName]) -> Places:
        """Take each site-year's first location, and refuse a site that is in several places."""
        xy = self.coordinates()
        if xy is None:
            return Places(None, self.crs)
        rows = np.flatnonzero((annual.site_years >= 0) & ~np.isnan(xy[:, 0] + xy[:, 1]))
        owners = annual.site_years[rows]
        placed, first = np.unique(owners, return_index=True)
        found = np.full((len(names), 2), np.nan)
        found[placed] = xy[rows[first]]
        degrees = in_degrees(self.crs)
        scale = 111_000 if degrees else 1 if space_of(self.crs).unit == "m" else 0.3
        astray = np.abs(xy[rows] - found[owners]).max(axis=1, initial=0) * scale > _SAME_SITE_METRES
        if astray.any():
            name = " ".join(filter(None, names[owners[np.argmax(astray)]]))
            raise InputError(
                f"site '{name}' is over a kilometre from its first place in row "
                f"{rows[np.argmax(astray)] + 1}, so SITE_FIELDS does not tell the sites apart; "
                "add the other fields that name a site, or correct that row."
            )
        return Places(found, self.crs)


class TableLocator:
    """Looks sites up in SITES, where ``009`` matches ``9`` as spreadsheets make it."""

    fields: Sequence[str] = ()
    uses_geometry = False

    def __init__(self, run: Run, table: Source, site_fields: Sequence[str]) -> None:
        self._table = table
        keys, locator = table.find(site_fields, "named in SITE_FIELDS"), RowLocator(run, table)
        rows = table.read(table.fields.names(), run.task.worker(), locate=locator.uses_geometry)
        with table.blame():
            locator.add(rows)
            self._xy, self._crs = locator.coordinates(), locator.crs
        self._cells = {
            f: cells for f, cells in rows.cells.items() if f not in keys and f.lower() != "fid"
        }
        self._rows: dict[SiteName, int] = {}
        for row, name in enumerate(zip(*(rows.cells[key] for key in keys))):
            first = self._rows.setdefault(_key(name), row)
            if (
                first != row
                and any(_key(name))
                and any(c[first] != c[row] for c in self._cells.values())
            ):
                raise InputError(
                    f"Layer '{table.name}' lists one site in both row {first + 1} and row "
                    f"{row + 1}; keep one row for each site."
                )

    def add(self, chunk: Rows) -> None:
        """The measurements' rows hold nothing that is needed."""

    def places(self, annual: Annual, names: Sequence[SiteName]) -> Places:
        rows = [self._rows.get(_key(name), -1) for name in names]
        if max(rows) < 0:
            raise InputError(f"none of its sites is in layer '{self._table.name}'; check SITES.")
        xy = None if self._xy is None else np.vstack([self._xy, [np.nan, np.nan]])[rows]
        copied = {
            f: [cells[row] if row >= 0 else None for row in rows]
            for f, cells in self._cells.items()
        }
        return Places(xy, self._crs, self._table, copied)


def site_locator(run: Run, source: Source, site_fields: Sequence[str]) -> RowLocator | TableLocator:
    table = run.optional_source(SITES)
    return RowLocator(run, source) if table is None else TableLocator(run, table, site_fields)


def _key(name: Sequence[Any]) -> SiteName:
    return tuple(category_key(text) if (text := label(cell)) else None for cell in name)


def _named_coordinates(available: Sequence[str]) -> list[str]:
    found = [first_present(names, available) or "" for names in (_LONGITUDES, _LATITUDES)]
    return found if all(found) else []
