"""Turn the rows of a cohort's table into those of a regression, with each subject counted once."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..data.doubts import Doubts, any_doubt
from ..data.histories import IMPOSSIBLE_DATE, Stays, find_stays
from ..data.observations import Places
from ..data.table import Table, row_groups
from ..data.timeline import Timeline
from ..models.averaging import MUCH, Weighted
from ..runtime.errors import DataError, counted
from .follow_up import check_entry, check_windows, within_follow_up
from .outcome import Outcome
from .records import Records, Spans, Subjects
from .round_off import merged_times
from .windows import MOST_STEPS, UNCOVERED, MovingMeans, Window


class Members(NamedTuple):
    """Each regression row's exposure is a weighted mean over some input rows and periods."""

    groups: np.ndarray
    rows: np.ndarray
    periods: np.ndarray
    weights: np.ndarray


class History(NamedTuple):
    """The ``members`` of each stretch of the subjects' lives, and the way to rows' ``means``.

    The window moves on in ``steps``.
    """

    members: Members
    means: MovingMeans
    steps: Timeline


@dataclass(frozen=True)
class Cohort:
    """The regression's rows. Each takes its other fields from one ``source`` row of the records.

    ``subjects`` numbers them among ``count``, of which some were ``lost`` before they got a row.
    ``gaps`` rule rows out, and ``doubts`` are about their exposures. ``events`` is how many a Cox
    model's input has. With a ``history``, the exposures come from that, and the ``members`` only
    say in which step of the window each row is.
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
    events: int = 0
    history: History | None = None

    def weighted(self, places: Places, timeline: Timeline | None = None) -> Weighted:
        """Group the input's ``places`` by regression row or stretch, each in its period."""
        members = self.members
        count = len(self.source)
        if self.history is not None:
            members = self.history.members
            count = self.history.means.stretches.shape[1]
        places = places.take(members.rows)
        if timeline is not None:
            values = np.column_stack([places.values, timeline.centres[members.periods]])
            places = Places(values, places.xy)
        return Weighted(places, members.groups, members.weights, count)

    @property
    def dated(self) -> bool:
        """Whether a Cox model's times are days from 1970."""
        spans = self.records.spans
        return bool(spans and spans.dated and self.outcome.entry is not None)


def _column(table: Table | None) -> np.ndarray | None:
    return None if table is None else table.values[:, 0]


def arrange(records: Records, family: str, timeline: Timeline | None = None) -> Cohort:
    """``timeline`` is the exposure model's, if the records have dates."""
    records = _without_round_off(records)
    subjects = Subjects(records)
    tables = ("confounders", "follow_up", "entry", "strata", "modifier")
    empty = np.isnan(records.confounders.values).sum()
    records = replace(records, **{n: subjects.filled(getattr(records, n)) for n in tables})  # type: ignore[arg-type]
    notes = []
    if filled := int(empty - np.isnan(records.confounders.values).sum()):
        notes.append(
            f"Filled {counted(filled, 'empty cell')} of confounders with the subject's previous "
            "value, or else their first."
        )
    for table in filter(None, (records.follow_up, records.entry)):
        if subjects.vary(table.values[:, 0]):
            raise DataError(
                f"field '{table.names[0]}' differs between the rows of a subject; give their whole "
                "follow-up on each, or leave it out and give START_FIELD and END_FIELD."
            )
    check_entry(records)
    if (
        family == "cox"
        and records.spans
        and (followed := within_follow_up(records, records.spans, subjects))
    ):
        spans, events, said = followed
        cohort = _changing(records, spans, events, subjects, timeline)
    else:
        cohort, said = _steady(records, family, subjects, timeline), []
    cases = int(subjects.any(records.endpoint.values == 1).sum()) * (family == "cox")
    return replace(cohort, notes=notes + said + cohort.notes, events=cases)


