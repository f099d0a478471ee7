"""The monitors that a spatial model is fitted to: which rows count, and their folds."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..data.doubts import Doubts, any_doubt, tally
from ..data.observations import Observations, check_size
from ..data.periods import Periods, find_periods
from ..data.table import row_groups
from ..data.values.codes import find_spikes
from ..data.values.instruments import with_instruments_in_use
from ..geostat.kernels import covariance_choices
from ..geostat.presets.over_time import check_periods
from ..runtime.errors import DataError, InputError, counted, listed
from ..validation.folds import Folds, make_folds
from ..validation.metrics import FEWEST_TO_SCORE, Accuracy, Scored
from ..validation.skill import skill_with_numbers
from ..validation.verdict import Judgement, judge_numbers

FEWEST_SITES = 5
"""Each is then predicted from four others, the least that a kernel and a mean can be fitted to."""

FEWEST_DETECTED = 3
"""With fewer, nothing shows how the values above their limits spread."""

_MOST_NAMED, _MOST_LISTED_PERIODS = 5, 24


@dataclass(frozen=True)
class SpatialSettings:
    """What ``kriging`` and ``fitmixtures`` share. The names follow their parameters."""

    covariate_prep: str = "auto"
    covariate_pcs: int | None = None
    covariance: str = "exponential"
    folds: int = 10
    validation: str = "auto"
    seed: int = 0
    units: str = ""

    @property
    def finds_class_codes(self) -> bool:
        """Whether a covariate of numbers may be read as classes, if it acts as such."""
        return self.covariate_prep not in ("none", "published")

    @property
    def finds_outliers(self) -> bool:
        """Whether the model gives outliers hot spots, which keeps them from the rest of the map."""
        return True

    def check_choices(self, **options: Collection[str]) -> None:
        """Refuse a setting that is not among its options."""
        options = {
            "covariate_prep": ("auto", "strict", "none", "published"),
            "covariance": covariance_choices(),
            "validation": ("random", "spatial", "auto"),
            **options,
        }
        for name, allowed in options.items():
            if getattr(self, name) not in allowed:
                raise InputError(f"{name.upper()} must be one of {listed(allowed)}.")


class Part(NamedTuple):
    """Validation at the monitors that have one ``label`` in a ``field``."""

    field: str
    label: str
    monitors: int
    accuracy: Accuracy


@dataclass(frozen=True)
class Study:
    """The usable monitors with their folds, and what became of the other input rows.

    ``spikes`` marks the monitors far from all others in value, for a model that takes them as they
    are. ``weights`` says how much each
    counts in a score, if some have larger errors than others.
    """

    monitors: Observations
    folds: Folds
    periods: Periods | None
    used: np.ndarray
    left_out: Doubts
    notes: list[str]
    spikes: Doubts
    weights: np.ndarray | None = None

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Put values of the usable monitors back on the input's rows, with NaN for the rest."""
        spread = np.full((len(self.used), *values.shape[1:]), np.nan)
        spread[self.used] = values
        return spread

    @property
    def period_codes(self) -> np.ndarray | None:
        return None if self.periods is None else self.periods.codes

    def judge(self, subject: str, scored: Scored) -> Judgement:
        """Test the skill and the intervals of held-out predictions at all monitors."""
        found = judge_numbers(
            subject,
            self.monitors,
            scored.observed,
            scored.predicted,
            scored.inside,
            self.periods,
            self.weights,
            scored.below,
        )
        found = self._within_instruments(found, scored)
        matching = self.folds.clusters.matching
        of_tracks = bool(matching and matching.whole_clumps)
        if not ((of_tracks or self.monitors.unexplained) and found.coverage):
            return found
        # The model takes what a track or an unnamed instrument shares for the map's own, and is
        # too sure of it. Validation cannot show that.
        overall, *parts = found.coverage
        finding = "unclear" if overall.finding != "too narrow" else overall.finding
        return replace(found, coverage=(replace(overall, finding=finding), *parts))

    def _within_instruments(self, found: Judgement, scored: Scored) -> Judgement:
        """Skill must also show among each instrument's own rows.

        Where instruments have their own parts of the map, an error in an offset shifts both the
        values and their predictions there, and would look like skill.
        """
        if self.monitors.instruments is None or found.skill is None or not found.skill.shown:
            return found
        known = np.isfinite(scored.observed + scored.predicted)
        own = scored.take(known)
        periods = self.monitors.periods if self.periods is None else self.periods.codes
        _, groups = row_groups(np.column_stack([self.monitors.instruments.values, periods])[known])
        within = skill_with_numbers(
            own.observed,
            own.predicted,
            self.monitors.clusters[known],
            groups,
            "the mean of each instrument",
            None if self.weights is None else self.weights[known],
            own.below,
        )
        return found if within.shown else replace(found, skill=within)

    def accuracy(self, name: str, kind: str, scored: Scored) -> Accuracy:
        """Score the predictions at all monitors."""
        return Accuracy.of(name, kind, scored, self.period_codes, self.weights)

    def breakdown(self, name: str, kind: str, scored: Scored) -> list[Part]:
        """Score each value of BY_FIELD, or else each period, or each year of many periods."""
        if (by := self.monitors.by) is not None:
            field, labels, codes = by.names[0], by.features[0].levels or (), by.values[:, 0]
        elif self.periods is not None:
            field, labels, codes = self.periods.name, self.periods.labels, self.periods.codes
            timeline = self.monitors.timeline
            if timeline and timeline.kind == "dates" and len(timeline) > _MOST_LISTED_PERIODS:
                years, by_period = np.unique([text[:4] for text in labels], return_inverse=True)
                field, labels, codes = "year", tuple(years.tolist()), by_period[codes]
        else:
            return []
        parts = []
        for code, label in enumerate(labels):
            if len(rows := np.flatnonzero(codes == code)):
                periods = None if self.periods is None else self.periods.codes[rows]
                weights = None if self.weights is None else self.weights[rows]
                accuracy = Accuracy.of(name, kind, scored.take(rows), periods, weights)
                parts.append(Part(field, label, len(rows), accuracy))
        return parts


