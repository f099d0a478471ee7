"""The families of ``healtheffects`` and its designs, against R and planted effects."""

import numpy as np
import pytest
from datasets import BUNDLED, DATA, coordinates, planted_periods, read_csv, shared
from qgis_support import make_layer, refusal, run

ROWS, R = read_csv(DATA / "cohort.csv"), read_csv(DATA / "cohort_models.csv")
LAST = {name: column[np.append(np.diff(ROWS["id"]) != 0, True)] for name, column in ROWS.items()}
OWN = {"EXPOSURES": "a;b", "CONFOUNDERS": "age", "ENDPOINT": "event", "OUTPUT": "memory:"}
HISTORY = {"SUBJECT_FIELD": "id", "START_FIELD": "start", "END_FIELD": "stop"}


def table(columns, **more):
    columns = {**columns, **more}
    return make_layer([None] * len(next(iter(columns.values()))), columns, kind="None")


def effects(columns, **parameters):
    return run("healtheffects", INPUT=table(columns), **{**OWN, **parameters})


def refused(columns, **parameters):
    return refusal("healtheffects", INPUT=table(columns), **{**OWN, **parameters})


def assert_equals_r(outcome, model, reference=R):
    ours, theirs = outcome.columns(), reference["model"] == model
    rows = [ours["term"].tolist().index(term) for term in reference["term"][theirs]]
    np.testing.assert_allclose(ours["estimate"][rows], reference["estimate"][theirs], rtol=1e-6)
    np.testing.assert_allclose(ours["se_naive"][rows], reference["se"][theirs], rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "columns", "parameters"),
    [
        ("plain", LAST, {"FOLLOW_UP": "stop"}),
        ("late", LAST, {"FOLLOW_UP": "stop", "START_FIELD": "entry", "STRATA": "site;sex"}),
        ("late", LAST, {"START_FIELD": "entry", "END_FIELD": "stop", "STRATA": "site;sex"}),
        ("changing", ROWS, {**HISTORY, "STRATA": "site"}),
        ("counts", LAST, {"ENDPOINT": "count", "OFFSET": "size"}),
    ],
)
def test_estimates_and_plain_errors_are_rs(model, columns, parameters):
    outcome = effects(columns, **parameters)
    assert_equals_r(outcome, model)
    found = outcome.columns()
    np.testing.assert_allclose(
        [found["ratio"], found["ratio_lo"]], np.exp([found["estimate"], found["lo"]])
    )
    assert outcome["FAMILY"] == ("poisson" if model == "counts" else "cox")


def test_the_shared_reference_models():
    reference = read_csv(shared("reference/health_models.csv"))
    patients = {
        "INPUT": shared("data/leukaemia/patients.csv"),
        "ENDPOINT": "cens",
        "FOLLOW_UP": "time",
    }
    common = {**patients, "EXPOSURES": "tpi", "OUTPUT": "memory:"}
    assert_equals_r(run("healtheffects", **common, CONFOUNDERS="age;sex;wbc"), "cox", reference)
    stratified = run("healtheffects", **common, CONFOUNDERS="age;wbc", STRATA="sex")
    assert_equals_r(stratified, "cox_strata_sex", reference)
    counties = {"INPUT": shared("data/ncovr/ncovr.gpkg"), "ENDPOINT": "HC90", "OFFSET": "PO90"}
    counts = run(
        "healtheffects", **counties, EXPOSURES="RD90", CONFOUNDERS="PS90;UE90", OUTPUT="memory:"
    )
    assert_equals_r(counts, "quasipoisson", reference)


