"""The rules by which a field shows that rows are different things. docs/inputs.md lists them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from . import evidence, hints
from .factors import MOST_LEVELS, Factor

_LARGE = 0.15
"""The share of a variable's variance that a field must make between rows that should be alike."""

_INSTRUMENTS_DIFFER = np.log(1.25)
"""Two good instruments of one site can read this far apart, and their mean is what is wanted."""

_UNRELATED = 0.3
"""With this share of the variance between two series, they correlate at under 0.7."""

_LEAST_OF_MONITORS = 0.2
"""Fewer monitors than this, far above the rest, are hot spots and not another substance."""

_LEAST_OF_DAYS = 0.04
"""The same for a site's days, of which two weeks in a year can be an episode."""

_WIDE_GAP = 0.3
"""Cutting a bell curve in two leaves a gap of 0.1 to 0.2, as ``gap_between`` measures it."""

_GAP_OF_INSTRUMENTS = 0.5
_FEWEST_COLLOCATED = 10
"""Networks differ widely in a pollutant near their limits, and still measure the same thing."""

_IN_TURN = 0.9
"""A schedule changes a field at this share of the samples or more. The weather never does."""

_FEWEST_ROWS = 3
_MOST_SITES = 100
"""So many sites are enough to show a gap."""


class Cause(Enum):
    """Why rows must not be pooled, which decides the remedy."""

    UNITS = "units"
    FLAGS = "flags"
    THINGS = "things"


def stated_cause(factor: Factor, variable: str) -> Cause | None:
    """Return what a field's cells say in so many words. One such row is enough."""
    if factor.holds_units:
        units = {hints.unit_key(text) for text in factor.filled}
        return Cause.UNITS if len(units) > 1 else None
    if factor.says_invalid:
        return Cause.FLAGS
    if factor.lists_pollutants and not hints.mentions_pollutant(variable):
        return Cause.THINGS
    return None


@dataclass(frozen=True)
class Pool:
    """One variable's rows, all with a value. Rows of one of the ``groups`` share place and time."""

    name: str
    values: np.ndarray
    groups: np.ndarray

    @cached_property
    def logs(self) -> np.ndarray | None:
        return evidence.log_scale(self.values)

    @property
    def scaled(self) -> np.ndarray:
        """The values on the scale on which they are compared: amounts differ by ratios."""
        return self.values if self.logs is None else self.logs

    def is_pollutant_field(self, factor: Factor) -> bool:
        """Say whether a field's name suggests that it tells what this variable's values are of."""
        return factor.is_named_pollutant and not hints.mentions_pollutant(self.name)

    def is_other_measurement(self, factor: Factor) -> bool:
        """Many numbers are measured, like wind speeds, unless each place goes through them."""
        if not factor.holds_many_numbers or factor.is_period_or_depth:
            return False
        return bool(len(factor.labels) > 2 * np.bincount(self.groups).max())

    def shown_cause(self, factor: Factor) -> Cause | None:
        """Return how the values show that a field separates these rows, if they do."""
        if self.names_pollutants(factor):
            return Cause.THINGS
        if len(factor.labels) > MOST_LEVELS or self.is_other_measurement(factor):
            return None
        if self.is_stuck(factor):
            return Cause.FLAGS
        if self.differs_at_one_place(factor) or self.differs_between_rows(factor):
            return Cause.FLAGS if factor.is_flag else Cause.THINGS
        return None

    def has_gap(self, factor: Factor, sites: np.ndarray, least_share: float) -> bool:
        """Say whether a field parts the values into two heaps, at two of every three ``sites``."""
        levels = factor.codes
        wide = _GAP_OF_INSTRUMENTS if hints.names_instrument(factor.name) else _WIDE_GAP
        within = evidence.centred(self.scaled, sites)
        # A short cut: two large heaps leave less than half of the variance within the levels.
        if least_share and evidence.centred(within, levels).var() > within.var() / 2:
            return False
        by_site = [np.flatnonzero(sites == site) for site in np.unique(sites)[:_MOST_SITES]]
        for higher in evidence.splits(within, levels):
            if not least_share <= higher.mean() <= 1 - least_share:
                continue
            sides = [(rows[~higher[rows]], rows[higher[rows]]) for rows in by_site]
            sides = [side for side in sides if min(map(len, side)) >= _FEWEST_ROWS]
            if not sides:
                continue
            cut = evidence.adjoin(self.values[~higher], self.values[higher])
            gaps = [self._gap(low, high, cut=cut) for low, high in sides]
            # Between few rows, chance leaves wider gaps.
            by_chance = 1 / min(higher.sum(), (~higher).sum())
            if np.quantile(gaps, 1 / 3) > wide + by_chance:
                return True
        return False

    def _gap(self, low: np.ndarray, high: np.ndarray, *, cut: bool) -> float:
        """Measure one site's gap. There is none where a class was ``cut`` from the values."""
        if cut and evidence.adjoin(self.values[low], self.values[high]):
            return 0.0
        return evidence.gap_between(self.scaled[low], self.scaled[high])

    def names_pollutants(self, factor: Factor) -> bool:
        raise NotImplementedError

    def is_stuck(self, factor: Factor) -> bool:
        raise NotImplementedError

    def differs_at_one_place(self, factor: Factor) -> bool:
        raise NotImplementedError

    def differs_between_rows(self, factor: Factor) -> bool:
        raise NotImplementedError


