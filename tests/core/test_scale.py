"""The forms that make kriging fast, against the plain ones."""

from dataclasses import replace

import numpy as np
import pytest
from datasets import distances, gaussian_field, monitors, textbook_kriging
from engine_support import exponential, network_of, places_for

from mixatlas.core import InputError, load_model, save_model
from mixatlas.core.data.grid import grid_over
from mixatlas.core.data.observations import Places, check_size
from mixatlas.core.data.space import Space
from mixatlas.core.geostat.kernels import KERNELS, Exponential
from mixatlas.core.geostat.noise import Noise
from mixatlas.core.geostat.presets import Plain, Training
from mixatlas.core.geostat.process import Process
from mixatlas.core.geostat.solvers import far_field
from mixatlas.core.geostat.solvers.choice import Solving
from mixatlas.core.geostat.solvers.exact import ExactKriging
from mixatlas.core.geostat.surface import Surface
from mixatlas.core.models.kriging.estimator import KrigingEstimator
from mixatlas.core.models.kriging.fit import fit_kriging
from mixatlas.core.models.kriging.settings import KrigingSettings
from mixatlas.core.models.mixtures.fit import fit_mixtures
from mixatlas.core.models.mixtures.settings import MixtureSettings
from mixatlas.core.runtime import sizes
from mixatlas.core.runtime.blas import single_threaded
from mixatlas.core.runtime.task import SILENT, Task


@pytest.mark.parametrize(
    ("family", "nugget", "geographic"),
    [
        ("exponential", 0.1, False),
        ("exponential", 0, True),
        ("matern32", 0.01, True),
        ("matern52", 1e-6, False),
    ],
)
def test_tiles_equal_the_direct_solution(family, nugget, geographic, monkeypatch):
    rng = np.random.default_rng(0)
    xy = rng.random((300, 2)) * 10 + [175, 50]
    trend = np.column_stack([np.ones(300), rng.normal(size=300)])
    kernel = KERNELS[family](1 - nugget, 1e5 if geographic else 1)
    network = network_of(xy, trend, Space(geographic))
    surface = Surface(network, gaussian_field(rng, xy, 2), Process(kernel, Noise(nugget)))
    cells = grid_over((178, 53, 181, 55), 0.01, 0.01).centres()
    cell_trend = np.column_stack([np.ones(len(cells)), rng.normal(size=len(cells))])
    places = places_for(network, cells, cell_trend)
    direct = surface.predict(places)
    if nugget == 0.1:
        monkeypatch.delattr(ExactKriging, "_krige")  # No tile may fall back on it.
    fast = surface.predict(places, dense=True)
    np.testing.assert_allclose(fast.mean, direct.mean, atol=1e-5, rtol=0)
    np.testing.assert_allclose(np.sqrt(fast.variance), np.sqrt(direct.variance), atol=1e-5, rtol=0)


def test_addresses_in_towns_and_in_any_order_are_kriged_by_tiles(monkeypatch):
    rng = np.random.default_rng(1)
    towns = rng.random((5, 2))

    def clustered(count, in_towns):
        urban = towns[rng.integers(5, size=count)] + rng.normal(0, 0.02, (count, 2))
        return np.where(rng.random((count, 1)) < in_towns, urban, rng.random((count, 2)))

    xy = clustered(500, 0.4)
    surface = Surface(network_of(xy), gaussian_field(rng, xy, 0.2), exponential(0.1, 1, 0.2))
    addresses = clustered(120_000, 0.85)
    addresses[0] = 90, 90  # A failed geocoding must not put all others into one tile.
    addresses[1:30_000] = towns[0]
    places = places_for(surface.network, addresses)
    some = np.arange(0, len(addresses), 40)
    direct = surface.predict(places.take(some))
    solved, krige = [], ExactKriging._krige
    monkeypatch.setattr(
        ExactKriging, "_krige", lambda s, at: solved.append(len(at)) or krige(s, at)
    )
    fast = surface.predict(places, dense=True)
    assert sum(solved) < 0.2 * len(addresses)
    np.testing.assert_allclose(fast.mean[some], direct.mean, atol=1e-5, rtol=0)
    np.testing.assert_allclose(fast.variance[some], direct.variance, atol=1e-5, rtol=0)


@pytest.mark.parametrize("nugget", [0.02, 1e-7])
def test_a_rough_covariance_of_one_period_keeps_three_digits(nugget):
    rng = np.random.default_rng(0)
    xy = rng.random((400, 2))
    process = Process(KERNELS["matern52"](1, 0.5), Noise(nugget))
    surface = Surface(network_of(xy), gaussian_field(rng, xy, 0.5), process)
    places = places_for(surface.network, rng.random((60, 2)) / 10)
    exact, rough = (surface.covariance(places, 3, SILENT, noise=False, rough=r) for r in (0, 1))
    np.testing.assert_allclose(rough, exact, atol=1e-3 * exact.max(), rtol=0)


