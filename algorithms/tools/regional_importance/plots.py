"""The plots of the importance report."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.explain.result import Importance
from ....core.explain.summary import Curve, FeatureImportance
from ...reports.figures import literal
from ...reports.page import Page
from ...reports.plots import draw_ranking
from ...styles import palette

_MOST_REGIONS = 60
_MOST_FEATURES = 30
_MOST_CURVES = 6
_MOST_LINES = 24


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
        left.set_title("Overall")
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
                size = 8 if region.clear else 3.5
                right.plot(column, order.index(j), "o", ms=size, mfc="white", mec="black", mew=0.7)
        labels = [
            literal(r.name) + " *" * bool(r.reason) for r in (result.regions[i] for i in scored)
        ]
        right.set_xticks(range(len(scored)))
        right.set_xticklabels(labels, rotation=90, fontsize=8)
        right.set_title("Within each region")
        figure.colorbar(image, ax=right, label=result.metric.change, pad=0.02)

    cut = len(result.features) > len(order) or len(scored) == _MOST_REGIONS
    page.figure(
        "Left: each predictor shuffled across all regions, with its 95% interval. Right: shuffled "
        "within each region that has a result. A dot marks the leading predictor, and is small "
        "if that is not clearly first. A star marks a region that is not reliable."
        + (" Only the largest regions and strongest predictors fit." if cut else ""),
        (10, 2.2 + 0.26 * len(order)),
        draw,
    )


def add_curves(page: Page, result: Importance) -> None:
    """Draw the strongest features' curves, with a named line for each reliable region."""
    reliable = sorted((r for r in result.regions if r.reason is None), key=lambda r: -r.n)
    regions = sorted(reliable[:_MOST_LINES], key=lambda region: region.name)
    lines = {
        name: [(r.name, r.features[j]) for r in regions if r.features[j].curve]
        for j, name in enumerate(result.features)
    }
    ranked = [name for name in result.ranking if name not in result.group_of]
    shown = [name for name in ranked if any(f.direction for _, f in lines[name])][:_MOST_CURVES]
    if not shown:
        return
    colours = palette.category_colours([region.name for region in regions])
    across = min(len(shown), 2)
    down = -(-len(shown) // across)

    def draw(figure: Any) -> None:
        panels = figure.subplots(down, across, squeeze=False).ravel()
        for axes, name in zip(panels, shown):
            curves = {region: feature.curve for region, feature in lines[name] if feature.curve}
            for region, curve in curves.items():
                axes.plot(*curve, color=colours[region], lw=1.2)
            axes.axhline(0, color=palette.NEUTRAL, lw=0.6, zorder=0)
            members = result.groups.get(name)
            axes.set_xlabel(f"{literal(members[0])}, with its group" if members else literal(name))
            axes.locator_params(axis="x", nbins=4)
            _name_lines(axes, curves, colours)
        for axes in panels[::across]:
            axes.set_ylabel("Effect on the prediction")
        for axes in panels[len(shown) :]:
            axes.set_axis_off()

    which = "each reliable region"
    if len(reliable) > len(regions):
        which = f"the {len(regions)} reliable regions that have the most samples"
    page.heading("Which way")
    page.figure(
        f"What each leading predictor does to the prediction in {which}, over the values that "
        "occur there (accumulated local effects). Each line is centred on 0, and named beside it.",
        (4.9 * across, max(2.6, 0.6 + 0.13 * len(regions)) * down),
        draw,
    )


def _name_lines(axes: Any, curves: dict[str, Curve], colours: dict[str, str]) -> None:
    """List the names down the right in the order of the lines' ends, each tied to its own."""
    order = sorted(curves, key=lambda region: curves[region].effects[-1])
    for rank, region in enumerate(order):
        axes.annotate(
            literal(region),
            (curves[region].values[-1], curves[region].effects[-1]),
            (1.06, (rank + 0.5) / len(order)),
            textcoords="axes fraction",
            va="center",
            fontsize=7,
            bbox={"facecolor": colours[region], "alpha": 0.35, "pad": 0.5, "lw": 0},
            zorder=1,
            arrowprops={
                "arrowstyle": "-",
                "color": "#bbbbbb",
                "lw": 0.4,
                "relpos": (0, 0.5),
            },
        )
