"""Raster means and class shares around places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....core.data.buffers.focal import Ellipses, focal_means
from ....core.data.buffers.naming import radius_suffix
from ....core.data.grid import Grid
from ....core.data.values.numbers import NumberReader
from ....core.data.values.rules import ValueRules
from ....core.geostat.trends import MOST_LEVELS
from ....core.runtime.errors import InputError, blame
from ....core.runtime.task import Task
from ...io.rasters.bands import Band, sample
from .centres import Centres, Measured

_LEAST_COVERED = 0.25


def measure_band(
    band: Band,
    places: Centres,
    radii: Sequence[int],
    rules: ValueRules,
    *,
    categorical: bool,
    task: Task,
) -> list[Measured]:
    """A circle that holds no cell's centre takes the value of the cell that its point is in."""
    raster, source = band.raster, places.source
    xy = raster.from_crs(source.crs, source.transform_context, f"layer '{source.name}'")(places.xy)
    reader = NumberReader(band.name, rules, in_rows=False)

    def checked(values: np.ndarray) -> np.ndarray:
        with blame(f"Raster '{raster.name}'"):
            return reader.interpret(values.ravel()).reshape(values.shape)

    classes = _classes(band, rules, task.part(0, 0.3)) if categorical else None
    size, ellipses = (raster.columns, raster.rows), _ellipses(band, places, xy)
    means, covered = focal_means(
        lambda *window: checked(band.read(*window)),
        size,
        ellipses,
        radii,
        classes,
        task.part(0.3, 1),
    )
    (own,) = checked(sample([band], xy, task))
    under = own[None] if classes is None else np.array([(own == c) + 0 * own for c in classes])
    means = np.where(np.isnan(means), under[:, :, None], means)
    if np.isnan(means).all():
        raise InputError(
            f"Raster '{raster.name}' has no value near layer '{source.name}': they do not overlap, "
            "so one probably has the wrong CRS; check both."
        )
    # A circle that holds no cell's centre says nothing of how much of it has data.
    sliver = ((covered > 0) & (covered < _LEAST_COVERED)).any(axis=1)
    doubts: dict[str, Any] = {f"{band.name} has data in under a quarter of a circle": sliver}
    kinds = (
        [("", f"Mean of {band.name}")]
        if classes is None
        else [
            (f"{c:.0f}".replace("-", "m"), f"Share of class {c:.0f} of {band.name}")
            for c in classes
        ]
    )
    return [
        Measured(
            band.name, code + radius_suffix(radius), f"{label} within {radius:,} m", values, doubts
        )
        for (code, label), layer in zip(kinds, means)
        for radius, values in zip(radii, layer.T)
    ]


def _ellipses(band: Band, places: Centres, xy: np.ndarray) -> Ellipses:
    """Measure one pixel's sides on the ground at each place."""
    raster = band.raster
    column, row = raster.to_pixels(xy)
    step = 0.01
    here, right, below = (
        places.in_frame(raster.from_pixels(column + c, row + r), raster.crs)
        for c, r in ((0, 0), (step, 0), (0, step))
    )
    across, down = (right - here) / step, (below - here) / step
    products = ((a * b).sum(axis=1) for a, b in ((across, across), (across, down), (down, down)))
    return Ellipses(column, row, *products)


def _classes(band: Band, rules: ValueRules, task: Task) -> list[float]:
    """List the classes of the whole raster, so that any set of places gets the same fields."""
    whole = Grid(0, 0, 1, 1, band.raster.columns, band.raster.rows)
    found: set[float] = set()
    for done, block in enumerate(whole.blocks(1024)):
        task.at(done / whole.block_count(1024))
        values = band.read(block.column, block.row, block.columns, block.rows).ravel()
        changes = values[np.flatnonzero(values != np.roll(values, 1))]
        seen = np.append(changes, values[0])
        found.update(np.unique(seen[np.isfinite(seen)]).tolist())
        if len(found) > MOST_LEVELS or any(value % 1 for value in found):
            raise InputError(
                f"Raster '{band.raster.name}' does not hold up to {MOST_LEVELS} whole-numbered "
                "classes; reclassify it, or take it out of CATEGORICAL_RASTERS."
            )
    return sorted(found - set(rules.missing_codes))
