"""Hand results back in the kind of table that the user gave."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ..data.doubts import RELIABILITY_FIELDS, reliability
from ..data.names import unique_name
from ..models.protocol import Output, Prediction
from .geo import is_geo

Columns = dict[str, np.ndarray]

_LOG = logging.getLogger("mixatlas")


def log_notes(notes: Iterable[str]) -> None:
    """Say what an algorithm would say in its log."""
    for note in notes:
        _LOG.info(note)


def columns_of(prediction: Prediction, rows: int, outputs: Sequence[Output] = ()) -> Columns:
    """Return the columns with ``reliable`` and ``reason``. ``outputs`` names their classes."""
    columns = dict(prediction.columns)
    for output in outputs:
        if output.role == "class":
            codes = np.nan_to_num(columns[output.name], nan=-1).astype(int)
            columns[output.name] = np.array([*output.levels, None], dtype=object)[codes]
    reliable, texts = reliability(prediction.doubts, rows, prediction.unchecked)
    columns["reliable"] = np.array(reliable, dtype=float if prediction.unchecked else int)
    columns["reason"] = np.array(texts, dtype=object)
    return columns


def stacked(parts: Sequence[Columns], names: Iterable[str]) -> Columns:
    """Join the columns of consecutive rows, in the order of ``names``, with their reliability."""
    return {
        name: np.concatenate([part[name] for part in parts])
        for name in (*names, *RELIABILITY_FIELDS)
    }


def from_rows(rows: Sequence[Mapping[str, Any]]) -> Columns:
    """Turn rows that have the same names into columns."""
    columns = {}
    for name in rows[0]:
        cells = [row[name] for row in rows]
        words = any(isinstance(cell, str) for cell in cells) or all(cell is None for cell in cells)
        columns[name] = np.array(cells, dtype=object if words else float if None in cells else None)
    return columns


def beside(data: Any, columns: Columns) -> Any:
    """Return a copy of a table with more columns. A list of shapes gives only the new ones.

    The new columns keep their names, so a column of the table that has one of them is numbered.
    """
    if is_geo(data) and not hasattr(data, "columns"):
        data = data.to_frame("geometry")
    is_frame = hasattr(data, "assign")
    # One shape in GeoJSON is a dictionary too, but its type is a text and not a column.
    is_dictionary = isinstance(data, Mapping) and not isinstance(data.get("type"), str)
    if not (is_frame or is_dictionary):
        return columns
    taken = [*columns, *map(str, data)]
    renamed = {name: unique_name(name, taken) for name in columns if name in data}
    if not is_frame:
        return {**{renamed.get(key, key): data[key] for key in data}, **columns}
    # Adding a thousand draws one by one would fragment the frame.
    added = _plain_frame(data)(columns)
    joined = data.rename(columns=renamed).reset_index(drop=True).join(added)
    joined.index = data.index
    return joined


def table_like(data: Any, columns: Columns) -> Any:
    """Return a table without shapes: a DataFrame if ``data`` is any kind of one, or else a dict."""
    return _plain_frame(data)(columns) if hasattr(data, "assign") else columns


def _plain_frame(data: Any) -> Any:
    """Return pandas's DataFrame, from the ancestors of a frame's own class."""
    return [kind for kind in type(data).__mro__ if hasattr(kind, "assign")][-1]


def rows_of(data: Any, rows: np.ndarray) -> Any:
    """Return some rows of a table, by position."""
    if hasattr(data, "iloc"):
        return data.iloc[rows]
    return {key: np.asarray(data[key])[rows] for key in data}
