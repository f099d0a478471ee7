"""Labelled samples to learn from, and which of them can be used."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...data.doubts import Doubts, any_doubt, tally
from ...data.observations import Observations, located
from ...data.response import Response
from ...data.space import Space
from ...data.table import UNSEEN, Feature, Table
from ...runtime.errors import DataError, InputError, counted

FEWEST_SAMPLES = 20
MOST_FEATURES = 1000


def labelled(
    table: Table, response: Response, xy: np.ndarray, space: Space, groups: np.ndarray | None = None
) -> Observations:
    """Put features and their response together."""
    column = Feature(response.name, response.classes or None), response.values
    measurements = Table.of([column], len(table))
    return replace(located(xy, space, groups, None, table), measurements=measurements)


def response_of(samples: Observations) -> Response:
    """Return what :func:`labelled` was given."""
    (feature,) = samples.measurements.features
    return Response(feature.name, samples.measurements.values[:, 0], feature.levels or ())


def usable_rows(samples: Observations, *, complete: bool) -> tuple[np.ndarray, list[str]]:
    """Mark those with a response, and all features if they must be ``complete``. Add a note."""
    table = samples.covariates
    target = response_of(samples)
    if not 1 <= len(table.features) <= MOST_FEATURES:
        raise InputError(f"FEATURES must list from 1 to {MOST_FEATURES:,} fields.")
    gaps: Doubts = {target.name: np.isnan(target.values)}
    if complete:
        gaps.update(zip(table.names, np.isnan(table.values.T)))
    usable = ~any_doubt(gaps, len(table))
    causes = tally({f"{name} is missing": rows for name, rows in gaps.items()})
    if usable.sum() < FEWEST_SAMPLES:
        raise DataError(
            f"too few samples: at least {FEWEST_SAMPLES} are needed to train on, but "
            f"{usable.sum()} can be used" + (f" ({causes})." if causes else ".")
        )
    note = f"Could not train on {counted(int((~usable).sum()), 'sample')} ({causes})."
    return usable, [note] if causes else []


def check_learnable(samples: Observations) -> None:
    """Refuse training rows that are all alike, or that no folds can part."""
    response = response_of(samples)
    if not len(samples) or not np.ptp(samples.clusters) or not np.ptp(np.asarray(samples.folds)):
        raise DataError(
            "only one location, group or cluster is left to train on; hold out less, or choose "
            "a GROUP_FIELD with more values."
        )
    if np.ptp(response.values) == 0:
        raise DataError(
            f"field '{response.name}' does not vary between the locations left to train on; "
            "hold out less, or choose another TARGET."
        )


def hold_out(units: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Take whole units, in random order, until they come nearest to a share of the rows."""
    order = rng.permutation(units.max() + 1)[units]
    totals = np.concatenate([[0], np.cumsum(np.bincount(order))])
    return order < np.argmin(np.abs(totals[:-1] - share * len(units)))


def with_trained_levels(table: Table, trained: np.ndarray) -> Table:
    """Forget the categories that no training row has, so that they are known to be new."""
    columns = []
    for feature, column in zip(table.features, table.values.T):
        if feature.levels is not None:
            seen = np.unique(column[trained & ~np.isnan(column)])
            feature = Feature(feature.name, tuple(feature.levels[int(code)] for code in seen))
            recoded = np.where(np.isin(column, seen), np.searchsorted(seen, column), UNSEEN)
            column = np.where(np.isnan(column), np.nan, recoded)
        columns.append((feature, column))
    return Table.of(columns, len(table))
