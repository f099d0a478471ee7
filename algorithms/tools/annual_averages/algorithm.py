"""The ``annualaverages`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run


class AnnualAverages(Algorithm):
    NAME = "annualaverages"
    TITLE = "Annual averages from daily data"
    GROUP = "prepare"
    TAGS = ("epa", "aqs", "airdata", "mean", "completeness", "monitors", "time series")
    PERSONAL = ("TARGETS",)  # Its INPUT holds monitors.
    HELP = (
        "Turns hourly, daily or monthly values into a point per site and year, quarter or month, "
        "with a field per pollutant.",
        "The table can have a field per pollutant, a field per site, or one field of values and "
        "one that names the pollutant. A day counts once, however many rows it has, and the "
        "months weigh alike, however many days they have. A mean counts only with enough samples "
        "in every quarter and no long gap.",
        "EPA's daily files work as downloaded: choose State Code, County Code and Site Num as "
        "the site, Date Local, Arithmetic Mean, and Parameter Name as the pollutant. Exceptional "
        "events are included, a 24-hour value goes before an hourly summary, days with under 75% "
        "of their hours are left out, and the samplers at a site are averaged.",
    )

    def declare(self, add: Declare) -> None:
        add.source("INPUT", "Daily measurements", "A table or points.", [compat.TABLES])
        help_ = "The field or fields that name a site. If empty, each field of values is a site."
        add.field("SITE_FIELDS", "Site", help_, many=True, optional=True)
        help_ = "Dates or text, with or without the time of day, or months such as 2020-03."
        add.field("DATE_FIELD", "Date", help_)
        help_ = "A field per pollutant or per site, or one for a long table."
        add.field("VALUE_FIELDS", "Values", help_, many=True)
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
        help_ = "If the month has a field of its own. The date field then holds the year."
        more.field("MONTH_FIELD", "Month", help_, optional=True)
        help_ = "The day of that month or, without a month, of the year."
        more.field("DAY_FIELD", "Day", help_, optional=True)
        help_ = (
            "'months' averages each month first, so that a season with more samples has no more "
            "weight. 'none' is the plain mean of the days."
        )
        more.choice("WEIGHTING", "Weighting", help_, ("months", "none"))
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
        help_ = (
            "For a mean to count. If empty, three quarters of those that the site's interval of "
            "sampling gives, and at most 10. A month needs a third as many."
        )
        more.integer("MIN_PER_QUARTER", "Fewest days in each quarter", help_)
        help_ = "If empty, 45 days, or two and a half intervals of sampling if that is more."
        more.integer("MAX_GAP", "Longest gap in days", help_, least=1)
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
        from ....core.data.daily.annual import annual_means, why_no_mean
        from ....core.data.daily.completeness import Rule
        from ....core.data.daily.records import DailyRecords
        from ....core.data.values.times import DateStyle
        from .fields import check_size, layout_of
        from .layers import write_averages, write_completeness
        from .site_locations import site_locator

        source = run.inputs.source("INPUT")
        layout = layout_of(run, source)
        check_size(source, layout)
        locator = site_locator(run, source, layout.sites)
        with source.blame():
            free = [name for name in source.fields.names() if name not in locator.fields]
            layout = layout.completed(source.first_rows(free).cells)
            records = DailyRecords(layout, run.value_rules(), source.column)
            wanted = [*layout.labels, *layout.values]
            lenient = {*layout.others, *layout.extras.values()}
            for cells in locator.read(wanted, run.task.part(0, 0.8), lenient):
                records.add(cells)
            style = DateStyle(run.choice("DATE_ORDER"), source.opened.day_zero)
            records.finish(style, run.optional_integer("YEAR"))
            annual = annual_means(
                records,
                period=run.choice("PERIOD"),
                weighting=run.choice("WEIGHTING"),
                rule=Rule(run.optional_integer("MIN_PER_QUARTER"), run.optional_integer("MAX_GAP")),
                min_hours=run.integer("MIN_HOURS"),
                task=run.task,
            )
            names = [records.site_names[site] for site in annual.sites]
            places = locator.places(annual, names)
        run.note(annual.notes)
        if warning := why_no_mean(annual):
            run.feedback.pushWarning(warning)
        write_averages(run, source, annual, names, places)
        write_completeness(run, source, annual, names)
        return {}
