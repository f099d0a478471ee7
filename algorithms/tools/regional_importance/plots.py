"""The plots of the importance report."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.explain.result import Importance
from ....core.explain.summary import FeatureImportance, RegionImportance
from ...io.layers.crs import in_degrees
from ...io.layers.regions import RegionMap
from ...reports.figures import literal
from ...reports.page import Page
from ...reports.plots import draw_ranking
from ...styles import palette

_MOST_REGIONS = 60
_MOST_FEATURES = 30
_MOST_OUTLINES, _MOST_VERTICES = 3000, 10_000


def add_ranking_and_heat_map(page: Page, result: Importance) -> None:
    """Set the global ranking beside the regions, with a row per feature across both."""
    scored = [
        i
        for i, region in enumerate(result.regions)
        if region.features[0].measured or region.dominant
    ]
    scored = sorted(sorted(scored, key=lambda i: -result.regions[i].n)[:_MOST_REGIONS])
    overall = result.overall.features if result.overall else ()
    order = [result.features.index(name) for name in result.ranking]
    if overall:
        order.sort(key=lambda j: overall[j].rank or len(result.features) + 1)
    order = order[:_MOST_FEATURES]

    def draw(figure: Any) -> None:
        left, right = figure.subplots(1, 2, sharey=True, gridspec_kw={"width_ratios": [1, 3.2]})
        unscored = [FeatureImportance(name) for name in result.features]
        draw_ranking(left, [(overall or unscored)[j] for j in order], result.metric.change)
        left.set_title("Global ranking")
        if not scored:
            right.set_axis_off()
            return
        matrix = result.matrix[scored][:, order].T
        top = np.fmax.reduce(matrix, axis=None, initial=0) or 1
        image = right.imshow(
            matrix, cmap="YlGnBu", vmin=0, vmax=top, aspect="auto", interpolation="nearest"
        )
        for column, region in enumerate(result.regions[i] for i in scored):
            if region.dominant and (j := result.features.index(region.dominant.name)) in order:
                face = "black" if region.clear else "white"
                right.plot(
                    column,
                    order.index(j),
                    "o",
                    ms=4,
                    mfc=face,
                    mec="white" if region.clear else "black",
                )
        labels = [
            literal(r.name) + " *" * bool(r.reason) for r in (result.regions[i] for i in scored)
        ]
        right.set_xticks(range(len(scored)))
        right.set_xticklabels(labels, rotation=90, fontsize=8)
        right.set_title("Within each region")
        figure.colorbar(image, ax=right, label=result.metric.change, pad=0.02)

    cut = len(result.features) > len(order) or len(scored) == _MOST_REGIONS
    page.figure(
        "Left: each feature shuffled across all regions, with its 95% interval. Right: shuffled "
        "within each region that has a result. A dot marks the dominant feature, hollow where its "
        "lead is not clear; a star marks a region that is not reliable."
        + (" Only the largest regions and strongest features fit." if cut else ""),
        (10, 2.2 + 0.26 * len(order)),
        draw,
    )


def add_dominant_map(page: Page, result: Importance, region_map: RegionMap) -> None:
    colours = palette.category_colours(result.leaders)

    def look(region: RegionImportance) -> tuple[str, str]:
        if region.dominant is None:
            return (
                ("No result", "white") if region.reason else ("No feature matters", palette.NEUTRAL)
            )
        name = region.dominant.name
        if region.clear:
            return literal(name), colours[name]
        return f"{literal(name)} (lead not clear)", palette.paler(colours[name])

    def draw(figure: Any) -> None:
        from matplotlib.collections import PathCollection
        from matplotlib.patches import Patch

        axes, key = figure.subplots(1, 2, gridspec_kw={"width_ratios": [7, 3]})
        key.set_axis_off()
        paths = _outlines(region_map)
        looks = {i: look(result.regions[i]) for i in paths}
        faces = [colour for _, colour in looks.values()]
        # Many outlines go in as pixels, and thinner, so that they do not hide the colours.
        edges = {
            "edgecolors": "#555555",
            "linewidths": 0.3 * min(_MOST_OUTLINES / max(len(paths), 1), 1),
            "rasterized": sum(len(path) for path in paths.values()) > _MOST_VERTICES,
        }
        axes.add_collection(PathCollection(list(paths.values()), facecolors=faces, **edges))
        hatched = [path for i, path in paths.items() if result.regions[i].reason]
        axes.add_collection(PathCollection(hatched, facecolors="none", hatch="///", **edges))
        axes.autoscale_view()
        degrees = in_degrees(region_map.crs)
        latitude = np.radians(np.mean(axes.get_ylim())) if degrees else 0
        axes.set_aspect(1 / max(np.cos(latitude), 0.1))
        axes.set_axis_off()
        entries = sorted(set(looks.values()) - {("No result", "white")})
        handles = [
            Patch(facecolor=colour, edgecolor="#555555", label=text) for text, colour in entries
        ]
        handles.append(
            Patch(facecolor="white", edgecolor="#555555", hatch="///", label="Not reliable")
        )
        key.legend(handles=handles, loc="center left")

    page.figure("The dominant feature of each region.", (10, 5), draw)


def _outlines(region_map: RegionMap) -> dict[int, Any]:
    """Return each region's path, thinned to what a page can show."""
    from matplotlib.path import Path

    shapes = {i: g for i, g in enumerate(region_map.geometries) if g is not None}
    boxes = [shape.boundingBox() for shape in shapes.values()]
    width = max((b.xMaximum() for b in boxes), default=0) - min(
        (b.xMinimum() for b in boxes), default=0
    )
    paths = {}
    for i, shape in shapes.items():
        thinned = shape.simplify(width / 1500)
        thinned = (shape if thinned.isEmpty() else thinned).forceRHR()
        thinned.convertToMultiType()
        rings = [
            [(p.x(), p.y()) for p in ring] for part in thinned.asMultiPolygon() for ring in part
        ]
        paths[i] = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
    return paths
