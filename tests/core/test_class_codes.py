"""Whole numbers that stand for classes, and those that are amounts."""

import numpy as np
import pytest
from datasets import monitors

from mixatlas.core.data.values.class_codes import with_class_codes


def levels_found(xy, values, field):
    rows = with_class_codes(monitors(xy, {"v": values}, {"f": 1.0 * field}), ["f"])[0]
    return rows.covariates.features[0].levels


@pytest.mark.parametrize(
    "codes",
    [(11, 21, 22, 41, 42, 81, 82, 90), (1, 2, 3, 4, 5, 6), (10, 20, 30), (111, 112, 311, 512)],
)
def test_codes_are_found_under_a_stronger_spatial_pattern(codes):
    rng = np.random.default_rng(0)
    xy = rng.uniform(0, 1, (200, 2))
    classes = rng.integers(len(codes), size=200)
    effects = np.array([0, 3, -1, 2, -2, 1, 4, 0])
    values = effects[classes] + 15 * xy[:, 0] + rng.normal(size=200)
    assert levels_found(xy, values, np.take(codes, classes)) == tuple(map(str, codes))


@pytest.mark.parametrize("effect", [np.zeros_like, np.abs, np.sqrt, np.exp, lambda n: (n - 3) ** 2])
@pytest.mark.parametrize("patchy", [False, True])
def test_counts_stay_amounts(effect, patchy):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        xy = rng.uniform(0, 1, (200, 2))
        counts = np.floor(8 * xy[:, 0]) if patchy else 1.0 * rng.poisson(3, 200)
        values = effect(counts) + np.sin(9 * xy[:, 0]) + rng.normal(size=200) / 3
        assert levels_found(xy, values, counts) is None


def test_the_heights_of_sites_that_are_measured_often_stay_amounts():
    rng = np.random.default_rng(0)
    sites = np.repeat(np.arange(20), 30)
    xy = rng.uniform(0, 1, (20, 2))[sites]
    assert levels_found(xy, rng.normal(size=20)[sites], rng.integers(900, size=20)[sites]) is None
