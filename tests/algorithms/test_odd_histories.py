"""Address histories with codes for subjects, mistyped years and piles of rows."""

import numpy as np
import pytest
from datasets import DATA
from qgis_support import make_layer, refusal, run

CASES = DATA / "cases" / "odd_histories"
FIELDS = {"SUBJECT_FIELD": "id", "START_FIELD": "moved_in", "END_FIELD": "moved_out"}


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    path = tmp_path_factory.mktemp("plains") / "model.json"
    places = np.random.default_rng(0).uniform((-101, 37), (-94, 43), (80, 2))
    layer = make_layer(places, {"v": 10 + np.sin(places).sum(axis=1)}, "EPSG:4326")
    run("kriging", INPUT=layer, FIELD="v", FOLDS=3, MODEL=path)
    return {"MODEL": path, "OUTPUT": "memory:", **FIELDS}


def homes(*rows):
    columns = dict(zip(FIELDS.values(), zip(*rows)))
    return make_layer([(-97.5, 40.0)] * len(rows), columns, "EPSG:4326")


def test_words_and_codes_for_unknown_are_no_subjects(settings):
    found = run("exposurehistory", INPUT=CASES / "no_subject.csv", **settings).columns()
    assert found["id"].tolist() == [None]
    assert np.isnan(found["pred"][0])
    assert "the subject is missing" in found["reason"][0]


@pytest.mark.parametrize(
    ("ids", "codes", "subjects"),
    [
        (["1", "2", "99999", "-9", "null", "Unknown"], "", ["1", "2", None]),
        (["998", "999", "1000"], "", ["998", "999", "1000"]),
        (["-1", "-2", "-99"], "", ["-1", "-2", "-99"]),
        (["a", "0", "XX"], "0;XX", ["a", None]),
    ],
)
def test_a_number_is_a_code_only_if_it_stands_apart(settings, ids, codes, subjects):
    layer = homes(*((id_, "2015", "2016") for id_ in ids))
    found = run("exposurehistory", INPUT=layer, MISSING_CODES=codes, **settings).columns()
    assert found["id"].tolist() == subjects


@pytest.mark.parametrize("name", ["early_end.csv", "late_start.csv"])
def test_an_impossible_date_is_not_reliable(settings, name):
    found = run("exposurehistory", INPUT=CASES / name, **settings).columns()
    assert found["reliable"].tolist() == [0]
    assert "a date is impossible" in found["reason"][0]


def test_placeholders_are_open_dates_and_slips_are_not(settings):
    starts = ["1900-01-01", "0001-01-01", "1753-01-01", "1016-05-01", "2091-05-01", "2100-01-01"]
    ends = ["9999-12-31", "2099-12-31", "1899-12-30", "2107-03-15", "0219-12-31", "3019-12-31"]
    spans = [(start, "2019") for start in starts] + [("2015", end) for end in ends]
    layer = homes(*((f"s{k}", *span) for k, span in enumerate(spans)))
    found = run("exposurehistory", INPUT=layer, FROM="2015", TO="2019", **settings).columns()
    assert found["reliable"].tolist() == [1, 1, 1, 0, 0, 0] * 2
    assert all("a date is impossible" in reason for reason in filter(None, found["reason"]))


def test_a_cox_model_leaves_out_a_subject_with_an_impossible_date():
    rng = np.random.default_rng(0)
    ends = (np.datetime64("2016-01-01") + rng.integers(1500, size=100)).astype(str)
    columns = {
        "id": np.arange(200) // 2,
        "moved_in": ["2015-01-01", "2106-01-01"] + ["2015-01-01", "2016-01-01"] * 99,
        "moved_out": np.column_stack([["2015-12-31"] * 100, ends]).ravel(),
        "died": (np.arange(200) // 2 % 2 == 0) * 1,
        "own": rng.normal(size=200),
    }
    layer = make_layer([None] * 200, columns, kind="None")
    outcome = run("healtheffects", INPUT=layer, ENDPOINT="died", EXPOSURES="own", **FIELDS)
    assert "Left 1 of 100 subjects out (a date is impossible: 1)" in outcome.log


def test_hundreds_of_addresses_at_once_are_refused_but_not_one_after_another(settings):
    days = np.datetime64("2015-01-01") + np.arange(400)
    piled = homes(*(("Abbot", str(day), str(day + 900)) for day in days))
    message = refusal("exposurehistory", INPUT=piled, **settings)
    assert "has 400 addresses at once" in message
    assert "Abbot" not in message
    daily = homes(*(("Abbot", str(day), str(day)) for day in days))
    assert run("exposurehistory", INPUT=daily, **settings).columns()["covered"].tolist() == [1]


def test_empty_lines_change_nothing(settings, tmp_path):
    lines = ["id,lon,lat,moved_in,moved_out", "a,-97.2,41.1,2015,2016", "b,-98.1,38.6,2017,2019"]
    found = []
    for k, separator in enumerate(["\n", "\n,,,,\n"]):
        (tmp_path / f"{k}.csv").write_text(separator.join(lines))
        found.append(run("exposurehistory", INPUT=tmp_path / f"{k}.csv", **settings).columns())
    np.testing.assert_equal(*found)
    (tmp_path / "none.csv").write_text(lines[0] + "\n")
    assert "is empty" in refusal("exposurehistory", INPUT=tmp_path / "none.csv", **settings)
