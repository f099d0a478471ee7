"""Our reading of each format, against the library that wrote it."""

import json
import pickle

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mixatlas.core import InputError, export_sklearn, load_model
from mixatlas.core.api.frames import feature_values


def data(task, *, gaps=True, categories=True, rows=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a b": rng.normal(size=rows), "steps": rng.integers(-3, 4, rows) / 10})
    frame["whole"] = rng.normal(size=rows) * 100
    signal = frame["a b"] + 5 * frame["steps"] + frame["whole"] / 200 + 0.3 * rng.normal(size=rows)
    if categories:
        frame["soil"] = pd.Categorical(rng.choice(["sand", "clay", "peat", "loam", "silt"], rows))
        frame["code"] = pd.Categorical(rng.integers(40, size=rows) * 3)
        signal += frame["soil"].isin(["clay", "silt"]) + (frame["code"].astype(int) % 2)
    if gaps:
        for name in frame.columns.drop("whole"):
            frame.loc[rng.random(rows) < 0.1, name] = np.nan
    classes = np.digitize(signal, np.quantile(signal, [0.3, 0.7]))
    return frame, {
        "number": signal,
        "positive": np.exp(signal / 3),
        "two": classes // 2,
        "three": classes,
    }[task]


def awkward_rows(frame, model, *, gaps=True):
    """Put values on each threshold and one float either side, and blank some that never were."""
    rng, rows = np.random.default_rng(1), frame.copy()
    for j, feature in enumerate(model.features):
        trees = getattr(model.scorer, "trees", [])
        cuts = np.concatenate([[0.0], *(t.threshold[t.feature == j] for t in trees)])
        if feature.levels is None and frame.dtypes.iloc[j].kind == "f":
            cuts = rng.choice(cuts[np.abs(cuts) < 1e30], len(rows) // 2)
            single = cuts.astype(np.float32)
            beside = [np.nextafter(single, np.float32(9e9)), single, cuts, np.nextafter(cuts, 9e9)]
            rows.iloc[: len(cuts), j] = np.choose(rng.integers(4, size=len(cuts)), beside)
            if gaps:
                rows.iloc[-20:, j] = np.nan
    return rows


def assert_same(estimator, path, frame, *, gaps=True):
    model = load_model(path)
    rows = awkward_rows(frame, model, gaps=gaps)
    theirs = estimator.predict_proba(rows) if model.classes else estimator.predict(rows)
    ours = model.estimate(feature_values(rows[rows.columns[::-1]], model.features))
    np.testing.assert_allclose(ours, theirs[:, 1] if len(model.classes) == 2 else theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("number", {}),
        ("number", {"max_depth": 12}),
        ("number", {"booster": "dart", "rate_drop": 0.3}),
        ("number", {"booster": "dart", "rate_drop": 0.3, "normalize_type": "forest"}),
        ("three", {"booster": "dart", "rate_drop": 0.3}),
        ("number", {"objective": "reg:absoluteerror", "max_cat_to_onehot": 99}),
        ("number", {"early_stopping_rounds": 2, "learning_rate": 0.9, "num_parallel_tree": 2}),
        ("positive", {"objective": "count:poisson"}),
        ("positive", {"objective": "reg:tweedie"}),
        ("two", {}),
        ("three", {}),
        ("three", {"early_stopping_rounds": 2, "learning_rate": 0.9}),
    ],
)
def test_xgboost(tmp_path, task, options):
    frame, target = data(task)
    kind = xgboost.XGBClassifier if task in ("two", "three") else xgboost.XGBRegressor
    estimator = kind(n_estimators=25, enable_categorical=True, n_jobs=1, **options)
    estimator.fit(frame[:450], target[:450], eval_set=[(frame[450:], target[450:])], verbose=False)
    assert "early_stopping_rounds" not in options or estimator.best_iteration < 20
    estimator.save_model(tmp_path / "model.json")
    assert_same(estimator, tmp_path / "model.json", frame)


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("number", {}),
        ("number", {"num_leaves": 100, "min_child_samples": 2}),
        ("number", {"zero_as_missing": True}),
        ("number", {"use_missing": False}),
        ("number", {"boosting_type": "dart", "monotone_constraints": [1, 0, 0, 0, 0]}),
        ("number", {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
        ("number", {"min_child_samples": 999}),
        ("positive", {"objective": "gamma"}),
        ("two", {"sigmoid": 0.7}),
        ("three", {"early_stopping_round": 2, "learning_rate": 0.8}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*eval_set")
def test_lightgbm(tmp_path, task, options):
    frame, target = data(task)
    kind = lightgbm.LGBMClassifier if task in ("two", "three") else lightgbm.LGBMRegressor
    estimator = kind(n_estimators=25, min_data_per_group=5, verbose=-1, n_jobs=1, **options)
    estimator.fit(frame[:450], target[:450], eval_set=[(frame[450:], target[450:])])
    estimator.booster_.save_model(tmp_path / "model.txt")
    assert_same(estimator, tmp_path / "model.txt", frame)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_model_of_unnamed_columns_and_raw_codes_takes_names_in_order(tmp_path, library):
    rng = np.random.default_rng(2)
    x = np.column_stack([rng.normal(size=500), rng.integers(40, size=500)])
    y, path = x[:, 0] + x[:, 1] % 3, tmp_path / "model.json"
    rows = np.vstack([x, [[0, 99], [0, np.nan]]])
    if library == "xgboost":
        booster = xgboost.train({}, xgboost.DMatrix(x, y, feature_types=["q", "c"]), 5)
        theirs = booster.predict(xgboost.DMatrix(rows, feature_types=["q", "c"]))
    else:
        booster = lightgbm.train(
            {"verbose": -1, "min_data_per_group": 5},
            lightgbm.Dataset(x, y, categorical_feature=[1]),
            5,
        )
        theirs = booster.predict(rows)
    booster.save_model(path)
    with pytest.raises(InputError, match="list all 2 in FEATURES"):
        load_model(path)
    np.testing.assert_allclose(load_model(path, ["u", "v"]).estimate(rows), theirs, atol=1e-5)


@pytest.mark.parametrize(
    ("task", "estimator", "gaps", "categories"),
    [
        ("number", ensemble.RandomForestRegressor(5), True, False),
        ("two", ensemble.ExtraTreesClassifier(5, max_depth=5), False, False),
        ("three", ensemble.RandomForestClassifier(5), True, False),
        ("three", tree.DecisionTreeClassifier(), True, False),
        (
            "number",
            ensemble.GradientBoostingRegressor(loss="huber", n_iter_no_change=2),
            False,
            False,
        ),
        (
            "two",
            ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=9),
            False,
            False,
        ),
        ("three", ensemble.GradientBoostingClassifier(n_estimators=9), False, False),
        (
            "positive",
            ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=9),
            True,
            False,
        ),
        (
            "three",
            ensemble.HistGradientBoostingClassifier(
                early_stopping=True, categorical_features="from_dtype"
            ),
            True,
            True,
        ),
        ("number", linear_model.Ridge(), False, False),
        (
            "positive",
            make_pipeline(StandardScaler(), linear_model.PoissonRegressor()),
            False,
            False,
        ),
        ("two", make_pipeline(StandardScaler(), linear_model.LogisticRegression()), False, False),
        ("three", linear_model.LogisticRegression(max_iter=999), False, False),
    ],
)
def test_scikit_learn(tmp_path, task, estimator, gaps, categories):
    frame, target = data(task, gaps=gaps, categories=categories)
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=0)
    export_sklearn(estimator.fit(frame, target), tmp_path / "model.json")
    assert_same(estimator, tmp_path / "model.json", frame, gaps=gaps)


@pytest.mark.parametrize(("task", "zipmap"), [("number", None), ("two", True), ("three", False)])
def test_onnx(tmp_path, task, zipmap):
    from skl2onnx import to_onnx  # See scripts/test-newest.

    frame, target = data(task, gaps=False, categories=False)
    rows = frame.to_numpy(np.float32)
    estimator = (
        linear_model.Ridge() if zipmap is None else linear_model.LogisticRegression(max_iter=999)
    )
    graph = to_onnx(
        estimator.fit(rows, target),
        rows[:1],
        options=None if zipmap is None else {"zipmap": zipmap},
    )
    graph.metadata_props.add(key="feature_names", value=json.dumps(list(frame)))
    (tmp_path / "model.onnx").write_bytes(graph.SerializeToString())
    theirs = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"X": rows})[-1]
    theirs = [row[1] for row in theirs] if zipmap else np.squeeze(theirs)
    model = load_model(tmp_path / "model.onnx")
    ours = model.estimate(feature_values(frame[frame.columns[::-1]], model.features))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_what_cannot_be_reproduced_is_refused(tmp_path):
    frame, target = data("number", gaps=False, categories=False)
    xgboost.XGBRegressor(booster="gblinear").fit(frame, target).save_model(tmp_path / "a.json")
    lightgbm.LGBMRegressor(linear_tree=True, verbose=-1).fit(frame, target).booster_.save_model(
        tmp_path / "b.txt"
    )
    (tmp_path / "c.json").write_bytes(pickle.dumps([1]))
    (tmp_path / "d.onnx").write_bytes(b"junk")
    for name, words in [
        ("a.json", "tree boosters"),
        ("b.txt", "linear trees"),
        ("c.json", "export_sklearn"),
        ("d.onnx", "cannot load"),
    ]:
        with pytest.raises(InputError, match=words):
            load_model(tmp_path / name)
    with pytest.raises(InputError, match="cannot be exported"):
        export_sklearn(neighbors.KNeighborsRegressor().fit(frame, target), tmp_path / "e.json")
    with pytest.raises(InputError, match="cannot be reproduced"):
        export_sklearn(
            linear_model.TweedieRegressor(power=1.5).fit(frame / 100, np.exp(target)),
            tmp_path / "e.json",
        )


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_damaged_file_is_refused_or_still_a_finite_model(tmp_path, library):
    frame, target = data("three")
    path, rng = tmp_path / "model.json", np.random.default_rng(3)
    if library == "xgboost":
        xgboost.XGBClassifier(n_estimators=1, max_depth=2, enable_categorical=True).fit(
            frame, target
        ).save_model(path)
    else:
        lightgbm.LGBMClassifier(n_estimators=1, num_leaves=4, verbose=-1).fit(
            frame, target
        ).booster_.save_model(path)
    text, refused = path.read_text(), 0
    digits = [i for i, character in enumerate(text[:3000]) if character.isdigit()]
    for _ in range(400):
        at = rng.choice(digits)
        path.write_text(
            text[:at] + rng.choice(["0", "1", "-7", "", "x", "9" * 12]) + text[at + 1 :]
        )
        try:
            model = load_model(path)
        except InputError:
            refused += 1
        else:
            assert np.isfinite(model.estimate(np.zeros((2, len(model.features))))).all()
    assert refused > 50


def test_a_cyclic_tree_is_refused(tmp_path):
    frame, target = data("number", categories=False)
    xgboost.XGBRegressor(n_estimators=1).fit(frame, target).save_model(tmp_path / "model.json")
    document = json.loads((tmp_path / "model.json").read_text())
    document["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"][3] = 1
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="cycle"):
        load_model(tmp_path / "model.json")
