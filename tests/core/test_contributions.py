"""Contributions against the libraries' own, closed forms, and Shapley's definition."""

import json
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from datasets import gaussian_field, monitors, table
from sklearn import ensemble, linear_model, pipeline, preprocessing

from mixatlas.core.data.observations import Places
from mixatlas.core.data.response import Response
from mixatlas.core.data.space import Space
from mixatlas.core.explain.contributions.explainer import Explainer
from mixatlas.core.models.foreign.sklearn_export import from_sklearn
from mixatlas.core.models.kriging.fit import fit_kriging
from mixatlas.core.models.kriging.settings import KrigingSettings
from mixatlas.core.models.learners.learning import Learner
from mixatlas.core.models.learners.model import LearnedModel
from mixatlas.core.models.learners.samples import labelled
from mixatlas.core.models.learners.training import train_model
from mixatlas.core.models.model_file import load_model, save_model
from mixatlas.core.runtime.errors import DataError

RNG = np.random.default_rng(0)
X = RNG.normal(size=(600, 5))
Y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] * (X[:, 0] > 0) + RNG.normal(size=600) / 4
FRAME = pd.DataFrame(np.where(RNG.random(X.shape) < 0.1, np.nan, X), columns=list("abcde"))
FRAME["kind"] = pd.Categorical(np.array(list("pqrs"))[(2 * Y).astype(int) % 4])
VALUES = FRAME.assign(kind=FRAME["kind"].cat.codes).to_numpy(float)
TARGETS = {"numbers": Y, "two": 1 * (Y > 0), "three": np.digitize(Y, [-0.6, 0.6])}


def explained(model, values, xy=None, groups=None):
    """Return the columns, and the contributions as a matrix, having checked that they add up."""
    places = Places(values, np.full((len(values), 2), np.nan) if xy is None else xy)
    columns = Explainer(model, lambda: values, groups).predict(places).columns
    parts = np.column_stack([c for name, c in columns.items() if name.startswith("c_")])
    np.testing.assert_allclose(columns["base"] + parts.sum(axis=1), columns["pred"], atol=1e-9)
    return columns, parts


def shapley(worth, players):
    found = np.zeros(players)
    for i in range(players):
        for size in range(players):
            for others in combinations(set(range(players)) - {i}, size):
                gain = worth({*others, i}) - worth(set(others))
                found[i] += gain / players / comb(players - 1, size)
    return found


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_trees_equal_their_librarys_own(library, target, tmp_path):
    xgboost, lightgbm = map(pytest.importorskip, ("xgboost", "lightgbm"))
    kind = "Regressor" if target == "numbers" else "Classifier"
    if library == "xgboost":
        fitted = getattr(xgboost, f"XGB{kind}")(
            n_estimators=20, max_depth=7, enable_categorical=True
        )
        booster = fitted.fit(FRAME, TARGETS[target]).get_booster()
        theirs = booster.predict(
            xgboost.DMatrix(FRAME, enable_categorical=True), pred_contribs=True
        )
    else:
        fitted = getattr(lightgbm, f"LGBM{kind}")(n_estimators=20, min_child_samples=3, verbose=-1)
        booster = fitted.fit(FRAME, TARGETS[target]).booster_
        theirs = booster.predict(FRAME, pred_contrib=True)
    booster.save_model(path := tmp_path / "model.json")
    theirs = np.reshape(theirs, (600, -1, 7))
    theirs = theirs[np.arange(600), theirs.sum(axis=2).argmax(axis=1)]
    columns, parts = explained(load_model(path, read_as=["dense"] * (library == "xgboost")), VALUES)
    np.testing.assert_allclose(np.column_stack([parts, columns["base"]]), theirs, atol=1e-5)
    np.testing.assert_array_equal(columns["top"], np.abs(parts).argmax(axis=1))
    if target != "numbers":
        chances = fitted.predict_proba(FRAME)
        expected = chances[:, 1] if target == "two" else chances.max(axis=1)
        np.testing.assert_allclose(columns["response"], expected, atol=1e-5)


