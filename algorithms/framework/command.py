"""Write a run as the ``qgis_process`` arguments that repeat it, without folders or passwords."""

from __future__ import annotations

import os
import re
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import quote, unquote

from qgis.core import QgsProcessingContext, QgsProcessingUtils, QgsProviderRegistry, QgsVectorLayer

from .. import compat
from ..io.outputs.outputs import Outputs
from .arguments import Arguments, differs_from_its_file

_FILE_PROVIDERS = ("ogr", "gdal", "delimitedtext")
_REMOTE = re.compile(r"://|^/vsi|\?")
_SECRET = re.compile(r"(password|pwd|secret|token|key|authcfg)\w*=|credential:", re.IGNORECASE)
_USUAL_ENCODINGS = ("", "utf-8", "system")


class Command:
    """``arguments`` spell out every value, defaults too, for a folder that holds all the files.

    ``steps`` say what must be done to the inputs first.
    """

    def __init__(self, run: Arguments, outputs: Outputs) -> None:
        self._run = run
        self._outputs = outputs
        self._names: dict[str, str] = {}
        self.steps: list[str] = []
        definitions = run.algorithm.parameterDefinitions()
        # Inputs come first, so that it is an output that gives way when two names clash.
        self.arguments = [
            (definition.name(), value)
            for definition in definitions
            if not definition.isDestination() and run.given(definition.name())
            for value in self._values(definition)
        ]
        self.arguments += [
            (definition.name(), self._destination(definition))
            for definition in definitions
            if definition.name() in outputs.all_wanted
        ]

    def _say(self, step: str) -> None:
        if step not in self.steps:
            self.steps.append(step)

    def _name_for(self, owner: str, wanted: str) -> str:
        """Give each owner one name of its own, also where case does not tell files apart."""
        if owner not in self._names:
            taken = set(map(_dataset_key, self._names.values()))
            name = wanted
            number = 1
            while _dataset_key(name) in taken:
                number += 1
                name = f"{number}_{wanted}"
            self._names[owner] = name
        return self._names[owner]

    def _input_file(self, path: str, parameter: str) -> str:
        file = _file_name(path)
        name = self._name_for(os.path.realpath(path), file)
        if path.startswith(QgsProcessingUtils.tempFolder()):
            self._say(f"'{file}' in {parameter} was a temporary file; save it as '{name}'.")
        elif name != file:
            self._say(
                f"A file in {parameter} is named '{file}', like an earlier input from another "
                f"folder; copy it as '{name}'."
            )
        return name

    def _values(self, definition: Any) -> list[str]:
        run = self._run
        name = definition.name()
        kind = definition.type()
        if kind == "source":
            return [self._source(name)]
        if kind == "multilayer":
            layers = run.algorithm.parameterAsLayerList(run.parameters, name, run.context)
            return [self._layer(layer, name) for layer in layers]
        if kind == "raster":
            layer = run.algorithm.parameterAsRasterLayer(run.parameters, name, run.context)
            return [] if layer is None else [self._layer(layer, name)]
        if kind == "field":
            names = run.names(name)
            if not names or any(";" in field for field in names):
                return names
            return [";".join(names)]
        if kind == "number":
            whole = definition.dataType() == compat.INTEGER
            return [repr(run.integer(name) if whole else run.number(name))]
        if kind == "crs":
            return [_crs_text(crs)] if (crs := run.crs(name)) else []
        if kind == "file":
            return [self._input_file(run.file(name), name)]
        if kind == "boolean":
            return [str(run.flag(name)).lower()]
        if kind == "enum":
            return [run.choice(name)]
        return [";".join(run.texts(name)) if isinstance(run.value(name), list) else run.text(name)]

    def _source(self, name: str) -> str:
        value = self._run.parameters[name]
        if (layer := self._run.whole_layer(name)) is None:
            return self._input_file(self._run.text(name), name)
        is_part = (
            getattr(value, "selectedFeaturesOnly", False)
            or getattr(value, "featureLimit", -1) >= 0
            or getattr(value, "filterExpression", "")
        )
        # A filter on people may well name their ids or addresses.
        names_people = layer.subsetString() and name in self._run.algorithm.PERSONAL
        if is_part or names_people or differs_from_its_file(layer) or _has_own_encoding(layer):
            return self._saved_copy(layer, name)
        return self._layer(layer, name)

    def _layer(self, layer: Any, parameter: str) -> str:
        """Keep all of its source but the folder: the layer's name, a filter, a text's options."""
        path = _local_file(layer)
        if not path or layer.crs() != layer.dataProvider().crs():
            return self._saved_copy(layer, parameter)
        is_text = layer.providerType() == "delimitedtext"
        before, found, after = layer.source().partition("?" if is_text else path)
        if not found or _SECRET.search(unquote(after)):
            return self._saved_copy(layer, parameter)
        if before and not is_text and not _opens_by_name(layer):
            return self._saved_copy(layer, parameter)
        name = self._input_file(path, parameter)
        if is_text:
            return f"delimitedtext://file:{quote(name)}?{after}"
        if _is_raster(layer) and layer.name() not in (PureWindowsPath(name).stem, name):
            self._say(
                f"Raster '{name}' was called '{layer.name()}', which names a band that has no "
                "description."
            )
        return before + name + after

    def _saved_copy(self, layer: Any, parameter: str) -> str:
        stem = re.sub(r"\W+", "_", layer.name())[:40]
        if _is_raster(layer):
            what = "raster"
            name = self._name_for(layer.id(), f"{stem}.tif")
        else:
            what = "rows"
            name = self._name_for(parameter + layer.id(), f"{stem}_{parameter.lower()}.gpkg")
        self._say(
            f"{parameter} was not a file as it is stored; save the {what} that you used as "
            f"'{name}'."
        )
        return name

    def _destination(self, definition: Any) -> str:
        parameter = definition.name()
        file = self._outputs.destination_file(parameter)
        if file is None or file.shown.startswith(QgsProcessingUtils.tempFolder()):
            usual = f"{parameter.lower()}.{definition.defaultFileExtension()}"
            return self._name_for(parameter, usual)
        name = self._name_for(os.path.realpath(file.path), _file_name(file.shown))
        return f"{name}|layername={file.named_layer}" if file.named_layer else name


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name


def _dataset_key(name: str) -> str:
    """A shapefile's table would overwrite a table of the same name."""
    return re.sub(r"\.dbf$", ".shp", name.lower())


def _crs_text(crs: Any) -> str:
    return crs.authid() if crs.authid().startswith("EPSG") else crs.toWkt()


def _is_raster(layer: Any) -> bool:
    return not hasattr(layer, "getFeatures")


def _local_file(layer: Any) -> str:
    """Return the file that a layer is read from, which may be an archive, or else nothing."""
    if layer.providerType() not in _FILE_PROVIDERS:
        return ""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = str(parts.get("path") or "")
    return path if not _REMOTE.search(path) and os.path.exists(path) else ""


def _opens_by_name(layer: Any) -> bool:
    """Older releases of Processing open only a source that starts with a path, unlike /vsizip/."""
    context = QgsProcessingContext()
    return QgsProcessingUtils.mapLayerFromString(layer.source(), context) is not None


def _has_own_encoding(layer: Any) -> bool:
    """An encoding that was chosen in the layer's properties is not in its source."""
    encoding = layer.dataProvider().encoding().lower()
    if layer.providerType() != "ogr" or encoding in _USUAL_ENCODINGS:
        return False
    return bool(QgsVectorLayer(layer.source()).dataProvider().encoding().lower() != encoding)
