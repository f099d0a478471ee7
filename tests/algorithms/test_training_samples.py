"""Training polygons, presences, TRAINING and RIVAL, through the algorithms."""

import numpy as np
import pandas as pd
import pytest
from datasets import BUNDLED
from qgis_support import bands_of, box, legend, make_layer, refusal, run
from sklearn.linear_model import Ridge
from xgboost import XGBRegressor

from mixatlas.core import export_sklearn

MEMORY = "TEMPORARY_OUTPUT"
SAMPLES, CELLS, BLOCKS = (BUNDLED / f"meuse_{n}.gpkg" for n in ("samples", "cells", "blocks"))
RASTERS = {
    "COVARIATE_RASTERS": BUNDLED / "meuse_covariates.tif",
    "CATEGORICAL_RASTERS": "soil;ffreq",
}
RD = "EPSG:28992"


@pytest.fixture(scope="module")
def cells():
    """The centres of Meuse's cells, and their distance to the river."""
    dist = bands_of(RASTERS["COVARIATE_RASTERS"])["dist"]
    rows, columns = np.nonzero(~np.isnan(dist))
    return np.column_stack([178_460 + 40 * columns, 333_740 - 40 * rows]), dist[rows, columns]


def test_a_polygon_gives_all_of_its_pixels_and_is_held_out_whole(cells, tmp_path):
    xy, dist = (array[::53] for array in cells)
    shapes = [box(x - 60, y - 60, x + 60, y + 60) for x, y in xy]
    shapes[0] = box(*(xy[0] + 1), *(xy[0] + 3))
    layer = make_layer(shapes, {"cover": np.where(dist < 0.25, "wet", "dry")}, RD, "Polygon")
    given = {"INPUT": layer, "TARGET": "cover", **RASTERS}
    outcome = run("trainmodel", **given, HELD_OUT=tmp_path / "held.gpkg", MODEL=tmp_path / "m.json")
    held = outcome.columns("HELD_OUT")
    assert len(held["fold"]) == 1 + 9 * (len(xy) - 1)
    assert (np.ptp(held["fold"][1:].reshape(-1, 9), axis=1) == 0).all()
    assert np.mean(held["pred_class"] == held["cover"]) > 0.8

    whole = make_layer([box(170_000, 320_000, 190_000, 340_000)], {"id": [1]}, RD, "Polygon")
    explained = run(
        "regionalimportance", **given, MODEL=tmp_path / "m.json", REGIONS=whole, OUTPUT=MEMORY
    )
    assert explained["SCORE"] == pytest.approx(outcome["SCORE"], abs=0.002)
    assert explained.columns()["dominant"].tolist() == ["dist"]
    one_each = run("trainmodel", **given, POLYGONS="point", HELD_OUT=MEMORY)
    assert len(one_each.columns("HELD_OUT")["fold"]) == len(xy)


def test_presences_are_set_against_a_background(cells, tmp_path):
    xy, dist = cells
    chances = 0.5 * np.exp(-dist / 0.1)
    present = np.random.default_rng(0).random(len(dist)) < chances
    oaks = make_layer(xy[present], {"id": range(present.sum())}, RD, name="oaks")
    given = {"INPUT": oaks, "BACKGROUND": 1500, **RASTERS, "MODEL": tmp_path / "m.json"}
    outcome = run("trainmodel", **given, HELD_OUT=MEMORY, REPORT=tmp_path / "r.html")
    held = outcome.columns("HELD_OUT")
    assert np.sum(held["oaks"] == "background") == 1500
    assert held["dist"][held["oaks"] == "background"].mean() == pytest.approx(dist.mean(), rel=0.05)
    assert outcome["SCORE"] > 0.75
    assert "only rank the places" in outcome.log

    run("trainmodel", **given, PREVALENCE=float(present.mean()))
    rasters = RASTERS["COVARIATE_RASTERS"]
    run(
        "predictraster",
        MODEL=tmp_path / "m.json",
        COVARIATE_RASTERS=rasters,
        OUTPUT=tmp_path / "p.tif",
    )
    assert np.nanmean(bands_of(tmp_path / "p.tif")["pred"]) == pytest.approx(
        present.mean(), rel=0.2
    )
    assert "leave FEATURES empty" in refusal("trainmodel", **given, FEATURES="id")
    assert "every sample is a presence" in refusal("trainmodel", **given, TARGET="id")
    assert "Give a TARGET" in refusal("trainmodel", INPUT=oaks, **RASTERS)


