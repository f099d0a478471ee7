"""The rules for dated addresses, against counting the days one by one."""

import numpy as np
import pytest

from mixatlas.core.data.histories import find_stays
from mixatlas.core.data.polygons import Cells, area_of, contains, edges_of
from mixatlas.core.data.timeline import Timeline

NAN = np.nan
YEARS = Timeline("dates", ("a", "b"), (0.0, 100.0), (100.0, 200.0))


def days(rows, window=(NAN, NAN), timeline=None):
    """Return the days that each row of one subject counts for, and the subject's whole time."""
    starts, ends = np.array(rows, dtype=float).T
    arguments = starts, np.array([ends, ends + 1]), window, timeline, np.zeros(1, bool)
    stays = find_stays(np.zeros(len(rows), int), *arguments)
    stay, _, weights = stays.pieces(timeline)
    return np.bincount(stays.rows[stay], weights, len(rows)).tolist(), np.diff(stays.windows[:, 0])[
        0
    ]


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ([(0, 9), (10, 29)], {}, ([10, 20], 30)),
        ([(10, 29), (0, 10)], {}, ([20, 10], 30)),
        ([(0, 9), (20, 29)], {}, ([10, 10], 30)),
        ([(0, 19), (10, 29)], {}, ([15, 15], 30)),
        ([(0, NAN), (10, 29)], {}, ([10, 20], 30)),
        ([(0, 9), (NAN, 29)], {}, ([10, 20], 30)),
        ([(0, 9), (10, NAN)], {"window": (5, 50)}, ([5, 40], 45)),
        ([(0, 9), (10, np.inf)], {"timeline": YEARS}, ([10, 190], 200)),
        ([(0, np.inf), (10, 19)], {"timeline": YEARS}, ([195, 5], 200)),
        ([(0, 199), (200, NAN)], {"timeline": YEARS}, ([200, 0], 200)),
        ([(NAN, NAN)], {"timeline": YEARS}, ([200], 200)),
        ([(-50, 249)], {"timeline": YEARS}, ([200], 300)),
        ([(0, 9), (30, 20), (NAN, NAN)], {}, ([10, 0, 0], 10)),
        ([(0, 9)], {"window": (20, 30)}, ([0], 10)),
    ],
)
def test_gaps_overlaps_and_open_ends(rows, options, expected):
    assert days(rows, **options) == expected


def test_an_open_end_that_only_other_rows_bound_is_doubted():
    starts, ends = np.array([0, 10, 0, np.inf]), np.array([9, NAN, NAN, 50])
    arguments = np.array([0, 0, 1, 2]), starts, np.array([ends, ends + 1])
    for to, expected in ((NAN, [True, False, False]), (99, [False] * 3)):
        stays = find_stays(*arguments, (NAN, to), None, np.zeros(3, bool))
        assert np.any(list(stays.doubts.values()), axis=0).tolist() == expected


def test_many_subjects_in_any_order_get_the_days_that_counting_gives():
    rng = np.random.default_rng(0)
    subjects, starts = rng.permutation(300) % 90, 2.0 * rng.integers(-20, 100, 300)
    stops = starts + 2 * rng.integers(1, 40, 300)
    arguments = starts, np.array([stops - 1, stops]), (NAN, NAN), YEARS, np.zeros(90, bool)
    stays = find_stays(subjects, *arguments)
    stay, period, weights = stays.pieces(YEARS)
    found = np.bincount(2 * stays.rows[stay] + period, weights, 600).reshape(300, 2)
    there = (starts[:, None] <= np.arange(200)) & (np.arange(200) < stops[:, None])
    homes = np.array([there[subjects == s].sum(axis=0) for s in subjects])
    np.testing.assert_allclose(
        found, (there / np.maximum(homes, 1)).reshape(300, 2, 100).sum(axis=2)
    )
    assert (np.diff(stays.subjects) >= 0).all()


def test_cells_and_points_inside_a_ring_with_a_hole():
    turn = np.linspace(0, 2 * np.pi, 2000)
    circle = np.column_stack([np.cos(turn), np.sin(turn)])
    circle[-1] = circle[0]
    edges = edges_of([20.2 * circle, 7.3 * circle])
    xy = np.indices((60, 60)).reshape(2, -1).T[:, ::-1] - 29.5
    truth = (np.hypot(*xy.T) < 20.2) & (np.hypot(*xy.T) > 7.3)
    np.testing.assert_array_equal(contains(edges, xy), truth)
    np.testing.assert_array_equal(np.vstack(list(Cells(edges).centres(100))), xy[truth])
    assert area_of(edges) == pytest.approx(np.pi * (20.2**2 - 7.3**2), rel=0.002)
