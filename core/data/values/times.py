"""Read cells that say when: years, quarters, months, dates, numbers or names of periods."""

from __future__ import annotations

import datetime
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...runtime.errors import DataError
from ..names import find_whole_name
from ..table import UNSEEN, Feature, Table
from ..timeline import Timeline
from .categories import encode, label, learn_levels
from .coded import Coded
from .dates import DAY_ZERO, MONTHS, day_of, lowered, needs_order, order_of
from .months import SHORT_YEAR, are_days_without_a_year, are_dotted_months, undotted, year_of
from .rules import ValueRules
from .spelling import means_missing, read_number

MOST_PERIODS = 10_000
_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)"
_QUARTER, _MONTH = r"(?P<quarter>[1-4])", r"(?P<month>0?[1-9]|1[0-2])"
_NAME = rf"(?P<name>{'|'.join(MONTHS)})[a-z]*\.?"
_WHOLE_MONTHS = [
    re.compile(form)
    for form in (
        rf"{_YEAR}(?:[.,]0+)?",
        rf"{_YEAR}[-/_ .]?q{_QUARTER}",
        rf"q{_QUARTER}[-/_ .]?{_YEAR}",
        rf"{_YEAR}(?:[-/_ ]m?|m){_MONTH}",
        rf"{_YEAR}(?P<month>0[1-9]|1[0-2])",
        rf"{_MONTH}[-/.]{_YEAR}",
        rf"{_NAME},?[-/_ ]?{_YEAR}",
        rf"{_YEAR}[-/_ ]?{_NAME}",
        SHORT_YEAR.pattern,
    )
]
_TWO_YEARS = re.compile(r"(\d{4})[-/](\d\d)")  # Such as the winter 2009-10.
_LASTING = re.compile(r"(to )?(present|date|now|today)|current|ongoing|open|[9/.-]{4,}")
_UNKNOWN = re.compile(r"[0/.-]+|unknown")
_CODE = re.compile(r"-9+(\.9+)?|-9{2,}8|9{2,}")  # Customary for "no data".
_FIRST_YEAR, _LAST_YEAR = 1800, 2089  # Of anybody's history.
# Where spreadsheets and databases put an empty date, and one that has not come yet.
_EMPTY_YEARS = (1, 1753, 1800, 1899, 9999)
_LASTING_YEARS = (2090, 2222, 4712, 7777, 8888)
_NEW_YEAR_1900 = -25_567
_EPOCH = datetime.date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class DateStyle:
    """DATE_ORDER, the day from which the file's spreadsheet counts, and the MISSING_CODES."""

    order: str = "auto"
    day_zero: datetime.date = DAY_ZERO
    rules: ValueRules = field(default_factory=ValueRules)

    @classmethod
    def of(cls, rules: ValueRules, day_zero: datetime.date = DAY_ZERO) -> DateStyle:
        return cls(rules.date_order, day_zero, rules)

    def without_codes(self, cells: Sequence[Any]) -> list[Any]:
        """Empty the cells that MISSING_CODES lists, and those that say infinity."""
        return [None if self.rules.means_missing(c) or _is_infinite(c) else c for c in cells]

    def settled(self, name: str, cells: Iterable[Any]) -> DateStyle:
        """Find the order of day and month from all of a field's cells."""
        if self.order != "auto":
            return self
        return replace(self, order=order_of(name, lowered(list(dict.fromkeys(cells)))))

    def spans(self, cells: Sequence[Any]) -> np.ndarray:
        """Return (2, cells): the first day of each, and the day after its last; NaN if no date."""
        return np.array([self._span(text) for text in lowered(cells)]).reshape(-1, 2).T

    def _span(self, text: str) -> tuple[float, float]:
        for match in filter(None, (form.fullmatch(text) for form in _WHOLE_MONTHS)):
            parts, month, length = match.groupdict(), 0, 12
            if "quarter" in parts:
                month, length = 3 * int(parts["quarter"]) - 3, 3
            elif len(parts) > 1:
                name = parts.get("name")
                month, length = MONTHS.index(name) if name else int(parts["month"]) - 1, 1
            year = int(parts["year"]) if "year" in parts else year_of(parts["short_year"])
            first = 12 * (year - 1970) + month
            start, stop = first_days(np.array([first, first + length]))
            return start, stop
        try:
            day = day_of(text, self.order, self.day_zero).toordinal() - _EPOCH
        except ValueError:
            return np.nan, np.nan
        return float(day), day + 1.0


