"""The rows that a health regression can use, and who was left out."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..data.doubts import Doubts, any_doubt, tally
from ..data.table import Table, row_groups
from ..runtime.errors import DataError, counted
from ..validation.units import renumbered
from .clustering import FEWEST_CLUSTERS
from .cohort import Cohort
from .exposure import Exposure
from .outcome import Outcome
from .records import DAYS_IN_A_YEAR
from .terms import as_levels, as_shown


@dataclass(frozen=True)
class HealthStudy:
    """The ``used`` rows of the ``cohort``. ``subjects`` and ``clusters`` count from 0 among them.

    ``left_out`` counts each of the other subjects once, under the first reason that applies.
    """

    cohort: Cohort
    used: np.ndarray
    exposure: Exposure
    outcome: Outcome
    confounders: Table
    modifier: Table | None
    subjects: np.ndarray
    clusters: np.ndarray | None
    left_out: dict[str, int]
    notes: list[str]

    @property
    def count(self) -> int:
        return int(self.subjects.max()) + 1

    @property
    def doubts(self) -> Doubts:
        """By subject."""
        doubts = self.exposure.doubts.items()
        return {why: np.bincount(self.subjects, rows) > 0 for why, rows in doubts if rows.any()}

    @property
    def doubtful(self) -> float:
        """The share of the subjects, or of their time, whose exposure is not reliable."""
        marked = any_doubt(self.exposure.doubts, len(self.used))
        weights = self.outcome.durations + 1e-300 if len(self.used) > self.count else None
        return float(np.average(marked, weights=weights))

    @property
    def person_time(self) -> float:
        """In years if the times are dates, and else in their own unit."""
        return float(self.outcome.durations.sum()) / (DAYS_IN_A_YEAR if self.cohort.dated else 1)

    @property
    def cells(self) -> np.ndarray | None:
        """Number the strata and periods within which a Cox model compares rows."""
        if self.outcome.family != "cox":
            return None
        members, periods = self.cohort.members, np.zeros(len(self.cohort.source), np.intp)
        if self.cohort.dated:
            periods[members.groups] = members.periods
        strata = 0 if self.outcome.strata is None else self.outcome.strata
        return strata * (periods.max() + 1) + periods[self.used]

    def by_subject(self, values: np.ndarray) -> np.ndarray:
        """Return each subject's mean over their time."""
        weights = self.outcome.durations + 1e-300
        return np.bincount(self.subjects, weights * values) / np.bincount(self.subjects, weights)


def plan_health_study(cohort: Cohort, exposure: Exposure) -> HealthStudy:
    if cohort.history is not None:
        exposure = exposure.in_windows(cohort.history.means)
    records, gaps = cohort.records, _gaps(cohort, exposure)
    used = np.flatnonzero(~any_doubt(gaps, len(cohort.source)))
    left_out, notes = _left_out(cohort, gaps, used), list(cohort.notes)
    causes = "; ".join(f"{why}: {count:,}" for why, count in left_out.items())
    if not len(used):
        raise DataError(f"no subject can be used ({causes or 'it is empty'}).")
    if left_out:
        notes.append(
            f"Left {sum(left_out.values()):,} of {cohort.count:,} subjects out ({causes})."
        )
    subjects, source, outcome = (
        renumbered(cohort.subjects[used]),
        cohort.source[used],
        cohort.outcome.take(used),
    )
    partial = np.isin(cohort.subjects, cohort.subjects[used])
    input_rows = {why: np.bincount(cohort.source, rows & partial) > 0 for why, rows in gaps.items()}
    if lost := tally(input_rows):
        notes.append(f"Left out some rows of subjects who are still in the study ({lost}).")
    if (missed := cohort.events - round(outcome.values.sum())) > 0:
        notes.append(
            f"Did not count {missed:,} of {counted(cohort.events, 'event')}, in rows that are left "
            "out, or outside FROM and TO or the model's periods."
        )
    if outcome.entry is None and (zeros := int((outcome.durations == 0).sum())):
        notes.append(f"Kept {counted(zeros, 'subject')} with a time of zero, at risk only then.")
    privacy = records.privacy.take(source)
    confounders = as_shown(records.confounders.take(source), privacy, subjects)
    modifier = None
    if records.modifier is not None:
        modifier, cut = as_levels(records.modifier.take(source), privacy, subjects)
        notes += cut
    if records.strata is not None and outcome.family == "cox":
        outcome = replace(outcome, strata=row_groups(records.strata.values[source])[1])
    elif records.strata is not None:
        strata = as_shown(records.strata.take(source), privacy, subjects)
        confounders = _with_new(confounders, strata)
    stratified = records.strata.names if records.strata is not None else ()
    if modifier is not None and modifier.names[0] not in stratified:
        # Beside the same field as a number, its levels still need terms of their own.
        (feature,) = modifier.features
        twin = any(f.name == feature.name and f.levels is None for f in confounders.features)
        levels = replace(feature, name=f"level of {feature.name}") if twin else feature
        confounders = _with_new(confounders, Table((levels,), modifier.values))
    exposure = replace(exposure, doubts={**exposure.doubts, **cohort.doubts}).take(used)
    clusters = None if records.clusters is None else _numbered(records.clusters[source], subjects)
    return HealthStudy(
        cohort, used, exposure, outcome, confounders, modifier, subjects, clusters, left_out, notes
    )


