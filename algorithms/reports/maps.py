"""The maps that reports open with."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.models.protocol import Output
from ..styles import palette
from ..styles.classes import level_colours
from .figures import literal
from .outlines import outlines
from .page import Page

MOST_PANELS = 3

_WIDTH = 10.0
"""Inches, as are the least and the greatest height."""
_HEIGHTS = (2.4, 4.6)

_RAMP = (0.02, 0.98)
"""The quantiles that the colours span, so that one hot spot does not take them all."""

_MOST_DOTS = 5000
_MOST_OUTLINES = 3000
_MOST_CLASSES = 20
_MOST_NUMBERED = 30
_MOST_CELLS_ACROSS = 500
_HATCH = "////"


@dataclass(frozen=True)
class ReportMap:
    """A predicted surface, ready to be drawn.

    :param values: (rows, columns) with the top row first, and NaN outside the area. A class is
        given by its position.
    :param unreliable: Marks the cells to hatch.
    :param extent: The outer edges of the cells: left, bottom, right and top.
    :param samples: (samples, 2), in the CRS of the extent.
    :param degrees: Whether that CRS is in longitude and latitude.
    :param threshold: A value to draw as a line.
    :param share_over: The mean chance of a value above it.
    :param reason: The commonest one for which a cell is unreliable, if that is known.
    :param when: The end of its title, such as `` in 2020``, if it is of one of several periods.
    """

    values: np.ndarray
    unreliable: np.ndarray
    extent: tuple[float, float, float, float]
    samples: np.ndarray
    degrees: bool = False
    threshold: float | None = None
    share_over: float | None = None
    reason: str = ""
    when: str = ""

    @property
    def unreliable_share(self) -> float:
        """The share of the cells with a value that are hatched."""
        mapped = np.isfinite(self.values)
        return float(np.sum(self.unreliable & mapped) / max(mapped.sum(), 1))


def add_surfaces(page: Page, panels: Sequence[tuple[ReportMap, Output]]) -> None:
    """Draw maps of one area side by side, with the samples, and hatched where unreliable."""
    first, _ = panels[0]
    if not np.isfinite(first.values).any():
        return
    corners = np.reshape(first.extent, (2, 2))

    def draw(figure: Any) -> None:
        for axes, (shown, output) in zip(_panels(figure, len(panels)), panels):
            keys = _draw_surface(axes, shown, output)
            _finish(axes, corners, output.label + shown.when, degrees=shown.degrees)
        _add_keys(figure.axes[len(panels) // 2], keys)

    caption = "The predictions, with a dot at each sample."
    if first.unreliable_share:
        caption += " Do not rely on the hatched parts."
    page.figure(caption, _size(corners, len(panels), first.degrees), draw)


def add_dots(
    page: Page,
    xy: np.ndarray,
    panels: Sequence[tuple[np.ndarray, Output]],
    caption: str,
    *,
    degrees: bool,
) -> None:
    """Draw the values of some outputs at the same sites, side by side."""
    known = np.flatnonzero(np.isfinite(panels[0][0]))
    rows = np.random.default_rng(0).permutation(known)[:_MOST_DOTS]
    if not len(rows):
        return
    size = float(np.clip(9000 / len(rows), 4, 40)) / len(panels)

    def draw(figure: Any) -> None:
        for axes, (values, output) in zip(_panels(figure, len(panels)), panels):
            dots = axes.scatter(*xy[rows].T, size, values[rows], **_colours(output, values[rows]))
            dots.set(edgecolor="#555555", linewidth=size / 80, rasterized=True)
            _finish(axes, xy[rows], output.label, degrees=degrees)
            _add_colour_bar(dots, output)

    page.figure(caption, _size(xy[rows], len(panels), degrees), draw)


def add_areas(
    page: Page,
    geometries: Sequence[Any],
    values: np.ndarray,
    unreliable: np.ndarray,
    output: Output,
    *,
    degrees: bool,
) -> None:
    """Colour polygons by their ``values`` of an ``output``, and hatch the ``unreliable`` ones."""
    known = np.isfinite(values)
    boxes = [shape.boundingBox() for shape in geometries if not shape.isEmpty()]
    if not (known.any() and boxes):
        return
    corners = np.reshape(
        [(b.xMinimum(), b.yMinimum(), b.xMaximum(), b.yMaximum()) for b in boxes], (-1, 2)
    )

    def draw(figure: Any) -> None:
        from matplotlib.collections import PathCollection
        from matplotlib.path import Path

        axes = figure.subplots()
        paths = outlines(geometries)
        width = 0.3 * min(_MOST_OUTLINES / len(paths), 1)
        look = {"edgecolors": "#555555", "linewidths": width, "rasterized": True}
        colours = _colours(output, values[known])
        areas = PathCollection(list(paths.values()), cmap=colours["cmap"], **look)
        areas.set_array(np.ma.masked_invalid(values[list(paths)]))
        areas.set_clim(colours["vmin"], colours["vmax"])
        axes.add_collection(areas)
        if hatched := [path for i, path in paths.items() if unreliable[i] and known[i]]:
            together = [Path.make_compound_path(*hatched)]
            axes.add_collection(PathCollection(together, facecolors="none", hatch=_HATCH, **look))
        axes.autoscale_view()
        _finish(axes, corners, "", degrees=degrees)
        _add_colour_bar(areas, output)

    caption = f"{output.with_units}."
    if not known.all():
        caption += " A blank area has no result."
    if (unreliable & known).any():
        caption += " Do not rely on the hatched areas."
    page.figure(caption, _size(corners, 1, degrees), draw)


def add_proposed_sites(
    page: Page, samples: np.ndarray, sites: np.ndarray, *, degrees: bool
) -> None:
    """Draw new ``sites`` among the ``samples``, and number the first of them."""
    xy = np.vstack([samples, sites])

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        keys = _draw_samples(axes, samples)
        keys += axes.plot(*sites.T, "^", color=palette.PROPOSED, label="New samples", zorder=5)
        for rank, site in enumerate(sites[:_MOST_NUMBERED], 1):
            axes.annotate(str(rank), site, (4, 4), textcoords="offset points", zorder=6)
        _finish(axes, xy, "", degrees=degrees)
        _add_keys(axes, keys)

    page.figure("Where to sample. Number 1 helps most.", _size(xy, 1, degrees), draw)


def east_west_scale(xy: np.ndarray, degrees: bool) -> float:
    """Return the length on the ground of a unit of x, in units of y."""
    return max(float(np.cos(np.radians(xy[:, 1].mean()))), 0.1) if degrees else 1.0


def _size(xy: np.ndarray, panels: int, degrees: bool) -> tuple[float, float]:
    """Fit the figure to the shape of the area, with room for titles and legends."""
    width, height = np.ptp(xy, axis=0)
    shape = height / (width * east_west_scale(xy, degrees)) if width and height else 1.0
    room = _WIDTH / panels - 1
    inches_high = float(np.clip(room * shape + 0.6, *_HEIGHTS))
    return float(np.clip(panels * (inches_high / shape + 0.8), 5, _WIDTH)), inches_high


def _panels(figure: Any, count: int) -> Any:
    return figure.subplots(1, count, squeeze=False)[0]


def _draw_surface(axes: Any, shown: ReportMap, output: Output) -> list[Any]:
    """Return what the legend has to explain."""
    step = max(shown.values.shape) // _MOST_CELLS_ACROSS + 1
    values = np.ma.masked_invalid(shown.values[::step, ::step])
    left, bottom, right, top = shown.extent
    colours = _colours(output, shown.values[np.isfinite(shown.values)])
    image = axes.imshow(
        values, extent=(left, right, bottom, top), interpolation="nearest", **colours
    )
    _add_colour_bar(image, output)
    keys = [
        *_draw_samples(axes, shown.samples),
        *_draw_hatching(axes, shown, step),
        *_draw_threshold(axes, shown, values, output.units),
    ]
    axes.set(xlim=(left, right), ylim=(bottom, top))
    return keys


def _colours(output: Output, values: np.ndarray) -> dict[str, Any]:
    """Return matplotlib's arguments for the colours of an ``output``."""
    from matplotlib.colors import LinearSegmentedColormap, ListedColormap

    if output.levels:
        own = list(level_colours(output, output.levels).values())
        return {"cmap": ListedColormap(own), "vmin": -0.5, "vmax": len(own) - 0.5}
    low, high = np.quantile(values, _RAMP)
    ramp: Sequence[str] = palette.SEQUENTIAL
    if output.role == "score":
        ramp = palette.DIVERGING
        high = max(abs(low), abs(high))
        low = -high
    return {"cmap": LinearSegmentedColormap.from_list("map", ramp), "vmin": low, "vmax": high}