def _without_round_off(records: Records) -> Records:
    if records.follow_up is not None:
        given = {"follow_up": records.follow_up, "entry": records.entry}
        tables = {name: table for name, table in given.items() if table is not None}
        merged = merged_times(np.array([table.values for table in tables.values()]))
        for (name, table), values in zip(tables.items(), merged):
            records = replace(records, **{name: replace(table, values=values)})  # type: ignore[arg-type]
    if records.spans is not None and not records.spans.dated:
        merged = merged_times(np.vstack([records.spans.starts, records.spans.ends]))
        records = replace(records, spans=records.spans._replace(starts=merged[0], ends=merged[1:]))
    return records


def _steady(records: Records, family: str, subjects: Subjects, timeline: Timeline | None) -> Cohort:
    """Make a row for each subject, or for each of their repeated observations."""
    values, size = records.endpoint.values, _column(records.offset)
    once = np.bincount(subjects.of_row, values == 1).max() <= 1
    if family == "cox" or (family == "logistic" and once):
        values = np.where(subjects.any(values == 1)[subjects.of_row], 1, values)
    units, notes = subjects, []
    if subjects.vary(values) or (size is not None and subjects.vary(size)):
        units = Subjects(replace(records, subjects=None))
        notes.append(
            f"Field '{records.endpoint.name}' or its offset differs between the rows of a "
            "subject, so each row is an observation. The intervals allow for a subject's rows "
            "being alike."
        )
    elif family in ("cox", "logistic") and (subjects.repeat or timeline):
        check_windows(records, subjects)
    if units is subjects and subjects.repeat:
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
    if records.spans:
        return _over_time(cohort, records.spans, units, timeline)
    if records.window and records.visits is not None and timeline is not None:
        return _before_visits(cohort, records.window.of(*records.visits), timeline)
    return cohort


def _before_visits(cohort: Cohort, windows: np.ndarray, timeline: Timeline) -> Cohort:
    """Give each row's one address all the periods of its own window: (2, rows)."""
    members = cohort.members
    dated = np.isfinite(windows[:, members.rows]).all(axis=0)
    groups, rows = members.groups[dated], members.rows[dated]
    starts, stops = windows[:, rows]
    stays = Stays(groups, rows, starts, stops, 1 / (stops - starts), windows, {}, [])
    stay, period, shares = stays.pieces(timeline)
    count = len(cohort.source)
    visits = np.bincount(groups, minlength=count)
    gaps = {
        **cohort.gaps,
        "its time is missing": visits == 0,
        UNCOVERED: np.bincount(groups[stay], shares, count) < (1 - MUCH - 1e-9) * visits,
    }
    return replace(cohort, members=Members(groups[stay], rows[stay], period, shares), gaps=gaps)


def _stays(spans: Spans, units: Subjects, timeline: Timeline | None) -> Stays:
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
    doubts = {"its time is missing": units.any(~known), **stays.doubts}
    starts, stops, windows = (
        moments[np.clip(days, 0, len(moments) - 1).astype(np.intp)]
        for days in (stays.starts, stays.stops, stays.windows)
    )
    notes = [
        note.replace("before it starts", "before it starts, or has no time") for note in stays.notes
    ]
    return replace(stays, starts=starts, stops=stops, windows=windows, doubts=doubts, notes=notes)


def _over_time(cohort: Cohort, spans: Spans, units: Subjects, timeline: Timeline | None) -> Cohort:
    stays = _stays(spans, units, timeline)
    window = cohort.records.window
    if window:
        stays = _in_last_window(stays, window, spans, units, timeline)
    stay, period, weights = stays.pieces(timeline)
    members = Members(stays.subjects[stay], stays.rows[stay], period, weights)
    covered = np.bincount(members.groups, weights, units.count)
    followed = stays.windows[1] - stays.windows[0]
    uncovered = covered < (1 - MUCH) * followed
    doubts = {**stays.doubts, f"over {MUCH:.0%} of its time is not covered": uncovered}
    gaps = {**cohort.gaps, "none of its time is covered": covered == 0}
    if window:
        gaps[UNCOVERED] = uncovered
    return replace(
        cohort, members=members, gaps=gaps, doubts=doubts, notes=cohort.notes + stays.notes
    )


