"""A cohort's event, subjects and times as people write them, and what must never be repeated."""

import numpy as np
import pytest
from datasets import DATA, read_csv
from qgis_support import attempt, make_layer, refusal, run

from mixatlas.algorithms.io.outputs import sink
from mixatlas.algorithms.tools.health_effects import inputs

CASES = DATA / "cases"
COHORT = read_csv(CASES / "address_modifier" / "cohort.csv")
PLAIN = {"ENDPOINT": "event", "EXPOSURES": "own", "CONFOUNDERS": "age;sex", "OUTPUT": "memory:"}
COX = {**PLAIN, "FOLLOW_UP": "years"}
ROWS = np.arange(300)


def cohort(places=(None,) * 300, **columns):
    kind = "None" if places[0] is None else "Point"
    return make_layer(places, {**COHORT, **columns}, kind=kind)


def ratio(layer, **parameters):
    return run("healtheffects", INPUT=layer, **{**COX, **parameters}).columns()["ratio_iqr"][0]


def coded(event, other):
    return np.where(COHORT["event"] == 1, event, other)


def test_survived_is_not_the_event():
    assert ratio(CASES / "event_words" / "cohort.csv") == pytest.approx(1.43, abs=0.005)


@pytest.mark.parametrize("values", [(2, 1), (1, 2), ("D", "L"), ("gestorben", "lebt")])
@pytest.mark.parametrize("design", [COX, {**PLAIN, "FAMILY": "logistic"}])
def test_an_event_that_is_not_plain_must_be_named(values, design):
    layer = cohort(event=coded(*values))
    assert "name it in POSITIVE_CLASS" in refusal("healtheffects", INPUT=layer, **design)
    named = run("healtheffects", INPUT=layer, POSITIVE_CLASS=str(values[0]), **design)
    right = run("healtheffects", INPUT=cohort(), **design)
    assert named.columns()["estimate"] == pytest.approx(right.columns()["estimate"])


@pytest.mark.parametrize(
    "name", ["censored", "CNSR", "censor", "isalive", "StillAlive", "survived5y", "event_free"]
)
def test_a_flag_of_survival_is_not_taken_for_the_event(name):
    layer = cohort(**{name: coded(0, 1)})
    parameters = {**COX, "ENDPOINT": name}
    assert "POSITIVE_CLASS, such as 0" in refusal("healtheffects", INPUT=layer, **parameters)
    assert ratio(layer, ENDPOINT=name, POSITIVE_CLASS="0") == pytest.approx(1.43, abs=0.005)


@pytest.mark.parametrize("name", ["not_alive", "non_survivor", "uncensored", "cens"])
def test_a_flag_of_the_event_passes_under_a_like_name(name):
    layer = cohort(**{name: coded(1, 0)})
    assert ratio(layer, ENDPOINT=name) == pytest.approx(1.43, abs=0.005)


SECRETS = {
    "address": ["Rose Cottage", "The Manor", "Old Mill"],
    "home": ["12 Elm Road", "Hauptstraße 5", "7 Rue Verte"],
    "area": ["SW1A 1AA", "M1 1AE", "B33 8TH"],
    "lat": [41.007716, 38.645948, 39.444944],
    "northing": [331557.0, 332891.0, 333611.0],
    "key": ["SUBJ70001", "SUBJ70002", "SUBJ70003"],
    "patient": ["Abbot", "Brontë", "Cruz"],
    "building": ["Rose Cottage", "The Manor", "Old Mill"],  # Known by its subjects' places alone.
}
ROLES = [
    {"MODIFIER": "{}"},
    {"CONFOUNDERS": "{}", "CATEGORICAL": "{}"},
    {"STRATA": "{}", "FOLLOW_UP": None, "FAMILY": "logistic"},
    {"ENDPOINT": "{}", "CATEGORICAL": "{}"},
    {"ENDPOINT": "{}", "POSITIVE_CLASS": "yes"},
    {"EXPOSURES": "{}"},
    {"FOLLOW_UP": "{}"},
    {"START_FIELD": "{}"},
    {"CLUSTER_FIELD": "{}"},
]


def everything_said(layer, **parameters):
    outcome = attempt("healtheffects", INPUT=layer, **{**COX, "BOOTSTRAP": 0, **parameters})
    said = "\n".join([outcome.log, *outcome.feedback.errors])
    assert "Traceback" not in said
    if outcome.succeeded:
        said += str([column for column in outcome.columns().values() if column.dtype == object])
    return said


@pytest.mark.parametrize("name", SECRETS)
@pytest.mark.parametrize("count", [2, 3])
def test_no_field_lets_out_who_or_where_a_subject_is(name, count):
    values = SECRETS[name][:count]
    places = 5e5 + 100 * np.column_stack([ROWS % count, ROWS % count])
    layer = cohort(
        places if name == "building" else [None] * 300, **{name: np.array(values)[ROWS % count]}
    )
    for role in ROLES:
        parameters = {key: text and text.format(name) for key, text in role.items()}
        said = everything_said(layer, **parameters)
        assert [value for value in values if str(value)[:6] in said] == [], role


