"""Files that could be read in several ways, against the library that wrote them."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy import sparse
from sklearn import compose, decomposition, ensemble, impute, linear_model, neighbors, svm
from sklearn import preprocessing as prep
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from mixatlas.core import InputError, export_sklearn, load_model, predict

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "a": RNG.normal(5e6, 1e3, 500).round(),
        "b": RNG.exponential(size=500).round(1),
        "lc": RNG.choice([11, 21, 41], 500),
        "soil": RNG.choice(["sand", "clay", "peat"], 500).astype(object),
    }
)
Y = (FRAME["a"] - 5e6) / 1e3 + FRAME["b"] + 2 * (FRAME["lc"] == 21) + (FRAME["soil"] == "clay")


def assert_agrees(path, frame, theirs, names=(), **options):
    ours = predict(load_model(path, names), frame, **options)["pred"]
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def assert_settled_by_check_field(path, frame, theirs, cause, names=()):
    with pytest.raises(InputError, match=f"{cause}.*CHECK_FIELD"):
        predict(load_model(path, names), frame)
    some = np.where(np.arange(len(frame)) < 50, theirs, np.nan)
    assert_agrees(path, frame.assign(mine=some), theirs, names, check_field="mine")


@pytest.mark.parametrize("name", ["model.ubj", "model.xgb", "model"])
@pytest.mark.filterwarnings("ignore:.*UBJSON")
def test_xgboosts_default_file_under_any_name(tmp_path, name):
    frame = FRAME.astype({"soil": "category"})
    estimator = xgboost.XGBRegressor(n_estimators=9, enable_categorical=True).fit(frame, Y)
    estimator.save_model(path := tmp_path / name)
    assert_agrees(path, FRAME, estimator.predict(frame))
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_a_booster_with_trees_past_its_best_iteration(tmp_path):
    frame = FRAME[["a", "b"]]
    train, test = xgboost.DMatrix(frame[:300], Y[:300]), xgboost.DMatrix(frame[300:], Y[300:])
    options = {"evals": [(test, "test")], "early_stopping_rounds": 2, "verbose_eval": False}
    booster = xgboost.train({}, train, 9, xgb_model=xgboost.train({}, train, 99, **options))
    booster.save_model(path := tmp_path / "m.json")
    assert_settled_by_check_field(path, frame, booster.predict(xgboost.DMatrix(frame)), "the best")
    best = booster.predict(xgboost.DMatrix(frame), iteration_range=(0, booster.best_iteration + 1))
    assert_agrees(path, frame, best, read_as="best")


@pytest.mark.parametrize("method", ["hist", "exact"])
@pytest.mark.parametrize("names", [["b", "one"], ["one"]])
def test_xgboost_on_a_sparse_matrix_and_on_a_dense_one(tmp_path, names, method):
    frame = FRAME.assign(b=FRAME["b"] * (FRAME["b"] > 0.7), one=(FRAME["lc"] == 21) * 2.2)[names]
    path, matrix = tmp_path / "m.json", sparse.csr_matrix(frame.to_numpy())
    estimator = xgboost.XGBRegressor(n_estimators=9, tree_method=method)
    estimator.fit(matrix, Y).save_model(path)
    assert_settled_by_check_field(path, frame, estimator.predict(matrix), "sparse", names)
    estimator.fit(frame.to_numpy(), Y).save_model(path)
    assert_agrees(path, frame, estimator.predict(frame.to_numpy()), names)


def test_categories_of_xgboost_before_3_1(tmp_path):
    frame = FRAME[["b", "lc"]].astype({"lc": "category"})
    estimator = xgboost.XGBRegressor(n_estimators=9, enable_categorical=True).fit(frame, Y)
    estimator.save_model(path := tmp_path / "m.json")
    document = json.loads(path.read_text())
    del document["learner"]["gradient_booster"]["model"]["cats"]
    path.write_text(json.dumps({**document, "version": [2, 1, 4]}))
    theirs = estimator.predict(frame)
    assert_settled_by_check_field(path, FRAME, theirs, "by its position")
    assert_agrees(path, frame.assign(lc=frame["lc"].cat.codes), theirs, read_as="codes")


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize(
    "names", [["lc", "n", "b"], ["n", "lc", "b"], ["soil", "n"], ["n", "soil"]]
)
def test_lightgbms_levels_go_with_their_own_column(tmp_path, ordered, names):
    plain = FRAME.assign(n=np.arange(500) % 3)[names]
    frame = plain.assign(
        **{n: pd.Categorical(plain[n], ordered=ordered) for n in {"lc", "soil"} & {*names}}
    )
    data = lightgbm.Dataset(frame, Y + (plain["n"] == 1), categorical_feature=["n"])
    booster = lightgbm.train({"verbose": -1, "min_data_per_group": 5}, data, 9)
    booster.save_model(tmp_path / "m.txt")
    assert_agrees(tmp_path / "m.txt", plain, booster.predict(frame))


@pytest.mark.parametrize("declared", [["n"], ["n", "lu"]])
def test_lightgbms_levels_that_overlap_another_columns_codes(tmp_path, declared):
    plain = pd.DataFrame({"n": np.arange(500) % 3, "lu": np.arange(500) % 4 + 1})
    frame = plain.astype({"lu": "category"})
    data = lightgbm.Dataset(frame, plain["n"] * plain["lu"], categorical_feature=declared)
    booster = lightgbm.train({"verbose": -1, "min_data_per_group": 5}, data, 9)
    booster.save_model(tmp_path / "m.txt")
    assert_agrees(tmp_path / "m.txt", plain, booster.predict(frame))


def onnx_file(path, estimator, rows, **options):
    from skl2onnx import to_onnx  # See scripts/test-newest.

    path.write_bytes(to_onnx(estimator, rows[:1], **options).SerializeToString())
    return path


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(),
        ensemble.RandomForestClassifier(3),
        neighbors.KNeighborsClassifier(),
    ],
)
@pytest.mark.parametrize("labels", [[1, 2, 3], [-5, 0, 300], ["x", "y", "z"]])
def test_onnx_classes_keep_their_labels(tmp_path, estimator, labels):
    rows, classes = RNG.normal(size=(200, 2)).astype(np.float32), np.array(labels)
    estimator.fit(rows, classes[np.digitize(rows[:, 0], [-0.5, 0.5])])
    path = onnx_file(tmp_path / "m.onnx", estimator, rows, options={"zipmap": False})
    ours = predict(load_model(path, ["u", "v"]), dict(zip("uv", rows.T)))["pred"]
    assert np.mean(ours == estimator.predict(rows).astype(str)) > 0.98


def test_onnx_without_probabilities_one_feature_and_one_hot(tmp_path):
    rows, path = FRAME[["b", "lc"]].to_numpy(np.float32), tmp_path / "m.onnx"
    with pytest.raises(InputError, match="CalibratedClassifierCV"):
        load_model(onnx_file(path, svm.LinearSVC().fit(rows, Y > 2), rows), ["b", "lc"])
    line = linear_model.Ridge().fit(rows[:, :1], Y)
    assert_agrees(onnx_file(path, line, rows[:, :1]), FRAME, line.predict(rows[:, :1]), ["b"])
    encoder = compose.make_column_transformer((prep.OneHotEncoder(), [1]), remainder="passthrough")
    pipeline = make_pipeline(encoder, linear_model.Ridge()).fit(rows, Y)
    assert_agrees(onnx_file(path, pipeline, rows), FRAME, pipeline.predict(rows), ["b", "lc"])


def usual(last, encoder=None, scaler=None):
    numbers = make_pipeline(
        impute.SimpleImputer(strategy="median", add_indicator=True), scaler or prep.StandardScaler()
    )
    encoder = encoder or prep.OneHotEncoder(handle_unknown="ignore")
    categories = make_pipeline(impute.SimpleImputer(strategy="most_frequent"), encoder)
    steps = compose.make_column_transformer((numbers, ["a", "b"]), (categories, ["soil", "lc"]))
    return make_pipeline(steps, last)


ORDINAL = prep.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)


@pytest.mark.parametrize(
    "estimator",
    [
        usual(linear_model.Ridge()),
        usual(
            linear_model.LogisticRegression(),
            prep.OneHotEncoder(drop="first", handle_unknown="ignore"),
        ),
        usual(ensemble.RandomForestRegressor(9, random_state=0), scaler=prep.MinMaxScaler()),
        usual(ensemble.GradientBoostingClassifier(n_estimators=9), prep.TargetEncoder()),
        usual(ensemble.HistGradientBoostingRegressor(max_iter=20, max_bins=9)),
        usual(
            ensemble.HistGradientBoostingRegressor(max_iter=9, categorical_features=[4, 5]), ORDINAL
        ),
        GridSearchCV(usual(linear_model.Ridge()), {"ridge__alpha": [1, 9]}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore:Found unknown")
def test_the_usual_pipeline_exports_with_gaps_and_new_categories(tmp_path, estimator):
    frame = FRAME.mask(np.random.default_rng(1).random(FRAME.shape) < 0.1).assign(id="dropped")
    classes = hasattr(estimator, "predict_proba")
    export_sklearn(estimator.fit(frame, Y > 2 if classes else Y), tmp_path / "m.json")
    frame.loc[:9, "soil"], frame.loc[5:14, "lc"] = "chalk", 90
    theirs = estimator.predict_proba(frame)[:, 1] if classes else estimator.predict(frame)
    assert_agrees(tmp_path / "m.json", frame.drop(columns="id"), theirs)


@pytest.mark.parametrize(
    "step",
    [
        decomposition.PCA(),
        prep.FunctionTransformer(np.arcsinh),
        prep.MinMaxScaler(clip=True),
        impute.SimpleImputer(missing_values=-999),
        impute.KNNImputer(),
        compose.make_column_transformer(
            (prep.OneHotEncoder(handle_unknown="ignore"), [1]), ("passthrough", [0, 1])
        ),
        make_pipeline(
            compose.make_column_transformer(("passthrough", [1, 0])),
            compose.make_column_transformer((prep.OneHotEncoder(), [0])),
        ),
    ],
)
def test_a_step_that_cannot_be_reproduced_is_refused(tmp_path, step):
    pipeline = make_pipeline(step, linear_model.Ridge()).fit(FRAME[["a", "b"]], Y)
    with pytest.raises(InputError, match="ONNX"):
        export_sklearn(pipeline, tmp_path / "m.json")
