"""Read INSTRUMENT_FIELD and REFERENCE: what measured each row, and whose scale results have."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...runtime.errors import DataError, InputError, listed
from ..observations import Observations
from ..table import Feature, Table
from .categories import encode, learn_levels

MOST_INSTRUMENTS = 30


def with_instruments(
    monitors: Observations, field: Mapping[str, Sequence[Any]], reference: Any
) -> Observations:
    """Give the ``monitors`` the instruments in the cells of one ``field``, if there is one."""
    reference = "" if reference is None else str(reference).strip()
    if not field:
        if reference:
            raise InputError("REFERENCE names a value of INSTRUMENT_FIELD; give that too.")
        return monitors
    ((name, cells),) = field.items()
    if name in (*monitors.measurements.names, *monitors.covariates.names):
        raise InputError(
            f"Field '{name}' is the INSTRUMENT_FIELD, so it cannot also be a measurement, a "
            "covariate or the time; take it out of those."
        )
    names = learn_levels(cells)
    if not 1 <= len(names) <= MOST_INSTRUMENTS:
        raise DataError(
            f"field '{name}', the INSTRUMENT_FIELD, has {len(names):,} values, but must have from "
            f"1 to {MOST_INSTRUMENTS}; choose the field of the network, laboratory or kind of "
            "sensor."
        )
    (position,) = encode([reference], names)
    if not position >= 0:
        given = f"is '{reference}'" if reference else "is empty"
        raise InputError(
            f"REFERENCE {given}; set it to the value of field '{name}' whose scale the results "
            f"should have: {listed(names, MOST_INSTRUMENTS)}."
        )
    names = tuple(sorted(names, key=lambda other: other != names[int(position)]))
    table = Table.of([(Feature(name, names), encode(cells, names))], len(cells))
    return replace(monitors, instruments=table)


def with_instruments_in_use(monitors: Observations) -> Observations:
    """Forget the instruments that measured none of the usable ``monitors``."""
    if monitors.instruments is None:
        return monitors
    (feature,) = monitors.instruments.features
    names = feature.levels or ()
    used, codes = np.unique(monitors.instruments.values[:, 0].astype(int), return_inverse=True)
    if used[0] != 0:
        raise DataError(
            f"no usable row of field '{feature.name}' is '{names[0]}', the REFERENCE; choose one "
            f"of {listed(names[k] for k in used)}."
        )
    table = Table.of([(Feature(feature.name, tuple(names[k] for k in used)), codes)], len(codes))
    instruments = table if len(used) > 1 else None
    return replace(monitors, instruments=instruments, known_sites=monitors.sites)


def with_a_measuring_reference(monitors: Observations) -> Observations:
    """If the reference lacks the one measurement, let its commonest instrument stand in."""
    if monitors.instruments is None:
        return monitors
    (feature,) = monitors.instruments.features
    names = list(feature.levels or ())
    codes = monitors.instruments.values[:, 0]
    measured = codes[~np.isnan(codes + monitors.measurements.values[:, 0])].astype(int)
    counts = np.bincount(measured, minlength=1)
    if counts[0]:
        return monitors
    other = int(counts.argmax())
    names[0], names[other] = names[other], names[0]
    swapped = np.select([codes == 0, codes == other], [other, 0], codes)
    table = Table.of([(Feature(feature.name, tuple(names)), swapped)], len(codes))
    return replace(monitors, instruments=table)