def test_an_address_as_the_modifier_is_tested_without_being_named(tmp_path):
    report = tmp_path / "report.html"
    path = CASES / "address_modifier" / "cohort.csv"
    outcome = run("healtheffects", INPUT=path, MODIFIER="address", REPORT=report, **COX)
    assert "Example" not in report.read_text(encoding="utf-8") + outcome.log
    assert outcome.columns()["level"][-2:].tolist() == ["address=group 2", "address=group 3"]
    letters = cohort(kind=["abc"[int(text[0]) - 1] for text in COHORT["address"]])
    same = run("healtheffects", INPUT=letters, MODIFIER="kind", **COX)
    assert outcome["MODIFIER_P"] == pytest.approx(same["MODIFIER_P"])
    for role in ("ENDPOINT", "MODIFIER", "STRATA", "CONFOUNDERS"):
        assert "SUBJ" not in everything_said(cohort(), **{role: "id"}).replace("SUBJECT", "")


@pytest.mark.parametrize(
    "values",
    [
        ["Storgata 1", "Kirkeveien 22"],
        ["8 Mile Road", "100 M Street"],
        ["1012 AB", "3511LX"],
        ["a.smith@example.org", "b.jones@example.org"],
        ["POINT (5 52)", "POINT (6 51)"],
    ],
)
def test_a_field_is_known_by_its_values_under_any_name(values):
    said = everything_said(cohort(kind=np.resize(values, 300)), MODIFIER="kind")
    assert "kind=group 2" in said
    assert [value for value in values if value in said] == []


def test_a_field_named_after_its_radius_is_no_id():
    message = refusal("healtheffects", INPUT=cohort(pop_10000=ROWS), **{**COX, "ENDPOINT": "dead"})
    assert "'pop_10000'" in message


@pytest.mark.parametrize(
    ("name", "values", "level"),
    [
        ("traffic", ["0-100 m from road", "over 100m from road"], "over 100m from road"),
        ("smoking", ["1 Never", "2 Former"], "2 Former"),
        ("income", [25000, 50000], "50000"),
        ("income", 20011.0 + 173 * ROWS, "over 55000"),
        ("changed_address", ["No", "Yes"], "Yes"),
        ("x", [1, 2], "2"),
    ],
)
def test_ordinary_levels_keep_their_names(name, values, level):
    layer = cohort(**{name: np.resize(values, 300)})
    found = run("healtheffects", INPUT=layer, MODIFIER=name, **COX).columns()
    assert found["level"][-1] == f"{name}={level}"


def test_words_and_codes_for_unknown_are_no_subjects():
    ids = [*["NA"] * 10, *["-999"] * 10, *COHORT["id"][20:].tolist()]
    outcome = run("healtheffects", INPUT=cohort(id=ids), SUBJECT_FIELD="id", **COX)
    assert "the subject is missing: 20" in outcome.log
    assert ratio(cohort(id=ids)) == pytest.approx(ratio(cohort()))


@pytest.mark.parametrize("exit_", ["FOLLOW_UP", "END_FIELD"])
def test_times_that_differ_by_round_off_give_rs_estimates(exit_):
    rows = read_csv(DATA / "cohort.csv")
    last = {
        name: column[np.append(np.diff(rows["id"]) != 0, True)] for name, column in rows.items()
    }
    entry = last["entry"] / 10 + 40.1
    stop = entry + (last["stop"] - last["entry"]) / 10
    assert len(np.unique(stop)) > len(np.unique(last["stop"]))
    layer = make_layer([None] * 400, {**last, "entry": entry, "stop": stop}, kind="None")
    design = {"EXPOSURES": "a;b", "CONFOUNDERS": "age", "STRATA": "site;sex", exit_: "stop"}
    found = run("healtheffects", INPUT=layer, START_FIELD="entry", **{**PLAIN, **design}).columns()
    reference = read_csv(DATA / "cohort_models.csv")
    late = reference["model"] == "late"
    np.testing.assert_allclose(found["estimate"][:3], reference["estimate"][late], rtol=1e-6)


def test_more_replicates_than_a_sheet_holds_are_refused_first(meuse_zinc, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "predicted_exposure", lambda *_: pytest.fail("work was begun"))
    columns = {"dist": ROWS / 300, "bp": COHORT["own"]}
    layer = make_layer(np.column_stack([179_500 + ROWS, 331_000 + ROWS]), columns, "EPSG:28992")
    parameters = {"MODEL": meuse_zinc, "INPUT": layer, "ENDPOINT": "bp", "BOOTSTRAP": 4000}
    message = refusal("healtheffects", REPLICATES=tmp_path / "draws.xlsx", **parameters)
    assert f"more than the {sink._MOST_SHEET_ROWS:,} rows that a sheet can hold" in message


def test_codes_of_disease_are_no_identifiers():
    others = np.array(["alive", "C341", "E039", "J449"])[ROWS % 4]
    layer = cohort(event=coded("I219", others))
    assert ratio(layer, POSITIVE_CLASS="I219") == pytest.approx(ratio(cohort()))
