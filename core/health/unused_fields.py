"""Notice what a cohort's unused fields show: repeated subjects, or a time of follow-up."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.names import words_of
from ..data.values.categories import label
from ..data.values.coded import Coded
from ..data.values.rules import parse_cell
from .follow_up import shorter_for_cases
from .privacy import names_subject

_FOLLOW_UP = re.compile(r"follow|surv|time|duration|year|month|day|pyr|^(fu|t|py)$")
_MOST_ROWS_EACH, _FEWEST_SUBJECTS = 200, 20
_SURE = 20.0  # The logarithm of the odds against chance.


def is_follow_up(name: str, cells: Sequence[Any], cases: np.ndarray) -> bool:
    """The field is named like a time, and is clearly shorter for the cases."""
    if not _FOLLOW_UP.search("".join(words_of(name))):
        return False
    times = np.array([n.value if (n := parse_cell(cell)) else np.nan for cell in cells])
    return shorter_for_cases(times, cases)


def repeats_subjects(
    name: str, cells: Sequence[Any], endpoint: np.ndarray, confounders: np.ndarray
) -> bool:
    """The field is named like a subject's number and repeats, or its rows are alike as only one
    person's would be: in the endpoint, and in most confounders.
    """
    column = Coded(cells)
    if not max(len(cells) / _MOST_ROWS_EACH, _FEWEST_SUBJECTS) <= len(column.distinct) < len(cells):
        return False
    rows = np.flatnonzero(column.spread([label(cell) is not None for cell in column.distinct]))
    rows = rows[np.argsort(column.codes[rows], kind="stable")]
    pairs = np.array([rows[:-1], rows[1:]])[:, np.diff(column.codes[rows]) == 0]
    if names_subject(name):
        return bool(pairs.size)
    alike = [_always_agree(values, pairs) for values in confounders.T]
    # A field that the endpoint is made from, such as a blood pressure, has no say in the rest.
    return _always_agree(endpoint, pairs) and sum(alike) > len(alike) / 2


def _always_agree(values: np.ndarray, pairs: np.ndarray) -> bool:
    first, second = values[pairs[:, ~np.isnan(values[pairs]).any(axis=0)]]
    if not len(first):
        return False
    chance = np.sum((np.unique(values, return_counts=True)[1] / len(values)) ** 2)
    return bool(
        np.mean(first != second) <= 0.02 * (1 - chance) and -len(first) * np.log(chance) > _SURE
    )
