"""Read the weights of places, and tell counts from a raster's undeclared code for no data."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from ...core.data.values.amounts import check_not_negative
from ...core.data.values.rules import ValueRules
from ...core.runtime.errors import DataError, InputError, blame
from ...core.runtime.task import Task
from ..framework import Run
from ..io.rasters.bands import Band, Raster, sample

_NO_COUNT = 2**31 - 2  # Nothing is counted in such numbers; they end the ranges of data types.
# Each is a code if it is more than so many times any other cell.
_CUSTOMARY_CODES = {
    255: 2,
    **{10**digits - 1: 2 for digits in range(3, 10)},
    **{10**digits: 2 for digits in range(6, 10)},  # Single precision rounds long nines to these.
    **dict.fromkeys((32766, 32767, 65533, 65534, 65535, 2**24 - 1), 1),
}
_WINDOW = 2048
# Past these, finding the cells outside the areas would take longer than the means.
_MOST_SEARCHED_CELLS, _MOST_INHABITED_CELLS = 100_000_000, 10_000_000


class WeightRaster:
    def __init__(self, band: Band, rules: ValueRules, task: Task) -> None:
        self.raster = band.raster
        self._band = band
        self._rules = rules
        self._task = task
        self._largest_count = 0.0
        self._met_no_count = False

    def at(self, xy: np.ndarray) -> np.ndarray:
        """Return the weights at points in the raster's CRS. No data weighs nothing."""
        (weights,) = sample([self._band], xy, self._task)
        self._met_no_count |= bool((np.abs(weights) >= _NO_COUNT).any())
        weights = self._without_codes(weights)
        with blame(f"Raster '{self.raster.name}'"):
            self._refuse_codes(weights)
            check_not_negative(weights, "a cell")
        return weights

    def inhabited(self) -> np.ndarray:
        """Return the centres of the cells with a weight, in pixels; none if there are too many."""
        found = [np.empty((0, 2))]
        if self.raster.columns * self.raster.rows > _MOST_SEARCHED_CELLS:
            return found[0]
        for corner, cells in self._windows():
            found.append(np.argwhere(cells > 0)[:, ::-1] + corner + 0.5)
            if sum(map(len, found)) > _MOST_INHABITED_CELLS:
                return found[0]
        return np.vstack(found)

    def notes(self) -> list[str]:
        if not self._met_no_count:
            return []
        return [f"Took the cells of raster '{self.raster.name}' beyond ±2 billion as no data."]

    def _without_codes(self, cells: np.ndarray) -> np.ndarray:
        missing = ~(np.abs(cells) < _NO_COUNT)
        for code in self._rules.missing_codes:
            missing |= np.isclose(cells, code, rtol=1e-7, atol=0)
        cells = np.where(missing, 0.0, cells)
        for code, meaning in self._rules.numbers.items():
            cells[cells == code] = meaning
        return cells

    def _refuse_codes(self, weights: np.ndarray) -> None:
        for code in np.unique(weights[np.isin(weights, list(_CUSTOMARY_CODES))]).tolist():
            real = code in self._rules.numbers.values()
            if not real and not self._has_count_from(code / _CUSTOMARY_CODES[code]):
                raise DataError(
                    f"it holds {code:.0f}, far above its other cells, which looks like a code for "
                    f"no data; set MISSING_CODES={code:.0f}, or VALUE_CODES={code:.0f}={code:.0f} "
                    "if it is a real weight."
                )

    def _has_count_from(self, least: float) -> bool:
        """Search the whole raster, so that the verdict does not depend on the areas."""
        if self._largest_count < least:
            for _, cells in self._windows():
                counts = cells[~np.isin(cells, list(_CUSTOMARY_CODES))]
                self._largest_count = max(self._largest_count, counts.max(initial=0))
                if self._largest_count >= least:
                    break
        return self._largest_count >= least

    def _windows(self) -> Iterator[tuple[tuple[int, int], np.ndarray]]:
        """Yield each window's first column and row, and its weights."""
        columns, rows = self.raster.columns, self.raster.rows
        for row, column in product(range(0, rows, _WINDOW), range(0, columns, _WINDOW)):
            self._task.check()
            size = min(_WINDOW, columns - column), min(_WINDOW, rows - row)
            yield (column, row), self._without_codes(self._band.read(column, row, *size))


def open_weights(run: Run) -> WeightRaster | None:
    for layer in run.inputs.layers("WEIGHT_RASTER"):
        if len(bands := Raster(layer).bands) > 1:
            raise InputError(
                f"Raster '{layer.name()}', the WEIGHT_RASTER, has {len(bands)} bands; keep one "
                "with 'Rearrange bands'."
            )
        return WeightRaster(bands[0], run.value_rules(), run.task.worker())
    return None
