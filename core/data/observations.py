"""The rows that a model is fitted to, and the places that it predicts at."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from ..runtime.errors import DataError
from .space import Space, site_ids
from .table import Feature, Table, row_groups, timeline_of
from .timeline import Timeline

MOST_MONITORS = 2_000_000
MOST_COVARIATES = 1000

_SAME_SITE = 0.15
"""Of the usual distance between sites. Under 2% of random places lie so near one by chance."""

_SPACING_SAMPLE = 5000


@dataclass(frozen=True)
class Places:
    """Where to predict: ``values`` has a column for each of the model's features, in order.

    ``dense`` says that the rows are a grid's cells, and trades up to 1e-5 of error for speed.
    Any ``sizes.DENSE_PLACES`` or more count as dense too.
    """

    values: np.ndarray
    xy: np.ndarray
    dense: bool = False

    @classmethod
    def joined(cls, parts: Sequence[Places]) -> Places:
        """Put some places after others."""
        return cls(
            np.vstack([part.values for part in parts]), np.vstack([part.xy for part in parts])
        )

    def take(self, rows: np.ndarray | slice) -> Places:
        return Places(self.values[rows], self.xy[rows], self.dense)


@dataclass(frozen=True)
class OtherRows:
    """``rows`` that help a fit without being among its monitors, such as a secondary variable's.

    ``sites`` has the monitors' site at which each lies, or -1.
    """

    rows: Observations
    sites: np.ndarray

    def placed(self, monitors: Observations) -> OtherRows:
        """Find the rows that lie at the sites of some ``monitors``, which all have a location.

        Two layers seldom give a site the same digits, so a row need only be far nearer to it than
        sites are to each other.
        """
        if not len(self.rows):
            return self
        distances, nearest = cKDTree(monitors.points).query(self.rows.points)
        tolerance = _SAME_SITE * min(_usual_spacing(monitors), _usual_spacing(self.rows))
        return OtherRows(self.rows, np.where(distances <= tolerance, monitors.sites[nearest], -1))

    def beside(self, training: Observations) -> Observations:
        """Return the rows, less those at the sites that ``training`` holds out."""
        sites = training.sites if training.known_sites is None else training.known_sites
        return self.rows.take((self.sites < 0) | np.isin(self.sites, sites))


@dataclass(frozen=True)
class Observations:
    """A row per monitor or sample. ``xy`` is in ``space``, and NaN for a row without a location.

    :param folds: Whole numbers, once there are folds.
    :param known_sites: Takes the place of :attr:`sites`, and passes to subsets.
    :param groups: Rows with the same number are held out together, and -1 is no group.
    :param by: Validation is also reported for each of its categories.
    :param errors: The standard error of each row's measurement, in its own units.
    :param instruments: One category, for what measured each row. Its first level is the reference.
    :param unexplained: Names the unused fields whose groups read differently.
    :param known_originals: Takes the place of :attr:`originals`, and passes to subsets.
    :param others: Passes to subsets whole.
    """

    xy: np.ndarray
    space: Space
    measurements: Table
    covariates: Table
    folds: np.ndarray | None = None
    known_sites: np.ndarray | None = None
    groups: np.ndarray | None = None
    by: Table | None = None
    errors: np.ndarray | None = None
    instruments: Table | None = None
    unexplained: tuple[str, ...] = ()
    known_originals: np.ndarray | None = None
    others: OtherRows | None = None

    def __len__(self) -> int:
        return len(self.xy)

    @cached_property
    def points(self) -> np.ndarray:
        return self.space.embed(self.xy)

    @cached_property
    def sites(self) -> np.ndarray:
        """Each row's location, numbered from 0. A row without one stands alone."""
        if self.known_sites is not None:
            return (np.cumsum(np.bincount(self.known_sites) > 0) - 1)[self.known_sites]
        unplaced = np.isnan(self.xy).any(axis=1)
        sites = np.cumsum(unplaced) - 1
        if not unplaced.all():
            sites[~unplaced] = unplaced.sum() + site_ids(self.points[~unplaced])
        return sites

    @property
    def timeline(self) -> Timeline | None:
        """That of the last covariate, if it is a time."""
        return timeline_of(self.covariates.features)

    @property
    def periods(self) -> np.ndarray:
        """Each row's position in the timeline. Without time, all are in the first period."""
        if self.timeline is None:
            return np.zeros(len(self), dtype=np.intp)
        return self.timeline.nearest(self.covariates.values[:, -1])

    @property
    def clusters(self) -> np.ndarray:
        """The units that count as independent, once folds are made."""
        return self.sites if self.groups is None else self.groups

    @cached_property
    def originals(self) -> np.ndarray:
        """Mark the rows that are not exact copies of an earlier one.

        A copy adds no information, and would drive the estimated nugget to zero.
        """
        if self.known_originals is not None:
            return self.known_originals
        marked = np.bincount(self.sites)[self.sites] == 1
        shared = np.flatnonzero(~marked)
        parts = [self.sites, self.measurements.values, self.covariates.values]
        if self.errors is not None:
            parts.append(self.errors)
        if self.measurements.nondetects is not None:
            parts.append(self.measurements.nondetects)
        if self.instruments is not None:
            parts.append(self.instruments.values)
        first_rows, _ = row_groups(np.column_stack([part[shared] for part in parts]))
        marked[shared[first_rows]] = True
        return marked

    def take(self, rows: np.ndarray) -> Observations:
        """Keep some rows."""

        def taken(array: np.ndarray | None) -> np.ndarray | None:
            return None if array is None else array[rows]

        return Observations(
            xy=self.xy[rows],
            space=self.space,
            measurements=self.measurements.take(rows),
            covariates=self.covariates.take(rows),
            folds=taken(self.folds),
            known_sites=taken(self.known_sites),
            groups=taken(self.groups),
            by=None if self.by is None else self.by.take(rows),
            errors=taken(self.errors),
            instruments=None if self.instruments is None else self.instruments.take(rows),
            unexplained=self.unexplained,
            known_originals=taken(self.known_originals),
            others=self.others,
        )

    def equals(self, other: Observations) -> bool:
        parts = ((o.xy, o.measurements.values, o.covariates.values) for o in (self, other))
        return all(np.array_equal(a, b, equal_nan=True) for a, b in zip(*parts))

    def places(self, features: Sequence[Feature]) -> Places:
        """Return these rows as a model with some of their covariates predicts at them."""
        return Places(self.covariates.select(features), self.xy)


