"""Turn the rows of a cohort's table into those of a regression, with each subject counted once."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..data.doubts import Doubts
from ..data.histories import Stays, find_stays
from ..data.observations import Places
from ..data.response import Response
from ..data.table import Table, row_groups
from ..data.timeline import Timeline
from ..models.averaging import MUCH, Weighted
from ..runtime.errors import DataError, counted
from .outcome import Outcome

DAYS_IN_A_YEAR = 365.25


class Spans(NamedTuple):
    """When each row holds, as ``find_stays`` takes it: days if ``dated``, else plain numbers."""

    starts: np.ndarray
    ends: np.ndarray
    dated: bool
    window: tuple[float, float] = (np.nan, np.nan)


@dataclass(frozen=True)
class Records:
    """The input's rows. Each optional table has one column, and NaN where a cell is empty.

    Rows with the same number in ``subjects`` are one subject's; -1 is nobody's.
    """

    endpoint: Response
    confounders: Table
    follow_up: Table | None = None
    entry: Table | None = None
    offset: Table | None = None
    strata: Table | None = None
    modifier: Table | None = None
    clusters: np.ndarray | None = None
    subjects: np.ndarray | None = None
    spans: Spans | None = None


class Members(NamedTuple):
    """Each regression row's exposure is a weighted mean over some input rows and periods."""

    groups: np.ndarray
    rows: np.ndarray
    periods: np.ndarray
    weights: np.ndarray


@dataclass(frozen=True)
class Cohort:
    """The regression's rows. Each takes its other fields from one ``source`` row of the records.

    ``subjects`` numbers them among ``count``, of which some were ``lost`` before they got a row.
    ``gaps`` rule rows out, and ``doubts`` are about their exposures.
    """

    records: Records
    outcome: Outcome
    source: np.ndarray
    members: Members
    subjects: np.ndarray
    count: int
    lost: Doubts = field(default_factory=dict)
    gaps: Doubts = field(default_factory=dict)
    doubts: Doubts = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def weighted(self, places: Places, timeline: Timeline | None = None) -> Weighted:
        """Group the input's ``places`` by regression row, each with its period's time."""
        members = self.members
        places = places.take(members.rows)
        if timeline is not None:
            values = np.column_stack([places.values, timeline.centres[members.periods]])
            places = Places(values, places.xy)
        return Weighted(places, members.groups, members.weights, len(self.source))

    @property
    def dated(self) -> bool:
        """Whether a Cox model's times are days from 1970."""
        spans = self.records.spans
        return bool(spans and spans.dated and self.outcome.entry is not None)


class _Subjects:
    """Rows grouped by subject, each subject's in order of their starts."""

    def __init__(self, records: Records) -> None:
        rows = len(records.endpoint.values)
        numbers = np.arange(rows) if records.subjects is None else records.subjects.copy()
        self.count, nameless = int(numbers.max(initial=-1)) + 1, numbers < 0
        numbers[nameless] = self.count + np.arange(nameless.sum())
        self.nameless = np.arange(self.count + nameless.sum()) >= self.count
        self.count, self.of_row = len(self.nameless), numbers
        starts = np.nan_to_num(records.spans.starts, nan=-np.inf) if records.spans else numbers
        self._order, sizes = np.lexsort((starts, numbers)), np.bincount(numbers)
        self.first, self.last = (self._order[sizes.cumsum() - k] for k in (sizes, 1))
        self.repeat = self.count < rows

    def first_of(self, marked: np.ndarray) -> np.ndarray:
        """Return each subject's first marked row, or -1."""
        found, rows = np.full(self.count, -1), self._order[marked[self._order]]
        owners, first = np.unique(self.of_row[rows], return_index=True)
        found[owners] = rows[first]
        return found

    def any(self, marked: np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, marked, self.count) > 0

    def known(self, values: np.ndarray) -> np.ndarray:
        """Return each subject's first value that is not missing."""
        return np.append(values, np.nan)[self.first_of(~np.isnan(values))]

    def filled(self, table: Table | None) -> Table | None:
        """What describes a subject is often written on only one of their rows."""
        if table is None or not self.repeat or not np.isnan(table.values).any():
            return table
        columns = [np.where(np.isnan(c), self.known(c)[self.of_row], c) for c in table.values.T]
        return replace(table, values=np.column_stack(columns))

    def vary(self, values: np.ndarray) -> bool:
        return bool((np.abs(values - self.known(values)[self.of_row]) > 0).any())


