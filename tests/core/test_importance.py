from dataclasses import replace

import numpy as np
import pytest

from mixatlas.core.data.response import Response
from mixatlas.core.data.space import Space
from mixatlas.core.data.table import Feature, Table
from mixatlas.core.explain.groups import parse_groups
from mixatlas.core.explain.regional import measure_importance
from mixatlas.core.explain.scoring import ImportanceSettings, Regions
from mixatlas.core.models.learners.samples import labelled
from mixatlas.core.models.learners.training import cross_fit
from mixatlas.core.models.protocol import Probe
from mixatlas.core.runtime.errors import InputError
from mixatlas.core.runtime.task import Task
from mixatlas.core.validation.clusters import Clusters
from mixatlas.core.validation.folds import make_folds
from mixatlas.core.validation.metrics import METRICS


def linear(values, weights, **options):
    names = tuple("abcdefgh"[: values.shape[1]])
    return Probe(names, values, lambda v, _: v @ np.array(weights, float), **options)


def equal_regions(count, size):
    return Regions([f"r{i}" for i in range(count)], np.repeat(np.arange(count), size))


def test_a_linear_model_has_the_closed_form_and_an_unused_feature_exactly_zero():
    x = np.random.default_rng(0).normal(size=(4000, 3))
    x[2000:, 0] *= 3
    before = x.copy()
    result = measure_importance(linear(x, [2, 1, 0]), None, equal_regions(2, 2000))
    expected = [np.sqrt(2) * half.std(axis=0) * [2, 1, 0] for half in np.split(x, 2)]
    np.testing.assert_allclose(result.matrix, expected, rtol=0.015)
    assert (result.matrix[:, 2] == 0).all()
    np.testing.assert_array_equal(x, before)


def test_a_region_does_not_depend_on_other_regions_or_on_threads():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(9000, 2))
    y = x @ [1, 2] + rng.normal(size=9000)
    codes = rng.integers(3, size=9000)
    among = measure_importance(
        linear(x, [1, 2]), y, Regions(["p", "q", "r"], codes), task=Task(threads=2)
    )
    own = codes == 1
    alone = measure_importance(linear(x[own], [1, 2]), y[own], Regions(["q"], codes[own] - 1))
    np.testing.assert_allclose(among.matrix[1], alone.matrix[0], rtol=1e-12)


def test_thin_empty_and_one_class_regions_are_kept_with_a_reason():
    x = np.random.default_rng(2).normal(size=(430, 1))
    y = (x[:, 0] > 0) * 1.0
    y[200:395] = 0
    regions = Regions(
        ["good", "one class", "thin", "empty"], np.repeat([0, 1, 2, -1], [200, 200, 25, 5])
    )
    result = measure_importance(linear(x, [1], classes=("no", "yes")), y, regions)
    assert [region.n for region in result.regions] == [200, 200, 25, 0]
    assert np.isnan(result.matrix[:, 0]).tolist() == [False, True, True, True]
    assert "commonest class" in result.regions[1].reason
    assert result.unassigned == 5


def test_auc_equals_a_count_of_pairs_with_ties():
    rng = np.random.default_rng(3)
    y, scores = rng.integers(2, size=80) * 1.0, rng.integers(6, size=(3, 80)) * 1.0
    pairs = np.sign(scores[:, y == 1, None] - scores[:, None, y == 0])
    np.testing.assert_allclose(
        1 - METRICS["auc"].measure(y, scores)[0], (pairs.mean(axis=(1, 2)) + 1) / 2
    )


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["rmse", "mae", "r2", "shift", "auc", "logloss", "accuracy"])
def test_intervals_cover_the_truth_and_equal_features_are_seldom_clear(metric):
    def simulate(rng, rows):
        x = rng.normal(size=(rows, 3))
        if metric in ("auc", "logloss", "accuracy"):
            probe = Probe(
                ("a", "b", "c"), x, lambda v, _: 1 / (1 + np.exp(-v @ [1, 1, 0.4])), ("0", "1")
            )
            return probe, (rng.random(rows) < probe.predict(x, None)) * 1.0
        return linear(x, [1, 1, 0.4]), x @ [1, 1, 0.4] + rng.normal(size=rows)

    rng = np.random.default_rng(4)
    whole = ImportanceSettings(metric=metric, repeats=2)
    truth = measure_importance(*simulate(rng, 300_000), equal_regions(1, 300_000), whole).matrix[0]
    result = measure_importance(
        *simulate(rng, 200 * 150), equal_regions(200, 150), ImportanceSettings(metric)
    )
    covered = [[f.low <= t <= f.high for f, t in zip(r.features, truth)] for r in result.regions]
    assert 0.9 <= np.mean(covered) <= 0.98
    assert np.mean([region.clear for region in result.regions]) <= 0.1


def test_the_four_diagnoses_are_told_apart():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(5000, 1)) * np.repeat([6, 0.1, 1, 6, 0.01], 1000)[:, None]
    y = x[:, 0] + rng.normal(size=5000) * np.repeat([0.2, 0.2, 3, 3, 0.5], 1000)
    regions = measure_importance(linear(x, [1]), y, equal_regions(5, 1000)).regions
    expected = ["healthy", "easy", "missing driver", "over-reliant", "easy"]
    assert [r.diagnosis for r in regions] == expected
    assert [r.reason is None for r in regions] == [True] * 4 + [False]