def _is_infinite(cell: Any) -> bool:
    return (label(cell) or "").lower().lstrip("+-") in ("inf", "infinity", "∞")


def first_days(months: np.ndarray) -> np.ndarray:
    """Return the day on which each month begins. Both are counted from 1970."""
    return months.astype(np.int64).astype("datetime64[M]").astype("datetime64[D]").astype(float)


def months_of(days: np.ndarray) -> np.ndarray:
    """Return the month of each day. Both are counted from 1970."""
    return days.astype(np.int64).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def day_label(day: float) -> str:
    return str(np.datetime64(int(day), "D"))


def period_label(month: int, length: int) -> str:
    """Name the year, quarter or month that begins so many months after January 1970."""
    year, month = 1970 + month // 12, month % 12
    return {12: f"{year}", 3: f"{year}-Q{month // 3 + 1}", 1: f"{year}-{month + 1:02}"}[length]


def filled(cells: Sequence[Any]) -> np.ndarray:
    return np.array([not means_missing(label(cell) or "") for cell in cells], dtype=bool)


def with_time(
    covariates: Table, measured: Sequence[str], name: str, cells: Sequence[Any], style: DateStyle
) -> Table:
    """Add the TIME_FIELD of a fit, as a feature whose timeline has the periods found in it."""
    if find_whole_name(name, [*covariates.names, *measured]) is not None:
        raise DataError(
            f"field '{name}' is the TIME_FIELD, and each period already gets its own mean; take "
            "it out of the covariates and measurements."
        )
    column = Coded(cells)
    known = style.without_codes(column.distinct)
    _refuse_codes(name, known, column.first_rows)
    written = [cell for cell, kept in zip(known, filled(known)) if kept]
    if are_dotted_months(written):
        known = undotted(name, known)
    cells = [known[code] for code in column.codes.tolist()]
    column = Coded(cells)
    style = style.settled(name, column.distinct)
    timeline = _timeline(name, column, style)
    if len(timeline) > MOST_PERIODS:
        raise DataError(
            f"field '{name}', the TIME_FIELD, has {len(timeline):,} periods and the limit is "
            f"{MOST_PERIODS:,}; average them with 'Annual averages' first."
        )
    times = TimeReader(name, timeline, style).read(cells)
    timed = ~np.isnan(times)
    times[timed] = timeline.centres[timeline.nearest(times[timed])]
    return covariates.beside(Table.of([(Feature(name, timeline=timeline), times)], len(cells)))


def _refuse_codes(name: str, cells: Sequence[Any], rows: Sequence[int]) -> None:
    """Stop at a number that would become a period, though it stands for none."""
    numbers = _numbers(cells)
    years = np.array([bool(re.fullmatch(_YEAR, f"{number:g}")) for number in numbers])
    mostly_years = years.sum() > np.isfinite(numbers).sum() / 2
    for i in np.flatnonzero(np.isfinite(numbers)).tolist():
        text = f"{numbers[i]:.10g}"
        if not (_CODE.fullmatch(text) or (mostly_years and numbers[i] <= 0)):
            continue
        # In a run of numbers, such as days before an event, -99 is one like the others.
        others = np.delete(numbers, i)
        if not (np.abs(others - numbers[i]) < abs(numbers[i]) / 2).any():
            raise DataError(
                f"field '{name}', the TIME_FIELD, holds {text} in row {rows[i]}, which looks like "
                f"a code for no data; set MISSING_CODES={text}, or correct it."
            )


