"""Spellings of a month that only the rest of their field tells from a number or a day."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ...runtime.errors import DataError
from .dates import MONTHS, day_of, lowered

_DOTTED = re.compile(r"((?:1[89]|2[01])\d\d)[.,](0?[1-9]|1[0-2])")
SHORT_YEAR = re.compile(rf"(?P<name>{'|'.join(MONTHS)})[a-z]*\.?[-/' ]'?(?P<short_year>\d\d)")
_LAST_DAY = 31
_DAYS_IN_A_MONTH = 30.4


def year_of(two_digits: str) -> int:
    """Return the year that a date with these digits has."""
    return day_of(f"1-jan-{two_digits}", "dmy").year


def are_dotted_months(cells: Sequence[Any]) -> bool:
    """Tell 2020.1, 2020.2 ... 2020.12 from years with a fraction, such as 2020.0 and 2020.25."""
    matches = [_DOTTED.fullmatch(text) for text in lowered(cells)]
    return all(matches) and any(len(match[2]) == 2 for match in matches if match)


def undotted(name: str, cells: Sequence[Any]) -> list[Any]:
    """Rewrite 2020.10 as 2020-10 among a field's distinct cells, and leave the others alone."""
    matches = [_DOTTED.fullmatch(text) for text in lowered(cells)]
    months = {match[2] for match in matches if match}
    # A spreadsheet drops the last zero of 2020.10. Beside 2020.09, January would be 2020.01.
    padded = any(month.startswith("0") for month in months)
    if "1" in months and not padded and "10" not in months:
        as_numbers = any(isinstance(cell, float) for cell in cells)
        if as_numbers or {"9", "11"} <= months:
            raise DataError(
                f"field '{name}' holds months as numbers, so January (2020.1) and October "
                "(2020.10) look the same; write them like 2020-01 and 2020-10."
            )
    rewritten = list(cells)
    for i, match in enumerate(matches):
        if match:
            month = "10" if padded and match[2] == "1" else match[2]
            rewritten[i] = f"{match[1]}-{month}"
    return rewritten


def are_days_without_a_year(cells: Sequence[Any]) -> bool:
    """Tell Jan-20, Jan-21, Jan-22, which are days, from the months Jan-20, Feb-20, Mar-20.

    The reading that leaves fewer periods empty between the first and the last is taken.
    """
    matches = [SHORT_YEAR.fullmatch(text) for text in lowered(cells)]
    pairs = [(MONTHS.index(match["name"]), int(match["short_year"])) for match in matches if match]
    if len(pairs) < len(cells) or not all(1 <= number <= _LAST_DAY for _, number in pairs):
        return False
    as_days = [_DAYS_IN_A_MONTH * month + number for month, number in pairs]
    as_months = [12 * number + month for month, number in pairs]
    return max(as_days) - min(as_days) < max(as_months) - min(as_months)
