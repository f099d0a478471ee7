"""A run's outputs: checked before the work, written aside, and delivered together at the end."""

from __future__ import annotations

import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsMapLayer,
    QgsMemoryProviderUtils,
    QgsProcessingParameterFile,
    QgsProcessingUtils,
    QgsProject,
    QgsRasterLayer,
    QgsWkbTypes,
)

from ....core.runtime.errors import InputError, listed
from ....core.runtime.task import Task
from ... import compat
from ...styles.properties import METHOD, OVERLAY, RUN
from ..datasets import quietly
from ..layers.source import Source
from .delivery import Staged, deliver
from .destinations import File, Table, plain_file, vector_destination
from .layout import Column, Layout
from .readback import Written, check_layer, check_raster
from .row_writers import FeatureWriter, RowWriter
from .sink import Sink, check_sheet_rows
from .spool import Spool
from .storage import Place, places_behind
from .styling import Look, Styles, signed, style_file
from .writers import Writers


class Outputs:
    """Use as a context manager around the work, and call :meth:`deliver` as its last step."""

    def __init__(
        self, algorithm: Any, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> None:
        self._algorithm, self._parameters = algorithm, parameters
        self._context, self._feedback = context, feedback
        self._writers = Writers(algorithm, parameters, context)
        self._destinations: dict[str, File | Table] = {}
        self._staged: dict[str, Staged] = {}
        self._spooled: dict[str, tuple[Spool, Layout]] = {}
        self._style_files: list[Path] = []
        self._temporary: list[Path] = []
        self._results: dict[str, str] = {}
        self.looks: dict[str, Look] = {}
        self.subject = self.verdict = ""  # What the layers are about, and how far to trust them.
        self.method = ""  # How their values were found, for the subtitle of a page.
        self._run = uuid.uuid4().hex[:12]

    def __enter__(self) -> None:
        for definition in self._algorithm.destinationParameterDefinitions():
            if destination := self._resolve(definition):
                for other in self._destinations.values():
                    _refuse_clash(other, destination)
                self._destinations[definition.name()] = destination
        for definition in self._algorithm.parameterDefinitions():
            if isinstance(definition, QgsProcessingParameterFile):
                name = definition.name()
                if path := self._algorithm.parameterAsFile(self._parameters, name, self._context):
                    self.protect_file(Path(path), name)
        self._protect_model_inputs()

    def _protect_model_inputs(self) -> None:
        """A step of a model must also spare the layers that only other steps read."""
        for scope in self._context.expressionContext().scopes():
            for name in scope.variableNames() if scope.name() == "algorithm_inputs" else ():
                layer = scope.variable(name) if scope.hasVariable(f"{name}_minx") else None
                if isinstance(layer, str):
                    layer = QgsProcessingUtils.mapLayerFromString(layer, self._context, False)
                if isinstance(layer, QgsMapLayer):
                    self.protect(layer, f"the model's {name}")

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is not None:
            self._context.setLayersToLoadOnCompletion({})
        for staged in self._staged.values():
            staged.scratch.remove()
        for path in self._temporary:
            shutil.rmtree(path.parent, ignore_errors=True)

    def _resolve(self, definition: Any) -> File | Table | None:
        name = definition.name()
        if not self.wanted(name):
            return None
        if definition.type() != "sink":
            return plain_file(name, self._writers.file_name(name))
        if self._writers.in_memory(name):
            return None
        if self._writers.appends(name):
            return Table(name, ())
        text = self._writers.text(name)
        return vector_destination(name, text, partial(self._writers.try_out, name))

    def wanted(self, name: str) -> bool:
        return bool(self._writers.text(name))

    def wanted_as_layer(self, name: str) -> bool:
        """Say whether it is wanted, and holds rows. Another algorithm's may be a raster."""
        return self.wanted(name) and self._algorithm.parameterDefinition(name).type() == "sink"

    @property
    def all_wanted(self) -> list[str]:
        names = (d.name() for d in self._algorithm.destinationParameterDefinitions())
        return list(filter(self.wanted, names))

    def title(self, name: str) -> str:
        label = self._algorithm.parameterDefinition(name).description()
        return f"{self.subject}: {label[:1].lower()}{label[1:]}" if self.subject else label

    def check_rows(self, name: str, rows: int) -> None:
        """Refuse, before the work, more rows than the output's format holds."""
        if isinstance(file := self._destinations.get(name), File):
            check_sheet_rows(name, file.suffix, rows)

    def destination_file(self, name: str) -> File | None:
        """A temporary layer and a database's table have none."""
        file = self._destinations.get(name)
        return file if isinstance(file, File) else None

    def file_name(self, name: str) -> str:
        if (file := self.destination_file(name)) is None:
            return ""
        return file.path.name + (f"|layername={file.layer}" if file.layer else "")

    def look(
        self, name: str, aliases: dict[str, str], style: Styles | None, verdicts: Mapping[str, str]
    ) -> Look:
        """Return how an output is to be shown."""
        styles = (
            dict(style)
            if isinstance(style, Mapping)
            else {self.title(name): style}
            if style
            else {}
        )
        captions = {key: verdicts.get(key, self.verdict) for key in styles}
        return Look(aliases, styles, captions, {RUN: self._run, METHOD: self.method})

    def protect(self, layer: Any, parameter: str) -> None:
        """Refuse to go on if an output would overwrite any part of this input."""
        if self._destinations:
            self._protect(list(places_behind(layer.providerType(), layer.source())), parameter)
            joins = layer.vectorJoins() if hasattr(layer, "vectorJoins") else []
            others = [join.joinLayer() for join in joins]
            if layer.providerType() == "virtual":
                ids = (dependency.layerId() for dependency in layer.dataProvider().dependencies())
                others += map(QgsProject.instance().mapLayer, ids)
            for other in others:
                if other is not None:
                    self.protect(other, parameter)

    def protect_file(self, path: Path, parameter: str) -> None:
        self._protect([Place(path.resolve())], parameter)

    def _protect(self, places: Sequence[Place], parameter: str) -> None:
        for destination in self._destinations.values():
            _refuse_overlap(destination, places, parameter)

    def _stage(self, file: File) -> Staged:
        """Outputs that are layers of one file are staged in one file too."""
        alike = (s for s in self._staged.values() if Place(s.file.path).overlaps(Place(file.path)))
        self._staged[file.parameter] = next(alike, None) or Staged(file)
        return self._staged[file.parameter]

    @contextmanager
    def file(self, name: str, or_temporary: str = "") -> Iterator[Path]:
        """Yield the path at which to write a model, report or raster.

        If that output is skipped, it is a temporary file of the name ``or_temporary``.
        """
        if or_temporary and name not in self._destinations:
            self._temporary.append(Path(QgsProcessingUtils.generateTempFilename(or_temporary)))
            with _blamed(name):
                yield self._temporary[-1]
            return
        destination = self._destinations[name]
        if not isinstance(destination, File):
            raise TypeError(f"{name} is not a file")
        with _blamed(name):
            yield self._stage(destination).path

    def finish_raster(
        self,
        name: str,
        bands: int,
        crs: Any,
        style: Styles,
        verdicts: Mapping[str, str] | None = None,
        overlay: str = "",
    ) -> None:
        """Style and check the raster that was written to :meth:`file`.

        ``overlay`` names the output that hatches its unreliable cells, if it has any.
        """
        staged, self.looks[name] = self._staged[name], self.look(name, {}, style, verdicts or {})
        if overlay:
            self.looks[name].properties[OVERLAY] = self.file_name(overlay) or overlay
        with _blamed(name), quietly():
            self._save_style(staged, self.looks[name].as_one_qml(QgsRasterLayer(str(staged.path))))
            check_raster(staged.path, bands, crs)

    @contextmanager
    def sink(
        self,
        name: str,
        columns: Sequence[Column],
        *,
        beside: Source | None = None,
        wkb_type: Any = compat.WKB_NONE,
        crs: Any = None,
    ) -> Iterator[Sink]:
        """Open a vector output: a new layer, or the rows of ``beside`` with more columns."""
        file = self.destination_file(name)
        form = (file.suffix, file.has_geometry) if file else ("", True)
        layout = Layout(columns, beside, wkb_type, crs, *form)
        for note in layout.notes:
            self._feedback.pushInfo(note)
        with _blamed(name):
            with closing(self._open(name, file, layout)) as writer:
                sink = Sink(name, writer, layout)
                yield sink
                writer.finish()
            aliases = {sink.stored_name(column.name): column.label for column in columns}
            self.looks[name] = self.look(name, aliases, sink.style, sink.verdicts)
            if file:
                self._finish_layer(file, layout, sink)

    def _open(self, name: str, file: File | None, layout: Layout) -> RowWriter:
        if file:
            return self._writers.open_file(name, self._stage(file).next_path(), file.layer, layout)
        if name in self._destinations:
            self._spooled[name] = Spool(layout.fields), layout
            return FeatureWriter(self._spooled[name][0], layout)
        writer, self._results[name] = self._writers.open(name, layout)
        if not layout.crs.isValid():
            # QGIS 3.22 would label a temporary layer without a CRS as WGS 84.
            self._context.getMapLayer(self._results[name]).setCrs(layout.crs)
        return FeatureWriter(writer, layout)

    def _finish_layer(self, file: File, layout: Layout, sink: Sink) -> None:
        staged, styles = self._staged[file.parameter], {}
        if file.readable:
            first = sink.first_geometry if file.has_geometry else None
            written = Written(sink.rows, len(layout.fields), layout.crs, first)
            check_layer(staged.next_path(), file.layer, written, self._context.transformContext())
        if sink.style and file.has_geometry and layout.is_spatial:
            kind = QgsWkbTypes.flatType(layout.wkb_type)
            twin = QgsMemoryProviderUtils.createMemoryLayer("", layout.fields, kind, layout.crs)
            found = self.looks[file.parameter].as_qml(twin)
            styles = dict(found if file.suffix == ".gpkg" else [next(found)])
        if file.layer:
            staged.add_layer(file.layer, styles)
        if styles and file.suffix != ".gpkg" and not file.named_layer:
            self._save_style(staged, *styles.values())

    def _save_style(self, staged: Staged, qml: str) -> None:
        data = staged.file.path
        path, usual = style_file(data, self._style_files), data.with_suffix(".qml")
        if path is not None:
            self._style_files.append(path)
            (staged.scratch.folder / path.name).write_bytes(signed(qml, data))
        if path != usual:
            where = f"ours is in '{path.name}'" if path else "ours is not saved"
            self._feedback.pushInfo(
                f"'{usual.name}' is another style, so it was not overwritten; {where}."
            )

    def table(self, name: str, columns: Sequence[Column], rows: Sequence[Sequence[Any]]) -> None:
        """Write a small table without geometry, if it is wanted."""
        if self.wanted(name):
            with self.sink(name, columns) as sink:
                sink.add(rows)

    def deliver(self, task: Task) -> dict[str, str]:
        """Put everything in place, and return each output's destination."""
        files = list(dict.fromkeys(self._staged.values()))
        for staged in files:
            with _blamed(staged.file.parameter):
                staged.finish()
        deliver(files, self._fill_tables, task)
        for name, staged in self._staged.items():
            file = self._destinations[name]
            if isinstance(file, File):
                several = file.named_layer or staged.has_others or len(staged.layers) > 1
                layer = f"|layername={file.layer}" if file.layer and several else ""
                self._results[name] = file.shown + layer
                self._writers.load_when_done(name, self._results[name])
        return self._results

    def _fill_tables(self) -> None:
        filled: list[str] = []
        for name, (spool, layout) in self._spooled.items():
            try:
                with _blamed(name):
                    writer, self._results[name] = self._writers.open(name, layout)
                    FeatureWriter(writer, layout).copy(spool.batches())
            except InputError as error:
                done = f" The table of {listed(filled)} is already replaced." if filled else ""
                raise InputError(f"{error}{done}") from None
            filled.append(name)


@contextmanager
def _blamed(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = " ".join(str(error.strerror).split()) or "no cause given"
        raise InputError(
            f"{name} could not be written ({cause}); choose another format, such as a GeoPackage "
            "for a layer, or check the free disk space."
        ) from None


def _refuse_clash(first: File | Table, second: File | Table) -> None:
    layers = [Place(d.path, d.layer) for d in (first, second) if isinstance(d, File) and d.layer]
    if len(layers) < 2 or layers[0].overlaps(layers[1]):
        _refuse_overlap(first, second.places, second.parameter)


def _refuse_overlap(destination: File | Table, places: Iterable[Place], parameter: str) -> None:
    name, own = destination.parameter, destination.places
    for place in places:
        if any(mine.overlaps(place) for mine in own):
            layer = ", or name a new layer in it" if place.layer else ""
            raise InputError(
                f"{name} and {parameter} both use '{place.name}', so one would overwrite the "
                f"other; choose another file for {name}{layer}."
            )
