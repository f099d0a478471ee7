"""The ``annualaverages`` algorithm."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingParameterCrs

from ..core.errors import InputError
from . import compat
from .base import Algorithm
from .parameters import CRS, INPUT, OUTPUT, Declare

if TYPE_CHECKING:
    from .run import Run

SITE_FIELDS = "SITE_FIELDS"
DATE_FIELD = "DATE_FIELD"
VALUE_FIELDS = "VALUE_FIELDS"
POLLUTANT_FIELD = "POLLUTANT_FIELD"
UNITS_FIELD = "UNITS_FIELD"
SITES = "SITES"
X_FIELD = "X_FIELD"
Y_FIELD = "Y_FIELD"
YEAR = "YEAR"
MIN_PER_QUARTER = "MIN_PER_QUARTER"
MAX_GAP = "MAX_GAP"
DATE_ORDER = "DATE_ORDER"
COMPLETENESS = "COMPLETENESS"


class AnnualAverages(Algorithm):
    NAME = "annualaverages"
    TITLE = "Annual averages from daily data"
    GROUP = "prepare"
    TAGS = ("epa", "aqs", "airdata", "mean", "completeness", "monitors", "time series")
    HELP = (
        "Turns daily measurements into one point per site and year, with a field per pollutant.",
        "The table can be wide, with a field per pollutant, or long, with one field of values "
        "and one that names the pollutant. A mean counts only with enough days in every quarter "
        "and no long gap. A day counts once, however many rows it has.",
        "EPA's daily files work as downloaded: choose State Code, County Code and Site Num as "
        "the site, Date Local, Arithmetic Mean, and Parameter Name as the pollutant. Exceptional "
        "events are included, a 24-hour value goes before an hourly summary, days with under 75% "
        "of their hours are left out, and the samplers at a site are averaged.",
    )

    def declare(self, add: Declare) -> None:
        add.source(INPUT, "Daily measurements", "A table or points.", [compat.TABLES])
        add.field(SITE_FIELDS, "Site", "The field or fields that name a site.", many=True)
        add.field(DATE_FIELD, "Date", "Dates or text. Any time of day is ignored.")
        add.field(
            VALUE_FIELDS, "Values", "A field per pollutant, or one for a long table.", many=True
        )
        help_ = "For a long table: the field that names the pollutant."
        add.field(POLLUTANT_FIELD, "Pollutant", help_, optional=True)
        add.integer(YEAR, "Year", "If empty, every year gets its own rows.", least=1)
        add.source(
            SITES,
            "Table of sites",
            "If the measurements have no coordinates: points or a table with the same site "
            "fields. Its other fields, such as covariates, are copied.",
            [compat.TABLES],
            optional=True,
        )
        more = add.advanced
        help_ = "If empty, the geometry is used, or else a field named like {}."
        more.field(X_FIELD, "X or longitude", help_.format("Longitude"), optional=True)
        more.field(Y_FIELD, "Y or latitude", help_.format("Latitude"), optional=True)
        help_ = "The CRS of the coordinate fields."
        more.parameter(QgsProcessingParameterCrs, CRS, "CRS", help_, defaultValue="EPSG:4326")
        more.integer(MIN_PER_QUARTER, "Fewest days in each quarter", "For a mean to count.", 10)
        more.integer(MAX_GAP, "Longest gap in days", "Between two measurements.", 45, least=1)
        more.choice(
            DATE_ORDER,
            "Order of day and month",
            "For dates such as 03/04/2020. 'auto' stops if no date in the field shows the order.",
            ("auto", "dmy", "mdy"),
        )
        help_ = "Mixed units stop the run. If empty, a field named like Units is used."
        more.field(UNITS_FIELD, "Units", help_, optional=True)
        more.value_rules()
        help_ = "A row per site and year. A mean that fails the rule is NULL."
        add.sink(OUTPUT, "Annual averages", help_, compat.POINTS)
        help_ = "A row per site, year and pollutant: its days, its longest gap and why it failed."
        add.sink(COMPLETENESS, "Completeness", help_, compat.TABLES, default=False)

    def execute(self, run: Run) -> dict[str, Any]:
        from ..core.daily.annual import annual_means
        from ..core.daily.records import MOST_ROWS, DailyRecords, Layout
        from .steps.annual_outputs import write_averages, write_completeness
        from .steps.site_locations import site_locator

        source = run.source(INPUT)
        if source.count > MOST_ROWS:
            raise InputError(
                f"Layer '{source.name}' has {source.count:,} rows and the limit is "
                f"{MOST_ROWS:,}; run it a year at a time."
            )
        sites, (date,), values, pollutant, units = (
            run.fields(name, source)
            for name in (SITE_FIELDS, DATE_FIELD, VALUE_FIELDS, POLLUTANT_FIELD, UNITS_FIELD)
        )
        locator = site_locator(run, source, sites)
        with source.blame():
            layout = Layout.of(
                source.fields.names(), sites, date, values, *pollutant or [""], *units
            )
            records = DailyRecords(layout, run.value_rules(), source.column)
            fields = [*layout.labels, *values, *locator.fields]
            for chunk in source.chunks(fields, run.task.part(0, 0.8), locate=locator.uses_geometry):
                records.add(chunk.cells)
                locator.add(chunk)
            records.finish(run.choice(DATE_ORDER), run.optional_integer(YEAR))
            annual = annual_means(
                records,
                min_per_quarter=run.integer(MIN_PER_QUARTER),
                max_gap=run.integer(MAX_GAP),
                task=run.task,
            )
            names = [records.site_names[site] for site in annual.sites]
            places = locator.places(annual, names)
        run.note(annual.notes)
        write_averages(run, source, annual, names, places)
        write_completeness(run, source, annual, names)
        return {}
