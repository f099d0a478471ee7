"""Read when each row was measured: from a field of dates, or from a year, a month and a day."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.errors import DataError
from ..values.categories import label
from ..values.coded import Coded
from ..values.dates import full_year, lowered, month_number
from ..values.months import are_days_without_a_year, are_dotted_months, undotted
from ..values.rules import parse_cell
from ..values.spelling import means_missing
from ..values.times import DateStyle, filled
from .layout import Layout


@dataclass(frozen=True)
class Dates:
    """Each row's first day, or NaT. A row that says only 2020-03 has a ``length`` of a month.

    ``length`` is the number of days that a row stands for, as a whole table has it.
    """

    days: np.ndarray
    length: int


def read_calendar(
    layout: Layout, columns: Mapping[str, Coded], style: DateStyle, measured: np.ndarray
) -> Dates:
    """``measured`` marks the rows with a value. Any other may have a date that does not exist."""
    if layout.month or layout.day:
        return _from_parts(layout, columns, measured)
    column = columns[layout.date]
    cells = _plain_months(layout.date, column)
    starts, stops = style.settled(layout.date, cells).spans(cells)
    for i in np.flatnonzero(np.isnan(starts) & filled(column.distinct))[:1]:
        raise DataError(
            f"{_cell_at(layout.date, column, i)}, which is not a date; correct it to a form such "
            "as 2020-12-31 or 2020-12, and check DATE_ORDER."
        )
    length = _common_length(layout.date, column, stops - starts)
    days = _as_days(starts)
    if length == 1 and _are_stamps_of_years(days[~np.isnat(days)]):
        return Dates(column.spread(days.astype("datetime64[Y]").astype(days.dtype)), 365)
    return Dates(column.spread(days), length)


def _plain_months(name: str, column: Coded) -> list[Any]:
    """Return the distinct cells, with 2020.10 as a month. Refuse days that look like months."""
    present = np.flatnonzero(filled(column.distinct))
    written = [column.distinct[i] for i in present]
    if written and are_days_without_a_year(written):
        raise DataError(
            f"{_cell_at(name, column, present[0])}, and its dates look like days without a year; "
            "write them like 2020-12-31, or if they are months, like 2020-12."
        )
    return undotted(name, column.distinct) if are_dotted_months(written) else list(column.distinct)


def _are_stamps_of_years(days: np.ndarray) -> bool:
    """A field of dates cannot hold a year alone, so yearly values get its first or last day."""
    days_of_year = {str(day)[-5:] for day in days}
    return len(np.unique(days)) > 1 and days_of_year in ({"01-01"}, {"12-31"})


def _common_length(name: str, column: Coded, lengths: np.ndarray) -> int:
    """Refuse a month among days: it is a slip, or a total that would be averaged as a day."""
    months = np.round(lengths / 30.4)
    known = np.flatnonzero(~np.isnan(months))
    if not len(known):
        return 1
    usual = known[np.argsort(months[known])[len(known) // 2]]
    for i in known[months[known] != months[usual]][:1]:
        raise DataError(
            f"{_cell_at(name, column, i)}, beside dates like '{label(column.distinct[usual])}'; "
            "give all rows a day, or all a month."
        )
    return int(lengths[usual])


def _from_parts(layout: Layout, columns: Mapping[str, Coded], measured: np.ndarray) -> Dates:
    """Without a month, the day counts from the start of the year."""
    parts = pd.DataFrame({"year": _years(layout.date, columns[layout.date]), "month": 1, "day": 1})
    if layout.month:
        parts["month"] = _months(layout.month, columns[layout.month])
    if layout.day:
        parts["day"] = _days(layout.day, columns[layout.day], 31 if layout.month else 366)
    month = (12 * (parts["year"] - 1970) + parts["month"] - 1).to_numpy(float)
    days = _first_day(month) + parts["day"].to_numpy(float) - 1
    # A table with 31 rows for every month has a 30th of February, with no value.
    impossible = days >= _first_day(month + (1 if layout.month else 12))
    for row in np.flatnonzero(impossible & measured)[:1]:
        raise DataError(
            f"field '{layout.day}' holds {parts['day'][row]:.0f} in row {row + 1}, but that "
            f"{'month' if layout.month else 'year'} has no such day; correct the date, or remove "
            "the row."
        )
    days[impossible] = np.nan
    return Dates(_as_days(days), 1 if layout.day else 30)


def _years(name: str, column: Coded) -> np.ndarray:
    advice = "with MONTH_FIELD or DAY_FIELD, DATE_FIELD must hold the year alone"
    numbers = [_whole_number(cell) for cell in column.distinct]
    years = [full_year(int(n)) if 0 <= n < 100 else n for n in numbers]
    return _checked(name, column, years, range(1700, datetime.MAXYEAR), f"a year; {advice}")


def _months(name: str, column: Coded) -> np.ndarray:
    named = [month_number(text) for text in lowered(column.distinct)]
    months = [month or _whole_number(cell) for month, cell in zip(named, column.distinct)]
    return _checked(name, column, months, range(1, 13), "a month; number the months from 1 to 12")


def _days(name: str, column: Coded, most: int) -> np.ndarray:
    days = [_whole_number(cell) for cell in column.distinct]
    what = f"a day; number the days from 1 to {most}"
    return _checked(name, column, days, range(1, most + 1), what)


def _whole_number(cell: Any) -> float:
    parsed = parse_cell(cell)
    return parsed.value if parsed and parsed.value % 1 == 0 else np.nan


def _checked(
    name: str, column: Coded, numbers: list[float], allowed: range, what: str
) -> np.ndarray:
    """Return each row's number, from those of the distinct cells. An empty cell gives NaN."""
    for i, (cell, number) in enumerate(zip(column.distinct, numbers)):
        if not (allowed.start <= number < allowed.stop or means_missing(label(cell) or "")):
            raise DataError(f"{_cell_at(name, column, i)}, which is not {what}.")
    return column.spread(np.array(numbers, dtype=float))


def _cell_at(name: str, column: Coded, i: int) -> str:
    return f"field '{name}' holds '{str(column.distinct[i])[:40]}' in row {column.first_rows[i]}"


def _first_day(months: np.ndarray) -> np.ndarray:
    """Count the days from 1970 to the start of each of these months since 1970."""
    whole = np.nan_to_num(months).astype(np.int64)
    days = whole.astype("datetime64[M]").astype("datetime64[D]").astype(float)
    return np.where(np.isnan(months), np.nan, days)


def _as_days(numbers: np.ndarray) -> np.ndarray:
    days = np.nan_to_num(numbers).astype(np.int64).astype("datetime64[D]")
    days[np.isnan(numbers)] = np.datetime64("NaT")
    return days
