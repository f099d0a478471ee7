"""The plots of a fit's report."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import palette
from .figures import grid, grid_size, literal, name_rows
from .page import Page

if TYPE_CHECKING:
    from ...core.kriging.surfaces import Surfaces
    from ...core.mixtures.model import MixtureModel
    from ...core.mixtures.penalty import Penalty

_BLUE, _RED = palette.DIVERGING[0], palette.DIVERGING[-1]
_MOST_DOTS = 3000


def add_scatter(
    page: Page, titles: Sequence[str], observed: np.ndarray, predicted: np.ndarray
) -> None:
    """Plot (rows, panels) of held-out predictions."""
    rows = np.random.default_rng(0).permutation(len(observed))[:_MOST_DOTS]

    def draw(figure: Any) -> None:
        for axes, title, x, y in zip(grid(figure, len(titles)), titles, predicted.T, observed.T):
            axes.plot(x[rows], y[rows], "o", ms=3, mew=0, alpha=0.5, color=_BLUE, rasterized=True)
            centre = float(np.nanmean(x))
            axes.axline((centre, centre), slope=1, color=palette.INK, lw=0.8)
            axes.set(title=literal(title), xlabel="Predicted, held out", ylabel="Observed")

    caption = "Observed against predicted. Perfect predictions would lie on the line."
    page.figure(caption, grid_size(len(titles)), draw)


def add_variograms(page: Page, titles: Sequence[str], surfaces: Surfaces) -> None:
    from ...core.kriging.variogram import residual_variograms

    variograms, space = residual_variograms(surfaces), surfaces.space
    far = space.unit == "m" and surfaces.engine.network.diameter > 10_000
    step, unit = (1000, "km") if far else (1, space.unit)

    def draw(figure: Any) -> None:
        lags = np.linspace(0, surfaces.engine.network.diameter / 3, 200)
        for axes, title, variogram in zip(grid(figure, len(titles)), titles, variograms):
            sizes = 8 + 40 * np.sqrt(variogram.pairs / variogram.pairs.max(initial=1))
            axes.scatter(variogram.distances / step, variogram.semivariances, sizes, color=_BLUE)
            axes.plot(lags / step, variogram.covariance.semivariance(lags), color=_RED)
            axes.set(title=literal(title), xlabel=f"Distance ({unit})", ylabel="Semivariance")
            axes.set_ylim(bottom=0)

    page.figure(
        "Variogram of the residuals from the trend (larger dots have more pairs), with the fitted "
        "curve. The curve maximises the likelihood, so it follows short distances most closely.",
        grid_size(len(titles)),
        draw,
    )
    page.table(
        ("", "Covariance", "Nugget", "Partial sill", "Range"),
        [
            (
                title,
                c.family,
                c.nugget,
                c.sill,
                space.describe(c.range) if c.sill else "no structure",
            )
            for title, c in zip(titles, surfaces.covariances)
        ],
    )


def add_loadings(page: Page, model: MixtureModel) -> None:
    loadings = model.mixtures.loadings
    count, components = loadings.shape

    def draw(figure: Any) -> None:
        limit = 1.05 * np.abs(loadings).max()
        for k, axes in enumerate(grid(figure, components)):
            axes.barh(range(count), loadings[:, k], color=np.where(loadings[:, k] > 0, _RED, _BLUE))
            axes.axvline(0, color=palette.INK, lw=0.8)
            name_rows(axes, [literal(name) for name in model.pollutants])
            axes.set(title=literal(model.describe(k)), xlabel="Loading", ylim=(count - 0.4, -0.6))
            axes.set_xlim(-limit if loadings.min() < 0 else 0, limit)

    caption = "Loadings: each pollutant's weight in each mixture. No bar means a weight of zero."
    page.figure(caption, grid_size(components, 1.1 + 0.17 * count), draw)


def add_penalty_curve(page: Page, penalty: Penalty, components: Sequence[str]) -> None:
    titles = components if len(penalty.curve) > 1 else ["All mixtures"]

    def draw(figure: Any) -> None:
        x, barred = penalty.candidates, ~penalty.eligible
        for axes, title, y, share in zip(
            grid(figure, len(titles)), titles, penalty.curve, penalty.shares
        ):
            axes.plot(x, y, "o-", color=_BLUE)
            if barred.any():
                axes.plot(
                    x[barred],
                    y[barred],
                    "o",
                    color=_BLUE,
                    mfc="white",
                    label="Scores correlate over 0.5",
                )
            axes.axvline(share, color=_RED, ls="--", lw=1, label="Used")
            axes.set(title=title, xlabel="Penalty (larger is sparser)", ylabel=penalty.measure)
            axes.legend(loc="lower left")

    page.figure(
        "The penalty's validation curve. The figures above come from nested folds, so they do not "
        "profit from this choice.",
        grid_size(len(titles)),
        draw,
    )
