"""The plots of the kriging report."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.geostat.surfaces import Surfaces
from ....core.geostat.variogram import Variogram
from ....core.models.kriging.effects import covariate_effects
from ....core.models.kriging.fit import KrigingFit
from ...reports.figures import grid, grid_size, literal, name_rows
from ...reports.maps import east_west_scale
from ...reports.page import Page, titled, with_units
from ...reports.plots import BLUE, VARIOGRAM_CAPTION, draw_variogram
from ...styles import palette
from .wording import direction

_MOST_EFFECTS, _MOST_DOTS = 12, 5000

_LONG_TAIL = 20
"""Times the median. On a plain axis, a larger value would leave nearly all in the first bar."""


def add_errors(page: Page, fit: KrigingFit) -> None:
    network = fit.model.surfaces.network
    sites = fit.study.monitors.sites
    rows = np.random.default_rng(0).permutation(np.unique(sites, return_index=True)[1])[:_MOST_DOTS]
    errors = (np.bincount(sites, fit.held_out.scored.errors) / np.bincount(sites))[sites[rows]]
    order = np.argsort(np.abs(errors))
    x, y = network.unwrapped(fit.study.monitors.xy[rows][order]).T
    limit = float(np.quantile(np.abs(errors), 0.95)) or 1.0

    def draw(figure: Any) -> None:
        from matplotlib.colors import LinearSegmentedColormap

        left, right = figure.subplots(1, 2, gridspec_kw={"width_ratios": [1, 2]})
        left.plot([0, 100], [0, 100], color=palette.INK, lw=0.8)
        left.plot(*100 * fit.held_out.calibration, "o-", ms=3, color=BLUE)
        left.set(
            title="Do the intervals hold?",
            xlabel="Interval (%)",
            ylabel="Held-out values inside (%)",
        )
        colours = LinearSegmentedColormap.from_list("errors", palette.DIVERGING)
        size = float(np.clip(6000 / len(rows), 3, 24))
        dots = right.scatter(x, y, size, errors[order], cmap=colours, vmin=-limit, vmax=limit)
        dots.set(edgecolor="#777777", linewidth=size / 80, rasterized=True)
        across = east_west_scale(np.column_stack([x, y]), network.space.geographic)
        right.set_aspect(1 / across, "datalim")
        right.set_title("Held-out errors, by site")
        right.set_axis_off()
        label = titled("Measured less predicted", literal(fit.model.units))
        figure.colorbar(dots, ax=right, label=label, extend="both")

    page.figure(
        "Left: an 80% interval should hold 80% of the values, and so on. Dots below the line mean "
        "that the intervals are too narrow. Right: a patch of red is an area where the model "
        "predicts too little, and a patch of blue one where it predicts too much.",
        (10, 3.6),
        draw,
    )


def add_histogram(page: Page, fit: KrigingFit) -> None:
    """Show the values that were measured. A non-detect is drawn apart, at its limit."""
    values = fit.observed
    below = fit.held_out.scored.below
    median = float(np.median(values))
    logarithmic = values.min() > 0 and values.max() > _LONG_TAIL * median
    count = int(np.clip(2 * np.sqrt(len(values)), 5, 40))
    edges = np.histogram_bin_edges(values, count)
    if logarithmic:
        edges = np.geomspace(values.min(), values.max(), count + 1)

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        labels = ["Measured", "Below this detection limit"]
        colours = [palette.SEQUENTIAL[4], palette.NEUTRAL]
        parts = [values[~below], values[below]]
        axes.hist(parts, edges, stacked=True, color=colours, label=labels, ec="white", lw=0.5)
        axes.set_xlabel(titled(literal(fit.model.variable), literal(fit.model.units)))
        axes.set_ylabel("Samples")
        if logarithmic:
            axes.set_xscale("log")
            axes.get_xaxis().set_major_formatter("{x:g}")
        if below.any():
            axes.legend()

    caption = "How many samples have each value."
    if not below.any():
        caption += f" Half are below {with_units(median, fit.model.units)}."
    if logarithmic:
        caption += " The axis is logarithmic, because a few values are far above the rest."
    page.figure(caption, (6, 2.4), draw)


def add_directional_variograms(
    page: Page, surfaces: Surfaces, variograms: dict[float, Variogram]
) -> None:
    def draw(figure: Any) -> None:
        panels = figure.subplots(1, len(variograms), sharex=True, sharey=True)
        for axes, (angle, variogram) in zip(panels, variograms.items()):
            draw_variogram(axes, f"{angle:.0f}°, {direction(angle)}", variogram, surfaces)
        for axes in panels[1:]:
            axes.set_ylabel("")
        panels[0].set_ylim(bottom=0)

    page.figure(
        f"{VARIOGRAM_CAPTION} There is one for each of four directions, on the modelled scale.",
        (10, 2.9),
        draw,
    )


def add_effects(page: Page, fit: KrigingFit) -> None:
    effects = covariate_effects(fit.model, fit.study.monitors)
    shown = effects[:_MOST_EFFECTS]

    def draw(figure: Any) -> None:
        from matplotlib.ticker import EngFormatter

        label = titled(f"Change in {literal(fit.model.variable)}", literal(fit.model.units))
        for axes, effect in zip(grid(figure, len(shown)), shown):
            axes.set_title(literal(effect.feature.name), y=1)
            axes.locator_params(nbins=4)
            if (levels := effect.feature.levels) is None:
                axes.fill_between(
                    effect.values, effect.low, effect.high, color=BLUE, alpha=0.15, lw=0
                )
                axes.plot(effect.values, effect.mean, color=BLUE)
                axes.axhline(0, color=palette.INK, lw=0.5)
                axes.set_ylabel(label)
                if 0 < 100 * effect.values[0] < effect.values[-1]:
                    axes.set_xscale("log")
                    axes.minorticks_off()
                axes.get_xaxis().set_major_formatter(
                    EngFormatter(sep="") if effect.values[-1] > 1e4 else "{x:g}"
                )
                continue
            rows = np.arange(len(effect.values))
            axes.hlines(rows, effect.low, effect.high, color=BLUE, alpha=0.3, lw=4)
            axes.plot(effect.mean, rows, "o", color=BLUE)
            axes.axvline(0, color=palette.INK, lw=0.5)
            name_rows(axes, [literal(levels[int(code)]) for code in effect.values])
            axes.set_xlabel(label)

    page.figure(
        "How the variable changes with each covariate while the others stay as they are, strongest "
        "first. The line or dot is the average over the samples. The band around it shows how the "
        "effect differs from place to place: it holds the middle 80% of the samples, and is not "
        "a confidence interval. Covariates that are alike share one effect."
        + f" Only {len(shown)} of {len(effects)} are shown."
        * (len(shown) < len(effects)),
        grid_size(len(shown), 2.3),
        draw,
    )
