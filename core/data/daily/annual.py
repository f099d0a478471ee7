"""Means by site and year, quarter or month."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...runtime.errors import DataError, counted
from ...runtime.task import SILENT, Task
from .checks import SAMPLER_DAY, check_rows, nondetect_doubts, spike_doubts
from .completeness import Completeness, Rule, judge
from .hours import short_days
from .records import DailyRecords, Series

PERIOD_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_MOST_NAMED = 5


@dataclass(frozen=True)
class PollutantMeans:
    """``mean`` has a value for each of the sites' periods, and NaN where that is incomplete.

    ``doubts`` has the reasons to doubt some of the means, by position.
    """

    name: str
    unit: str
    mean: np.ndarray
    completeness: Completeness
    doubts: dict[int, str]


@dataclass(frozen=True)
class Annual:
    """Each position in ``sites`` and ``months`` is a site's period.

    The period starts in that month, counted from 1970. ``site_periods`` gives each row of the
    table its position, or -1; where the sites are fields, it is that of the first site.
    """

    sites: np.ndarray
    period: str
    months: np.ndarray
    site_periods: np.ndarray
    pollutants: list[PollutantMeans]
    notes: list[str]


def annual_means(
    records: DailyRecords,
    *,
    period: str = "year",
    weighting: str = "months",
    rule: Rule = Rule(),  # noqa: B008 - it is frozen
    min_hours: int = 18,
    task: Task = SILENT,
) -> Annual:
    """Average each site's days by calendar period, each day once.

    With the ``weighting`` "months", each month's days are averaged first, so that a season with
    more samples has no more weight.
    """
    length = PERIOD_MONTHS[period]
    if records.row_days > 31 * length:
        raise DataError(
            f"each date of field '{records.layout.date}' stands for more than a {period}; choose a "
            "longer PERIOD, or set MONTH_FIELD."
        )
    site_periods, sites, months = _number_site_periods(records.table, length)
    per_column = len(sites)
    if not records.layout.sites:
        columns = len(records.layout.values)
        sites = np.repeat(np.arange(columns), per_column)
        months = np.tile(months, columns)
    table = records.table.assign(site_period=site_periods)

    pollutants = []
    notes = []
    short = repeated = 0
    for series in records.series():
        task.check()
        rows = _rows_of(series, table, per_column)
        if rows["minute"].notna().any():
            dropped = short_days(rows, min_hours)
            short += len(rows.loc[dropped, SAMPLER_DAY].drop_duplicates())
            rows = rows[~dropped]
        doubts = nondetect_doubts(series.name, rows)
        rows = _preferred(rows.dropna(subset=["value"]))
        check_rows(series, rows, records)
        if series.suspicion:
            raise series.suspicion
        spikes, note = spike_doubts(series.name, rows)
        notes += note

        days = _daily_means(rows)
        repeated += len(rows) - len(days)
        completeness = judge(days, len(sites), length, records.row_days, rule)
        passes = completeness.passes
        mean = np.where(passes, _period_means(days, len(sites), weighting), np.nan)
        doubts = {i: reason for i, reason in {**doubts, **spikes}.items() if passes[i]}
        pollutants.append(PollutantMeans(series.name, series.unit, mean, completeness, doubts))

    if short:
        notes.append(f"Left out {counted(short, 'day')} with values for under {min_hours} hours.")
    if repeated:
        notes.append(f"{repeated:,} rows repeat a site's day; each day counts once.")
    notes = [*records.notes, *notes, *_costs(pollutants, f"site-{period}s")]
    return Annual(sites, period, months, site_periods, pollutants, notes)


def _number_site_periods(
    table: pd.DataFrame, length: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's site-period or -1, and each site-period's site and first month."""
    used = table[table["site"] >= 0]
    grouped = used.groupby([used["site"], used["month"] // length * length])
    keys = grouped.size().index
    numbers = grouped.ngroup().reindex(table.index, fill_value=-1)
    return numbers.to_numpy(), keys.get_level_values(0).to_numpy(), keys.get_level_values(1).values


def _rows_of(series: Series, table: pd.DataFrame, per_column: int) -> pd.DataFrame:
    """Return a pollutant's values, each with its place and time, and its ``row`` of the table."""
    rows = table.iloc[series.rows].reset_index(drop=True)
    rows = rows.assign(row=series.rows, value=series.values, nondetect=series.nondetects)
    if series.columns is not None:
        rows["site"] = series.columns
        rows["site_period"] += series.columns * per_column
    return rows


def _preferred(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep the best of the rows with which EPA describes one sampler's day."""
    if not rows["rank"].any():
        return rows
    return rows[rows["rank"] == rows.groupby(SAMPLER_DAY)["rank"].transform("min")]


def _daily_means(rows: pd.DataFrame) -> pd.DataFrame:
    """Average each sampler's day, and then the samplers of a site."""
    by_sampler = rows.groupby(SAMPLER_DAY).agg(site=("site", "first"), value=("value", "mean"))
    by_day = by_sampler.groupby(["site_period", "date"]).agg({"site": "first", "value": "mean"})
    days = by_day.reset_index()
    dates = days["date"].to_numpy().astype("datetime64[D]")
    return days.assign(month=dates.astype("datetime64[M]").astype(int))


def _period_means(days: pd.DataFrame, count: int, weighting: str) -> np.ndarray:
    if weighting == "months":
        days = days.groupby(["site_period", "month"])["value"].mean().reset_index()
    return days.groupby("site_period")["value"].mean().reindex(range(count)).to_numpy(float)


def _costs(pollutants: list[PollutantMeans], noun: str) -> list[str]:
    """Name the pollutants that keep the most periods of sites from being complete."""
    failed = np.isnan([pollutant.mean for pollutant in pollutants])
    complete = int((~failed.any(axis=0)).sum())
    notes = [f"{complete:,} of {failed.shape[1]:,} {noun} have a mean of every pollutant."]
    # One that fails for all pollutants is no one pollutant's doing.
    lost = failed[:, ~failed.all(axis=0)].sum(axis=1)
    alone = failed[:, failed.sum(axis=0) == 1].sum(axis=1)
    for j in np.lexsort((-lost, -alone))[:_MOST_NAMED]:
        if lost[j]:
            notes.append(
                f"'{pollutants[j].name}' is incomplete at {lost[j]:,} {noun} that have other "
                f"means; without it, {alone[j]:,} more would be complete."
            )
    return notes


def why_no_mean(annual: Annual) -> str | None:
    """If every mean is missing, say why the best measured is, and what the user can do."""
    if not all(np.isnan(pollutant.mean).all() for pollutant in annual.pollutants):
        return None
    best = max((p.completeness for p in annual.pollutants), key=lambda c: c.days.max())
    cause = best.failure(int(np.argmax(best.days)))
    shorter = "choose a shorter PERIOD, " if annual.period != "month" else ""
    return (
        f"No site has a complete {annual.period}, so every mean is NULL. The best-measured site "
        f"has {cause}. To average what there is, {shorter}lower MIN_PER_QUARTER or raise MAX_GAP."
    )
