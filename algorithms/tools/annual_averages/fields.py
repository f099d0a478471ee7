"""Which fields of the table the parameters of ``annualaverages`` name."""

from __future__ import annotations

from ....core.data.daily.layout import Layout
from ....core.data.daily.records import MOST_ROWS
from ....core.runtime.errors import InputError
from ...framework import Run
from ...io.layers.source import Source

SITE = "site"
"""The field that names the sites in the outputs, where the table has a field for each."""


def layout_of(run: Run, source: Source) -> Layout:
    def optional(parameter: str) -> str | None:
        return next(iter(run.fields(parameter, source)), None)

    return Layout(
        sites=run.fields("SITE_FIELDS", source),
        date=run.fields("DATE_FIELD", source)[0],
        values=run.fields("VALUE_FIELDS", source),
        month=optional("MONTH_FIELD"),
        day=optional("DAY_FIELD"),
        pollutant=optional("POLLUTANT_FIELD"),
        units=optional("UNITS_FIELD"),
        flag=optional("FLAG_FIELD"),
        valid_flags=run.texts("VALID_FLAGS"),
        pooled=run.fields("POOL_FIELDS", source),
    )


def check_size(source: Source, layout: Layout) -> None:
    """A row with a field for each site counts as that many rows."""
    count = source.rough_count
    noun = "rows"
    if not layout.sites:
        count *= len(layout.values)
        noun = "values"
    if count > MOST_ROWS:
        raise InputError(
            f"Layer '{source.name}' has {count:,} {noun} and the limit is {MOST_ROWS:,}; run it a "
            "year at a time."
        )
