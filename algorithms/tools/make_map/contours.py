"""The contours of a predicted raster, at the breaks between its colours."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from qgis.core import QgsGeometry

from ....core.models.protocol import Output
from ... import compat
from ...framework import Run
from ...io.outputs.layout import Column
from ...io.rasters.shapes import contour_lines
from ...steps.grids.writing import Mapped
from ...styles.classes import classes_for
from ...styles.context import style_contours

LEVEL = Column("level", "Value along the line")


class Contours(NamedTuple):
    levels: list[float]
    lines: list[QgsGeometry]

    @classmethod
    def of(cls, mapped: Mapped) -> Contours:
        """A map of classes has none."""
        if mapped.shown.role == "class":
            return cls([], [])
        return cls(*contour_lines(mapped.path, classes_for(mapped.shown, mapped.values).breaks))

    def style(self, shown: Output) -> Callable[[Any], None]:
        """Return what styles a layer of them. It outlives the run, so it holds no shapes."""
        if shown.threshold not in self.levels:
            # A limit that the map never reaches gets no entry in the legend.
            shown = replace(shown, threshold=None)
        return partial(style_contours, shown)


def write_contours(run: Run, mapped: Mapped, contours: Contours) -> None:
    if run.outputs.wanted("CONTOURS"):
        shape = {"wkb_type": compat.WKB_LINE, "crs": mapped.plan.crs}
        with run.outputs.sink("CONTOURS", [LEVEL], **shape) as sink:
            sink.add([(level,) for level in contours.levels], contours.lines)
            sink.style = contours.style(mapped.shown)
