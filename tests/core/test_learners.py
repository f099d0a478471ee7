from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from datasets import shared, table
from sklearn import ensemble, linear_model, metrics

from mixatlas.core import InputError, load_model, regional_importance, save_model
from mixatlas.core.api.frames import cells_of
from mixatlas.core.data.observations import Places
from mixatlas.core.data.response import Response, read_response
from mixatlas.core.data.space import Space
from mixatlas.core.data.values.columns import learn_table
from mixatlas.core.data.values.rules import ValueRules
from mixatlas.core.explain.regional import measure_importance
from mixatlas.core.explain.scoring import Regions
from mixatlas.core.models.learners.boosting import boost
from mixatlas.core.models.learners.learning import Learner
from mixatlas.core.models.learners.samples import labelled
from mixatlas.core.models.learners.training import cross_fit, train_model
from mixatlas.core.models.requests import requested
from mixatlas.core.validation.folds import make_folds

FOREST = ["elevation", "eastness", "northness", "roughness", "dew_temp", "precip_annual"]
FOREST += [f"temp_{t}" for t in ("annual_mean", "annual_min", "annual_max", "january_min")]
FOREST += ["vapor_min", "vapor_max"]


def samples_of(frame, target):
    features = learn_table({n: cells_of(frame[n]) for n in frame}, len(frame), ValueRules())[0]
    return labelled(
        features,
        read_response("y", cells_of(target), ValueRules()),
        np.full((len(frame), 2), np.nan),
        Space(),
    )


@pytest.mark.slow
def test_boosting_matches_scikit_learn_on_california():
    frame = pd.read_csv(
        shared("data/california/housing.csv"), dtype={"ocean_proximity": "category"}
    )
    target = frame.pop("median_house_value")
    ours = train_model(samples_of(frame, target), holdout=0.3)
    peer = ensemble.HistGradientBoostingRegressor(random_state=0, categorical_features="from_dtype")
    peer.fit(frame[ours.trained], target[ours.trained])
    theirs = peer.score(frame[~ours.trained], target[~ours.trained])
    assert metrics.r2_score(ours.tested.target, ours.tested.predicted) >= theirs - 0.01


def test_boosting_matches_scikit_learn_on_the_forest_case():
    frame = pd.read_csv(shared("data/forested/forested_wa.csv"))
    ours, target = (
        train_model(samples_of(frame[FOREST], frame["forested"]), holdout=0.3),
        frame["forested"] == "Yes",
    )
    peer = ensemble.HistGradientBoostingClassifier(random_state=0).fit(
        frame[FOREST][ours.trained], target[ours.trained]
    )
    theirs = metrics.roc_auc_score(
        target[~ours.trained], peer.predict_proba(frame[FOREST][~ours.trained])[:, 1]
    )
    assert ours.score == pytest.approx(
        metrics.roc_auc_score(ours.tested.target, ours.tested.predicted)
    )
    assert ours.score >= theirs - 0.01


def test_boosting_learns_classes_from_categories_and_from_what_is_missing(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"soil": rng.choice(list("abcdefgh"), 900), "depth": rng.normal(size=900)})
    frame.loc[::3, "depth"] = np.nan
    target = np.where(
        frame["depth"].isna(), "gap", np.where(frame["soil"].isin(list("adg")), "wet", "dry")
    )
    trained = train_model(samples_of(frame, target), holdout=0.3)
    assert (trained.tested.predicted.argmax(axis=1) == trained.tested.target).all()
    save_model(trained.model, tmp_path / "model.json")
    np.testing.assert_array_equal(
        load_model(tmp_path / "model.json").estimate(trained.tested.samples.covariates.values),
        trained.tested.predicted,
    )


def test_boosting_stops_early_on_noise():
    rng = np.random.default_rng(1)
    trained = train_model(
        samples_of(
            pd.DataFrame(rng.normal(size=(800, 3)), columns=list("abc")), rng.normal(size=800)
        )
    )
    assert trained.model.estimate(rng.normal(size=(500, 3))).std() < 0.06


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_linear_models_equal_scikit_learns(classes):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        {"a": rng.normal(size=500), "b": rng.normal(size=500), "soil": rng.choice(list("xyz"), 500)}
    )
    y = (frame["a"] - frame["b"] + (frame["soil"] == "y") + rng.normal(size=500)).to_numpy()
    y = np.array(list("pqr"))[np.digitize(y, [0, 1][: classes - 1])] if classes else y
    ours = train_model(
        samples_of(frame.assign(twin=2 * frame["a"]), y), Learner("linear"), holdout=0.3
    )
    x = pd.get_dummies(frame, drop_first=True).to_numpy(float)
    peer = (
        linear_model.LogisticRegression(C=1e9, tol=1e-10, max_iter=999)
        if classes
        else linear_model.LinearRegression()
    )
    peer.fit(x[ours.trained], y[ours.trained])
    theirs = (peer.predict_proba if classes else peer.predict)(x[~ours.trained])
    np.testing.assert_allclose(
        ours.tested.predicted, theirs[:, 1] if classes == 2 else theirs, atol=1e-5
    )


