"""The plots of the importance report."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.explain.result import Importance
from ....core.explain.summary import FeatureImportance
from ...reports.figures import literal
from ...reports.page import Page
from ...reports.plots import draw_ranking
from ...styles import palette

_MOST_REGIONS = 60
_MOST_FEATURES = 30
_MOST_CURVES = 6
_DIRECTIONS = {"raises": "#d55e00", "lowers": "#0072b2", "mixed": "#009e73", "slight": "#aaaaaa"}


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


def add_curves(page: Page, result: Importance) -> None:
    """Draw the strongest features' curves, with a line for each reliable region."""
    regions = sorted((r for r in result.regions if r.reason is None), key=lambda r: -r.n)
    regions = sorted(regions[:_MOST_REGIONS], key=lambda region: region.name)
    lines = {
        name: [(r.name, r.features[j]) for r in regions if r.features[j].curve]
        for j, name in enumerate(result.features)
    }
    ranked = [name for name in result.ranking if name not in result.group_of]
    shown = [name for name in ranked if any(f.direction for _, f in lines[name])]
    shown, named = shown[:_MOST_CURVES], len(regions) <= 7
    if not shown:
        return
    colours = palette.category_colours([region.name for region in regions])

    def draw(figure: Any) -> None:
        panels = figure.subplots(-(-len(shown) // 3), min(len(shown), 3), squeeze=False).ravel()
        handles = {}
        for axes, name in zip(panels, shown):
            for region, feature in lines[name]:
                label = region if named else feature.direction or "slight"
                colour = colours[region] if named else _DIRECTIONS[label]
                (handles[label],) = axes.plot(
                    *feature.curve or (), color=colour, lw=1.1, alpha=0.85
                )
            axes.axhline(0, color=palette.NEUTRAL, lw=0.6, zorder=0)
            members = result.groups.get(name)
            axes.set_xlabel(f"{literal(members[0])}, with its group" if members else literal(name))
            axes.locator_params(axis="x", nbins=4)
        for axes in panels[::3]:
            axes.set_ylabel("Effect on the prediction")
        for axes in panels[len(shown) :]:
            axes.set_axis_off()
        labels = sorted(handles)
        above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncol": 2, "fontsize": 8}
        panels[0].legend([handles[k] for k in labels], list(map(literal, labels)), **above)

    page.heading("Which way")
    page.figure(
        "What each leading feature does to the prediction, with a line for each reliable region "
        "over the values that occur there (accumulated local effects). Each is centred on 0.",
        (3.3 * min(len(shown), 3), 2.6 * -(-len(shown) // 3)),
        draw,
    )
