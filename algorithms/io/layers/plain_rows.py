"""A layer's rows as Python's own values by column, which move far faster than QGIS's features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Union

import numpy as np
from qgis.core import QgsFeature, QgsGeometry, QgsPointXY

from .cells import plain_cells
from .locations import location_of


@dataclass(frozen=True)
class PlainRows:
    """The ``columns`` of all fields, and each row's point, which is NaN if it has none."""

    columns: list[list[Any]]
    points: np.ndarray

    def __len__(self) -> int:
        return len(self.points)


Originals = Union[list, PlainRows]
"""Rows that are to be written out again: QGIS's features, or plain rows."""


def as_plain(rows: Originals) -> PlainRows:
    """Return rows of points, or without geometry, by column."""
    if isinstance(rows, PlainRows):
        return rows
    by_field = zip(*(feature.attributes() for feature in rows))
    columns = [plain_cells(list(cells)) for cells in by_field]
    points = np.array([location_of(feature.geometry()) for feature in rows])
    return PlainRows(columns, points.reshape(-1, 2))


def as_features(rows: Originals) -> list[Any]:
    """Return a feature for each row."""
    if not isinstance(rows, PlainRows):
        return rows
    features = [QgsFeature() for _ in range(len(rows))]
    for feature, cells in zip(features, zip(*rows.columns)):
        feature.setAttributes(list(cells))
    if not np.isnan(rows.points).all():
        give_points(features, rows.points)
    return features


def give_points(features: list[Any], xy: np.ndarray) -> None:
    """Set the geometry of each feature. NaN leaves it without one."""
    for feature, (x, y) in zip(features, xy.tolist()):
        feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(x, y)) if x == x else QgsGeometry())


def first_shape(rows: Originals) -> QgsGeometry | None:
    """Return the first geometry that is not empty."""
    if isinstance(rows, PlainRows):
        placed = rows.points[~np.isnan(rows.points[:, 0])]
        return QgsGeometry.fromPointXY(QgsPointXY(*placed[0].tolist())) if len(placed) else None
    shapes = (feature.geometry() for feature in rows)
    return next((shape for shape in shapes if not shape.isEmpty()), None)
