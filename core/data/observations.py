"""The rows that a model is fitted to."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..runtime.errors import InputError
from .space import Space, site_ids
from .table import Table, row_groups

MOST_MONITORS = 2_000_000
MOST_COVARIATES = 1000


@dataclass(frozen=True)
class Monitors:
    """One row per monitor. ``xy`` is NaN for a row without a location.

    ``given_folds`` holds whole numbers, if the user chose the folds. ``known_sites`` saves
    finding the locations again for a subset.
    """

    xy: np.ndarray
    space: Space
    measurements: Table
    covariates: Table
    given_folds: np.ndarray | None = None
    known_sites: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.xy)

    @cached_property
    def points(self) -> np.ndarray:
        return self.space.embed(self.xy)

    @cached_property
    def sites(self) -> np.ndarray:
        """Each row's location, numbered from 0."""
        if self.known_sites is None:
            return site_ids(self.points)
        return (np.cumsum(np.bincount(self.known_sites) > 0) - 1)[self.known_sites]

    @cached_property
    def originals(self) -> np.ndarray:
        """Mark the rows that are not exact copies of an earlier one.

        A copy adds no information, and would drive the estimated nugget to zero.
        """
        marked = np.bincount(self.sites)[self.sites] == 1
        shared = np.flatnonzero(~marked)
        parts = (self.sites, self.measurements.values, self.covariates.values)
        marked[shared[row_groups(np.column_stack([part[shared] for part in parts]))[0]]] = True
        return marked

    def take(self, rows: np.ndarray, sites: np.ndarray | None = None) -> Monitors:
        folds = None if self.given_folds is None else self.given_folds[rows]
        return Monitors(
            self.xy[rows],
            self.space,
            self.measurements.take(rows),
            self.covariates.take(rows),
            folds,
            sites,
        )


def check_size(monitors: int, covariates: int) -> None:
    """Refuse more monitors or covariates than the stated limits."""
    if monitors > MOST_MONITORS:
        raise InputError(
            f"it has {monitors:,} monitors and the limit is {MOST_MONITORS:,}; "
            "thin them, or split the study area."
        )
    if covariates > MOST_COVARIATES:
        raise InputError(f"{covariates:,} covariates are past the limit of {MOST_COVARIATES:,}.")
