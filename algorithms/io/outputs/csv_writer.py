"""Add rows to a staged CSV by columns, in the form in which GDAL writes them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from ....core.data.values.spelling import as_plain_text
from ... import compat
from ..layers.plain_rows import Originals, as_plain
from .layout import Layout
from .row_writers import RowWriter

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_ALL_NUMBERS = re.compile(rf"(?:{_NUMBER}\0)*", re.ASCII)
_NEEDS_QUOTES = re.compile(rf'[,;"\t\r\n]|^ *{_NUMBER} *$', re.ASCII)
"""A text that looks like a number is quoted too, so that an id such as 007 can stay a text."""


class CsvWriter(RowWriter):
    """The file must hold its header, in UTF-8."""

    @staticmethod
    def takes(layout: Layout) -> bool:
        """Say whether it can write this layer: texts, and numbers without fixed decimals."""
        return (
            layout.suffix == ".csv"
            and layout.wkb_type in (compat.WKB_NONE, compat.WKB_POINT)
            and len(layout.fields) > 1
            and all(map(_is_plain, layout.fields))
        )

    def __init__(self, path: Path, layout: Layout) -> None:
        self._layout = layout
        self._kinds = [compat.field_kind(field) for field in layout.fields]
        self._file = path.open("a", encoding="utf-8", errors="replace", newline="")

    def write(self, rows: Originals, columns: list[list[Any]]) -> None:
        plain = as_plain(rows)
        columns = [*plain.columns, *columns]
        if self._layout.has_coordinates:
            columns += [[c if c == c else None for c in axis] for axis in plain.points.T.tolist()]
        texts = [_written(kind, cells) for kind, cells in zip(self._kinds, columns)]
        self._file.write(os.linesep.join([*map(",".join, zip(*texts)), ""]))

    def finish(self) -> None:
        self._file.close()

    def close(self) -> None:
        self._file.close()


def _is_plain(field: Any) -> bool:
    kind = compat.field_kind(field)
    return kind in ("text", "whole") or (kind == "real" and field.length() <= 0)


def _written(kind: str | None, cells: list[Any]) -> list[str]:
    if kind == "real":
        return _numbers("%.15g", cells)
    if kind == "whole":
        return _numbers("%d", cells)
    texts = ["" if cell is None else str(cell) for cell in cells]
    if _ALL_NUMBERS.fullmatch("\0".join([*texts, ""])):
        return [f'"{text}"' for text in texts]
    quoted = {text: _quoted(text) for text in set(texts)}
    return list(map(quoted.__getitem__, texts))


def _numbers(form: str, cells: list[Any]) -> list[str]:
    """Formatting a whole column at once is twice as fast."""
    given = tuple(cell for cell in cells if cell is not None)
    forms = ["" if cell is None else form for cell in cells]
    return (",".join(forms) % given).split(",")


def _quoted(text: str) -> str:
    text = as_plain_text(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
