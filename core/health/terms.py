"""The columns of a health regression for its confounders and its modifier."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..data.table import Feature, Table, indicators
from ..runtime.errors import DataError
from .outcome import Outcome
from .privacy import FEWEST_SHARING, Privacy, Withheld, level_sizes

MOST_LEVELS, MOST_MODIFIER_LEVELS = 100, 10
_SOUND_REFERENCE = 30


class Term(NamedTuple):
    """One column of a ``field``. A level that could identify someone has no ``name``."""

    field: str
    name: str | None


def as_shown(table: Table, privacy: Privacy, subjects: np.ndarray) -> Table:
    """Withhold the levels that may not be named, so that no later step can name them."""
    features = []
    for feature, column in zip(table.features, table.values.T):
        if feature.levels is not None:
            labels = privacy.labels(feature.name, feature.levels, column, subjects)
            feature = Feature(feature.name, labels)
        features.append(feature)
    return Table(tuple(features), table.values)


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
        for code, size in zip(codes[others], sizes[others]):
            level = feature.levels[code]
            shown = size >= FEWEST_SHARING and not isinstance(level, Withheld)
            terms.append(Term(feature.name, f"{feature.name}={level}" if shown else None))
    return terms, columns


def as_levels(modifier: Table, privacy: Privacy, subjects: np.ndarray) -> tuple[Table, list[str]]:
    """Take a few numbers as the levels that they are, and cut many into thirds."""
    (feature,), column = modifier.features, modifier.values[:, 0]
    distinct, notes = np.unique(column), []
    if feature.levels is None and len(distinct) <= MOST_MODIFIER_LEVELS:
        feature = Feature(feature.name, tuple(f"{value:.10g}" for value in distinct))
        column = np.searchsorted(distinct, column)
    elif feature.levels is None:
        # Rounded, a cut is nobody's own value.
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
    table = as_shown(Table.of([(feature, column)], len(column)), privacy, subjects)
    if all(isinstance(level, Withheld) for level in table.features[0].levels or ()):
        notes.append(
            f"The values of '{feature.name}', the MODIFIER, could identify someone, so its groups "
            "are numbered, in rising or alphabetical order."
        )
    return table, notes
