"""What a destination is: a file with its sidecars, a layer in a file, or a database's table."""

from __future__ import annotations

import os
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from osgeo import gdal, ogr
from qgis.core import QgsDataSourceUri, QgsProviderRegistry

from ....core.runtime.errors import InputError, listed
from ..datasets import file_list, layer_names, open_dataset
from ..layers.cells import uri_parts
from .databases import is_database, is_raster, is_view
from .scratch import Scratch
from .storage import Place, place_of

DATABASES = (".gpkg", ".sqlite")
WORKBOOKS = (".xlsx", ".ods")
_STALE_ENDINGS = (".aux.xml", ".ovr", "-wal", "-shm", "-journal")
_UNLISTED_SIDECARS = {".csv": ".csvt", ".gml": ".gfs"}
_QUOTED_FILE = re.compile(r"(?<=dbname=').*?(?='(?:\s+\w+=|\s*$))")


@dataclass(frozen=True)
class Table:
    """A destination that only QGIS can write to, such as a table on a database server."""

    parameter: str
    places: tuple[Place, ...]


@dataclass(frozen=True)
class File:
    """``shown`` is the path as the user wrote it, with the name that the file will really have.

    ``named_layer`` is set if they named one. ``suffixes`` are those of the files that the format
    writes beside the main one.
    """

    parameter: str
    shown: str
    named_layer: str | None = None
    suffixes: tuple[str, ...] = ()
    has_layers: bool = False
    has_geometry: bool = True
    readable: bool = True

    @cached_property
    def path(self) -> Path:
        return Path(self.shown).resolve()

    @property
    def suffix(self) -> str:
        return Path(self.shown).suffix.lower()

    @property
    def layer(self) -> str | None:
        """Our layer's name, in a format that can hold several."""
        name = self.named_layer or Path(self.shown).stem
        if self.suffix in WORKBOOKS:
            name = re.sub(r"[][:*?/\\]", "_", name)[:31]  # What Excel allows a sheet.
        if self.suffix == ".sqlite":
            name = re.sub(r"['#-]", "_", name.lower())  # As GDAL stores it.
        return name if self.has_layers else None

    @property
    def sidecars(self) -> list[Path]:
        return [self.path.with_suffix(suffix) for suffix in self.suffixes]

    @property
    def places(self) -> tuple[Place, ...]:
        """All that would be replaced. A file that is named whole is never shared with an input."""
        own = Place(self.path, self.layer if self.named_layer else None)
        return own, *map(Place, {*self.sidecars, *self.earlier_sidecars()})

    def earlier_sidecars(self) -> list[Path]:
        """Return the files that describe what is there now, and would mislead afterwards."""
        path = self.path
        found = [path.with_name(path.name + ending) for ending in _STALE_ENDINGS]
        if path.is_file() or self._has_remains():
            found += self.sidecars
            found.append(path.with_suffix(_UNLISTED_SIDECARS.get(self.suffix, path.suffix)))
        if path.is_file() and (self.suffixes or self.suffix in (".tif", ".tiff")):
            found += [Path(name) for name in file_list(path)]
        own = (p for p in found if p.parent == path.parent and p.name.startswith(f"{path.stem}."))
        return [p for p in dict.fromkeys(own) if p != path and p.is_file()]

    def _has_remains(self) -> bool:
        """Notice a shapefile of which someone has deleted only the main file."""
        return len(self.suffixes) > 1 and all(path.exists() for path in self.sidecars)

    def check(self) -> None:
        """Refuse to replace anything but an earlier result."""
        name, path = self.parameter, self.path
        if path.exists() and not path.is_file():
            raise InputError(f"{name} '{path}' is not a file; give a file name.")
        earlier = self.earlier_sidecars()
        for file in (path, *self.sidecars):
            if file.exists() and not os.access(file, os.W_OK):
                raise InputError(f"{name} '{file}' is read-only; choose another file.")
        if foreign := [p.name for p in self.sidecars if p.exists() and p not in earlier]:
            raise InputError(
                f"{name} '{path.name}' would overwrite {listed(foreign)}, which belongs to other "
                f"data; choose another name for {name}."
            )
        if not path.exists():
            return
        if self.layer:
            self._check_can_add(self.layer)
            return
        several = self.suffix in (".gml", ".kml") and len(layer_names(path)) > 1
        if several or (self.suffix in (*DATABASES, *WORKBOOKS) and path.stat().st_size):
            raise InputError(
                f"{name} would replace all the layers of '{path.name}'; choose another file."
            )

    def _check_can_add(self, layer: str) -> None:
        name, path = self.parameter, self.path
        if is_database(path):
            if is_raster(path, layer) or is_view(path, layer):
                raise InputError(
                    f"{name} would overwrite '{layer}' in '{path.name}', which is a raster or a "
                    f"view; choose another file, or a layer as in {path.name}|layername=new."
                )
        elif not zipfile.is_zipfile(path):
            with open(path, "rb") as file:
                if b"\0" in file.read(65_536):
                    raise InputError(
                        f"{name} '{path.name}' is encrypted or damaged, so its other contents "
                        "cannot be kept; choose another file, or delete this one."
                    )


