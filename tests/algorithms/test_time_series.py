"""``annualaverages`` on tables of every layout and interval of sampling."""

import numpy as np
import pandas as pd
import pytest
from datasets import DATA, shared
from qgis_support import refusal, run

CASES = DATA / "cases"
FIELDS = {"SITE_FIELDS": "site", "DATE_FIELD": "date"}


def averages(path, **parameters):
    return pd.DataFrame(run("annualaverages", INPUT=path, OUTPUT="memory:", **parameters).columns())


def saved(tmp_path, rows, name="t.csv"):
    pd.DataFrame(rows).to_csv(tmp_path / name, index=False)
    return tmp_path / name


def sampled(site, dates):
    return [{"site": site, "date": f"{date:%Y-%m-%d}", "v": 1.0} for date in dates]


def every(days):
    return pd.date_range("2021-01-10", "2021-12-31", freq=f"{days}D")


def test_a_season_with_more_samples_has_no_more_weight():
    path = CASES / "winter_sampling/daily.csv"
    assert averages(path, **FIELDS, VALUE_FIELDS="pm25")["pm25"][0] == pytest.approx(11, abs=0.05)
    plain = averages(path, **FIELDS, VALUE_FIELDS="pm25", WEIGHTING="none")
    assert plain["pm25"][0] == pytest.approx(14.54, abs=0.005)


@pytest.mark.parametrize("period", ["year", "quarter"])
def test_a_mean_does_not_depend_on_which_months_were_sampled_most(tmp_path, period):
    days = pd.date_range("2021-01-01", "2021-12-31")
    rows = pd.DataFrame({"site": "a", "date": days, "v": days.month**2})
    thinned = rows[(days.month % 3 == 0) | (days.day % 6 == 0)]
    found = averages(saved(tmp_path, thinned), **FIELDS, VALUE_FIELDS="v", PERIOD=period)
    squares = np.arange(1, 13).reshape(len(found), -1) ** 2
    np.testing.assert_allclose(found["v"], squares.mean(axis=1))


def test_monthly_values():
    found = averages(CASES / "monthly_values/monthly.csv", **FIELDS, VALUE_FIELDS="no2")
    np.testing.assert_allclose(found["no2"], [39.183, 39.033, 40.092], atol=5e-4)
    assert found["reliable"].all()


def test_completeness_follows_each_sites_interval(tmp_path):
    schedules = {
        "daily": (every(1), True),
        "daily too": (every(1), True),
        "weekly": (every(7), True),
        "fortnightly": (every(14), True),
        "monthly": (every(30), True),
        "monthly, one missed": (every(30).delete(4), True),
        "monthly, two missed in a row": (every(30).delete([2, 3]), False),
        "monthly, until August": (every(30)[:8], False),
        "daily, for five days a quarter": (every(1)[np.arange(356) % 90 < 5], False),
        "four times, in this network": (every(91), False),
    }
    rows = [row for site, (dates, _) in schedules.items() for row in sampled(site, dates)]
    found = averages(saved(tmp_path, rows), **FIELDS, VALUE_FIELDS="v").set_index("site")
    assert found["v"].notna().to_dict() == {site: ok for site, (_, ok) in schedules.items()}


@pytest.mark.parametrize(("in_winter", "in_summer"), [(1, 14), (1, 30), (7, 30)])
def test_a_season_may_have_an_interval_of_its_own(tmp_path, in_winter, in_summer):
    days = pd.date_range("2021-01-01", "2021-12-31")
    summer = days.quarter.isin([2, 3])
    rows = pd.DataFrame({"site": "a", "date": days, "v": np.where(summer, 5, 15)})
    rows = rows[days.dayofyear % np.where(summer, in_summer, in_winter) == 0]
    path = saved(tmp_path, rows)
    assert averages(path, **FIELDS, VALUE_FIELDS="v")["v"].tolist() == [10]


def test_an_outage_is_no_interval(tmp_path):
    days = every(1)
    path = saved(tmp_path, sampled("a", days[(days.quarter != 3) | (days.day < 3)]))
    outcome = run("annualaverages", INPUT=path, **FIELDS, VALUE_FIELDS="v", COMPLETENESS="memory:")
    assert "only 6 of the 10 days" in outcome.columns("COMPLETENESS")["reason"][0]


@pytest.mark.parametrize("day", ["01-01", "12-31"])
def test_yearly_values_with_a_date(tmp_path, day):
    rows = {"site": "a", "date": [f"2019-{day}", f"2020-{day}"], "v": [3, 4]}
    found = averages(saved(tmp_path, rows), **FIELDS, VALUE_FIELDS="v")
    assert found.set_index("year")["v"].to_dict() == {2019: 3, 2020: 4}


