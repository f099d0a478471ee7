"""Who lives where: the people whose exposure is to be assessed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.names import has_words
from ..data.observations import Places
from ..data.values.bounds import SHARE_WORDS, names_percentage
from ..models.area_members import Assignment
from ..runtime.errors import DataError

MOST_GROUPS = 200
MOST_AREAS = 100_000

IN_NO_AREA = "Counted {} in no area for the total alone"
"""Opens the note on places that belong to none of the areas."""

_HIGHEST_RATE = 1.0

_A_CROWD = 20
"""People at the usual place. Among so many, a group is not always one person or less."""

_ROUNDED_PERCENTAGES = 2.0


@dataclass(frozen=True)
class Members:
    """The ``rows`` of places that lie in the ``areas``, which rise from 0 to below ``count``."""

    areas: np.ndarray
    rows: np.ndarray
    count: int

    @classmethod
    def of(cls, rows_by_area: Sequence[np.ndarray]) -> Members:
        """Join the rows that each area has."""
        areas = np.arange(len(rows_by_area)).repeat([len(rows) for rows in rows_by_area])
        return cls(areas, np.concatenate(rows_by_area), len(rows_by_area))


NO_AREAS = Members(np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp), 0)


@dataclass(frozen=True)
class Population:
    """So many ``people`` at some ``places``, with a ``rate`` of cases for each person.

    ``groups`` is (places, groups), and counts the people of each. Any of them may be NaN.
    """

    places: Places
    people: np.ndarray
    rate: np.ndarray
    groups: np.ndarray
    members: Members = NO_AREAS

    @classmethod
    def of(
        cls,
        places: Places,
        people: np.ndarray,
        rate: np.ndarray,
        groups: Sequence[np.ndarray],
        assigned: Assignment | None,
    ) -> Population:
        """Take one ``rate`` for all places or one for each, and a column for each of the groups."""
        return cls(
            places=places,
            people=people,
            rate=np.broadcast_to(rate, len(people)),
            groups=np.reshape(groups, (len(groups), len(people))).T,
            members=Members.of(list(assigned.members.values())) if assigned else NO_AREAS,
        )

    @property
    def counts(self) -> np.ndarray:
        """Everyone, and then each group, with 0 where a count is missing: (places, 1 + groups)."""
        return np.nan_to_num(np.column_stack([self.people, self.groups]))


def per_person(rates: np.ndarray, people: int, what: str) -> np.ndarray:
    """Divide ``rates`` that are for so many ``people``. Refuse those that must be for more."""
    highest = float(np.nan_to_num(rates).max(initial=0))
    if highest > _HIGHEST_RATE * people:
        each = "each person" if people == 1 else f"{people:,} people"
        raise DataError(
            f"{what} has {highest:g} cases for {each}, which is more than one each; set RATE_PER "
            "to the number of people that the rate refers to: 100000, 1000, or 100 for a "
            "percentage. For events that recur, give the rate for a shorter time, such as a day."
        )
    return rates / people


def check_counts(groups: dict[str, np.ndarray], people: np.ndarray) -> None:
    """Refuse GROUP_FIELDS that hold shares of the ``people``, and so weigh all places alike."""
    inhabited = people > 0
    if not groups or not inhabited.any() or np.median(people[inhabited]) < _A_CROWD:
        return
    counts = {name: np.nan_to_num(values[inhabited]) for name, values in groups.items()}
    make_a_hundred = abs(np.median(sum(counts.values())) - 100) < _ROUNDED_PERCENTAGES
    make_a_hundred &= abs(np.median(people[inhabited]) - 100) > _ROUNDED_PERCENTAGES
    for name, values in counts.items():
        is_named_so = names_percentage(name) or has_words(SHARE_WORDS, name)
        is_fraction = values.max() <= 1 and bool((values % 1).any())
        if is_fraction or (values.max() <= 100 and (is_named_so or make_a_hundred)):
            raise DataError(
                f"field '{name}' holds shares or percentages, but GROUP_FIELDS must count people; "
                "multiply it by the people with 'Field calculator'."
            )