def test_telling_regions_apart_is_no_skill_within_them():
    rng = np.random.default_rng(9)
    level = np.repeat(np.arange(10) * 5.0, 200)
    x = np.column_stack([level, rng.normal(size=2000)])
    result = measure_importance(
        linear(x, [1, 0.3]), level + rng.normal(size=2000), equal_regions(10, 200)
    )
    assert result.skill.shown
    assert not {r.diagnosis for r in result.regions} & {"healthy", "over-reliant"}
    assert all(f.reason for region in result.regions for f in region.features)


def test_intervals_cover_the_truth_where_rows_repeat_their_cluster():
    rng = np.random.default_rng(10)
    owner = np.repeat(np.arange(200 * 40), rng.integers(2, 14, 200 * 40))
    x = rng.normal(size=(8000, 2))
    y, probe = (x @ [1, 0.5] + rng.normal(size=8000))[owner], linear(x[owner], [1, 0.5])
    regions, truth = Regions(list(map(str, range(200))), owner // 40), np.sqrt([3, 1.5]) - 1

    def coverage(clusters):
        found = measure_importance(probe, y, regions, clusters=clusters).regions
        return np.mean([[f.low <= t <= f.high for f, t in zip(r.features, truth)] for r in found])

    assert coverage(None) < 0.7
    assert 0.9 <= coverage(Clusters(owner)) <= 0.99


def test_a_region_of_two_clusters_is_hatched_for_that():
    x = np.random.default_rng(11).normal(size=(400, 1))
    clusters = np.where(np.arange(400) < 200, np.arange(400) // 100, np.arange(400))
    few, many = measure_importance(
        linear(x, [1]), None, equal_regions(2, 200), clusters=Clusters(clusters)
    ).regions
    assert "too few clusters of samples to judge by: 2" in few.reason
    assert many.reason is None


def test_near_copies_lead_as_a_group_and_keep_their_own_rows():
    rng = np.random.default_rng(12)
    x = rng.normal(size=(1000, 4))
    x[:, :3] = x[:, :1] + 0.1 * rng.normal(size=(1000, 3))
    probe, regions = linear(x, [1, 1, 1, 2]), equal_regions(1, 1000)
    alone = measure_importance(probe, None, regions, ImportanceSettings(groups=None))
    result = measure_importance(probe, None, regions)
    assert (alone.leaders, result.leaders, result.correlated) == (["d"], ["a + b + c"], [])
    assert [f.rank for f in result.regions[0].features] == [None, None, None, 2, 1]
    np.testing.assert_array_equal(result.matrix[:, :4], alone.matrix)
    assert result.matrix[0, 4] == pytest.approx(3 * 2**0.5 * x[:, 0].std(), rel=0.03)


def test_a_feature_that_is_constant_in_a_region_is_flagged():
    x = np.random.default_rng(6).normal(size=(400, 2))
    x[:200, 0] = 5
    first, second = measure_importance(linear(x, [3, 1]), None, equal_regions(2, 200)).regions
    assert (first.features[0].importance, first.dominant.name, first.reason) == (0, "b", None)
    assert "constant" in first.features[0].reason
    assert second.features[0].reason is None


def test_the_suggested_group_moves_correlated_features_together():
    rng = np.random.default_rng(7)
    x = rng.normal(size=(1000, 3))
    x[:, 1] = x[:, 0] + 0.01 * rng.normal(size=1000)
    probe, regions = linear(x, [5, -5, 1]), equal_regions(1, 1000)
    apart = measure_importance(
        probe, None, regions, ImportanceSettings(groups=parse_groups("None"))
    )
    assert apart.correlated == [["a", "b"]]
    settings = ImportanceSettings(groups=parse_groups(apart.groups_hint))
    together = measure_importance(probe, None, regions, settings)
    assert (apart.ranking[-1], together.ranking, together.correlated) == ("c", ["c", "a_group"], [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "auc"}, "does not suit"),
        ({"groups": {"g": ["a", "nope"]}}, "'nope'"),
        ({"groups": {"g": ["a"], "h": ["a"]}}, "twice"),
    ],
)
def test_impossible_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        measure_importance(
            linear(np.eye(2), [1, 1]), None, equal_regions(1, 2), ImportanceSettings(**options)
        )


def test_a_region_where_the_model_is_unreliable_keeps_its_result_with_a_reason():
    x = np.random.default_rng(8).normal(size=(400, 1))
    probe = linear(x, [1], doubts={"far from every monitor": np.arange(400) >= 190})
    near, far = measure_importance(probe, None, equal_regions(2, 200)).regions
    assert (near.reason, far.dominant.name) == (None, "a")
    assert far.reason.endswith("100% of the samples: far from every monitor")


@pytest.mark.parametrize("classes", [(), ("a", "b", "c")])
def test_the_shortcut_for_many_features_gives_the_same_importances(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 24))
    y = np.digitize(x[:, 0] * x[:, 1] + x[:, 2], [-0.5, 0.5]) * 1.0
    x[:, 3], x[rng.random(400) < 0.2, 2] = x[:, 0] + x[:, 3] / 9, np.nan
    features = Table(tuple(Feature(f"f{j}") for j in range(24)), x)
    samples = labelled(features, Response("y", y, classes), rng.random((400, 2)), Space())
    probe = cross_fit(samples, make_folds(samples, "random", 2))
    regions = Regions(["west", "east"], np.arange(400) % 2)
    quick, plain = (
        measure_importance(p, y, regions) for p in (probe, replace(probe, shortcut=None))
    )
    assert probe.shortcut is not None
    np.testing.assert_allclose(quick.matrix, plain.matrix, atol=1e-10)
    assert len({tuple(f.direction for f in r.regions[0].features) for r in (quick, plain)}) == 1
