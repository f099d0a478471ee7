"""Collect a table of daily measurements, long or wide, into compact arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError, counted, listed
from ..names import first_present, folded
from ..table import row_groups
from ..values.dates import read_dates
from ..values.numbers import NumberReader, ValueRules
from . import epa
from .coding import Coded

MOST_ROWS = 50_000_000
MOST_POLLUTANTS = 1000
_UNIT_FIELDS = ("Units of Measure", "units", "unit", "uom")
_POLLUTANT_FIELDS = (
    "Parameter Name",
    "Parameter Code",
    "pollutant",
    "parameter",
    "species",
    "analyte",
    "variable",
    "param",
    "component",
    "compound",
    "chemical",
    "element",
    "measure",
)
_UNIT_SPELLINGS = str.maketrans({"μ": "u", "³": "3", "^": None, " ": None})


@dataclass(frozen=True)
class Layout:
    """Which fields say what. ``extras`` maps EPA's column names to the table's own."""

    sites: Sequence[str]
    date: str
    values: Sequence[str]
    pollutant: str | None
    units: str | None
    extras: Mapping[str, str]
    unused_pollutant: str | None

    @classmethod
    def of(
        cls,
        available: Sequence[str],
        sites: Sequence[str],
        date: str,
        values: Sequence[str],
        pollutant: str | None = None,
        units: str | None = None,
    ) -> Layout:
        """Complete the user's choices with the fields that can be told by their names."""

        if pollutant and len(values) > 1:
            raise InputError("With a POLLUTANT_FIELD, VALUE_FIELDS must name one field only.")
        extras = {
            name: field
            for name in epa.COLUMNS
            if (field := first_present(epa.spellings(name), available))
        }
        unused = None if pollutant else first_present(_POLLUTANT_FIELDS, available)
        unused = None if unused in (*sites, *values) else unused
        units = units or first_present(_UNIT_FIELDS, available)
        return cls(sites, date, values, pollutant, units, extras, unused)

    @property
    def labels(self) -> list[str]:
        optional = [self.pollutant, self.units, self.unused_pollutant, *self.extras.values()]
        return list(dict.fromkeys([*self.sites, self.date, *filter(None, optional)]))


@dataclass(frozen=True)
class Series:
    """One pollutant's usable measurements, and the table's rows that they come from."""

    name: str
    unit: str
    rows: np.ndarray
    values: np.ndarray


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
        self._values: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {
            n: [] for n in layout.values
        }
        self.notes: list[str] = []

    def add(self, cells: Mapping[str, Sequence[Any]]) -> None:
        for name, column in self._labels.items():
            column.add(cells[name])
        for name, reader in self._readers.items():
            values, below_limit = reader.decode(cells[name])
            self._values[name].append((reader.tally(values), below_limit))

    def finish(self, date_order: str = "auto", year: int | None = None) -> None:
        """Set ``dates``, ``sites``, ``site_names``, ``samplers``, ``ranks`` and ``usable``."""
        layout, labels = self._layout, self._labels
        column = labels[layout.date]
        self.dates = column.spread(
            read_dates(layout.date, column.distinct, column.first_rows, date_order)
        )
        if not len(self.dates):
            raise InputError("it is empty; at least one row of measurements is needed.")
        self._check_one_pollutant()
        names, codes = zip(*(labels[field].names() for field in layout.sites))
        first, self.sites = row_groups(np.column_stack(codes))
        self.site_names = [
            tuple(n[c[row]] if c[row] >= 0 else None for n, c in zip(names, codes)) for row in first
        ]
        extras = {name: labels[field] for name, field in layout.extras.items()}
        self.ranks = epa.preferences(extras, len(self.dates))
        self.samplers = (
            extras[epa.SAMPLER].names()[1] + 1
            if epa.SAMPLER in extras
            else np.zeros_like(self.ranks)
        )
        if epa.EVENT in extras or epa.DURATION in extras:
            self.notes += epa.notes(self.ranks)

        gaps = {"a site": np.all([c < 0 for c in codes], axis=0), "a date": np.isnat(self.dates)}
        self.notes += [
            f"Left out {counted(int(m.sum()), 'row')} without {what}."
            for what, m in gaps.items()
            if m.any()
        ]
        self.usable = ~(gaps["a site"] | gaps["a date"])
        if year is not None:
            years = self.dates.astype("datetime64[Y]").astype(np.int64) + 1970
            present = np.unique(years[self.usable]).tolist()
            if year not in present:
                raise InputError(f"no row is from YEAR {year}; its years are {listed(present)}.")
            self.usable &= years == year
        if not self.usable.any():
            raise InputError("no row has both a site and a date; check SITE_FIELDS and DATE_FIELD.")

    def _check_one_pollutant(self) -> None:
        field = self._layout.unused_pollutant
        if field and len(names := self._labels[field].names()[0]) > 1:
            raise InputError(
                f"field '{field}' names several pollutants ({listed(names, 3)}), which would be "
                f"averaged together; set POLLUTANT_FIELD to '{field}'."
            )

    def series(self) -> Iterator[Series]:
        layout = self._layout
        units = self._labels[layout.units].names() if layout.units else None
        wanted = np.flatnonzero(self.usable & (self.ranks != epa.UNUSABLE))
        for field in layout.values:
            values, below_limit = map(np.concatenate, zip(*self._values.pop(field)))
            for name, rows in self._pollutants(field, wanted):
                reader = NumberReader(name, self._rules, measured=True)
                numbers = reader.interpret(values[rows], below_limit[rows])
                self.notes += reader.notes()
                rows, numbers = rows[~np.isnan(numbers)], numbers[~np.isnan(numbers)]
                yield Series(
                    name, _one_unit(name, units[0], units[1][rows]) if units else "", rows, numbers
                )

    def _pollutants(self, field: str, rows: np.ndarray) -> Iterable[tuple[str, np.ndarray]]:
        if not self._layout.pollutant:
            return [(field, rows)]
        names, codes = self._labels[self._layout.pollutant].names()
        if not 1 <= len(names) <= MOST_POLLUTANTS:
            raise InputError(
                f"field '{self._layout.pollutant}' names {len(names):,} pollutants, but from 1 to "
                f"{MOST_POLLUTANTS:,} are possible; check POLLUTANT_FIELD."
            )
        rows = rows[np.argsort(codes[rows], kind="stable")]
        unnamed, *parts = np.split(rows, np.searchsorted(codes[rows], np.arange(len(names))))
        if len(unnamed):
            self.notes.append(f"Left out {counted(len(unnamed), 'row')} without a pollutant.")
        return zip(names, parts)


def _one_unit(pollutant: str, names: Sequence[str], codes: np.ndarray) -> str:
    used = {
        folded(names[c]).translate(_UNIT_SPELLINGS): names[c] for c in np.unique(codes) if c >= 0
    }
    if len(used) > 1:
        raise InputError(
            f"'{pollutant}' comes in different units ({listed(used.values())}); convert the values "
            "to one of them, or filter the others out."
        )
    return next(iter(used.values()), "")