def test_tiles_keep_the_digits_of_a_very_small_error():
    rng = np.random.default_rng(0)
    xy = rng.random((500, 2))
    process = Process(KERNELS["matern32"](1, 4), Noise(1e-6))
    surface = Surface(network_of(xy), np.sin(5 * xy[:, 0]) + rng.normal(0, 1e-3, 500), process)
    places = places_for(surface.network, rng.random((20_000, 2)) / 3)
    fast, direct = surface.predict(places, dense=True), surface.predict(places)
    np.testing.assert_allclose(np.sqrt(fast.variance), np.sqrt(direct.variance), rtol=1e-3)


def test_a_tile_that_is_not_good_enough_takes_more_near_monitors(monkeypatch):
    rng = np.random.default_rng(0)
    xy = rng.random((600, 2))
    surface = Surface(network_of(xy), gaussian_field(rng, xy, 0.2), exponential(0.1, 1, 0.2))
    places = places_for(surface.network, grid_over((0.4, 0.4, 0.5, 0.5), 0.002, 0.002).centres())
    direct = surface.predict(places)
    monkeypatch.setattr(far_field, "_TOLERANCE", 1e-7)
    monkeypatch.delattr(ExactKriging, "_krige")
    np.testing.assert_allclose(surface.predict(places, dense=True).mean, direct.mean, atol=2e-7)


def test_local_kriging_is_ordinary_kriging_of_the_nearest_monitors():
    rng = np.random.default_rng(1)
    xy, targets, values = rng.random((200, 2)), rng.random((5, 2)), rng.normal(size=200)
    network = network_of(xy)
    surface = Surface(network, values, exponential(0.2, 1, 0.3), Solving(neighbours=12))
    ours = surface.predict(places_for(network, targets))[:2]
    held = surface.leave_one_out()
    for i in range(5):
        for place, skip, (mean, variance) in ((targets[[i]], 0, ours), (xy[[i]], 1, held[:2])):
            near = np.argsort(distances(place, xy)[0])[skip : skip + 12]
            expected = textbook_kriging(
                xy[near], np.ones((12, 1)), values[near], place, np.ones((1, 1)), 0.2, 1, 0.3
            )
            assert (mean[i], variance[i]) == pytest.approx(np.ravel(expected))


@single_threaded()
def test_the_neighbour_likelihood_finds_what_the_exact_one_does():
    rng = np.random.default_rng(2)
    xy = rng.random((700, 2))
    trend = np.column_stack([np.ones(700), rng.normal(size=700)])
    values = gaussian_field(rng, xy, 0.1, 0.2) + 3 * trend[:, 1]
    training = Training(network_of(xy, trend), values)
    efforts = (sizes.Effort(1, sizes.LikelihoodSize(exact, 30, 9999)) for exact in (700, 0))
    true, near = (Plain(effort, None, Exponential).estimate(training, SILENT) for effort in efforts)
    assert near.process.noise.nugget == pytest.approx(true.process.noise.nugget, rel=0.2)
    assert vars(near.process.kernel) == pytest.approx(vars(true.process.kernel), rel=0.2)
    assert near.density == pytest.approx(true.density, rel=0.03)


def is_patched(surface):
    return surface.solving.is_patched(surface.network)


def wavy(rng, count):
    xy, z = rng.random((count, 2)), rng.normal(size=count)
    return xy, z, np.sin(9 * xy[:, 0]) * np.cos(7 * xy[:, 1]) + z


def test_many_monitors_switch_to_patches_and_stay_honest(tmp_path):
    rng = np.random.default_rng(3)
    xy, z, signal = wavy(rng, 2600)
    data = monitors(xy, {"v": signal + 0.3 * rng.normal(size=2600)}, {"z": z})
    fit = fit_kriging(data, KrigingSettings(folds=2), Task(threads=2))
    assert is_patched(fit.model.surfaces[0])
    assert 0.3 < fit.accuracy.mse**0.5 < 0.34
    assert 0.93 < fit.accuracy.coverage < 0.97
    save_model(fit.model, tmp_path / "model.json")
    before, after = (
        m.predict(Places(z[:50, None], xy[50:100])).columns
        for m in (fit.model, load_model(tmp_path / "model.json"))
    )
    np.testing.assert_equal(after, before)


def test_mixtures_of_many_monitors_tune_on_a_sample(monkeypatch):
    monkeypatch.setattr(sizes, "EXACT_KRIGING", 100)
    monkeypatch.setattr(sizes, "TUNING_ROWS", 120)
    rng = np.random.default_rng(4)
    xy, z, signal = wavy(rng, 600)
    pollutants = {
        name: weight * signal + 0.3 * rng.normal(size=600)
        for name, weight in zip("abcd", (1, 1, 0, 0))
    }
    fit = fit_mixtures(
        monitors(xy, pollutants, {"z": z}), MixtureSettings(components=1, transform="none", folds=5)
    )
    assert fit.model.mixtures.loadings[2:, 0].tolist() == [0, 0]
    assert fit.score_accuracy[0].r2 > 0.9
    assert is_patched(fit.model.surfaces[0])


