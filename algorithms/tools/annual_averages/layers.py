"""The two outputs of ``annualaverages``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from qgis.core import QgsGeometry, QgsPointXY

from ....core.data.daily.annual import PERIOD_MONTHS, Annual
from ....core.data.daily.keys import SiteName
from ....core.data.doubts import reasons
from ....core.data.names import unique_name
from ....core.data.values.times import period_label
from ....core.models.protocol import Output
from ....core.runtime.task import slices
from ... import compat
from ...framework import Run
from ...io.layers.source import Source
from ...io.outputs.layout import Column, column_like
from ...io.outputs.sink import RELIABILITY
from ...styles.layers import prediction_style
from .fields import SITE
from .site_locations import SiteLocations

_MOST_NAMED = 4


def _period_columns(period: str) -> list[Column]:
    parts = [Column(period, period.capitalize(), int), Column("period", "Period", str)]
    return [Column("year", "Year", int), *parts * (period != "year")]


def _period_cells(annual: Annual, i: int) -> list[Any]:
    month, length = int(annual.months[i]), PERIOD_MONTHS[annual.period]
    parts = [month % 12 // length + 1, period_label(month, length)]
    return [1970 + month // 12, *parts * (annual.period != "year")]


def _site_columns(run: Run, source: Source, taken: list[str]) -> list[Column]:
    if fields := run.fields("SITE_FIELDS", source):
        return [column_like(source, field, taken) for field in fields]
    taken.append(unique_name(SITE, taken))
    return [Column(taken[-1], "Site", str)]


def _site_cells(columns: Sequence[Column], name: SiteName) -> list[Any]:
    return [
        part if column.kind is str or part is None else float(part)
        for column, part in zip(columns, name)
    ]


def write_averages(
    run: Run, source: Source, annual: Annual, names: Sequence[SiteName], places: SiteLocations
) -> None:
    if not run.outputs.wanted("OUTPUT"):
        return
    when = _period_columns(annual.period)
    taken = ["fid", "geom", *(column.name for column in (*when, *RELIABILITY))]
    means = []
    for pollutant in annual.pollutants:
        # A semicolon would split the name in two in the next algorithm's list of fields.
        taken.append(unique_name(pollutant.name.replace(";", ","), taken))
        renamed = "" if taken[-1] == pollutant.name else f" of {pollutant.name}"
        unit = f" ({pollutant.unit})" if pollutant.unit else ""
        kind = "Annual" if annual.period == "year" else f"{annual.period.capitalize()}ly"
        means.append(Column(taken[-1], f"{kind} mean{renamed}{unit}"))
    sites = _site_columns(run, source, taken)
    copied = [column_like(places.table, field, taken) for field in places.copied if places.table]

    values = np.column_stack([pollutant.mean for pollutant in annual.pollutants])
    geometries = None
    doubts = [_doubts(annual, i, row) for i, row in enumerate(np.isnan(values))]
    if places.xy is not None:
        lost = np.isnan(places.xy).any(axis=1)
        geometries = [
            None if gap else QgsGeometry.fromPointXY(QgsPointXY(*xy))
            for xy, gap in zip(places.xy.tolist(), lost)
        ]
        doubts = [
            "; ".join(filter(None, pair)) or None
            for pair in zip(reasons({"no location": lost}, len(lost)), doubts)
        ]
    rows = [
        [
            *_site_cells(sites, name),
            *_period_cells(annual, i),
            *values[i],
            *(c[i] for c in places.copied.values()),
            doubts[i] is None,
            doubts[i],
        ]
        for i, name in enumerate(names)
    ]
    kind = compat.WKB_NONE if geometries is None else compat.WKB_POINT
    with run.outputs.sink(
        "OUTPUT", [*sites, *when, *means, *copied, *RELIABILITY], wkb_type=kind, crs=places.crs
    ) as sink:
        sink.add(rows, geometries)
        shown = [
            Output(sink.stored_name(c.name), p.name, "value")
            for c, p in zip(means, annual.pollutants)
        ]
        sink.style = prediction_style(list(zip(shown, values.T)))


def _doubts(annual: Annual, i: int, gaps: np.ndarray) -> str | None:
    own = [pollutant.doubts[i] for pollutant in annual.pollutants if i in pollutant.doubts]
    more = [f"{len(own) - _MOST_NAMED} more doubts"] * (len(own) > _MOST_NAMED)
    return "; ".join(filter(None, [_incomplete(annual, gaps), *own[:_MOST_NAMED], *more])) or None


def _incomplete(annual: Annual, gaps: np.ndarray) -> str | None:
    names = [pollutant.name for pollutant, gap in zip(annual.pollutants, gaps) if gap]
    if len(names) > _MOST_NAMED:
        return f"too few days or too long a gap for {len(names)} of {len(gaps)} pollutants"
    return f"too few days or too long a gap for {', '.join(names)}" if names else None


def write_completeness(run: Run, source: Source, annual: Annual, names: Sequence[SiteName]) -> None:
    if not run.outputs.wanted("COMPLETENESS"):
        return
    columns = [
        *_period_columns(annual.period),
        Column("pollutant", "Pollutant", str),
        Column("days", "Days measured", int),
        Column("min_qtr", "Fewest days in a quarter", int),
        Column("max_gap", "Longest gap in days", int),
        *RELIABILITY,
    ]
    taken = ["fid", *(column.name for column in columns)]
    sites = _site_columns(run, source, taken)
    with run.outputs.sink("COMPLETENESS", [*sites, *columns]) as sink:
        for piece in slices(len(names), 500):
            run.task.check()
            rows = []
            for i in range(piece.start, piece.stop):
                where = [*_site_cells(sites, names[i]), *_period_cells(annual, i)]
                for pollutant in annual.pollutants:
                    found = pollutant.completeness
                    counts = [found.days[i], found.fewest_in_part[i], found.longest_gap[i]]
                    failure = found.failure(i)
                    rows.append([*where, pollutant.name, *counts, failure is None, failure])
            sink.add(rows)
