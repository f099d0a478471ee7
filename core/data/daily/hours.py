"""Tell hourly rows from daily ones, and find the days that have too few hours."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..names import has_words
from ..pooling.hints import names_period_or_depth
from ..values.coded import Coded
from ..values.dates import minutes_of
from ..values.rules import parse_cell

_FEWEST_TO_BE_HOURLY = 4
_HOUR = re.compile(r"\b(h|hh|hr|hour\w*|time|heure|hora|ora|stunde|uhrzeit|zeit|uur|час)\b|时|時")


def find_times(others: Mapping[str, Coded], days: np.ndarray) -> tuple[str, np.ndarray] | None:
    """Return a field that gives the rows of a day their times, and each row's minute of the day.

    ``days`` numbers each day of each site, sampler and pollutant.
    """
    for name in sorted(others, key=lambda name: not has_words(_HOUR, name)):
        if (minutes := _as_minutes(name, others[name])) is None:
            continue
        minutes = others[name].spread(minutes)
        most = pd.Series(minutes // 60).groupby(days).nunique().max()
        once_each = pd.DataFrame({"day": days, "minute": minutes}).duplicated().mean() < 0.05
        if most >= _FEWEST_TO_BE_HOURLY and (once_each or has_words(_HOUR, name)):
            return name, minutes
    return None


def _as_minutes(name: str, column: Coded) -> np.ndarray | None:
    if len(column.distinct) < _FEWEST_TO_BE_HOURLY:
        return None
    numbers = np.array([s.value if (s := parse_cell(c)) else -1 for c in column.distinct[:2000]])
    known = numbers[~np.isnan(numbers)]
    if len(known) and (known >= 0).all():
        hours = numbers / 100 if (known % 100 == 0).all() else numbers
        likely = has_words(_HOUR, name) or (len(known) == 24 and not names_period_or_depth(name))
        whole = len(numbers) == len(column.distinct) and (known % 1 == 0).all()
        return hours * 60 if likely and whole and np.nanmax(hours) <= 24 else None
    minutes = minutes_of(column.distinct)
    return minutes if np.isfinite(minutes).mean() > 0.9 else None


def short_days(rows: pd.DataFrame, fewest: int) -> np.ndarray:
    """Mark the rows of hourly series whose day has values for fewer hours than ``fewest``.

    A sampler's year is hourly if some day of it has rows at several hours. A value every three
    hours covers three. A row without a time stands for its whole day.
    """
    timed = rows.dropna(subset=["minute"]).assign(hour=lambda t: t["minute"] // 60)
    series, day = ["site_period", "sampler"], ["site_period", "sampler", "date"]
    hours = timed[[*day, "hour"]].drop_duplicates().sort_values([*day, "hour"])
    by_day = hours.groupby(day)["hour"]
    hourly = by_day.size().groupby(series).max() >= _FEWEST_TO_BE_HOURLY
    if not hourly.any():
        return np.zeros(len(rows), dtype=bool)
    steps = hours.assign(step=by_day.diff()).groupby(series)["step"].median().where(hourly)
    measured = timed["hour"].where(timed["value"].notna()).groupby([timed[key] for key in day])
    covered = measured.transform("nunique") * timed.join(steps, on=series)["step"]
    return (covered < fewest).reindex(rows.index, fill_value=False).to_numpy()
