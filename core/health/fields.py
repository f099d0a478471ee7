"""The part that each field of a cohort plays, and fields that should have been given one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..data.names import check_among
from ..data.values.coordinates import coordinate_pairs
from ..data.values.rules import ValueRules
from ..data.values.subjects import identifiers
from ..runtime.errors import DataError, InputError
from ..runtime.task import SILENT, Task
from .privacy import names_subject
from .records import Records
from .unused_fields import is_follow_up, repeats_subjects

_ROLES = ("ENDPOINT", "EXPOSURES", "CONFOUNDERS", "FOLLOW_UP", "OFFSET", "STRATA", "MODIFIER")
_OTHERS = ("SUBJECT_FIELD", "START_FIELD", "END_FIELD", "CLUSTER_FIELD")
PARAMETERS = (*_ROLES, *_OTHERS, "CATEGORICAL")


class Fields:
    """The fields that each parameter names, checked against each other."""

    def __init__(self, given: Mapping[str, list[str]], available: Sequence[str]) -> None:
        """``given`` has all ``PARAMETERS``, and ``available`` lists the table's fields."""
        self._named = named = {name: given[name] for name in (*_ROLES, *_OTHERS)}
        self.categorical = given["CATEGORICAL"]
        for owner in ("ENDPOINT", "EXPOSURES"):
            for other in (*_ROLES[_ROLES.index(owner) + 1 :], "SUBJECT_FIELD"):
                for name in set(named[owner]) & set(named[other]):
                    raise InputError(f"Field '{name}' is in {owner}; take it out of {other}.")
        allowed = [
            name for p in ("ENDPOINT", "CONFOUNDERS", "STRATA", "MODIFIER") for name in named[p]
        ]
        check_among(self.categorical, "CATEGORICAL", allowed, "CONFOUNDERS")
        for pair in coordinate_pairs(available):
            for name in named["ENDPOINT"]:
                if pair.geographic and name in (pair.x, pair.y):
                    raise InputError(f"Field '{name}' is a coordinate; choose another ENDPOINT.")
        if named["END_FIELD"] and not named["START_FIELD"]:
            raise InputError("END_FIELD needs a START_FIELD; or give it as FOLLOW_UP.")
        if named["START_FIELD"] and not (named["END_FIELD"] or named["FOLLOW_UP"]):
            raise InputError("START_FIELD needs an END_FIELD, or for late entry a FOLLOW_UP.")

    def __getitem__(self, parameter: str) -> list[str]:
        return self._named[parameter]

    @property
    def all(self) -> list[str]:
        return [name for names in self._named.values() for name in names]


def check_unused(
    columns: Sequence[tuple[str, Sequence[Any], np.ndarray | slice]],
    fields: Fields,
    records: Records,
    rules: ValueRules,
    task: Task = SILENT,
    *,
    guessed: bool,
) -> None:
    """Refuse a time of follow-up, or a subject's number, among the fields that were left out.

    :param columns: Each one's name, some of its cells, and the rows that those are in.
    :param guessed: Whether logistic regression was chosen for want of a time.
    """
    endpoint = records.endpoint.values
    times = [n for n, cells, own in columns if guessed and is_follow_up(n, cells, endpoint[own])]
    if times:
        names = "' or '".join(times)
        raise DataError(
            f"field '{names}' looks like a time of follow-up that the event ends, and odds ratios "
            f"are wrong where that differs; set FOLLOW_UP to '{names}', or if it is something "
            "else, FAMILY=logistic."
        )
    if fields["SUBJECT_FIELD"]:
        return
    for name, cells, own in columns:
        task.check()
        known = identifiers(cells, rules) if names_subject(name) else cells
        if repeats_subjects(name, known, endpoint[own], records.confounders.values[own]):
            raise DataError(
                f"rows with the same value in field '{name}' seem to be one subject's, who would "
                f"count several times; set SUBJECT_FIELD to '{name}', or if they are different "
                "subjects who may share risk, CLUSTER_FIELD."
            )
