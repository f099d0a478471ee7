"""The points that lie in each of some polygons."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.task import Task
from .fringe import MOST, NEARLY_ALL, fringes
from .polygons import contains, edges_of


def moved_edges(
    rings: Sequence[np.ndarray], move: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray | None:
    """Return ``None`` for a polygon that is empty, or has no place where it is moved to."""
    edges = edges_of([move(ring) for ring in rings]) if rings else None
    return None if edges is None or np.isnan(edges).any() else edges


class Membership(NamedTuple):
    """The rows of the points ``inside`` each polygon, and in its ``fringe`` just outside.

    The fringe ``counts`` for the polygon if the polygons hold nearly all of the points.
    """

    inside: list[np.ndarray]
    fringe: list[np.ndarray]
    counts: bool


def membership(
    polygons: Sequence[np.ndarray | None], xy: np.ndarray, task: Task, *, degrees: bool
) -> Membership:
    inside = points_within(polygons, xy, task, degrees=degrees)
    placed = ~np.isnan(xy).any(axis=1)
    outside = placed.copy()
    for rows in inside:
        outside[rows] = False
    strays = np.flatnonzero(outside)
    held = 1 - len(strays) / max(placed.sum(), 1)
    if not len(strays) or held < MOST:
        return Membership(inside, [strays[:0]] * len(polygons), counts=False)
    found = fringes(polygons, xy[strays], degrees=degrees, task=task)
    return Membership(inside, [strays[rows] for rows in found], counts=held >= NEARLY_ALL)


def points_within(
    polygons: Sequence[np.ndarray | None], xy: np.ndarray, task: Task, *, degrees: bool
) -> list[np.ndarray]:
    """Return the rows of ``xy`` in each polygon. One on a shared border is in only one of them."""
    found = [np.empty(0, dtype=np.intp) for _ in polygons]
    placed = ~np.isnan(xy[:, 0] + xy[:, 1])
    boxes = [
        None if e is None else (e[:, ::2].min(), e[:, ::2].max(), e[:, 1].min(), e[:, 3].max())
        for e in polygons
    ]
    # Mirrored, the rule for borders picks up the points on the outer ones.
    for mirror in np.array([(1, 1), (-1, -1), (1, -1), (-1, 1)]):
        rows = np.flatnonzero(placed)
        rows = rows[np.argsort(xy[rows, 1] * mirror[1])]
        points = xy[rows] * mirror
        heights = points[:, 1].copy()
        for i, (edges, box) in enumerate(zip(polygons, boxes)):
            task.check()
            if edges is None or box is None or not len(rows):
                continue
            (left, right), (bottom, top) = (
                sorted(m * e for e in ends) for m, ends in zip(mirror, (box[:2], box[2:]))
            )
            band = slice(heights.searchsorted(bottom), heights.searchsorted(top, "right"))
            x = points[band, 0]
            if degrees:  # One layer's longitudes may run to 360 where the other's turn negative.
                x = x - 360 * np.round((x - (left + right) / 2) / 360)
            if len(near := np.flatnonzero((x >= left) & (x <= right))):
                own = edges * np.tile(mirror, 2)
                own = own if mirror[1] > 0 else own[:, [2, 3, 0, 1]]
                inside = rows[band][
                    near[contains(own, np.column_stack([x[near], heights[band][near]]))]
                ]
                found[i], placed[inside] = np.append(found[i], np.sort(inside)), False
    return found