def test_a_linear_standard_error_is_the_textbook_one():
    x, noise = np.random.default_rng(3).normal(size=(2, 40))
    model = train_model(samples_of(pd.DataFrame({"x": x}), x + noise), Learner("linear")).model
    residuals = x + noise - np.polyval(np.polyfit(x, x + noise, 1), x)
    leverage = 1 / 40 + (2 - x.mean()) ** 2 / ((x - x.mean()) ** 2).sum()
    expected = np.sqrt((residuals**2).sum() / 38 * (1 + leverage))
    assert model.predict(Places(np.array([[2.0]]), None)).columns["pred_se"] == pytest.approx(
        [expected]
    )


def test_cross_fitting_recovers_planted_drivers_and_gives_junk_nothing():
    rng = np.random.default_rng(4)
    zone, columns = (
        np.repeat(np.arange(3), 700),
        dict(zip(["a", "b", "c", "junk"], rng.normal(size=(4, 2100)))),
    )
    y = 2 * np.choose(zone, [columns["a"], columns["b"], columns["c"]]) + rng.normal(size=2100)
    samples = labelled(
        table({**columns, "zone": zone}), Response("y", y), rng.random((2100, 2)), Space()
    )
    result = measure_importance(
        cross_fit(samples, make_folds(samples, count=5)), y, Regions(list("pqr"), zone)
    )
    assert [(r.dominant.name, r.clear) for r in result.regions] == [
        ("a", True),
        ("b", True),
        ("c", True),
    ]
    assert np.abs(result.matrix[:, 3]).max() < 0.03


def test_training_rows_are_left_out_even_after_rounding_by_a_file_format():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(500, 2)), columns=["a", "b"])
    y = frame["a"] + rng.normal(size=500)
    trained = train_model(samples_of(frame, y), holdout=0.3)
    result = regional_importance(trained.model, frame.round(13), ["all"] * 500, y)
    assert (result.regions[0].n, result.score) == (150, pytest.approx(trained.score))
    with pytest.raises(InputError, match="HOLDOUT=0"):
        regional_importance(
            trained.model, frame[trained.trained], ["all"] * 350, y[trained.trained]
        )


def test_any_object_or_function_that_predicts_will_do():
    rng = np.random.default_rng(6)
    frame = pd.DataFrame(
        {"a": rng.normal(size=900), "soil": pd.Categorical(rng.choice(list("xyz"), 900))}
    )
    y = np.where((frame["soil"] == "x") + 0.2 * frame["a"] > 0.5, "wet", "dry")
    estimator = ensemble.HistGradientBoostingClassifier(
        max_iter=10, categorical_features="from_dtype"
    ).fit(frame[:500], y[:500])
    by_object = regional_importance(estimator, frame[500:].assign(extra=1), ["r"] * 400, y[500:])
    assert (by_object.metric.name, by_object.ranking) == ("auc", ["soil", "a"])
    opaque = SimpleNamespace(predict_proba=estimator.predict_proba, classes_=estimator.classes_)
    np.testing.assert_allclose(
        regional_importance(opaque, frame[500:], ["r"] * 400, y[500:]).matrix, by_object.matrix
    )
    by_function = regional_importance(lambda x: 3 * x[:, 1], rng.normal(size=(300, 2)), [1] * 300)
    assert by_function.matrix[0] == pytest.approx([0, 3 * np.sqrt(2)], rel=0.1)


def test_training_rows_without_their_places_stop_but_the_grid_they_came_from_does_not():
    rng = np.random.default_rng(7)
    x, xy = rng.integers(300, size=400) * 1.0, rng.random((400, 2)) * 1e4
    samples = labelled(table({"x": x}), Response("y", x + rng.normal(size=400)), xy, Space())
    model = train_model(samples, Learner("linear"), holdout=0.3).model
    with pytest.raises(InputError, match="not at the places"):
        model.probe(Places(x[:, None], xy + 1e6))
    cells = np.repeat(np.arange(300.0), 10)[:, None]
    left_out = model.probe(Places(cells, rng.random((3000, 2)) * 1e4)).left_out
    assert left_out["that the model was trained on"].mean() < 0.6


def test_importance_calls_the_users_own_estimator():
    frame, calls = pd.DataFrame({"a": np.arange(200.0)}), []
    estimator = ensemble.HistGradientBoostingRegressor(max_iter=5).fit(frame, frame["a"])
    estimator.predict = lambda rows: calls.append(len(rows)) or np.zeros(len(rows))
    assert regional_importance(estimator, frame, ["r"] * 200).matrix.tolist() == [[0]]
    assert sum(calls) >= 2200


