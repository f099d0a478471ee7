"""Collect a table of daily or hourly measurements, long or wide, into a frame per pollutant."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.errors import DataError, InputError, counted, listed
from ..pooling.factors import Factor, factors_of
from ..pooling.hints import are_units, unit_key
from ..values.categories import category_key, label
from ..values.coded import Coded
from ..values.codes import read_each
from ..values.dates import DAY_ZERO, minutes_of, read_dates
from ..values.numbers import NumberReader
from ..values.rules import ValueRules
from ..values.spelling import means_missing
from . import epa
from .hours import find_times
from .keys import SiteName, read_keys
from .layout import Layout

MOST_ROWS = 50_000_000
MOST_POLLUTANTS = 1000


@dataclass(frozen=True)
class Series:
    """One pollutant: its rows of the table, their values, and which of those are non-detects."""

    field: str
    name: str
    unit: str
    rows: np.ndarray
    values: np.ndarray
    nondetects: np.ndarray
    suspicion: InputError | None


class DailyRecords:
    """Call :meth:`add` with each chunk of the table, then :meth:`finish`, then :meth:`series`.

    ``whole_column(field)`` must go through a field's cells again.
    """

    def __init__(
        self, layout: Layout, rules: ValueRules, whole_column: Callable[[str], Iterable[Any]]
    ) -> None:
        self._layout, self._rules = layout, rules
        self._labels = {name: Coded() for name in layout.labels}
        self._readers = {
            name: NumberReader(name, rules, whole_column=partial(whole_column, name))
            for name in layout.values
        }
        self._chunks: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {
            n: [] for n in layout.values
        }
        self._valid = {_flag_key(flag) for flag in layout.valid_flags}
        self.notes: list[str] = []

    def add(self, cells: Mapping[str, Sequence[Any]]) -> None:
        for name, column in self._labels.items():
            column.add(cells[name])
        flags = cells[self._layout.flag] if self._layout.flag else ()
        invalid = {flag for flag in set(flags) if _flag_key(flag) not in self._valid}
        for name, reader in self._readers.items():
            own = cells[name]
            if invalid:
                own = [None if flag in invalid else cell for cell, flag in zip(own, flags)]
            values, marks = reader.decode(own)
            self._chunks[name].append((reader.tally(values), marks))

    def finish(
        self, date_order: str = "auto", year: int | None = None, day_zero: Any = DAY_ZERO
    ) -> None:
        """Set ``table``, with a row's site, date, minute, sampler and rank, and ``site_names``.

        A row that is not to be used has the site -1.
        """
        layout, column = self._layout, self._labels[self._layout.date]
        if not column.distinct:
            raise DataError("it is empty; at least one row of measurements is needed.")
        self._values = {n: tuple(map(np.concatenate, zip(*c))) for n, c in self._chunks.items()}
        self._chunks = {}
        self._check_flags()
        self._check_one_pollutant()
        dates = read_dates(layout.date, column.distinct, column.first_rows, date_order, day_zero)
        self.table = table = pd.DataFrame({"date": column.spread(dates.astype(np.int64))})
        table["site"], self.site_names = self._sites()
        extras = {name: self._labels[field] for name, field in layout.extras.items()}
        table["rank"] = epa.preferences(extras, len(table))
        table["sampler"] = extras[epa.SAMPLER].codes if epa.SAMPLER in extras else np.int8(0)
        if extras.keys() - {epa.SAMPLER}:
            self.notes += epa.notes(table["rank"].to_numpy())
        table["minute"] = self._minutes()

        gaps = {"a site": table["site"].to_numpy() < 0, "a date": column.spread(np.isnat(dates))}
        for what, rows in gaps.items():
            if rows.any():
                self.notes.append(f"Left out {counted(int(rows.sum()), 'row')} without {what}.")
        usable = ~(gaps["a site"] | gaps["a date"])
        years = column.spread(dates.astype("datetime64[Y]").astype(np.int32) + 1970)
        table["month"] = column.spread(dates.astype("datetime64[M]").astype(np.int32))
        if year is not None:
            if year not in (present := np.unique(years[usable]).tolist()):
                raise DataError(f"no row is from YEAR {year}; its years are {listed(present)}.")
            usable &= years == year
        if not usable.any():
            raise DataError("no row has both a site and a date; check SITE_FIELDS and DATE_FIELD.")
        table.loc[~usable, "site"] = -1

    def _keys(self, field: str) -> tuple[list[str], np.ndarray]:
        layout = self._layout
        context = {*layout.sites, layout.date, layout.pollutant or layout.date} - {field}

        def occasions() -> np.ndarray:
            return _group_numbers({name: self._labels[name].codes for name in context})

        return read_keys(self._labels[field], occasions, self._values[layout.values[0]][0])

    def _sites(self) -> tuple[np.ndarray, list[SiteName]]:
        names, codes = zip(*map(self._keys, self._layout.sites))
        sites = _group_numbers(dict(enumerate(codes)))
        firsts = pd.Series(sites).drop_duplicates().sort_values().index
        found = [
            tuple(n[c[row]] if c[row] >= 0 else None for n, c in zip(names, codes))
            for row in firsts
        ]
        return np.where(np.all([c < 0 for c in codes], axis=0), -1, sites), found

    def _minutes(self) -> np.ndarray:
        """Take the time of day from the dates, or else from a field of its own."""
        column, self._time_field = self._labels[self._layout.date], None
        minutes = minutes_of(column.distinct)
        others = {name: self._labels[name] for name in (*self._layout.others, *self._layout.pooled)}
        if others and len(np.unique(minutes[~np.isnan(minutes)])) < 4:
            pollutant = self._labels[self._layout.pollutant].codes if self._layout.pollutant else 0
            days = _group_numbers(self.table[["site", "date", "sampler"]].assign(what=pollutant))
            if found := find_times(others, days):
                self._time_field = found[0]
                return found[1].astype(np.float32)
        return column.spread(minutes.astype(np.float32))

    def _check_flags(self) -> None:
        if not (field := self._layout.flag):
            return
        flags = self._labels[field]
        valid = flags.spread([_flag_key(flag) in self._valid for flag in flags.distinct])
        if not valid.any():
            raise DataError(
                f"field '{field}', the FLAG_FIELD, holds "
                f"{listed(label(flag) or 'empty' for flag in flags.distinct)}; list those that "
                "mark a valid row in VALID_FLAGS."
            )
        self.notes.append(f"Left out {counted(int((~valid).sum()), 'row')} by their '{field}'.")

    def _check_one_pollutant(self) -> None:
        field = self._layout.unused_pollutant
        if field and len(names := self._keys(field)[0]) > 1:
            raise DataError(
                f"field '{field}' names several pollutants ({listed(names, 3)}), which would be "
                f"averaged together; set POLLUTANT_FIELD to '{field}', or if they do belong "
                f"together, set POOL_FIELDS={field}."
            )

    def factors(self, field: str) -> list[Factor]:
        """Return how the fields that the user did not name sort the rows of a field of values."""
        return [f for f in self._factors if self._layout.owners.get(f.name, field) == field]

    @cached_property
    def _factors(self) -> list[Factor]:
        names = [name for name in self._layout.others if name != self._time_field]
        found = (factor for name in names for factor in factors_of(name, self._labels[name]))
        return [factor for factor in found if not factor.derived]

    def pooled(self) -> dict[str, np.ndarray]:
        return {name: self._labels[name].codes for name in self._layout.pooled}

    def series(self) -> list[Series]:
        table = self.table
        wanted = np.flatnonzero((table["site"] >= 0) & (table["rank"] != epa.UNUSABLE))
        return read_each(
            partial(self._series, field, name, rows)
            for field in self._layout.values
            for name, rows in self._pollutants(field, wanted)
        )

    def _series(self, field: str, name: str, rows: np.ndarray) -> Series:
        values, marks = (column[rows] for column in self._values[field])
        reader = NumberReader(name, self._rules, measured=True, patient=True)
        values = reader.interpret(values, marks, rows + 1)
        self.notes += reader.notes()
        unit = self._unit(name, rows[~np.isnan(values)])
        return Series(field, name, unit, rows, values, marks > 0, reader.suspicion)

    def _unit(self, pollutant: str, rows: np.ndarray) -> str:
        field = self._layout.units or self._unit_field()
        if field is None:
            return ""
        column = self._labels[field]
        texts = (label(column.distinct[code]) for code in np.unique(column.codes[rows]))
        used = {unit_key(text): text for text in texts if text and not means_missing(text)}
        if len(used) > 1 and field not in self._layout.pooled and self._layout.units:
            raise DataError(
                f"'{pollutant}' comes in different units ({listed(used.values())}), as field "
                f"'{field}' shows; convert the values to one of them, or filter the others out."
            )
        return next(iter(used.values())) if len(used) == 1 else ""

    def _unit_field(self) -> str | None:
        """Find the one field whose cells are units, if it cannot be another value's."""
        found = [
            name
            for name in self._layout.others
            if name not in self._layout.owners
            and are_units(list(filter(None, map(label, self._labels[name].distinct[:99]))))
        ]
        return found[0] if len(found) == len(self._layout.values) == 1 else None

    def _pollutants(self, field: str, rows: np.ndarray) -> Iterable[tuple[str, np.ndarray]]:
        if not self._layout.pollutant:
            return [(field, rows)]
        if len(self._labels[self._layout.pollutant].distinct) > 10 * MOST_POLLUTANTS:
            names, codes = self._labels[self._layout.pollutant].distinct, rows
        else:
            names, codes = self._keys(self._layout.pollutant)
        if not 1 <= len(names) <= MOST_POLLUTANTS:
            raise DataError(
                f"field '{self._layout.pollutant}' names {len(names):,} pollutants, but from 1 to "
                f"{MOST_POLLUTANTS:,} are possible; check POLLUTANT_FIELD."
            )
        parts = pd.Series(rows).groupby(codes[rows]).indices
        if unnamed := len(parts.get(-1, ())):
            self.notes.append(f"Left out {counted(unnamed, 'row')} without a pollutant.")
        return [(name, rows[parts.get(code, rows[:0])]) for code, name in enumerate(names)]


def _group_numbers(columns: Any) -> np.ndarray:
    frame = pd.DataFrame(columns)
    return frame.groupby(list(frame)).ngroup().to_numpy()


def _flag_key(flag: Any) -> str:
    text = label(flag) or ""
    return "" if text.lower() in ("empty", "null") else category_key(text)
