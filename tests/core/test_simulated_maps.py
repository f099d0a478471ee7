"""Whole maps of draws: their variogram, their margins, and that they join up."""

from dataclasses import replace

import numpy as np
import pytest
from datasets import distances, gaussian_field, planted_periods
from engine_support import network_of, places_for

from mixatlas.core import InputError, fit_kriging
from mixatlas.core.data.observations import Places
from mixatlas.core.data.space import Space
from mixatlas.core.geostat.draws import Draws
from mixatlas.core.geostat.draws.waves import Waves
from mixatlas.core.geostat.kernels import KERNELS, Exponential
from mixatlas.core.runtime import sizes
from mixatlas.core.runtime.task import Task

LOCAL = {"xy": ("x", "y"), "crs": "", "folds": 2}


def grid(side):
    xy = (np.indices((side, side)).reshape(2, -1).T + 0.5) / side
    return Places(np.empty((len(xy), 0)), xy, dense=True)


@pytest.fixture(scope="module")
def clustered():
    """Skewed values in six towns, one of which is a hot spot."""
    rng = np.random.default_rng(4)
    xy = rng.random((6, 2)).repeat(25, axis=0) + rng.normal(0, 0.06, (150, 2))
    values = np.exp(0.7 * gaussian_field(rng, xy * [1, 3], 0.4, 0.1))
    values[7] = 60 * values.max()
    return {"x": xy[:, 0], "y": xy[:, 1], "v": values}


@pytest.mark.parametrize("range_", [0.02, 0.3, 5])
@pytest.mark.parametrize("family", KERNELS.values())
def test_waves_have_each_familys_variogram_at_every_lag(family, range_):
    rng = np.random.default_rng(0)
    network = network_of(rng.random((100, 2)))
    field = family(2.0, range_)
    waves = Waves([field], None, network, 100, rng)
    starts = rng.random((300, 2)) * 50
    first = waves.at(places_for(network, starts))
    for lag in range_ * np.array([0.003, 0.03, 0.3, 1]):
        second = waves.at(places_for(network, starts + lag * np.array([0.6, 0.8])))
        expected = 2 * (1 - field.correlation(np.array([lag]))[0])
        assert np.mean((first - second) ** 2) / 2 == pytest.approx(expected, rel=0.1)


def test_on_the_globe_the_date_line_is_no_seam():
    rng = np.random.default_rng(0)
    xy = np.array([[179.9, 60], [-179.9, 60], [179.7, 60], [0, -30]])
    network = network_of(xy, space=Space(geographic=True))
    values = Waves([Exponential(1, 50e3)], None, network, 20_000, rng).at(network.coordinates)
    expected = np.exp(-distances(network.points, network.points) / 50e3)
    np.testing.assert_allclose(np.cov(values), expected, atol=0.1)


def test_without_a_nugget_draws_pass_through_the_samples_and_have_the_variogram():
    rng = np.random.default_rng(1)
    cells = grid(60)
    xy = cells.xy[rng.choice(len(cells.xy), 40, replace=False)]
    data = {"x": xy[:, 0], "y": xy[:, 1], "v": gaussian_field(rng, xy, 0.1)}
    given = {"nugget": 0, "sill": 1, "range": 0.1, "covariance": "exponential", "transform": "none"}
    model = fit_kriging(data, "v", **LOCAL, **given).model
    draws = Draws(100, 0)
    at_samples = model.at(Places(np.empty((40, 0)), xy))[0].sample(draws)
    assert np.abs(at_samples - data["v"]).max() < 1e-3

    (posterior,) = model.at(cells)
    maps = posterior.sample(draws).reshape(100, 60, 60)
    for lag in (1, 3, 9):
        semivariance = np.mean((maps[:, lag:] - maps[:, :-lag]) ** 2) / 2
        assert semivariance == pytest.approx(1 - np.exp(-lag / 6), rel=0.1)
    assert np.mean(np.diff(posterior.mean.reshape(60, 60)) ** 2) / 2 < 0.02


def test_every_cell_has_its_mean_and_error_also_at_a_hot_spot(clustered):
    model = fit_kriging(clustered, "v", **LOCAL).model
    assert model.surface.hot_spots is not None
    xy = np.vstack([grid(40).xy, [clustered["x"][7] + 1e-3, clustered["y"][7]]])
    (posterior,) = model.at(Places(np.empty((len(xy), 0)), xy, dense=True))
    maps = posterior.sample(Draws(1000, 0))
    assert maps.min() > 0
    assert np.abs((maps.mean(axis=0) - posterior.mean) / posterior.sd).max() < 0.15
    ratios = model.transform.forward(maps).std(axis=0) / np.sqrt(posterior.normal_variance)
    assert ratios.mean() == pytest.approx(1, abs=0.015)
    assert np.abs(ratios - 1).max() < 0.12


@pytest.mark.parametrize("spatial", [True, False])
def test_the_mean_of_a_whole_map_has_the_error_of_block_kriging(clustered, spatial):
    noise = np.random.default_rng(0).lognormal(size=150)
    model = fit_kriging(clustered if spatial else {**clustered, "v": noise}, "v", **LOCAL).model
    (posterior,) = model.at(grid(30))
    exact = posterior.average(np.zeros(900, dtype=int), np.ones(900), 1, noise=False)
    means = posterior.sample(Draws(1000, 1), noise=False).mean(axis=1)
    assert means.std() == pytest.approx(exact.sd[0], rel=0.1)


def test_a_persons_years_go_together_as_the_model_says():
    data, _ = planted_periods(np.random.default_rng(0), 50, 5)
    model = fit_kriging(data, "v", **LOCAL, time_field="year", covariates=["z"]).model
    model = replace(model, surfaces=model.surfaces.lasting([0.3]))
    xy = np.array([[500.0, 500], [data["x"][0], data["y"][0]]]).repeat(5, axis=0)
    times = np.tile(model.surfaces.time.timeline.centres, 2)
    (posterior,) = model.at(Places(np.column_stack([np.ones(10), times]), xy))

    def each_year_alone(seed, noise):
        errors = np.empty((10, 1000))
        for rows in np.arange(10).reshape(2, 5).T:
            errors[rows] = posterior.take(rows).errors(Draws(1000, seed), noise=noise)
        return errors

    for noise in (False, True):
        errors = np.hstack([each_year_alone(seed, noise) for seed in range(4)])
        expected = posterior.covariance(noise=noise)
        sd = np.sqrt(np.diag(expected))
        assert np.abs((np.cov(errors) - expected) / np.outer(sd, sd)).max() < 0.1


def test_one_seed_gives_one_map_in_any_pieces_and_on_any_threads(clustered):
    model = fit_kriging(clustered, "v", **LOCAL).model
    (posterior,) = model.at(grid(50))
    whole = posterior.sample(Draws(5, 3), noise=False)
    np.testing.assert_array_equal(
        whole, posterior.sample(Draws(5, 3), noise=False, task=Task(threads=3))
    )
    rows = np.arange(2500)[::-7]
    piece = posterior.take(rows).sample(Draws(5, 3), noise=False)
    np.testing.assert_allclose(piece, whole[:, rows], rtol=1e-3)
    assert not np.allclose(posterior.sample(Draws(5, 4), noise=False), whole, rtol=0.05)


def test_more_draws_than_fit_in_memory_are_refused(clustered, monkeypatch):
    monkeypatch.setattr(sizes, "DRAWN_CELLS", 1500)
    (posterior,) = fit_kriging(clustered, "v", **LOCAL).model.at(grid(2))
    with pytest.raises(InputError, match="at most 10 draws fit in memory"):
        posterior.sample(Draws(11, 0))