def test_a_history_as_people_write_it_gives_the_same():
    """Dates, rows in any order, the event on every row, and the age on only the first."""
    day, first = np.datetime64("2001-01-20"), np.append(True, np.diff(ROWS["id"]) != 0)
    ever = np.bincount(ROWS["id"].astype(int), ROWS["event"])[ROWS["id"].astype(int)]
    columns = {
        **ROWS,
        "start": (day + 10 * ROWS["start"].astype(int)).astype(str),
        "stop": [f"{d:%d/%m/%Y}" for d in (day + 10 * ROWS["stop"].astype(int) - 1).tolist()],
        "event": np.where(ever, "Yes", "No"),
        "age": np.where(first, ROWS["age"], np.nan),
    }
    order = np.random.default_rng(0).permutation(len(first))
    outcome = effects({n: np.array(c)[order] for n, c in columns.items()}, **HISTORY, STRATA="site")
    assert_equals_r(outcome, "changing")
    assert f"{(ROWS['stop'] - ROWS['start']).sum() * 10 / 365.25:.3g} person-years" in outcome.log


def test_a_modifier_gives_an_effect_for_each_level_and_the_joint_effect_is_their_sum(tmp_path):
    outcome = effects(ROWS, **HISTORY, MODIFIER="sex", REPORT=tmp_path / "report.html")
    found = outcome.columns()
    assert found["term"].tolist()[4:] == [
        "(All exposures)",
        "a:sex=F",
        "a:sex=M",
        "b:sex=F",
        "b:sex=M",
    ]
    theirs = (R["model"] == "by_sex") & np.char.count(R["term"], ":").astype(bool)
    np.testing.assert_allclose(
        [found["estimate"][5:], found["se_naive"][5:]],
        [R["estimate"][theirs], R["se"][theirs]],
        rtol=1e-6,
    )
    assert found["estimate"][4] == pytest.approx(found["est_iqr"][:2].sum())
    assert outcome["JOINT_P"] < 0.001
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    for heading in (
        "Who was studied",
        "Effect modification",
        "Exposure and response",
        "Proportional hazards",
    ):
        assert f"<h2>{heading}</h2>" in html


def test_rows_that_repeat_a_subject_never_count_as_subjects():
    once = {"person": np.arange(400), "age": LAST["age"], "a": LAST["a"], "b": LAST["b"]}
    once["bp"] = 10 + LAST["a"] + np.random.default_rng(0).normal(size=400)
    five = {name: column.repeat(5) for name, column in once.items()}
    for name in ("person", "lopnr", "Patient ID"):
        renamed = {name if key == "person" else key: column for key, column in five.items()}
        assert f"set SUBJECT_FIELD to '{name}'" in refused(renamed, ENDPOINT="bp")
    expected, found = (
        effects(once, ENDPOINT="bp").columns(),
        effects(five, ENDPOINT="bp", SUBJECT_FIELD="person").columns(),
    )
    np.testing.assert_allclose(
        [found["estimate"], found["se"]], [expected["estimate"], expected["se"]]
    )
    visits = {**five, "bp": five["bp"] + np.arange(2000) % 5 / 100}
    found = effects(visits, ENDPOINT="bp", SUBJECT_FIELD="person").columns()
    assert found["se"][1] == pytest.approx(expected["se"][1], rel=0.25)
    tracts = {
        **once,
        "tract": np.arange(400) // 3,
        "high": (once["bp"].round(1) > 13) * 1,
        "mm": once["bp"].round(1),
    }
    assert effects(tracts, ENDPOINT="high")["FAMILY"] == "logistic"


def test_a_time_of_follow_up_is_not_passed_over():
    columns = {**LAST, "fu_months": LAST["stop"] - LAST["entry"]}
    assert "set FOLLOW_UP to 'fu_months'" in refused(columns)
    assert effects({**columns, "fu_months": columns["fu_months"][::-1]})["FAMILY"] == "logistic"


def test_counts_never_pass_silently_as_a_measurement():
    assert "set OFFSET" in refused(LAST, ENDPOINT="count")
    alike = effects({**LAST, "count": np.random.default_rng(0).poisson(2, 400)}, ENDPOINT="count")
    assert "Poisson regression, because 'count' looks like counts" in alike.log
    assert "if its whole numbers are counts" in effects(LAST, ENDPOINT="age", CONFOUNDERS="sex").log


