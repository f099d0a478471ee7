"""The ``annualaverages`` algorithm."""

from __future__ import annotations

from typing import Any

from ....core.runtime.errors import InputError
from ... import compat
from ...framework import Algorithm, Declare, Run


class AnnualAverages(Algorithm):
    NAME = "annualaverages"
    TITLE = "Annual averages from daily data"
    GROUP = "prepare"
    TAGS = ("epa", "aqs", "airdata", "mean", "completeness", "monitors", "time series")
    HELP = (
        "Turns daily or hourly values into a point per site and year, quarter or month, with a "
        "field per pollutant.",
        "The table can be wide, with a field per pollutant, or long, with one field of values "
        "and one that names the pollutant. A mean counts only with enough days in every quarter "
        "and no long gap. A day counts once, however many rows it has.",
        "EPA's daily files work as downloaded: choose State Code, County Code and Site Num as "
        "the site, Date Local, Arithmetic Mean, and Parameter Name as the pollutant. Exceptional "
        "events are included, a 24-hour value goes before an hourly summary, days with under 75% "
        "of their hours are left out, and the samplers at a site are averaged.",
    )

    def declare(self, add: Declare) -> None:
        add.source("INPUT", "Daily measurements", "A table or points.", [compat.TABLES])
        add.field("SITE_FIELDS", "Site", "The field or fields that name a site.", many=True)
        add.field("DATE_FIELD", "Date", "Dates or text, with or without the time of day.")
        add.field(
            "VALUE_FIELDS", "Values", "A field per pollutant, or one for a long table.", many=True
        )
        help_ = "For a long table: the field that names the pollutant."
        add.field("POLLUTANT_FIELD", "Pollutant", help_, optional=True)
        help_ = "Quarters and months add a field 'period', such as 2020-Q1, for a fit's TIME_FIELD."
        add.choice("PERIOD", "Period", help_, ("year", "quarter", "month"))
        add.integer("YEAR", "Year", "If empty, every year gets its own rows.", least=1)
        help_ = (
            "If the measurements have no coordinates: points or a table with the same site fields. "
            "Its other fields, such as covariates, are copied."
        )
        add.source("SITES", "Table of sites", help_, [compat.TABLES], optional=True)
        more = add.advanced
        help_ = "The site fields as that table names them, if it has other names."
        more.field(
            "SITE_KEYS", "Site in the table of sites", help_, of="SITES", many=True, optional=True
        )
        more.coordinates()
        help_ = "Only rows whose flag is among the valid ones are used."
        more.field("FLAG_FIELD", "Quality flag", help_, optional=True)
        help_ = "Separated by semicolons, such as 1;2;3. The word 'empty' stands for no flag."
        more.text("VALID_FLAGS", "Valid flags", help_)
        more.integer("MIN_HOURS", "Fewest hours in a day", "For a day of hourly rows to count.", 18)
        more.integer(
            "MIN_PER_QUARTER",
            "Fewest days in each quarter",
            "For a mean to count. A month needs a third as many.",
            10,
        )
        more.integer("MAX_GAP", "Longest gap in days", "Between two measurements.", 45, least=1)
        more.date_order()
        help_ = "Mixed units stop the run. If empty, a field of units is found by itself."
        more.field("UNITS_FIELD", "Units", help_, optional=True)
        more.pool_fields()
        more.value_rules()
        help_ = "A row per site and period. A mean that fails the rule is NULL."
        add.sink("OUTPUT", "Annual averages", help_, compat.POINTS)
        help_ = "A row per site, period and pollutant: its days, its longest gap and why it failed."
        add.sink("COMPLETENESS", "Completeness", help_, compat.TABLES, default=False)

    def execute(self, run: Run) -> dict[str, Any]:
        from ....core.data.daily.annual import annual_means
        from ....core.data.daily.layout import Layout
        from ....core.data.daily.records import MOST_ROWS, DailyRecords
        from .layers import write_averages, write_completeness
        from .site_locations import site_locator

        source = run.inputs.source("INPUT")
        if source.rough_count > MOST_ROWS:
            raise InputError(
                f"Layer '{source.name}' has {source.rough_count:,} rows and the limit is "
                f"{MOST_ROWS:,}; run it a year at a time."
            )
        sites, (date,), values, pooled = (
            run.fields(name, source)
            for name in ("SITE_FIELDS", "DATE_FIELD", "VALUE_FIELDS", "POOL_FIELDS")
        )
        pollutant, units, flag = (
            next(iter(run.fields(name, source)), None)
            for name in ("POLLUTANT_FIELD", "UNITS_FIELD", "FLAG_FIELD")
        )
        layout = Layout(
            sites, date, values, pollutant, units, flag, run.texts("VALID_FLAGS"), pooled
        )
        locator = site_locator(run, source, sites)
        with source.blame():
            free = [name for name in source.fields.names() if name not in locator.fields]
            layout = layout.completed(source.first_rows(free).cells)
            records = DailyRecords(layout, run.value_rules(), source.column)
            lenient = {*layout.others, *layout.extras.values()}
            for cells in locator.read([*layout.labels, *values], run.task.part(0, 0.8), lenient):
                records.add(cells)
            records.finish(
                run.choice("DATE_ORDER"), run.optional_integer("YEAR"), source.opened.day_zero
            )
            annual = annual_means(
                records,
                period=run.choice("PERIOD"),
                min_per_quarter=run.integer("MIN_PER_QUARTER"),
                max_gap=run.integer("MAX_GAP"),
                min_hours=run.integer("MIN_HOURS"),
                task=run.task,
            )
            names = [records.site_names[site] for site in annual.sites]
            places = locator.places(annual, names)
        run.note(annual.notes)
        write_averages(run, source, annual, names, places)
        write_completeness(run, source, annual, names)
        return {}
