"""Where an output goes on disk: checked before the work, and cleared if the work fails."""

from __future__ import annotations

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from osgeo import gdal
from qgis.core import QgsVectorFileWriter

from ...core.errors import InputError

_DATABASE = re.compile(r"ogr:dbname='(?P<path>.+?)'\s+table=\"(?P<layer>.+?)\"")
_FILE_URL = re.compile(r"file://(?:/(?=[A-Za-z]:))?(?P<path>[^?]+)")
_PROVIDER = re.compile(r"\w{2,}:|/vsi")


@dataclass(frozen=True)
class Place:
    """A file, and the layer in it if only that one is meant."""

    path: Path
    layer: str | None = None

    @classmethod
    def of(cls, uri: str) -> Place | None:
        """Read a source or destination; ``None`` for a temporary layer or a database server."""
        if match := _DATABASE.match(uri):
            return cls(Path(match["path"]).resolve(), match["layer"])
        if match := _FILE_URL.match(uri):
            return cls(Path(unquote(match["path"])).resolve())
        if not uri or uri == "TEMPORARY_OUTPUT" or _PROVIDER.match(uri) or "=" in uri.split("/")[0]:
            return None
        layer = re.search(r"\|layername=([^|]+)", uri)
        return cls(Path(uri.partition("|")[0]).resolve(), layer[1] if layer else None)

    def with_default_suffix(self, extension: str) -> Place:
        """QGIS adds its default extension to a layer's file that has none."""
        return (
            self if self.path.suffix else Place(self.path.with_suffix(f".{extension}"), self.layer)
        )

    def overlaps(self, other: Place) -> bool:
        both_exist = self.path.exists() and other.path.exists()
        same_file = self.path.samefile(other.path) if both_exist else self.path == other.path
        return same_file and (
            not self.layer or not other.layer or self.layer.lower() == other.layer.lower()
        )

    def check_writable(self, parameter: str) -> None:
        try:
            if self.path.exists() and not self.path.is_file() and not self.layer:
                raise InputError(f"{parameter} '{self.path}' is not a file; give a file name.")
            if self.path.exists() and not os.access(self.path, os.W_OK):
                raise InputError(f"{parameter} '{self.path}' is read-only; choose another file.")
            tempfile.TemporaryFile(dir=self.path.parent).close()
        except OSError as error:
            raise InputError(
                f"{parameter} cannot be written in '{self.path.parent}' ({error.strerror}); "
                "choose a folder that exists and that you may write to."
            ) from None

    def remove(self) -> None:
        """Delete what was written. A failure here must not hide the one that led to it."""
        with suppress(OSError, RuntimeError, ValueError):
            if self.layer:
                dataset = gdal.OpenEx(str(self.path), gdal.OF_VECTOR | gdal.OF_UPDATE)
                if dataset is not None:
                    dataset.DeleteLayer(self.layer)
            elif self.path.suffix.lower() == ".shp":
                QgsVectorFileWriter.deleteShapeFile(str(self.path))
            elif self.path.is_file():
                self.path.unlink()
