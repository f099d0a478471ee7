"""Sums of raster cells whose centres lie within a distance of each point.

A circle on the ground is an ellipse in pixels, and each raster row crosses it in one span. With
running sums along the rows, a span costs two look-ups however many cells it holds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...runtime.task import SILENT, Task, slices

_TILE = 1024
_STRIP_CELLS = 2**21
_SPANS_AT_ONCE = 2**18

Window = Callable[[int, int, int, int], np.ndarray]
"""Reads (column, row, columns, rows) of a raster, with NaN for no data."""


@dataclass(frozen=True)
class Ellipses:
    """Each point's fractional ``column`` and ``row``, and how pixel offsets turn into metres.

    An offset (c, r) is at a squared distance of across·c² + 2·skew·c·r + down·r².
    """

    column: np.ndarray
    row: np.ndarray
    across: np.ndarray
    skew: np.ndarray
    down: np.ndarray

    def take(self, rows: np.ndarray) -> Ellipses:
        return Ellipses(*(array[rows] for array in vars(self).values()))

    def extent(self, radius: float) -> tuple[np.ndarray, np.ndarray]:
        """Return how many columns and rows a radius spans on either side."""
        determinant = self.across * self.down - self.skew**2
        return radius * np.sqrt(self.down / determinant), radius * np.sqrt(
            self.across / determinant
        )


def focal_means(
    read: Window,
    size: tuple[int, int],
    ellipses: Ellipses,
    radii: Sequence[float],
    classes: Sequence[float] | None = None,
    task: Task = SILENT,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (layers, points, radii): one layer of means, or a layer of shares for each class.

    Cells without data are left out. NaN stands where a circle holds no centre of a cell with data.
    Also return the share of each circle that has data, (points, radii).
    """
    sums = np.zeros((2 if classes is None else 1 + len(classes), len(ellipses.row), len(radii)))
    wide, high = ellipses.extent(max(radii))
    column, row = ellipses.column, ellipses.row
    near = np.flatnonzero(
        (column + wide > 0) & (column - wide < size[0]) & (row + high > 0) & (row - high < size[1])
    )
    tiles = np.unique(
        np.floor(row[near] / _TILE) * 2**24 + np.floor(column[near] / _TILE), return_inverse=True
    )[1]
    order = near[np.argsort(tiles, kind="stable")]
    groups = np.split(order, np.cumsum(np.bincount(tiles))[:-1]) if len(near) else []
    for done, members in enumerate(groups):
        left, right = (
            np.clip(
                [(column - wide)[members].min(), (column + wide)[members].max() + 1], 0, size[0]
            )
            .astype(int)
            .tolist()
        )
        top, bottom = (
            np.clip([(row - high)[members].min(), (row + high)[members].max() + 1], 0, size[1])
            .astype(int)
            .tolist()
        )
        for strip in slices(bottom - top, _STRIP_CELLS // (right - left) // (1 + len(sums) // 4)):
            task.at(done / len(groups))
            corner = (left, top + strip.start)
            running = _running_sums(read(*corner, right - left, strip.stop - strip.start), classes)
            for k, radius in enumerate(radii):
                spans = int(min(2 * high[members].max() + 2, running.shape[1]))
                for piece in slices(len(members), _SPANS_AT_ONCE // spans):
                    task.check()
                    some = members[piece]
                    sums[:, some, k] += _span_sums(running, corner, ellipses.take(some), radius)
    cell_areas = np.sqrt(ellipses.across * ellipses.down - ellipses.skew**2)
    covered = sums[0] * cell_areas[:, None] / (np.pi * np.square(radii))
    return sums[1:] / np.where(sums[0] > 0, sums[0], np.nan), covered


def _running_sums(values: np.ndarray, classes: Sequence[float] | None) -> np.ndarray:
    """Return (layers, rows, columns + 1). The first layer counts the cells with data."""
    valid = np.isfinite(values)
    layers = (
        [valid, np.where(valid, values, 0)]
        if classes is None
        else [valid, *(values == c for c in classes)]
    )
    running = np.zeros((len(layers), values.shape[0], values.shape[1] + 1))
    for layer, cells in zip(running, layers):
        np.cumsum(cells, axis=1, out=layer[:, 1:])
    return running


def _span_sums(
    running: np.ndarray, corner: tuple[int, int], e: Ellipses, radius: float
) -> np.ndarray:
    layers, rows, stride = running.shape
    column, row, high = e.column - corner[0] - 0.5, e.row - corner[1] - 0.5, e.extent(radius)[1]
    first = np.clip(np.ceil(row - high), 0, rows).astype(np.intp)
    counts = np.clip(np.floor(row + high) + 1, 0, rows).astype(np.intp) - first
    owner = np.repeat(np.arange(len(row)), counts)
    line = np.arange(len(owner)) + (first - np.cumsum(counts) + counts)[owner]
    offset = line - row[owner]
    middle = column[owner] - (e.skew / e.across)[owner] * offset
    half = (radius / np.sqrt(e.across))[owner] * np.sqrt(
        np.maximum(1 - (offset / high[owner]) ** 2, 0)
    )
    start = line * stride + np.clip(np.ceil(middle - half), 0, stride - 1).astype(np.intp)
    stop = line * stride + np.clip(np.floor(middle + half) + 1, 0, stride - 1).astype(np.intp)
    flat = running.reshape(layers, -1)
    return np.array([np.bincount(owner, layer[stop] - layer[start], len(row)) for layer in flat])
