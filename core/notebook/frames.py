"""Read a pandas data frame or a dictionary of columns by the same rules as a layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError, listed
from ..names import find_name
from ..table import Feature, Table
from ..values.columns import read_column
from ..values.numbers import NumberReader, ValueRules


def cells_of(column: Any) -> list[Any]:
    """Return plain Python values, with ``None`` for those that pandas marks as missing."""
    cells = column.tolist() if hasattr(column, "tolist") else list(column)
    if hasattr(column, "isna"):
        return [None if missing else cell for cell, missing in zip(cells, column.isna())]
    return [cell.item() if isinstance(cell, np.generic) else cell for cell in cells]


def columns_named(data: Any, names: Sequence[str]) -> list[list[Any]]:
    keys = list(data)
    positions = [find_name(name, [str(key) for key in keys], names) for name in names]
    if missing := [name for name, position in zip(names, positions) if position is None]:
        raise InputError(f"The data has no column {listed(missing)}; it has {listed(keys, 40)}.")
    return [cells_of(data[keys[position]]) for position in positions if position is not None]


def row_count(data: Any) -> int:
    return len(data[next(iter(data))])


def feature_values(data: Any, features: Sequence[Feature]) -> np.ndarray:
    """Return the matrix that a model with these features predicts from."""
    columns = [
        (feature, read_column(feature, cells, NumberReader(feature.name, ValueRules())))
        for feature, cells in zip(features, columns_named(data, [f.name for f in features]))
    ]
    return Table.of(columns, row_count(data)).values


def locations(data: Any, xy: Sequence[str] | None) -> np.ndarray:
    if xy is None:
        return np.full((row_count(data), 2), np.nan)
    return feature_values(data, [Feature(name) for name in xy])
