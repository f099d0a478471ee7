"""Open a CSV or workbook as its author meant it: at its header, in its encoding, with its dates.

QGIS and GDAL still read the rows. This only points them at the right ones.
"""

from __future__ import annotations

import codecs
import csv
import datetime
import re
import shutil
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from qgis.core import QgsFeature, QgsProcessingUtils, QgsVectorLayer
from qgis.PyQt.QtCore import QDate, QDateTime, QUrl, QUrlQuery

from ....core.data.names import unique_name
from ....core.data.values.categories import label
from ....core.data.values.dates import DAY_ZERO
from ....core.runtime.errors import DataError, InputError
from ... import compat
from ..datasets import layer_names
from .cells import plain_cell, uri_parts

Score = Callable[[Sequence[str]], float]
"""The share of the wanted fields that a header holds."""

_TEXT = (".csv", ".tsv", ".txt", ".dat", ".prn")
_WIDE = ("utf-16", "utf-32")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_MOST_TITLE_ROWS = 100
_DAY_ZERO_1904 = datetime.date(1904, 1, 1)
_DATE_AS_TEXT = re.compile(r"(\d{4})/(\d\d)/(\d\d)(.*)")


@dataclass(frozen=True)
class Opened:
    """``garbled`` says that some of the file's bytes may not be text in the encoding used.

    With ``same_rows``, its features have the ids and the filter of the layer that was given.
    """

    layer: Any
    garbled: bool = False
    day_zero: datetime.date = DAY_ZERO
    same_rows: bool = False


def as_meant(layer: Any, score: Score, encoding: str, cleanup: ExitStack) -> Opened:
    """Return ``layer`` itself, or another that shows the same file rightly."""
    parts = uri_parts(layer.providerType(), layer.source())
    path = Path(parts.get("path", ""))
    suffix = path.suffix.lower()
    if not path.is_file():
        return Opened(layer)
    if layer.providerType() == "ogr" and suffix in _WORKBOOKS:
        return _workbook(layer, path, score, named="layerName" in parts)
    if suffix in (".shp", ".dbf"):
        declared = path.with_suffix(".cpg").exists()
        return Opened(
            layer if declared else _in_encoding(layer, encoding), not declared, same_rows=True
        )
    if layer.providerType() != "delimitedtext" and suffix not in _TEXT:
        return Opened(layer)
    layer = _in_encoding(layer, encoding)
    codec = _codec(encoding or layer.dataProvider().encoding(), strict=bool(encoding))
    garbled, has_nul = _scan(path, codec)
    # GDAL cannot find the lines of UTF-16, and ends a line at a NUL.
    unreadable = layer.providerType() == "ogr" and (has_nul or codec.startswith(_WIDE))
    if unreadable or (not layer.isSpatial() and score(layer.fields().names()) < 1):
        now = [] if unreadable else layer.fields().names()
        if copy := text_from_header(path, layer.name(), codec, score, cleanup, now):
            return copy
    return Opened(layer, garbled, same_rows=True)


def is_text_table(value: Any) -> bool:
    """Say whether a parameter's value is the path of a text file, which QGIS may not open."""
    return isinstance(value, str) and value.lower().endswith(_TEXT) and Path(value).is_file()


def as_checked_by_qgis(value: Any) -> Any:
    """QGIS says "not found" of a .txt table and of an empty CSV, so it checks a stand-in."""
    if isinstance(value, list):
        return [as_checked_by_qgis(item) for item in value]
    return QgsVectorLayer("None", "table", "memory") if is_text_table(value) else value


def _codec(name: str, *, strict: bool) -> str:
    try:
        return codecs.lookup(name).name
    except LookupError:
        if strict:
            raise InputError(
                f"ENCODING '{name}' is not known; give a name such as windows-1252 or UTF-8."
            ) from None
        return "utf-8"


def _scan(path: Path, codec: str) -> tuple[bool, bool]:
    """Say whether the file fails to decode, and if not, whether its text holds a NUL."""
    try:
        with open(path, encoding=codec, newline="") as file:
            return False, sum("\0" in block for block in iter(lambda: file.read(2**22), "")) > 0
    except UnicodeError:
        return True, False


def _in_encoding(layer: Any, encoding: str) -> Any:
    """Work on a second layer, so that the one in the user's project stays as it is."""
    if encoding.lower() in ("", layer.dataProvider().encoding().lower()):
        return layer
    _codec(encoding, strict=True)
    if layer.providerType() == "delimitedtext":
        url = QUrl.fromEncoded(layer.source().encode())
        query = QUrlQuery(url)
        query.removeAllQueryItems("encoding")
        query.addQueryItem("encoding", encoding)
        url.setQuery(query)
        other = QgsVectorLayer(bytes(url.toEncoded()).decode(), layer.name(), "delimitedtext")
    else:
        other = QgsVectorLayer(layer.source(), layer.name(), layer.providerType())
        other.setProviderEncoding(encoding)
    other.setCrs(layer.crs())
    return other