def test_what_cannot_be_estimated_is_refused_or_flagged():
    timed, zeros = {"FOLLOW_UP": "stop"}, np.zeros(400)
    assert "no events" in refused({**LAST, "event": zeros}, **timed)
    assert "no events" in refused({**LAST, "event": ["No"] * 400}, **timed)
    assert "'stop' is negative in 1 row, first in row 1" in refused(
        {**LAST, "stop": np.r_[-1, LAST["stop"][1:]]}, **timed
    )
    assert (
        "1 subject with a time of zero"
        in effects({**LAST, "stop": np.r_[0, LAST["stop"][1:]]}, **timed).log
    )
    assert "belongs to FAMILY=cox" in refused(LAST, FAMILY="logistic", **timed)
    assert "POSITIVE_CLASS" in refused(LAST, ENDPOINT="site", **timed)
    for family in (timed, {"FAMILY": "logistic"}, {"OFFSET": "size"}):
        spared = (LAST["event"] == 0) & (np.arange(400) % 3 == 0)
        found = effects({**LAST, "a": zeros + 0.1, "b": 1.0 * spared}, **family).columns()
        reasons = dict(zip(found["term"], found["reason"]))
        assert (reasons["a"][:8], reasons["b"][:9], reasons["age"]) == (
            "constant",
            "separates",
            None,
        )
    found = effects({**LAST, "a": LAST["site"]}, STRATA="site", **timed).columns()
    assert found["reliable"].tolist() == [0, 1, 1, 0]


def test_one_cause_among_several_is_the_event():
    causes = np.where(LAST["event"], "heart", np.where(LAST["site"] > 2, "other", "alive"))
    assert_equals_r(
        effects({**LAST, "event": causes}, FOLLOW_UP="stop", POSITIVE_CLASS="heart"), "plain"
    )


@pytest.mark.parametrize(
    "places",
    [
        {"PLACES": BUNDLED / "meuse_cells.gpkg", "WEIGHT_FIELD": "dist"},
        {"COVARIATE_RASTERS": BUNDLED / "meuse_covariates.tif"},
    ],
)
def test_an_areas_exposure_is_its_weighted_mean(meuse_zinc, places):
    inputs = {"MODEL": meuse_zinc, **places, "OUTPUT": "memory:"}
    means = run("areameans", INPUT=BUNDLED / "meuse_blocks.gpkg", **inputs)
    shapes, pred = (
        [f.geometry().asWkt() for f in means.layer().getFeatures()],
        means.columns()["pred"],
    )
    columns = {"cases": 1000 * np.exp(pred / 500 - 3), "people": [1000] * len(pred)}
    layer = make_layer(shapes, columns, "EPSG:28992", "MultiPolygon")
    found = run(
        "healtheffects", INPUT=layer, ENDPOINT="cases", OFFSET="people", BOOTSTRAP=20, **inputs
    ).columns()
    assert found["estimate"] == pytest.approx([-3, 1 / 500])
    assert found["se"][1] > 1e-5 > found["se_naive"][1]


def test_exposures_change_with_address_and_year_and_replicates_carry_their_error(tmp_path):
    rng, model = np.random.default_rng(0), tmp_path / "model.json"
    data, _ = planted_periods(rng, 50, 4)
    run(
        "kriging",
        INPUT=make_layer(coordinates(data) + 5e5, data),
        FIELD="v",
        COVARIATES="z",
        TIME_FIELD="year",
        FOLDS=3,
        MODEL=model,
    )
    ends = np.datetime64("2001-07-01") + rng.integers(1200, size=300)
    homes = 5e5 + 1000 * rng.random((600, 2))
    columns = {
        "id": np.arange(600) // 2,
        "z": rng.normal(size=600),
        "start": ["2000-01-01", "2001-07-01"] * 300,
    }
    columns["stop"] = np.column_stack([["2001-06-30"] * 300, ends.astype(str)]).ravel()
    columns["died"] = (rng.random(300) < 0.5).repeat(2) * 1
    outputs = {"OUTPUT": "memory:", "REPLICATES": "memory:"}
    outcome = run(
        "healtheffects",
        MODEL=model,
        INPUT=make_layer(homes, columns),
        ENDPOINT="died",
        BOOTSTRAP=20,
        **HISTORY,
        **outputs,
    )
    drawn = outcome.columns("REPLICATES")
    assert list(drawn) == ["id", "row", "start", "stop", "event", "replicate", "pred"]
    first = {name: column[drawn["replicate"] == 0] for name, column in drawn.items()}
    late = (columns["died"][::2] == 1) & (ends >= np.datetime64("2004"))
    assert f"Did not count {late.sum()} of" in outcome.log
    assert first["event"].sum() == columns["died"][::2].sum() - late.sum()
    rows, dates = first["row"].astype(int) - 1, first["start"].astype("datetime64[D]").astype(str)
    at = make_layer(homes[rows], {"z": columns["z"][rows], "year": dates})
    np.testing.assert_allclose(
        first["pred"],
        run("predictpoints", MODEL=model, INPUT=at, OUTPUT="memory:").columns()["pred"],
    )
    again = effects(first, EXPOSURES="pred", CONFOUNDERS="", **HISTORY).columns()
    assert again["estimate"] == pytest.approx(outcome.columns()["estimate"])
    assert 0 < np.median(drawn["pred"].reshape(21, -1).std(axis=0) / first["pred"]) < 0.5


