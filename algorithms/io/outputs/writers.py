"""Ask QGIS what a destination parameter says, and have it write there or somewhere else."""

from __future__ import annotations

import locale
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsVectorFileWriter,
)

from ....core.runtime.errors import InputError
from ... import compat
from ..layers.cells import plain_cell
from ..layers.crs import LONGITUDE_LATITUDE, crs_named
from .csv_writer import CsvWriter
from .geopackage_writer import GeoPackageWriter
from .layout import Column, Layout
from .row_writers import FeatureWriter, RowWriter


class Writers:
    """Every method takes the name of a destination parameter."""

    def __init__(self, algorithm: Any, parameters: dict[str, Any], context: Any) -> None:
        self._algorithm, self._parameters, self._context = algorithm, parameters, context

    def _definition(self, name: str) -> Any:
        value = self._parameters.get(name)
        return value if isinstance(value, QgsProcessingOutputLayerDefinition) else None

    def text(self, name: str) -> str:
        definition = self._definition(name)
        value: Any = definition.sink if definition else self._parameters.get(name)
        if hasattr(value, "valueAsString"):
            value = value.valueAsString(self._context.expressionContext())[0]
        return str(plain_cell(value) or "")

    def in_memory(self, name: str) -> bool:
        return self.text(name) == "TEMPORARY_OUTPUT" or self.text(name).startswith("memory:")

    def appends(self, name: str) -> bool:
        return bool((definition := self._definition(name)) and definition.useRemapping())

    def file_name(self, name: str) -> str:
        """Return the path of a model, report or raster."""
        is_file = self._algorithm.parameterDefinition(name).type() == "fileDestination"
        getter = "parameterAsFileOutput" if is_file else "parameterAsOutputLayer"
        return getattr(self._algorithm, getter)(self._parameters, name, self._context)

    def open(self, name: str, layout: Layout) -> tuple[Any, str]:
        """Return a writer to the user's own destination, and its layer's URI."""
        return self._create(name, self._parameters[name], layout)

    def open_file(self, name: str, path: Path, layer: str | None, layout: Layout) -> RowWriter:
        """Return a writer to another file than the user's, or to one more layer of that file."""
        definition = self._definition(name)
        chosen = definition.createOptions.get("fileEncoding") if definition else None
        encoding = chosen or self._context.defaultEncoding() or "UTF-8"
        create = partial(self._create_file, path, layer, layout, encoding)
        # A file is closed, with its empty layer, as soon as QGIS's writer is dropped.
        if layer and GeoPackageWriter.takes(layout):
            create(indexed=False)
            return GeoPackageWriter(path, layer, layout)
        if CsvWriter.takes(layout) and _is_utf8(encoding):
            create(indexed=True)
            return CsvWriter(path, layout)
        # An index makes FlatGeobuf reorder the rows, and drop those without a geometry.
        return FeatureWriter(create(indexed=path.suffix.lower() != ".fgb"), layout)

    def _create_file(
        self, path: Path, layer: str | None, layout: Layout, encoding: str, *, indexed: bool
    ) -> Any:
        kind = QgsVectorFileWriter
        options = kind.SaveVectorOptions()
        options.driverName = driver = kind.driverForExtension(path.suffix)
        options.datasourceOptions = kind.defaultDatasetOptions(driver)
        # QGIS 3.22 passes an empty SRID to SQLite, which then loses the CRS.
        defaults = [option for option in kind.defaultLayerOptions(driver) if option != "SRID="]
        options.layerOptions = defaults if indexed else ["SPATIAL_INDEX=NO", *defaults]
        options.fileEncoding = encoding
        options.layerName = layer or ""
        if path.exists():
            options.actionOnExistingFile = kind.ActionOnExistingFile.CreateOrOverwriteLayer
        shape = layout.fields, layout.wkb_type, layout.crs
        writer = kind.create(str(path), *shape, self._context.transformContext(), options)
        if writer.hasError() != kind.WriterError.NoError:
            raise OSError(0, writer.errorMessage())
        return writer

    def try_out(self, name: str, path: str) -> str:
        """Write an empty layer of points, and return the path that QGIS gives it."""
        columns = [Column("first", ""), Column("second", "")]
        layout = Layout(columns, None, compat.WKB_POINT, crs_named(LONGITUDE_LATITUDE))
        return self._create(name, path, layout)[1]

    def _create(self, name: str, value: Any, layout: Layout) -> tuple[Any, str]:
        shape = layout.fields, layout.wkb_type, layout.crs
        try:
            return self._algorithm.parameterAsSink({name: value}, name, self._context, *shape)
        except QgsProcessingException as error:
            raise InputError(
                f"{name} cannot be created ({' '.join(str(error).split())}); check the free disk "
                "space, or choose another file or format."
            ) from None

    def load_when_done(self, name: str, uri: str) -> None:
        """Have the desktop load a layer that was written elsewhere, if the user asked for that."""
        definition, parameter = self._definition(name), self._algorithm.parameterDefinition(name)
        if definition and definition.destinationProject and parameter.type() == "sink":
            title = definition.destinationName or parameter.description()
            details = QgsProcessingContext.LayerDetails(title, definition.destinationProject, name)
            self._context.addLayerToLoadOnCompletion(uri, details)


def _is_utf8(encoding: str) -> bool:
    named = locale.getpreferredencoding(False) if encoding == "System" else encoding
    return named.upper() == "UTF-8"
