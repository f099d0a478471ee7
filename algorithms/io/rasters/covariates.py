"""Raster bands as the covariates of a fit or a prediction."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from ....core.data.names import find_whole_name, folded
from ....core.data.table import Feature, Table
from ....core.data.values.categories import encode, learn_levels
from ....core.data.values.numbers import NumberReader
from ....core.data.values.rules import ValueRules
from ....core.runtime.errors import InputError, blame, listed
from ....core.runtime.task import SILENT, Task
from .bands import Band, Raster, sample


def open_bands(layers: Sequence[Any]) -> list[Band]:
    bands = [band for layer in layers for band in Raster(layer).bands]
    names = [folded(band.name) for band in bands]
    if twice := sorted({band.name for band in bands if names.count(folded(band.name)) > 1}):
        raise InputError(
            f"Several raster bands are named {listed(twice)}; give each its own band description "
            "or layer name."
        )
    return bands


def find_band(name: str, bands: Sequence[Band]) -> Band | None:
    for names in ([band.name for band in bands], [band.other_name for band in bands]):
        if (position := find_whole_name(name, names)) is not None:
            return bands[position]
    return None


class RasterReader:
    """Samples bands at locations in ``crs``, which belong to ``owner``."""

    def __init__(
        self, bands: Sequence[Band], rules: ValueRules, crs: Any, transform_context: Any, owner: str
    ) -> None:
        self._bands, self._owner = bands, owner
        self._readers = [NumberReader(band.name, rules, in_rows=False) for band in bands]
        rasters = dict.fromkeys(band.raster for band in bands)
        self._moves = {raster: raster.from_crs(crs, transform_context, owner) for raster in rasters}
        self._untouched = set(rasters)

    def _sample(self, xy: np.ndarray, task: Task) -> list[np.ndarray]:
        found: dict[Band, np.ndarray] = {}
        for raster, move in self._moves.items():
            bands = [band for band in self._bands if band.raster is raster]
            values = sample(bands, move(xy), task)
            found.update(zip(bands, values))
            if raster in self._untouched and not np.isnan(values).all():
                self._untouched.remove(raster)
        columns = []
        for band, reader in zip(self._bands, self._readers):
            with blame(f"Raster '{band.raster.name}'"):
                columns.append(reader.interpret(found[band]))
        return columns

    def learn(self, xy: np.ndarray, categorical: Collection[Band], task: Task = SILENT) -> Table:
        """Sample at monitors, and note which classes they have."""
        columns = []
        for band, values in zip(self._bands, self._sample(xy, task)):
            classes = band in categorical
            feature = Feature(
                band.name, learn_levels(np.unique(values).tolist()) if classes else None
            )
            columns.append((feature, _coded(feature, values)))
        if len(xy):
            self.check_overlap()
        return Table.of(columns, len(xy))

    def read(
        self, features: Sequence[Feature], xy: np.ndarray, task: Task = SILENT
    ) -> list[np.ndarray]:
        """Return a column for each band, as the model's feature in the same position."""
        return [
            _coded(feature, values) for feature, values in zip(features, self._sample(xy, task))
        ]

    def check_overlap(self, more: Iterable[np.ndarray] = ()) -> None:
        """Refuse a raster with no value at the locations read so far, nor at any of ``more``."""
        for xy in more if self._untouched else ():
            for raster in list(self._untouched):
                bands = [band for band in self._bands if band.raster is raster]
                if not np.isnan(sample(bands, self._moves[raster](xy))).all():
                    self._untouched.remove(raster)
            if not self._untouched:
                break
        for raster in self._moves:
            if raster in self._untouched:
                raise InputError(
                    f"Raster '{raster.name}' has no value anywhere in {self._owner}: they do not "
                    "overlap, so one probably has the wrong CRS or extent; check both."
                )

    def notes(self) -> list[str]:
        return [note for r in self._readers for note in r.notes()]


def _coded(feature: Feature, values: np.ndarray) -> np.ndarray:
    if feature.levels is None:
        return values
    distinct, positions = np.unique(
        np.nan_to_num(values, nan=np.inf, posinf=np.inf), return_inverse=True
    )
    return encode(distinct.tolist(), feature.levels)[positions]
