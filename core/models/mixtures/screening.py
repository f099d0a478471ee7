"""Decide which pollutants and which monitors a mixtures model can use."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress

import numpy as np

from ...data.doubts import Doubts
from ...data.observations import Observations, OtherRows
from ...geostat.transforms import TRANSFORMS
from ...runtime.errors import DataError, InputError, counted
from ..instruments import instrument_names, instruments_of
from ..study import Study, plan_study
from .settings import MixtureSettings

_FEWEST_SITES = 10
"""The penalty is tuned in folds within folds, which fewer cannot fill."""

_LEAST_MEASURED = 0.1
"""Of the monitors. A rarer pollutant would be almost wholly filled in."""

_ENOUGH_FOR_A_NETWORK = 50
"""Monitors. A pollutant that so many measure is kept, however many more there are of others."""

_SITES_PER_COMPONENT = 3


def plan_mixture_study(
    monitors: Observations, settings: MixtureSettings, targets: np.ndarray | None = None
) -> tuple[Study, Observations]:
    """Check the pollutants, drop those that say nothing, and pick the monitors that get a score.

    Also return all ``monitors``, with the pollutants that are kept.
    ``targets`` is a sample of the places to be predicted, which the folds then imitate.
    """
    settings.check(len(monitors.measurements.features))
    monitors, undetected_notes = _without_undetected(monitors, settings)
    TRANSFORMS[settings.transform]().check_domain(monitors.measurements)
    monitors, constant_notes = _without_constant(monitors)
    study = plan_study(monitors, settings, _unmeasured(monitors, settings), targets, _FEWEST_SITES)
    # Leaving monitors out can make another pollutant constant.
    usable, later_notes = _without_constant(study.monitors)
    settings.check(len(usable.measurements.features))
    _check_enough_sites(usable, settings.components)
    notes = undetected_notes + constant_notes + later_notes + study.notes + _gap_notes(usable)
    notes += _stand_in_notes(usable)
    kept = [monitors.measurements.names.index(name) for name in usable.measurements.names]
    monitors = _keeping(monitors, kept)
    rest = monitors.take(~study.used & ~np.isnan(monitors.xy).any(axis=1))
    others = OtherRows(rest, np.full(len(rest), -1)).placed(usable) if len(rest) else None
    return replace(study, monitors=replace(usable, others=others), notes=notes), monitors


def _unmeasured(monitors: Observations, settings: MixtureSettings) -> Doubts:
    gaps = np.isnan(monitors.measurements.values)
    if settings.missing == "drop":
        return {"a pollutant is missing": gaps.any(axis=1)}
    return {"over half of the pollutants are missing": 2 * gaps.sum(axis=1) > gaps.shape[1]}


def _check_enough_sites(monitors: Observations, components: int) -> None:
    needed = _SITES_PER_COMPONENT * components
    sites = monitors.sites.max() + 1
    if sites < needed:
        raise DataError(
            f"too few samples: COMPONENTS={components} needs at least {needed} "
            f"locations, but there are {sites}; lower COMPONENTS."
        )


def _gap_notes(monitors: Observations) -> list[str]:
    gaps = np.isnan(monitors.measurements.values)
    if not gaps.any():
        return []
    return [
        f"Estimated {gaps.sum():,} missing values in {gaps.any(axis=1).sum():,} rows from "
        "their other pollutants and the monitors nearby; validation counts measured values only."
    ]


def _stand_in_notes(monitors: Observations) -> list[str]:
    instruments = instruments_of(monitors)
    if instruments is None:
        return []
    names = instrument_names(monitors)
    table = monitors.measurements
    return [
        f"{names[0]} does not measure '{pollutant}', so that is on the scale of {names[number]}."
        for pollutant, column in zip(table.names, table.values.T)
        if (number := instruments.stand_in(~np.isnan(column)))
    ]


def _without_constant(monitors: Observations) -> tuple[Observations, list[str]]:
    """Drop the pollutants that are constant or seldom measured, with a note for each."""
    if len(monitors) < _FEWEST_SITES:
        return monitors, []
    table = monitors.measurements
    kept = []
    notes = []
    for j, (name, column) in enumerate(zip(table.names, table.values.T)):
        seen = column[~np.isnan(column)]
        needed = np.clip(_LEAST_MEASURED * len(column), _FEWEST_SITES, _ENOUGH_FOR_A_NETWORK)
        if len(seen) < needed:
            notes.append(f"Dropped pollutant '{name}': only {len(seen):,} monitors measure it.")
        elif np.ptp(seen) == 0:
            notes.append(f"Dropped pollutant '{name}': it is constant.")
        else:
            kept.append(j)
    return _keeping(monitors, kept), notes


def _without_undetected(
    monitors: Observations, settings: MixtureSettings
) -> tuple[Observations, list[str]]:
    """Drop the pollutants that are hardly ever above a detection limit, with a note for each."""
    table = monitors.measurements
    nondetects = np.sum(~np.isnan(table.limits), axis=0)
    detected = np.sum(~np.isnan(table.values) & np.isnan(table.limits), axis=0)
    # A pollutant that is mostly stand-ins for its limits would map those limits.
    lost = (nondetects > 0) & (detected < (_FEWEST_SITES if table.censored else nondetects))
    kept = np.flatnonzero(~lost).tolist()
    notes = [
        f"Left pollutant '{name}' out: it is above its detection limit in only "
        f"{counted(int(count), 'row')}."
        for name, count in compress(zip(table.names, detected), lost)
    ]
    try:
        settings.check(len(kept))
    except InputError as error:
        raise InputError(f"{' '.join(notes)} {error}") from None
    return _keeping(monitors, kept), notes


def _keeping(monitors: Observations, kept: list[int]) -> Observations:
    return replace(monitors, measurements=monitors.measurements.keeping(kept))
