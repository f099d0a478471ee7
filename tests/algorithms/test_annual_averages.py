import datetime

import numpy as np
import pandas as pd
import pytest
from datasets import shared
from qgis_support import make_layer, refusal, run

DAYS = [datetime.date(2020, 1, 1) + datetime.timedelta(n) for n in range(0, 366, 6)]
EPA = {
    "SITE_FIELDS": "State Code;County Code;Site Num",
    "DATE_FIELD": "Date Local",
    "VALUE_FIELDS": "Arithmetic Mean",
}
WIDE = {"SITE_FIELDS": "site", "DATE_FIELD": "date", "VALUE_FIELDS": "v", "OUTPUT": "memory:"}


def daily(days=DAYS, **columns):
    columns = {
        "site": ["007"] * len(days),
        "date": [str(day) for day in days],
        "v": [1.0] * len(days),
        **columns,
    }
    return make_layer([None] * len(days), columns, kind="None")


def test_csn_equals_the_reference_and_goes_straight_into_fitmixtures():
    reference = pd.read_csv(shared("reference/csn_annual_2005.csv"))
    outcome = run(
        "annualaverages",
        INPUT=shared("data/csn_daily/daily_long_2005.csv"),
        SITES=shared("data/csn_daily/sites.csv"),
        SITE_FIELDS="site_id",
        DATE_FIELD="date",
        VALUE_FIELDS="value",
        POLLUTANT_FIELD="pollutant",
        OUTPUT="memory:",
        COMPLETENESS="memory:",
    )
    expected = reference.pivot(index="site_id", columns="pollutant", values="mean")
    ours = pd.DataFrame(outcome.columns()).set_index("site_id")
    np.testing.assert_allclose(
        ours.loc[expected.index, expected.columns], expected, atol=1e-9, rtol=0
    )
    both = reference.merge(
        pd.DataFrame(outcome.columns("COMPLETENESS")), on=["site_id", "pollutant"]
    )
    np.testing.assert_array_equal(
        both[["days_x", "fewest_in_quarter", "longest_gap"]], both[["days_y", "min_qtr", "max_gap"]]
    )
    assert (both["mean"].isna() == both["reason"].notna()).all()
    fit = run(
        "fitmixtures",
        INPUT=outcome.layer(),
        FIELDS=";".join(expected),
        COVARIATES="pop_10km",
        SPARSITY="none",
    )
    assert fit["CV_R2"] > 0.1


@pytest.mark.parametrize("name", ["CT_RI_VT", "HI_events"])
def test_epa_files_work_as_downloaded(name):
    path = shared(f"data/epa_daily/daily_88101_2014_{name}.csv")
    rows = pd.read_csv(
        path, dtype=dict.fromkeys(EPA["SITE_FIELDS"].split(";"), str), keep_default_na=False
    )
    rows = rows[rows["Sample Duration"].str.startswith("24") & (rows["Event Type"] != "Excluded")]
    site = EPA["SITE_FIELDS"].split(";")
    expected = rows.groupby([*site, "Date Local"])["Arithmetic Mean"].mean().groupby(site).mean()
    outcome = run(
        "annualaverages", INPUT=path, **EPA, MIN_PER_QUARTER=0, MAX_GAP=366, OUTPUT="memory:"
    )
    ours = pd.DataFrame(outcome.columns()).set_index(site)["Arithmetic Mean"]
    np.testing.assert_allclose(ours[expected.index], expected, rtol=1e-12)
    assert outcome.layer().extent().xMaximum() < -70
    if name == "CT_RI_VT":
        assert "does not tell the sites apart" in refusal(
            "annualaverages", INPUT=path, **{**EPA, "SITE_FIELDS": "State Code"}
        )


@pytest.mark.parametrize(
    ("missing", "options", "reason"),
    [
        (range(0), {}, None),
        (range(1, 7), {}, None),
        (range(1, 13, 2), {"MIN_PER_QUARTER": 11}, "only 10 of the 11 days needed in a quarter"),
        (range(12, 19), {}, "48 days between measurements, over the 45 allowed"),
        (range(12, 19), {"MAX_GAP": 48}, None),
    ],
)
def test_the_completeness_rule_at_its_edges(missing, options, reason):
    layer = daily([day for i, day in enumerate(DAYS) if i not in missing])
    outcome = run("annualaverages", INPUT=layer, **WIDE, **options, COMPLETENESS="memory:")
    assert outcome.columns("COMPLETENESS")["reason"].tolist() == [reason]
    assert np.isnan(outcome.columns()["v"][0]) == (reason is not None)


def test_a_day_counts_once_and_years_stay_apart():
    days = [*DAYS, *[DAYS[0]] * 3, datetime.date(2021, 5, 5)]
    layer = daily(days, v=["1"] * 61 + ["5,0", "<10", "5", "9"])
    columns = run("annualaverages", INPUT=layer, **WIDE).columns()
    assert (columns["site"].tolist(), columns["year"].tolist()) == (["007"] * 2, [2020, 2021])
    np.testing.assert_allclose(columns["v"], [(60 + 4) / 61, np.nan])


def test_sodium_is_a_pollutant_and_the_log_names_the_costly_one():
    layer = daily([*DAYS, *DAYS[:9]], what=["Na"] * 61 + ["Se"] * 9)
    outcome = run("annualaverages", INPUT=layer, **WIDE, POLLUTANT_FIELD="what")
    assert outcome.columns()["Na"] == [1]
    assert (
        "'Se' is incomplete at 1 site-years that have other means; without it, 1 more"
        in outcome.log
    )


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"Units": ["ppb"] * 60 + ["ppm"]}, "different units ('ppb', 'ppm')"),
        ({"pollutant": ["a"] * 60 + ["b"]}, "set POLLUTANT_FIELD"),
        ({"v": [2.0] * 60 + [-999.0]}, "MISSING_CODES=-999"),
        ({"date": ["01/02/2020"] * 61}, "DATE_ORDER"),
    ],
)
def test_what_would_give_a_wrong_mean_stops_the_run(columns, words):
    message = refusal("annualaverages", INPUT=daily(**columns), **WIDE)
    assert message.startswith("Layer 'input': ")
    assert words in message
