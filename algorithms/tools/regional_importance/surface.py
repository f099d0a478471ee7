"""The surface of importance: a raster, and a map of what leads where."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ....core.data.grid import Grid, grid_over, round_size
from ....core.data.table import row_groups
from ....core.explain.result import Importance
from ....core.explain.scoring import Regions, Scoring
from ....core.explain.summary import Cause, FeatureImportance, RegionImportance
from ....core.explain.surface import Surface, importance_surface
from ....core.models.protocol import Output
from ....core.runtime.errors import InputError
from ....core.runtime.task import Task
from ... import compat
from ...io.layers.regions import RegionMap
from ...io.outputs.layout import Column
from ...io.outputs.outputs import Outputs
from ...io.outputs.sink import RELIABILITY
from ...io.rasters.geotiff import as_cells, geotiff
from ...io.rasters.shapes import cells_in, outlines
from ...styles.rasters import raster_styles, sample_of
from .areas import SampleArea
from .layers import style_dominant

_CELLS_INSIDE, _MOST_ACROSS = 60_000, 1500


@dataclass(frozen=True)
class MappedSurface:
    """``classes`` has a region for all cells that are alike, each with its shape in ``shapes``."""

    surface: Surface
    grid: Grid
    classes: Importance
    shapes: RegionMap
    width: str

    @property
    def one_line(self) -> str:
        share = np.mean(self.surface.causes[self.surface.inside] < 0)
        return (
            f"The surface is reliable on {share:.0%} of the samples' area. Importance shows what a "
            "model uses, not causes."
        )

    @property
    def sentences(self) -> list[str]:
        sound, shares = Counter[str](), self.surface.inside.sum()
        for region in self.classes.regions:
            if region.reason is None:
                sound[region.dominant.name if region.dominant and region.clear else ""] += region.n
        if not sound:
            return ["No part of the surface is reliable."]
        leads = ", ".join(f"{name} on {n / shares:.0%}" for name, n in sound.most_common(4) if name)
        return [
            f"The surface is reliable on {sum(sound.values()) / shares:.0%} of the samples' area, "
            f"from windows of at least {self.surface.window:,} samples, usually {self.width} wide. "
            + (
                f"A predictor clearly leads there: {leads}."
                if leads
                else "No predictor clearly leads."
            )
        ]


def map_surface(
    scoring: Scoring, result: Importance, area: SampleArea, task: Task
) -> MappedSurface:
    outline = area.on_the_map(area.outline(scoring.scored))
    if outline is None:
        raise InputError("No scored sample has a location, so there is no surface to map.")
    box = outline.boundingBox()
    side = max(
        np.sqrt(outline.area() / _CELLS_INSIDE), max(box.width(), box.height()) / _MOST_ACROSS
    )
    corners = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
    grid = grid_over(corners, round_size(side / 1.5), round_size(side / 1.5))
    inside = cells_in(outline, grid)
    surface = importance_surface(scoring, area.points, area.plane, grid, inside, task)
    keys = np.column_stack([surface.causes, surface.dominant, surface.clear, surface.stands_out])
    first, kinds = row_groups(1.0 * keys[inside])
    codes = np.zeros(len(inside), dtype=np.int32)
    codes[inside] = kinds + 1
    named = [*map(FeatureImportance, result.features), None]
    regions = []
    for (cause, dominant, clear, stands_out), cells in zip(keys[inside][first], np.bincount(kinds)):
        region = RegionImportance(
            "", cells, (), dominant=named[dominant], clear=bool(clear), stands_out=named[stands_out]
        )
        why = list(Cause)[cause]
        regions.append(region if cause < 0 else region.doubted(why, why.value))
    shapes = outlines(grid, codes)
    geometries = [shapes[code + 1] for code in range(len(regions))]
    classes = replace(result, regions=regions, order=result.colour_order)
    region_map = RegionMap(Regions([""] * len(regions), kinds), geometries, area.crs)
    return MappedSurface(surface, grid, classes, region_map, area.space.describe(surface.width))


def write_surface(outputs: Outputs, mapped: MappedSurface) -> None:
    result, surface, crs = mapped.classes, mapped.surface, mapped.shapes.crs
    if outputs.wanted("SURFACE"):
        bands = [Output(n, f"{n}: {result.metric.change}", "value") for n in result.features]
        # A raster cannot be hatched, so it shows nothing where it should not be trusted.
        values = np.where(surface.causes < 0, surface.importances, np.nan)
        with outputs.file("SURFACE") as path, geotiff(path, mapped.grid, crs, bands) as write:
            write(mapped.grid, list(as_cells(values)))
        styles = raster_styles(bands, [sample_of(cells[np.isfinite(cells)], 1) for cells in values])
        labels = (f"{name}: {result.metric.change}" for name in result.ranking)
        styles = {label: styles[label] for label in labels}
        lines = dict.fromkeys(styles, f"{mapped.one_line} What is not reliable is blank.")
        outputs.finish_raster("SURFACE", len(bands), crs, styles, lines)
    if not outputs.wanted("SURFACE_MAP"):
        return
    columns = [
        Column("dominant", "Dominant feature", str),
        Column("clear", "Lead is beyond sampling error", int),
        Column("stands_out", "Matters more here than elsewhere", str),
        *RELIABILITY,
    ]
    rows = [
        (r.dominant and r.dominant.name, r.clear, r.stands_out and r.stands_out.name)
        + (r.reason is None, r.reason)
        for r in result.regions
    ]
    with outputs.sink("SURFACE_MAP", columns, wkb_type=compat.WKB_MULTIPOLYGON, crs=crs) as sink:
        sink.add(rows, mapped.shapes.geometries)
        sink.style = partial(_style, result)
        sink.verdicts = {outputs.title("SURFACE_MAP"): mapped.one_line}


def _style(result: Importance, layer: Any) -> None:
    """Neighbours of one colour may differ in what stands out, and need no line between them."""
    style_dominant(result, layer)
    for rule in layer.renderer().rootRule().children()[:-1]:
        rule.symbol().symbolLayer(0).setStrokeColor(rule.symbol().color())