def plain_file(parameter: str, path: str) -> File:
    """Check the destination of a model, report or raster."""
    file = File(parameter, path)
    scratch_beside(file).remove()
    file.check()
    return file


def vector_destination(parameter: str, text: str, try_out: Callable[[str], str]) -> File | Table:
    """Check a layer's destination. ``try_out`` writes an empty layer, and returns its path."""
    provider, _, uri = text.partition(":")
    provider = "postgres" if provider == "postgis" else provider
    if provider == "ogr":
        # An apostrophe in a folder's name ends the quotes, unless it is escaped.
        parts = QgsDataSourceUri(_QUOTED_FILE.sub(lambda m: re.sub(r"\\?'", r"\\'", m[0]), uri))
        path, layer = parts.database() or uri, parts.table() or None
    elif uri and provider in QgsProviderRegistry.instance().providerList():
        place = place_of(provider, uri.removeprefix("//"))
        return Table(parameter, (place,) if place else ())
    else:
        path, layer = text.partition("|")[0], uri_parts("ogr", text).get("layerName")
    if path.startswith("/vsi") or (layer and Path(path).is_dir()):
        return Table(parameter, (Place(Path(path).resolve(), layer),))
    if Path(path).is_dir():
        raise InputError(f"{parameter} '{path}' is not a file; give a file name.")
    file = _as_written(File(parameter, path, layer), try_out)
    file.check()
    return file


def _as_written(file: File, try_out: Callable[[str], str]) -> File:
    """See which files QGIS makes of this name, and what they can hold."""
    scratch = scratch_beside(file)
    try:
        name = Path(try_out(str(scratch.folder / Path(file.shown).name))).name
        made = sorted(scratch.folder.iterdir(), key=lambda p: p.name.lower() != name.lower())
        main, *others = made or [scratch.folder / name]
        geometry = _geometry_type(main)
    finally:
        scratch.remove()
    return replace(
        file,
        shown=os.path.join(os.path.dirname(file.shown), main.name),
        suffixes=tuple(p.suffix for p in others if p.stem == main.stem and "-" not in p.suffix),
        has_layers=main.suffix.lower() in (*DATABASES, *WORKBOOKS),
        has_geometry=geometry != ogr.wkbNone and main.suffix.lower() not in WORKBOOKS,
        readable=main.suffix.lower() != ".sql",
    )


def _geometry_type(path: Path) -> int | None:
    dataset = open_dataset(path, gdal.OF_VECTOR)
    if dataset is None or not dataset.GetLayerCount():
        return None
    return dataset.GetLayer(0).GetGeomType()


def scratch_beside(file: File) -> Scratch:
    try:
        return Scratch(file.path.parent)
    except OSError as error:
        raise InputError(
            f"{file.parameter} cannot be written in '{file.path.parent}' ({error.strerror}); "
            "choose a folder that exists, has room and that you may write to."
        ) from None
