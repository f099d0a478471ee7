"""The ways in which rows get into an output: by QGIS's features, or by columns where possible.

QGIS always creates the layer, so its fields and CRS do not depend on the way.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from qgis.core import QgsFeatureSink

from ....core.data.values.spelling import as_plain_text
from ..layers.locations import location_of
from ..layers.plain_rows import Originals, as_features
from .layout import Layout


class RowWriter:
    """Any failure is an ``OSError``."""

    def write(self, rows: Originals, columns: list[list[Any]]) -> None:
        """Write some ``rows``, each followed by its cell of every new column."""
        raise NotImplementedError

    def finish(self) -> None:
        """Complete the layer, after its last row."""
        raise NotImplementedError

    def close(self) -> None:
        """Let go of the file, whether it is finished or not."""
        raise NotImplementedError


class FeatureWriter(RowWriter):
    """Writes to any of QGIS's feature sinks."""

    def __init__(self, sink: Any, layout: Layout) -> None:
        self._sink = sink
        self._layout = layout
        self._texts = [i for i, field in enumerate(layout.fields) if not field.isNumeric()]

    def write(self, rows: Originals, columns: list[list[Any]]) -> None:
        layout = self._layout
        features = as_features(rows)
        for feature, cells in zip(features, zip(*columns)):
            attributes = feature.attributes()
            attributes += cells
            if layout.has_coordinates:
                attributes += [c if c == c else None for c in location_of(feature.geometry())]
            if layout.is_text:
                for i in self._texts:
                    if isinstance(attributes[i], str):
                        attributes[i] = as_plain_text(attributes[i])
            feature.setFields(layout.fields, False)
            feature.setAttributes(attributes)
        self._add(features)

    def copy(self, batches: Iterable[list[Any]]) -> None:
        """Write features that have all their cells already."""
        for features in batches:
            self._add(features)
        self.finish()

    def _add(self, features: list[Any]) -> None:
        if features and not self._sink.addFeatures(features, QgsFeatureSink.Flag.FastInsert):
            raise OSError(0, self._sink.lastError())

    def finish(self) -> None:
        if not self._sink.flushBuffer():
            raise OSError(0, self._sink.lastError())

    def close(self) -> None:
        """Dropping the sink is what commits and closes its file."""
        self._sink = None
