"""Means by site and year, quarter or month, with the completeness rule."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...runtime.errors import counted
from ...runtime.task import SILENT, Task
from ..pooling.factors import Factor
from ..pooling.guard import DailyPool, Finding, check_pool, sample_of
from ..values.codes import MOST_NONDETECTS, find_spikes
from ..values.directions import check_not_direction
from .hours import short_days
from .records import DailyRecords, Series

PERIOD_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_MOST_NAMED = 5
_SAMPLER_DAY = ["site_period", "date", "sampler"]


@dataclass(frozen=True)
class PollutantMeans:
    """Arrays over the sites' periods. ``mean`` is NaN where the rule fails.

    ``doubts`` has the reasons to doubt some of the means, by position.
    """

    name: str
    unit: str
    mean: np.ndarray
    days: np.ndarray
    fewest_in_quarter: np.ndarray
    longest_gap: np.ndarray
    doubts: dict[int, str]


@dataclass(frozen=True)
class Annual:
    """``site_periods`` gives each row of the table its place in ``sites`` and ``months``, or -1.

    A ``period`` starts in that month, counted from 1970.
    """

    sites: np.ndarray
    period: str
    months: np.ndarray
    site_periods: np.ndarray
    pollutants: list[PollutantMeans]
    fewest_days: int
    max_gap: int
    notes: list[str]

    def failure(self, pollutant: PollutantMeans, i: int) -> str | None:
        if not pollutant.days[i]:
            return "no measurements"
        causes = []
        if (fewest := pollutant.fewest_in_quarter[i]) < self.fewest_days:
            part = "month" if self.period == "month" else "quarter"
            causes.append(f"only {fewest} of the {self.fewest_days} days needed in a {part}")
        if (gap := pollutant.longest_gap[i]) > self.max_gap:
            causes.append(f"{gap:.0f} days between measurements, over the {self.max_gap} allowed")
        return "; ".join(causes) or None


def annual_means(
    records: DailyRecords,
    *,
    period: str = "year",
    min_per_quarter: int = 10,
    max_gap: int = 45,
    min_hours: int = 18,
    task: Task = SILENT,
) -> Annual:
    """Average each site's days by calendar period, each day once.

    A month needs a third of a quarter's days, rounded down.
    """
    table, length = records.table, PERIOD_MONTHS[period]
    fewest = max(min_per_quarter // 3, 1) if period == "month" else min_per_quarter
    table["month"] = table["month"] // length * length
    grouped = table[table["site"] >= 0].groupby(["site", "month"])
    table["site_period"] = grouped.ngroup().reindex(table.index, fill_value=-1)
    sites, months = (grouped.size().index.get_level_values(k).to_numpy() for k in ("site", "month"))
    pollutants, merged, short = [], 0, 0
    for series in records.series():
        task.check()
        rows = table.iloc[series.rows].assign(value=series.values, nondetect=series.nondetects)
        if rows["minute"].notna().any():
            dropped = short_days(rows, min_hours)
            short += len(rows.loc[dropped, _SAMPLER_DAY].drop_duplicates())
            rows = rows[~dropped]
        nondetects = _nondetect_shares(rows)
        rows = _preferred(rows.dropna(subset=["value"]))
        _check(series, rows, records.factors(series.field), records.pooled())
        if series.suspicion:
            raise series.suspicion
        doubts = _doubts(series.name, rows, nondetects, records.notes)
        pollutants.append(_average(series, rows, len(sites), length, fewest, max_gap, doubts))
        merged += len(rows) - int(pollutants[-1].days.sum())
    notes = list(records.notes)
    if short:
        notes.append(f"Left out {counted(short, 'day')} with values for under {min_hours} hours.")
    if merged:
        notes.append(f"{merged:,} rows repeat a site's day; each day counts once.")
    site_periods = table["site_period"].to_numpy()
    notes += _costs(pollutants, f"site-{period}s")
    return Annual(sites, period, months, site_periods, pollutants, fewest, max_gap, notes)


def _preferred(rows: pd.DataFrame) -> pd.DataFrame:
    if not rows["rank"].any():
        return rows
    return rows[rows["rank"] == rows.groupby(_SAMPLER_DAY)["rank"].transform("min")]


def _check(
    series: Series, rows: pd.DataFrame, factors: list[Factor], pooled: dict[str, np.ndarray]
) -> None:
    """Refuse directions, and rows that are different things."""
    if rows.empty:
        return
    some = rows.iloc[sample_of(rows["site_period"].to_numpy())].sort_values(["site", "date"])
    values, sites, sample = some["value"].to_numpy(), some["site"].to_numpy(), some.index.to_numpy()
    follows = np.flatnonzero(sites[1:] == sites[:-1])
    if series.field not in pooled:
        check_not_direction(series.name, values, lambda: np.array([follows, follows + 1]))
    if factors:
        keys = [*_SAMPLER_DAY, some["minute"].fillna(-1), *(c[sample] for c in pooled.values())]
        dates = some["date"].to_numpy().astype("datetime64[D]")
        pool = DailyPool(series.name, values, some.groupby(keys).ngroup().to_numpy(), sites, dates)
        check_pool(pool, factors, rows.index.to_numpy(), sample, _remedy)


def _remedy(finding: Finding) -> str:
    name = finding.factor.name
    return {
        "units": "convert the values to one unit",
        "flags": f"set FLAG_FIELD to '{name}' and list the good flags in VALID_FLAGS",
        "things": f"set POLLUTANT_FIELD to '{name}' or add it to SITE_FIELDS, or keep one of its "
        "values with FLAG_FIELD and VALID_FLAGS",
    }[finding.kind]


def _nondetect_shares(rows: pd.DataFrame) -> pd.Series:
    if not rows["nondetect"].any():
        return pd.Series([], dtype=float)
    reported = rows[rows["nondetect"] | rows["value"].notna()]
    return reported.groupby("site_period")["nondetect"].mean()


def _doubts(
    name: str, rows: pd.DataFrame, nondetects: pd.Series, notes: list[str]
) -> dict[int, str]:
    """Name the means that rest on detection limits or hold a spike, and note each spike."""
    doubts = {
        i: f"{share:.0%} of {name} is below a detection limit"
        for i, share in nondetects[nondetects > MOST_NONDETECTS].items()
    }
    if rows.empty:
        return doubts
    # A spike stands out both at its own site and among all sites.
    middle, high = np.quantile(rows["value"], [0.5, 0.95])
    suspects = rows.loc[rows["value"] - middle > 4 * (high - middle), "site_period"]
    spikes = []
    for i, own in rows[rows["site_period"].isin(suspects)].groupby("site_period")["value"]:
        if len(found := own[find_spikes(own.to_numpy()) & (own > middle)]):
            spikes += [f"{value:g} in row {row + 1}" for row, value in found.items()]
            doubts[i] = f"{name} includes a spike of {found.max():g}, in row {found.idxmax() + 1}"
    if spikes:
        more = f" and {len(spikes) - _MOST_NAMED} more" if len(spikes) > _MOST_NAMED else ""
        named = ", ".join(spikes[:_MOST_NAMED]) + more
        notes.append(f"Kept values of '{name}' that are far from their site's others: {named}.")
    return doubts


def _average(
    series: Series,
    rows: pd.DataFrame,
    count: int,
    length: int,
    fewest: int,
    gap: int,
    doubts: dict[int, str],
) -> PollutantMeans:
    days = rows.groupby(_SAMPLER_DAY)["value"].mean().groupby(["site_period", "date"]).mean()
    days = days.reset_index()
    months = days["date"].to_numpy().astype("datetime64[D]").astype("datetime64[M]").astype(int)
    days["gap"] = days.groupby("site_period")["date"].diff()
    periods = days.groupby("site_period").agg({"value": "mean", "gap": "max"}).reindex(range(count))
    quarters = np.zeros((count, max(length // 3, 1)), dtype=int)
    np.add.at(quarters, (days["site_period"].to_numpy(int), months % length // 3), 1)
    longest = periods["gap"].to_numpy(float)
    complete = (quarters.min(axis=1) >= fewest) & ~(longest > gap)
    mean = np.where(complete, periods["value"].to_numpy(float), np.nan)
    doubts = {i: reason for i, reason in doubts.items() if complete[i]}
    return PollutantMeans(
        series.name, series.unit, mean, quarters.sum(axis=1), quarters.min(axis=1), longest, doubts
    )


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