@pytest.mark.parametrize("form", ["%Y.%m", "%b-%y", "%B, %Y"])
def test_spellings_of_months(tmp_path, form):
    months = pd.date_range("2021-01-01", periods=12, freq="MS")
    rows = {"site": "a", "date": months.strftime(form), "v": months.month}
    found = averages(saved(tmp_path, rows), **FIELDS, VALUE_FIELDS="v")
    assert found.set_index("year")["v"].to_dict() == {2021: 6.5}


def test_days_without_a_year_are_not_the_months_of_31_years(tmp_path):
    path = saved(tmp_path, {"site": "a", "date": every(1).strftime("%b-%d"), "v": 1})
    assert "days without a year" in refusal(
        "annualaverages", INPUT=path, **FIELDS, VALUE_FIELDS="v"
    )


def test_a_quarterly_network_needs_every_quarter(tmp_path):
    rows = sampled("a", every(91)) + sampled("b", every(92)) + sampled("c", every(91)[:3])
    found = averages(saved(tmp_path, rows), **FIELDS, VALUE_FIELDS="v")
    assert found["reliable"].tolist() == [1, 1, 0]


def test_limits_that_the_user_gives_hold_for_every_site():
    path = CASES / "monthly_values/monthly.csv"
    options = {**FIELDS, "VALUE_FIELDS": "no2", "MIN_PER_QUARTER": 10, "OUTPUT": "memory:"}
    outcome = run("annualaverages", INPUT=path, **options)
    assert np.isnan(outcome.columns()["no2"]).all()
    assert "every mean is NULL. The best-measured site has only 3 of the 10 days" in outcome.log


def test_year_and_month_in_fields_of_their_own():
    path = CASES / "year_month_fields/monthly.csv"
    fields = {"SITE_FIELDS": "well", "DATE_FIELD": "year", "VALUE_FIELDS": "level"}
    found = averages(path, **fields, MONTH_FIELD="month")
    np.testing.assert_allclose(found["level"][:2], [190.968, 190.994], atol=5e-4)
    assert "set MONTH_FIELD" in refusal("annualaverages", INPUT=path, **fields)


def test_sites_as_columns(tmp_path):
    path = CASES / "sites_as_columns/pm10.csv"
    fields = {"DATE_FIELD": "FECHA", "VALUE_FIELDS": "AAA;BBB;CCC"}
    found = averages(path, **fields)
    assert found["site"].tolist() == ["AAA", "BBB", "CCC"]
    np.testing.assert_allclose(found["value"], [48.0, 48.1, 51.2], atol=0.15)
    sites = saved(tmp_path, {"code": ["ccc", "AAA"], "lon": [-99.0, -98.0], "lat": [19.0, 20.0]})
    placed = averages(path, **fields, SITES=sites, SITE_KEYS="code")
    assert placed["reason"].isna().tolist() == [True, False, True]


def test_sites_as_columns_give_what_the_long_table_gives(tmp_path):
    rng = np.random.default_rng(0)
    hours = pd.date_range("2020-12-01", "2021-03-31 21:00", freq="180min")
    index = pd.MultiIndex.from_product([hours, ["NO2", "O3"]], names=["date", "type"])
    wide = pd.DataFrame(rng.lognormal(3, 0.5, (len(index), 3)), index, ["a", "b", "c"])
    wide = wide.mask(rng.random(wide.shape) < 0.1).reset_index()
    long = wide.melt(["date", "type"], var_name="site")
    options = {"DATE_FIELD": "date", "POLLUTANT_FIELD": "type", "PERIOD": "month"}
    pd.testing.assert_frame_equal(
        averages(saved(tmp_path, wide), **options, VALUE_FIELDS="a;b;c"),
        averages(
            saved(tmp_path, long, "l.csv"), **options, SITE_FIELDS="site", VALUE_FIELDS="value"
        ),
    )
    fields = {"DATE_FIELD": "date", "VALUE_FIELDS": "a;b;c"}
    assert "field 'type'" in refusal("annualaverages", INPUT=tmp_path / "t.csv", **fields)


def test_a_forgotten_site_field_is_noticed():
    fields = {"DATE_FIELD": "date", "VALUE_FIELDS": "no2"}
    message = refusal("annualaverages", INPUT=CASES / "monthly_values/monthly.csv", **fields)
    assert "SITE_FIELDS" in message


def test_too_many_pollutants_in_a_wide_table(tmp_path):
    values = {f"p{i}": [1] for i in range(1001)}
    path = saved(tmp_path, {"site": ["a"], "date": ["2021-01-01"], **values})
    message = refusal("annualaverages", INPUT=path, **FIELDS, VALUE_FIELDS=";".join(values))
    assert "1,001 pollutants and the limit is 1,000" in message


