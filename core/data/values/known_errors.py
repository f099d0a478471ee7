"""Read ERROR_FIELD: the standard error that is known of each row's measurement."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import chdtr

from ...runtime.errors import DataError, InputError, counted
from ..observations import Observations
from .numbers import NumberReader
from .rules import ValueRules

_MOST_CAUTIOUS = 2.0
"""Stated errors may be so many times the true ones, as if they hold a bias that all share."""

_SIGNIFICANCE = 0.001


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
    values = monitors.measurements.values[:, 0]
    measured = ~np.isnan(values) & ~monitors.measurements.below[:, 0]
    errors = _read(name, cells, rules, measured)
    stated = errors[errors > 0]
    usual = float(np.median(stated)) if len(stated) else 0.0

    notes = [
        f"Each value of '{variable}' has the standard error in field '{name}' on top of the noise "
        f"that all values share (the nugget); its median is {usual:.3g}. Predictions and "
        "variograms leave that extra error out. In R² and RMSE, a value counts less the larger "
        "its error is."
    ]
    if empty := int((measured & np.isnan(errors)).sum()):
        notes.append(
            f"Field '{name}' is empty in {counted(empty, 'row')}. Those values have no error "
            "besides the nugget, and so count the most."
        )
    exact = errors == 0
    if usual and exact.any() and not values[exact].any():
        # A share of the value, or the root of a count, makes a zero look perfectly known.
        errors[exact] = usual
        notes.append(
            f"Field '{name}' is 0 only where '{variable}' is 0, which suggests a formula and not "
            "exact values. Those rows get the usual error."
        )
    return replace(monitors, errors=np.nan_to_num(errors)), notes


def check_errors_fit_values(monitors: Observations) -> None:
    """Refuse errors that are far too large for how well neighbouring values agree.

    Two values differ by their errors at the least. Errors in other units, or variances, do not.
    """
    if monitors.errors is None or monitors.originals.sum() < 2:
        return
    points = monitors.points[monitors.originals]
    values = monitors.measurements.values[monitors.originals, 0]
    errors = monitors.errors[monitors.originals]
    _, nearest = cKDTree(points).query(points, k=2)
    itself = nearest[:, 0] == np.arange(len(points))
    neighbour = np.where(itself, nearest[:, 1], nearest[:, 0])
    expected = errors**2 + errors[neighbour] ** 2
    uncertain = expected > 0
    if uncertain.mean() <= 1 / 2:
        return  # A few huge errors are how people tell a model to pass over some rows.
    ratio = float(np.mean((values - values[neighbour])[uncertain] ** 2 / expected[uncertain]))
    pairs = uncertain.sum() / 2  # Two rows are often each other's neighbour.
    if chdtr(pairs, pairs * ratio * _MOST_CAUTIOUS**2) < _SIGNIFICANCE:
        (variable,) = monitors.measurements.names
        raise DataError(
            f"neighbouring values of '{variable}' differ by only {np.sqrt(ratio):.0%} of what the "
            "errors in ERROR_FIELD imply, so those errors are too large; give one standard error "
            f"in the units of '{variable}', and not a variance, a percentage or a 95% margin."
        )


def _refuse_percentages(name: str, cells: Sequence[Any], variable: str) -> None:
    """``5%`` may be a twentieth of the value, or five points of a percentage."""
    for row, cell in enumerate(cells, 1):
        if isinstance(cell, str) and cell.rstrip().endswith("%"):
            raise DataError(
                f"field '{name}', the ERROR_FIELD, holds a percentage in row {row}; give each "
                f"error as a number in the units of '{variable}'."
            )


def _read(name: str, cells: Sequence[Any], rules: ValueRules, measured: np.ndarray) -> np.ndarray:
    """Return NaN for an empty cell, and for a row that was not ``measured``."""
    unsigned = [cell.strip().lstrip("±") if isinstance(cell, str) else cell for cell in cells]
    unsigned = [cell if wanted else None for cell, wanted in zip(unsigned, measured)]
    reader = NumberReader(name, rules)
    numbers, marks = reader.decode(unsigned)
    infinite = np.isinf(numbers)
    errors = np.where(infinite, np.inf, reader.interpret(numbers, marks))
    if np.isnan(errors).all():
        raise DataError(f"field '{name}', the ERROR_FIELD, is empty; fill it or leave it out.")
    wrong = np.flatnonzero((errors < 0) | np.isinf(errors))
    if len(wrong):
        raise DataError(
            f"field '{name}', the ERROR_FIELD, holds {errors[wrong[0]]:g} in row {wrong[0] + 1}, "
            "but a standard error cannot be negative or infinite; correct it, or delete the row."
        )
    return errors
