"""A north-up grid of cells, and how one is chosen."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..runtime.errors import InputError

MOST_CELLS = 1_000_000_000
_DEFAULT_CELLS_ACROSS = 1000
_SLIVER = 1e-4  # Of a cell.

Box = tuple[float, float, float, float]
"""Left, bottom, right and top."""


@dataclass(frozen=True)
class Grid:
    """``column`` and ``row`` place a block within the grid that it was cut from."""

    left: float
    top: float
    width: float
    height: float
    columns: int
    rows: int
    column: int = 0
    row: int = 0

    @property
    def box(self) -> Box:
        right, bottom = self.left + self.columns * self.width, self.top - self.rows * self.height
        return self.left, bottom, right, self.top

    @property
    def geotransform(self) -> tuple[float, ...]:
        return self.left, self.width, 0.0, self.top, 0.0, -self.height

    def centres(self) -> np.ndarray:
        """Return (cells, 2), row by row from the top."""
        xy = np.empty((self.rows, self.columns, 2))
        xy[:, :, 0] = self.left + (np.arange(self.columns) + 0.5) * self.width
        xy[:, :, 1] = (self.top - (np.arange(self.rows) + 0.5) * self.height)[:, None]
        return xy.reshape(-1, 2)

    def block_count(self, side: int) -> int:
        return -(-self.rows // side) * -(-self.columns // side)

    def blocks(self, side: int) -> Iterator[Grid]:
        for row in range(0, self.rows, side):
            for column in range(0, self.columns, side):
                corner = self.left + column * self.width, self.top - row * self.height
                size = min(side, self.columns - column), min(side, self.rows - row)
                yield Grid(*corner, self.width, self.height, *size, column, row)


def grid_over(
    box: Box, width: float, height: float, origin: tuple[float, float] | None = None
) -> Grid:
    """Return the cells whose centres lie in ``box``, on a lattice through ``origin``.

    Boxes that adjoin then give grids that adjoin. Without an origin, the grid covers all of the
    box: exactly if that is whole cells, else with the lattice through (0, 0). It must, because
    the box next to it may be of either kind.
    """
    left, bottom, right, top = box
    across, down = (right - left) / width, (top - bottom) / height
    if not max(across, 1) * max(down, 1) <= MOST_CELLS:
        fitting = round_size(math.sqrt((right - left) * (top - bottom) / MOST_CELLS))
        raise InputError(
            f"The grid would have {across * down:,.0f} cells and the limit is {MOST_CELLS:,}; use "
            f"a PIXEL_SIZE of at least {fitting:g} in the grid's units, or split the EXTENT."
        )
    cover = origin is None
    if origin is None:
        whole = max(abs(across - round(across)), abs(down - round(down))) < _SLIVER
        origin = (left, top) if whole else (0.0, 0.0)
    first, last = _cell_edges((left - origin[0]) / width, (right - origin[0]) / width, cover)
    upper, lower = _cell_edges((origin[1] - top) / height, (origin[1] - bottom) / height, cover)
    if last <= first or lower <= upper or (cover and max(across, down) < 1 - _SLIVER):
        raise InputError(
            f"A pixel of {width:g} is larger than the extent, which is {right - left:g} by "
            f"{top - bottom:g}; give PIXEL_SIZE in the grid's units, such as degrees."
        )
    corner = origin[0] + first * width, origin[1] - upper * height
    return Grid(*corner, width, height, last - first, lower - upper)


def _cell_edges(start: float, stop: float, cover: bool) -> tuple[int, int]:
    if cover:
        return math.floor(start + _SLIVER), math.ceil(stop - _SLIVER)
    return math.floor(start + 0.5), math.floor(stop + 0.5)


def round_size(size: float) -> float:
    """Round up to 1, 2 or 5 times a power of ten."""
    power = math.floor(math.log10(size))
    return next(s for step in (1, 2, 5, 10) if (s := float(f"{step}e{power}")) >= size)


def default_pixel_size(box: Box, monitors: Box | None) -> float:
    """Go by the monitors' extent where that is sensible, so that runs over parts of it agree."""
    side = max(box[2] - box[0], box[3] - box[1])
    if monitors is not None:
        size = round_size(
            max(monitors[2] - monitors[0], monitors[3] - monitors[1]) / _DEFAULT_CELLS_ACROSS
        )
        if 50 <= side / size <= 5 * _DEFAULT_CELLS_ACROSS:
            return size
    return round_size(side / _DEFAULT_CELLS_ACROSS)


def bounds(xy: np.ndarray, margin: float = 0.0) -> Box:
    """Return the box around some points, widened by a share of its longer side."""
    low, high = np.nanmin(xy, axis=0), np.nanmax(xy, axis=0)
    pad = margin * (high - low).max()
    return float(low[0] - pad), float(low[1] - pad), float(high[0] + pad), float(high[1] + pad)
