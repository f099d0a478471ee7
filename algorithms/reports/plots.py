"""The plots that several reports have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.data.space import Space
from ...core.explain.summary import FeatureImportance
from ...core.geostat.summary import Summary
from ...core.geostat.surfaces import Surfaces
from ...core.geostat.variogram import Variogram, residual_variogram
from ..styles import palette
from .figures import grid, grid_size, literal, name_rows
from .page import Page, titled

BLUE, RED = palette.DIVERGING[0], palette.DIVERGING[-1]
VARIOGRAM_CAPTION = (
    "A variogram shows how much two samples differ as they get further apart, once the trend is "
    "taken out. Larger dots rest on more pairs. The line is the model, which follows short "
    "distances most closely."
)
COVARIANCE_TERMS = (
    "The nugget is the variance of noise between samples at one spot. The partial sill is the "
    "variance of the pattern on the map, and the range says over what distance that changes."
)
_MOST_DOTS = 3000


def add_scatter(
    page: Page,
    titles: Sequence[str],
    observed: np.ndarray,
    predicted: np.ndarray,
    below: np.ndarray | None = None,
    units: str = "",
) -> None:
    """Plot (rows, panels) of held-out predictions. An observed value may be ``below`` a limit."""
    limits = np.zeros(observed.shape, dtype=bool) if below is None else below
    rows = np.random.default_rng(0).permutation(len(observed))[:_MOST_DOTS]

    def draw(figure: Any) -> None:
        panels = zip(grid(figure, len(titles)), titles, predicted.T, observed.T, limits.T)
        for axes, title, x, y, is_limit in panels:
            for own, marker, colour in ((~is_limit, "o", BLUE), (is_limit, "v", palette.INK)):
                dots = rows[own[rows]]
                axes.plot(
                    x[dots], y[dots], marker, ms=3, mew=0, alpha=0.5, c=colour, rasterized=True
                )
            centre = float(np.nanmean(x))
            axes.axline((centre, centre), slope=1, color=palette.INK, lw=0.8)
            axes.set_title(literal(title))
            axes.set_xlabel(titled("Predicted, held out", literal(units)))
            axes.set_ylabel(titled("Measured", literal(units)))

    caption = "Each dot is a sample that the model had not seen. Perfect ones lie on the line."
    if limits.any():
        caption += " A triangle is a detection limit, and is right anywhere left of the line."
    page.figure(caption, grid_size(len(titles)), draw)


def draw_variogram(axes: Any, title: str, variogram: Variogram, surfaces: Surfaces) -> None:
    space = surfaces.space
    extent = surfaces.network.diameter
    step, unit = (1000, "km") if space.unit == "m" and extent > 10_000 else (1, space.unit)
    lags = np.linspace(0, extent / 3, 200)
    sizes = 8 + 40 * np.sqrt(variogram.pairs / variogram.pairs.max(initial=1))
    axes.scatter(variogram.distances / step, variogram.semivariances, sizes, color=BLUE)
    axes.plot(lags / step, variogram.model(lags), color=RED)
    axes.set(title=literal(title), xlabel=f"Distance ({unit})", ylabel="Semivariance")


def add_variograms(page: Page, titles: Sequence[str], surfaces: Surfaces) -> None:
    variograms = [residual_variogram(surface) for surface in surfaces]

    def draw(figure: Any) -> None:
        for axes, title, variogram in zip(grid(figure, len(titles)), titles, variograms):
            draw_variogram(axes, title, variogram, surfaces)
            axes.set_ylim(bottom=0)

    page.figure(
        VARIOGRAM_CAPTION,
        grid_size(len(titles)),
        draw,
    )
    page.paragraph(COVARIANCE_TERMS)
    page.table(
        ("", "Covariance", "Nugget", "Partial sill", "Range"),
        [
            (title, *covariance_cells(surface.summary, surfaces.space))
            for title, surface in zip(titles, surfaces)
        ],
    )


def covariance_cells(summary: Summary, space: Space) -> tuple[str, float, float, str]:
    """Return a model's family, nugget, partial sill and range, for a table."""
    range_ = space.describe(summary.range) if summary.sill else "no structure"
    return summary.family, summary.nugget, summary.sill, range_


def draw_ranking(axes: Any, features: Sequence[FeatureImportance], change: str) -> None:
    for row, feature in enumerate(features):
        if feature.measured:
            axes.barh(row, feature.importance, color=palette.SEQUENTIAL[3])
            axes.plot([feature.low, feature.high], [row, row], color=palette.INK, lw=1)
    name_rows(axes, [literal(feature.name) for feature in features])
    axes.set(xlabel=change, ylim=(len(features) - 0.5, -0.5))