@pytest.mark.slow
def test_the_simulated_hazard_ratio_is_recovered_under_unequal_follow_up():
    study = run("simulate", MONITORS=10, SUBJECTS=20_000, COHORT="memory:", ADDRESSES="memory:")
    designs = {
        "COHORT": [
            ({"FOLLOW_UP": "years"}, 1.08),
            ({"ENDPOINT": "visits", "OFFSET": "years"}, 1.1),
        ],
        "ADDRESSES": [({**HISTORY, "END_FIELD": "end"}, 1.08)],
    }
    for name, models in designs.items():
        columns = study.columns(name)
        columns = {
            k: columns[k]
            for k in ("id", "age", "smoking", "event", "years", "visits", "start", "end")
            if k in columns
        } | {"root": columns["p1"] ** 0.5}
        for design, ratio in models:
            found = effects(
                columns, EXPOSURES="root", CONFOUNDERS="age;smoking", **design
            ).columns()
            (row,) = np.flatnonzero(found["term"] == "root")
            assert found["ratio"][row] == pytest.approx(ratio, abs=3 * found["se"][row])
            assert found["ratio_lo"][row] > 1


def falling_pollution():
    """Yearly rows until death, with no effect. Also return each row's whole follow-up."""
    rng = np.random.default_rng(0)
    years = np.minimum(rng.geometric(0.07, 800), 11)
    person = np.arange(800).repeat(np.minimum(years, 10))
    year = np.arange(len(person)) - np.searchsorted(person, person)
    return {
        "id": person,
        "year": 2000 + year,
        "a": rng.normal(size=800)[person] - 0.5 * year,
        "event": 1 * (year + 1 == years[person]),
        "fu": np.minimum(years, 10)[person],
    }


def test_a_trend_in_pollution_is_never_taken_for_an_effect():
    rows, plain = (
        falling_pollution(),
        {"EXPOSURES": "a", "CONFOUNDERS": None, "SUBJECT_FIELD": "id"},
    )
    dated = {**plain, "START_FIELD": "year", "END_FIELD": "year"}
    right = effects(rows, **dated).columns()
    assert right["lo"][0] < 0 < right["hi"][0]
    assert effects(rows, **dated, FOLLOW_UP="fu").columns()["estimate"] == right["estimate"]
    for wrong in (
        {**plain, "FAMILY": "logistic"},
        {**plain, "FOLLOW_UP": "fu"},
        {**dated, "FOLLOW_UP": "exit_age"},
    ):
        assert "any trend over time" in refused({**rows, "exit_age": rows["fu"] + 50}, **wrong)