def test_a_deep_tree_meets_the_definition_with_its_covers_or_with_the_rows(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcde"))
    fitted = ensemble.ExtraTreesRegressor(1, random_state=0).fit(frame, Y)
    nodes = fitted.estimators_[0].tree_

    def expected(row, known, node=0):
        sides = nodes.children_left[node], nodes.children_right[node]
        if sides[0] < 0:
            return nodes.value[node, 0, 0]
        if (j := nodes.feature[node]) in known:
            return expected(row, known, sides[int(row[j] > nodes.threshold[node])])
        sizes = nodes.n_node_samples
        return sum(sizes[side] * expected(row, known, side) for side in sides) / sizes[node]

    save_model(from_sklearn(fitted), path := tmp_path / "model.json")
    model = load_model(path)
    right = [shapley(lambda known, row=row: expected(row, known), 5) for row in X[:2]]
    np.testing.assert_allclose(explained(model, X[:2])[1], right, atol=1e-10)
    bare = replace(model.scorer, trees=[replace(t, cover=None) for t in model.scorer.trees])
    np.testing.assert_allclose(explained(replace(model, scorer=bare), X)[1][:2], right, atol=1e-9)
    with pytest.raises(DataError, match="at least 10"):
        explained(replace(model, scorer=bare), X[:3])


def test_a_linear_model_has_the_closed_form():
    frame = pd.DataFrame(X + 3, columns=list("abcde"))
    slopes = linear_model.LinearRegression().fit(frame, Y).coef_
    samples = labelled(table(dict(frame)), Response("y", Y), X[:, :2], Space())
    ours = train_model(samples, Learner("linear")).model
    np.testing.assert_allclose(explained(ours, X[:1] + 3)[1], (X - X.mean(0))[:1] * slopes)
    steps = pipeline.make_pipeline(preprocessing.MinMaxScaler(), linear_model.LinearRegression())
    theirs = from_sklearn(steps.fit(frame, Y))
    np.testing.assert_allclose(explained(theirs, X + 3)[1], (X - X.mean(0)) * slopes, atol=1e-12)
    grouped = explained(theirs, X + 3, groups={"both": ["a", "c"]})[0]
    np.testing.assert_allclose(grouped["c_both"], (X - X.mean(0))[:, [0, 2]] @ slopes[[0, 2]])


def test_any_other_model_is_sampled_close_to_the_definition():
    class Function:
        width = 1

        def margins(self, x):
            return (x[:, 0] * x[:, 1] * (x[:, 2] > 0) + 2 * x[:, 3] + np.sin(x[:, 2]))[:, None]

    model = LearnedModel("y", table(dict(zip("abcde", X.T))).features, Function(), "identity")

    def worth(row, known):
        return model.estimate(np.where(np.isin(range(5), list(known)), row, X)).mean()

    right = np.array([shapley(lambda known, row=row: worth(row, known), 5) for row in X[:30]])
    parts = explained(model, X)[1]
    assert np.std(parts[:30] - right) < 0.08 * right.std()
    assert not parts[:, 4].any()


@pytest.mark.parametrize(
    "settings",
    [KrigingSettings(), KrigingSettings(transform="none", covariance="exponential")],
    ids=["automatic", "plain"],
)
def test_kriging_is_split_into_covariates_and_location(settings):
    rng = np.random.default_rng(1)
    xy, a, b = rng.random((260, 2)) * 1000, *rng.normal(size=(2, 260))
    field = gaussian_field(rng, xy, 300, 0.02)
    rows = monitors(xy[:200], {"y": (20 + 2 * a + field)[:200]}, {"a": a[:200], "b": b[:200]})
    model, values = fit_kriging(rows, settings).model, np.column_stack([a, b])
    values[-1, 0] = np.nan
    columns, _ = explained(model, values, xy)
    np.testing.assert_allclose(columns["pred"], model.predict(Places(values, xy)).columns["pred"])
    np.testing.assert_allclose(columns["c_a"][:-1], 2 * (a - a[:200].mean())[:-1], atol=0.5)
    assert np.nanstd(columns["c_b"]) < 0.1
    assert np.corrcoef(columns["c_location"][:-1], field[:-1])[0, 1] > 0.9
    assert np.isnan([columns[name][-1] for name in ("pred", "base", "c_b", "top")]).all()


def test_damaged_covers_are_refused(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    fitted = xgboost.XGBRegressor(n_estimators=2).fit(pd.DataFrame(X, columns=list("abcde")), Y)
    fitted.save_model(path := tmp_path / "model.json")
    stored = json.loads(path.read_text())
    stored["learner"]["gradient_booster"]["model"]["trees"][0]["sum_hessian"].pop()
    path.write_text(json.dumps(stored))
    with pytest.raises(Exception, match="covers"):
        load_model(path)
