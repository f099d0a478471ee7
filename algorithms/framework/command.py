"""Write a run as the ``qgis_process`` command that repeats it, without folders or passwords."""

from __future__ import annotations

import re
import shlex
from pathlib import PureWindowsPath
from typing import Any

from qgis.core import QgsProcessingUtils, QgsProviderRegistry

from .. import compat
from .arguments import Arguments, differs_from_its_file

_FILES = ("ogr", "gdal", "delimitedtext")


class _Steps:
    """What must be done to the inputs, so that they can lie in one folder."""

    def __init__(self) -> None:
        self.said: list[str] = []
        self._paths: dict[str, list[str]] = {}

    def own_name(self, path: str, parameter: str) -> str:
        paths = self._paths.setdefault(file := _file_name(path), [])
        paths += [path] * (path not in paths)
        if not (number := paths.index(path)):
            return file
        self.said.append(
            f"A file in {parameter} is named '{file}', like an earlier input from another folder; "
            f"copy it as '{number + 1}_{file}'."
        )
        return f"{number + 1}_{file}"


def command_of(run: Arguments, wanted: list[str]) -> tuple[str, list[str]]:
    """Spell out every value, defaults too. Also return what must be done to the inputs first."""
    words = [f"qgis_process run mixatlas:{run.algorithm.name()} --"]
    steps = _Steps()
    for definition in run.algorithm.parameterDefinitions():
        name = definition.name()
        if definition.isDestination():
            values = [_destination(run, definition)] if name in wanted else []
        else:
            values = _values(run, definition, steps) if run.given(name) else []
        words += [f"{name}={_quoted(value)}" for value in values]
    return " ".join(words), list(dict.fromkeys(steps.said))


def _quoted(text: str) -> str:
    """Double quotes serve in Windows' shell too, where nothing in them is special."""
    if shlex.quote(text) == text or re.search(r'[$`"\\!]', text):
        return shlex.quote(text)
    return f'"{text}"'


def _file_name(path: str) -> str:
    return PureWindowsPath(path).name


def _values(run: Arguments, definition: Any, steps: _Steps) -> list[str]:
    name, kind = definition.name(), definition.type()
    if kind == "source":
        return [_source(run, name, steps)]
    if kind == "multilayer":
        layers = run.algorithm.parameterAsLayerList(run.parameters, name, run.context)
        return [_layer(layer, name, steps) for layer in layers]
    if kind == "raster":
        layer = run.algorithm.parameterAsRasterLayer(run.parameters, name, run.context)
        return [] if layer is None else [_layer(layer, name, steps)]
    if kind == "field":
        names = run.names(name)
        return names if any(";" in field for field in names) or not names else [";".join(names)]
    if kind == "number":
        whole = definition.dataType() == compat.INTEGER
        return [repr(run.integer(name) if whole else run.number(name))]
    if kind == "crs":
        crs = run.crs(name)
        return [crs.authid() if crs.authid().startswith("EPSG") else crs.toWkt()] if crs else []
    if kind == "file":
        return [_file_name(run.file(name))]
    if kind == "boolean":
        return [str(run.flag(name)).lower()]
    if kind == "enum":
        return [run.choice(name)]
    return [";".join(run.texts(name)) if isinstance(run.value(name), list) else run.text(name)]


def _source(run: Arguments, name: str, steps: _Steps) -> str:
    value = run.parameters[name]
    if (layer := run.whole_layer(name)) is None:
        return steps.own_name(run.text(name), name)
    part = (
        getattr(value, "selectedFeaturesOnly", False)
        or getattr(value, "featureLimit", -1) >= 0
        or getattr(value, "filterExpression", "")
    )
    changed = part or differs_from_its_file(layer) or layer.subsetString()
    return _layer(layer, name, steps, as_stored=not changed)


def _layer(layer: Any, parameter: str, steps: _Steps, *, as_stored: bool = True) -> str:
    provider, raster = layer.providerType(), not hasattr(layer, "getFeatures")
    parts = QgsProviderRegistry.instance().decodeUri(provider, layer.source())
    path = str(parts.get("path") or "") if provider in _FILES else ""
    file = _file_name(path)
    # A text layer's delimiter and coordinates, a CRS set by hand and a raster's name are not in its
    # file.
    plain = provider != "delimitedtext" and layer.crs() == layer.dataProvider().crs()
    if raster and layer.name() not in (PureWindowsPath(path).stem, file):
        steps.said.append(
            f"Raster '{file}' was called '{layer.name()}', which names a band that has no "
            "description."
        )
    plain = plain and not (parts.get("vsiPrefix") or parts.get("vsiSuffix"))
    if path and plain and as_stored and not re.search(r"://|^/vsi|\?|password", path):
        if path.startswith(QgsProcessingUtils.tempFolder()):
            steps.said.append(f"'{file}' was a temporary file; save its layer under that name.")
        keys = [key for key in ("layerName", "layerId", "geometryType") if parts.get(key)]
        return steps.own_name(path, parameter) + "".join(
            f"|{key.lower()}={parts[key]}" for key in keys
        )
    stem = re.sub(r"\W+", "_", layer.name())[:40]
    saved = f"{stem}.tif" if raster else f"{stem}_{parameter.lower()}.gpkg"
    steps.said.append(
        f"{parameter} was not a file as it is stored; save the {'raster' if raster else 'rows'} "
        f"that you used as '{saved}'."
    )
    return saved


def _destination(run: Arguments, definition: Any) -> str:
    value = run.parameters[definition.name()]
    value = getattr(value, "sink", value)
    text = str(value.staticValue() if hasattr(value, "staticValue") else value)
    file = _file_name(text.partition("|")[0])
    if re.match(r"\w{2,}:", text) or not re.fullmatch(r"[^=]+\.\w+", file):
        return f"{definition.name().lower()}.{definition.defaultFileExtension()}"
    return file
