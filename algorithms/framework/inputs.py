"""Open a run's vector inputs, whatever form they come in."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingFeatureSource, QgsProcessingParameterField

from ...core.data.names import find_name
from ...core.data.values.coordinates import coordinate_pairs
from ...core.runtime.errors import InputError, listed
from ..io.layers.source import Source
from ..io.layers.table_points import TablePoints, find_pair
from ..io.layers.tables import Opened, as_meant, is_text_table, text_from_header
from ..io.outputs.outputs import Outputs
from ..io.rasters.bands import Band, netcdf_variable
from ..io.rasters.naming import open_bands
from .arguments import Arguments, differs_from_its_file, is_part

_MEASURED = ("FIELD", "FIELDS", "TARGET", "ENDPOINT", "VALUE_FIELDS")


class Inputs:
    """Each source is opened once. ``cleanup`` removes the copies that some files need."""

    def __init__(self, run: Arguments, outputs: Outputs, feedback: Any, cleanup: ExitStack) -> None:
        self._run, self._outputs, self._feedback, self._cleanup = run, outputs, feedback, cleanup
        self._sources: dict[str, Source] = {}

    def source(self, name: str, wanted: Sequence[str] = ()) -> Source:
        """``wanted`` are fields that the header must hold, besides those that parameters name."""
        if name not in self._sources:
            self._sources[name] = self._open(name, [*wanted, *self._named_fields(name)])
        return self._sources[name]

    def _named_fields(self, name: str) -> list[str]:
        return [
            field
            for definition in self._run.algorithm.parameterDefinitions()
            if isinstance(definition, QgsProcessingParameterField)
            and definition.parentLayerParameterName() == name
            for field in self._run.names(definition.name())
        ]

    def _open(self, name: str, wanted: list[str]) -> Source:
        run, score = self._run, partial(_share_held, wanted)
        layer = run.whole_layer(name)
        source = run.algorithm.parameterAsSource(run.parameters, name, run.context)
        if layer is None and source is None and (path := Path(run.text(name))).is_file():
            # QGIS gives up on a text file whose first line is not a row of fields, and on
            # one that ends in .txt or .dat.
            copy = self._text_table(path, name, wanted)
            if copy is not None:
                return self._source(QgsProcessingFeatureSource(copy.layer, run.context), copy)
        if layer is None and source is None:
            raise InputError(
                f"{name} cannot be opened as a vector layer; check its path, that it is not "
                "empty, and for a text file its ENCODING and that its header has the fields that "
                "you named."
            )
        if layer is None:
            return self._source(source, Opened(None))
        self._outputs.protect(layer, name)
        opened = as_meant(layer, score, run.text("ENCODING"), self._cleanup)
        if opened.layer is layer and source is not None:
            return self._source(source, opened, whole=not is_part(run.parameters.get(name)))
        found = self._source(QgsProcessingFeatureSource(opened.layer, run.context), opened)
        some = source is not None and source.featureCount() != layer.featureCount()
        changed = differs_from_its_file(layer)
        if changed or ((some or layer.subsetString()) and not opened.same_rows):
            raise InputError(
                f"Layer '{layer.name()}' must be read again from its file, for its header, "
                "encoding or dates, which would lose its selection, filter, joins or edits; save "
                "the rows that you want as a new file."
            )
        return found.only(set(source.allFeatureIds())) if some else found

    def _text_table(self, path: Path, name: str, wanted: list[str]) -> Opened | None:
        self._outputs.protect_file(path, name)
        score = partial(_share_held, wanted)
        return text_from_header(path, path.stem, self._run.text("ENCODING"), score, self._cleanup)

    def _source(self, features: Any, opened: Opened, *, whole: bool = False) -> Source:
        context, log = self._run.context.transformContext(), self._feedback.pushInfo
        return Source(features, context, opened, log, whole=whole)

    def layers(self, name: str) -> list[Any]:
        """Return a list of layers, refusing one that QGIS would skip without a word."""
        if not self._run.has(name):
            return []
        value = self._run.value(name) or []
        items = value.split(";") if isinstance(value, str) else value
        layers = []
        for item in items if isinstance(items, list) else [items]:
            found = self._run.algorithm.parameterAsLayerList(
                {name: [item]}, name, self._run.context
            )
            found = found or netcdf_variable(item)
            if not found and name == "POINTS" and is_text_table(item):
                copy = self._text_table(Path(item), name, [])
                found = [copy.layer] if copy else []
            if not found or not found[0].isValid():
                raise InputError(f"{name} lists '{item}', which cannot be opened; check the path.")
            self._outputs.protect(found[0], name)
            layers += found
        return layers

    @cached_property
    def bands(self) -> list[Band]:
        """Those of COVARIATE_RASTERS."""
        return open_bands(self.layers("COVARIATE_RASTERS"))

    def several(self, name: str) -> list[Source]:
        run, layers = self._run, self.layers(name)
        if wrong := [layer.name() for layer in layers if not hasattr(layer, "getFeatures")]:
            raise InputError(f"{name} lists {listed(wrong)}, which is not a vector layer.")
        found = [
            as_meant(x, partial(_share_held, []), run.text("ENCODING"), self._cleanup)
            for x in layers
        ]
        return [self._source(QgsProcessingFeatureSource(o.layer, run.context), o) for o in found]

    def placed(
        self, source: Source, partner: Any = None, *, own: bool = True, assume_degrees: bool = False
    ) -> Source:
        """Return a table as points if it has coordinates, and any other source as it is.

        X_FIELD, Y_FIELD and CRS are the source's ``own``, or else used where they fit it.
        """
        run = self._run
        named, crs = self._coordinates()
        held = _share_held(named, source.fields.names()) == 1
        # Beside a layer, they may be meant for a table of targets or sources.
        elsewhere = source.is_spatial and any(
            map(self._given, ("TARGETS", "POINTS", "SECONDARY_LAYER"))
        )
        if (not own and (source.is_spatial or not held)) or (elsewhere and not held):
            named = []
        measured = {
            field.lower()
            for parameter in _MEASURED
            if own and self._given(parameter)
            for field in run.names(parameter)
        }
        if (pair := find_pair(source, named, measured, crs)) is None:
            return source
        points = TablePoints(source, pair, run.value_rules())
        points.settle_crs(crs, partner, own=own, assume_degrees=assume_degrees and bool(named))
        return points

    def _coordinates(self) -> tuple[list[str], Any]:
        """Return X_FIELD and Y_FIELD, and their CRS. A tool without them has CRS for its grid."""
        run = self._run
        if not run.has("X_FIELD"):
            return [], None
        crs = run.crs("CRS")
        named = [*run.names("X_FIELD"), *run.names("Y_FIELD")]
        if len(named) == 1:
            raise InputError("Give both X_FIELD and Y_FIELD, or neither.")
        if crs is None and run.given("CRS"):
            raise InputError("CRS is not a known coordinate system; give one such as EPSG:4326.")
        return named, crs

    def _given(self, name: str) -> bool:
        return self._run.has(name) and self._run.given(name)

    def points(
        self, name: str = "INPUT", partner: Any = None, wanted: Sequence[str] = ()
    ) -> Source:
        return self.placed(self.source(name, wanted), partner, own=name == "INPUT")


def _share_held(wanted: Sequence[str], header: Sequence[str]) -> float:
    """Where the user has named no field, a header is known by its coordinates."""
    if not wanted:
        return float(bool(coordinate_pairs(header)))
    held = 0
    for name in wanted:
        with suppress(InputError):
            held -= find_name(name, header) is None
    # Wanted names may all be those of rasters.
    return 1 + held / len(wanted) or 1e-9 * bool(coordinate_pairs(header))