@dataclass(frozen=True)
class SpatialPool(Pool):
    """Rows about to be kriged. ``neighbours`` holds pairs of rows at nearest places, (2, n)."""

    neighbours: np.ndarray

    def names_pollutants(self, factor: Factor) -> bool:
        # With one row to a place, "component" or "species" may only describe the place.
        return self.is_pollutant_field(factor) and evidence.is_design(factor.codes, self.groups)

    def is_stuck(self, factor: Factor) -> bool:
        return factor.is_flag and evidence.has_stuck_level(self.values, factor.codes)

    def differs_at_one_place(self, factor: Factor) -> bool:
        """A field that the sampling went through must make a large difference; a period, any."""
        found = evidence.anova(self.scaled, factor.codes, self.groups)
        if hints.names_instrument(factor.name) and found.comparisons < _FEWEST_COLLOCATED:
            return False
        large = found.variance > _LARGE * self.scaled.var()
        if not (large or factor.is_period_or_depth) or not found.is_significant():
            return False
        if evidence.is_design(factor.codes, self.groups):
            return True
        return large and self._is_suspect(factor)

    def differs_between_rows(self, factor: Factor) -> bool:
        """A suspect field must make a large difference between neighbours; any other, a gap."""
        mixing = evidence.mixing(factor.codes, self.neighbours)
        if self._is_suspect(factor):
            found = evidence.anova_of_pairs(self.scaled, factor.codes, self.neighbours)
            # Only neighbours of different levels show the effect, and few may be such.
            large = found.variance > _LARGE * mixing * self.scaled.var()
            return large and found.is_significant()
        # Rocks and land uses make gaps too, but by whole areas.
        one_series = np.zeros(len(self.values), dtype=int)
        if mixing <= 0.6 or not self.has_gap(factor, one_series, _LEAST_OF_MONITORS):
            return False
        # Bands of the values, or a level for each row, fit any gap that chance has left.
        return not evidence.is_class_of(self.values, factor.codes)

    def _is_suspect(self, factor: Factor) -> bool:
        """Say whether a field looks like a period, a depth, a flag or a pollutant's name."""
        # A "status" is as often a verdict on the values, such as "poor", as a flag.
        is_flag = factor.is_flag and not hints.names_status(factor.name)
        named = factor.is_period_or_depth or is_flag or self.is_pollutant_field(factor)
        return named and not evidence.is_class_of(self.values, factor.codes)


@dataclass(frozen=True)
class DailyPool(Pool):
    """Rows about to be averaged over each of their ``sites``."""

    sites: np.ndarray
    dates: np.ndarray

    def names_pollutants(self, factor: Factor) -> bool:
        return self.is_pollutant_field(factor)

    def is_stuck(self, factor: Factor) -> bool:
        rows = self._where_it_varies(factor)
        if factor.is_period_or_depth or not rows.any():
            return False
        return evidence.has_stuck_level(self.values[rows], factor.codes[rows])

    def differs_at_one_place(self, factor: Factor) -> bool:
        """A day's rows must agree as two instruments do: in their level, and from day to day."""
        found = evidence.anova(self.scaled, factor.codes, self.groups)
        usual = evidence.centred(self.scaled, self.sites).var()
        tolerated = 0 if self.logs is None else _INSTRUMENTS_DIFFER**2 / 2
        large = max(_LARGE * usual, tolerated)
        in_turn = self._taking_turns(factor)
        if in_turn.variance > large and in_turn.is_significant():
            return True
        shifted = found.variance > large and found.is_significant()
        unrelated = found.whole_variance > max(_UNRELATED * usual, tolerated)
        replicates = hints.are_samplers(factor.name, factor.filled)
        if not (shifted or (unrelated and not replicates)):
            return False
        return evidence.is_design(factor.codes, self.groups)

    def differs_between_rows(self, factor: Factor) -> bool:
        """A field must leave a gap in a site's values. That of a flag may hold only a few days."""
        rows = self._where_it_varies(factor)
        if not rows.any() or factor.is_period_or_depth or self._is_calendar(factor):
            return False
        varying = Pool(self.name, self.values[rows], self.groups[rows])
        least_share = 0 if factor.is_flag else _LEAST_OF_DAYS
        return varying.has_gap(factor.take(rows), self.sites[rows], least_share)

    def _taking_turns(self, factor: Factor) -> evidence.Anova:
        """Compare a site's successive days, if they go through a field's levels by turns.

        Each level is then nearly always followed by the same other one. The rows must be in order
        of site and date.
        """
        rows = self._where_it_varies(factor)[1:]
        rows &= (self.sites[1:] == self.sites[:-1]) & (self.dates[1:] != self.dates[:-1])
        earlier = np.flatnonzero(rows)
        levels = factor.codes[earlier]
        following = factor.codes[earlier + 1]
        if not len(earlier) or factor.is_period_or_depth or self._is_calendar(factor):
            return evidence.Anova()
        counts = np.zeros((len(factor.labels),) * 2)
        np.add.at(counts, (levels, following), 1)
        np.fill_diagonal(counts, 0)
        if counts.max(axis=1).sum() < _IN_TURN * len(earlier):
            return evidence.Anova()
        pairs = np.array([earlier, earlier + 1])
        return evidence.anova_of_pairs(self.scaled, factor.codes, pairs)

    def _where_it_varies(self, factor: Factor) -> np.ndarray:
        """Mark the rows of sites with several levels. Only they can tell a level from a site."""
        varies = evidence.centred(factor.codes.astype(float), self.sites) != 0
        return np.isin(self.sites, self.sites[varies])

    def _is_calendar(self, factor: Factor) -> bool:
        """Say whether the month or the weekday decides the field, as it does a heating season."""
        months = self.dates.astype("datetime64[M]").astype(int) % 12
        weekdays = self.dates.astype("datetime64[D]").astype(int) % 7
        return evidence.follows(factor.codes, months) or evidence.follows(factor.codes, weekdays)
