"""QGIS's polygons, as matplotlib's paths."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

_STEPS_ACROSS = 1500
"""A page shows no finer detail than one step in so many."""


def outlines(geometries: Sequence[Any]) -> dict[int, Any]:
    """Return each one's path by its position, thinned to what a page can show."""
    from matplotlib.path import Path

    shapes = {i: g for i, g in enumerate(geometries) if g is not None and not g.isEmpty()}
    boxes = [shape.boundingBox() for shape in shapes.values()]
    left = min((box.xMinimum() for box in boxes), default=0)
    right = max((box.xMaximum() for box in boxes), default=0)
    paths = {}
    for i, shape in shapes.items():
        thinned = shape.simplify((right - left) / _STEPS_ACROSS)
        thinned = (shape if thinned.isEmpty() else thinned).forceRHR()
        thinned.convertToStraightSegment()
        thinned.convertToMultiType()
        rings = [
            [(p.x(), p.y()) for p in ring] for part in thinned.asMultiPolygon() for ring in part
        ]
        paths[i] = Path.make_compound_path(*(Path(ring, closed=True) for ring in rings))
    return paths
