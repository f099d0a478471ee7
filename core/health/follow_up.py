"""Work out when each subject's follow-up ends, and refuse times that would bias an effect."""

from __future__ import annotations

import numpy as np
from scipy.stats import rankdata

from ..runtime.errors import DataError, counted
from .records import DAYS_IN_A_YEAR, Records, Spans, Subjects
from .round_off import merged_times

_DAYS = {"days": 1.0, "weeks": 7.0, "months": DAYS_IN_A_YEAR / 12, "years": DAYS_IN_A_YEAR}
_FEWEST, _SHORTER, _CORRELATED = 10, 0.8, 0.3
_BEYOND_CHANCE = 4.0  # Standard errors.


def event_times(values: np.ndarray, ends: np.ndarray, subjects: Subjects) -> np.ndarray:
    """Return when each subject's event was: infinite if there was none, and NaN if it is open.

    It ends the first row that has it, or the last if nobody's rows show a change.
    """
    cases = subjects.any(values == 1)
    changes = (cases & subjects.any(values == 0)).any()
    times = ends[subjects.first_of(values == 1) if changes else subjects.last]
    return np.where(cases, np.where(np.isinf(times), np.nan, times), np.inf)


def ends_look_like_events(records: Records) -> bool:
    """Cases that mostly end on one day, or never, were examined and not followed until an event."""
    if records.spans is None:
        return False
    times = event_times(records.endpoint.values, records.spans.ends[1], Subjects(records))
    cases, dated = (~np.isinf(times)).sum(), times[np.isfinite(times)]
    if not cases:
        return True
    commonest = np.unique(dated, return_counts=True)[1].max(initial=0)
    return bool(len(dated) > cases / 2 and commonest < max(0.9 * len(dated), 2))


def within_follow_up(
    records: Records, spans: Spans, subjects: Subjects
) -> tuple[Spans, np.ndarray, list[str]] | None:
    """Return the histories up to the end of follow-up, the events' times, and notes.

    ``None`` says that FOLLOW_UP is another time than that of the histories.
    """
    values = records.endpoint.values
    events = event_times(values, spans.ends[1], subjects)
    if records.follow_up is None:
        if np.isnan(events).any() and not np.isfinite(events).any():
            raise DataError(
                f"no row with an event in field '{records.endpoint.name}' has an end; put the "
                "event's date in END_FIELD."
            )
        return spans, events, []
    found = _exits(spans, records.follow_up.values[subjects.first, 0], subjects)
    if found is None:
        return None
    exits, reading = found
    if not spans.dated:
        # An exit is a start plus a duration, and may miss another row's time by round-off.
        merged = merged_times(np.vstack([spans.starts, exits[subjects.of_row], spans.ends]))
        spans = spans._replace(starts=merged[0], ends=merged[2:])
        exits = merged[1, subjects.first]
        events = event_times(values, spans.ends[1], subjects)
    ends, own = spans.ends.copy(), exits[subjects.of_row]
    cut = ends[1] > own
    cut[subjects.last] |= np.isnan(ends[1, subjects.last]) & np.isfinite(exits)
    ends[:, cut] = own[cut] - spans.dated, own[cut]
    events = np.where(np.isinf(events) | np.isnan(exits), events, exits)
    note = f"Took FOLLOW_UP as {reading}; no time after it counts."
    return spans._replace(ends=ends), events, [note]


def _exits(spans: Spans, times: np.ndarray, subjects: Subjects) -> tuple[np.ndarray, str] | None:
    """Find the reading of FOLLOW_UP by which most histories end with it, up to its rounding."""
    starts, ends = spans.starts[subjects.first], spans.ends[1][subjects.last]
    starts = np.where(np.isfinite(starts), starts, np.nan)
    readings = {f"{name} from the first start": (starts, unit) for name, unit in _DAYS.items()}
    if not spans.dated:
        readings = {
            "the time from the first start": (starts, 1.0),
            "the last end": (0 * starts, 1.0),
            "years from the first start": (starts, DAYS_IN_A_YEAR),
        }
    known = np.isfinite(starts + ends + times)
    rounding = next(
        (r for r in (1, 0.1, 0.01) if np.allclose(times[known] / r, np.round(times[known] / r))),
        0.01,
    )
    for reading, (origins, unit) in readings.items():
        exits = origins + times * unit
        agree = np.abs(exits - ends) <= rounding * unit + spans.dated
        # Histories of one length may as well lie before a follow-up that is as long.
        if agree.sum() > known.sum() / 2 and np.ptp(times[agree]) > 0:
            return np.where(agree, ends, np.round(exits) if spans.dated else exits), reading
    return None


def check_entry(records: Records) -> None:
    if records.entry is None or records.follow_up is None:
        return
    if early := int((records.follow_up.values < records.entry.values).sum()):
        raise DataError(
            f"field '{records.follow_up.names[0]}' is below '{records.entry.names[0]}' in "
            f"{counted(early, 'row')}. With a START_FIELD such as the age at entry, FOLLOW_UP "
            "must be the age at exit. If it is a duration, leave out START_FIELD."
        )


def check_windows(records: Records, subjects: Subjects) -> None:
    """A mean over histories that the event cuts short would turn a trend into an effect."""
    extent = 1.0 * np.bincount(subjects.of_row)
    if (spans := records.spans) is not None:
        first, last = spans.starts[subjects.first], spans.ends[1][subjects.last]
        low, high = np.where(np.isnan(spans.window), [-np.inf, np.inf], spans.window)
        last = np.where(np.isfinite(last), last, spans.starts[subjects.last])
        extent = np.clip(last, low, high) - np.clip(first, low, high)
    cases = 1.0 * subjects.any(records.endpoint.values == 1)
    times = None if records.follow_up is None else records.follow_up.values[subjects.first, 0]
    if shorter_for_cases(extent, cases) or (times is not None and _grow_together(extent, times)):
        raise DataError(
            f"the rows of a subject cover less time if the event in '{records.endpoint.name}' "
            "comes early, so any trend over time in their exposure would look like an effect. "
            "Give START_FIELD and END_FIELD, with the event's date as the last end, and leave "
            "out FOLLOW_UP and FAMILY. One field of years may be both start and end. Or keep "
            "only the rows from before follow-up."
        )


def shorter_for_cases(times: np.ndarray, cases: np.ndarray) -> bool:
    groups = [times[(cases == k) & np.isfinite(times) & (times >= 0)] for k in (1, 0)]
    if min(map(len, groups)) < _FEWEST:
        return False
    (short, long), error = map(np.mean, groups), np.sqrt(sum(g.var() / len(g) for g in groups))
    return bool(short < _SHORTER * long and long - short > _BEYOND_CHANCE * error)


def _grow_together(first: np.ndarray, second: np.ndarray) -> bool:
    pairs = np.array([first, second])[:, np.isfinite(first + second)]
    if pairs.shape[1] < _FEWEST or not np.ptp(pairs, axis=1).all():
        return False
    least = max(_CORRELATED, _BEYOND_CHANCE / np.sqrt(pairs.shape[1]))
    return bool(np.corrcoef(rankdata(pairs, axis=1))[0, 1] > least)
