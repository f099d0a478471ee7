"""The plots of the health report."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.health.results import HealthFit
from ...reports.figures import grid, grid_size, literal, name_rows
from ...reports.page import Page
from ...reports.plots import BLUE
from ...styles import palette
from .wording import RATIOS, step_name

_MOST_ROWS = 60


def measure(fit: HealthFit) -> str:
    return RATIOS.get(fit.family, "").capitalize() or f"Change in {fit.study.outcome.name}"


def _as_ratios(axis: Any, low: float, high: float) -> None:
    """Label an axis of logarithms with the ratios that they stand for."""
    from matplotlib.ticker import MaxNLocator

    ticks = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(np.exp(low), np.exp(high))
    if high - low > 1.5:
        ticks = np.exp2(MaxNLocator(5, integer=True).tick_values(low / np.log(2), high / np.log(2)))
    ticks = ticks[(ticks > np.exp(low)) & (ticks < np.exp(high))]
    axis.set_ticks(np.log(ticks))
    axis.set_ticklabels([f"{tick:.4g}" for tick in ticks])


def add_forest(page: Page, fit: HealthFit) -> None:
    effects = [
        effect
        for whole in fit.exposures
        for effect in (whole, *(e for e in fit.by_level if e.term == f"{whole.term}:{e.level}"))
    ]
    per = step_name(fit).replace("IQR", "interquartile range")
    # All exposures together are raised by their interquartile ranges, whatever the increments.
    joint = [fit.joint] if fit.joint and step_name(fit) == "IQR" else []
    effects = [*effects[:_MOST_ROWS], *joint]

    def draw(figure: Any) -> None:
        axes, styles = figure.add_subplot(), [("Ordinary", "naive", "#999999", 0.15)]
        if any(e.interval != e.naive for e in fit.exposures if np.isfinite(e.interval.p)):
            styles.insert(
                0,
                (
                    "With shared risk" + " and exposure error" * bool(fit.replicates),
                    "interval",
                    BLUE,
                    -0.1,
                ),
            )
        for label, kind, colour, offset in styles:
            middle, low, high = np.array(
                [np.array([e.estimate, *getattr(e, kind)[1:3]]) * e.shown_step for e in effects]
            ).T
            rows = np.arange(len(middle)) + offset
            axes.hlines(rows, low, high, color=colour)
            axes.plot(middle, rows, "s", ms=5, color=colour, label=label)
        axes.axvline(0, color=palette.INK, lw=0.8)
        name_rows(
            axes,
            [literal(e.level or e.label) + "\n(not reliable)" * bool(e.reason) for e in effects],
        )
        for effect, text in zip(effects, axes.get_yticklabels()):
            text.set_fontweight("bold" if fit.by_level and not effect.level else "normal")
        axes.set(
            xlabel=f"{literal(measure(fit))} per {per}",
            ylim=(len(effects) - 0.5, -0.5),
        )
        if fit.family in RATIOS:
            _as_ratios(axes.get_xaxis(), *np.clip(axes.get_xlim(), -50, 50))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=2)

    page.figure(
        "Each exposure's effect, with 95% intervals.", (7.5, 1.3 + 0.45 * len(effects)), draw
    )


def add_curves(page: Page, fit: HealthFit) -> None:
    def draw(figure: Any) -> None:
        for axes, curve in zip(grid(figure, len(fit.curves)), fit.curves):
            axes.fill_between(curve.values, curve.low, curve.high, color=BLUE, alpha=0.15, lw=0)
            axes.plot(curve.values, curve.estimates, color=BLUE)
            line = curve.effect.estimate * (curve.values - curve.median)
            axes.plot(curve.values, line, "--", color=palette.INK, lw=0.8)
            axes.axhline(0, color=palette.INK, lw=0.5)
            axes.set(xlabel=literal(curve.effect.label), ylabel=literal(measure(fit)))
            if fit.family in RATIOS:
                _as_ratios(axes.get_yaxis(), *np.clip(axes.get_ylim(), -50, 50))

    page.figure(
        "The effect against the median exposure, from its 1st to its 99th percentile: a natural "
        "spline with four knots, and dashed, the straight line of the results. The band is the 95% "
        "interval of the curve, and takes the exposures as exact.",
        grid_size(len(fit.curves)),
        draw,
    )