@pytest.mark.parametrize("seed", range(4))
def test_boosting_on_few_rows_is_as_good_as_a_random_forest(seed):
    frame = pd.read_csv(shared("data/forested/forested_wa.csv")).sample(frac=1, random_state=seed)
    x, y = frame[FOREST], frame["forested"] == "Yes"
    ours = train_model(samples_of(x[:500], y[:500]), Learner(seed=seed)).model.estimate(
        x[500:].to_numpy(float)
    )
    forest = ensemble.RandomForestClassifier(random_state=seed).fit(x[:500], y[:500])
    theirs = metrics.roc_auc_score(y[500:], forest.predict_proba(x[500:])[:, 1])
    assert metrics.roc_auc_score(y[500:], ours) >= theirs - 0.01


def test_boosting_is_never_a_constant_where_there_is_a_weak_signal():
    rng = np.random.default_rng(8)
    for seed in range(10):
        frame = pd.DataFrame(rng.normal(size=(750, 6)), columns=list("abcdef"))
        target = 0.6 * frame["a"] + rng.logistic(size=750) > 1.5
        model = train_model(samples_of(frame, target), Learner(seed=seed)).model
        assert np.corrcoef(model.estimate(frame.to_numpy()), frame["a"])[0, 1] > 0.4


def test_boosting_learns_from_a_cluster_that_holds_most_rows():
    rng = np.random.default_rng(9)
    x, dense = rng.normal(size=(21_000, 1)), np.arange(21_000) < 15_000
    x[dense] += 10
    target = np.sin(x[:, 0])
    clusters = np.where(dense, 0, np.arange(21_000))
    forest = boost(table({"x": x[:, 0]}), target, 0, clusters, clusters % 5).whole()
    assert metrics.r2_score(target[dense], forest.margins(x[dense])) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("rows", [300, 4000])
def test_the_intervals_of_trees_cover_skewed_values_where_they_are_low_and_high(rows, tmp_path):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows + 6000, 4))
    y = np.exp(0.7 * x[:, 0] + 0.3 * x[:, 1] + rng.normal(size=len(x)) / 2)
    frame = pd.DataFrame(x, columns=list("abcd"))
    save_model(
        train_model(samples_of(frame[:rows], y[:rows]), holdout=0).model, tmp_path / "m.json"
    )
    model = requested(load_model(tmp_path / "m.json"), "50", 2.0)
    found, y = model.predict(Places(x[rows:], x[rows:, :2])).columns, y[rows:]
    inside = (found["pred_lo"] <= y) & (y <= found["pred_hi"])
    assert 0.92 < inside.mean() < 0.98
    assert min(inside[x[rows:, 0] > 0.5].mean(), inside[x[rows:, 0] < -0.5].mean()) > 0.88
    assert np.mean(y < found["pred_q50"]) == pytest.approx(0.5, abs=0.07)
    assert found["p_over"].mean() == pytest.approx(np.mean(y > 2), abs=0.04)
    assert found["pred_lo"].min() >= 0


@pytest.mark.parametrize("learner", ["boosting", "linear"])
@pytest.mark.parametrize("shape", ["line", "ring"])
def test_places_that_are_unusual_only_in_combination_are_flagged(learner, shape, tmp_path):
    rng = np.random.default_rng(0)
    x, turn = rng.normal(size=(2200, 8)), rng.random(2200) * 2 * np.pi
    if shape == "line":
        x[:, 1], x[2000:, :2] = x[:, 0] + x[:, 1] / 4, [0.9, -0.9]
    else:
        x[:2000, :2] = (np.c_[np.cos(turn), np.sin(turn)] + x[:, :2] / 15)[:2000]
        x[2000:, :2] /= 10
    y, x[:, 0] = x[:, 0] + x[:, 1] + rng.normal(size=2200) / 3, np.exp(x[:, 0] / 2)
    samples = samples_of(pd.DataFrame(x[:1000], columns=list("abcdefgh")), y[:1000])
    save_model(train_model(samples, Learner(learner)).model, tmp_path / "m.json")
    doubts = load_model(tmp_path / "m.json").predict(Places(x[1000:], x[1000:, :2])).doubts
    flagged = np.any(list(doubts.values()), axis=0)
    assert flagged[:1000].mean() < 0.1
    assert flagged[1000:].mean() > 0.9


def test_a_model_does_not_hold_the_features_of_a_site_that_was_visited_often():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 4)).repeat(6, axis=0)
    samples = samples_of(pd.DataFrame(x, columns=list("abcd")), x.sum(1) + rng.normal(size=480))
    domain = train_model(samples, Learner("linear")).model.applicability.domain
    rows = np.hstack([axis.columns(x) for axis in domain.axes])
    assert np.abs(rows[:, None] - domain.centres).max(axis=2).min() > 0.01
