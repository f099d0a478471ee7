"""Join the rows of secondary variables, and give them to the monitors of a fit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...runtime.errors import InputError, counted
from ..names import find_whole_name
from ..observations import Observations, OtherRows
from ..table import Table

MOST_SECONDARY = 10


def check_secondary_names(names: Sequence[str], monitors: Observations) -> None:
    """Refuse a variable that the ``monitors`` have in another role, and too many."""
    if len(names) > MOST_SECONDARY:
        raise InputError(
            f"SECONDARY lists {len(names)} variables and the limit is {MOST_SECONDARY}; keep "
            "those that correlate best with FIELD."
        )
    for name in names:
        if find_whole_name(name, monitors.measurements.names) is not None:
            raise InputError(
                f"'{name}' is both FIELD and in SECONDARY, so it would predict itself. If it is "
                "the same quantity from other instruments, merge the layers and use "
                "INSTRUMENT_FIELD."
            )
        if find_whole_name(name, monitors.covariates.names) is not None:
            raise InputError(
                f"'{name}' is in SECONDARY, and also a covariate or the time; give it once. Make "
                "it a covariate if every place has it, and otherwise keep it in SECONDARY."
            )


def with_secondary(
    monitors: Observations, parts: Sequence[Observations]
) -> tuple[Observations, list[str]]:
    """``parts`` have the same measurements as each other, and the ``monitors``' covariates."""
    first = parts[0].measurements
    limits = np.vstack([part.measurements.limits for part in parts])
    measurements = Table(
        first.features,
        np.vstack([part.measurements.values for part in parts]),
        None if np.isnan(limits).all() else limits,
        all(part.measurements.censored for part in parts),
    )
    covariates = replace(
        monitors.covariates, values=np.vstack([p.covariates.values for p in parts])
    )
    xy = np.vstack([part.xy for part in parts])
    measured = ~np.isnan(measurements.values).all(axis=1)
    usable = measured & ~np.isnan(xy).any(axis=1)
    if timeline := monitors.timeline:
        usable &= ~timeline.outside(covariates.values[:, -1])
    rows = Observations(xy, monitors.space, measurements, covariates).take(usable)
    lost = int(measured.sum()) - len(rows)
    why = "no location" + ", or a time outside the periods" * bool(timeline)
    notes = [f"Left out {counted(lost, 'row')} of secondary variables with {why}."] * bool(lost)
    return replace(monitors, others=OtherRows(rows, np.full(len(rows), -1))), notes
