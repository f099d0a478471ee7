"""The monitors that a spatial model is fitted to: which rows count, and their folds."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ..data.doubts import Doubts, any_doubt, tally
from ..data.observations import Observations, check_size
from ..data.values.codes import find_spikes
from ..geostat.kernels import KERNELS
from ..runtime.errors import DataError, InputError, counted, listed
from ..validation.folds import given_folds, make_folds

FEWEST_SITES = 10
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

    def check_choices(self, **options: Collection[str]) -> None:
        """Refuse a setting that is not among its options."""
        options = {
            "covariate_prep": ("auto", "strict", "none"),
            "covariance": KERNELS,
            "validation": ("random", "spatial"),
            **options,
        }
        for name, allowed in options.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name.upper()} must be one of {listed(allowed)}.")


@dataclass(frozen=True)
class Study:
    """The usable monitors with their folds, and what became of the other input rows.

    ``validation`` is the kind of folds. ``spikes`` marks the monitors far from all others in value.
    """

    monitors: Observations
    validation: str
    used: np.ndarray
    left_out: Doubts
    notes: list[str]
    spikes: Doubts

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Put values of the usable monitors back on the input's rows, with NaN for the rest."""
        spread = np.full((len(self.used), *values.shape[1:]), np.nan)
        spread[self.used] = values
        return spread

    @property
    def folds(self) -> np.ndarray:
        return np.asarray(self.monitors.folds)


def plan_study(monitors: Observations, settings: SpatialSettings, unmeasured: Doubts) -> Study:
    """Set aside the rows that cannot be used, check that enough are left, and make the folds."""
    check_size(len(monitors), len(monitors.covariates.features))
    left_out = {"no location": np.isnan(monitors.xy).any(axis=1), **unmeasured}
    for name, column in zip(monitors.covariates.names, monitors.covariates.values.T):
        left_out[f"{name} is missing"] = np.isnan(column)
    if monitors.folds is not None:
        left_out["its fold is missing"] = np.isnan(monitors.folds)
    left_out = {reason: rows for reason, rows in left_out.items() if rows.any()}
    used = ~any_doubt(left_out, len(monitors))
    usable = monitors if used.all() else monitors.take(used)  # The guard has found their sites.
    causes = tally(left_out)
    _check_enough(usable, len(monitors), causes)

    notes = [f"Left {(~used).sum():,} of {len(used):,} monitors out ({causes})."] if causes else []
    if copies := int((~usable.originals).sum()):
        notes.append(f"Found {counted(copies, 'row')} repeating another exactly; each counts once.")
    spikes = _spikes(usable, np.flatnonzero(used), notes)
    kind = settings.validation if usable.folds is None else "given"
    if usable.folds is None:
        folds = make_folds(usable.points, usable.sites, settings.folds, kind, settings.seed)
    else:
        folds, moved = given_folds(usable.folds, usable.sites)
        notes += moved
    usable = replace(usable, folds=folds, known_sites=usable.sites)
    return Study(usable, kind, used, left_out, notes, spikes)


def _spikes(monitors: Observations, rows: np.ndarray, notes: list[str]) -> Doubts:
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


def _check_enough(usable: Observations, rows: int, causes: str) -> None:
    sites = int(usable.sites.max()) + 1 if len(usable) else 0
    if sites < FEWEST_SITES:
        why = f" (left out, {causes})" if causes else ""
        raise DataError(
            f"too few monitors: at least {FEWEST_SITES} at different locations are needed, but "
            f"its {counted(rows, 'row')} give {counted(sites, 'usable location')}{why}."
        )
