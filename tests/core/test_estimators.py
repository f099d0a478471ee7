"""The estimators and the splitter, inside scikit-learn and against gstat."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from datasets import DATA, ROOT
from scipy.spatial.distance import cdist
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mixatlas.core import (
    Boosting,
    InputError,
    Kriging,
    Mixtures,
    SpatialFolds,
    fit_mixtures,
    load_model,
    predict,
    regional_importance,
    save_model,
)

MEUSE = pd.read_csv(DATA / "meuse.csv")
GRID = pd.read_csv(DATA / "meuse_grid.csv")
X = MEUSE[["x", "y", "dist"]]
LOG_ZINC = np.log(MEUSE["zinc"])
METALS = ["copper", "lead", "zinc"]
WHERE = {"xy": ("x", "y"), "crs": "EPSG:28992"}
GSTAT = {"nugget": 0.05, "sill": 0.2, "range": 300, "transform": "none", "folds": 2}


def test_kriging_equals_gstat_from_a_frame_and_from_an_array():
    gstat = pd.read_csv(DATA / "meuse_universal_kriging.csv")
    cells = gstat.merge(GRID)[list(X)]
    from_frame = Kriging(**WHERE, **GSTAT).fit(X, LOG_ZINC)
    from_array = Kriging(crs="", **GSTAT).fit(X.to_numpy(), LOG_ZINC.to_numpy())
    for kriging, rows in ((from_frame, cells), (from_array, cells.to_numpy())):
        mean, error = kriging.predict(rows, return_std=True)
        assert mean == pytest.approx(gstat["pred"].to_numpy(), rel=1e-6)
        assert error == pytest.approx(gstat["se"].to_numpy(), rel=1e-6)
    assert list(from_frame.feature_names_in_) == list(X)
    assert from_frame.model_.variable == "zinc"


@pytest.mark.parametrize("kind", [Kriging, Mixtures, Boosting])
def test_parameters_survive_cloning_and_an_unfitted_estimator_says_so(kind):
    estimator = kind(**WHERE, missing_codes=[-9]).set_params(seed=3)
    copy = clone(estimator)
    assert copy.get_params() == estimator.get_params()
    assert (copy.seed, copy.missing_codes) == (3, [-9])
    assert repr(kind(seed=3)) == f"{kind.__name__}(seed=3)"
    assert is_regressor(copy)
    with pytest.raises(InputError, match="call fit first"):
        copy.predict(X)


def test_a_search_finds_the_better_range():
    search = GridSearchCV(
        Kriging(**WHERE, **GSTAT),
        {"range": [1, 300]},
        cv=SpatialFolds(3, ("x", "y"), None, "random"),
    )
    assert search.fit(X, LOG_ZINC).best_params_ == {"range": 300}


def test_scaling_a_covariate_in_a_pipeline_changes_nothing():
    scale = ColumnTransformer([("where", "passthrough", [0, 1]), ("dist", StandardScaler(), [2])])
    pipeline = make_pipeline(scale, Kriging(crs="EPSG:28992", **GSTAT))
    folds = SpatialFolds(3, xy=("x", "y"))
    expected = cross_val_score(Kriging(**WHERE, **GSTAT), X, LOG_ZINC, cv=folds, scoring="r2")
    assert cross_val_score(pipeline, X, LOG_ZINC, cv=folds) == pytest.approx(expected)


@pytest.mark.parametrize("estimator", [Kriging(**WHERE, **GSTAT), Boosting(**WHERE, folds=2)])
def test_permutation_importance_tells_a_cause_from_noise(estimator):
    rows = X.assign(noise=np.random.default_rng(0).normal(size=len(X)))
    estimator.fit(rows[::2], LOG_ZINC[::2])
    found = permutation_importance(estimator, rows[1::2], LOG_ZINC[1::2], random_state=0)
    assert found.importances_mean[2] > 0.3
    assert abs(found.importances_mean[3]) < 0.1
    weights = MEUSE["elev"][1::2]
    expected = r2_score(LOG_ZINC[1::2], estimator.predict(rows[1::2]), sample_weight=weights)
    assert estimator.score(rows[1::2], LOG_ZINC[1::2], weights) == pytest.approx(expected)
    regional = regional_importance(
        estimator, rows[1::2], [1] * 77, LOG_ZINC[1::2], xy=("x", "y"), min_samples=20
    )
    assert regional.ranking[-1] == "noise"


def test_a_column_with_another_part_is_no_covariate():
    rows = X.assign(team=np.arange(len(X)) // 5, soil=MEUSE["soil"].astype("category"))
    model = Kriging(**WHERE, **GSTAT, group_field="team").fit(rows, LOG_ZINC).model_
    assert [(f.name, f.levels) for f in model.features] == [("dist", None), ("soil", tuple("123"))]


def test_mixtures_are_those_of_the_function_and_feed_a_pipeline():
    asked = {**WHERE, "components": 1, "folds": 2, "transform": "log"}
    fit = fit_mixtures(MEUSE, METALS, covariates=["dist"], **asked)
    expected = predict(fit, GRID[::100], xy=("x", "y"), pollutants=True)
    mixtures = Mixtures(**asked).fit(X, MEUSE[METALS])
    assert mixtures.components_ == pytest.approx(fit.model.mixtures.loadings.T)
    assert mixtures.transform(GRID[::100])[:, 0] == pytest.approx(expected["pc1"])
    values, errors = mixtures.predict(GRID[::100], return_std=True)
    assert values[:, 1] == pytest.approx(expected["lead"])
    assert errors[:, 2] == pytest.approx(expected["zinc_se"])
    moved = X.assign(x=X["x"] + 30)
    r2 = r2_score(MEUSE[METALS], mixtures.predict(moved))
    assert mixtures.score(moved, MEUSE[METALS]) == pytest.approx(r2)

    pipeline = make_pipeline(Mixtures(pollutants=METALS, **asked), LinearRegression())
    pipeline = clone(pipeline.set_output(transform="pandas"))
    pipeline.fit(MEUSE[[*X, *METALS]], 2 * mixtures.transform(X)[:, 0])
    assert list(pipeline[-1].feature_names_in_) == ["pc1"]
    assert pipeline.predict(GRID[::100]) == pytest.approx(2 * expected["pc1"])


@pytest.mark.parametrize(
    "labels", [["present", "absent"], ["Yes", "no"], [True, False], [7, 3], [10, 2, 5], list("cab")]
)
def test_classes_keep_their_labels_in_scikit_learns_order(labels):
    values = np.random.default_rng(0).uniform(size=(240, 2))
    y = np.array(labels)[(values[:, 0] * len(labels)).astype(int)]
    boosting = Boosting(kind="classes", folds=2).fit(values[:180], y[:180])
    assert is_classifier(boosting)
    assert list(boosting.classes_) == sorted(labels)
    chances = boosting.predict_proba(values[180:])
    assert chances.sum(axis=1) == pytest.approx(1)
    assert accuracy_score(y[180:], boosting.classes_[chances.argmax(axis=1)]) > 0.9
    right = accuracy_score(y[180:], boosting.predict(values[180:]))
    assert boosting.score(values[180:], y[180:]) == right > 0.9


def test_two_values_are_classes_to_a_scorer():
    folds = SpatialFolds(2, xy=("x", "y"))
    scores = cross_val_score(
        Boosting(**WHERE, folds=2), X, MEUSE["lime"], cv=folds, scoring="roc_auc"
    )
    assert scores.min() > 0.7
    assert not hasattr(Boosting(kind="numbers"), "predict_proba")


@pytest.mark.parametrize("estimator", [Kriging(**WHERE, folds=3), Boosting(**WHERE, folds=3)])
def test_a_saved_model_says_that_it_has_no_skill(estimator, tmp_path):
    estimator.fit(X, np.random.default_rng(0).normal(size=len(X)))
    save_model(estimator.model_, tmp_path / "model.json")
    found = predict(load_model(tmp_path / "model.json"), X[:3], xy=("x", "y"))
    assert found["pred"] == pytest.approx(estimator.predict(X[:3]), abs=1e-6)
    assert all("skill" in reason for reason in found["reason"])


def test_folds_hold_out_places_and_keep_sites_and_groups_whole():
    xy = np.vstack([X[["x", "y"]]] * 2)
    splits = list(SpatialFolds(4).split(xy))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(xy)))
    for train, test in splits:
        assert np.median(cdist(xy[test], xy[train]).min(axis=1)) > 300
    groups = np.arange(len(xy)) % 155 // 10
    for train, test in SpatialFolds(3).split(xy, groups=groups):
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Kriging().fit(X, LOG_ZINC), "pass xy"),
        (lambda: Kriging(xy=("x", "y")).fit(X, LOG_ZINC), "crs='EPSG:4326'"),
        (lambda: Kriging(**WHERE, nuget=1).fit(X, LOG_ZINC), "did you mean 'nugget'"),
        (lambda: Kriging(**WHERE).fit(X, LOG_ZINC[:9]), "155 rows and y has 9"),
        (lambda: Kriging(**WHERE).fit(X, MEUSE["landuse"]), "y holds classes"),
        (lambda: Kriging(**WHERE).fit(MEUSE[[*X, "zinc"]], LOG_ZINC), "also be a covariate"),
        (lambda: Kriging(**WHERE).fit(X, MEUSE[METALS]), "use Mixtures"),
        (lambda: Mixtures(**WHERE).fit(X, LOG_ZINC), "several pollutants"),
        (lambda: Boosting().fit(MEUSE[["dist", "zinc"]], LOG_ZINC), "predict itself"),
        (lambda: Boosting(learner="forest").fit(X, LOG_ZINC), "LEARNER must be"),
        (lambda: list(SpatialFolds(3).split(X)), "pass xy"),
        (lambda: list(SpatialFolds(9, ("x", "y")).split(X[:5])), "lower n_splits"),
    ],
)
def test_a_mistake_gets_its_remedy(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_no_other_library_is_needed(tmp_path):
    (tmp_path / "mixatlas").symlink_to(ROOT)
    script = (
        "import sys; sys.modules.update(sklearn=None, pandas=None, geopandas=None, shapely=None)\n"
        "import numpy as np; from mixatlas.core import *\n"
        "xy = np.random.default_rng(0).uniform(size=(40, 2))\n"
        "print(Kriging(crs='', folds=2).fit(xy, xy.sum(axis=1)).predict([[0.5, 0.5]])[0])"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert float(printed) == pytest.approx(1, abs=0.02)


def test_a_target_named_like_a_coordinate_leaves_that_alone():
    meuse = pd.read_csv(DATA / "meuse.csv")
    where = meuse[["x", "y"]]
    estimator = Kriging(xy=("x", "y"), crs="EPSG:28992", folds=2)
    np.testing.assert_array_equal(
        estimator.fit(where, meuse["zinc"].rename("y")).model_.monitors, where
    )
    pollutants = meuse[["zinc", "lead"]].set_axis(["zinc", "y"], axis=1)
    with pytest.raises(InputError, match="both have a column 'y'"):
        Mixtures(xy=("x", "y"), crs="EPSG:28992").fit(where, pollutants)
