"""The ``annualaverages`` algorithm."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...framework import Algorithm, Declare, Run


class AnnualAverages(Algorithm):
    NAME = "annualaverages"
    TITLE = "Annual averages from daily data"
    GROUP = "prepare"
    TAGS = (
        "epa",
        "aqs",
        "airdata",
        "mean",
        "completeness",
        "monitors",
        "time series",
        "air quality",
        "air pollution",
        "hourly",
        "daily",
        "monthly",
        "aggregate",
        "pm2.5",
        "ozone",
    )
    PERSONAL = ("TARGETS",)  # Its INPUT holds monitors.
    HELP = (
        "Averages hourly, daily or monthly values by site, for each year, quarter or month.",
        "The result has a point per site and period, with a field per pollutant. Your table can "
        "have a field per pollutant, or a field per site. It can also be a long table, with one "
        "field of values and one that names the pollutant. Each day counts once and each month "
        "counts equally. A mean is NULL if a quarter has too few samples, or if there is a long "
        "gap.",
        "EPA's daily files work as downloaded. Choose State Code, County Code and Site Num as "
        "the site, Date Local as the date, Arithmetic Mean as the values, and Parameter Name as "
        "the pollutant. Exceptional events are included, and a 24-hour value is preferred to an "
        "hourly summary. Days with under 75% of their hours are left out, and a site's samplers "
        "are averaged.",
    )

    def declare(self, add: Declare) -> None:
        add.source("INPUT", "Daily measurements", "A table or points.", [compat.TABLES])
        help_ = "The field or fields that name a site. If empty, each field of values is a site."
        add.field("SITE_FIELDS", "Site", help_, many=True, optional=True)
        help_ = "Dates or text, with or without the time of day, or months such as 2020-03."
        add.field("DATE_FIELD", "Date", help_)
        help_ = (
            "The fields that hold measurements: one per pollutant, one per site, or a single one "
            "in a long table."
        )
        add.field("VALUE_FIELDS", "Values", help_, many=True)
        help_ = "For a long table: the field that names the pollutant."
        add.field("POLLUTANT_FIELD", "Pollutant", help_, optional=True)
        help_ = (
            "What to average over. Quarters and months add a field 'period', such as 2020-Q1, "
            "which you can use as the time field when you fit a model."
        )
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
        help_ = (
            "If the day has a field of its own. Without a month field, it is the day of the year."
        )
        more.field("DAY_FIELD", "Day", help_, optional=True)
        help_ = (
            "'months' averages each month first, so that a heavily sampled season does not "
            "dominate. 'none' is the plain mean of the days."
        )
        more.choice("WEIGHTING", "Weighting", help_, ("months", "none"))
        help_ = (
            "The fields that name a site in the table of sites, if they are named differently "
            "there."
        )
        more.field(
            "SITE_KEYS", "Site in the table of sites", help_, of="SITES", many=True, optional=True
        )
        more.coordinates()
        help_ = "Only rows whose flag is among the valid ones are used."
        more.field("FLAG_FIELD", "Quality flag", help_, optional=True)
        help_ = "Separated by semicolons, such as 1;2;3. The word 'empty' stands for no flag."
        more.text("VALID_FLAGS", "Valid flags", help_)
        more.integer(
            "MIN_HOURS",
            "Fewest hours in a day",
            "With hourly rows, a day that has fewer hours is left out.",
            18,
        )
        help_ = (
            "With fewer, the mean is NULL. If empty, a site needs three quarters of its "
            "scheduled samples, but never more than 10. A monthly mean needs a third as many."
        )
        more.integer("MIN_PER_QUARTER", "Fewest days in each quarter", help_)
        help_ = (
            "With a longer gap, the mean is NULL. If empty, it is 45 days, or 2.5 times the "
            "site's usual time between samples if that is longer."
        )
        more.integer("MAX_GAP", "Longest gap in days", help_, least=1)
        more.date_order()
        help_ = (
            "The field that names each row's units, so that mixed units stop the run. If empty, "
            "Mixatlas looks for such a field."
        )
        more.field("UNITS_FIELD", "Units", help_, optional=True)
        more.pool_fields()
        more.value_rules()
        help_ = "A row per site and period. A mean with too few days or too long a gap is NULL."
        add.sink("OUTPUT", "Annual averages", help_, compat.POINTS)
        help_ = (
            "A row per site, period and pollutant: the days measured, the longest gap, and the "
            "reason if the mean is NULL."
        )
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