def _timeline(name: str, column: Coded, style: DateStyle) -> Timeline:
    present = filled(column.distinct)
    if not present.any():
        raise DataError(f"field '{name}', the TIME_FIELD, is empty; fill it or leave it out.")
    (starts, stops), numbers = style.spans(column.distinct), _numbers(column.distinct)
    dated, numeric = ~np.isnan(starts), ~np.isnan(numbers)
    written = [cell for cell, kept in zip(column.distinct, present) if kept]
    labels = learn_levels(column.distinct)
    named = Timeline("names", labels, *[tuple(map(float, range(len(labels))))] * 2)
    if are_days_without_a_year(written):
        return named
    # Among years, a slip such as 19933 must be refused, and not turn them into plain numbers.
    if numeric[present].all() and column.spread(dated).sum() < 0.9 * column.spread(present).sum():
        values = np.unique(numbers[present]).tolist()
        if len(values) < len(labels):  # Such as the rounds 1.1 and 1.10.
            return named
        return Timeline("numbers", tuple(f"{v:.10g}" for v in values), *[tuple(values)] * 2)
    winters = (_TWO_YEARS.fullmatch(text) for text in np.array(lowered(column.distinct))[present])
    if dated.sum() > present.sum() / 2 and not all(
        m and (int(m[1]) + 1) % 100 == int(m[2]) for m in winters
    ):
        spans = np.unique(np.column_stack([starts, stops])[dated], axis=0)
        return dated_periods(f"field '{name}', the TIME_FIELD,", spans)
    return named


def _numbers(cells: Sequence[Any]) -> np.ndarray:
    parsed = (read_number(label(cell) or "") for cell in cells)
    return np.array([number.value if number else np.nan for number in parsed])


def dated_periods(owner: str, spans: np.ndarray) -> Timeline:
    """Return the periods that some distinct (start, stop) days of an ``owner`` stand for."""
    starts, stops = spans.T
    lengths = months_of(stops) - months_of(starts)
    lengths[stops - starts == 1] = 0
    if np.ptp(lengths):
        raise DataError(
            f"{owner} mixes years, quarters, months or dates; write all periods one way."
        )
    if length := int(lengths[0]) or _months_meant(starts):
        first = months_of(starts) // length * length
        labels = tuple(period_label(month, length) for month in first.tolist())
        starts, stops = first_days(first), first_days(first + length)
    else:
        # A date stands for the days around it, up to half the usual interval to either side.
        labels, gaps = tuple(map(day_label, starts)), np.diff(starts)
        usual = float(np.median(gaps)) if len(gaps) else 1.0
        reach = np.where(gaps <= 1.5 * usual, gaps, usual) / 2
        starts, stops = (
            starts + 0.5 - np.r_[usual / 2, reach],
            starts + 0.5 + np.r_[reach, usual / 2],
        )
    return Timeline("dates", labels, tuple(starts.tolist()), tuple(stops.tolist()))


def _months_meant(days: np.ndarray) -> int:
    """Return 12, 3 or 1 if the dates are stamps of years, quarters or months, and else 0."""
    months = months_of(days)
    of_month = days - first_days(months)
    if len(days) < 2 or not np.diff(months).all() or np.ptp(of_month) > 3:
        return 0
    step = int(np.gcd.reduce(np.diff(months)))
    if step % 12 == 0:
        return 12
    # A quarter is stamped with its first, middle or last day.
    return 3 if step == 3 and months[0] % 3 == round(of_month[0] / 15) else int(step < 3)


