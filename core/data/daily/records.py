"""Collect a table of daily or hourly measurements, long or wide, into a frame per pollutant."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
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
from ..values.dates import minutes_of
from ..values.numbers import NumberReader
from ..values.rules import ValueRules
from ..values.spelling import means_missing
from ..values.times import DateStyle
from . import epa
from .calendar import read_calendar
from .hours import find_times
from .keys import SiteName, read_keys
from .layout import MOST_POLLUTANTS, Layout

MOST_ROWS = 50_000_000


@dataclass(frozen=True)
class Series:
    """One pollutant: its rows of the table, their values, and which of those are non-detects.

    Where each field of values is a site, ``columns`` says which of them a value is from.
    """

    field: str
    name: str
    unit: str
    rows: np.ndarray
    values: np.ndarray
    nondetects: np.ndarray
    suspicion: InputError | None
    columns: np.ndarray | None = None


class DailyRecords:
    """Call :meth:`add` with each chunk of the table, then :meth:`finish`, then :meth:`series`.

    ``whole_column(field)`` must go through a field's cells again.
    """

    def __init__(
        self, layout: Layout, rules: ValueRules, whole_column: Callable[[str], Iterable[Any]]
    ) -> None:
        self.layout = layout
        self._rules = rules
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
        flags = cells[self.layout.flag] if self.layout.flag else ()
        invalid = {flag for flag in set(flags) if _flag_key(flag) not in self._valid}
        for name, reader in self._readers.items():
            own = cells[name]
            if invalid:
                own = [None if flag in invalid else cell for cell, flag in zip(own, flags)]
            values, marks = reader.decode(own)
            self._chunks[name].append((reader.tally(values), marks))

    def finish(self, style: DateStyle, year: int | None = None) -> None:
        """Set ``table``, with a row's site, date, month, minute, sampler and rank.

        A row that is not to be used has the site -1. Also set ``site_names``, and ``row_days``:
        how many days a row stands for.
        """
        layout = self.layout
        if not self._labels[layout.date].distinct:
            raise DataError("it is empty; at least one row of measurements is needed.")
        self._values = {n: tuple(map(np.concatenate, zip(*c))) for n, c in self._chunks.items()}
        self._chunks = {}
        self._check_flags()
        calendar = read_calendar(layout, self._labels, style, self._measured())
        dates = calendar.days
        self.row_days = calendar.length
        self.table = table = pd.DataFrame({"date": dates.astype(np.int64)})
        table["site"], self.site_names = self._sites()
        extras = {name: self._labels[field] for name, field in layout.extras.items()}
        table["rank"] = epa.preferences(extras, len(table))
        table["sampler"] = extras[epa.SAMPLER].codes if epa.SAMPLER in extras else np.int8(0)
        if extras.keys() - {epa.SAMPLER}:
            self.notes += epa.notes(table["rank"].to_numpy())
        table["minute"] = self._minutes()

        gaps = {"a site": table["site"].to_numpy() < 0, "a date": np.isnat(dates)}
        for what, rows in gaps.items():
            if rows.any():
                self.notes.append(f"Left out {counted(int(rows.sum()), 'row')} without {what}.")
        usable = ~(gaps["a site"] | gaps["a date"])
        table["month"] = dates.astype("datetime64[M]").astype(np.int32)
        years = table["month"].to_numpy() // 12 + 1970
        if year is not None:
            if year not in (present := np.unique(years[usable]).tolist()):
                raise DataError(f"no row is from YEAR {year}; its years are {listed(present)}.")
            usable &= years == year
        if not usable.any():
            raise DataError("no row has both a site and a date; check SITE_FIELDS and DATE_FIELD.")
        table.loc[~usable, "site"] = -1

    def _measured(self) -> np.ndarray:
        """Mark the rows that have some value."""
        found = np.zeros(len(self._labels[self.layout.date].codes), dtype=bool)
        for values, _ in self._values.values():
            found |= ~np.isnan(values) & ~np.isin(values, self._rules.missing_codes)
        return found

    def _keys(self, field: str) -> tuple[list[str], np.ndarray]:
        layout = self.layout
        when = (layout.date, layout.month, layout.day)
        context = {name for name in (*layout.sites, *when, layout.pollutant) if name} - {field}

        def occasions() -> np.ndarray:
            return _group_numbers({name: self._labels[name].codes for name in context})

        return read_keys(self._labels[field], occasions, self._values[layout.values[0]][0])

    def _sites(self) -> tuple[np.ndarray, list[SiteName]]:
        if not self.layout.sites:
            return np.zeros(len(self.table), dtype=int), [(name,) for name in self.layout.values]
        names, codes = zip(*map(self._keys, self.layout.sites))
        sites = _group_numbers(dict(enumerate(codes)))
        firsts = pd.Series(sites).drop_duplicates().sort_values().index
        found = [
            tuple(n[c[row]] if c[row] >= 0 else None for n, c in zip(names, codes))
            for row in firsts
        ]
        return np.where(np.all([c < 0 for c in codes], axis=0), -1, sites), found

    def _minutes(self) -> np.ndarray:
        """Take the time of day from the dates, or else from a field of its own."""
        column, self._time_field = self._labels[self.layout.date], None
        minutes = minutes_of(column.distinct)
        others = {name: self._labels[name] for name in (*self.layout.others, *self.layout.pooled)}
        if others and len(np.unique(minutes[~np.isnan(minutes)])) < 4:
            pollutant = self._labels[self.layout.pollutant].codes if self.layout.pollutant else 0
            days = _group_numbers(self.table[["site", "date", "sampler"]].assign(what=pollutant))
            if found := find_times(others, days):
                self._time_field = found[0]
                return found[1].astype(np.float32)
        return column.spread(minutes.astype(np.float32))

    def _check_flags(self) -> None:
        if not (field := self.layout.flag):
            return
        flags = self._labels[field]
        valid = flags.spread([_flag_key(flag) in self._valid for flag in flags.distinct])
        if not valid.any():
            raise DataError(
                f"field '{field}', the FLAG_FIELD, holds "
                f"{listed(label(flag) or 'empty' for flag in flags.distinct)}; list those that "
                "mark a valid row in VALID_FLAGS."
            )
        self.notes.append(
            f"Left out {counted(int((~valid).sum()), 'row')} by their flag in '{field}'."
        )

    def factors(self, field: str) -> list[Factor]:
        """Return how the fields that the user did not name sort the rows of a field of values."""
        owners = self.layout.owners
        if not self.layout.sites:
            return [factor for factor in self._factors if factor.name not in owners]
        return [factor for factor in self._factors if owners.get(factor.name, field) == field]

    @cached_property
    def _factors(self) -> list[Factor]:
        names = [name for name in self.layout.others if name != self._time_field]
        found = (factor for name in names for factor in factors_of(name, self._labels[name]))
        return [factor for factor in found if not factor.derived]

    def pooled(self) -> dict[str, np.ndarray]:
        return {name: self._labels[name].codes for name in self.layout.pooled}

    def series(self) -> list[Series]:
        table = self.table
        wanted = np.flatnonzero((table["site"] >= 0) & (table["rank"] != epa.UNUSABLE))
        pollutants = self._pollutants(wanted)
        found = read_each(
            partial(self._series, field, name or field, rows)
            for name, rows in pollutants
            for field in self.layout.values
        )
        if self.layout.sites:
            return found
        count = len(self.layout.values)
        return [
            _across_sites(name or "value", found[i * count : (i + 1) * count])
            for i, (name, _) in enumerate(pollutants)
        ]

    def _series(self, field: str, name: str, rows: np.ndarray) -> Series:
        values, marks = (column[rows] for column in self._values[field])
        reader = NumberReader(name, self._rules, measured=True, patient=True)
        values = reader.interpret(values, marks, rows + 1)
        self.notes += reader.notes()
        unit = self._unit(name, rows[~np.isnan(values)])
        return Series(field, name, unit, rows, values, marks > 0, reader.suspicion)

    def _unit(self, pollutant: str, rows: np.ndarray) -> str:
        field = self.layout.units or self._unit_field()
        if field is None:
            return ""
        column = self._labels[field]
        texts = (label(column.distinct[code]) for code in np.unique(column.codes[rows]))
        used = {unit_key(text): text for text in texts if text and not means_missing(text)}
        if len(used) > 1 and field not in self.layout.pooled and self.layout.units:
            raise DataError(
                f"'{pollutant}' comes in different units ({listed(used.values())}), as field "
                f"'{field}' shows; convert the values to one of them, or filter the others out."
            )
        return next(iter(used.values())) if len(used) == 1 else ""

    def _unit_field(self) -> str | None:
        """Find the one field whose cells are units, if it cannot be another value's."""
        found = [
            name
            for name in self.layout.others
            if name not in self.layout.owners
            and are_units(list(filter(None, map(label, self._labels[name].distinct[:99]))))
        ]
        one_quantity = len(self.layout.values) == 1 or not self.layout.sites
        return found[0] if len(found) == 1 and one_quantity else None

    def _pollutants(self, rows: np.ndarray) -> Sequence[tuple[str | None, np.ndarray]]:
        """Part the rows of a long table by pollutant. Those of a wide one have no name."""
        if not self.layout.pollutant:
            return [(None, rows)]
        if len(self._labels[self.layout.pollutant].distinct) > 10 * MOST_POLLUTANTS:
            names, codes = self._labels[self.layout.pollutant].distinct, rows
        else:
            names, codes = self._keys(self.layout.pollutant)
        if not 1 <= len(names) <= MOST_POLLUTANTS:
            raise DataError(
                f"field '{self.layout.pollutant}' names {len(names):,} pollutants, but from 1 to "
                f"{MOST_POLLUTANTS:,} are possible; check POLLUTANT_FIELD."
            )
        parts = pd.Series(rows).groupby(codes[rows]).indices
        if unnamed := len(parts.get(-1, ())):
            self.notes.append(f"Left out {counted(unnamed, 'row')} without a pollutant.")
        return [(name, rows[parts.get(code, rows[:0])]) for code, name in enumerate(names)]


def _across_sites(name: str, sites: Sequence[Series]) -> Series:
    """Join the series of fields that are a site each."""
    return replace(
        sites[0],
        name=name,
        rows=np.concatenate([site.rows for site in sites]),
        values=np.concatenate([site.values for site in sites]),
        nondetects=np.concatenate([site.nondetects for site in sites]),
        suspicion=next((site.suspicion for site in sites if site.suspicion), None),
        columns=np.repeat(np.arange(len(sites)), len(sites[0].rows)),
    )


def _group_numbers(columns: Any) -> np.ndarray:
    frame = pd.DataFrame(columns)
    return frame.groupby(list(frame)).ngroup().to_numpy()


def _flag_key(flag: Any) -> str:
    text = label(flag) or ""
    return "" if text.lower() in ("empty", "null") else category_key(text)
