"""Read dates in the usual spellings, without ever guessing which number is the day."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...runtime.errors import DataError
from .categories import label
from .spelling import means_missing

_TIME = r"(?P<time>[t\s,_:]+\d{1,2}[:.h]\d\d.*|\s+\d{1,2}\s?[ap]m)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d{{1,2}})[-/.](\d{{1,2}}){_TIME}")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?P<time>t?\d\d(?:\d\d){0,2}z?)?")
_YEAR_LAST = re.compile(rf"(\d{{1,2}})[-/.] ?(\d{{1,2}})[-/.] ?(\d{{4}}|\d\d){_TIME}")
_DAY_NAME = re.compile(
    rf"(?P<day>\d{{1,2}})[-/. ]*(?P<month>[a-z]{{3,9}})[-/., ]*(?P<year>\d{{4}}|\d\d){_TIME}"
)
_NAME_DAY = re.compile(
    rf"(?P<month>[a-z]{{3,9}})[. ]+(?P<day>\d{{1,2}}),? (?P<year>\d{{4}}){_TIME}"
)
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SERIAL = re.compile(r"([2-6]\d{4})(?:[.,]\d+)?")
_CLOCK = re.compile(
    r"[t\s,_:]*(\d{1,2}?)(?:[:.h]?(\d\d)(?:[:.]?\d\d(?:\.\d+)?)?)?(?!\d)\s?([ap]m)?"
)
_TIME_ALONE = re.compile(r"\d{1,2}(?:[:h]\d\d|\s?(?:[ap]m|h$|uhr|[时時시点])).{0,15}")

DAY_ZERO = datetime.date(1899, 12, 30)
"""The day from which a spreadsheet counts, unless it counts from 1904."""


def loose_dates(cells: Sequence[Any]) -> np.ndarray | None:
    """Return the days in a field that nobody said holds dates; ``None`` if it does not."""
    first = [text for text in lowered(cells[:20]) if not means_missing(text)]
    if not first or not all(_match(text) and not _SERIAL.fullmatch(text) for text in first):
        return None
    texts = lowered(cells)
    for order in ("dmy", "mdy"):
        with suppress(ValueError):
            days = [None if means_missing(text) else day_of(text, order) for text in texts]
            return np.array(days, dtype="datetime64[D]")
    return None


def minutes_of(cells: Sequence[Any]) -> np.ndarray:
    """Return the minute of the day in each date or time; NaN where it has none."""
    return np.array([_minute(text) for text in lowered(cells)], dtype=float)


def _minute(text: str) -> float:
    if serial := _SERIAL.fullmatch(text):
        return round(1440 * (float(text.replace(",", ".")) - int(serial[1])))
    match = _match(text)
    time = match["time"] if match else text if _TIME_ALONE.fullmatch(text) else None
    if not time or not (clock := _CLOCK.match(time)):
        return np.nan
    hour = int(clock[1]) % 12 + 12 * (clock[3] == "pm") if clock[3] else int(clock[1])
    return 60 * hour + int(clock[2] or 0)


def lowered(cells: Sequence[Any]) -> list[str]:
    return [(label(cell) or "").lower().removeprefix("'") for cell in cells]


def _match(text: str) -> re.Match[str] | None:
    forms = (_YEAR_FIRST, _COMPACT, _YEAR_LAST, _DAY_NAME, _NAME_DAY)
    return next(filter(None, (form.fullmatch(text) for form in forms)), None)


def needs_order(texts: Sequence[str]) -> bool:
    return any(map(_YEAR_LAST.fullmatch, texts))


def order_of(name: str, texts: Sequence[str]) -> str:
    """Say whether the day or the month comes first in these :func:`lowered` cells."""
    pairs = {text: (int(m[1]), int(m[2])) for text in texts if (m := _YEAR_LAST.fullmatch(text))}
    day_first = next((text for text, (a, b) in pairs.items() if 12 < a <= 31 and b <= 12), None)
    month_first = next((text for text, (a, b) in pairs.items() if 12 < b <= 31 and a <= 12), None)
    if day_first and month_first:
        raise DataError(
            f"field '{name}' has the day first in '{day_first}' and the month first in "
            f"'{month_first}'; write all dates one way, best as 2020-12-31."
        )
    unclear = next((text for text, (a, b) in pairs.items() if a != b), None)
    if unclear and not (day_first or month_first):
        raise DataError(
            f"field '{name}' holds dates such as '{unclear}', and none shows whether the day or "
            "the month comes first; set DATE_ORDER to dmy or mdy."
        )
    return "dmy" if day_first else "mdy"


def day_of(text: str, order: str, day_zero: datetime.date = DAY_ZERO) -> datetime.date:
    if match := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return datetime.date(*map(int, match.groups()[:3]))
    if match := _YEAR_LAST.fullmatch(text):
        day, month = (match[1], match[2]) if order == "dmy" else (match[2], match[1])
        return datetime.date(_year(match[3]), int(month), int(day))
    if match := _DAY_NAME.fullmatch(text) or _NAME_DAY.fullmatch(text):
        return datetime.date(
            _year(match["year"]), MONTHS.index(match["month"][:3]) + 1, int(match["day"])
        )
    if match := _SERIAL.fullmatch(text):
        return day_zero + datetime.timedelta(int(match[1]))
    raise ValueError(text)


def _year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else full_year(int(digits))


def full_year(year: int) -> int:
    """Two digits mean 1969 to 2068, as in POSIX."""
    return year + (1900 if year >= 69 else 2000)


def month_number(text: str) -> int | None:
    """Return 3 for ``mar``, ``mar.`` or ``march``, and ``None`` for what names no month."""
    named = re.fullmatch(r"[a-z]{3,9}\.?", text) and text[:3] in MONTHS
    return MONTHS.index(text[:3]) + 1 if named else None
