"""What tells a reader where a map is: its coordinates, a north arrow and a scale bar."""

from __future__ import annotations

import base64
from typing import Any

from qgis.core import (
    QgsCoordinateTransform,
    QgsLayoutItemMapGrid,
    QgsLayoutItemPicture,
    QgsLayoutItemScaleBar,
)
from qgis.PyQt.QtCore import QRectF

from ....core.data.grid import round_size
from ... import compat
from ...framework.base import RESOURCES
from ...io.layers.crs import LONGITUDE_LATITUDE, crs_named, is_known
from ...styles.fonts import text_format

ARROW = 13.0
"""The north arrow's height, in millimetres."""

_MOST_TICKS = 8


def add_coordinates(frame: Any, size: float, *, in_degrees: bool) -> None:
    """Mark round coordinates along the left and the bottom of a map."""
    kind = QgsLayoutItemMapGrid
    grid = frame.grid()
    extent = frame.extent()
    if in_degrees:
        globe = crs_named(LONGITUDE_LATITUDE)
        to_globe = QgsCoordinateTransform(frame.crs(), globe, frame.layout().project())
        extent = to_globe.transformBoundingBox(extent)
        grid.setCrs(globe)
        grid.setAnnotationFormat(kind.AnnotationFormat.DecimalWithSuffix)
    step = round_size(max(extent.width(), extent.height()) / _MOST_TICKS)
    grid.setIntervalX(step)
    grid.setIntervalY(step)
    grid.setAnnotationPrecision(len(f"{step:.12f}".rstrip("0").partition(".")[2]))
    grid.setStyle(kind.GridStyle.FrameAnnotationsOnly)
    grid.setFrameStyle(kind.FrameStyle.ExteriorTicks)
    grid.setFrameWidth(1)
    grid.setFramePenSize(0.15)
    grid.setAnnotationEnabled(True)
    grid.setAnnotationFrameDistance(0.6)
    grid.setAnnotationTextFormat(text_format(0.75 * size))
    sides, shown = kind.BorderSide, kind.DisplayMode
    for side, mode in (
        (sides.Left, shown.LatitudeOnly),
        (sides.Bottom, shown.LongitudeOnly),
        (sides.Top, shown.HideAll),
        (sides.Right, shown.HideAll),
    ):
        grid.setAnnotationDisplay(mode, side)
        grid.setFrameDivisions(mode, side)
    grid.setAnnotationDirection(kind.AnnotationDirection.Vertical, sides.Left)
    grid.setEnabled(True)
    frame.updateBoundingRect()


def add_north_arrow(frame: Any, left: float, top: float) -> None:
    """It points to true north at the map's centre, or without a CRS up the y axis."""
    arrow = QgsLayoutItemPicture(frame.layout())
    frame.layout().addLayoutItem(arrow)
    # Embedded, the picture goes with the project to any computer.
    drawing = base64.b64encode((RESOURCES / "icons" / "north.svg").read_bytes()).decode()
    arrow.setPicturePath(f"base64:{drawing}", compat.SVG_PICTURE)
    arrow.attemptSetSceneRect(QRectF(left, top, 0.6 * ARROW, ARROW))
    if is_known(frame.crs()):
        arrow.setNorthMode(QgsLayoutItemPicture.NorthMode.TrueNorth)
    arrow.setLinkedMap(frame)


def add_scale_bar(frame: Any, size: float, left: float, top: float, longest: float) -> None:
    """Draw one of a round length, up to ``longest`` millimetres."""
    bar = QgsLayoutItemScaleBar(frame.layout())
    frame.layout().addLayoutItem(bar)
    bar.setLinkedMap(frame)
    bar.setStyle("Line Ticks Up")
    bar.setTextFormat(text_format(0.85 * size))
    bar.setHeight(1.5)
    bar.setLabelBarSpace(1)
    bar.setBoxContentSpace(0)
    bar.applyDefaultSize(bar.guessUnits() if is_known(frame.crs()) else compat.UNKNOWN_UNIT)
    if not is_known(frame.crs()):
        bar.setUnitLabel("units")
    bar.setNumberOfSegmentsLeft(0)
    bar.setNumberOfSegments(1)
    bar.setMinimumBarWidth(0.5 * longest)
    bar.setMaximumBarWidth(longest)
    bar.setSegmentSizeMode(compat.FIT_WIDTH)
    # QGIS would also take such lengths as 7 or 90.
    bar.setUnitsPerSegment(round_size(bar.unitsPerSegment() / 2.5 * (1 + 1e-9)))
    bar.setSegmentSizeMode(compat.FIXED_WIDTH)
    bar.attemptSetSceneRect(QRectF(left, top, 0, 0))
    bar.resizeToMinimumWidth()
