"""Where data lie, as QGIS and GDAL tell it, so that no output lands on an input."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from osgeo import gdal
from qgis.core import QgsVirtualLayerDefinition
from qgis.PyQt.QtCore import QUrl

from ..datasets import file_list, layer_names
from ..layers.cells import uri_parts
from .databases import is_view

_KINDS = {"ogr": gdal.OF_VECTOR, "gdal": gdal.OF_RASTER}
_SLOW_SINGLE_FILES = (".geojson", ".xlsx", ".ods", ".kml")  # GDAL reads all of one to open it.


@dataclass(frozen=True)
class Place:
    """A file or the name of a server's database, and the layer in it if only one is meant."""

    store: Path | str
    layer: str | None = None

    @property
    def name(self) -> str:
        return self.store.name if isinstance(self.store, Path) else self.layer or self.store

    def shares_store(self, other: Place) -> bool:
        mine, theirs = self.store, other.store
        if isinstance(mine, Path) and isinstance(theirs, Path) and mine.exists():
            return theirs.exists() and mine.samefile(theirs)
        return mine == theirs

    def overlaps(self, other: Place) -> bool:
        return self.shares_store(other) and (
            not self.layer or not other.layer or self.layer.lower() == other.layer.lower()
        )


def place_of(provider: str, uri: str) -> Place | None:
    """Return the file or table that a URI names; ``None`` for a layer in memory or on the web."""
    parts = uri_parts(provider, uri)
    if "path" in parts:
        return Place(Path(parts["path"]).resolve(), parts.get("layerName"))
    if "table" in parts:
        database = parts.get("dbname") or parts.get("service", "")
        host = parts.get("host", "localhost").lower()
        here = host in ("localhost", "127.0.0.1", "::1") or host.startswith("/")
        server = "localhost" if here else host, str(parts.get("port", 5432))
        return Place(f"{server}/{database}/{parts.get('schema', 'public')}", parts["table"])
    return None


def places_behind(provider: str, uri: str) -> Iterator[Place]:
    """Yield all that a layer is read from: its sidecars, and the sources of a virtual one."""
    if provider == "virtual":
        for source in QgsVirtualLayerDefinition.fromUrl(QUrl(uri)).sourceLayers():
            yield from places_behind(source.provider(), source.source())
    if (place := place_of(provider, uri)) is None:
        return
    parts = uri_parts(provider, uri)
    if provider == "ogr" and place.layer is None and Path(place.store).suffix.lower() == ".gpkg":
        names, position = layer_names(place.store), parts.get("layerId", 0)
        place = Place(place.store, names[position] if position < len(names) else None)
    if isinstance(place.store, Path) and place.layer and is_view(place.store, place.layer):
        place = Place(place.store)  # It may draw on any table there.
    yield place
    if provider not in _KINDS or Path(place.store).suffix.lower() in _SLOW_SINGLE_FILES:
        return
    seen, waiting = {place.store}, file_list(uri.partition("|")[0], _KINDS[provider])
    while waiting:
        name = waiting.pop()
        if (part := place_of("ogr", name)) and part.store not in seen:
            seen.add(part.store)
            yield Place(part.store)
            if name.lower().endswith(".vrt"):
                waiting += file_list(name, _KINDS[provider])
