"""The functions for areas, histories, health and decisions, against R and closed forms."""

import numpy as np
import pandas as pd
import pytest
from datasets import DATA

from mixatlas.core import (
    InputError,
    area_means,
    exposure_history,
    fit_kriging,
    health_effects,
    health_impact,
    next_samples,
    predict,
    simulate_maps,
)

XY = {"xy": ("x", "y")}
MEUSE = pd.read_csv(DATA / "meuse.csv")
CELLS = pd.read_csv(DATA / "meuse_grid.csv")[::100]
COHORT = pd.read_csv(DATA / "cohort.csv")
GSTAT = {"nugget": 20_000, "sill": 120_000, "range": 400, "transform": "none", "folds": 2}
FIELDS = {"subject_field": "who", "start_field": "first", "end_field": "last"}


def square(x, y, half=100):
    corners = [
        (x - half, y - half),
        (x + half, y - half),
        (x + half, y + half),
        (x - half, y + half),
    ]
    return {"type": "Polygon", "coordinates": [corners]}


@pytest.fixture(scope="module")
def model():
    return fit_kriging(MEUSE, "zinc", crs=28992, **XY, **GSTAT).model


def test_area_means_are_gstats_blocks(model):
    gstat = pd.read_csv(DATA / "meuse_block_kriging.csv")
    found = area_means(model, list(map(square, gstat["x"], gstat["y"])))
    assert found["pred"] == pytest.approx(gstat["pred"].to_numpy(), rel=0.005)
    assert found["pred_se"] == pytest.approx(np.sqrt(gstat["var"].to_numpy()), rel=0.02)


def test_places_weigh_an_areas_mean(model):
    places = CELLS.assign(people=np.arange(len(CELLS)))
    areas = [square(180_000, 331_500, 3000), square(170_000, 331_500)]
    found = area_means(model, areas, places=places, weight_field="people", **XY)
    expected = np.average(predict(model, places, **XY)["pred"], weights=places["people"])
    assert found["pred"][0] == pytest.approx(expected)
    assert found["reason"][1] == "no place with any weight lies in it"


def test_each_address_counts_by_its_days(model):
    homes = CELLS[:2].assign(who="a", first=["2009-01-01", "2010-01-11"], last=["2010-01-10", None])
    found = exposure_history(model, homes, from_=2010, to="2010-02-09", **FIELDS, **XY)
    assert list(found)[:2] == ["who", "pred"]
    assert found["pred"][0] == pytest.approx(predict(model, homes, **XY)["pred"] @ [0.25, 0.75])


def test_a_cox_model_equals_rs():
    r = pd.read_csv(DATA / "cohort_models.csv").query("model == 'changing'")
    times = {"subject_field": "id", "start_field": "start", "end_field": "stop"}
    terms = {"exposures": ["a", "b"], "confounders": "age", "strata": "site"}
    study = health_effects(None, COHORT, "event", bootstrap=0, **times, **terms)
    assert study.family == "cox"
    assert list(study.table["estimate"][:3]) == pytest.approx(list(r["estimate"]), rel=1e-6)
    assert list(study.table["se_naive"][:3]) == pytest.approx(list(r["se"]), rel=1e-6)
    assert list(study.table["ratio"][:3]) == pytest.approx(list(np.exp(r["estimate"])), rel=1e-6)


def test_draws_have_the_predictions_mean_and_error(model):
    expected = predict(model, CELLS, **XY)
    draws = simulate_maps(model, CELLS, draws=600, **XY).filter(like="draw_").to_numpy()
    assert (abs(draws.mean(axis=1) - expected["pred"]) < 0.2 * expected["pred_se"]).all()
    assert draws.std(axis=1) == pytest.approx(expected["pred_se"], rel=0.15)


def test_the_next_sample_for_one_place_is_that_place(model):
    found = next_samples(model, 1, candidates=CELLS, places=CELLS[7:8], **XY)
    assert list(found.index) == [CELLS.index[7]]
    variance = predict(model, CELLS[7:8], errors="surface", **XY)["pred_se"][0] ** 2
    assert found["gain"].iloc[0] == pytest.approx(variance / (variance + 20_000), rel=1e-3)


def test_cases_follow_the_attributable_fraction(model):
    asked = {"weight_field": "people", "rate": 0.01, "risk": 1.01, "increment": 100}
    impact = health_impact(model, CELLS.assign(people=1000), **asked, **XY)
    exposure = predict(model, CELLS, **XY)["pred"]
    assert impact.cases == pytest.approx(10 * (1 - 1.01 ** (-exposure / 100)).sum(), rel=0.02)
    assert impact.table["cases"].sum() == pytest.approx(impact.cases)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m: area_means(m, CELLS), "holds no polygons"),
        (lambda m: area_means(m, [square(0, 0)], places=CELLS, **XY), "wrong CRS"),
        (lambda m: area_means(m, [square(0, 0)], treshold=1), "no option 'treshold'"),
        (lambda m: area_means(m, [square(0, 0)], weight_field="n"), "give those too"),
        (lambda m: area_means("model.json", []), "load_model"),
        (lambda m: simulate_maps(m, CELLS), "pass xy"),
        (lambda m: simulate_maps(m, CELLS, draws=2000, **XY), "DRAWS"),
        (lambda m: next_samples(m, places=CELLS.assign(n=-1), weight_field="n", **XY), "negative"),
        (lambda m: health_effects(m, COHORT, "event", exposures="a"), "either a model"),
        (lambda m: health_effects(None, COHORT, "size", exposures="a"), "SUBJECT_FIELD"),
        (lambda m: health_impact(m, CELLS, weight_field="soil", risk=1.1, **XY), "rate_field"),
    ],
)
def test_a_mistake_gets_its_remedy(model, call, words):
    with pytest.raises(InputError, match=words):
        call(model)


@pytest.mark.parametrize("column", ["x", "first", "last"])
def test_no_message_quotes_an_address(model, column):
    homes = CELLS.assign(who=[f"SUBJ7{n:04}" for n in range(len(CELLS))], first=2010, last=2012)
    homes[column] = "12 Elm Road"
    with pytest.raises(InputError) as refusal:
        exposure_history(model, homes, **FIELDS, **XY)
    assert "Elm" not in str(refusal.value)
    assert "SUBJ7" not in str(refusal.value)
