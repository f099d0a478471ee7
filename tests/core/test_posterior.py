"""The joint distribution, against closed forms."""

import numpy as np
import pytest
from datasets import distances, gaussian_field, monitors
from scipy import stats

from mixatlas.core.data.observations import Places
from mixatlas.core.models.kriging.estimator import KrigingEstimator
from mixatlas.core.models.kriging.settings import KrigingSettings

RNG = np.random.default_rng(0)
# Clustered monitors, two of them at one site, and places of which two coincide.
XY = RNG.random((8, 2)).repeat(10, axis=0) + 0.04 * RNG.normal(size=(80, 2))
XY[1] = XY[0]
Z = RNG.normal(size=80)
VALUES = 0.5 * gaussian_field(RNG, XY, 0.3, 0.2) + 0.3 * Z
AT = Places(RNG.normal(size=(12, 1)), np.vstack([XY[:1], XY[:1], 0.3 + 0.4 * RNG.random((10, 2))]))
WEIGHTS = RNG.random(12)
FORMS = [{}, {"neighbors": 15}, {"sill": 0}]


def posterior(values=VALUES, places=AT, xy=XY, covariates=True, **options):
    options = {"nugget": 0.05, "sill": 0.25, "range": 0.3, "covariate_prep": "none", **options}
    data = monitors(xy, {"v": values}, {"z": Z} if covariates else {})
    model = KrigingEstimator(KrigingSettings(**options).resolved(len(data))).fit(data)
    return model.at(places)[0]


def averaged(at, noise=True):
    return at.average(np.zeros(len(WEIGHTS), int), WEIGHTS, 1, noise=noise)


def prior(sill):
    xy = np.vstack([AT.xy, XY])
    return sill * np.exp(-distances(xy, xy) / 0.3) + 0.05 * np.eye(len(xy))


def error_covariance(weights, sill):
    errors = np.hstack([np.eye(12), -weights])
    return errors @ prior(sill) @ errors.T


@pytest.mark.parametrize("sill", [0.25, 0])
def test_the_exact_covariance_is_that_of_the_bordered_system(sill):
    trend, full = np.column_stack([np.ones(92), np.r_[AT.values[:, 0], Z]]), prior(sill)
    system = np.block([[full[12:, 12:], trend[12:]], [trend[12:].T, np.zeros((2, 2))]])
    weights = np.linalg.solve(system, np.vstack([full[12:, :12], trend[:12].T]))[:80].T
    ours = posterior(sill=sill).covariance()
    np.testing.assert_allclose(ours, error_covariance(weights, sill), atol=1e-12)


def test_the_neighbour_covariance_is_that_of_each_places_own_weights():
    weights, full = np.zeros((12, 80)), prior(0.25)
    for i, near in enumerate(np.argsort(distances(AT.xy, XY), axis=1)[:, :16]):
        system = np.pad(full[np.ix_(12 + near, 12 + near)], (0, 1), constant_values=1)
        system[-1, -1] = 0
        weights[i, near] = np.linalg.solve(system, np.append(full[i, 12 + near], 1))[:-1]
    ours = posterior(places=Places(np.empty((12, 0)), AT.xy), covariates=False, neighbors=16)
    np.testing.assert_allclose(ours.normal_mean, weights @ VALUES, atol=1e-7)
    np.testing.assert_allclose(ours.covariance(), error_covariance(weights, 0.25), atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_averages_agree_with_the_covariance(form):
    at, w = posterior(**form), WEIGHTS / WEIGHTS.sum()
    covariance, ours = at.covariance(), averaged(at)
    np.testing.assert_allclose(np.diag(covariance), at.sd**2, rtol=1e-7)
    truth = stats.norm(w @ at.mean, np.sqrt(w @ covariance @ w))
    found = [ours.mean, ours.sd, ours.quantile(0.9), ours.exceedance(0.1)]
    assert np.ravel(found) == pytest.approx(
        [truth.mean(), truth.std(), truth.ppf(0.9), truth.sf(0.1)]
    )


@pytest.mark.parametrize("form", FORMS)
def test_several_groups_at_once_are_averaged_as_each_is_alone(form):
    at = posterior(**form)
    groups = np.arange(12) // 4
    shares = np.where(groups == np.arange(3)[:, None], WEIGHTS, 0)
    shares /= shares.sum(axis=1, keepdims=True)
    variances = np.diag(shares @ at.covariance() @ shares.T)
    np.testing.assert_allclose(at.average(groups, WEIGHTS, 3, noise=True).sd ** 2, variances)


@pytest.mark.parametrize("noise", [True, False])
@pytest.mark.parametrize("spread", [1, 1.6])
@pytest.mark.parametrize(("transform", "back"), [("log", np.exp), ("sqrt", lambda v: (v + 9) ** 2)])
def test_a_skewed_average_has_the_distribution_of_draws(transform, back, spread, noise):
    sizes = {"nugget": 0.05 * spread**2, "sill": 0.25 * spread**2}
    at = posterior(back(spread * VALUES), transform=transform, **sizes)
    joint = at.covariance(noise=noise)
    normal = np.random.default_rng(0).multivariate_normal(at.normal_mean, joint, 200_000)
    values = at.transform.moments(normal, 0 * normal + (0 if noise else sizes["nugget"]))[0]
    draws, ours = values @ WEIGHTS / WEIGHTS.sum(), averaged(at, noise=noise)
    assert [ours.mean[0], ours.sd[0]] == pytest.approx([draws.mean(), draws.std()], rel=0.03)
    for level in (0.025, 0.3, 0.7, 0.975):
        assert np.mean(draws < ours.quantile(level)) == pytest.approx(level, abs=0.015)
        assert ours.exceedance(np.quantile(draws, level)) == pytest.approx(1 - level, abs=0.015)


@pytest.mark.parametrize("form", FORMS)
def test_under_a_logarithm_everything_is_the_lognormals(form):
    at, normal = posterior(np.exp(VALUES), transform="log", **form), posterior(**form)
    truth = stats.lognorm(normal.sd, scale=np.exp(normal.mean))
    np.testing.assert_allclose([at.mean, at.sd], [truth.mean(), truth.std()], rtol=1e-7)
    np.testing.assert_allclose(at.quantile(0.1), truth.ppf(0.1), rtol=1e-7)
    np.testing.assert_allclose([at.exceedance(t) for t in (-1, 2)], [truth.sf(-1), truth.sf(2)])
    means = truth.mean() * WEIGHTS / WEIGHTS.sum()
    sd = np.sqrt(means @ np.expm1(normal.covariance()) @ means)
    assert np.ravel([averaged(at).mean, averaged(at).sd]) == pytest.approx([means.sum(), sd], 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS[:2])
def test_intervals_of_an_average_cover_the_truth(form):
    rng, root, w = (
        np.random.default_rng(1),
        np.linalg.cholesky(prior(0.25)),
        WEIGHTS / WEIGHTS.sum(),
    )
    z = []
    for field in (root @ rng.normal(size=(92, 300))).T:
        ours = averaged(posterior(field[12:] + 2 * Z, **form))
        z.append((w @ (field[:12] + 2 * AT.values[:, 0]) - ours.mean) / ours.sd)
    assert np.std(z) == pytest.approx(1, abs=3 / np.sqrt(2 * 300))
