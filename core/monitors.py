"""The monitors that a spatial model is fitted to: which rows count, and their folds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .covariates import Design, learn_design
from .errors import InputError, counted, listed
from .folds import given_folds, make_folds
from .model import Doubts, any_doubt, tally
from .space import Space, site_ids
from .table import Table, row_groups
from .values.codes import find_spikes

FEWEST_SITES = 10
MOST_MONITORS = 2_000_000
MOST_COVARIATES = 1000
_SPARE_SITES = 3
_MOST_NAMED = 5


@dataclass(frozen=True)
class SpatialSettings:
    """What ``kriging`` and ``fitmixtures`` share. The names follow their parameters."""

    covariate_prep: str = "auto"
    covariate_pcs: int | None = None
    covariance: str = "exponential"
    folds: int = 10
    validation: str = "random"
    seed: int = 0

    def check_choices(self, **options: tuple[str, ...]) -> None:
        """Refuse a setting that is not among its options."""
        options = {
            "covariate_prep": ("auto", "strict", "none"),
            "covariance": ("exponential", "matern32", "matern52"),
            "validation": ("random", "spatial"),
            **options,
        }
        for name, allowed in options.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name.upper()} must be one of {listed(allowed)}.")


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

    def learn_trend(self, settings: SpatialSettings) -> tuple[Design, np.ndarray, list[str]]:
        """Return the covariates' recipe, the trend's columns at these rows, and notes."""
        sites = int(self.sites.max()) + 1
        if sites < 1 + _SPARE_SITES:
            raise InputError(
                f"holding out a fold leaves only {counted(sites, 'location')} to fit on; "
                "use more folds, or more even ones."
            )
        design, notes = learn_design(
            self.covariates,
            sites,
            preparation=settings.covariate_prep,
            components=settings.covariate_pcs,
        )
        terms = len(design.columns)
        if terms + _SPARE_SITES > sites:
            raise InputError(
                f"the covariates make {terms - 1} columns, too many for the {sites} monitor "
                "locations of a training fold; use fewer covariates or categories, or set "
                "COVARIATE_PREP=auto or a smaller COVARIATE_PCS."
            )
        return design, design.matrix(design.select(self.covariates)), notes


@dataclass(frozen=True)
class Study:
    """The usable monitors with their folds, and what became of the other input rows.

    ``spikes`` marks the usable monitors whose values are far from all others, by reason.
    """

    monitors: Monitors
    folds: np.ndarray
    used: np.ndarray
    left_out: Doubts
    notes: list[str]
    spikes: Doubts

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Put values of the usable monitors back on the input's rows, with NaN for the rest."""
        spread = np.full((len(self.used), *values.shape[1:]), np.nan)
        spread[self.used] = values
        return spread

    def training(self, rows: np.ndarray | bool = True) -> Monitors:
        """Return the marked monitors, without copies."""
        kept = self.monitors.originals & rows
        return self.monitors.take(kept, self.monitors.sites[kept])


def plan_study(monitors: Monitors, settings: SpatialSettings, unmeasured: Doubts) -> Study:
    """Set aside the rows that cannot be used, check that enough are left, and make the folds."""
    check_size(len(monitors), len(monitors.covariates.features))
    left_out = {"no location": np.isnan(monitors.xy).any(axis=1), **unmeasured}
    for name, column in zip(monitors.covariates.names, monitors.covariates.values.T):
        left_out[f"{name} is missing"] = np.isnan(column)
    if monitors.given_folds is not None:
        left_out["its fold is missing"] = np.isnan(monitors.given_folds)
    left_out = {reason: rows for reason, rows in left_out.items() if rows.any()}
    used = ~any_doubt(left_out, len(monitors))
    usable = monitors.take(used)
    causes = tally(left_out)
    _check_enough(usable, len(monitors), causes)

    notes = [f"Left {(~used).sum():,} of {len(used):,} monitors out ({causes})."] if causes else []
    if copies := int((~usable.originals).sum()):
        notes.append(f"Found {counted(copies, 'row')} repeating another exactly; each counts once.")
    spikes = _spikes(usable, np.flatnonzero(used), notes)
    if usable.given_folds is None:
        folds = make_folds(
            usable.points,
            usable.sites,
            settings.folds,
            validation=settings.validation,
            seed=settings.seed,
        )
    else:
        folds, moved = given_folds(usable.given_folds, usable.sites)
        notes += moved
    return Study(usable, folds, used, left_out, notes, spikes)


def _spikes(monitors: Monitors, rows: np.ndarray, notes: list[str]) -> Doubts:
    spikes = {}
    for name, values in zip(monitors.measurements.names, monitors.measurements.values.T):
        if (found := find_spikes(values)).any():
            spikes[f"{name} is far from all other values, and was kept in the fit"] = found
            named = [
                f"{value:g} in row {row + 1}" for value, row in zip(values[found], rows[found])
            ]
            notes.append(
                f"Kept values of '{name}' that are far from all others: "
                f"{', '.join(named[:_MOST_NAMED])}{' and more' * (len(named) > _MOST_NAMED)}. "
                "They weigh heavily; if one is an error, list it in MISSING_CODES."
            )
    return spikes


def check_size(monitors: int, covariates: int) -> None:
    """Refuse more monitors or covariates than the stated limits."""
    if monitors > MOST_MONITORS:
        raise InputError(
            f"it has {monitors:,} monitors and the limit is {MOST_MONITORS:,}; "
            "thin them, or split the study area."
        )
    if covariates > MOST_COVARIATES:
        raise InputError(f"{covariates:,} covariates are past the limit of {MOST_COVARIATES:,}.")


def _check_enough(usable: Monitors, rows: int, causes: str) -> None:
    sites = int(usable.sites.max()) + 1 if len(usable) else 0
    if sites < FEWEST_SITES:
        why = f" (left out, {causes})" if causes else ""
        raise InputError(
            f"too few monitors: at least {FEWEST_SITES} at different locations are needed, but "
            f"its {counted(rows, 'row')} give {counted(sites, 'usable location')}{why}."
        )
