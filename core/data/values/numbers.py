"""Turn a column of cells into numbers, counting what was missing or below a limit."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ...runtime.errors import DataError, counted
from .codes import Code, CodesFound, find_codes, find_negative_limit, find_own_codes
from .missing import MissingNote
from .rules import ValueRules, parse_cell
from .spelling import ParsedNumber

_CODE = re.compile(r"[^\s\d]{1,8}")
_HUNDREDS = "hundreds"
_FIRST_CELLS = 100  # They nearly always show which mark is the decimal one.
_NONDETECT, _LIMIT = 1, 2  # A cell's mark: any non-detect, or one whose value is its limit.

_SHARES_OF_LIMIT = {"half": 0.5, "limit": 1.0, "missing": np.nan, "censored": 1.0}
_READINGS = {
    "half": "read as half the limit",
    "limit": "read as the limit",
    "missing": "read as missing",
    "censored": "which enter the model as 'below this limit'",
}


class NumberReader:
    """Reads one field, whole or in consecutive chunks. A cell is ``None``, a number or text.

    Only a ``measured`` field can hold negative detection limits, and only a ``guarded`` one is
    searched for codes or quoted. Values that are not ``in_rows`` are a raster's. When reading in
    chunks, pass ``whole_column``: it is consulted if a chunk cannot tell which mark is the decimal
    one. A ``patient`` reader keeps its ``suspicion`` of an agency's own code for the caller to
    raise, because a field of flags may explain those rows better.

    ``limits`` has the detection limit of each row's words such as ND, or NaN, for a whole field
    whose algorithm takes DETECTION_LIMIT. After a reading, ``nondetects`` has the limit of each
    value that was below one, and else NaN.
    """

    def __init__(
        self,
        name: str,
        rules: ValueRules,
        *,
        measured: bool = False,
        guarded: bool = True,
        in_rows: bool = True,
        patient: bool = False,
        whole_column: Callable[[], Iterable[Any]] | None = None,
        limits: np.ndarray | None = None,
    ) -> None:
        self.name, self._guarded, self._in_rows = name, guarded, in_rows
        self._rules, self._measured, self._whole_column = rules, measured, whole_column
        self._patient, self._marks = patient, set[str]()
        self.suspicion: CodesFound | None = None
        self._rows = self._missing = self._below_limit = 0
        self._limits = limits
        # Only a model of the field itself can take a limit for what it is.
        is_covariate = rules.nondetects == "censored" and not measured
        self._reading = "half" if is_covariate else rules.nondetects
        self.nondetects = np.empty(0)

    def read(self, cells: Sequence[Any], rows: np.ndarray | None = None) -> np.ndarray:
        """``rows`` numbers the cells for messages, if they are not the next rows of the field."""
        return self.interpret(*self.decode(cells, rows), rows)

    def decode(
        self, cells: Sequence[Any], rows: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers as written, and marks that are above zero for non-detects."""
        marks = np.zeros(len(cells), dtype=np.int8)
        if set(map(type, cells)) <= {float, int, bool, type(None)}:
            return np.array(cells, dtype=float), marks
        if (values := self._plain_texts(cells)) is not None:
            return values, marks
        parsed = self._parse(cells, rows)
        numbers = {cell: self._resolve(cell, s) for cell, s in parsed.items()}
        values = np.fromiter(map(numbers.__getitem__, cells), float, len(cells))
        if any(s.nondetect or s.below_limit for s in parsed.values()):
            kinds = {
                c: _LIMIT if s.below_limit else _NONDETECT * s.nondetect for c, s in parsed.items()
            }
            marks = np.fromiter(map(kinds.__getitem__, cells), np.int8, len(cells))
        return values, marks

    def _plain_texts(self, cells: Sequence[Any]) -> np.ndarray | None:
        """Read at speed, unless a point might be a thousands mark."""
        if (values := plain_numbers(cells)) is None:
            return None
        if "." not in self._marks:
            self._marks |= _proven_marks(map(parse_cell, cells[:_FIRST_CELLS]))
        if "." in self._marks:
            return values
        if any("." in cell for cell in filter(None, cells)):
            return None
        if ((np.abs(values) >= 100) & (np.abs(values) < 1000)).any():
            self._marks.add(_HUNDREDS)
        return values

    def interpret(
        self, values: np.ndarray, marks: np.ndarray | None = None, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Apply the rules on codes and detection limits to ``values`` and ``marks``, in place."""
        rules = self._rules
        marks = np.zeros(len(values), dtype=np.int8) if marks is None else marks
        without_limit = (marks == _LIMIT) & np.isnan(values)
        values[np.isinf(values)] = np.nan
        for code in rules.missing_codes:
            values[_equal(values, code)] = np.nan
        explained = {code: _equal(values, code) for code in rules.numbers}
        for where in explained.values():
            values[where] = np.nan
        if self._guarded:
            self._refuse_codes(
                np.where(marks == _LIMIT, np.nan, values) if marks.any() else values, rows
            )
        if self._measured and rules.negatives == "limits":
            marks[values < 0] = _LIMIT
        for code, where in explained.items():
            values[where] = rules.numbers[code]
        if without_limit.any() and self._guarded and self._reading != "missing":
            values[without_limit] = self._limits_of(without_limit, rows)
        limits = (marks == _LIMIT) & (without_limit | ~np.isnan(values))
        self.nondetects = np.where(limits, np.abs(values), np.nan)
        values[limits] = self.nondetects[limits] * _SHARES_OF_LIMIT[self._reading]
        self._below_limit += int(limits.sum())
        return self.tally(values)

    def _limits_of(self, words: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
        """Return the limits of the cells that hold ``words`` such as ND, or ask for them."""
        remedy = "give the word its limit, as in VALUE_CODES=ND=<0.5"
        if self._limits is not None:
            if not np.isnan(self._limits[words]).any():
                return self._limits[words]
            words = words & np.isnan(self._limits)
            remedy = "give the limit in DETECTION_LIMIT, or each row's in LIMIT_FIELD"
        raise DataError(
            f"field '{self.name}' holds a word such as ND or <LOD in "
            f"{counted(int(words.sum()), 'row')}, first in row "
            f"{self._row(int(words.argmax()), rows)}, and leaving out the cleanest samples would "
            f"make the result too high; {remedy}, or list the word in MISSING_CODES if it means "
            "no data."
        )

    def tally(self, values: np.ndarray) -> np.ndarray:
        """Count a chunk as read, and its missing values."""
        self._rows += len(values)
        self._missing += int(np.isnan(values).sum())
        return values

    def without_codes(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Empty the cells that hold a missing code, in a column of categories."""
        if not (self._rules.missing_codes or self._rules.words):
            return cells
        coded = set(filter(self._rules.means_missing, set(cells)))
        return [None if cell in coded else cell for cell in cells]

    def notes(self) -> list[str]:
        """Say how many of the cells read so far were missing or below a limit."""
        notes: list[str] = []
        subject = f"{'Field' if self._in_rows else 'Raster'} '{self.name}'"
        if self._missing:
            notes.append(MissingNote.of(subject, self.name, self._missing, self._rows))
        if self._below_limit:
            notes.append(
                f"{subject}: {counted(self._below_limit, 'value')} "
                f"({self._below_limit / self._rows:.1%}) below a detection limit, "
                f"{_READINGS[self._reading]}."
            )
        return notes

    def _row(self, position: int, rows: np.ndarray | None) -> int:
        return int(self._rows + position + 1 if rows is None else rows[position])

    def _parse(self, cells: Sequence[Any], rows: np.ndarray | None) -> dict[Any, ParsedNumber]:
        parsed = {}
        for cell in dict.fromkeys(cells):
            reading = self._rules.parse(cell)
            if reading is None:
                # What stands in a field of coordinates, or a cohort's, may be somebody's address.
                harmless = not self._rules.private or _CODE.fullmatch(str(cell).strip())
                shown = f"'{str(cell)[:40]}'" if self._guarded and harmless else "a text"
                raise DataError(
                    f"field '{self.name}' holds {shown} in row "
                    f"{self._row(list(cells).index(cell), rows)}, which is not a number; correct "
                    "that cell, list it in MISSING_CODES, or give its value in VALUE_CODES."
                )
            parsed[cell] = reading
        self._marks |= _proven_marks(parsed.values())
        doubtful = {s.mark for s in parsed.values() if s.either_way}
        if doubtful and self._whole_column and ("," in doubtful or "." not in self._marks):
            self._marks |= _proven_marks(map(parse_cell, self._whole_column()))
            self._whole_column = None
        return parsed

    def _resolve(self, cell: Any, parsed: ParsedNumber) -> float:
        """Settle ``1,234`` and ``1.234`` by the decimal mark that the rest of the column uses."""
        if not parsed.either_way:
            return parsed.value
        marks = self._marks - {_HUNDREDS}
        # A point is a decimal one unless it stands among whole hundreds only, as in 640 and 1.022.
        if len(marks) != 1 if parsed.mark == "," else self._marks == {_HUNDREDS}:
            quotable = self._guarded and not self._rules.private
            shown = f"'{cell}'" if quotable else f"numbers like '1{parsed.mark}234'"
            raise DataError(
                f"field '{self.name}' holds {shown}, and nothing in the field shows whether the "
                f"'{parsed.mark}' marks decimals or thousands; save the numbers with a decimal "
                "point and no thousands mark."
            )
        thousands = len(marks) == 1 and parsed.mark not in marks
        return float(round(parsed.value * 1000)) if thousands else parsed.value

    def _refuse_codes(self, values: np.ndarray, rows: np.ndarray | None) -> None:
        codes, customary = [], find_codes(values, measured=self._measured)
        for code in customary or (find_own_codes(values) if self._measured else []):
            where = np.flatnonzero(values == code)
            if code > 0 or self._rules.negatives != "values":
                codes.append(
                    Code(self.name, code, len(where), self._in_rows * self._row(where[0], rows))
                )
        if codes:
            self.suspicion = CodesFound(codes, self._rules.missing_codes)
            if customary or not self._patient:
                raise self.suspicion
        if not self._measured or self._rules.negatives != "auto":
            return
        if (limit := find_negative_limit(values)) is not None:
            raise DataError(
                f"field '{self.name}' holds {limit:g} in {counted((values == limit).sum(), 'row')}"
                f", which looks like a code for 'below {-limit:g}'; set NEGATIVES=limits if so, "
                f"MISSING_CODES={limit:g} if it means no data, or NEGATIVES=values if it is real."
            )


def plain_numbers(cells: Sequence[Any]) -> np.ndarray | None:
    """Read texts that are all empty, or numbers such as 12.5 and 1e-3. Else return ``None``."""
    try:
        if "_" in "".join(filter(None, cells)):
            return None
        return np.array([np.nan if cell in ("", None) else float(cell) for cell in cells])
    except (TypeError, ValueError):
        return None


def _equal(values: np.ndarray, code: float) -> np.ndarray:
    return np.abs(values - code) <= (1e-6 if abs(code) > 1e7 else 1e-7) * abs(code)


def _proven_marks(readings: Iterable[ParsedNumber | None]) -> set[str]:
    return {
        s.mark or _HUNDREDS
        for s in readings
        if s and not s.either_way and (s.mark or 100 <= abs(s.value) < 1000)
    }
