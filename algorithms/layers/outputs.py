"""A run's destinations: opened on demand, and all removed again if the run fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingException,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterFile,
)

from ...core.errors import InputError
from ...core.files import write_text
from .. import compat
from .destinations import Place
from .finish import Finish
from .sink import Column, Sink, merged_fields
from .source import Source, plain_cell


class Outputs:
    """A context manager around the work. ``written`` is what the algorithm returns."""

    def __init__(
        self, algorithm: Any, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> None:
        self._algorithm, self._parameters = algorithm, parameters
        self._context, self._feedback = context, feedback
        self._places: dict[str, Place] = {}
        self._begun: list[Place] = []
        self.written: dict[str, str] = {}
        self.finishes: list[Finish] = []

    def __enter__(self) -> None:
        for definition in self._algorithm.destinationParameterDefinitions():
            name = definition.name()
            if place := Place.of(self._destination(name)):
                if "|" in self._destination(name):
                    raise InputError(
                        f"{name} cannot name a layer with '|'; write "
                        "ogr:dbname='file.gpkg' table=\"layer\" (geom) instead."
                    )
                place.check_writable(name)
                if definition.type() != "fileDestination":
                    place = place.with_default_suffix(definition.defaultFileExtension())
                self._refuse_overlap(place, name)
                self._places[name] = place
        for definition in self._algorithm.parameterDefinitions():
            if isinstance(definition, QgsProcessingParameterFile):
                name = definition.name()
                self.protect(
                    self._algorithm.parameterAsFile(self._parameters, name, self._context), name
                )

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is not None:
            self._context.setLayersToLoadOnCompletion({})
            for place in self._begun:
                place.remove()

    def _destination(self, name: str) -> str:
        value: Any = self._parameters.get(name)
        if isinstance(value, QgsProcessingOutputLayerDefinition):
            value = value.sink
        if hasattr(value, "valueAsString"):
            value = value.valueAsString(self._context.expressionContext())[0]
        return str(plain_cell(value) or "")

    def wanted(self, name: str) -> bool:
        return bool(self._destination(name))

    def protect(self, uri: str, parameter: str) -> None:
        """Refuse to go on if an output would overwrite this input."""
        if place := Place.of(uri):
            self._refuse_overlap(place, parameter)

    def _refuse_overlap(self, place: Place, parameter: str) -> None:
        for name, other in self._places.items():
            if other.overlaps(place):
                raise InputError(
                    f"{name} and {parameter} are both '{place.path.name}', so one would overwrite "
                    f"the other; choose another file for {name}."
                )

    def path(self, name: str) -> str:
        """Return a file or raster destination. The caller writes it atomically."""
        definition = self._algorithm.parameterDefinition(name)
        is_file = definition.type() == "fileDestination"
        getter = "parameterAsFileOutput" if is_file else "parameterAsOutputLayer"
        self.written[name] = getattr(self._algorithm, getter)(self._parameters, name, self._context)
        return self.written[name]

    def report(self, name: str, render: Callable[[], str]) -> None:
        if self.wanted(name):
            write_text(self.path(name), render())
            self.completed(name)

    def completed(self, name: str) -> None:
        """Have a finished file removed if the run fails later."""
        if place := Place.of(self.written[name]):
            self._begun.append(place)

    @contextmanager
    def sink(
        self,
        name: str,
        columns: Sequence[Column],
        *,
        beside: Source | None = None,
        wkb_type: Any = compat.WKB_NONE,
        crs: QgsCoordinateReferenceSystem | None = None,
    ) -> Iterator[Sink]:
        """Open a vector output: a new layer, or the rows of ``beside`` with more columns."""
        place = self._places.get(name)
        suffix = place.path.suffix.lower() if place else ""
        fields, notes = merged_fields(beside, columns, suffix)
        for note in notes:
            self._feedback.pushInfo(note)
        if beside is not None:
            wkb_type, crs = beside.wkb_type, beside.crs
        try:
            writer, destination = self._algorithm.parameterAsSink(
                self._parameters,
                name,
                self._context,
                fields,
                wkb_type,
                crs or QgsCoordinateReferenceSystem(),
            )
        except QgsProcessingException as error:
            raise InputError(f"{name} cannot be created ({error}); choose another file.") from None
        self.written[name] = destination
        self.completed(name)
        sink = Sink(name, writer, fields, columns, spreadsheet=suffix in (".csv", ".tsv"))
        del writer
        try:
            yield sink
            sink.flush()
        finally:
            sink.close()
        aliases = {sink.stored_name(column.name): column.label for column in columns}
        self.finishes.append(Finish(destination, aliases, sink.style))

    def table(self, name: str, columns: Sequence[Column], rows: Sequence[Sequence[Any]]) -> None:
        """Write a small table without geometry, if it is wanted."""
        if self.wanted(name):
            with self.sink(name, columns) as sink:
                sink.add(rows)
