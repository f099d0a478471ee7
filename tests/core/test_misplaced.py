"""Slips in coordinates are named, and places that are really remote pass."""

import numpy as np
import pytest
from datasets import DATA, coordinates, read_csv

from mixatlas.core import InputError, fit_kriging, predict
from mixatlas.core.data.values.misplaced import check_slips, remote

USA = ([-123, 26], [-68, 48])


def scattered(low, high, count=80):
    return np.random.default_rng(0).uniform(low, high, (count, 2))


@pytest.mark.parametrize(
    ("box", "degrees", "slip", "words"),
    [
        (USA, True, [[-1, 0], [0, 1]], "sign of x"),
        (([150, -35], [152, -32]), True, [[1, 0], [0, -1]], "sign of y"),
        (([-48, -24], [-45, -22]), True, [[-1, 0], [0, -1]], "signs of x and y"),
        (([70, 10], [88, 30]), True, [[0, 1], [1, 0]], "swapping"),
        (([178e3, 329e3], [182e3, 334e3]), False, [[0, 1], [1, 0]], "swapping"),
    ],
)
@pytest.mark.parametrize("rows", [[4], list(range(4, 24))])
def test_a_slip_is_named(box, degrees, slip, words, rows):
    xy = scattered(*box)
    check_slips(xy, degrees=degrees)
    xy[rows] = xy[rows] @ slip
    with pytest.raises(InputError, match=f"{words}.* put rows? 5"):
        check_slips(xy, degrees=degrees)


@pytest.mark.parametrize(
    ("box", "others"),
    [
        (USA, [(144.8, 13.5), (-157.9, 21.3), (-147.7, 64.8), (-66, 18.4)]),  # Guam to Puerto Rico.
        (([-4, 43], [8, 53]), [(-52.3, 4.9), (55.5, -21), (-61.5, 16.2)]),  # France overseas.
        (([177, -19], [180, -16]), [(-179.5, -17), (-178.8, -18)]),  # Fiji.
        (([-5, 50], [0, 55]), [(1.3, 52.6)]),  # Across Greenwich.
    ],
)
def test_real_places_pass(box, others):
    assert check_slips(np.vstack([scattered(*box), others]), degrees=True) is None


def test_a_swap_is_named_in_a_survey_of_a_continent():
    xy = np.vstack([(55, 10), scattered([-10, 35], [32, 71])])
    with pytest.raises(InputError, match="swapping x and y would put row 1 "):
        check_slips(xy, degrees=True)


def test_only_a_wide_gap_makes_a_place_remote():
    town = scattered([-1, -1], [1, 1])
    countryside = np.geomspace([2, 0.1], [60, 1], 8)
    assert not remote(np.vstack([town, countryside])).any()
    assert np.flatnonzero(remote(np.vstack([town, [[60, 1]]]))).tolist() == [80]


def test_a_remote_monitor_does_not_spoil_the_fit():
    meuse = read_csv(DATA / "meuse.csv")
    near = {name: meuse[name] for name in ("x", "y", "zinc")}
    far = {name: np.append(near[name], cell) for name, cell in zip(near, (5e6, 3e5, 400))}
    cells = dict(zip("xy", coordinates(read_csv(DATA / "meuse_grid.csv"))[::20].T))
    models = [fit_kriging(d, "zinc", xy=("x", "y"), crs="", folds=2).model for d in (near, far)]
    maps = [predict(model, cells, xy=("x", "y"))["pred"] for model in models]
    np.testing.assert_allclose(*maps, rtol=0.05)
    assert models[1].surfaces.reach == pytest.approx(models[0].surfaces.reach, rel=0.05)
