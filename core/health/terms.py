"""The columns of a health regression for its confounders and its modifier."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np

from ..data.table import Feature, Table, indicators
from ..runtime.errors import DataError
from .outcome import Outcome

MOST_LEVELS, MOST_MODIFIER_LEVELS = 100, 10
SMALLEST_SHOWN_LEVEL = 10
_SOUND_REFERENCE = 30
_ADDRESS = re.compile("addr|adres|street|post_?code|zip")


class Term(NamedTuple):
    """One column of a ``field``. A level that could identify someone has no ``name``."""

    field: str
    name: str | None


def level_sizes(column: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes that occur, and how many subjects have each."""
    pairs = np.unique(column.astype(np.int64) * (subjects.max() + 1) + subjects)
    return np.unique(pairs // (subjects.max() + 1), return_counts=True)


def confounder_columns(
    confounders: Table, outcome: Outcome, subjects: np.ndarray
) -> tuple[list[Term], list[np.ndarray]]:
    terms, columns = [], []
    for feature, column in zip(confounders.features, confounders.values.T):
        if feature.levels is None:
            terms.append(Term(feature.name, feature.name))
            columns.append(column)
            continue
        codes, sizes = level_sizes(column, subjects)
        if len(codes) > MOST_LEVELS:
            raise DataError(
                f"field '{feature.name}' has {len(codes):,} categories and the limit is "
                f"{MOST_LEVELS}; merge them, or leave it out. A Cox model takes any number as "
                "STRATA."
            )
        # The first level is the reference, as in R, unless it is small or could separate.
        first = outcome.values[column == codes[0]]
        separates = {"linear": False, "logistic": not np.ptp(first)}.get(
            outcome.family, not first.any()
        )
        sound = sizes[0] >= _SOUND_REFERENCE and not separates
        others = np.arange(len(codes)) != (0 if sound else np.argmax(sizes))
        columns.append(indicators(np.searchsorted(codes, column), len(codes))[:, others])
        private = _ADDRESS.search(feature.name.lower()) is not None
        for code, size in zip(codes[others], sizes[others] * (not private)):
            name = f"{feature.name}={feature.levels[code]}"
            terms.append(Term(feature.name, name if size >= SMALLEST_SHOWN_LEVEL else None))
    return terms, columns


def as_levels(modifier: Table) -> tuple[Table, list[str]]:
    """Take a few numbers as the levels that they are, and cut many into thirds."""
    (feature,), column = modifier.features, modifier.values[:, 0]
    distinct, notes = np.unique(column), []
    if feature.levels is None and len(distinct) <= MOST_MODIFIER_LEVELS:
        feature = Feature(feature.name, tuple(f"{value:.10g}" for value in distinct))
        column = np.searchsorted(distinct, column)
    elif feature.levels is None:
        # Rounded, a cut is nobody's own value, such as their latitude.
        thirds = np.sort(column)[[len(column) // 3, 2 * len(column) // 3]]
        digits = 1 - int(np.floor(np.log10(np.ptp(thirds) or np.ptp(column))))
        cuts = np.unique(np.round(thirds, digits)).tolist()
        middle = [f"over {low:.10g} to {high:.10g}" for low, high in zip(cuts, cuts[1:])]
        feature = Feature(feature.name, (f"up to {cuts[0]:.10g}", *middle, f"over {cuts[-1]:.10g}"))
        column = np.searchsorted(cuts, column)
        notes.append(f"Cut '{feature.name}', the MODIFIER, into thirds.")
    if not 2 <= (count := len(np.unique(column))) <= MOST_MODIFIER_LEVELS:
        raise DataError(
            f"field '{feature.name}', the MODIFIER, has {count:,} different values among the rows "
            f"used, but from 2 to {MOST_MODIFIER_LEVELS} are needed; merge some, or choose another."
        )
    return Table.of([(feature, column)], len(column)), notes
