"""Turn samples as people have them into rows to learn from: polygons' pixels, and a background."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...core.data.membership import moved_edges
from ...core.data.polygons import Cells, area_of
from ...core.data.values.categories import learn_levels
from ...core.runtime.errors import InputError, counted, listed
from ...core.runtime.task import slices
from .. import compat
from ..framework import Run
from ..io.layers.crs import Reprojection
from ..io.layers.ground import ground_weights
from ..io.layers.outlines import rings_of
from ..io.layers.source import Rows, Source
from ..io.rasters.bands import Raster
from ..io.rasters.covariates import RasterReader

MOST_SAMPLES = 10_000_000
MOST_BACKGROUND = 1_000_000
BACKGROUND = "background"
PRESENT = "present"

_MOST_PIXELS = 10_000
"""Of one polygon. A larger one gives every second row and column, or every third, and so on."""

_TRIED_CELLS = 20_000_000
_CELLS_AT_ONCE = 200_000


def with_pixels(run: Run, source: Source, rows: Rows) -> Rows:
    """Give a polygon a row for each pixel of the finest raster. Other samples stay as they are."""
    rasters = list(dict.fromkeys(band.raster for band in run.inputs.bands))
    is_polygons = source.geometry_type == compat.POLYGON_GEOMETRY
    if not (rasters and is_polygons and run.choice("POLYGONS") == "pixels"):
        return rows
    outlines = {}
    for feature in source.features():
        run.task.check()
        outlines[feature.id()] = rings_of(feature.geometry(), dense=True)
    example = next(filter(None, outlines.values()), [])
    finest = max((_Pixels(raster, source) for raster in rasters), key=lambda p: p.count(example))

    parts = []
    total = 0
    for id_, point in zip(rows.ids, rows.xy):
        run.task.check()
        centres = finest.centres(outlines[id_])
        parts.append(centres if len(centres) else point[None])
        if (total := total + len(parts[-1])) > MOST_SAMPLES:
            raise InputError(
                f"The polygons of layer '{source.name}' have over {MOST_SAMPLES:,} pixels, which "
                "is the limit; use fewer, or set POLYGONS=point."
            )
    run.note(
        [
            f"Took {counted(total, 'pixel')} of raster '{finest.raster.name}' from "
            f"{counted(len(rows), 'polygon')}. The pixels of a polygon stay together when the "
            "model is tested."
        ]
    )
    owners = np.arange(len(rows)).repeat([len(part) for part in parts]).tolist()
    cells = {name: [column[row] for row in owners] for name, column in rows.cells.items()}
    return Rows([rows.ids[row] for row in owners], cells, np.vstack([rows.xy[:0], *parts]), [])


class _Pixels:
    """Finds the pixels of a ``raster`` in the polygons of a layer."""

    def __init__(self, raster: Raster, source: Source) -> None:
        owner = f"layer '{source.name}'"
        self.raster = raster
        self._to_raster = raster.from_crs(source.crs, source.transform_context, owner)
        self._back = Reprojection(raster.crs, source.crs, source.transform_context, owner)

    def _edges(self, rings: list[np.ndarray]) -> np.ndarray | None:
        edges = moved_edges(rings, lambda ring: self.raster.ring_to_pixels(self._to_raster(ring)))
        return edges if edges is not None and np.ptp(edges[:, 1::2]) > 0 else None

    def count(self, rings: list[np.ndarray]) -> float:
        """Return about how many a polygon has."""
        edges = self._edges(rings)
        return 0.0 if edges is None else area_of(edges)

    def centres(self, rings: list[np.ndarray]) -> np.ndarray:
        """Return their centres in the layer's CRS."""
        edges = self._edges(rings)
        if edges is None:
            return np.empty((0, 2))
        step = max(
            np.ceil(np.sqrt(area_of(edges) / _MOST_PIXELS)), np.ptp(edges[:, 1::2]) // 1e5, 1
        )
        centres = np.vstack([np.empty((0, 2)), *Cells(edges / step).centres()])
        return self.located(np.floor(centres * step) + 0.5)

    def located(self, pixels: np.ndarray) -> np.ndarray:
        """Take (columns, rows) to the layer's CRS."""
        return self._back(self.raster.from_pixels(*pixels.T))


def with_background(run: Run, source: Source, rows: Rows, target: str) -> Rows:
    """Call all ``rows`` present, and add BACKGROUND cells, whose ids are negative."""
    count = run.integer("BACKGROUND")
    if count > MOST_BACKGROUND:
        raise InputError(f"BACKGROUND is {count:,} and the limit is {MOST_BACKGROUND:,}; lower it.")
    if run.fields_beside_bands("FEATURES", source) or not run.inputs.bands:
        raise InputError(
            "BACKGROUND points have no fields, so the model can learn only from "
            "COVARIATE_RASTERS; give those, and leave FEATURES empty."
        )
    if len(values := learn_levels(rows.cells.get(target, []))) > 1:
        raise InputError(
            f"Layer '{source.name}': field '{target}' holds {listed(values)}, but with BACKGROUND "
            "every sample is a presence; keep only the presences, or leave BACKGROUND out to use "
            "absences."
        )
    source.require_geometry()
    xy = _random_cells(run, source, count)
    run.note([f"Drew {counted(len(xy), 'background cell')} from where every raster has a value."])
    cells: dict[str, list[Any]] = {
        name: [*column, *[None] * len(xy)] for name, column in rows.cells.items()
    }
    cells[target] = [PRESENT] * len(rows) + [BACKGROUND] * len(xy)
    return Rows([*rows.ids, *range(-1, -len(xy) - 1, -1)], cells, np.vstack([rows.xy, xy]), [])


def _random_cells(run: Run, source: Source, count: int) -> np.ndarray:
    """Draw so many different cells of the first raster, evenly over the ground."""
    bands = [band for band in run.inputs.bands if not band.is_error]
    raster = bands[0].raster
    context = source.transform_context
    reader = RasterReader(bands, run.value_rules(), raster.crs, context, f"raster '{raster.name}'")
    rng = np.random.default_rng(run.integer("SEED"))
    total = raster.columns * raster.rows
    cells = rng.choice(total, min(total, 1000 * count, _TRIED_CELLS), replace=False)
    found = np.empty((0, 2))
    for piece in slices(len(cells), min(4 * count, _CELLS_AT_ONCE)):
        pixels = np.column_stack(np.divmod(cells[piece], raster.columns)[::-1]) + 0.5
        xy = raster.from_pixels(*pixels.T)
        known = ~np.isnan(reader.numbers(xy, run.task.worker())).any(axis=0)
        kept = known & (rng.random(len(xy)) < ground_weights(xy, raster.crs))
        found = np.vstack([found, pixels[kept]])
        if len(found) >= count:
            break
    if not len(found):
        raise InputError(
            "No cell has a value in all of the COVARIATE_RASTERS, so no BACKGROUND can be drawn; "
            "check that they overlap."
        )
    return _Pixels(raster, source).located(found[:count])