def test_runs_of_cells_are_far_exactly_where_each_cell_is():
    xy = np.random.default_rng(5).random((20, 2))
    cells = grid_over((-1, -1, 2, 2), 0.01, 0.03).centres()
    np.testing.assert_array_equal(
        network_of(xy).beyond(cells, 0.3), distances(cells, xy).min(axis=1) > 0.3
    )


@pytest.mark.parametrize("cut", [400, 437.3, 405])
def test_adjoining_boxes_on_one_lattice_give_adjoining_grids(cut):
    boxes = [(3, 1, 996, 508), (3, 1, cut, 508), (cut, 1, 996, 508)]
    whole, west, east = (grid_over(box, 10, 10, (2, 0)) for box in boxes)
    assert (west.left, west.box[2], east.box[2]) == (whole.left, east.left, whole.box[2])


def test_a_grid_covers_its_box_so_that_no_neighbour_leaves_a_gap():
    rng = np.random.default_rng(0)
    for _ in range(300):
        corner, size = rng.integers(-500, 500, 2), rng.integers(2, 30, 2) * rng.choice([10, 7], 2)
        box = (*corner, *(corner + size))
        beyond = np.subtract(grid_over(box, 10, 10).box, box) * [-1, -1, 1, 1]
        assert ((beyond >= 0) & (beyond < 10)).all()
        assert (size % 10).any() or not beyond.any()


def test_input_past_the_limits_is_refused():
    with pytest.raises(InputError, match=r"10,000,000,000 cells .* at least 5 "):
        grid_over((0, 0, 1e5, 1e5), 1, 1)
    with pytest.raises(InputError, match="limit is 2,000,000"):
        check_size(2_000_001, 0)


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["even", "clustered", "tracks", "globe"])
def test_patches_are_close_to_exact_kriging_and_have_no_steps(layout):
    rng = np.random.default_rng(5)
    xy, z = rng.random((1500, 2)), rng.normal(size=1500)
    if layout == "clustered":
        xy[300:] = xy[rng.integers(6, size=1200)] + rng.normal(0, 0.01, (1200, 2))
    if layout == "tracks":
        xy[:, 0] = np.round(xy[:, 0] * 6) / 6
    values = gaussian_field(rng, xy, 0.2, 0.1) + z
    line = np.linspace([-0.1, 0.13], [1.1, 0.9], 20_000)
    range_ = 1.3e6 if layout == "globe" else 0.2
    if layout == "globe":
        xy, line = ((p * 60 + [330, 80]) % [360, 180] - [180, 90] for p in (xy, line))
    network = network_of(xy, np.column_stack([z**0, z]), Space(layout == "globe"))
    places = places_for(network, line, np.ones((20_000, 2)))
    (exact, exact_variance, _), (mean, variance, _) = (
        Surface(network, values, exponential(0.1, 1, range_), solving).predict(places)
        for solving in (Solving(), Solving(patches=True))
    )
    assert np.sqrt(np.mean((mean - exact) ** 2 / exact_variance)) < 0.06
    np.testing.assert_allclose(variance, exact_variance, rtol=0.15)
    assert np.abs(np.diff(mean - exact)).max() < 2e-3


@pytest.mark.parametrize("count", [300, 2700])
def test_an_automatic_models_raster_equals_its_points(count):
    rng = np.random.default_rng(6)
    xy, z, signal = wavy(rng, count)
    data = monitors(xy, {"v": np.exp(signal / 2 + 0.1 * rng.normal(size=count))}, {"z": z})
    model = KrigingEstimator(KrigingSettings()).fit(data)
    cells = np.indices((250, 250)).reshape(2, -1).T / 600
    places = Places(np.sin(cells[:, :1] * 30), cells, dense=True)
    raster, some = model.predict(places).columns, slice(None, None, 97)
    points = model.predict(replace(places.take(some), dense=False)).columns
    for name, column in points.items():
        np.testing.assert_allclose(raster[name][some], column, rtol=2e-5)


def test_patches_honour_every_monitor_of_a_town_among_rural_ones():
    rng = np.random.default_rng(7)
    xy = rng.random((1500, 2))
    xy[150:] = xy[rng.integers(2, size=1350)] + rng.normal(0, 0.01, (1350, 2))
    values = gaussian_field(rng, xy, 0.02)
    surface = Surface(network_of(xy), values, exponential(0, 1, 0.02), Solving(patches=True))
    mean = surface.mean(places_for(surface.network, xy))
    np.testing.assert_allclose(mean, values, atol=1e-5)
