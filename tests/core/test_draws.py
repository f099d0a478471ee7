"""Covariances and draws from every solver, against the dense equations."""

from dataclasses import replace

import numpy as np
import pytest
from datasets import distances, gaussian_field, monitors, planted_periods
from engine_support import with_surface

from mixatlas.core import InputError, fit_kriging, fit_mixtures
from mixatlas.core.data.observations import Places
from mixatlas.core.geostat.draws import Draws
from mixatlas.core.geostat.kernels import Autoregressive, Exponential, Linear, PeriodEffect
from mixatlas.core.geostat.noise import Noise
from mixatlas.core.geostat.posterior import posteriors
from mixatlas.core.geostat.process import Process
from mixatlas.core.geostat.solvers.choice import Solving
from mixatlas.core.geostat.transforms import Identity
from mixatlas.core.models.kriging.estimator import KrigingEstimator
from mixatlas.core.models.kriging.settings import KrigingSettings
from mixatlas.core.models.mixtures.model import asked_for
from mixatlas.core.runtime import sizes
from mixatlas.core.runtime.task import SILENT

LOCAL = {"xy": ("x", "y"), "crs": ""}
NUGGET = 0.1
DRAWS = 6000


def many_worlds():
    return [Draws(1000, seed) for seed in range(DRAWS // 1000)]


def drawn(posterior, worlds, noise):
    return np.vstack([posterior.sample(draws, noise=noise) for draws in worlds])


def conditional(prior, values, count):
    """Return the mean and covariance of the first ``count`` of a normal vector, given the rest."""
    weights = np.linalg.solve(prior[count:, count:], prior[count:, :count]).T
    mean = values.mean() + weights @ (values - values.mean())
    return mean, prior[:count, :count] - weights @ prior[count:, :count]


def in_one_period(solving, sill=1.0, count=60):
    """Return a posterior from clustered monitors with errors of their own, and the closed form."""
    rng = np.random.default_rng(0)
    xy = rng.random((count, 2))
    xy[::2] = xy[0] + rng.normal(0, 0.08, (count // 2, 2))
    z = rng.normal(size=count + 10)
    values = gaussian_field(rng, xy, 0.2, NUGGET) + z[10:]
    known = rng.random(count) ** 4
    settings = KrigingSettings(nugget=1, sill=1, range=1, covariate_prep="none")
    model = KrigingEstimator(settings.resolved(count)).fit(
        monitors(xy, {"v": values}, {"z": z[10:]})
    )
    process = Process(Exponential(sill, 0.2), Noise(NUGGET, known))
    model = with_surface(model, process=process, solving=solving)

    # One place is on a monitor, and two coincide.
    at = np.vstack([xy[:1], 0.3 + 0.3 * rng.random((8, 2)), [[0.9, 0.1]]])
    at[2] = at[1]
    everywhere = np.vstack([at, xy])
    prior = sill * np.exp(-distances(everywhere, everywhere) / 0.2) + 1e7 * (1 + np.outer(z, z))
    prior += np.diag(NUGGET + np.r_[np.zeros(10), known])
    return model.at(Places(z[:10, None], at))[0], *conditional(prior, values, 10)


def over_time(sites, *, separable=True):
    rng = np.random.default_rng(1)
    data, _ = planted_periods(rng, sites, 4, clustered=False)
    data["v"] = np.log(data["v"])
    options = {"covariance": "exponential", "transform": "none", "folds": 2}
    model = fit_kriging(data, "v", **LOCAL, time_field="year", **options).model
    fading = Autoregressive(1.0, 2.0)
    changing = fading * Exponential(0.1, 150)
    if not separable:  # The smoother takes one transient pattern only.
        changing = Exponential(0.04, 150) * fading + Exponential(0.06, 150) * fading
    kernel = Exponential(0.25, 250) + changing + PeriodEffect(1.0)
    process = Process(kernel, Noise(NUGGET), (Linear(50.0, 0, 1),))
    model = with_surface(model, process=process, lasting=0)

    at = (400 + 200 * rng.random((3, 2))).repeat(4, axis=0)
    periods = np.tile(np.arange(4), 3)
    everywhere = np.vstack([at, np.column_stack([data["x"], data["y"]])])
    timeline = model.surfaces.time.timeline
    years = timeline.steps[np.r_[periods, data["year"] - 2000]]
    d = distances(everywhere, everywhere)
    lag = np.abs(years[:, None] - years)
    prior = 0.25 * np.exp(-d / 250) + 0.1 * np.exp(-d / 150 - lag / 2) + (lag == 0) + 50
    prior += NUGGET * np.eye(len(d))
    times = timeline.centres[periods]
    return model.at(Places(times[:, None], at))[0], *conditional(prior, data["v"], 12)


def patched_smoother(monkeypatch):
    monkeypatch.setattr(sizes, "SMOOTHED_SITES", 100)
    return over_time(450)


# By each solver's name: its case, and how far its mean and covariance may be from the closed form,
# in standard errors and in their products.
SOLVERS = {
    "ExactKriging": (lambda _: in_one_period(Solving()), 1e-5),
    "TrendOnly": (lambda _: in_one_period(Solving(), sill=0.0), 1e-5),
    "LocalKriging": (lambda _: in_one_period(Solving(neighbours=60), count=400), 0.1),
    "PatchedKriging": (lambda _: in_one_period(Solving(patches=True), count=1200), 0.1),
    "Smoother": (lambda _: over_time(30), 1e-5),
    "ExactKriging over time": (lambda _: over_time(30, separable=False), 1e-5),
    "PatchedSmoother": (patched_smoother, 0.15),
}


@pytest.mark.parametrize("name", SOLVERS)
def test_draws_have_the_closed_forms_mean_and_covariance(name, monkeypatch):
    case, tolerance = SOLVERS[name]
    posterior, mean, covariance = case(monkeypatch)
    assert type(posterior.source.surfaces[0].solve()).__name__ == name.split()[0]
    sd = np.sqrt(np.diag(covariance))
    assert np.abs((posterior.mean - mean) / sd).max() < tolerance

    worlds = many_worlds()
    for noise in (True, False):
        truth = covariance if noise else covariance - NUGGET * np.eye(len(sd))
        found = posterior.covariance(noise=noise)
        assert np.abs((found - truth) / np.outer(sd, sd)).max() < tolerance
        np.testing.assert_allclose(np.diag(found), posterior.variance_of(noise=noise))

        if name == "ExactKriging over time":
            with pytest.raises(InputError, match="cannot be simulated"):
                posterior.sample(worlds[0])
            continue
        draws = drawn(posterior, worlds, noise)
        sampling_error = 5 / np.sqrt(DRAWS)
        assert np.abs((draws.mean(axis=0) - mean) / sd).max() < tolerance + sampling_error
        gaps = (np.cov(draws, rowvar=False) - truth) / np.outer(sd, sd)
        assert np.abs(gaps).max() < tolerance + sampling_error


@pytest.mark.parametrize("name", SOLVERS)
def test_each_solvers_own_covariance_has_its_variance_on_the_diagonal(name, monkeypatch):
    case, _ = SOLVERS[name]
    posterior, _, _ = case(monkeypatch)
    surfaces = posterior.source.surfaces
    places = surfaces.coordinates(posterior.places)
    (covariance,) = surfaces[0].covariance(places, 1, SILENT, noise=True, rough=False)
    np.testing.assert_allclose(np.diag(covariance), posterior.sd**2, rtol=1e-6)


@pytest.mark.parametrize("covariate", [0, 2])
def test_patches_give_the_exact_error_of_a_mean_over_the_whole_map(covariate):
    rng = np.random.default_rng(3)
    cells = Places(np.full((400, 1), covariate), rng.random((400, 2)))
    posterior, _, _ = in_one_period(Solving(), count=1200)
    surfaces = posterior.source.surfaces
    exact, patched = (
        posteriors(surfaces.holding([replace(surfaces[0], solving=solving)]), Identity(), cells)[0]
        for solving in (Solving(), Solving(patches=True))
    )
    errors = [at.covariance(noise=False).mean() ** 0.5 for at in (patched, exact)]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


@pytest.fixture(scope="module")
def skewed():
    """Clustered, lognormal values of three pollutants that share a pattern."""
    rng = np.random.default_rng(2)
    xy = rng.random((6, 2)).repeat(20, axis=0) + rng.normal(0, 0.05, (120, 2))
    pattern = gaussian_field(rng, xy, 0.3)
    sizes = {"a": 1, "b": 90, "c": 0.01}
    values = {n: s * np.exp(pattern + rng.normal(0, 0.3, 120)) for n, s in sizes.items()}
    places = np.vstack([xy[np.argmax(pattern)], rng.random((7, 2)), [np.nan, np.nan]])
    return {"x": xy[:, 0], "y": xy[:, 1], **values}, Places(np.empty((9, 0)), places)


def check_draws_have_the_predictions(posterior, sd_within=0.08):
    worlds = many_worlds()
    for noise, marginals in ((True, posterior), (False, posterior.of_surface())):
        draws = drawn(posterior, worlds, noise)
        assert np.isnan(draws[:, -1]).all()
        assert np.nanmax(np.abs(draws.mean(axis=0) - marginals.mean) / marginals.sd) < 0.06
        np.testing.assert_allclose(draws.std(axis=0), marginals.sd, rtol=sd_within)
        below = np.mean(draws[:, :-1] <= marginals.quantile(0.9)[:-1], axis=0)
        np.testing.assert_allclose(below, 0.9, atol=0.015)


def test_the_automatic_models_draws_are_in_the_variables_units(skewed):
    data, places = skewed
    model = fit_kriging(data, "b", **LOCAL, folds=2).model
    assert model.transform.name == "log"
    check_draws_have_the_predictions(model.at(places)[0])


@pytest.mark.parametrize("own_surfaces", [True, False])
@pytest.mark.parametrize("transform", ["sqrt", "log", "clr"])
def test_a_mixtures_scores_and_pollutants_can_be_drawn(skewed, transform, own_surfaces):
    data, places = skewed
    options = {"components": 2, "sparsity": "none", "folds": 2, "transform": transform}
    model = fit_mixtures(data, list("abc"), **LOCAL, **options).model
    if not own_surfaces:
        model = replace(model, own_models={})
    posteriors = asked_for(model, pollutants=True).posteriors(places)
    assert list(posteriors) == ["pc1", "pc2", "a", "b", "c"]
    for posterior in posteriors.values():
        # A share's standard error is by the delta method.
        check_draws_have_the_predictions(posterior, 0.15 if transform == "clr" else 0.08)


def test_too_many_places_for_one_covariance_are_refused(skewed):
    data, _ = skewed
    model = fit_kriging(data, "a", **LOCAL, folds=2, covariance="exponential").model
    (posterior,) = model.at(Places(np.empty((10_001, 0)), np.zeros((10_001, 2))))
    with pytest.raises(InputError, match="limit of 10,000"):
        posterior.covariance()
