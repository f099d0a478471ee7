"""Everything that differs between QGIS 3.22, later 3.x releases and 4."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

import qgis.core
from qgis.core import Qgis, QgsApplication, QgsField, QgsProcessingParameters
from qgis.PyQt import QtCore


def _moved(new: str, old: str) -> Any:
    """Return an enum value from its home in ``Qgis``, or from the class that had it before."""
    try:
        return attrgetter(new)(Qgis)
    except AttributeError:
        return attrgetter(old)(qgis.core)


def _source_type(name: str) -> Any:
    return _moved(f"ProcessingSourceType.{name}", f"QgsProcessing.SourceType.Type{name}")


POINTS = _source_type("VectorPoint")
LINES = _source_type("VectorLine")
POLYGONS = _source_type("VectorPolygon")
ANY_GEOMETRY = _source_type("VectorAnyGeometry")
TABLES = _source_type("Vector")
RASTERS = _source_type("Raster")
MAP_LAYERS = _source_type("MapLayer")

POINT_GEOMETRY = _moved("GeometryType.Point", "QgsWkbTypes.GeometryType.PointGeometry")
LINE_GEOMETRY = _moved("GeometryType.Line", "QgsWkbTypes.GeometryType.LineGeometry")
POLYGON_GEOMETRY = _moved("GeometryType.Polygon", "QgsWkbTypes.GeometryType.PolygonGeometry")
WKB_NONE = _moved("WkbType.NoGeometry", "QgsWkbTypes.Type.NoGeometry")
WKB_POINT = _moved("WkbType.Point", "QgsWkbTypes.Type.Point")
WKB_LINE = _moved("WkbType.LineString", "QgsWkbTypes.Type.LineString")
WKB_MULTIPOLYGON = _moved("WkbType.MultiPolygon", "QgsWkbTypes.Type.MultiPolygon")

ADVANCED = _moved(
    "ProcessingParameterFlag.Advanced", "QgsProcessingParameterDefinition.Flag.FlagAdvanced"
)
OPTIONAL = _moved(
    "ProcessingParameterFlag.Optional", "QgsProcessingParameterDefinition.Flag.FlagOptional"
)
INTEGER = _moved(
    "ProcessingNumberParameterType.Integer", "QgsProcessingParameterNumber.Type.Integer"
)
DOUBLE = _moved("ProcessingNumberParameterType.Double", "QgsProcessingParameterNumber.Type.Double")
SKIP_VALIDITY_CHECKS = _moved(
    "ProcessingFeatureSourceFlag.SkipGeometryValidityChecks",
    "QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks",
)
NO_GEOMETRY = _moved("FeatureRequestFlag.NoGeometry", "QgsFeatureRequest.Flag.NoGeometry")
METRES = _moved("DistanceUnit.Meters", "QgsUnitTypes.DistanceUnit.DistanceMeters")
UNKNOWN_UNIT = _moved("DistanceUnit.Unknown", "QgsUnitTypes.DistanceUnit.DistanceUnknownUnit")
NO_THREADING = _moved(
    "ProcessingAlgorithmFlag.NoThreading", "QgsProcessingAlgorithm.Flag.FlagNoThreading"
)
SYMBOL_LAYER_ENABLED = (
    getattr(qgis.core.QgsSymbolLayer.Property, "LayerEnabled", None)
    or qgis.core.QgsSymbolLayer.Property.PropertyLayerEnabled
)
ALONG_LINE = _moved("LabelPlacement.Line", "QgsPalLayerSettings.Placement.Line")
ON_LINE = _moved("LabelLinePlacementFlag.OnLine", "QgsLabeling.LinePlacementFlag.OnLine")
DISCRETE_COLOURS = _moved("ShaderInterpolationMethod.Discrete", "QgsColorRampShader.Type.Discrete")
SVG_PICTURE = _moved("PictureFormat.SVG", "QgsLayoutItemPicture.Format.FormatSVG")
FIXED_WIDTH = _moved(
    "ScaleBarSegmentSizeMode.Fixed", "QgsScaleBarSettings.SegmentSizeMode.SegmentSizeFixed"
)
FIT_WIDTH = _moved(
    "ScaleBarSegmentSizeMode.FitWidth", "QgsScaleBarSettings.SegmentSizeMode.SegmentSizeFitWidth"
)
LEGEND_TOP = qgis.core.QgsLegendStyle.Side.Top
PREFERRED_WKT = _moved(
    "CrsWktVariant.Preferred", "QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED"
)


def make_field(name: str, kind: type) -> QgsField:
    """Make a field for Python's ``float``, ``int`` or ``str``."""
    if Qgis.QGIS_VERSION_INT >= 33800:
        types = QtCore.QMetaType.Type
        return QgsField(name, {float: types.Double, int: types.LongLong, str: types.QString}[kind])
    types = QtCore.QVariant.Type
    return QgsField(name, {float: types.Double, int: types.LongLong, str: types.String}[kind])


_FIELD_KINDS = {1: "boolean", 2: "whole", 4: "whole", 6: "real", 10: "text", 14: "date"}
"""By Qt's numbers for Bool, Int, LongLong, Double, String and Date, which every release has."""


def field_kind(field: QgsField) -> str | None:
    """Name the type of a field whose cells are plain values; ``None`` for a list, say."""
    return _FIELD_KINDS.get(int(getattr(field.type(), "value", field.type())))


def parameter_as_names(definition: Any, parameters: dict[str, Any], context: Any) -> list[str]:
    if Qgis.QGIS_VERSION_INT >= 33200:
        return QgsProcessingParameters.parameterAsStrings(definition, parameters, context)
    return QgsProcessingParameters.parameterAsFields(definition, parameters, context)


def allowed_threads(context: Any) -> int:
    """Return the user's limit on threads, or the number of cores if none is set."""
    modern = hasattr(context, "maximumThreads")
    limit = context.maximumThreads() if modern else QgsApplication.maxThreads()
    cores = QtCore.QThread.idealThreadCount()
    return max(min(limit, cores) if limit > 0 else cores, 1)


def legend_part(name: str) -> Any:
    return _moved(f"LegendComponent.{name}", f"QgsLegendStyle.Style.{name}")


def set_label_font(label: Any, font: Any) -> None:
    if hasattr(label, "setTextFormat"):
        label.setTextFormat(qgis.core.QgsTextFormat.fromQFont(font))
    else:
        label.setFont(font)


def set_legend_font(legend: Any, part: str, font: Any) -> None:
    set_label_font(legend.rstyle(legend_part(part)), font)
