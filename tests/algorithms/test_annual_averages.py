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
FIELDS = {"SITE_FIELDS": "site", "DATE_FIELD": "date", "VALUE_FIELDS": "v", "OUTPUT": "memory:"}
WIDE = {**FIELDS, "WEIGHTING": "none"}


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
        WEIGHTING="none",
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
    days = rows.groupby([*site, "Date Local"])["Arithmetic Mean"].mean().reset_index()
    months = days.groupby([*site, days["Date Local"].str[:7]])["Arithmetic Mean"].mean()
    expected = months.groupby(site).mean()
    outcome = run(
        "annualaverages", INPUT=path, **EPA, MIN_PER_QUARTER=0, MAX_GAP=366, OUTPUT="memory:"
    )
    ours = pd.DataFrame(outcome.columns()).set_index(site)["Arithmetic Mean"]
    np.testing.assert_allclose(ours[expected.index], expected, rtol=1e-12)
    assert outcome.layer().extent().xMaximum() < -70
    if name == "CT_RI_VT":
        assert "add it to SITE_FIELDS" in refusal(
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
        ({"lon": [5.0] * 60 + [6.0], "lat": [50.0] * 61}, "does not tell the sites apart"),
        ({"date": ["01/02/2020"] * 61}, "DATE_ORDER"),
    ],
)
def test_what_would_give_a_wrong_mean_stops_the_run(columns, words):
    message = refusal("annualaverages", INPUT=daily(**columns), **WIDE)
    assert message.startswith("Layer 'input': ")
    assert words in message


def table_of(path, rows):
    pd.DataFrame(rows).to_csv(path, index=False)
    return path


def year_of(sites=3, seed=0):
    """Skewed, seasonal daily values."""
    rng, dates = np.random.default_rng(seed), pd.date_range("2021-01-01", "2021-12-31")
    frame = pd.DataFrame(
        [(f"s{s}", d) for s in range(sites) for d in dates], columns=["site", "date"]
    )
    season = np.cos(2 * np.pi * frame["date"].dt.dayofyear / 365)
    return frame.assign(v=np.exp(2.5 + 0.7 * season + 0.5 * rng.normal(size=len(frame))).round(1))


def test_columns_that_only_describe_a_day_pass(tmp_path):
    frame, rng = year_of(), np.random.default_rng(1)
    other = frame["v"] * np.exp(0.3 * rng.normal(size=len(frame)))
    frame = frame.assign(
        month=frame["date"].dt.month_name(),
        weekday=frame["date"].dt.day_name(),
        Heizperiode=frame["date"].dt.month.isin([10, 11, 12, 1, 2, 3]),
        air_quality=pd.cut(frame["v"], [0, 12, 35, 55, 999], labels=list("ABCD")),
        bucket=pd.cut(np.maximum(other, frame["v"]), [0, 10, 25, 60, 999], labels=list("abcd")),
        defining=np.where(frame["v"] > 20, "PM10", rng.choice(["O3", "NO2"], len(frame))),
        CO=other,
        CO_flag=rng.choice(["valid", "invalid"], len(frame)),
        CO_unit=rng.choice(["ppm", "mg/m3"], len(frame)),
        exceeds=frame["v"] > 50,
        status=np.where(frame["date"].dt.month > 9, "provisional", "ratified"),
        unit=rng.choice(["µg/m³", "ug/m3", "ug.m-3"], len(frame)),
    )
    second = frame.assign(v=frame["v"] * 1.1)
    both = pd.concat([frame.assign(instrument="A"), second.assign(instrument="B")])
    columns = run("annualaverages", INPUT=table_of(tmp_path / "d.csv", both), **WIDE).columns()
    np.testing.assert_allclose(columns["v"], 1.05 * frame.groupby("site")["v"].mean())


@pytest.mark.parametrize(
    ("field", "labels", "change", "together"),
    [
        ("Komponente", ("Feinstaub", "Stickoxid"), lambda v: v * 2, True),
        ("c", ("Kupfer", "Blei"), lambda v: np.random.default_rng(0).permutation(v), True),
        ("altura", ("2", "50"), lambda v: v / 2, True),
        ("统计", ("平均", "最大"), lambda v: v * 3, True),
        ("sustancia", ("uno", "otro"), lambda v: v / 80, False),
        ("Einheit", ("ppb", "µg/m³"), lambda v: v * 1.9, False),
        ("k", ("0", "7"), lambda v: v / 20 + 400, False),
        ("état", ("valide", "invalide"), lambda v: v, False),
    ],
)
def test_different_things_under_any_name_stop_the_run(tmp_path, field, labels, change, together):
    frame = year_of().assign(**{field: labels[0]})
    other = frame.assign(v=change(frame["v"]), **{field: labels[1]})
    chosen = np.random.default_rng(0).random(len(frame)) < 0.3
    mixed = pd.concat([frame, other] if together else [frame[~chosen], other[chosen]])
    path = table_of(tmp_path / "d.csv", mixed)
    assert f"field '{field}'" in refusal("annualaverages", INPUT=path, **WIDE)
    run("annualaverages", INPUT=path, **WIDE, POOL_FIELDS=field)
    kept = run("annualaverages", INPUT=path, **WIDE, FLAG_FIELD=field, VALID_FLAGS=labels[0])
    expected = mixed[mixed[field] == labels[0]].groupby("site")["v"].mean()
    np.testing.assert_allclose(kept.columns()["v"], expected)