@pytest.mark.parametrize("target", ["lime", "soil"])
def test_the_report_of_classes_has_its_curves_and_an_interval(target, tmp_path):
    given = {"INPUT": SAMPLES, "TARGET": target, "FEATURES": "dist;elev", "CATEGORICAL": target}
    run("trainmodel", **given, REPORT=tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "95% interval 0." in text
    assert "ROC curve" in text
    assert ("probabilities assume that 28%" in text) == (target == "lime")


def test_own_folds_are_kept_and_check_field_takes_either_prediction(tmp_path):
    rng = np.random.default_rng(0)
    a = rng.normal(size=300)
    columns = {"a": a, "y": a + rng.normal(size=300), "part": np.arange(300) % 3}
    layer = make_layer(rng.random((300, 2)), columns)
    model = tmp_path / "m.json"
    given = {"TARGET": "y", "MODEL": model}
    trained = run(
        "trainmodel", INPUT=layer, **given, FEATURES="a", FOLD_FIELD="part", HELD_OUT=MEMORY
    )
    held = trained.columns("HELD_OUT")
    assert len(set(zip(held["part"], held["fold"]))) == 3
    applied = run("predictpoints", MODEL=model, INPUT=layer, OUTPUT=MEMORY)
    for samples in (trained.layer("HELD_OUT"), applied.layer()):
        explained = run("regionalimportance", INPUT=samples, **given, CHECK_FIELD="pred")
        assert explained["SCORE"] == pytest.approx(trained["SCORE"])
    assert "at most 20" in refusal("trainmodel", INPUT=layer, **given, FEATURES="a", FOLDS=21)


def test_training_tells_another_librarys_model_where_it_applies(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"dist": rng.uniform(0.2, 0.6, 300)})
    XGBRegressor(n_estimators=10).fit(frame, frame["dist"]).save_model(tmp_path / "m.json")
    frame.to_csv(tmp_path / "training.csv", index_label="id")
    model = {"MODEL": tmp_path / "m.json"}
    training = {"TRAINING": tmp_path / "training.csv"}

    unchecked = run("predictpoints", **model, INPUT=CELLS, OUTPUT=MEMORY)
    assert np.isnan(unchecked.columns()["reliable"]).all()
    assert "give those rows as TRAINING" in unchecked.columns()["reason"][0]
    drawn = unchecked.layer().renderer().rootRule().children()[0]
    assert drawn.filterExpression() == '"reliable" IS NOT 0'
    for tool in ("predictpoints", "explainpoints"):
        found = run(tool, **model, **training, INPUT=CELLS, OUTPUT=MEMORY).columns()
        assert not found["reliable"][(found["dist"] < 0.18) | (found["dist"] > 0.63)].any()
        assert found["reliable"][(found["dist"] > 0.22) & (found["dist"] < 0.58)].mean() > 0.9

    grid = {**model, "COVARIATE_RASTERS": RASTERS["COVARIATE_RASTERS"], "UNRELIABLE": MEMORY}
    assert np.isnan(run("predictraster", **grid).columns("UNRELIABLE")["reliable"]).all()
    outcome = run("predictraster", **grid, **training, OUTPUT=tmp_path / "p.tif")
    assert np.sum(bands_of(tmp_path / "p.tif")["dissimilarity"] > 1) == np.sum(
        found["reliable"] == 0
    )
    symbol = outcome.layer("UNRELIABLE").renderer().rootRule().children()[0].symbol()
    assert {part.layerType() for part in symbol.symbolLayers()} == {"LinePatternFill", "SimpleFill"}


@pytest.mark.parametrize("target", ["y", "slide"])
@pytest.mark.parametrize("cross_fitted", [False, True])
def test_a_rival_gains_where_its_feature_acts(tmp_path, target, cross_fitted):
    rng = np.random.default_rng(0)
    xy = rng.random((900, 2)) * [2, 1]
    a, b = rng.normal(size=(2, 900))
    y = a + 2 * b * (xy[:, 0] > 1) + 0.3 * rng.normal(size=900)
    layer = make_layer(
        xy, {"a": a, "b": b, "east": xy[:, 0], "y": y, "slide": np.where(y > 0, "Yes", "No")}
    )
    given = {"INPUT": layer, "TARGET": target}
    run("trainmodel", **given, FEATURES="a;east", MODEL=tmp_path / "first.json")
    flipped = {"POSITIVE_CLASS": "No"} if target == "slide" else {}
    run("trainmodel", **given, FEATURES="a;b;east", MODEL=tmp_path / "rival.json", **flipped)
    halves = make_layer(
        [box(0, 0, 1, 1), box(1, 0, 2, 1)], {"name": ["west", "east"]}, kind="Polygon"
    )
    first = {"FEATURES": "a;east"} if cross_fitted else {"MODEL": tmp_path / "first.json"}
    given.update(first, RIVAL=tmp_path / "rival.json", REGIONS=halves, REGION_FIELD="name")
    outcome = run("regionalimportance", **given, DIAGNOSIS=MEMORY, REPORT=tmp_path / "r.html")
    found = outcome.columns("DIAGNOSIS")
    assert dict(zip(found["region"], found["gain_lo"] > 0)) == {"west": False, "east": True}
    assert ((found["gain_lo"] < found["gain"]) & (found["gain"] < found["gain_hi"])).all()
    assert "clearly better in 1 of 2 regions ('east')" in outcome.log
    assert legend(outcome.layer("DIAGNOSIS"))[0].startswith("healthy")
    if not cross_fitted:
        assert "give a TARGET" in refusal("regionalimportance", **{**given, "TARGET": None})


def test_a_rival_that_has_seen_the_samples_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=200)})
    y = frame.a + rng.normal(size=200)
    export_sklearn(Ridge().fit(frame, y), tmp_path / "rival.json", training=frame)
    layer = make_layer(rng.random((200, 2)), {"a": frame.a.to_numpy(), "y": y.to_numpy()})
    given = {"INPUT": layer, "TARGET": "y", "FEATURES": "a", "RIVAL": tmp_path / "rival.json"}
    assert "any gain would be false" in refusal("regionalimportance", **given)