def test_follow_up_ends_histories_that_go_on_after_a_rare_event():
    rng = np.random.default_rng(0)
    end, case = rng.integers(500, 3000, 3000), rng.random(3000) < 0.02
    time = np.where(case, end // 2, end)
    once = {"id": np.arange(3000), "event": 1 * case, "fu": time, "a": rng.normal(size=3000)}
    rows = {name: column.repeat(2) for name, column in once.items()}
    rows["start"], rows["stop"] = np.c_[0 * end, end // 2].ravel(), np.c_[end // 2, end].ravel()
    rows["a"] = rows["a"] + 3 * rows["event"] * (rows["start"] > 0)
    plain = {"EXPOSURES": "a", "CONFOUNDERS": None, "FOLLOW_UP": "fu"}
    found, right = (
        effects(*a, **k).columns() for a, k in (([rows], plain | HISTORY), ([once], plain))
    )
    assert found["estimate"] == pytest.approx(right["estimate"])


def test_a_status_that_is_carried_forward_dates_the_event_by_its_first_row():
    died = LAST["event"] == 1
    later = {**LAST, "start": LAST["stop"], "stop": LAST["stop"] + 50}
    rows = {name: np.append(column, later[name][died]) for name, column in ROWS.items()}
    assert_equals_r(effects(rows, **HISTORY, STRATA="site"), "changing")


def test_events_that_are_lost_with_a_row_are_counted():
    lost = (ROWS["event"] == 1) & (ROWS["id"] % 3 == 0)
    log = effects({**ROWS, "a": np.where(lost, np.nan, ROWS["a"])}, **HISTORY).log
    assert f"Did not count {lost.sum()} of {ROWS['event'].sum():g} events" in log


def test_an_empty_confounder_takes_the_value_before_it():
    age = ROWS["age"] + ROWS["start"] / 10
    gaps = np.append(False, np.diff(ROWS["id"]) == 0) & (np.arange(len(age)) % 2 == 0)
    found, right = (
        effects({**ROWS, "age": np.where(gaps, fill, age)}, **HISTORY).columns()["estimate"]
        for fill in (np.nan, np.roll(age, 1))
    )
    assert found == pytest.approx(right)


def test_a_modifier_that_is_a_confounder_too_is_not_found_falsely():
    y = (LAST["age"] - LAST["age"].mean()) ** 2 / 50 + np.random.default_rng(0).normal(size=400)
    columns = {**LAST, "y": y, "a": LAST["a"] + 20, "copy": LAST["age"]}
    same, copy = (effects(columns, ENDPOINT="y", MODIFIER=m)["MODIFIER_P"] for m in ("age", "copy"))
    assert same == pytest.approx(copy)


def test_times_and_rates_that_mean_something_else_are_refused():
    durations = {**LAST, "stop": LAST["stop"] - LAST["entry"]}
    assert "must be the age at exit" in refused(durations, START_FIELD="entry", FOLLOW_UP="stop")
    assert "holds dates" in refused({**LAST, "stop": ["2020-03-04"] * 400}, FOLLOW_UP="stop")
    rates = {**LAST, "count": (LAST["count"] + 1) / LAST["size"] / 7.1}
    assert "may be a rate" in refused(rates, ENDPOINT="count", OFFSET="size")


def test_an_exposure_that_few_have_is_reported_for_having_it():
    columns = {**LAST, "a": 1 * (np.arange(400) % 6 == 0), "child": np.arange(400) % 2}
    found = effects(columns, FOLLOW_UP="stop").columns()
    assert found["ratio_iqr"][0] == found["ratio"][0] != 1


def test_deaths_in_person_time_have_the_errors_of_plain_poisson():
    columns = {**LAST, "a": 1.0 * (LAST["a"] > np.median(LAST["a"])), "py": LAST["size"] ** 3}
    found = effects(columns, EXPOSURES="a", CONFOUNDERS=None, OFFSET="py").columns()
    events = np.bincount(columns["a"].astype(int), LAST["event"])
    assert found["se_naive"][1] == pytest.approx(np.sqrt(np.sum(1 / events)))


def test_a_covariate_may_differ_widely_between_strata():
    columns = {**ROWS, "age": ROWS["age"] + 1000 * ROWS["site"]}
    assert_equals_r(effects(columns, **HISTORY, STRATA="site"), "changing")