class TimeReader:
    """Reads a field as times on a model's timeline, whole or chunk by chunk.

    ``whole_column`` must give all of its cells, and is used only to tell day from month.
    """

    def __init__(
        self,
        name: str,
        timeline: Timeline,
        style: DateStyle,
        whole_column: Callable[[], Iterable[Any]] | None = None,
    ) -> None:
        self.name, self._timeline, self._style = name, timeline, style
        self._whole_column, self._rows = whole_column, 0

    def read(self, cells: Sequence[Any]) -> np.ndarray:
        """Return NaN for a missing time. A name that the timeline lacks is UNSEEN."""
        column, timeline = Coded(cells), self._timeline
        distinct = self._style.without_codes(column.distinct)
        if timeline.kind == "names":
            codes = np.nan_to_num(encode(distinct, timeline.labels), nan=-2).astype(np.intp)
            return column.spread(np.array([*timeline.starts, np.nan, UNSEEN])[codes])
        if timeline.kind == "numbers":
            times = _numbers(distinct)
        else:
            if are_dotted_months([cell for cell, kept in zip(distinct, filled(distinct)) if kept]):
                distinct = undotted(self.name, distinct)
            if needs_order(lowered(distinct)) and self._style.order == "auto":
                whole = self._whole_column() if self._whole_column else cells
                self._style = self._style.settled(self.name, whole)
            starts, stops = self._style.spans(distinct)
            held = np.diff(np.searchsorted(timeline.centres, [starts, stops]), axis=0)[0]
            self._refuse(
                column,
                held > 1,
                "spans several of the model's periods; name one of them, such as "
                f"{timeline.labels[0]}, or average over time with 'Exposure over address "
                "histories'",
            )
            times = (starts + stops) / 2
        self._refuse(
            column,
            np.isnan(times) & filled(distinct),
            f"cannot be read as a time; write it like {timeline.labels[0]}",
        )
        self._rows += len(cells)
        return column.spread(times)

    def _refuse(self, column: Coded, wrong: np.ndarray, why: str) -> None:
        """The cell is not quoted, since a field chosen by mistake may hold an address."""
        for i in np.flatnonzero(wrong)[:1]:
            row = self._rows + column.first_rows[i]
            where = f"row {row} of field '{self.name}'" if self.name else "TIME"
            raise DataError(f"{where} {why}.")


def read_spans(name: str, column: Coded, style: DateStyle, *, end: bool) -> np.ndarray:
    """Return :meth:`DateStyle.spans` by row, for a field of starts or of each row's ``end``.

    A placeholder for an unknown date gives NaN, and one for "still going on" infinity. A date
    that is neither a placeholder nor possible, such as 2107 typed for 2017, gives minus infinity.
    """
    cells = [None if style.rules.means_missing(cell) else cell for cell in column.distinct]
    spans, texts = style.spans(cells), lowered(cells)
    lasting, unknown = (
        np.array([bool(form.fullmatch(t)) for t in texts]) for form in (_LASTING, _UNKNOWN)
    )
    dated = ~np.isnan(spans[0])
    years = 1970 + months_of(np.nan_to_num(spans[0])) // 12
    if end:
        round_year = np.isin(years % 100, (0, 99)) & (years > _LAST_YEAR)
        lasting |= round_year | np.isin(years, _LASTING_YEARS)
    open_ = lasting | unknown | np.isin(years, _EMPTY_YEARS) | (spans[1] == _NEW_YEAR_1900 + 1)
    spans[:, dated & ((years < _FIRST_YEAR) | (years > _LAST_YEAR))] = -np.inf
    for i in np.flatnonzero(np.isnan(spans[0]) & filled(cells) & ~open_)[:1]:
        # The cell is not quoted, since a field chosen by mistake may hold an address.
        raise DataError(
            f"row {column.first_rows[i]} of field '{name}' is not a date; correct it to a form "
            "such as 2020-12-31, 2020-12 or 2020, or leave it empty, and check DATE_ORDER."
        )
    return np.where(lasting, np.inf, np.where(open_, np.nan, spans))[:, column.codes]


def are_dates(cells: Sequence[Any]) -> bool:
    """Tell dates, months and years from plain numbers, such as ages or days since a start."""
    cells = [cell for cell, kept in zip(cells, filled(cells)) if kept]
    if np.isnan(numbers := _numbers(cells)).mean() > 0.5:
        return True
    numbers = numbers[~np.isnan(numbers) & (numbers != 9999)]
    # A spreadsheet's day numbers serve as they are.
    if ((numbers < 1800) | ((numbers >= 2200) & (numbers < 180_000)) | (numbers % 1 > 0)).any():
        return False
    return not np.isnan(DateStyle().spans(numbers.tolist())).any()
