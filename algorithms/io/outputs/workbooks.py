"""Put our sheets into a workbook that has others.

GDAL would write every sheet again, without its formulas, formats and charts. Here, the parts of
the archive that are not ours are copied as they are.
"""

from __future__ import annotations

import datetime
import html
import re
import zipfile
from pathlib import Path

from ....core.data.values.dates import DAY_ZERO

Parts = dict[str, bytes]

_WORKBOOK, _RELATIONS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_TYPES, _CALCULATIONS = "[Content_Types].xml", "xl/calcChain.xml"
_SCHEMA = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_SHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
_CELL = re.compile(r'<c r="(\w+)"([^>]+)>\s*<v>([^<]*)</v>\s*</c>')
_TABLE = re.compile(r"<table:table\s[^>]*?(?:/>|(?<!/)>.*?</table:table>)", re.DOTALL)
_DAY_ZERO = datetime.datetime.combine(DAY_ZERO, datetime.time())


def merge_workbooks(staged: Path, earlier: Path) -> int:
    """Rewrite ``staged`` as ``earlier`` with our sheets in it. Return the number of others."""
    try:
        ours, parts = _read(staged), _read(earlier)
        others = (_merge_ods if staged.suffix.lower() == ".ods" else _merge_xlsx)(ours, parts)
    except (LookupError, ValueError, zipfile.BadZipFile):
        raise OSError(0, "it is not a workbook that a sheet can be added to") from None
    if others:
        with zipfile.ZipFile(staged, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in parts.items():
                archive.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)
    return others


def _read(path: Path) -> Parts:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _attribute(tag: str, name: str) -> str:
    return html.unescape(re.findall(rf"""\s{name}=(["'])(.*?)\1""", tag)[0][1])


def _merge_ods(ours: Parts, parts: Parts) -> int:
    content = parts["content.xml"].decode()
    new = {_table_name(table): table for table in _TABLE.findall(ours["content.xml"].decode())}
    others = sum(_table_name(table) not in new for table in _TABLE.findall(content))
    content = _TABLE.sub(lambda table: new.pop(_table_name(table[0]), table[0]), content)
    # Links to other documents come after the sheets, and hold tables too.
    end = [table.end() for table in _TABLE.finditer(content.partition("<table:dde-links")[0])][-1]
    parts["content.xml"] = "".join([content[:end], *new.values(), content[end:]]).encode()
    return others


def _table_name(table: str) -> str:
    return _attribute(table[: table.index(">")], "table:name").lower()


def _sheets(parts: Parts) -> dict[str, str]:
    """Return the part that holds each sheet, by the sheet's name."""
    targets = {
        _attribute(tag, "Id"): _attribute(tag, "Target")
        for tag in re.findall(r"<Relationship\s[^>]*>", parts[_RELATIONS].decode())
    }
    found = {
        _attribute(tag, "name"): targets[_attribute(tag, r"\w+:id")]
        for tag in re.findall(r"<(?:\w+:)?sheet\s[^>]*>", parts[_WORKBOOK].decode())
    }
    return {name: part[1:] if part[0] == "/" else f"xl/{part}" for name, part in found.items()}


def _merge_xlsx(ours: Parts, parts: Parts) -> int:
    theirs = {name.lower(): part for name, part in _sheets(parts).items()}
    texts = re.findall(r"<si>\s*(.*?)\s*</si>", ours["xl/sharedStrings.xml"].decode(), re.DOTALL)
    for name, source in _sheets(ours).items():
        part = theirs.pop(name.lower(), None) or _add_sheet(parts, name)
        parts[part] = _CELL.sub(lambda cell: _inline(cell, texts), ours[source].decode()).encode()
    # Excel makes this list of formulas again, and objects if it names a cell that has none.
    if parts.pop(_CALCULATIONS, None) is not None:
        for index in (_TYPES, _RELATIONS):
            parts[index] = re.sub(rb"<[^<]*calcChain\.xml[^>]*/>", b"", parts[index])
    return len(theirs)


def _add_sheet(parts: Parts, name: str) -> str:
    workbook = parts[_WORKBOOK].decode()
    number = 1 + max(map(int, re.findall(r"""\ssheetId=["'](\d+)""", workbook)))
    while (part := f"xl/worksheets/mixatlas{number}.xml") in parts:
        number += 1
    prefix = re.findall(r"</(\w+:)?sheets>", workbook)[0]
    entries = {
        _WORKBOOK: f'<{prefix}sheet name="{html.escape(name)}" sheetId="{number}" '
        f'xmlns:r="{_SCHEMA}" r:id="mixatlas{number}"/></{prefix}sheets>',
        _RELATIONS: f'<Relationship Id="mixatlas{number}" Type="{_SCHEMA}/worksheet" '
        f'Target="{part[3:]}"/></Relationships>',
        _TYPES: f'<Override PartName="/{part}" ContentType="{_SHEET_TYPE}"/></Types>',
    }
    for index, entry in entries.items():
        before, _, after = parts[index].decode().rpartition(entry[entry.rindex("</") :])
        parts[index] = (before + entry + after).encode()
    return part


def _inline(cell: re.Match[str], texts: list[str]) -> str:
    """Free a cell from our own workbook's tables of strings and of date formats."""
    reference, kind, value = cell.groups()
    if 't="b"' in kind:
        return f'<c r="{reference}" t="b"><v>{value}</v></c>'
    if 't="s"' in kind:
        text = texts[int(value)]
    else:
        moment = _DAY_ZERO + datetime.timedelta(seconds=round(float(value) * 86400))
        pattern = {"1": "%Y-%m-%d", "3": "%H:%M:%S"}.get(_attribute(kind, "s"), "%Y-%m-%dT%H:%M:%S")
        text = f"<t>{moment.strftime(pattern)}</t>"
    return f'<c r="{reference}" t="inlineStr"><is>{text}</is></c>'