def text_from_header(
    path: Path, name: str, encoding: str, score: Score, cleanup: ExitStack, now: Sequence[str] = ()
) -> Opened | None:
    """Open the file from the line that is its header, if that is better than the fields ``now``."""
    codec = _codec(encoding or "utf-8", strict=True)
    garbled = _scan(path, codec)[0]
    if garbled and codec.startswith(_WIDE):
        raise DataError(f"'{path.name}' is not {codec.upper()}; correct ENCODING.")
    with open(path, encoding="utf-8-sig" if codec == "utf-8" else codec, errors="replace") as file:
        text = (line.replace("\0", "") for line in file)
        lines = list(islice(text, _MOST_TITLE_ROWS))
        # In a CSV, words between spaces are a title.
        delimiters = ",;\t" if path.suffix.lower() in (".csv", ".tsv") else ",;\t "
        headers = [
            (number, _cells(line[:100_000], delimiter), delimiter)
            for delimiter in delimiters
            for number, line in enumerate(lines)
        ]
        best = max(headers, key=lambda header: score(header[1]), default=None)
        if best is None or score(best[1]) <= score(now):
            return None
        copy = Path(QgsProcessingUtils.generateTempFilename("table.csv"))
        cleanup.callback(shutil.rmtree, copy.parent, ignore_errors=True)
        start, header, delimiter = best
        table = chain(lines[start:], text)
        with open(copy, "w", encoding="utf-8-sig") as rest:
            if delimiter == " ":
                rows = _between_spaces(path, enumerate(table, start + 1), len(header))
                csv.writer(rest, lineterminator="\n").writerows(rows)
            else:
                rest.writelines(table)
    return Opened(QgsVectorLayer(f"{copy}|option:HEADERS=YES", name, "ogr"), garbled)


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter != " ":
        return next(csv.reader([line], delimiter=delimiter), [])
    return next(csv.reader([line.expandtabs().strip()], delimiter=" ", skipinitialspace=True), [])


def _between_spaces(
    path: Path, lines: Iterable[tuple[int, str]], width: int
) -> Iterator[list[str]]:
    """Spaces cannot show an empty cell, so each row must be full, or its cells would shift."""
    for number, line in lines:
        cells = _cells(line, " ")
        if cells and len(cells) != width:
            raise DataError(
                f"'{path.name}' has spaces between its columns, and line {number} has {len(cells)} "
                f"cells for {width} names; write NA in empty cells, or save it as CSV."
            )
        yield cells


def _workbook(layer: Any, path: Path, score: Score, *, named: bool) -> Opened:
    from_1904 = _counts_from_1904(path)
    day_zero = _DAY_ZERO_1904 if from_1904 else DAY_ZERO
    best = (score(layer.fields().names()), layer, 0, layer.fields().names())
    if best[0] < 1:
        others = [] if named else layer_names(path)[1:]
        sheets = chain([layer], (QgsVectorLayer(f"{path}|layername={n}") for n in others))
        for sheet in sheets:
            found = ((score(names), sheet, row, names) for row, names in _headers(sheet))
            best = max([best, *found], key=lambda candidate: candidate[0])
            if best[0] == 1:
                break
    _, sheet, skipped, names = best
    if sheet is layer and not skipped and not from_1904:
        return Opened(layer)
    typed = set(_found_in(path, ".xml", r">(\d{4}/\d\d/\d\d[^<]*)<")) if from_1904 else set()
    read = partial(_from_1904, typed) if from_1904 else lambda cell: cell
    return Opened(_copied(sheet, layer.name(), skipped, names, read), False, day_zero)


def _headers(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """Yield each way to name the fields, with the number of rows that it uses up."""
    yield 0, sheet.fields().names()
    for row, feature in enumerate(islice(sheet.getFeatures(), _MOST_TITLE_ROWS), 1):
        yield row, [label(plain_cell(cell)) or "" for cell in feature.attributes()]


def _counts_from_1904(path: Path) -> bool:
    """GDAL takes every workbook to count its days from 1900."""
    return any(_found_in(path, "workbook.xml", r"""date1904=["'](1|true)"""))


def _found_in(path: Path, ending: str, pattern: str) -> Iterator[str]:
    if path.suffix.lower() == ".xlsx":
        with zipfile.ZipFile(path) as archive:
            for part in (name for name in archive.namelist() if name.endswith(ending)):
                yield from re.findall(pattern, archive.read(part).decode(errors="replace"))


def _copied(
    sheet: Any, name: str, skipped: int, names: list[str], read: Callable[[Any], Any]
) -> Any:
    copy, taken = QgsVectorLayer("None", name, "memory"), list[str]()
    fields = [compat.make_field("", str) if skipped else field for field in sheet.fields()]
    for position, (field, text) in enumerate(zip(fields, names), 1):
        taken.append(unique_name(text, taken) if text in taken else text or f"field_{position}")
        field.setName(taken[-1])
    copy.dataProvider().addAttributes(fields)
    copy.updateFields()
    features = []
    for row in islice(sheet.getFeatures(), skipped, None):
        features.append(QgsFeature(copy.fields()))
        features[-1].setAttributes([read(cell) for cell in row.attributes()])
    copy.dataProvider().addFeatures(features)
    return copy


def _from_1904(typed: Collection[str], cell: Any) -> Any:
    """Correct a date. GDAL gives one as text among other texts, where ``typed`` ones are right."""
    days = (_DAY_ZERO_1904 - DAY_ZERO).days
    if isinstance(cell, (QDate, QDateTime)):
        return cell.addDays(days)
    if isinstance(cell, str) and cell not in typed and (match := _DATE_AS_TEXT.fullmatch(cell)):
        return QDate(*map(int, match.groups()[:3])).addDays(days).toString("yyyy/MM/dd") + match[4]
    return cell
