"""Build a report from plain text. All escaping happens here."""

from __future__ import annotations

import base64
import csv
import io
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from itertools import accumulate
from pathlib import Path
from string import Template
from typing import Any

from ...core.data.values.spelling import as_plain_text
from ...core.runtime.errors import Advice, missing_package
from .figures import as_data_url
from .opening import Opening

_TEMPLATE = Path(__file__).parents[2] / "resources" / "report.html"
_LONGEST_CELL, _LONGEST_ITEM = 300, 3000
_MOST_TABLE_BYTES, _MOST_LIST_BYTES = 300_000, 200_000


class Number(str):
    """Formatted text that a table aligns to the right. A saved table holds its exact ``value``."""

    value: float | None = None

    @classmethod
    def of(cls, value: float, form: str) -> Number:
        number = cls(format(value, form) if math.isfinite(value) else "–")
        number.value = value if isinstance(value, int) else float(value)
        return number


def fixed(value: float, decimals: int = 2) -> Number:
    return Number.of(value, f".{decimals}f")


def percent(value: float) -> Number:
    return Number.of(value, ".0%")


def significant(value: float) -> Number:
    return Number.of(value, ",.0f" if abs(value) >= 999.5 else ".3g")


def with_units(value: float, units: str) -> str:
    """Write a value such as ``209 mg/kg``."""
    return f"{significant(value)} {units}".rstrip()


def titled(name: str, units: str) -> str:
    """Head a column or an axis, such as ``RMSE (mg/kg)``."""
    return f"{name} ({units})" if units else name


class Page:
    """A report. After its ``opening`` comes the main figure, and then :meth:`details`."""

    def __init__(self, title: str, opening: Opening) -> None:
        self._title = title
        self._opening = opening
        self._saved = Counter[str]()
        lines = (
            f"<dt>{label}</dt><dd>{escape(_shortened(text, _LONGEST_ITEM))}</dd>"
            for label, text in opening.lines
        )
        self._parts = [f'<dl class="verdict">{"".join(lines)}</dl>']

    def details(self) -> None:
        """List what the opening had no room for. Advice is for the log alone."""
        rest = [sentence for sentence in self._opening.rest if not isinstance(sentence, Advice)]
        if rest:
            self.heading("In more detail")
            self.bullets(rest)

    def heading(self, text: str) -> None:
        self._parts.append(f"<h2>{escape(text)}</h2>")

    def paragraph(self, text: str) -> None:
        self._parts.append(f"<p>{escape(text)}</p>")

    def code(self, text: str) -> None:
        self._parts.append(f"<pre>{escape(text)}</pre>")

    def bullets(self, items: Iterable[str]) -> None:
        lines = [f"<li>{escape(_shortened(item, _LONGEST_ITEM))}</li>" for item in items]
        kept = _within(lines, _MOST_LIST_BYTES)
        self._parts.append(f"<ul>{''.join(kept)}</ul>")
        self._left_out(len(lines) - len(kept), "the log")

    def _left_out(self, count: int, where: str) -> None:
        if count:
            self.paragraph(f"Another {count:,} do not fit here; see {where}.")

    def notes(self, notes: Sequence[str]) -> None:
        self.heading("What was dropped or changed")
        self.bullets(notes or ["Nothing."])

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        cells = [[_formatted(cell) for cell in row] for row in rows]
        numeric = [any(isinstance(row[j], Number) for row in cells) for j in range(len(header))]
        styles = [' class="number"' if flag else "" for flag in numeric]

        def line(tag: str, row: Sequence[str]) -> str:
            inner = "".join(f"<{tag}{s}>{escape(c)}</{tag}>" for c, s in zip(row, styles))
            return f"<tr>{inner}</tr>"

        kept = _within([line("td", row) for row in cells], _MOST_TABLE_BYTES)
        lines = "\n".join([line("th", header), *kept])
        self._parts.append(f'<div class="scroll"><table>\n{lines}\n</table></div>')
        saved = _as_csv([header, *cells[: len(kept)]])
        self._parts.append(f'<p class="save">{self._link("table", "csv", saved)}</p>')
        self._left_out(len(cells) - len(kept), "the output layers")

    def figure(self, caption: str, size: tuple[float, float], draw: Callable[[Any], None]) -> None:
        """``draw`` fills a matplotlib figure of ``size`` inches."""
        try:
            url = _drawn_apart(size, draw)
        except Exception as error:
            if not (advice := missing_package(error)):
                raise
            self.paragraph(f"A plot is left out here. {advice}")
            return
        link = self._link("figure", url[len("data:image/") :][:3], url)
        self._parts.append(
            f'<figure><img src="{url}" alt="{escape(caption)}">'
            f"<figcaption>{escape(caption)} {link}</figcaption></figure>"
        )

    def _link(self, noun: str, suffix: str, url: str) -> str:
        self._saved[noun] += 1
        name = f"{noun}-{self._saved[noun]}.{suffix}"
        return f'<a download="{name}" href="{url}">Save this {noun} ({suffix.upper()})</a>'

    def html(self) -> str:
        template = Template(_TEMPLATE.read_text(encoding="utf-8"))
        return template.substitute(title=escape(self._title), body="\n".join(self._parts))


def _drawn_apart(size: tuple[float, float], draw: Callable[[Any], None]) -> str:
    """Draw in a generator, whose frame does not keep a link to its callers'.

    matplotlib leaves tracebacks in reference cycles. Through them the whole run, with its open
    layers, would wait for a garbage collection on some other thread.
    """

    def drawing() -> Iterator[str]:
        yield as_data_url(size, draw)

    (url,) = drawing()
    return url


def _as_csv(rows: Sequence[Sequence[str]]) -> str:
    """Return a data URL, with the mark by which spreadsheets know UTF-8."""

    def exact(cell: str) -> object:
        value = getattr(cell, "value", None)
        if cell == "–":
            return ""
        return as_plain_text(cell) if value is None else f"{value:.10g}"

    csv.writer(text := io.StringIO()).writerows(map(exact, row) for row in rows)
    return f"data:text/csv;base64,{base64.b64encode(text.getvalue().encode('utf-8-sig')).decode()}"


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _within(lines: list[str], size: int) -> list[str]:
    """Return the first lines, up to so many bytes."""
    totals = accumulate(len(line.encode()) for line in lines)
    return [line for line, total in zip(lines, totals) if total <= size]


def _formatted(cell: Any) -> str:
    if isinstance(cell, str):
        return _shortened(cell, _LONGEST_CELL)
    if cell is None:
        return "–"
    return Number.of(cell, ",") if isinstance(cell, int) else significant(cell)
