"""Turn dated addresses into the days that each subject spent at each, period by period.

docs/exposure.md states the rules. Days count from 1970, and a stay's stop is the day after its end.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..runtime.errors import DataError, counted
from .doubts import Doubts, any_doubt
from .polygons import ranges
from .timeline import Timeline

IMPOSSIBLE_DATE = "a date is impossible"
NO_WINDOW = "its window is missing, or ends before it starts"
MOST_AT_ONCE = 50
"""Addresses of one subject on one day. The work grows with the square of their number."""
_ROOM = 2.0**26  # Days. Shifted by a multiple of this, all subjects fit on one line of time.


def on_one_line(days: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Shift each subject's ``days`` past those of the subject before."""
    return days + subjects * _ROOM


@dataclass(frozen=True)
class Stays:
    """Stretches of time in which a subject lived at one address ``row``, for a ``share`` of it.

    They are in order of subject. ``windows`` is (2, subjects): the time that each is followed.
    """

    subjects: np.ndarray
    rows: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    shares: np.ndarray
    windows: np.ndarray
    doubts: Doubts
    notes: list[str]

    def of_subjects(self, part: slice) -> Stays:
        """Keep a run of subjects, numbered from 0 again."""
        own = slice(*np.searchsorted(self.subjects, [part.start, part.stop]))
        columns = (column[own] for column in (self.rows, self.starts, self.stops, self.shares))
        rows, starts, stops, shares = columns
        doubts = {reason: marked[part] for reason, marked in self.doubts.items()}
        subjects = self.subjects[own] - part.start
        return Stays(subjects, rows, starts, stops, shares, self.windows[:, part], doubts, [])

    def without(self, subject: int) -> Stays:
        """Forget a subject who has no stays, and number the later ones again."""
        return replace(
            self,
            subjects=self.subjects - (self.subjects > subject),
            windows=np.delete(self.windows, subject, axis=1),
            doubts={reason: np.delete(marked, subject) for reason, marked in self.doubts.items()},
        )

    def period_ranges(self, timeline: Timeline | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the first period that each stay reaches into, and the one after its last."""
        if timeline is None:
            return 0 * self.rows, 0 * self.rows + 1
        first = np.searchsorted(timeline.stops, self.starts, "right")
        return first, np.maximum(np.searchsorted(timeline.starts, self.stops), first)

    def cut(self, timeline: Timeline | None) -> tuple[np.ndarray, ...]:
        """Cut the stays at the periods. Return each piece's stay, period, start and stop."""
        stay, period = ranges(*self.period_ranges(timeline))
        starts, stops = self.starts[stay], self.stops[stay]
        if timeline is not None:
            starts = np.maximum(starts, np.take(timeline.starts, period))
            stops = np.minimum(stops, np.take(timeline.stops, period))
        return stay, period, starts, stops

    def pieces(self, timeline: Timeline | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each piece's stay, period and weight in days."""
        stay, period, starts, stops = self.cut(timeline)
        return stay, period, (stops - starts) * self.shares[stay]


def find_stays(
    subjects: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    window: tuple[float, float] | np.ndarray,
    timeline: Timeline | None,
    nameless: np.ndarray,
) -> Stays:
    """``starts`` is each row's first day, and ``ends`` (2, rows) the span of its end's cell.

    NaN leaves a date open, and likewise either end of the ``window``, which is everybody's or
    (2, subjects). An infinite end says that the subject still lives there, and minus infinity
    marks an impossible date. The rows of a ``nameless`` subject are not one person's, and are left
    out.
    """
    count = int(subjects.max(initial=-1)) + 1
    given = np.broadcast_to(np.reshape(window, (2, -1)), (2, count))
    impossible = np.isneginf(starts) | np.isneginf(ends[1])
    lasting, (last, stops) = np.isinf(ends[1]), np.where(np.isinf(ends), np.nan, ends)
    starts = np.where(np.isinf(starts), np.nan, starts)
    has_others = np.bincount(subjects)[subjects] > 1
    faulty = {
        "the subject is missing": nameless[subjects],
        IMPOSSIBLE_DATE: impossible,
        "an address ends before it starts": stops <= starts,
        "one of several addresses has no dates": (
            np.isnan(starts) & np.isnan(ends[1]) & has_others & ~impossible
        ),
    }
    notes = [
        f"Left out {counted(int(rows.sum()), 'row')} where {why}."
        for why, rows in faulty.items()
        if rows.any()
    ]
    doubts = {why: np.bincount(subjects, rows, count) > 0 for why, rows in faulty.items()}
    rows = np.flatnonzero(~any_doubt(faulty, len(subjects)))
    shift = subjects[rows] * _ROOM
    starts, stops, last = (days[rows] + shift for days in (starts, stops, last))
    # The day of a move belongs to the new address.
    stops -= (stops - last == 1) & (last != starts) & np.isin(last, starts)
    low, high = _limits(starts - shift, stops - shift, given[:, subjects[rows]], timeline)
    for days, what in ((starts, "start"), (stops, "end")):
        if open_ := int(np.isnan(days).sum()):
            notes.append(f"The {what} is open in {counted(open_, 'row')}.")
    earlier, later = -_next(-stops, -shift), np.where(lasting[rows], np.nan, _next(starts, shift))
    starts, stops = (
        np.where(np.isnan(starts), earlier, starts),
        np.where(np.isnan(stops), later, stops),
    )
    if timeline is None:
        # Nothing but other people's rows would say how long such a stay was.
        unbounded = np.isnan([starts, stops]) & np.isnan(given[:, subjects[rows]])
        several = np.bincount(subjects[rows], minlength=count) > 1
        for name, marked in zip(("FROM", "TO"), unbounded):
            why = f"a date is open, and only the table's other dates bound it; set {name}"
            doubts[why] = several & (np.bincount(subjects[rows], marked, count) > 0)
    starts = np.where(np.isnan(starts), np.fmin(low + shift, stops - (timeline is None)), starts)
    stops = np.where(np.isnan(stops), np.fmax(high + shift, starts + (timeline is None)), stops)
    windows = np.array([np.full(count, np.inf), np.full(count, -np.inf)])
    np.minimum.at(windows[0], subjects[rows], starts - shift)
    np.maximum.at(windows[1], subjects[rows], stops - shift)
    windows = np.where(np.isnan(given), windows, given)
    starts = np.maximum(starts, windows[0, subjects[rows]] + shift)
    stops = np.minimum(stops, windows[1, subjects[rows]] + shift)
    stops = np.maximum(stops, starts)
    _check_overlaps(starts, stops, rows)
    stay, starts, stops, shares = _shared(starts, stops)
    owners, shift = subjects[rows[stay]], shift[stay]
    if overlapping := len(np.unique(owners[shares < 1])):
        notes.append(
            f"Addresses overlap for {counted(overlapping, 'subject')}, and share that time equally."
        )
    return Stays(owners, rows[stay], starts - shift, stops - shift, shares, windows, doubts, notes)


def own_windows(
    subjects: np.ndarray, of_rows: np.ndarray, fields: Sequence[str | None], common: Sequence[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each subject's window as :func:`find_stays` takes it, and mark those without any.

    :param of_rows: (2, rows): the first day and the day after the last. Some rows may lack them.
    :param fields: Those that they are from. An end that has none is the ``common`` one.
    """
    count = int(subjects.max(initial=-1)) + 1
    windows = np.tile(np.reshape(common, (2, 1)), count)
    unknown = np.zeros(count, dtype=bool)
    for field, days, window in zip(fields, of_rows, windows):
        if field is None:
            continue
        dated = np.flatnonzero(np.isfinite(days))
        window[subjects[dated]] = days[dated]
        for row in dated[days[dated] != window[subjects[dated]]][:1]:
            raise DataError(
                f"field '{field}' differs between the rows of the subject of row {row + 1}; give "
                "a subject one window. For several, such as pregnancies, give each its own value "
                "in SUBJECT_FIELD."
            )
        unknown |= np.isnan(window)
    unknown |= windows[1] <= windows[0]
    windows[:, unknown] = 0
    return windows, unknown


def _limits(
    starts: np.ndarray, stops: np.ndarray, windows: np.ndarray, timeline: Timeline | None
) -> np.ndarray:
    """Return how far each row's open dates reach: to its window, or the model's or table's ends."""
    days = np.concatenate([starts, stops - 1])
    days = days[~np.isnan(days)]
    low, high = (days.min(), days.max() + 1) if len(days) else (0.0, 1.0)
    if timeline is not None:
        low, high = timeline.starts[0], timeline.stops[-1]
    return np.where(np.isnan(windows), [[low], [high]], windows)


def _next(days: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Return the subject's next later one of the ``days``, or NaN."""
    known = np.append(np.sort(days[~np.isnan(days)]), np.inf)
    following = known[np.minimum(np.searchsorted(known, days, "right"), len(known) - 1)]
    return np.where(following - shift < _ROOM / 2, following, np.nan)


def _check_overlaps(starts: np.ndarray, stops: np.ndarray, rows: np.ndarray) -> None:
    begun = np.searchsorted(np.sort(starts), starts, "right")
    at_once = begun - np.searchsorted(np.sort(stops), starts, "right")
    if at_once.max(initial=0) > MOST_AT_ONCE:
        raise DataError(
            f"the subject of row {rows[at_once.argmax()] + 1} has {at_once.max():,} addresses at "
            f"once, and the limit is {MOST_AT_ONCE}; check that SUBJECT_FIELD tells people apart. "
            "If that value stands for an unknown subject, list it in MISSING_CODES."
        )


def _shared(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cut where any stay starts or stops. Return each piece's stay, its ends, and its share."""
    cuts = np.unique(np.concatenate([starts, stops]))
    stay, piece = ranges(np.searchsorted(cuts, starts), np.searchsorted(cuts, stops))
    order = np.argsort(piece, kind="stable")
    stay, piece = stay[order], piece[order]
    return stay, cuts[piece], cuts[piece + 1], 1 / np.bincount(piece)[piece]