def plan_study(
    monitors: Observations,
    settings: SpatialSettings,
    unmeasured: Doubts,
    targets: np.ndarray | None = None,
    fewest_sites: int = FEWEST_SITES,
) -> Study:
    """Set aside the rows that cannot be used, check that enough are left, and make the folds.

    ``targets`` is a sample of the places to be predicted, which the folds then imitate.
    """
    check_size(len(monitors), len(monitors.covariates.features))
    left_out = {"no location": np.isnan(monitors.xy).any(axis=1), **unmeasured}
    for name, column in zip(monitors.covariates.names, monitors.covariates.values.T):
        left_out[f"{name} is missing"] = np.isnan(column)
    if monitors.instruments is not None:
        left_out["its instrument is missing"] = np.isnan(monitors.instruments.values[:, 0])
    if monitors.folds is not None:
        left_out["its fold is missing"] = np.isnan(monitors.folds)
    left_out = {reason: rows for reason, rows in left_out.items() if rows.any()}
    used = ~any_doubt(left_out, len(monitors))
    usable = monitors if used.all() else monitors.take(used)  # The guard has found their sites.
    causes = tally(left_out)
    _check_enough(usable, len(monitors), causes, fewest_sites)
    if monitors.timeline:
        usable = with_measured_periods(usable)
    usable = with_instruments_in_use(usable)

    notes = [f"Left {(~used).sum():,} of {len(used):,} rows out ({causes})."] if causes else []
    if copies := int((~usable.originals).sum()):
        notes.append(f"Found {counted(copies, 'row')} repeating another exactly; each counts once.")
    spikes = {} if settings.finds_outliers else _spikes(usable, np.flatnonzero(used), notes)
    folds = _folds(usable, settings, targets)
    notes += folds.notes
    if usable.others is not None:
        usable = replace(usable, others=usable.others.placed(usable))
    return Study(folds.applied(usable), folds, find_periods(usable), used, left_out, notes, spikes)


def _folds(monitors: Observations, settings: SpatialSettings, targets: np.ndarray | None) -> Folds:
    """Too few sites to be scored are held out one at a time, since a fit can spare no more."""
    sites = int(monitors.sites.max()) + 1
    if sites >= FEWEST_TO_SCORE:
        return make_folds(monitors, settings.validation, settings.folds, settings.seed, targets)
    return make_folds(replace(monitors, folds=None, groups=None), "random", sites, settings.seed)


def with_measured_periods(monitors: Observations) -> Observations:
    """A period whose rows were all left out is outside the data."""
    *features, time = monitors.covariates.features
    timeline = time.timeline and time.timeline.holding(monitors.covariates.values[:, -1])
    table = replace(monitors.covariates, features=(*features, replace(time, timeline=timeline)))
    monitors = replace(monitors, covariates=table, known_sites=monitors.sites)
    check_periods(monitors)
    return monitors


def _spikes(monitors: Observations, rows: np.ndarray, notes: list[str]) -> Doubts:
    spikes = {}
    table = monitors.measurements
    for feature, values in zip(table.features, table.values.T):
        name = feature.name
        if feature.levels is None and (found := find_spikes(values)).any():
            spikes[f"{name} is far from all other values, and was kept in the fit"] = found
            named = [
                f"{value:g} in row {row + 1}" for value, row in zip(values[found], rows[found])
            ]
            notes.append(
                f"Kept values of '{name}' that are far from all others: "
                f"{', '.join(named[:_MOST_NAMED])}{' and more' * (len(named) > _MOST_NAMED)}. "
                "If one is an error, list it in MISSING_CODES."
            )
    return spikes


def _check_enough(usable: Observations, rows: int, causes: str, fewest: int) -> None:
    sites = int(usable.sites.max()) + 1 if len(usable) else 0
    if sites < fewest:
        why = f" (left out, {causes})" if causes else ""
        raise DataError(
            f"too few samples: at least {fewest} at different locations are needed, but "
            f"its {counted(rows, 'row')} give {counted(sites, 'usable location')}{why}."
        )
