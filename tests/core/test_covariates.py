import numpy as np
import pytest
from datasets import table

from mixatlas.core.data.table import UNSEEN, Feature, Table
from mixatlas.core.geostat.trends import learn_design
from mixatlas.core.validation.folds import given_folds, make_folds


def test_a_skewed_covariate_is_logged_and_a_negative_target_is_clamped_and_flagged():
    z = np.random.default_rng(0).lognormal(size=200)
    design, _ = learn_design(table({"z": z}), 200)
    logged = np.log(z + 0.01 * np.median(z))
    expected = (logged - logged.mean()) / logged.std(ddof=1)
    np.testing.assert_allclose(design.matrix(z[:, None])[:, 1], expected)
    targets = np.array([[-18.0], [0.0], [1.0]])
    assert design.matrix(targets)[0, 1] == design.matrix(targets)[1, 1]
    assert design.doubts(targets)["z is outside the range seen at the monitors"][
        [0, 2]
    ].tolist() == [True, False]


def test_constant_repetitive_and_collinear_covariates_are_dropped_with_a_note():
    a = np.random.default_rng(1).normal(size=100)
    covariates = table({"a": a, "flat": np.ones(100), "rare": np.arange(100) < 10, "twin": 2 * a})
    design, notes = learn_design(covariates, 100)
    assert design.matrix(covariates.select(design.features)).shape == (100, 2)
    assert [note.split("'")[1] for note in notes] == ["flat", "rare", "twin"]


def test_an_outlier_is_clipped_or_under_strict_dropped():
    z = np.append(np.random.default_rng(2).normal(size=199), -500)
    assert learn_design(table({"z": z}), 200)[0].matrix(z[:, None]).min() == -7
    assert learn_design(table({"z": z}), 200, preparation="strict")[0].features == ()


@pytest.mark.parametrize(("components", "expected"), [(None, 6), (2, 2)])
def test_many_covariates_are_condensed(components, expected):
    covariates = table(dict(zip("abcdefghijkl", np.random.default_rng(3).normal(size=(12, 90)))))
    design, _ = learn_design(covariates, 90, components=components)
    np.testing.assert_allclose(
        np.cov(design.matrix(covariates.values)[:, 1:].T), np.eye(expected), atol=1e-9
    )


def test_an_unseen_category_is_predicted_at_the_average_and_flagged():
    codes = np.repeat([0.0, 1.0], [10, 30])[:, None]
    design, _ = learn_design(Table((Feature("soil", ("a", "b", "c")),), codes), 40)
    targets = np.array([[0], [2], [UNSEEN]])
    np.testing.assert_allclose(design.matrix(targets)[1:], [design.matrix(codes).mean(axis=0)] * 2)
    assert design.doubts(targets)["soil has a category that no monitor has"].tolist() == [0, 1, 1]


@pytest.mark.parametrize("validation", ["random", "spatial"])
def test_rows_at_one_location_share_a_fold(validation):
    points, sites = np.random.default_rng(4).random((60, 2)), np.tile(np.arange(60), 2)
    folds = make_folds(points[sites], sites, 5, validation=validation)
    assert (folds[:60] == folds[60:]).all()
    assert set(folds) == {1, 2, 3, 4, 5}


def test_spatial_folds_are_the_clusters():
    clusters = np.repeat(np.arange(3), 20)
    points = np.random.default_rng(5).random((60, 2)) + 100 * clusters[:, None]
    folds = make_folds(points, np.arange(60), 3, validation="spatial")
    assert len(set(zip(folds, clusters))) == len(set(folds)) == 3


def test_given_folds_cannot_split_a_location():
    folds, notes = given_folds(np.array([0, 1, 2, 1]), np.array([0, 0, 1, 2]))
    assert folds.tolist() == [0, 0, 2, 1]
    assert "Moved 1 row" in notes[0]
