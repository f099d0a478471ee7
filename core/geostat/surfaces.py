"""Kriged surfaces that share monitors and covariates: the spatial part of a fitted model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Observations, Places
from ..data.space import Space
from ..data.table import UNSEEN, Feature
from ..data.timeline import Timeline
from ..runtime import sizes
from ..runtime.blas import single_threaded
from ..runtime.lazy import lazy
from ..runtime.task import SILENT, Task, slices
from .coordinates import Coordinates
from .design import Design
from .network import Network
from .solvers.choice import check_memory
from .surface import Decomposition, Moments, Surface

_TREND_CELLS = 2**23
"""Places times the trend's columns, at once."""

_WIDE_GAP = 0.95
"""The quantile of the distances between neighbouring sites that counts as a wide gap."""

NEAR_AN_OUTLIER = "it rests on a monitor that is far unlike its neighbours"


@dataclass(frozen=True)
class TimeInput:
    """Where places get their time: from a last feature with this ``name``, or a ``fixed`` one."""

    name: str
    timeline: Timeline
    fixed: float | None = None

    @classmethod
    def of(cls, monitors: Observations) -> TimeInput | None:
        """Return that of the monitors themselves, if they have a time."""
        timeline = monitors.timeline
        return None if timeline is None else cls(monitors.covariates.names[-1], timeline)

    @property
    def features(self) -> tuple[Feature, ...]:
        """What it needs of a place."""
        return (Feature(self.name, timeline=self.timeline),) if self.fixed is None else ()

    def times(self, places: Places) -> np.ndarray:
        """Return each place's time."""
        return places.values[:, -1] if self.fixed is None else np.full(len(places.xy), self.fixed)

    def periods(self, places: Places) -> np.ndarray:
        """Return each place's period. A time outside all of them takes the nearest."""
        return self.timeline.nearest(self.times(places))

    def unknown(self, places: Places) -> np.ndarray:
        """Mark the places whose period is a name that the timeline lacks."""
        return (self.times(places) == UNSEEN) & (self.timeline.kind == "names")

    def lacking_in(self, other: Timeline, places: Places) -> np.ndarray:
        """Mark the places whose period an ``other`` timeline lacks."""
        lacking = ~np.isin(self.timeline.labels, other.labels)
        return lacking[self.periods(places)] & ~np.isnan(self.times(places))

    def doubts(self, places: Places) -> Doubts:
        """Say which places have a time that is missing, unknown or outside the data."""
        times = self.times(places)
        unknown = self.unknown(places)
        span = self.timeline.describe()
        return {
            "its time is missing": np.isnan(times),
            "its period is not among the model's": unknown,
            f"its time is outside the data ({span}), and took the nearest period": (
                self.timeline.outside(times) & ~unknown
            ),
        }


