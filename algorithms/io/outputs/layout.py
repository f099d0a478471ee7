"""The fields and geometry of a vector output, as its format can hold them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsField,
    QgsFieldConstraints,
    QgsFields,
    QgsWkbTypes,
)

from ....core.data.names import SHAPEFILE_NAME_LENGTH, folded, short_name, unique_name
from ....core.data.values.coordinates import coordinate_pairs
from ....core.data.values.spelling import as_plain_text
from ... import compat
from ..layers.crs import in_degrees, restored
from ..layers.source import Source
from .destinations import WORKBOOKS


class Column(NamedTuple):
    """A new field. ``kind`` is ``float``, ``int`` or ``str``; the label becomes its alias."""

    name: str
    label: str
    kind: type = float


def column_like(source: Source, name: str, taken: list[str]) -> Column:
    """Describe a copy of a field, renamed if its name is taken."""
    field = source.fields.field(name)
    whole = field.isNumeric() and "int" in field.displayType().lower()
    taken.append(unique_name(name, taken))
    return Column(taken[-1], name, int if whole else float if field.isNumeric() else str)


class Layout:
    """The fields of ``beside``, then ``columns``, then coordinates if the format has no geometry.

    It has their shapes too, unless a ``wkb_type`` is given.
    ``stored`` gives each new column's name in the file, and ``notes`` what had to change.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        beside: Source | None,
        wkb_type: Any,
        crs: Any,
        suffix: str = "",
        has_geometry: bool = True,
    ) -> None:
        self.columns, self.suffix = columns, suffix
        self.wkb_type = beside.wkb_type if beside and wkb_type == compat.WKB_NONE else wkb_type
        self.crs = restored((beside.crs if beside else crs) or QgsCoordinateReferenceSystem())
        self.is_spatial = self.wkb_type != compat.WKB_NONE
        self.is_text = not has_geometry and suffix not in WORKBOOKS
        self.notes: list[str] = []
        self.fields = QgsFields()
        new = self._new_names()
        for field in self._input_fields(beside, new) if beside else ():
            self._append(field)
        self.stored = {
            column.name: self._append(compat.make_field(name, column.kind))
            for name, column in zip(new, columns)
        }
        self.has_coordinates = (
            self.is_spatial
            and not has_geometry
            and self._add_coordinates(given=bool(beside and beside.coordinate_fields))
        )
        if suffix == ".shp" and not self.is_spatial:
            self.wkb_type = compat.WKB_POINT  # Or only the .dbf would be written.

    def _append(self, field: QgsField) -> str:
        if self.is_text:
            field.setName(as_plain_text(field.name()))
        self.fields.append(field)
        return field.name()

    def _new_names(self) -> list[str]:
        new = [column.name for column in self.columns]
        for i, name in enumerate(new):
            if self.suffix == ".shp" and len(name.encode()) > SHAPEFILE_NAME_LENGTH:
                end = next((end for end in ("_lo", "_hi") if name.endswith(end)), "")
                new[i] = short_name(name.removesuffix(end), new, end)
        return new

    def _input_fields(self, source: Source, new: list[str]) -> list[QgsField]:
        """Rename those that clash with a new one, or with each other."""
        length = SHAPEFILE_NAME_LENGTH if self.suffix == ".shp" else None
        reserved, taken = {folded(name) for name in new}, [*new, *source.fields.names()]
        fields = [QgsField(original) for original in source.fields]
        for field in fields:
            name, key = field.name(), folded(field.name())
            if key[:length] in reserved or self._upsets_format(source, field):
                field.setName(short_name(name, taken, "_in"))
                field.setAlias("")
                taken.append(field.name())
                self.notes.append(f"Renamed the input's field '{name}' to '{field.name()}'.")
            reserved.add(key)
        return fields

    def _upsets_format(self, source: Source, field: QgsField) -> bool:
        """A GeoPackage takes ``fid`` for its key, and drops rows that repeat a value."""
        if self.suffix != ".gpkg":
            return False
        if field.name().lower() != "fid":
            return field.name().lower() == "geom"
        if source.fields.indexOf(field.name()) > 0:
            return True  # QGIS would move it to the front, and leave its cells behind.
        if field.constraints().constraints() & QgsFieldConstraints.Constraint.ConstraintUnique:
            return False
        whole_numbers = "int" in field.displayType().lower()
        return not (whole_numbers and source.is_key(field.name()))

    def _add_coordinates(self, *, given: bool) -> bool:
        names = self.fields.names()
        if QgsWkbTypes.geometryType(self.wkb_type) != compat.POINT_GEOMETRY:
            self.notes.append(f"A {self.suffix} file holds no shapes, so it gets only the fields.")
            return False
        if given or coordinate_pairs(names):
            return False
        pairs = [("x", "y"), ("x_coord", "y_coord")]
        if in_degrees(self.crs):
            pairs.insert(0, ("longitude", "latitude"))
        free = (pair for pair in pairs if all(unique_name(name, names) == name for name in pair))
        for name in next(free, pairs[-1]):
            self._append(compat.make_field(unique_name(name, names), float))
        return True