def _in_last_window(
    stays: Stays, window: Window, spans: Spans, units: Subjects, timeline: Timeline | None
) -> Stays:
    """Find the ``stays`` again, within the ``window`` before the end of each unit's last."""
    ends = np.full(units.count, -np.inf)
    np.maximum.at(ends, stays.subjects, stays.stops)
    windows = window.of(stays.windows[0], ends)
    if not window.length:
        windows[0] = stays.windows[0]
    windows[:, ~(np.isfinite(windows).all(axis=0) & (windows[0] < windows[1]))] = 0
    return find_stays(units.of_row, spans.starts, spans.ends, windows, timeline, units.nameless)


def _changing(
    records: Records,
    spans: Spans,
    events: np.ndarray,
    subjects: Subjects,
    timeline: Timeline | None,
) -> Cohort:
    """Make a row for each stretch of a subject's follow-up in which the exposure stays the same."""
    name, values, stays = (
        records.endpoint.name,
        records.endpoint.values,
        _stays(spans, subjects, timeline),
    )
    lost = {
        f"{name} is missing": ~subjects.any(~np.isnan(values)),
        IMPOSSIBLE_DATE: stays.doubts[IMPOSSIBLE_DATE],
        "the event has no date": np.isnan(events),
    }
    steps = timeline
    if records.window and len(stays.starts):
        steps = records.window.steps(timeline, stays)
        _check_steps(stays, steps)
    stay, period, starts, stops = stays.cut(steps)
    owners = stays.subjects[stay]
    kept = (starts < events[owners]) & ~any_doubt(lost, subjects.count)[owners]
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
        notes.append(
            "Left out the time after the first event, and any later events, for "
            f"{counted(later, 'subject')}."
        )
    lost.update({**stays.doubts, "none of its time is covered": np.ones(subjects.count, bool)})
    outcome = Outcome("cox", name, 1.0 * happened, None, starts[first], stops[first])
    source = stays.rows[stay][first]
    cohort = Cohort(
        records, outcome, source, members, owners[first], subjects.count, lost, notes=notes
    )
    if not records.window or steps is None:
        return cohort
    windows = records.window.of(*np.array([steps.starts, steps.stops]))[:, period[first]]
    # What was breathed before FROM counts, though nobody is at risk then.
    begin, end = spans.window
    lived = _stays(
        spans._replace(window=(begin - records.window.reach - 366, end)), subjects, timeline
    )
    times = np.vstack([windows, starts[first]])
    history = History(*_history(lived, timeline, owners[first], times), steps)
    return replace(cohort, history=history, gaps={UNCOVERED: history.means.uncovered()})


def _check_steps(stays: Stays, steps: Timeline) -> None:
    first, after = stays.period_ranges(steps)
    if (rows := int(np.sum(after - first))) > MOST_STEPS:
        raise DataError(
            f"with a WINDOW or LAG its follow-up makes {rows:,} rows, and the limit is "
            f"{MOST_STEPS:,}; shorten it with FROM and TO, or use a model of longer periods."
        )


def _history(
    lived: Stays, timeline: Timeline | None, owners: np.ndarray, times: np.ndarray
) -> tuple[Members, MovingMeans]:
    """Cut the stays into stretches of one exposure. See ``MovingMeans.of`` on ``times``."""
    stay, period, starts, stops = lived.cut(timeline)
    first, stretch = row_groups(np.column_stack([lived.subjects[stay], starts]))
    ends = np.array([starts[first], stops[first]])
    means, needed = MovingMeans.of(lived.subjects[stay][first], ends, owners, times).trimmed()
    pieces = np.flatnonzero(np.isin(stretch, needed))
    pieces = pieces[np.argsort(stretch[pieces], kind="stable")]
    groups = np.searchsorted(needed, stretch[pieces])
    own = stay[pieces]
    return Members(groups, lived.rows[own], period[pieces], lived.shares[own]), means
