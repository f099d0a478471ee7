"""Read whose each address is, and from when to when."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime.errors import InputError, blame, counted
from .histories import NO_WINDOW, Stays, find_stays, own_windows
from .timeline import Timeline
from .values.coded import Coded
from .values.rules import ValueRules
from .values.subjects import subject_numbers
from .values.times import DateStyle, read_spans


def check_history_fields(fields: Sequence[str], coordinates: Collection[str]) -> None:
    """Check SUBJECT_FIELD, START_FIELD and END_FIELD against each other."""
    if len(set(fields)) < 3 or set(fields) & set(coordinates):
        raise InputError(
            "SUBJECT_FIELD, START_FIELD and END_FIELD must be three different fields, and none a "
            "coordinate."
        )


def follow_up_window(texts: Sequence[str], style: DateStyle) -> tuple[float, float]:
    """Return the first day of FROM and the day after TO; NaN for one whose text is empty."""
    texts = [text.strip() for text in texts]
    with blame("FROM or TO"):
        days = np.diag(style.settled("FROM and TO", texts).spans(texts))
    for name, text, day in zip(("FROM", "TO"), texts, days):
        if text and np.isnan(day):
            raise InputError(f"{name} is '{text}'; write a year, or a date such as 2020-12-31.")
    if days[1] <= days[0]:
        raise InputError("TO is before FROM; swap them.")
    return float(days[0]), float(days[1])


def read_stays(
    cells: Mapping[str, Coded],
    fields: Sequence[str],
    window_fields: list[str | None],
    window: tuple[float, float],
    placed: np.ndarray,
    timeline: Timeline | None,
    rules: ValueRules,
    style: DateStyle,
) -> tuple[list[Any], Stays, list[str]]:
    """Return the subjects' names, their stays, and a note. ``None`` names all rows without one.

    :param fields: SUBJECT_FIELD, START_FIELD and END_FIELD.
    :param window_fields: FROM_FIELD and TO_FIELD, with ``None`` for one that is not given.
    :param window: From :func:`follow_up_window`.
    :param placed: Marks the rows that have a location.
    """
    subject, start, end = fields
    names, subjects = subject_numbers(cells[subject], rules)
    nameless = np.array([name is None for name in names])

    # One field may show the order of day and month for all.
    dated = [start, end, *filter(None, window_fields)]
    dates = [cell for field in dated for cell in cells[field].distinct]
    style = style.settled("' or '".join(dated), dates)
    starts = read_spans(start, cells[start], style, end=False)
    ends = read_spans(end, cells[end], style, end=True)

    of_rows = np.full((2, len(placed)), np.nan)
    for side, field in enumerate(window_fields):
        if field:
            of_rows[side] = read_spans(field, cells[field], style, end=bool(side))[side]
    of_rows[:, nameless[subjects]] = np.nan
    windows, unknown = own_windows(subjects, of_rows, window_fields, window)

    stays = find_stays(subjects, starts[0], ends, windows, timeline, nameless)
    stays = replace(stays, doubts={NO_WINDOW: unknown & ~nameless, **stays.doubts})
    blank = ~placed & np.isnan(starts[0]) & np.isnan(ends[0])
    if nameless.any() and len(names) > 1 and blank[nameless[subjects]].all():
        # Empty lines are nobody's addresses, so no row of the output stands for them.
        stays = stays.without(names.index(None))
        names.remove(None)
    people = counted(int((~nameless).sum()), "subject")
    return names, stays, [f"Read {counted(len(placed), 'address row')} of {people}."]
