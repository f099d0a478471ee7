"""Regions: read or dissolve their polygons, and find the one that each sample is in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qgis.core import QgsGeometry, QgsPoint

from ....core.data.values.categories import name_codes
from ....core.explain.scoring import Regions
from ....core.runtime.errors import InputError
from ....core.runtime.task import Task, slices
from ... import compat
from .crs import in_degrees
from .outlines import valid_polygons
from .source import Source

MOST_REGIONS = 100_000


@dataclass(frozen=True)
class RegionMap:
    """A multipolygon for each region, ``None`` where it has none."""

    regions: Regions
    geometries: list[QgsGeometry | None]
    crs: Any


def regions_containing(
    polygons: Source, name_field: str | None, samples: Source, xy: np.ndarray, task: Task
) -> RegionMap:
    """Merge features of one name; one without a name is a region of its own.

    A sample on a border or in an overlap counts once, for the smallest region.
    """
    _require_polygons(polygons, "REGIONS must be polygons")
    xy = samples.reprojection(polygons.crs, f"layer '{polygons.name}'")(xy)
    ids, cells, shapes = _read(polygons, name_field, task.part(0, 0.1))
    names, codes = _named(cells)
    for row in np.flatnonzero(codes < 0):
        codes[row] = len(names)
        names.append(f"(unnamed {ids[row]})" if name_field else str(ids[row]))
    geometries = _merged(shapes, codes, len(names), task.part(0.1, 0.3))
    wraps = in_degrees(polygons.crs)
    membership = _locate(xy, geometries, wraps, task.part(0.3, 1))
    if (membership < 0).all():
        raise InputError(
            f"No sample of layer '{samples.name}' lies in a region of layer '{polygons.name}': "
            "the layers do not overlap, so one probably has the wrong CRS; check both."
        )
    return RegionMap(Regions(names, membership), geometries, polygons.crs)


def dissolved_regions(samples: Source, field: str, order: list[int], task: Task) -> RegionMap:
    """Dissolve polygon samples by a field. ``order`` lists the samples' feature ids."""
    _require_polygons(samples, "DISSOLVE_FIELD needs polygon samples; for points, give REGIONS")
    ids, cells, shapes = _read(samples, field, task.part(0, 0.3))
    names, codes = _named(cells)
    if (codes < 0).any():
        codes[codes < 0] = len(names)
        names.append("(unnamed)")
    geometries = _merged(shapes, codes, len(names), task.part(0.3, 1))
    by_id = dict(zip(ids, codes.tolist()))
    return RegionMap(Regions(names, np.array([by_id[i] for i in order])), geometries, samples.crs)


def _require_polygons(source: Source, rule: str) -> None:
    if source.geometry_type != compat.POLYGON_GEOMETRY:
        raise InputError(f"Layer '{source.name}' holds no polygons: {rule}.")


def _read(
    source: Source, field: str | None, task: Task
) -> tuple[list[int], list[Any], list[QgsGeometry]]:
    ids: list[int] = []
    cells: list[Any] = []
    shapes = []
    for chunk in source.chunks([field] if field else [], task, locate=False, whole=True):
        ids += chunk.ids
        cells += chunk.cells[field] if field else [None] * len(chunk)
        shapes += [feature.geometry() for feature in chunk.features]
    if not ids:
        raise InputError(f"Layer '{source.name}' is empty; at least one region is needed.")
    return ids, cells, shapes


def _named(cells: list[Any]) -> tuple[list[str], np.ndarray]:
    names, codes = name_codes(cells)
    return list(names), codes


def _merged(
    shapes: Sequence[QgsGeometry], codes: np.ndarray, count: int, task: Task
) -> list[QgsGeometry | None]:
    if count > MOST_REGIONS:
        raise InputError(
            f"There are {count:,} regions and the limit is {MOST_REGIONS:,}; merge some."
        )
    members: list[list[QgsGeometry]] = [[] for _ in range(count)]
    for shape, code in zip(shapes, codes):
        task.check()
        members[code] += valid_polygons(shape)
    merged: list[QgsGeometry | None] = []
    for done, parts in enumerate(members):
        task.at(done / count)
        union = QgsGeometry.unaryUnion(parts) if len(parts) > 1 else QgsGeometry(*parts)
        union.convertToMultiType()
        merged.append(None if union.isEmpty() else union)
    return merged


def _locate(
    xy: np.ndarray, geometries: Sequence[QgsGeometry | None], wraps: bool, task: Task
) -> np.ndarray:
    membership = np.full(len(xy), -1, dtype=np.intp)
    by_x = np.argsort(xy[:, 0])
    sorted_x = xy[by_x, 0]
    shapes = [(g.area(), code, g) for code, g in enumerate(geometries) if g is not None]
    for done, (_, code, geometry) in enumerate(sorted(shapes, key=lambda shape: shape[:2])):
        task.at(done / len(shapes))
        engine = QgsGeometry.createGeometryEngine(geometry.constGet())
        engine.prepareGeometry()
        box = geometry.boundingBox()
        # One layer's longitudes may run to 360 where the other's turn negative.
        for turn in (0, 360, -360) if wraps else (0,):
            first = np.searchsorted(sorted_x, box.xMinimum() - turn, "left")
            rows = by_x[first : np.searchsorted(sorted_x, box.xMaximum() - turn, "right")]
            y = xy[rows, 1]
            rows = rows[(membership[rows] < 0) & (y >= box.yMinimum()) & (y <= box.yMaximum())]
            for piece in slices(len(rows), 20_000):
                task.check()
                inside = [
                    engine.intersects(QgsPoint(x + turn, y)) for x, y in xy[rows[piece]].tolist()
                ]
                membership[rows[piece][inside]] = code
    return membership