@pytest.mark.parametrize(
    "write",
    [
        lambda t: {"date": f"{t:%Y-%m-%dT%H:%M:%S}+01:00"},
        lambda t: {"date": f"{t:%d.%m.%Y %H:%M}"},
        lambda t: {"date": f"{t:%m/%d/%Y %I:%M %p}"},
        lambda t: {"date": f"{t:%Y%m%d%H}"},
        lambda t: {"date": (t - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)},
        lambda t: {"date": f"{t:%Y-%m-%d}", "Zeit": f"{t.hour + 1:02}:00"},
        lambda t: {"date": f"{t:%Y-%m-%d}", "n": t.hour},
        lambda t: {"date": f"{t:%Y-%m-%d}", "时间": f"{t.hour}时"},
    ],
)
def test_a_day_needs_its_hours_however_they_are_written(tmp_path, write):
    hours = {"full": range(24), "every third": range(0, 24, 3), "short": range(17), "once": [9]}
    rows = [
        {"site": site, **write(pd.Timestamp(day) + pd.Timedelta(hours=hour)), "v": hour}
        for site, own in hours.items()
        for day in DAYS
        for hour in own
    ]
    columns = run("annualaverages", INPUT=table_of(tmp_path / "h.csv", rows), **WIDE).columns()
    means = dict(zip(columns["site"], columns["v"]))
    np.testing.assert_array_equal([means[site] for site in hours], [11.5, 10.5, np.nan, 9])


@pytest.mark.parametrize(
    "respell",
    [
        lambda name: name.replace(" ", "."),
        lambda name: name.lower().replace(" ", "_"),
        lambda name: {"Observation Percent": "Percent Complete"}.get(name, name.replace(" ", "")),
    ],
)
def test_epas_format_under_other_spellings(tmp_path, respell):
    path = shared("data/epa_daily/daily_88101_2014_HI_events.csv")
    rows = pd.read_csv(path, dtype=str, keep_default_na=False).rename(columns=respell)
    fields = {key: ";".join(map(respell, names.split(";"))) for key, names in EPA.items()}
    ours = run(
        "annualaverages", INPUT=table_of(tmp_path / "r.csv", rows), **fields, OUTPUT="memory:"
    )
    plain = run("annualaverages", INPUT=path, **EPA, OUTPUT="memory:").columns()["Arithmetic Mean"]
    np.testing.assert_array_equal(ours.columns()[fields["VALUE_FIELDS"]], plain)


def test_spellings_of_one_name_merge_but_sites_that_the_rows_tell_apart_do_not():
    layer = daily(what=["Zn", "ZN", "zn."] * 20 + ["Zn"])
    assert run("annualaverages", INPUT=layer, **WIDE, POLLUTANT_FIELD="what").columns()["Zn"] == [1]
    layer = daily(DAYS * 2, site=["Ab"] * 61 + ["AB"] * 61, v=[1.0] * 61 + [2.0] * 61)
    assert sorted(run("annualaverages", INPUT=layer, **WIDE).columns()["v"]) == [1, 2]


def test_a_spike_and_a_year_of_non_detects_are_kept_and_named(tmp_path):
    frame = year_of().astype({"v": object})
    frame.loc[200, "v"] = 870
    frame.loc[frame["site"] == "s2", "v"] = "<2"
    outcome = run("annualaverages", INPUT=table_of(tmp_path / "d.csv", frame), **WIDE)
    columns = outcome.columns()
    assert columns["v"][0] == pytest.approx(frame["v"][:365].mean())
    assert "870 in row 201" in outcome.log
    assert list(columns["reason"]) == [
        "v includes a spike of 870, in row 201",
        None,
        "100% of v is below a detection limit",
    ]


def test_depths_and_wind_speeds_are_not_taken_for_hours(tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        [("a", day, n) for day in DAYS for n in range(24)], columns=["site", "date", "n"]
    )
    rows.insert(0, "wind", rng.integers(24, size=len(rows)))
    rows["v"] = (1 + rows["n"]) * rng.uniform(1, 1.5, len(rows))
    columns = run("annualaverages", INPUT=table_of(tmp_path / "h.csv", rows), **WIDE).columns()
    assert columns["v"][0] == pytest.approx(rows["v"].mean())
    depths = table_of(tmp_path / "d.csv", rows.rename(columns={"n": "depth_m"}))
    assert "field 'depth_m'" in refusal("annualaverages", INPUT=depths, **WIDE)


@pytest.mark.parametrize(
    "change",
    [
        lambda v: {"v": np.where(v < 8, 4, v), "qualifier": np.where(v < 8, "<", "")},
        lambda v: {"v": np.maximum(v - 15, 0).round(1), "sky": np.where(v > 15, "wet", "dry")},
        lambda v: {"v": v, "Pollutant Standard": np.resize(["24-hour 2006", "Annual"], len(v))},
    ],
)
def test_non_detects_dry_days_and_standards_are_not_different_things(tmp_path, change):
    frame = year_of()
    frame = frame.assign(**change(frame["v"]))
    columns = run("annualaverages", INPUT=table_of(tmp_path / "d.csv", frame), **WIDE).columns()
    np.testing.assert_allclose(columns["v"], frame.groupby("site")["v"].mean())


@pytest.mark.parametrize("stuck", [0, 15.03])
def test_a_stuck_instrument_is_named(tmp_path, stuck):
    frame = year_of()
    frame["k"] = np.random.default_rng(0).random(len(frame)) < 0.15
    frame.loc[frame["k"], "v"] = stuck
    path = table_of(tmp_path / "d.csv", frame)
    assert "FLAG_FIELD to 'k'" in refusal("annualaverages", INPUT=path, **WIDE)
