"""Whether a band holds amounts or the codes of classes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from ....core.runtime.errors import InputError, listed
from .bands import Band

_WINDOW, _WINDOWS_ACROSS = 128, 5
_MOST_CLASSES, _FEW_CLASSES = 50, 7


def holds_classes(band: Band, missing_codes: Sequence[float]) -> bool:
    """Decide for a band about which the user has said nothing, or stop if both are plausible."""
    if band.has_class_names:
        return True
    windows = _windows(band)
    for window in windows:
        window[np.isin(window, missing_codes)] = np.nan
    values = np.unique(np.concatenate([window[~np.isnan(window)] for window in windows]))
    if _could_be_percent(values) if band.has_palette else _could_be_codes(values, windows, band):
        shown = listed((f"{value:g}" for value in values), 6).replace("'", "")
        raise InputError(
            f"Raster '{band.raster.name}' holds {shown}{' with a palette' * band.has_palette}, "
            f"which could be classes or amounts; list '{band.name}' in CATEGORICAL_RASTERS or in "
            "NUMERIC_RASTERS."
        )
    return band.has_palette


def _windows(band: Band) -> list[np.ndarray]:
    """Read all of a small raster, and of a large one a grid of windows."""
    spans = []
    for length in (band.raster.columns, band.raster.rows):
        whole = length <= _WINDOW * _WINDOWS_ACROSS
        starts = [0] if whole else np.linspace(0, length - _WINDOW, _WINDOWS_ACROSS).astype(int)
        spans.append([(int(start), length if whole else _WINDOW) for start in starts])
    return [band.read(x, y, width, height) for (x, width), (y, height) in product(*spans)]


def _could_be_percent(values: np.ndarray) -> bool:
    """Products such as tree cover keep the values from 200 up for water and fill."""
    amounts = values[values < 200]
    return len(amounts) > 20 and 50 < amounts.max() <= 100 and len(amounts) > amounts.max() / 3


def _could_be_codes(values: np.ndarray, windows: list[np.ndarray], band: Band) -> bool:
    if not 2 <= len(values) <= _MOST_CLASSES or (values % 1).any():
        return False
    if len(values) == 2 and values[0] == 0 and values[1] in (1, 100):
        return False  # The mean is then the share of the class.
    steps = np.abs(np.concatenate([np.diff(window).ravel() for window in windows]))
    steps = steps[~np.isnan(steps)]
    patchy = np.mean(steps == 0) >= 0.5 if len(steps) else False
    consecutive = len(values) >= 0.7 * (np.ptp(values) + 1)
    if len(values) <= _FEW_CLASSES:
        return bool(patchy or not consecutive or (band.is_whole and values[0] != 0))
    # Heights climb a step at a time, and counts change from cell to cell. Classes do neither.
    jumps = steps[steps > 0] > np.median(np.diff(values))
    return bool(patchy and len(jumps) and np.mean(jumps) >= 0.3) or (
        not consecutive and len(values) <= 20 and values[-1] < 1000 and not _is_even(values)
    )


def _is_even(values: np.ndarray) -> bool:
    return len(set(np.diff(values).tolist())) == 1
