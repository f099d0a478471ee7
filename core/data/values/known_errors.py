"""Read ERROR_FIELD: the standard error that is known of each row's measurement."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...runtime.errors import DataError, InputError, counted
from ..observations import Observations
from .numbers import NumberReader
from .rules import ValueRules


def with_known_errors(
    monitors: Observations, name: str, cells: Sequence[Any], rules: ValueRules
) -> tuple[Observations, list[str]]:
    """Give the ``monitors`` of one variable the errors in the ``cells`` of a field, with notes.

    A row without one has only the noise that all rows share, as a reference instrument does.
    """
    (variable,) = monitors.measurements.names
    if name == variable:
        raise InputError(
            f"Field '{name}' is both FIELD and ERROR_FIELD; choose the field that holds the "
            "standard errors of its values."
        )
    _refuse_percentages(name, cells, variable)
    errors = NumberReader(name, rules).read(cells)
    measured = ~np.isnan(monitors.measurements.values[:, 0])
    _check(name, np.where(measured, errors, np.nan))

    notes = [
        f"Each value of '{variable}' has the standard error in field '{name}', besides the nugget. "
        "Predictions are of a measurement without such an error."
    ]
    if empty := int((measured & np.isnan(errors)).sum()):
        notes.append(
            f"Field '{name}' is empty in {counted(empty, 'row')}. Those values have no error "
            "besides the nugget, and so count the most."
        )
    return replace(monitors, errors=np.nan_to_num(errors)), notes


def _refuse_percentages(name: str, cells: Sequence[Any], variable: str) -> None:
    """``5%`` may be a twentieth of the value, or five points of a percentage."""
    for row, cell in enumerate(cells, 1):
        if isinstance(cell, str) and cell.rstrip().endswith("%"):
            raise DataError(
                f"field '{name}', the ERROR_FIELD, holds a percentage in row {row}; give each "
                f"error as a number in the units of '{variable}'."
            )


def _check(name: str, errors: np.ndarray) -> None:
    if np.isnan(errors).all():
        raise DataError(f"field '{name}', the ERROR_FIELD, is empty; fill it or leave it out.")
    negative = np.flatnonzero(errors < 0)
    if len(negative):
        raise DataError(
            f"field '{name}', the ERROR_FIELD, holds {errors[negative[0]]:g} in row "
            f"{negative[0] + 1}, but a standard error cannot be negative; correct it, or list it "
            "in MISSING_CODES."
        )