def _draw_samples(axes: Any, xy: np.ndarray) -> list[Any]:
    xy = xy[:: len(xy) // _MOST_DOTS + 1]
    size = float(np.clip(60 / np.sqrt(max(len(xy), 1)), 1.2, 3.6))
    look = {"ms": size, "mew": size / 8, "mfc": "black", "mec": "white", "rasterized": True}
    return axes.plot(*xy.T, "o", label="Samples", zorder=4, **look)


def _draw_hatching(axes: Any, shown: ReportMap, step: int) -> list[Any]:
    """Hatch whole cells, a run along a row at a time, so that a single one shows."""
    from matplotlib.patches import Patch, PathPatch
    from matplotlib.path import Path

    marked = (shown.unreliable & np.isfinite(shown.values))[::step, ::step]
    if not marked.any():
        return []
    left, bottom, right, top = shown.extent
    x = np.linspace(left, right, marked.shape[1] + 1)
    y = np.linspace(top, bottom, marked.shape[0] + 1)
    changes = np.diff(np.pad(marked, ((0, 0), (1, 1))).astype(int), axis=1)
    rows, starts = np.nonzero(changes == 1)
    _, stops = np.nonzero(changes == -1)
    across = np.column_stack([x[starts], x[stops], x[stops], x[starts]])
    down = np.column_stack([y[rows], y[rows], y[rows + 1], y[rows + 1]])
    runs = Path.make_compound_path_from_polys(np.stack([across, down], axis=2))
    look = {"facecolor": (1, 1, 1, 0.4), "edgecolor": palette.INK, "hatch": _HATCH, "lw": 0}
    axes.add_patch(PathPatch(runs, **look))
    return [Patch(label="Not reliable", **look)]


def _draw_threshold(axes: Any, shown: ReportMap, values: Any, units: str) -> list[Any]:
    from matplotlib.lines import Line2D

    level = shown.threshold
    if level is None or min(values.shape) < 2 or not values.min() < level < values.max():
        return []
    left, bottom, right, top = shown.extent
    colour = palette.PROPOSED
    edges = (left, right, bottom, top)
    axes.contour(values, [level], colors=colour, linestyles="solid", extent=edges, origin="upper")
    return [Line2D([], [], color=colour, label=literal(f"Limit, {level:g} {units}".strip()))]


def _finish(axes: Any, xy: np.ndarray, title: str, *, degrees: bool) -> None:
    axes.set_aspect(1 / east_west_scale(xy, degrees))
    axes.set_axis_off()
    axes.set_title(literal(title))


def _add_colour_bar(coloured: Any, output: Output) -> None:
    axes = coloured.axes
    ends = "neither" if output.levels else "both"
    bar = axes.get_figure().colorbar(coloured, ax=axes, shrink=0.7, extend=ends)
    bar.set_label("Score" if output.role == "score" else literal(output.units))
    if output.levels:
        named = range(0, len(output.levels), (len(output.levels) - 1) // _MOST_CLASSES + 1)
        bar.set_ticks(list(named))
        bar.set_ticklabels([literal(output.levels[k]) for k in named])


def _add_keys(axes: Any, keys: list[Any]) -> None:
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
    axes.legend(handles=keys, ncol=3, columnspacing=1, handletextpad=0.4, **below)