@dataclass(frozen=True, eq=False)
class Surfaces:
    """Takes users' ``Places`` to its ``members``, which are independent of each other.

    :param network: All of the model's monitors, with the columns of the ``design``.
    :param time: For a model of several periods.
    """

    network: Network
    design: Design
    members: tuple[Surface, ...]
    time: TimeInput | None = None

    def __len__(self) -> int:
        return len(self.members)

    def __iter__(self) -> Iterator[Surface]:
        return iter(self.members)

    def __getitem__(self, position: int) -> Surface:
        return self.members[position]

    def holding(self, members: Iterable[Surface]) -> Surfaces:
        """Return other surfaces of the same monitors."""
        return replace(self, members=tuple(members))

    def lasting(self, shares: Iterable[float]) -> Surfaces:
        """Give each member its share of lasting errors."""
        return self.holding(m.with_parts(lasting=share) for m, share in zip(self.members, shares))

    @property
    def space(self) -> Space:
        """What the coordinates of places must be in."""
        return self.network.space

    @property
    def features(self) -> tuple[Feature, ...]:
        """What a place must have: the covariates, and then any time."""
        return self.design.features + (self.time.features if self.time else ())

    def trend(self, member: int, values: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """Return one member's trend columns for these covariates; NaN where one is missing."""
        return self.members[member].trend(self.design.matrix(values), xy)

    @single_threaded()
    def trend_values(
        self, member: int, values: np.ndarray, xy: np.ndarray, task: Task = SILENT
    ) -> np.ndarray:
        """Return one member's fitted trend for these covariates."""
        coefficients = self.members[member].coefficients

        def of_piece(rows: slice) -> np.ndarray:
            return self.trend(member, values[rows], xy[rows]) @ coefficients

        pieces = slices(len(xy), sizes.CELLS_IN_CACHE // len(coefficients) * 4)
        return np.concatenate([np.empty(0), *task.map(of_piece, pieces)])

    def serves(self, features: Sequence[Feature]) -> bool:
        """Say whether its places have all that a model with these ``features`` needs."""
        covariates = self.design.features
        return all(self.time if f.timeline else f in covariates for f in features)

    def places_for(self, features: Sequence[Feature], places: Places) -> Places:
        """Return its ``places`` as another model takes them, whose ``features`` it serves."""
        names = [feature.name for feature in self.design.features]
        values = np.empty((len(places.xy), len(features)))
        for column, feature in enumerate(features):
            if feature.timeline and self.time:
                values[:, column] = self.time.times(places)
            else:
                values[:, column] = places.values[:, names.index(feature.name)]
        return replace(places, values=values)

    def monitor_places(self) -> Places:
        """Return where and when the monitors' rows are, without their covariates."""
        times = [self.time.timeline.centres[self.network.periods]] if self.time else []
        return Places(np.column_stack([self.network.xy[:, :0], *times]), self.network.xy)

    def complete(self, places: Places) -> np.ndarray:
        """Mark the places that have every input."""
        complete = ~np.isnan(places.values.sum(axis=1) + places.xy[:, 0] + places.xy[:, 1])
        return complete if self.time is None else complete & ~self.time.unknown(places)

    def coordinates(self, places: Places) -> Coordinates:
        """Return places that have every input, as the members take them."""
        return Coordinates(
            xy=np.ascontiguousarray(places.xy),
            metric=self.network.metric,
            trend=self.design.matrix(places.values),
            period=self.time.periods(places) if self.time else None,
            timeline=self.network.timeline,
        )

    @single_threaded()
    def predict(self, places: Places, task: Task = SILENT) -> Moments:
        """Return moments of the shape (places, members), with NaN where an input is missing."""
        moments = np.full((len(Moments._fields), len(self), len(places.xy)), np.nan)
        dense = places.dense or len(places.xy) >= sizes.DENSE_PLACES
        for position, rows, coordinates, share in self._steps(places, task):
            found = self.members[position].predict(coordinates, share, dense=dense)
            for array, column in zip(moments[:, position], found):
                array[rows] = column
        return Moments(*moments.transpose(0, 2, 1))

    @single_threaded()
    def means(self, places: Places, task: Task = SILENT) -> np.ndarray:
        """Return the first of :meth:`predict` alone, which is quicker."""
        means = np.full((len(places.xy), len(self)), np.nan)
        for position, rows, coordinates, share in self._steps(places, task):
            means[rows, position] = self.members[position].mean(coordinates, share)
        return means

    def decompose(self, member: int, places: Places, task: Task = SILENT) -> Decomposition:
        """Take one member's predictions apart, with NaN where an input is missing."""
        complete = self.complete(places)
        parts = self.members[member].decompose(self.coordinates(places.take(complete)), task)

        def spread(values: np.ndarray, elsewhere: float = np.nan) -> np.ndarray:
            everywhere = np.full(len(complete), elsewhere, dtype=values.dtype)
            everywhere[complete] = values
            return everywhere

        return parts._replace(
            location=spread(parts.location),
            level=spread(parts.level),
            variance=spread(parts.variance),
            version=spread(parts.version, elsewhere=0),
        )

    def _steps(
        self, places: Places, task: Task
    ) -> Iterator[tuple[int, np.ndarray | slice, Coordinates, Task]]:
        """Yield each member's position with each piece of the complete places, and its task."""
        width = max(member.system.network.trend.shape[1] for member in self.members)
        pieces = slices(len(places.xy), _TREND_CELLS // width)
        step = 1 / max(len(pieces) * len(self), 1)
        for number, piece in enumerate(pieces):
            complete = self.complete(places.take(piece))
            if not complete.any():
                continue
            rows = piece if complete.all() else piece.start + np.flatnonzero(complete)
            coordinates = self.coordinates(places.take(rows))
            self._solve(task)
            for position in range(len(self)):
                done = (number * len(self) + position) * step
                yield position, rows, coordinates, task.part(done, done + step)

    def _solve(self, task: Task) -> None:
        check_memory(self.network, len(self))
        for member in self.members:
            member.solve(task, cache_share=1 / len(self))

    def draw_monitors(self, rng: np.random.Generator) -> np.ndarray:
        """Draw as many sites as there are, with replacement. Return how often each row came."""
        count = self.network.site_count
        return np.bincount(rng.integers(count, size=count), minlength=count)[self.network.sites]

    @lazy
    def reach(self) -> float:
        """The distance from the nearest monitor past which a prediction is doubtful.

        Validation says little of gaps over twice the wider ones between monitors. A long range
        carries further, but is trusted only to a tenth of the network's extent.
        """
        summaries = (member.summary for member in self.members)
        longest = max((summary.range for summary in summaries if summary.sill > 0), default=0.0)
        wide_gap = float(np.quantile(self.network.spacings, _WIDE_GAP))
        return max(2 * wide_gap, min(longest, self.network.diameter / 10))

    @property
    def far_from_monitors(self) -> str:
        """The reason that a place beyond the reach is given."""
        return f"far from every monitor (over {self.space.describe(self.reach)})"

    def doubts(self, places: Places) -> Doubts:
        """Say which places lack an input, or lie outside what the monitors have shown."""
        placed = ~np.isnan(places.xy[:, 0] + places.xy[:, 1])
        far = np.zeros(len(placed), dtype=bool)
        far[placed] = self.network.beyond(places.xy[placed], self.reach)
        return {
            "no location": ~placed,
            **self.design.doubts(places.values),
            self.far_from_monitors: far,
            **(self.time.doubts(places) if self.time else {}),
            NEAR_AN_OUTLIER: self.near_outliers(self.members, places),
        }

    def near_outliers(self, surfaces: Iterable[Surface], places: Places) -> np.ndarray:
        """Mark the places within a hot spot of any of some ``surfaces`` of these monitors."""
        near = np.zeros(len(places.xy), dtype=bool)
        for spots in filter(None, (surface.hot_spots for surface in surfaces)):
            periods = self.time.periods(places) if self.time else np.zeros(len(near))
            near |= spots.reaches(places.xy, periods)
        return near