def _column(table: Table | None) -> np.ndarray | None:
    return None if table is None else table.values[:, 0]


def arrange(records: Records, family: str, timeline: Timeline | None = None) -> Cohort:
    """``timeline`` is the exposure model's, if the records have dates."""
    subjects = _Subjects(records)
    tables = ("confounders", "follow_up", "entry", "strata", "modifier")
    records = replace(records, **{n: subjects.filled(getattr(records, n)) for n in tables})  # type: ignore[arg-type]
    values, size = records.endpoint.values, _column(records.offset)
    if family == "cox" and records.spans and _spans_are_follow_up(records, records.spans, subjects):
        return _changing(records, records.spans, subjects, timeline)
    for table in filter(None, (records.follow_up, records.entry)):
        if subjects.vary(table.values[:, 0]):
            raise DataError(
                f"field '{table.names[0]}' differs between the rows of a subject; give their whole "
                "follow-up on each, or give START_FIELD and END_FIELD instead."
            )
    once = np.bincount(subjects.of_row, values == 1).max() <= 1
    if family == "cox" or (family == "logistic" and once):
        values = np.where(subjects.any(values == 1)[subjects.of_row], 1, values)
    units, notes = subjects, []
    if subjects.vary(values) or (size is not None and subjects.vary(size)):
        units = _Subjects(replace(records, subjects=None))
        notes.append(
            f"Field '{records.endpoint.name}' or its offset differs between the rows of a subject, "
            "so each row is an observation, and each subject a cluster."
        )
    elif subjects.repeat:
        weights = "by its time" if records.spans else "alike"
        notes.append(
            f"Each subject counts once, with the mean exposure of their rows, each weighted "
            f"{weights}, and the confounders of the first."
        )
    source, columns = units.first, (size, _column(records.entry), _column(records.follow_up))
    size, entry, exit_ = (None if column is None else units.known(column) for column in columns)
    outcome = Outcome(family, records.endpoint.name, units.known(values), size, entry, exit_)
    rows = np.argsort(units.of_row, kind="stable")
    members = Members(units.of_row[rows], rows, 0 * rows, np.ones(len(rows)))
    gaps = {"the subject is missing": subjects.nameless[subjects.of_row[source]]}
    cohort = Cohort(
        records,
        outcome,
        source,
        members,
        subjects.of_row[source],
        subjects.count,
        {},
        gaps,
        {},
        notes,
    )
    return _over_time(cohort, records.spans, units, timeline) if records.spans else cohort


def _spans_are_follow_up(records: Records, spans: Spans, subjects: _Subjects) -> bool:
    """A FOLLOW_UP that is just the length of the histories adds nothing to them."""
    if records.follow_up is None:
        return True
    lengths = spans.ends[1][subjects.last] - spans.starts[subjects.first]
    pairs = np.array([lengths, records.follow_up.values[subjects.first, 0]])
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    varied = pairs.shape[1] > subjects.count / 2 and np.ptp(pairs, axis=1).all()
    return bool(varied and np.corrcoef(pairs)[0, 1] > 0.99)


def _stays(spans: Spans, units: _Subjects, timeline: Timeline | None) -> Stays:
    if spans.dated:
        return find_stays(
            units.of_row, spans.starts, spans.ends, spans.window, timeline, units.nameless
        )
    # Numbers of any size go by their ranks, and a row without both is faulty and not open.
    known = np.isfinite(spans.starts + spans.ends[1])
    moments, ranks = np.unique(
        np.where(known, [spans.starts, spans.ends[1]], 0).ravel(), return_inverse=True
    )
    starts, stops = 1.0 * ranks.reshape(2, -1)
    stays = find_stays(
        units.of_row, starts, np.array([stops, stops]), spans.window, None, units.nameless
    )
    starts, stops, windows = (
        moments[np.clip(days, 0, len(moments) - 1).astype(np.intp)]
        for days in (stays.starts, stays.stops, stays.windows)
    )
    return replace(stays, starts=starts, stops=stops, windows=windows)


