"""Stop where a field that the user did not name separates the rows. See docs/inputs.md."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...runtime.errors import DataError, listed
from . import evidence
from .factors import Factor
from .hints import are_samplers, mentions_pollutant, unit_key

# Shares of the variance that a field must make, by what it seems to be.
_AT_ONE_PLACE, _PERIOD_AT_ONE_PLACE = 0.2, 0.01
_NEXT_DOOR, _PERIOD_NEXT_DOOR = 0.6, 0.15
_SAMPLERS_DIFFER = 0.15  # The SD of the logarithm that two instruments of a site may differ by.
_UNRELATED = 0.3
_MOST_ROWS = 30_000


@dataclass(frozen=True)
class Finding:
    """``kind`` is ``units``, ``flags`` or ``things``."""

    factor: Factor
    kind: str


@dataclass(frozen=True)
class Pool:
    """One variable's rows, all with a value. Rows of a group are at one place and time."""

    name: str
    values: np.ndarray
    groups: np.ndarray

    @cached_property
    def even(self) -> np.ndarray:
        return evidence.on_even_scale(self.values)

    def kind_of(self, factor: Factor) -> str | None:
        """Return how a field separates these rows, if it does."""
        if factor.holds_units:
            return "units" if len(set(map(unit_key, factor.filled))) > 1 else None
        if factor.says_invalid:
            return "flags"
        # Many numbers are another measurement, unless places go through most of them.
        repeated = len(factor.labels) <= 2 * np.bincount(self.groups).max()
        if factor.holds_many_numbers and not (factor.is_period_or_depth or repeated):
            return None
        if not self.shows_difference(factor) or self._is_class(factor):
            return None
        return "flags" if factor.is_flag or self.is_stuck(factor) else "things"

    def _is_class(self, factor: Factor) -> bool:
        # Depths can have values in tidy bands too, but then each place has all of them.
        here = evidence.effect_within(self.even, factor.codes, self.groups)
        return not here.distinguishes and evidence.is_class_of(self.values, factor.codes)

    def is_stuck(self, factor: Factor) -> bool:
        return evidence.has_stuck_level(self.values, factor.codes)

    def shows_difference(self, factor: Factor) -> bool:
        raise NotImplementedError


@dataclass(frozen=True)
class SpatialPool(Pool):
    """Rows about to be kriged. ``neighbours`` holds pairs of rows at nearest places, (2, n)."""

    neighbours: np.ndarray

    def shows_difference(self, factor: Factor) -> bool:
        total, levels = float(self.even.var()), factor.codes
        pollutants = factor.holds_pollutants and not mentions_pollutant(self.name)
        expected = factor.is_period_or_depth or factor.is_flag or pollutants
        here = evidence.effect_within(self.even, levels, self.groups)
        if pollutants and here.distinguishes:
            return True
        regular = expected and here.distinguishes
        if here.variance > total * (_PERIOD_AT_ONE_PLACE if regular else _AT_ONE_PLACE):
            return True
        near, mixed = evidence.effect_between(self.even, levels, self.neighbours)
        if expected:
            return near > total * _PERIOD_NEXT_DOOR or (factor.is_flag and self.is_stuck(factor))
        # Land use makes a difference too, but a gradual one, or by whole areas.
        apart = (split.valley > 0.35 for split in evidence.splits(self.even, levels, 0.2))
        return mixed > 0.6 and near > total * _NEXT_DOOR and any(apart)


@dataclass(frozen=True)
class DailyPool(Pool):
    """Rows about to be averaged over each of their ``sites``."""

    sites: np.ndarray
    dates: np.ndarray

    def shows_difference(self, factor: Factor) -> bool:
        levels = factor.codes
        pollutants = factor.holds_pollutants and not mentions_pollutant(self.name)
        if evidence.follows(levels, self.sites):
            return pollutants
        within = evidence.centred(self.even, self.sites)
        least = _SAMPLERS_DIFFER**2 if self.even is not self.values else 0
        here = evidence.effect_within(self.even, levels, self.groups)
        if here.variance > max(within.var() * _AT_ONE_PLACE, least):
            return True
        # Two pollutants can be of one size, but unlike two instruments they do not go together.
        unrelated = here.spread > max(within.var() * _UNRELATED, least)
        samplers = are_samplers(factor.name, factor.filled)
        if here.distinguishes and (pollutants or (unrelated and not samplers)):
            return True
        by_site = evidence.effect_within(self.even, levels, self.sites).variance
        if pollutants and by_site > within.var() * _PERIOD_NEXT_DOOR:
            return True
        # Only sites that have several levels can show that it is the level which differs.
        varies = evidence.centred(levels.astype(float), self.sites) != 0
        rows = np.isin(self.sites, self.sites[varies])
        values, levels = self.values[rows], levels[rows]
        if evidence.has_stuck_level(values, levels):
            return not factor.is_period_or_depth
        if factor.is_flag:
            return any(split.is_apart_by(1.5) for split in evidence.splits(values, levels, 0))
        if factor.is_period_or_depth or self._is_calendar(factor):
            return False
        return any(
            s.is_apart_by(5) and s.bottom > 1.5 * s.top
            for s in evidence.splits(values, levels, 0.04)
        )

    def _is_calendar(self, factor: Factor) -> bool:
        months, days = (self.dates.astype(f"datetime64[{unit}]").astype(int) for unit in "MD")
        return any(evidence.follows(factor.codes, part) for part in (months % 12, days % 7))


def sample_of(groups: np.ndarray) -> np.ndarray:
    """Return the rows of as many whole groups as it takes to judge."""
    share = _MOST_ROWS / max(len(groups), 1)
    chosen = np.random.default_rng(0).random(groups.max(initial=0) + 1) < share
    return np.flatnonzero(chosen[groups] | (groups == groups[:1]))


def check_pool(
    pool: Pool,
    factors: Sequence[Factor],
    rows: np.ndarray,
    sample: np.ndarray,
    remedy: Callable[[Finding], str],
) -> None:
    """``rows`` are the factors' rows that will be pooled, and ``sample`` those in ``pool``."""
    findings: dict[str, Finding] = {}
    for factor in factors:
        whole = factor.take(rows)
        if len(whole.labels) < 2:
            continue
        # One row in other units, or marked invalid, must be found even outside the sample.
        plain = whole.holds_units or whole.says_invalid
        if kind := pool.kind_of(whole if plain else factor.take(sample)):
            findings.setdefault(factor.name, Finding(whole, kind))
    if not findings:
        return
    first = max(
        findings.values(),
        key=lambda f: (f.factor.holds_pollutants, f.kind == "things", f.factor.is_period_or_depth),
    )
    name, labels = first.factor.name, listed((t or "empty" for t in first.factor.labels), 5)
    cause = {
        "units": f"'{pool.name}' comes in different units ({labels}), as field '{name}' shows",
        "flags": f"field '{name}' flags rows of '{pool.name}' that are unlike the rest ({labels})",
        "things": f"field '{name}' ({labels}) separates different things in '{pool.name}'",
    }[first.kind]
    others = [other for other in findings if other != name]
    also = f", and so does {listed(others)}" if others else ""
    raise DataError(
        f"{cause}{also}; {remedy(first)}, or if the rows do belong together, set "
        f"POOL_FIELDS={';'.join(findings)}."
    )
