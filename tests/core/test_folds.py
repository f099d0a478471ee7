from dataclasses import replace

import numpy as np
import pytest
from datasets import distances, gaussian_field, monitors

from mixatlas.core.data.space import Space
from mixatlas.core.runtime.errors import InputError
from mixatlas.core.validation.folds import make_folds


def at(xy, **options):
    return monitors(np.asarray(xy, dtype=float), {"v": np.zeros(len(xy))}, **options)


def plots(rng, count, size=25, width=0.004):
    owner = np.repeat(np.arange(count), size)
    return rng.random((count, 2))[owner] + width * rng.random((len(owner), 2)), owner


def held_out_distance(xy, folds):
    return np.median(np.where(folds[:, None] != folds, distances(xy, xy), np.inf).min(axis=1))


@pytest.mark.parametrize("validation", ["random", "spatial", "auto"])
def test_rows_at_one_location_share_a_fold(validation):
    xy = np.tile(np.random.default_rng(4).random((60, 2)), (2, 1))
    folds = make_folds(at(xy), validation, 5).numbers
    assert (folds[:60] == folds[60:]).all()
    assert set(folds) == {1, 2, 3, 4, 5}


def test_spatial_folds_are_the_clusters():
    clusters = np.repeat(np.arange(3), 20)
    xy = np.random.default_rng(5).random((60, 2)) + 100 * clusters[:, None]
    folds = make_folds(at(xy), "spatial", 3).numbers
    assert len(set(zip(folds, clusters))) == len(set(folds)) == 3


def test_given_folds_cannot_split_a_location():
    folds = make_folds(at([[0, 0], [0, 0], [1, 0], [0, 1]], folds=np.array([0, 1, 2, 1])))
    assert folds.numbers.tolist() == [0, 0, 2, 1]
    assert "Moved 1 row" in folds.notes[0]


RNG = np.random.default_rng(0)
SQUARE = RNG.random((400, 2))
EVEN = {
    "few": RNG.random((15, 2)),
    "square": SQUARE,
    "grid": np.indices((20, 20)).reshape(2, -1).T,
    "transect": SQUARE * [1, 0],
    "two islands": SQUARE + np.arange(400)[:, None] % 2 * [3, 0],
    "an L": SQUARE[SQUARE.min(axis=1) < 0.35],
    "a stray": np.vstack([SQUARE, [9, 9]]),
}


@pytest.mark.parametrize("shape", EVEN)
def test_even_samples_get_random_folds(shape):
    auto, random = (make_folds(at(EVEN[shape]), kind).numbers for kind in ("auto", "random"))
    assert (auto == random).all()


@pytest.mark.parametrize("count", [8, 40, 160])
@pytest.mark.parametrize("geographic", [False, True])
def test_no_plot_is_split(count, geographic):
    xy, owner = plots(np.random.default_rng(count), count)
    across_the_date_line = (xy * 4 + [358, 50] + [0, 90]) % [360, 180] - [180, 90]
    rows = at(across_the_date_line, space=Space(True)) if geographic else at(xy)
    folds = make_folds(rows)
    assert len(set(zip(owner, folds.numbers))) == count
    assert count / 2 <= folds.clusters.count <= count


@pytest.mark.parametrize("offset", [0.01, 0.03, 0.08])
def test_folds_match_the_distance_to_the_targets(offset):
    tracks = np.column_stack([np.repeat(np.arange(6) / 5, 250), np.tile(np.arange(250) / 250, 6)])
    targets = tracks + np.random.default_rng(0).uniform(0, 2 * offset, (1500, 1)) * [1, 0]
    wanted = np.median(distances(targets, tracks).min(axis=1))
    folds = make_folds(at(tracks), targets=targets)
    assert held_out_distance(tracks, folds.numbers) == pytest.approx(wanted, rel=0.35)


@pytest.mark.parametrize("drift", [0, 1])
def test_tracks_are_cut_unless_each_has_something_of_its_own(drift):
    rng, track = np.random.default_rng(6), np.repeat(np.arange(12), 120)
    xy = np.column_stack([track / 11, np.tile(np.arange(120) / 119, 12)])
    values = gaussian_field(rng, xy, 0.2, 0.05) + 0.6 * drift * rng.normal(size=12)[track]
    folds = make_folds(monitors(xy, {"v": values}))
    assert folds.clusters.spatial
    assert (len(set(zip(track, folds.numbers))) == 12) == drift


def test_targets_inside_the_plots_get_random_folds_and_far_ones_large_clusters():
    xy, _ = plots(np.random.default_rng(1), 30)
    assert not make_folds(at(xy), targets=xy + 1e-4).clusters.spatial
    assert 10 <= make_folds(at(SQUARE), targets=SQUARE + 5).clusters.count <= 30


def test_folds_do_not_depend_on_the_order_of_the_rows_or_the_unit():
    xy, _ = plots(np.random.default_rng(2), 50)
    order = np.random.default_rng(3).permutation(len(xy))
    assert (make_folds(at(xy)).numbers[order] == make_folds(at(xy[order] * 1024)).numbers).all()


@pytest.mark.parametrize("validation", ["random", "spatial", "auto"])
def test_a_group_stays_in_one_fold_and_one_cluster(validation):
    xy, owner = plots(np.random.default_rng(4), 60, 5)
    groups = np.where(owner < 40, owner // 2, -1)
    folds = make_folds(replace(at(xy), groups=groups), validation, 5)
    for labels in (folds.numbers, folds.clusters.labels):
        assert len(set(zip(groups[:200], labels[:200]))) == 20
    assert len(set(folds.clusters.labels[200:])) > 10


def test_rows_without_a_place_stand_alone():
    xy, _ = plots(np.random.default_rng(5), 30)
    xy[:7] = np.nan
    labels = make_folds(at(xy)).clusters.labels
    assert (np.bincount(labels)[labels[:7]] == 1).all()


def test_one_group_is_refused():
    with pytest.raises(InputError, match="GROUP_FIELD"):
        make_folds(replace(at(SQUARE), groups=np.zeros(400, dtype=int)))
