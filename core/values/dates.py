"""Read dates in the usual spellings, without ever guessing which number is the day."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from .categories import label
from .spelling import means_missing

_TIME = r"(?:[t\s,_:]+\d{1,2}[:.h]\d\d.*|\s+\d{1,2}\s?[ap]m)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/.](\d{{1,2}})[-/.](\d{{1,2}}){_TIME}")
_COMPACT = re.compile(r"(\d{4})(\d\d)(\d\d)(?:t?\d{4,6}z?)?")
_YEAR_LAST = re.compile(rf"(\d{{1,2}})[-/.] ?(\d{{1,2}})[-/.] ?(\d{{4}}|\d\d){_TIME}")
_DAY_NAME = re.compile(
    rf"(?P<day>\d{{1,2}})[-/. ]*(?P<month>[a-z]{{3,9}})[-/., ]*(?P<year>\d{{4}}|\d\d){_TIME}"
)
_NAME_DAY = re.compile(
    rf"(?P<month>[a-z]{{3,9}})[. ]+(?P<day>\d{{1,2}}),? (?P<year>\d{{4}}){_TIME}"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_SERIAL = re.compile(r"([2-6]\d{4})(?:[.,]\d+)?")
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)


def read_dates(
    name: str, cells: Sequence[Any], rows: Sequence[int], order: str = "auto"
) -> np.ndarray:
    """Return ``datetime64[D]``, with NaT for missing. ``rows`` places each cell, for messages."""
    texts = [(label(cell) or "").lower().removeprefix("'") for cell in cells]
    if order == "auto":
        order = _order(name, texts)
    dates = np.full(len(texts), np.datetime64("NaT"), dtype="datetime64[D]")
    for i, text in enumerate(texts):
        try:
            if not means_missing(text):
                dates[i] = _date(text, order)
        except ValueError:
            raise InputError(
                f"field '{name}' holds '{str(cells[i])[:40]}' in row {rows[i]}, which is not a "
                "date; correct it to a form such as 2020-12-31, and check DATE_ORDER."
            ) from None
    return dates


def _order(name: str, texts: Sequence[str]) -> str:
    pairs = {text: (int(m[1]), int(m[2])) for text in texts if (m := _YEAR_LAST.fullmatch(text))}
    day_first = next((text for text, (a, b) in pairs.items() if 12 < a <= 31 and b <= 12), None)
    month_first = next((text for text, (a, b) in pairs.items() if 12 < b <= 31 and a <= 12), None)
    if day_first and month_first:
        raise InputError(
            f"field '{name}' has the day first in '{day_first}' and the month first in "
            f"'{month_first}'; write all dates one way, best as 2020-12-31."
        )
    unclear = next((text for text, (a, b) in pairs.items() if a != b), None)
    if unclear and not (day_first or month_first):
        raise InputError(
            f"field '{name}' holds dates such as '{unclear}', and none shows whether the day or "
            "the month comes first; set DATE_ORDER to dmy or mdy."
        )
    return "dmy" if day_first else "mdy"


def _date(text: str, order: str) -> datetime.date:
    if match := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return datetime.date(*map(int, match.groups()))
    if match := _YEAR_LAST.fullmatch(text):
        day, month = (match[1], match[2]) if order == "dmy" else (match[2], match[1])
        return datetime.date(_year(match[3]), int(month), int(day))
    if match := _DAY_NAME.fullmatch(text) or _NAME_DAY.fullmatch(text):
        return datetime.date(
            _year(match["year"]), _MONTHS.index(match["month"][:3]) + 1, int(match["day"])
        )
    if match := _SERIAL.fullmatch(text):
        return _SPREADSHEET_EPOCH + datetime.timedelta(int(match[1]))
    raise ValueError(text)


def _year(digits: str) -> int:
    """Two digits mean 1969 to 2068, as in POSIX."""
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 69 else 2000)
