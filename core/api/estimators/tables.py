"""Read scikit-learn's X and y, which may be arrays, as tables with named columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...data.names import unique_name
from ...runtime.errors import InputError, counted
from ..frames import cells_of, own_names, row_count
from ..geo import is_geo
from ..options import items_in


def as_table(X: Any, names: Sequence[str] | None = None, prefix: str = "x") -> Any:
    """Return a table as it is. An array's columns get ``names``, or else x0, x1 and so on."""
    if is_geo(X) and not hasattr(X, "columns"):
        return X.to_frame("geometry")
    if hasattr(X, "columns") or isinstance(X, Mapping):
        return X
    array = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if array.ndim != 2 or not array.shape[1]:
        raise InputError("Give a data frame, or a dense array with a row for each sample.")
    if names is None:
        names = [f"{prefix}{column}" for column in range(array.shape[1])]
    if len(names) != array.shape[1]:
        raise InputError(
            f"The array has {counted(array.shape[1], 'column')}, but that of the fit had "
            f"{len(names)}; give the same columns."
        )
    return dict(zip(names, array.T))


def column_names(table: Any, chosen: Any) -> list[str]:
    """Name some columns, which are ``chosen`` by name or by position."""
    keys = [str(key) for key in table]
    names = []
    for item in items_in(chosen) if isinstance(chosen, str) else np.array(chosen, object).ravel():
        if isinstance(item, str):
            names += own_names(table, [item])
        elif -len(keys) <= item < len(keys):
            names.append(keys[item])
        else:
            raise InputError(f"X has no column {item}; its {len(keys)} are numbered from 0.")
    return names


def coordinate_names(table: Any, xy: Any) -> list[str] | None:
    """Name the two columns of ``xy``, if it is given."""
    return None if xy is None else column_names(table, xy)


def is_category(column: Any) -> bool:
    """Say whether pandas holds a column as categories."""
    return str(getattr(column, "dtype", "")) == "category"


def one_column(y: Any) -> list[Any]:
    """Return the cells of a ``y`` that must be a single column."""
    if y is None:
        raise InputError("y is missing; give the values to learn, as in fit(X, y).")
    if np.ndim(y) == 2 and np.shape(y)[1] == 1:
        (column,) = (table := as_table(y))
        return cells_of(table[column])
    if np.ndim(y) != 1:
        raise InputError("y must be one column; for several pollutants, use Mixtures.")
    return cells_of(y)


def target_name(y: Any, table: Any, xy: Any) -> str:
    """Name the variable after a Series, for QGIS to show, unless a coordinate has that name."""
    name = getattr(y, "name", None) or next(iter(getattr(y, "columns", ())), None)
    if isinstance(name, str) and name not in (xy or ()):
        return name
    return unique_name("target", [str(key) for key in table])


def with_columns(table: Any, columns: Mapping[str, list[Any]]) -> Any:
    """Return a copy of a table with more ``columns``, which are matched by position."""
    for cells in columns.values():
        check_rows(row_count(table), len(cells))
    arrays = {name: np.array(cells, dtype=object) for name, cells in columns.items()}
    return table.assign(**arrays) if is_geo(table) else {**{k: table[k] for k in table}, **arrays}


def check_rows(in_x: int, in_y: int) -> None:
    """Refuse a ``y`` that has another length than ``X``."""
    if in_x != in_y:
        raise InputError(f"X has {counted(in_x, 'row')} and y has {in_y:,}; give as many of each.")
