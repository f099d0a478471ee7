"""Hold rows on disk, for a database that must not be touched before the run has succeeded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from qgis.core import QgsFeature, QgsFields, QgsGeometry
from qgis.PyQt.QtCore import QByteArray, QDataStream, QTemporaryFile


class Spool:
    """Takes the place of a QGIS feature sink, and gives the rows back in their batches."""

    def __init__(self, fields: QgsFields) -> None:
        self._fields, self._file = fields, QTemporaryFile()
        if not self._file.open():
            raise OSError(0, self.lastError())
        self._stream = QDataStream(self._file)
        self._sizes: list[int] = []

    def addFeatures(self, features: list[Any], _flags: Any) -> bool:
        for feature in features:
            self._stream.writeQVariantList(feature.attributes())
            self._stream << feature.geometry().asWkb()
        self._sizes.append(len(features))
        return self._stream.status() == QDataStream.Status.Ok

    def flushBuffer(self) -> bool:
        return self._file.flush()

    def lastError(self) -> str:
        return self._file.errorString()

    def batches(self) -> Iterator[list[QgsFeature]]:
        self._file.seek(0)
        for size in self._sizes:
            yield [self._read() for _ in range(size)]

    def _read(self) -> QgsFeature:
        feature, wkb = QgsFeature(self._fields), QByteArray()
        feature.setAttributes(self._stream.readQVariantList())
        self._stream >> wkb
        if not wkb.isEmpty():
            geometry = QgsGeometry()
            geometry.fromWkb(wkb)
            feature.setGeometry(geometry)
        return feature
