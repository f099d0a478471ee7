"""The maps of the importance report."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....core.explain.result import Importance
from ....core.explain.summary import RegionImportance
from ....core.runtime.task import slices
from ...io.layers.crs import in_degrees
from ...io.layers.regions import RegionMap
from ...reports.figures import literal
from ...reports.outlines import outlines
from ...reports.page import Page
from ...styles import palette

_MOST_OUTLINES, _MOST_VERTICES, _MOST_LABELS = 3000, 10_000, 64
_LABEL = {
    "fontsize": 7,
    "ha": "center",
    "va": "center",
    "bbox": {"facecolor": "white", "alpha": 0.85, "lw": 0, "boxstyle": "round,pad=0.15"},
}


def add_dominant_map(page: Page, result: Importance, region_map: RegionMap, caption: str) -> None:
    colours = palette.category_colours(result.colour_order)

    def look(region: RegionImportance) -> tuple[str, str]:
        if region.dominant is None:
            return (
                ("No result", "white")
                if region.reason
                else ("No predictor matters", palette.NEUTRAL)
            )
        name = region.dominant.name
        if region.clear:
            return literal(name), colours[name]
        return f"{literal(name)} (not clearly first)", palette.paler(colours[name])

    _add_map(page, result.regions, region_map, look, caption)


def add_contrast_map(page: Page, result: Importance, region_map: RegionMap) -> None:
    colours = palette.category_colours(result.colour_order)

    def look(region: RegionImportance) -> tuple[str, str]:
        if region.stands_out:
            return literal(region.stands_out.name), colours[region.stands_out.name]
        return ("No result", "white") if region.reason else ("Nothing stands out", palette.NEUTRAL)

    if any(region.stands_out for region in result.regions):
        caption = "What matters more in each region than in the others, beyond sampling error."
        _add_map(page, result.regions, region_map, look, caption)


def add_diagnosis_map(page: Page, result: Importance, region_map: RegionMap) -> None:
    def look(region: RegionImportance) -> tuple[str, str]:
        if not region.diagnosis:
            return "No result", "white"
        colour, _ = palette.DIAGNOSIS[region.diagnosis]
        return region.diagnosis, colour

    caption = "Where the model works, and where it does not. The table explains each diagnosis."
    _add_map(page, result.regions, region_map, look, caption)


def _add_map(
    page: Page,
    regions: Sequence[RegionImportance],
    region_map: RegionMap,
    look: Callable[[RegionImportance], tuple[str, str]],
    caption: str,
) -> None:
    labelled = len(regions) <= _MOST_LABELS and all(0 < len(r.name) <= 3 for r in regions)

    def draw(figure: Any) -> None:
        from matplotlib.collections import PathCollection
        from matplotlib.patches import Patch
        from matplotlib.path import Path

        axes, key = figure.subplots(1, 2, gridspec_kw={"width_ratios": [7, 3]})
        key.set_axis_off()
        paths = outlines(region_map.geometries)
        looks = {i: look(regions[i]) for i in paths}
        faces = [colour for _, colour in looks.values()]
        # Many outlines go in as pixels, and thinner, so that they do not hide the colours.
        edges = {
            "edgecolors": "#555555",
            "linewidths": 0.3 * min(_MOST_OUTLINES / max(len(paths), 1), 1),
            "rasterized": sum(len(path) for path in paths.values()) > _MOST_VERTICES,
        }
        own = edges if regions[0].name else {**edges, "edgecolors": faces}
        axes.add_collection(PathCollection(list(paths.values()), facecolors=faces, **own))
        hatched = [path for i, path in paths.items() if regions[i].reason]
        # A hatch is drawn afresh for each path, so many share one.
        hatched = [Path.make_compound_path(*hatched[s]) for s in slices(len(hatched), 500)]
        axes.add_collection(PathCollection(hatched, facecolors="none", hatch="///", **edges))
        for i, shape in enumerate(region_map.geometries if labelled else ()):
            if shape is not None:
                spot = shape.pointOnSurface().asPoint()
                axes.text(spot.x(), spot.y(), literal(regions[i].name), **_LABEL)
        axes.autoscale_view()
        degrees = in_degrees(region_map.crs)
        latitude = np.radians(np.mean(axes.get_ylim())) if degrees else 0
        axes.set_aspect(1 / max(np.cos(latitude), 0.1))
        axes.set_axis_off()
        entries = sorted(set(looks.values()) - {("No result", "white")})
        handles = [
            Patch(facecolor=colour, edgecolor="#555555", label=text) for text, colour in entries
        ]
        if hatched:
            handles.append(
                Patch(facecolor="white", edgecolor="#555555", hatch="///", label="Not reliable")
            )
        key.legend(handles=handles, loc="center left")

    page.figure(caption, (9, 4.5), draw)