def test_a_code_that_lost_its_leading_zero_is_the_same_code():
    path = CASES / "leading_zero_code/daily.csv"
    found = averages(path, **FIELDS, VALUE_FIELDS="value")
    np.testing.assert_allclose(found["value"][:2], [54.5, 37.8], atol=0.1)
    named = averages(path, **FIELDS, VALUE_FIELDS="value", POLLUTANT_FIELD="parametro")
    np.testing.assert_array_equal(named["08"], found["value"])


def test_pollutants_on_alternate_days(tmp_path):
    path = CASES / "alternate_days/daily.csv"
    fields = {**FIELDS, "VALUE_FIELDS": "valeur"}
    assert "field 'polluant'" in refusal("annualaverages", INPUT=path, **fields)
    rows = pd.read_csv(path)
    rows["k"] = rows.pop("polluant").map({"SO2": "p", "O3": "q"})
    assert "field 'k'" in refusal("annualaverages", INPUT=saved(tmp_path, rows), **fields)


def noisy_year(factors):
    """A site's days, which go through these multiples of one skewed and seasonal series."""
    days = every(1)
    noise = np.random.default_rng(0).normal(0, 0.4, len(days))
    values = np.exp(2 + 0.5 * np.cos(days.dayofyear / 58) + noise)
    return pd.DataFrame({"site": "a", "date": days, "v": values * np.resize(factors, len(days))})


@pytest.mark.parametrize("factors", [(1, 2), (1, 2, 4)])
def test_things_that_take_turns_stop_though_their_values_overlap(tmp_path, factors):
    rows = noisy_year(factors)
    rows["k"] = np.resize(list("pqr")[: len(factors)], len(rows))
    path = saved(tmp_path, rows)
    assert "field 'k'" in refusal("annualaverages", INPUT=path, **FIELDS, VALUE_FIELDS="v")


def test_samplers_that_take_turns_and_classes_of_the_values_pass(tmp_path):
    rows = noisy_year((1, 1.1))
    rows["k"] = np.resize(["p", "q"], len(rows))
    rows["grade"] = pd.qcut(rows["v"], 20, labels=False)
    rows["weekday"] = rows["date"].dt.day_name()
    found = averages(saved(tmp_path, rows), **FIELDS, VALUE_FIELDS="v", WEIGHTING="none")
    assert found["v"][0] == pytest.approx(rows["v"].mean())


def test_pollutants_that_are_named_in_words(tmp_path):
    rows = noisy_year([1])
    rows["name"] = np.where(rows["date"].dt.quarter.isin([2, 3]), "Ozone", "Nitrogen dioxide")
    path = saved(tmp_path, rows)
    assert "field 'name'" in refusal("annualaverages", INPUT=path, **FIELDS, VALUE_FIELDS="v")


def test_a_site_that_is_listed_twice(tmp_path):
    path = CASES / "unused_site_twice/daily.csv"
    fields = {**FIELDS, "VALUE_FIELDS": "pm"}
    found = averages(path, **fields, SITES=CASES / "unused_site_twice/sites.csv")
    np.testing.assert_allclose(found["pm"], [14.7, 16.1], atol=0.1)

    sites = {
        "site": ["A1", "A1", "A2"],
        "lon": [7.0, 7.0001, 7.1],
        "lat": [49.0, 49.0, 49.2],
        "setting": ["urban", "urban", "rural"],
        "pollutant": ["PM", "NO2", "PM"],
    }
    found = averages(path, **fields, SITES=saved(tmp_path, sites))
    assert found["reliable"].all()
    assert found["setting"].tolist() == ["urban", "rural"]
    assert found["pollutant"].isna().tolist() == [True, False]

    moved = saved(tmp_path, {**sites, "lon": [7.0, 8.0, 7.1]}, "moved.csv")
    message = refusal("annualaverages", INPUT=path, **fields, SITES=moved)
    assert "site 'A1' in both row 1 and row 2" in message


def test_real_fortnightly_samples():
    path = shared("data/mesa_weeks/nox.csv")
    found = averages(path, **FIELDS, VALUE_FIELDS="nox").set_index(["site", "year"])["nox"]
    rows = pd.read_csv(path, dtype={"site": str}, parse_dates=["date"])
    by_month = rows.groupby(["site", rows["date"].dt.year, rows["date"].dt.month])["nox"].mean()
    by_year = by_month.groupby(level=[0, 1])
    whole = rows.groupby(["site", rows["date"].dt.year]).size() >= 26
    np.testing.assert_allclose(found[whole.index[whole]], by_year.mean()[whole])
    assert found[by_year.size().index[by_year.size() < 9]].isna().all()


def test_real_yearly_values_pass_through():
    path = shared("data/colorado/years.csv")
    found = averages(path, SITE_FIELDS="station", DATE_FIELD="year", VALUE_FIELDS="ppt")
    assert found["ppt"].sum() == pytest.approx(pd.read_csv(path)["ppt"].sum())
