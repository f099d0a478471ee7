"""Whether a site was measured often enough, and evenly enough, for a period's mean to count."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...runtime.errors import counted

_DAYS_IN_QUARTER = 365.25 / 4
_DAYS_IN_MONTH = 31

_SHARE_NEEDED = 0.75
"""Of the samples that a site's schedule gives in a quarter, as the EU's and EPA's rules ask."""

_MOST_NEEDED = 10
_SHORTEST_GAP_ALLOWED = 45
"""These two are the rule of the MESA Air study, which suits daily to weekly samples."""

_INTERVALS_IN_GAP = 2.5
"""One sample may be missed, and the next come a little late."""


@dataclass(frozen=True)
class Rule:
    """The user's limits. One that is ``None`` follows each site's interval of sampling."""

    min_per_quarter: int | None = None
    max_gap: int | None = None


@dataclass(frozen=True)
class Completeness:
    """One pollutant's counts, and what they must be, as arrays over the sites' periods.

    A ``part`` is a quarter, or the month if that is the period. The one that is described has the
    fewest days, among those with too few if there are any.
    """

    part: str
    days: np.ndarray
    fewest_in_part: np.ndarray
    longest_gap: np.ndarray
    needed_in_part: np.ndarray
    allowed_gap: np.ndarray

    @property
    def passes(self) -> np.ndarray:
        enough = (self.days > 0) & (self.fewest_in_part >= self.needed_in_part)
        return enough & ~(self.longest_gap > self.allowed_gap)

    def failure(self, i: int) -> str | None:
        """Say why a site's period does not count, if it does not."""
        if not self.days[i]:
            return "no measurements"
        causes = []
        fewest, needed = self.fewest_in_part[i], self.needed_in_part[i]
        if fewest < needed:
            causes.append(f"only {fewest} of the {counted(needed, 'day')} needed in a {self.part}")
        gap, allowed = self.longest_gap[i], self.allowed_gap[i]
        if gap > allowed:
            causes.append(f"{gap:.0f} days between measurements, over the {allowed} allowed")
        return "; ".join(causes) or None


def judge(
    days: pd.DataFrame, count: int, period_months: int, row_days: int, rule: Rule
) -> Completeness:
    """Count the ``days`` with a value in each of ``count`` site-periods.

    ``days`` has their site, site_period, date and month, in order. A row of the table stands for
    ``row_days`` days.
    """
    periods = days["site_period"].to_numpy(int)
    parts = np.zeros((count, max(period_months // 3, 1)), dtype=int)
    part_of_day = (periods, days["month"].to_numpy(int) % period_months // 3)
    np.add.at(parts, part_of_day, 1)
    gaps = days.groupby("site_period")["date"].diff()
    longest = gaps.groupby(periods).max().reindex(range(count))

    interval = np.full(count, float(row_days))
    spacing = np.zeros(parts.shape)
    if row_days == 1:
        interval[periods] = _intervals(days)
        spacing[part_of_day] = _spacings(days)
    due = _DAYS_IN_QUARTER / np.maximum(interval[:, None], spacing)
    needed = np.clip(np.round(_SHARE_NEEDED * due), 1, _MOST_NEEDED)
    if row_days > 2 * _DAYS_IN_QUARTER:
        needed[:] = 0  # The one row of a year is dated in its first quarter.
    if rule.min_per_quarter is not None:
        needed[:] = rule.min_per_quarter
    if period_months == 1:
        needed = np.maximum(needed // 3, 1)
    allowed = np.maximum(_INTERVALS_IN_GAP * interval, _SHORTEST_GAP_ALLOWED)
    if rule.max_gap is not None:
        allowed[:] = rule.max_gap
    worst = (np.arange(count), np.lexsort((parts, parts >= needed))[:, 0])
    return Completeness(
        part="month" if period_months == 1 else "quarter",
        days=parts.sum(axis=1),
        fewest_in_part=parts[worst],
        longest_gap=longest.to_numpy(float),
        needed_in_part=needed[worst].astype(int),
        allowed_gap=allowed.astype(int),
    )


def _intervals(days: pd.DataFrame) -> np.ndarray:
    """Return, for each day, the median number of days between its site's samples in that year.

    Four samples from a site of a daily network are a failure, and no schedule. So an interval of
    over a month counts only as far as the table's other sites have it too.
    """
    gaps = days.groupby("site")["date"].diff()
    by_year = gaps.groupby([days["site"], days["month"] // 12])
    usual = by_year.median().median() if gaps.notna().any() else 1.0
    return by_year.transform("median").fillna(usual).clip(upper=max(usual, _DAYS_IN_MONTH))


def _spacings(days: pd.DataFrame) -> np.ndarray:
    """Return, for each day, the shortest time between its site's samples in that quarter, or 0.

    A season that is sampled less often has no two samples close together, as one with an outage
    has. It takes a sample in each month to show that.
    """
    quarters = [days["site"], days["month"] // 3]
    shortest = days.groupby(quarters)["date"].diff().groupby(quarters).transform("min")
    in_each_month = days.groupby(quarters)["month"].transform("nunique") == 3
    return shortest.where(in_each_month, 0).clip(upper=_DAYS_IN_MONTH)
