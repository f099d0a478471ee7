from itertools import combinations

import numpy as np
import pytest

from mixatlas.core.data.table import Feature
from mixatlas.core.models.learners.forest import Forest
from mixatlas.core.models.learners.growing import Binned, Growth, grow_tree

ROWS = 300
FEATURES = (Feature("number"), Feature("class", tuple("abcd")), Feature("gappy"))


def rows_of(rng):
    values = np.column_stack([rng.integers(count, size=ROWS) for count in (30, 4, 10)]) * 1.0
    values[:, 1:][rng.random((ROWS, 2)) < 0.2] = np.nan
    return values


def grown(values, training, gradients, hessians, **growth):
    growth = Growth(rate=1.0, fewest=5, rng=np.random.default_rng(0), **growth)
    return grow_tree(Binned(FEATURES, values), training, gradients, hessians, growth, 0)


def every_split(values):
    codes = np.nan_to_num(values[:, 1], nan=4)
    for size in (1, 2):
        yield from (np.isin(codes, subset) for subset in combinations(range(5), size))
    for column in values[:, 0], values[:, 2]:
        for threshold in range(30):
            yield column <= threshold
            yield (column <= threshold) | np.isnan(column)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rule", range(4))
def test_a_stump_takes_the_best_of_all_splits(rule, weighted):
    rng = np.random.default_rng(rule)
    values = rows_of(rng)
    number, code, gappy = values.T
    planted = [number < 12, ~np.isin(code, [0, 2]), gappy < 4, ~(gappy > 4)][rule]
    gradients = 2.0 * planted - 1 + rng.normal(size=ROWS) / 2
    hessians = rng.uniform(0.5, 1, ROWS) if weighted else np.ones(ROWS)
    training = rng.random(ROWS) < 0.7

    def step(side):
        return -gradients[side & training].sum() / (hessians[side & training].sum() + 1)

    def loss(left):
        return sum(step(side) * gradients[side & training].sum() for side in (left, ~left))

    best = min(every_split(values), key=loss)
    given = hessians if weighted else None
    _, fitted = grown(values, training, gradients, given, leaves=2, cuts=1000, features=1)
    np.testing.assert_allclose(fitted, np.where(best, step(best), step(~best)))


@pytest.mark.parametrize(("cuts", "features"), [(1000, 1), (3, 1), (3, 0.4)])
def test_a_tree_predicts_what_was_fitted_at_every_row(cuts, features):
    rng = np.random.default_rng(0)
    values = rows_of(rng)
    training = rng.random(ROWS) < 0.7
    gradients = np.sin(np.nan_to_num(values, nan=2)).sum(axis=1)
    tree, fitted = grown(values, training, gradients, None, leaves=20, cuts=cuts, features=features)
    leaves = tree.feature < 0
    assert leaves.sum() > 5
    assert tree.cover[leaves].min() >= 5
    assert tree.cover[leaves].sum() == training.sum()
    np.testing.assert_allclose(Forest([tree], np.zeros(1), 3).margins(values)[:, 0], fitted)
