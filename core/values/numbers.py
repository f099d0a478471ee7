"""Turn a column of cells into numbers, counting what was missing or below a limit."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError, counted
from .codes import find_negative_limit, find_sentinel
from .spelling import Spelled, read_number

_HUNDREDS = "hundreds"


@dataclass(frozen=True)
class ValueRules:
    """The MISSING_CODES, NONDETECTS and NEGATIVES parameters."""

    missing_codes: tuple[float, ...] = ()
    nondetects: str = "half"
    negatives: str = "auto"


def parse_codes(text: str) -> tuple[float, ...]:
    """Read MISSING_CODES, such as ``-9999;-999``."""
    codes = []
    for part in filter(str.strip, text.split(";")):
        spelled = read_number(part)
        if spelled is None:
            raise InputError(
                f"MISSING_CODES holds '{part}', which is not a number; write it like -9999;-999."
            )
        codes.append(spelled.value)
    return tuple(codes)


class NumberReader:
    """Reads one field, whole or in consecutive chunks. A cell is ``None``, a number or text.

    Only a ``measured`` field can hold negative detection limits. When reading in chunks, pass
    ``whole_column``: it is consulted if a chunk cannot tell which mark is the decimal one.
    """

    def __init__(
        self,
        name: str,
        rules: ValueRules,
        *,
        measured: bool = False,
        whole_column: Callable[[], Iterable[Any]] | None = None,
    ) -> None:
        self.name = name
        self._rules, self._measured, self._whole_column = rules, measured, whole_column
        self._marks: set[str] = set()
        self._rows = self._missing = self._below_limit = 0

    def read(self, cells: Sequence[Any]) -> np.ndarray:
        values, below_limit = self.decode(cells)
        return self.interpret(values, below_limit)

    def decode(self, cells: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers as written, and which of them follow a ``<``."""
        below_limit = np.zeros(len(cells), dtype=bool)
        if set(map(type, cells)) <= {float, int, bool, type(None)}:
            values = np.array(cells, dtype=float)
        else:
            spelled = self._spell(cells)
            numbers = {cell: self._resolve(cell, s) for cell, s in spelled.items()}
            values = np.fromiter(map(numbers.__getitem__, cells), float, len(cells))
            if limits := {cell for cell, s in spelled.items() if s.below_limit}:
                below_limit = np.fromiter(map(limits.__contains__, cells), bool, len(cells))
        return values, below_limit

    def interpret(self, values: np.ndarray, below_limit: np.ndarray) -> np.ndarray:
        """Apply the rules on missing codes and detection limits, in place."""
        rules = self._rules
        values[np.isinf(values)] = np.nan
        for code in rules.missing_codes:
            values[np.abs(values - code) <= 1e-7 * abs(code)] = np.nan
        self._refuse_codes(values)
        if self._measured and rules.negatives == "limits":
            below_limit = below_limit | (values < 0)
        factor = {"half": 0.5, "limit": 1.0, "missing": np.nan}[rules.nondetects]
        values[below_limit] = np.abs(values[below_limit]) * factor
        self._below_limit += int(below_limit.sum())
        return self.tally(values)

    def tally(self, values: np.ndarray) -> np.ndarray:
        """Count a chunk as read, and its missing values."""
        self._rows += len(values)
        self._missing += int(np.isnan(values).sum())
        return values

    def without_codes(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Empty the cells that hold a missing code, in a column of categories."""
        if not self._rules.missing_codes:
            return cells
        spelled = {cell: spell_cell(cell) for cell in set(cells)}
        coded = {cell for cell, s in spelled.items() if s and s.value in self._rules.missing_codes}
        return [None if cell in coded else cell for cell in cells]

    def notes(self) -> list[str]:
        """Say how many of the cells read so far were missing or below a limit."""
        notes = []
        if self._missing:
            notes.append(f"Field '{self.name}': {self._missing:,} of {self._rows:,} missing.")
        if self._below_limit:
            reading = {"half": "half the limit", "limit": "the limit", "missing": "missing"}
            notes.append(
                f"Field '{self.name}': {counted(self._below_limit, 'value')} "
                f"({self._below_limit / self._rows:.1%}) below a detection limit, read as "
                f"{reading[self._rules.nondetects]}."
            )
        return notes

    def _spell(self, cells: Sequence[Any]) -> dict[Any, Spelled]:
        spelled = {}
        for cell in dict.fromkeys(cells):
            reading = spell_cell(cell)
            if reading is None:
                raise InputError(
                    f"field '{self.name}' holds '{str(cell)[:40]}' in row "
                    f"{self._rows + list(cells).index(cell) + 1}, which is not a number; "
                    "correct or empty that cell."
                )
            spelled[cell] = reading
        self._marks |= _proven_marks(spelled.values())
        doubtful = {s.mark for s in spelled.values() if s.either_way}
        if doubtful and self._whole_column and ("," in doubtful or "." not in self._marks):
            self._marks |= _proven_marks(map(spell_cell, self._whole_column()))
            self._whole_column = None
        return spelled

    def _resolve(self, cell: Any, spelled: Spelled) -> float:
        """Settle ``1,234`` and ``1.234`` by the decimal mark that the rest of the column uses."""
        if not spelled.either_way:
            return spelled.value
        marks = self._marks - {_HUNDREDS}
        # A point is a decimal one unless it stands among whole hundreds only, as in 640 and 1.022.
        if len(marks) != 1 if spelled.mark == "," else self._marks == {_HUNDREDS}:
            raise InputError(
                f"field '{self.name}' holds '{cell}', and nothing in the field shows whether the "
                f"'{spelled.mark}' marks decimals or thousands; save the numbers with a decimal "
                "point and no thousands mark."
            )
        thousands = len(marks) == 1 and spelled.mark not in marks
        return float(round(spelled.value * 1000)) if thousands else spelled.value

    def _refuse_codes(self, values: np.ndarray) -> None:
        if self._rules.negatives == "values":
            return
        if (code := find_sentinel(values)) is not None:
            raise InputError(
                f"field '{self.name}' holds {code:.7g} in {counted((values == code).sum(), 'row')}"
                f", which looks like a code for no data; set MISSING_CODES={code:.8g}, or "
                "NEGATIVES=values if it is a real value."
            )
        if not self._measured or self._rules.negatives != "auto":
            return
        if (limit := find_negative_limit(values)) is not None:
            raise InputError(
                f"field '{self.name}' holds {limit:g} in {counted((values == limit).sum(), 'row')}"
                f", which looks like a code for 'below {-limit:g}'; set NEGATIVES=limits if so, "
                f"MISSING_CODES={limit:g} if it means no data, or NEGATIVES=values if it is real."
            )


def spell_cell(cell: Any) -> Spelled | None:
    if cell is None:
        return Spelled(math.nan)
    return Spelled(float(cell)) if isinstance(cell, (int, float)) else read_number(str(cell))


def _proven_marks(readings: Iterable[Spelled | None]) -> set[str]:
    return {
        s.mark or _HUNDREDS
        for s in readings
        if s and not s.either_way and (s.mark or 100 <= abs(s.value) < 1000)
    }