def _with_new(confounders: Table, more: Table) -> Table:
    new = [feature for feature in more.features if feature.name not in confounders.names]
    return confounders.beside(Table(tuple(new), more.select(new)))


def _gaps(cohort: Cohort, exposure: Exposure) -> Doubts:
    gaps = dict(cohort.gaps)
    if exposure.model is None:
        gaps.update(
            (f"{n} is missing", np.isnan(c)) for n, c in zip(exposure.terms, exposure.values.T)
        )
    else:
        unknown = np.isnan(exposure.values).any(axis=1)
        gaps["no location"] = unknown & exposure.doubts["no location"]
        gaps["no predicted exposure"] = unknown & ~gaps["no location"]
    return {**gaps, **_empty_fields(cohort)}


def complete_rows(cohort: Cohort) -> int:
    """Count the rows that can be used if they get an exposure, which takes far longer to find."""
    gaps = {**cohort.gaps, **_empty_fields(cohort)}
    return int((~any_doubt(gaps, len(cohort.source))).sum())


def _empty_fields(cohort: Cohort) -> Doubts:
    records = cohort.records
    outcome = cohort.outcome
    gaps = {f"{outcome.name} is missing": np.isnan(outcome.values)}
    if outcome.exit is not None:
        gaps["its time is missing"] = np.isnan(outcome.durations)
    if outcome.entry is not None:
        gaps["its follow-up does not end after its entry"] = outcome.durations <= 0
    if outcome.size is not None:
        gaps["its offset is missing or zero"] = ~(outcome.size > 0)
    for table in (records.confounders, records.strata, records.modifier):
        for name, column in zip(table.names, table.values.T) if table is not None else ():
            gaps[f"{name} is missing"] = np.isnan(column)[cohort.source]
    return gaps


def _left_out(cohort: Cohort, gaps: Doubts, used: np.ndarray) -> dict[str, int]:
    out, counts = np.bincount(cohort.subjects[used], minlength=cohort.count) == 0, {}
    by_row = [
        (why, np.bincount(cohort.subjects, rows, cohort.count) > 0) for why, rows in gaps.items()
    ]
    for why, marked in (*by_row, *cohort.lost.items()):
        if count := int((out & marked).sum()):
            counts[why] = count
        out &= ~marked
    return counts


def _numbered(clusters: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """A subject without a cluster stands alone."""
    named = len(np.unique(clusters[clusters >= 0]))
    if named < FEWEST_CLUSTERS:
        raise DataError(
            f"CLUSTER_FIELD gives {counted(named, 'cluster')} among the subjects used, and "
            f"intervals need at least {FEWEST_CLUSTERS}; fill it in, or if it has few values "
            "list it in CONFOUNDERS instead."
        )
    own = np.full(subjects.max() + 1, -1)
    np.maximum.at(own, subjects, clusters)
    own = np.where(own < 0, clusters.max() + np.cumsum(own < 0), own)
    return renumbered(np.where(clusters < 0, own[subjects], clusters))
