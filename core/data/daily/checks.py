"""What must stop a pollutant's rows from being averaged, and what makes a mean doubtful."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ...runtime.errors import DataError
from ..pooling.guard import Finding, check_pool, sample_of
from ..pooling.rules import Cause, DailyPool
from ..values.codes import find_spikes
from ..values.directions import check_not_direction
from .records import DailyRecords, Series

_MOST_NONDETECTS = 0.5
"""With a larger share of non-detects, a mean is mostly that of the detection limits."""

SAMPLER_DAY = ["site_period", "date", "sampler"]
_MOST_NAMED = 5


def check_rows(series: Series, rows: pd.DataFrame, records: DailyRecords) -> None:
    """Refuse directions, and rows that are different things."""
    if rows.empty:
        return
    some = rows.iloc[sample_of(rows["site_period"].to_numpy())].sort_values(["site", "date"])
    values = some["value"].to_numpy()
    sites = some["site"].to_numpy()
    sample = some["row"].to_numpy()
    pooled = records.pooled()
    if series.field not in pooled:
        earlier = np.flatnonzero(sites[1:] == sites[:-1])
        check_not_direction(series.name, values, lambda: np.array([earlier, earlier + 1]))
    occasion = [*SAMPLER_DAY, some["minute"].fillna(-1), *(c[sample] for c in pooled.values())]
    groups = some.groupby(occasion).ngroup().to_numpy()
    if factors := records.factors(series.field):
        dates = some["date"].to_numpy().astype("datetime64[D]")
        pool = DailyPool(series.name, values, groups, sites, dates)
        check_pool(pool, factors, rows["row"].to_numpy(), sample, _remedy)
    if np.mean(np.bincount(groups)[groups] > 1) > 0.5:
        _refuse_repeats(records)


def _remedy(finding: Finding) -> str:
    name = finding.factor.name
    return {
        Cause.UNITS: "convert the values to one unit",
        Cause.FLAGS: f"set FLAG_FIELD to '{name}' and list the good flags in VALID_FLAGS",
        Cause.THINGS: f"set POLLUTANT_FIELD to '{name}' or add it to SITE_FIELDS, or keep one of "
        "its values with FLAG_FIELD and VALID_FLAGS",
    }[finding.cause]


def _refuse_repeats(records: DailyRecords) -> None:
    """Most rows repeat a site and date. That is usual, unless a field was left out."""
    layout = records.layout
    if not layout.sites:
        raise DataError(
            f"most dates of field '{layout.date}' have several rows, so each field of values "
            "cannot be one site; set SITE_FIELDS to the field that names a row's site."
        )
    if records.row_days > 360:
        raise DataError(
            f"field '{layout.date}' holds years, and a site has several rows in each; set "
            "MONTH_FIELD or DAY_FIELD to the field that says when in the year."
        )


def nondetect_doubts(name: str, rows: pd.DataFrame) -> dict[int, str]:
    """Name the site-periods whose mean rests on detection limits."""
    if not rows["nondetect"].any():
        return {}
    reported = rows[rows["nondetect"] | rows["value"].notna()]
    shares = reported.groupby("site_period")["nondetect"].mean()
    return {
        i: f"{share:.0%} of {name} is below a detection limit"
        for i, share in shares[shares > _MOST_NONDETECTS].items()
    }


def spike_doubts(name: str, rows: pd.DataFrame) -> tuple[dict[int, str], list[str]]:
    """Name the site-periods that hold a spike. Also return a note that lists the spikes."""
    if rows.empty:
        return {}, []
    # A spike stands out both at its own site and among all sites.
    middle, high = np.quantile(rows["value"], [0.5, 0.95])
    suspects = rows.loc[rows["value"] - middle > 4 * (high - middle), "site_period"]
    suspected = rows[rows["site_period"].isin(suspects)].set_index("row")
    doubts = {}
    spikes = []
    for i, own in suspected.groupby("site_period")["value"]:
        found = own[find_spikes(own.to_numpy()) & (own > middle)]
        if len(found):
            spikes += [f"{value:g} in row {row + 1}" for row, value in found.items()]
            doubts[i] = f"{name} includes a spike of {found.max():g}, in row {found.idxmax() + 1}"
    if not spikes:
        return {}, []
    named = ", ".join(spikes[:_MOST_NAMED])
    if len(spikes) > _MOST_NAMED:
        named += f" and {len(spikes) - _MOST_NAMED} more"
    return doubts, [f"Kept values of '{name}' that are far from their site's others: {named}."]
