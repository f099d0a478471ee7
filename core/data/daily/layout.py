"""Which fields of a daily table say what."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...runtime.errors import InputError
from ..names import first_like
from ..pooling.factors import could_separate, owners_of
from ..values.dates import minutes_of
from . import epa

_UNIT_FIELDS = ("Units of Measure", "units", "unit", "uom")
MOST_POLLUTANTS = 1000


@dataclass(frozen=True)
class Layout:
    """The user gives the fields up to ``pooled``, and :meth:`completed` finds the rest.

    Without ``sites``, each of the ``values`` is a site. With a ``month`` or a ``day``, ``date``
    holds the year.

    ``extras`` maps EPA's column names to the table's own. ``others`` are the fields that might
    separate rows which are about to be averaged, and ``owners`` says which value some are about.
    """

    sites: Sequence[str]
    date: str
    values: Sequence[str]
    month: str | None = None
    day: str | None = None
    pollutant: str | None = None
    units: str | None = None
    flag: str | None = None
    valid_flags: Sequence[str] = ()
    pooled: Sequence[str] = ()
    extras: Mapping[str, str] = field(default_factory=dict)
    others: Sequence[str] = ()
    owners: Mapping[str, str] = field(default_factory=dict)

    def completed(self, first_cells: Mapping[str, Sequence[Any]]) -> Layout:
        """``first_cells`` has the first rows of every field but the coordinates."""
        if self.sites and self.pollutant and len(self.values) > 1:
            raise InputError(
                "With SITE_FIELDS and a POLLUTANT_FIELD, VALUE_FIELDS must name one field only."
            )
        if self.sites and len(self.values) > MOST_POLLUTANTS:
            raise InputError(
                f"VALUE_FIELDS names {len(self.values):,} pollutants and the limit is "
                f"{MOST_POLLUTANTS:,}; if they are sites, leave SITE_FIELDS empty."
            )
        if self.valid_flags and not self.flag:
            raise InputError("VALID_FLAGS needs a FLAG_FIELD, the field that holds them.")
        named = (*self.labels, *self.values)
        free = [name for name in first_cells if name not in named]
        extras = {
            name: found
            for name in epa.COLUMNS
            if (found := first_like(epa.spellings(name), list(first_cells)))
        }
        layout = replace(self, units=self.units or first_like(_UNIT_FIELDS, free), extras=extras)
        others = [
            name
            for name in free
            if name not in layout.labels
            and (could_separate(name, first_cells[name]) or _are_times(first_cells[name]))
        ]
        owners = owners_of(
            {name: first_cells[name] for name in (*free, *self.values) if name in first_cells}
        )
        return replace(layout, others=others, owners=owners)

    @property
    def labels(self) -> list[str]:
        """The fields that are not values."""
        optional = [self.month, self.day, self.pollutant, self.units, self.flag]
        fields = [*self.sites, self.date, *filter(None, optional), *self.extras.values()]
        return list(dict.fromkeys([*fields, *self.pooled, *self.others]))


def _are_times(cells: Sequence[Any]) -> bool:
    return bool((minutes_of(cells[:20]) >= 0).all())