def _over_time(cohort: Cohort, spans: Spans, units: _Subjects, timeline: Timeline | None) -> Cohort:
    stays = _stays(spans, units, timeline)
    stay, period, weights = stays.pieces(timeline)
    members = Members(stays.subjects[stay], stays.rows[stay], period, weights)
    covered = np.bincount(members.groups, weights, units.count)
    followed = stays.windows[1] - stays.windows[0]
    doubts = {
        **stays.doubts,
        f"over {MUCH:.0%} of its time is not covered": covered < (1 - MUCH) * followed,
    }
    gaps = {**cohort.gaps, "none of its time is covered": covered == 0}
    return replace(
        cohort, members=members, gaps=gaps, doubts=doubts, notes=cohort.notes + stays.notes
    )


def _event_times(values: np.ndarray, ends: np.ndarray, subjects: _Subjects) -> np.ndarray:
    """Return when each subject's event was: infinite if there was none, and NaN if it is open.

    It ends the first row that has it, or the last row if none says otherwise.
    """
    rows = np.where(subjects.any(values == 0), subjects.first_of(values == 1), subjects.last)
    times = np.where(np.isinf(ends[rows]), np.nan, ends[rows])
    return np.where(subjects.any(values == 1), times, np.inf)


def _changing(
    records: Records, spans: Spans, subjects: _Subjects, timeline: Timeline | None
) -> Cohort:
    """Make a row for each stretch of a subject's follow-up in which the exposure stays the same."""
    name, values, stays = (
        records.endpoint.name,
        records.endpoint.values,
        _stays(spans, subjects, timeline),
    )
    events = _event_times(values, spans.ends[1], subjects)
    lost = {
        f"{name} is missing": ~subjects.any(~np.isnan(values)),
        "the event has no date": np.isnan(events),
    }
    stay, period, starts, stops = stays.cut(timeline)
    owners = stays.subjects[stay]
    kept = (starts < events[owners]) & ~lost[f"{name} is missing"][owners]
    later = len(np.unique(owners[starts >= events[owners]]))
    stay, period, owners, starts = (column[kept] for column in (stay, period, owners, starts))
    stops = np.minimum(stops[kept], events[owners])
    first, groups = row_groups(np.column_stack([owners, starts]))
    order, happened = np.argsort(groups, kind="stable"), (stops == events[owners])[first]
    members = Members(
        groups[order], stays.rows[stay][order], period[order], stays.shares[stay][order]
    )
    axis = "the calendar" if spans.dated else "that of START_FIELD and END_FIELD"
    notes = [
        f"Exposures and confounders change from row to row, and the time axis is {axis}.",
        *stays.notes,
    ]
    if later:
        notes.append(f"Left out the time after the first event of {counted(later, 'subject')}.")
    if missed := int(np.isfinite(events).sum() - happened.sum()):
        notes.append(
            f"Did not count {counted(missed, 'event')} outside FROM and TO, the model's periods or "
            "a usable row."
        )
    lost.update({**stays.doubts, "none of its time is covered": np.ones(subjects.count, bool)})
    outcome = Outcome("cox", name, 1.0 * happened, None, starts[first], stops[first])
    source = stays.rows[stay][first]
    return Cohort(
        records, outcome, source, members, owners[first], subjects.count, lost, notes=notes
    )


def ends_look_like_events(records: Records) -> bool:
    """Cases that mostly end on one day, or never, were examined and not followed until an event."""
    if records.spans is None:
        return False
    times = _event_times(records.endpoint.values, records.spans.ends[1], _Subjects(records))
    cases, dated = (~np.isinf(times)).sum(), times[np.isfinite(times)]
    if not cases:
        return True
    commonest = np.unique(dated, return_counts=True)[1].max(initial=0)
    return bool(len(dated) > cases / 2 and commonest < max(0.9 * len(dated), 2))
