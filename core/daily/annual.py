"""Annual means by site, with the completeness rule."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..task import SILENT, Task
from .records import DailyRecords, Series

_DAYS = 366
_MOST_NAMED = 5


@dataclass(frozen=True)
class PollutantYears:
    """Arrays over the site-years. ``mean`` is NaN where the rule fails."""

    name: str
    unit: str
    mean: np.ndarray
    days: np.ndarray
    fewest_in_quarter: np.ndarray
    longest_gap: np.ndarray


@dataclass(frozen=True)
class Annual:
    """``site_years`` gives each row of the table its place in ``sites`` and ``years``, or -1."""

    sites: np.ndarray
    years: np.ndarray
    site_years: np.ndarray
    pollutants: list[PollutantYears]
    min_per_quarter: int
    max_gap: int
    notes: list[str]

    def failure(self, pollutant: PollutantYears, i: int) -> str | None:
        if not pollutant.days[i]:
            return "no measurements"
        causes = []
        if (fewest := pollutant.fewest_in_quarter[i]) < self.min_per_quarter:
            causes.append(f"only {fewest} of the {self.min_per_quarter} days needed in a quarter")
        if (gap := pollutant.longest_gap[i]) > self.max_gap:
            causes.append(f"{gap:.0f} days between measurements, over the {self.max_gap} allowed")
        return "; ".join(causes) or None


def annual_means(
    records: DailyRecords, *, min_per_quarter: int = 10, max_gap: int = 45, task: Task = SILENT
) -> Annual:
    """Average each site's days by calendar year, each day once."""
    usable = np.flatnonzero(records.usable)
    years = records.dates[usable].astype("datetime64[Y]").astype(np.int64) + 1970
    keys, positions = np.unique(records.sites[usable] * 10_000 + years, return_inverse=True)
    site_years = np.full(len(records.usable), -1, dtype=np.int32)
    site_years[usable] = positions
    pollutants, merged = [], 0
    for series in records.series():
        task.check()
        pollutants.append(
            _average(series, records, site_years, len(keys), min_per_quarter, max_gap)
        )
        merged += len(series.rows) - int(pollutants[-1].days.sum())
    notes = [f"{merged:,} rows repeat a site's day; each day counts once."] if merged else []
    if merged > sum(int(p.days.sum()) for p in pollutants) / 2 and not records.ranks.any():
        notes.append("If those rows are different pollutants, set POLLUTANT_FIELD and run again.")
    notes = [*records.notes, *notes, *_costs(pollutants)]
    return Annual(
        keys // 10_000, keys % 10_000, site_years, pollutants, min_per_quarter, max_gap, notes
    )


def _average(
    series: Series, records: DailyRecords, site_years: np.ndarray, count: int, fewest: int, gap: int
) -> PollutantYears:
    rows = series.rows
    dates = records.dates[rows]
    days = site_years[rows].astype(np.int64) * _DAYS + (
        dates - dates.astype("datetime64[Y]")
    ).astype(int)
    samplers = int(records.samplers.max()) + 1
    _, first, of_sampler = np.unique(
        days * samplers + records.samplers[rows], return_index=True, return_inverse=True
    )
    best = np.full(len(first), np.iinfo(np.int8).max, dtype=np.int8)
    np.minimum.at(best, of_sampler, records.ranks[rows])
    chosen = records.ranks[rows] == best[of_sampler]
    by_sampler = _means(of_sampler[chosen], series.values[chosen], len(first))
    distinct, one, of_day = np.unique(days[first], return_index=True, return_inverse=True)
    by_day = _means(of_day, by_sampler, len(distinct))

    owner = distinct // _DAYS
    quarter = dates[first][one].astype("datetime64[M]").astype(int) % 12 // 3
    quarters = np.bincount(owner * 4 + quarter, minlength=4 * count).reshape(count, 4)
    longest = np.full(count, np.nan)
    same = owner[1:] == owner[:-1]
    np.fmax.at(longest, owner[1:][same], np.diff(distinct)[same].astype(float))
    complete = (quarters.min(axis=1) >= fewest) & ~(longest > gap)
    mean = np.where(complete, _means(owner, by_day, count), np.nan)
    return PollutantYears(
        series.name, series.unit, mean, quarters.sum(axis=1), quarters.min(axis=1), longest
    )


def _means(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    sizes = np.bincount(groups, minlength=count)
    return np.bincount(groups, values, count) / np.where(sizes, sizes, np.nan)


def _costs(pollutants: list[PollutantYears]) -> list[str]:
    """Name the pollutants that keep the most site-years from being complete."""
    failed = np.isnan([pollutant.mean for pollutant in pollutants])
    complete = int((~failed.any(axis=0)).sum())
    notes = [f"{complete:,} of {failed.shape[1]:,} site-years have a mean of every pollutant."]
    # A site-year that fails for all pollutants is no one pollutant's doing.
    lost = failed[:, ~failed.all(axis=0)].sum(axis=1)
    alone = failed[:, failed.sum(axis=0) == 1].sum(axis=1)
    for j in np.lexsort((-lost, -alone))[:_MOST_NAMED]:
        if lost[j]:
            notes.append(
                f"'{pollutants[j].name}' is incomplete at {lost[j]:,} site-years that have other "
                f"means; without it, {alone[j]:,} more would be complete."
            )
    return notes
