"""Raster bands as the covariates of a fit or a prediction."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from ....core.data.table import Feature, Table
from ....core.data.values.categories import encode, learn_levels
from ....core.data.values.numbers import NumberReader
from ....core.data.values.rules import ValueRules
from ....core.data.values.times import day_label
from ....core.geostat.surfaces import TimeInput
from ....core.runtime.errors import InputError, blame, counted, listed
from ....core.runtime.task import SILENT, Task
from .bands import Band, sample
from .naming import find_band
from .stacks import Stack


class RasterReader:
    """Samples bands at locations in ``crs``, which belong to ``owner``.

    A stack is sampled in each location's period, if there is a ``time``. Wherever a method takes
    ``times``, it needs them only for that, and without them the stack gives NaN.
    """

    def __init__(
        self,
        bands: Sequence[Band | Stack],
        rules: ValueRules,
        crs: Any,
        transform_context: Any,
        owner: str,
        time: TimeInput | None = None,
    ) -> None:
        self._bands = bands
        self._owner = owner
        self._time = time
        self._readers = {band: NumberReader(band.name, rules, in_rows=False) for band in bands}
        rasters = dict.fromkeys(band.raster for band in bands)
        self._moves = {raster: raster.from_crs(crs, transform_context, owner) for raster in rasters}
        self._untouched = set(rasters)
        self.lacking: dict[Stack, set[int]] = {b: set() for b in bands if isinstance(b, Stack)}
        """The periods that each stack was asked for, and has no bands of."""
        for stack in self.lacking:
            stack.check_periods(time.timeline if time else None)

    def _sample(
        self, xy: np.ndarray, times: np.ndarray | None, classes: Collection[Any], task: Task
    ) -> list[np.ndarray]:
        found: dict[Band | Stack, np.ndarray] = {}
        for raster, move in self._moves.items():
            own = [band for band in self._bands if band.raster is raster]
            single = [band for band in own if isinstance(band, Band)]
            moved = move(xy)
            sampled = sample(single, moved, task) if single else np.empty((0, len(xy)))
            with blame(f"Raster '{raster.name}'"):
                for band, values in zip(single, sampled):
                    found[band] = self._readers[band].interpret(values)
                for stack in (band for band in own if isinstance(band, Stack)):
                    found[stack] = self._of_stack(stack, moved, times, stack in classes, task)
            if raster in self._untouched and self._touches(raster, moved):
                self._untouched.remove(raster)
        return [found[band] for band in self._bands]

    def _of_stack(
        self, stack: Stack, xy: np.ndarray, times: np.ndarray | None, classes: bool, task: Task
    ) -> np.ndarray:
        timeline = self._time.timeline if self._time else None
        periods = self._periods(times, len(xy))
        values = np.full(len(xy), np.nan)
        for period in np.unique(periods[periods >= 0]).tolist():
            weights = stack.periods.weights(timeline, period)
            if not weights.any():
                self.lacking[stack].add(period)
                continue
            if classes:
                # Classes have no mean, so the band that covers most of the period stands for it.
                weights = 1.0 * (np.arange(len(weights)) == weights.argmax())
            rows = periods == period
            values[rows] = stack.mean(weights, xy[rows], self._readers[stack].interpret, task)
        return values

    def _periods(self, times: np.ndarray | None, rows: int) -> np.ndarray:
        """Return each row's period, or -1 if it is not known."""
        if self._time is None:
            return np.zeros(rows, dtype=np.intp)
        if times is None:
            times = np.full(rows, np.nan if self._time.fixed is None else self._time.fixed)
        return np.where(np.isnan(times), -1, self._time.timeline.nearest(times))

    def _touches(self, raster: Any, xy: np.ndarray) -> bool:
        """Say whether a ``raster`` has any value at some locations, in its own CRS."""
        own = (band for band in self._bands if band.raster is raster)
        bands = (single for b in own for single in (b.bands if isinstance(b, Stack) else [b]))
        return any(not np.isnan(sample([band], xy)).all() for band in bands)

    def learn(
        self,
        xy: np.ndarray,
        categorical: Collection[Band | Stack],
        task: Task = SILENT,
        times: np.ndarray | None = None,
    ) -> Table:
        """Sample at monitors, and note which classes they have."""
        columns = []
        for band, values in zip(self._bands, self._sample(xy, times, categorical, task)):
            classes = band in categorical
            feature = Feature(
                band.name, learn_levels(np.unique(values).tolist()) if classes else None
            )
            columns.append((feature, _coded(feature, values)))
        if len(xy):
            self.check_overlap()
        return Table.of(columns, len(xy))

    def read(
        self,
        features: Sequence[Feature],
        xy: np.ndarray,
        task: Task = SILENT,
        times: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        """Return a column for each band, as the model's feature in the same position."""
        classes = [band for band, f in zip(self._bands, features) if f.levels is not None]
        return list(map(_coded, features, self._sample(xy, times, classes, task)))

    def numbers(self, xy: np.ndarray, task: Task = SILENT) -> np.ndarray:
        """Return (bands, locations) as they are stored, with NaN for no data."""
        return np.array(self._sample(xy, None, (), task))

    def check_overlap(self, more: Iterable[np.ndarray] = ()) -> None:
        """Refuse a raster with no value at the locations read so far, nor at any of ``more``."""
        for xy in more if self._untouched else ():
            for raster in list(self._untouched):
                if self._touches(raster, self._moves[raster](xy)):
                    self._untouched.remove(raster)
            if not self._untouched:
                break
        for raster in self._moves:
            if raster in self._untouched:
                raise InputError(
                    f"Raster '{raster.name}' has no value anywhere in {self._owner}: they do not "
                    "overlap, so one probably has the wrong CRS or extent; check both."
                )

    def check_time(self) -> None:
        """Refuse a stack that lacks the one period that all locations are in."""
        if self._time is None or self._time.fixed is None:
            return
        timeline = self._time.timeline
        (period,) = self._periods(None, 1)
        for stack in self.lacking:
            if not stack.periods.weights(timeline, period).any():
                raise InputError(
                    f"Raster '{stack.name}' has too few bands for {timeline.labels[period]}, or "
                    "none; choose another TIME, or a raster that covers it."
                )

    def notes(self) -> list[str]:
        """Say which cells were codes, and which periods a stack lacks."""
        notes = [note for reader in self._readers.values() for note in reader.notes()]
        for stack, periods in self.lacking.items():
            if self._time is None:
                first = day_label(stack.periods.starts.min())
                last = day_label(stack.periods.stops.max() - 1)
                notes.append(
                    f"The bands of raster '{stack.name}' are periods, but the model has no "
                    f"TIME_FIELD, so it takes their mean from {first} to {last}."
                )
            elif periods:
                labels = [self._time.timeline.labels[period] for period in sorted(periods)]
                notes.append(
                    f"Raster '{stack.name}' has too few bands, or none, for "
                    f"{counted(len(labels), 'period')}: {listed(labels)}. Its values count as "
                    "missing there."
                )
        return notes


class FeatureRasters(RasterReader):
    """Samples those of a model's ``features`` that some of the ``bands`` are named after."""

    def __init__(
        self,
        features: Sequence[Feature],
        bands: Sequence[Band],
        rules: ValueRules,
        crs: Any,
        transform_context: Any,
        owner: str,
        time: TimeInput | None,
    ) -> None:
        timeline = time.timeline if time else None
        self._features = features
        named = {f: find_band(f.name, bands, timeline) for f in features if not f.timeline}
        # A model kriges its secondary variables with their errors, which a map of them lacks.
        self.found = {
            feature: band
            for feature, band in named.items()
            if band and not (feature.optional and isinstance(band, Band) and band.is_prediction)
        }
        self.missing = [f.name for f in features if f not in self.found and not f.optional]
        super().__init__(list(self.found.values()), rules, crs, transform_context, owner, time)

    def values(
        self, xy: np.ndarray, task: Task = SILENT, times: np.ndarray | None = None
    ) -> np.ndarray:
        """Return (locations, features), with NaN for a feature that has no raster."""
        columns = dict(zip(self.found, self.read(list(self.found), xy, task, times)))
        nothing = np.full(len(xy), np.nan)
        return Table.of([(f, columns.get(f, nothing)) for f in self._features], len(xy)).values


def _coded(feature: Feature, values: np.ndarray) -> np.ndarray:
    if feature.levels is None:
        return values
    distinct, positions = np.unique(
        np.nan_to_num(values, nan=np.inf, posinf=np.inf), return_inverse=True
    )
    return encode(distinct.tolist(), feature.levels)[positions]
