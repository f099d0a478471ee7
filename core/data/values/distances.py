"""Mark DISTANCE_COVARIATES, which are cut off at 10 km and logged (Jandarov et al. 2017)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...runtime.errors import DataError, InputError
from ..names import find_name, words_of
from ..observations import Observations

_CUTOFF = 10_000.0
"""Metres. A source that is further away adds nothing."""

_METRES = {
    **dict.fromkeys(("km", "kilometres", "kilometers"), ("kilometres", 1000.0)),
    **dict.fromkeys(("mi", "miles"), ("miles", 1609.344)),
    **dict.fromkeys(("ft", "feet"), ("feet", 0.3048)),
}


def with_distances(monitors: Observations, names: Sequence[str]) -> tuple[Observations, list[str]]:
    """Give the covariates with these ``names`` a cutoff, in the unit that each name shows."""
    table = monitors.covariates
    features = list(table.features)
    notes = []
    for name in names:
        column = find_name(name, table.names)
        if column is None or features[column].levels or features[column].timeline:
            raise InputError(
                f"DISTANCE_COVARIATES lists '{name}', which is not a numeric covariate; add it to "
                "COVARIATES too."
            )
        for row in np.flatnonzero(table.values[:, column] < 0)[:1]:
            raise DataError(
                f"field '{name}' is below zero in row {row + 1}, so it cannot be a distance; "
                "correct it, or take the field out of DISTANCE_COVARIATES."
            )
        units = (_METRES[word] for word in words_of(name) if word in _METRES)
        unit, metres = next(units, ("metres", 1.0))
        features[column] = replace(features[column], cutoff=_CUTOFF / metres)
        notes.append(f"Took '{name}' as {unit}, cut it off at 10 km, and took its logarithm.")
    return replace(monitors, covariates=replace(table, features=tuple(features))), notes
