from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from qgis_support import box, legend, make_layer, refusal, run

RNG = np.random.default_rng(0)
XY = RNG.random((900, 2)) * [2, 1]
A, B = RNG.normal(size=(2, 900))
SIGNAL = np.where(XY[:, 0] < 1, A, B) * 2 + 0.5 * RNG.normal(size=900)
COLUMNS = {
    "a": A,
    "b": B,
    "east": XY[:, 0],
    "y": SIGNAL,
    "slide": np.where(SIGNAL > 0, "Yes", "No"),
}


def halves():
    regions = make_layer([box(0, 0, 1, 1), box(1, 0, 2, 1)], {"name": ["1", "2"]}, kind="Polygon")
    return {"REGIONS": regions, "REGION_FIELD": "name", "OUTPUT": "memory:"}


@pytest.mark.parametrize(("target", "validation"), [("y", "random"), ("slide", "spatial")])
def test_without_a_model_every_row_is_scored_held_out(target, validation):
    outcome = run(
        "regionalimportance",
        INPUT=make_layer(XY, COLUMNS),
        TARGET=target,
        FEATURES="a;b;east",
        VALIDATION=validation,
        DIAGNOSIS="memory:",
        **halves(),
    )
    regions = outcome.columns()
    assert (regions["dominant"].tolist(), regions["n"].sum()) == (["a", "b"], 900)
    assert ("positive class of 'slide' is 'Yes'" in outcome.log) == (target == "slide")
    assert [label.split(":")[0] for label in legend(outcome.layer("DIAGNOSIS"))[:4]] == [
        "healthy",
        "easy",
        "missing driver",
        "over-reliant",
    ]


def test_region_folds_never_show_a_model_the_region_it_is_scored_in():
    parameters = {"INPUT": make_layer(XY, COLUMNS), "TARGET": "y", "FEATURES": "a;b", **halves()}
    outcome = run("regionalimportance", VALIDATION="regions", METRIC="r2", **parameters)
    assert outcome["SCORE"] < 0.05


def test_polygon_samples_are_dissolved_into_regions():
    squares = [box(i % 20, i // 20, i % 20 + 1, i // 20 + 1) for i in range(300)]
    layer = make_layer(squares, {"a": A[:300], "state": ["s"] * 200 + [None] * 100}, kind="Polygon")
    outcome = run(
        "regionalimportance", INPUT=layer, DISSOLVE_FIELD="state", FORMULA="a", OUTPUT="memory:"
    )
    areas = {f["region"]: (f["n"], f.geometry().area()) for f in outcome.layer().getFeatures()}
    assert areas == {"s": (200, 200), "(unnamed)": (100, 100)}


@pytest.mark.parametrize(
    ("target", "learner"), [("y", "boosting"), ("slide", "boosting"), ("y", "linear")]
)
def test_a_trained_model_predicts_and_is_explained_on_unseen_rows_only(tmp_path, target, learner):
    layer, model = make_layer(XY, COLUMNS), tmp_path / "model.json"
    trained = run(
        "trainmodel",
        INPUT=layer,
        TARGET=target,
        FEATURES="a;b;east",
        LEARNER=learner,
        HOLDOUT=0.3,
        MODEL=model,
        HELD_OUT=tmp_path / "held.shp",
        REPORT=tmp_path / "report.html",
    )
    assert len(trained.columns("HELD_OUT")["a"]) == 270
    assert "At 270 samples" in Path(trained["REPORT"]).read_text(encoding="utf-8")
    for samples, check in ((layer, None), (trained["HELD_OUT"], "pred")):
        explained = run(
            "regionalimportance",
            INPUT=samples,
            MODEL=model,
            TARGET=target,
            CHECK_FIELD=check,
            **halves(),
        )
        assert explained.columns()["n"].sum() == 270
        assert explained["SCORE"] == pytest.approx(trained["SCORE"])

    gap = make_layer([(0, 0)] * 2, {"a": [1.0, None], "b": [1.0, 1.0], "east": [0.5, 0.5]})
    columns = run("predictpoints", MODEL=model, INPUT=gap, OUTPUT="memory:").columns()
    assert columns["reliable"].tolist() == [1, 0]
    assert np.isnan(columns["pred"][1]) == (learner == "linear")
    assert (columns["pred_se"][0] > 0) == (target == "y")


def test_a_foreign_model_is_checked_against_the_users_own_predictions(tmp_path):
    frame, labels = pd.DataFrame(COLUMNS)[["east", "b", "a"]], np.where(SIGNAL > 0, "flood", "safe")
    estimator = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(frame, labels == "flood")
    estimator.booster_.save_model(tmp_path / "model.txt")
    mine = estimator.predict_proba(frame)[:, 1]
    layer = make_layer(XY, {**COLUMNS, "state": labels, "mine": mine.round(4), "stale": mine**2})
    parameters = {"INPUT": layer, "MODEL": tmp_path / "model.txt", "TARGET": "state", **halves()}
    assert "set POSITIVE_CLASS" in refusal("regionalimportance", **parameters)
    parameters["POSITIVE_CLASS"] = "flood"
    assert run("regionalimportance", CHECK_FIELD="mine", **parameters)["SCORE"] > 0.95
    assert "differ from CHECK_FIELD 'stale'" in refusal(
        "regionalimportance", CHECK_FIELD="stale", **parameters
    )


def test_the_target_cannot_be_a_feature():
    assert "predict itself" in refusal(
        "trainmodel", INPUT=make_layer(XY, COLUMNS), TARGET="y", FEATURES="a;y"
    )


def test_training_rows_are_recognised_by_place_where_features_repeat(tmp_path):
    layer = make_layer(XY, {"wet": (A > 0) * 1.0, "y": SIGNAL})
    trained = run(
        "trainmodel",
        INPUT=layer,
        TARGET="y",
        FEATURES="wet",
        HOLDOUT=0.3,
        MODEL=tmp_path / "m.json",
    )
    same, other = (
        run("regionalimportance", INPUT=samples, MODEL=trained["MODEL"], TARGET="y", **halves())
        for samples in (layer, make_layer(XY[::-1] * 0.999, {"wet": (A > 0) * 1.0, "y": SIGNAL}))
    )
    assert 270 <= same.columns()["n"].sum() <= 275
    assert other.columns()["n"].sum() == 900