def _usual_spacing(rows: Observations) -> float:
    sites = rows.points[np.unique(rows.sites, return_index=True)[1]]
    distances, _ = cKDTree(sites).query(sites[:: len(sites) // _SPACING_SAMPLE + 1], k=2)
    return float(np.median(distances[:, 1]))


def located(
    xy: np.ndarray,
    space: Space,
    groups: np.ndarray | None,
    target: np.ndarray | None,
    features: Table,
) -> Observations:
    """Return samples with their sites. In a layer with one location, rows stand alone."""
    measured = Table.of([] if target is None else [(Feature("target"), target)], len(xy))
    samples = Observations(xy, space, measured, features, groups=groups)
    placed = samples.sites[~np.isnan(xy).any(axis=1)]
    several = len(placed) and np.ptp(placed)
    return replace(samples, known_sites=samples.sites if several else np.arange(len(xy)))


def check_size(monitors: int, covariates: int) -> None:
    """Refuse more monitors or covariates than the stated limits."""
    if monitors > MOST_MONITORS:
        raise DataError(
            f"it has {monitors:,} samples and the limit is {MOST_MONITORS:,}; thin them, or split "
            "the study area."
        )
    if covariates > MOST_COVARIATES:
        raise DataError(
            f"{covariates:,} covariates are past the limit of {MOST_COVARIATES:,}; choose fewer."
        )
