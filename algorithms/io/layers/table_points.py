"""A table whose rows are points, by two of its fields."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsRectangle

from ....core.data.grid import bounds
from ....core.data.values.coordinates import (
    CoordinateReader,
    Pair,
    find_coordinates,
    fit_either_way,
    fit_the_globe,
    look_like_degrees,
    names_degrees,
)
from ....core.data.values.rules import ValueRules
from ....core.runtime.errors import InputError
from ... import compat
from .crs import LONGITUDE_LATITUDE, crs_named, in_degrees, is_known
from .plain_rows import PlainRows, give_points
from .source import Rows, Source


class TablePoints(Source):
    """Reads like a layer of points. ``crs`` is unknown until :meth:`settle_crs`."""

    def __init__(self, table: Source, pair: Pair, rules: ValueRules) -> None:
        vars(self).update(vars(table))
        self._table, self._pair, self._rules = table, pair, rules
        self.wkb_type, self.geometry_type = compat.WKB_POINT, compat.POINT_GEOMETRY
        self.is_spatial, self.coordinate_fields = True, (pair.x, pair.y)
        self.crs = QgsCoordinateReferenceSystem()

    def coordinate_readers(self) -> list[CoordinateReader]:
        return [
            CoordinateReader(
                name, axis, self._rules, whole_column=partial(self._table.column, name)
            )
            for axis, name in enumerate(self.coordinate_fields)
        ]

    def extent(self) -> Any:
        xy = self.read([]).xy
        xy = xy[~np.isnan(xy).any(axis=1)]
        return QgsRectangle(*bounds(xy)) if len(xy) else QgsRectangle()

    def _locator(self) -> Any:
        readers = self.coordinate_readers()
        return lambda rows: np.column_stack([r.read(rows.cells[r.name]) for r in readers])

    def _give_geometry(self, rows: Rows) -> None:
        if isinstance(rows.originals, PlainRows):
            rows.originals = replace(rows.originals, points=rows.xy)
        else:
            give_points(rows.originals, rows.xy)

    def settle_crs(self, given: Any, partner: Any, *, own: bool, assume_degrees: bool) -> None:
        """Take the CRS that is ``given``, else longitude and latitude, else the ``partner``'s.

        ``partner`` is the CRS of the data that the table is used with, if any. ``given`` may be
        meant for another table, unless it is this one's ``own``.
        """
        with self.blame():
            first = self._table.first_rows(self.coordinate_fields)
            xy = self._locator()(first) if len(first) else np.empty((0, 2))
        fits, likely = fit_the_globe(xy), look_like_degrees(xy)
        degrees = self._pair.geographic and (fits or np.isnan(xy).all())
        if given is not None and (own or in_degrees(given) or not degrees):
            self.crs = given
            return
        local = partner is not None and not is_known(partner)
        if degrees or (fits and assume_degrees) or (likely and not local):
            self.crs = crs_named(LONGITUDE_LATITUDE)
        elif self._pair.geographic and fit_either_way(xy):
            raise InputError(
                f"Layer '{self.name}': its fields '{self._pair.x}' and '{self._pair.y}' are not "
                "longitudes and latitudes; they may be swapped. If they are other coordinates, "
                "set CRS to their coordinate system."
            )
        elif partner is not None:
            self.crs = partner
        if not degrees and is_known(self.crs):
            self.log(
                f"Took fields '{self._pair.x}' and '{self._pair.y}' of layer '{self.name}' to be "
                f"in {self.crs.authid() or self.crs.description()}; if they are not, set CRS."
            )


def find_pair(table: Source, named: list[str], measured: Collection[str], crs: Any) -> Pair | None:
    """Return the fields that the user ``named``, or for a table those named like coordinates."""
    if named:
        x, y = table.find(named, "named in X_FIELD and Y_FIELD")
        return Pair(x, y, names_degrees(x) and names_degrees(y))
    if table.is_spatial:
        return None
    names = [name for name in table.fields.names() if name.lower() not in measured]
    with table.blame():
        return find_coordinates(names, projected=crs is not None and not crs.isGeographic())
