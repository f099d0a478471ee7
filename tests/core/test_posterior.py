"""The joint distribution, against closed forms."""

import numpy as np
import pytest
from datasets import distances, gaussian_field, monitors
from scipy import stats

from mixatlas.core import InputError
from mixatlas.core.data.observations import Places
from mixatlas.core.geostat.kernels import KERNELS, Exponential
from mixatlas.core.models.kriging.estimator import KrigingEstimator, KrigingSettings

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
    return KrigingEstimator(KrigingSettings(**options).resolved(len(data))).fit(data).at(places)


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
    ours = posterior(sill=sill).covariance()[0]
    np.testing.assert_allclose(ours, error_covariance(weights, sill), atol=1e-12)


def test_the_neighbour_covariance_is_that_of_each_places_own_weights():
    weights, full = np.zeros((12, 80)), prior(0.25)
    for i, near in enumerate(np.argsort(distances(AT.xy, XY), axis=1)[:, :16]):
        system = np.pad(full[np.ix_(12 + near, 12 + near)], (0, 1), constant_values=1)
        system[-1, -1] = 0
        weights[i, near] = np.linalg.solve(system, np.append(full[i, 12 + near], 1))[:-1]
    ours = posterior(places=Places(np.empty((12, 0)), AT.xy), covariates=False, neighbors=16)
    np.testing.assert_allclose(ours.normal_mean[:, 0], weights @ VALUES, atol=1e-7)
    np.testing.assert_allclose(ours.covariance()[0], error_covariance(weights, 0.25), atol=1e-7)


@pytest.mark.parametrize("form", FORMS)
def test_draws_and_averages_agree_with_the_covariance(form):
    at = posterior(**form)
    (covariance,), draws = at.covariance(), at.sample(40_000)[:, :, 0]
    np.testing.assert_allclose(np.diag(covariance), at.sd[:, 0] ** 2, rtol=1e-7)
    # Four standard errors of a mean, and of a covariance, of that many draws.
    largest = covariance.max()
    np.testing.assert_allclose(draws.mean(axis=0), at.mean[:, 0], atol=4 * (largest / 4e4) ** 0.5)
    np.testing.assert_allclose(np.cov(draws.T), covariance, atol=4 * largest * (2 / 4e4) ** 0.5)
    w = WEIGHTS / WEIGHTS.sum()
    expected = w @ at.mean[:, 0], np.sqrt(w @ covariance @ w)
    assert np.ravel(at.average(WEIGHTS)) == pytest.approx(expected)


@pytest.mark.parametrize("form", FORMS)
def test_under_a_logarithm_everything_is_the_lognormals(form):
    at, normal = posterior(np.exp(VALUES), transform="log", **form), posterior(**form)
    truth = stats.lognorm(normal.sd, scale=np.exp(normal.mean))
    np.testing.assert_allclose([at.mean, at.sd], [truth.mean(), truth.std()], rtol=1e-7)
    np.testing.assert_allclose(at.quantile(0.1), truth.ppf(0.1), rtol=1e-7)
    np.testing.assert_allclose([at.exceedance(t) for t in (-1, 2)], [truth.sf(-1), truth.sf(2)])
    means = truth.mean()[:, 0] * WEIGHTS / WEIGHTS.sum()
    sd = np.sqrt(means @ np.expm1(normal.covariance()[0]) @ means)
    assert np.ravel(at.average(WEIGHTS, 40_000)) == pytest.approx([means.sum(), sd], rel=0.02)


@pytest.mark.parametrize("form", FORMS[:2])
def test_intervals_of_an_average_cover_the_truth(form):
    rng, root, w = (
        np.random.default_rng(1),
        np.linalg.cholesky(prior(0.25)),
        WEIGHTS / WEIGHTS.sum(),
    )
    z = []
    for field in (root @ rng.normal(size=(92, 300))).T:
        mean, sd = posterior(field[12:] + 2 * Z, **form).average(WEIGHTS)
        z.append((w @ (field[:12] + 2 * AT.values[:, 0]) - mean) / sd)
    assert np.std(z) == pytest.approx(1, abs=3 / np.sqrt(2 * 300))


@pytest.mark.parametrize("form", FORMS)
def test_a_place_without_inputs_spoils_only_what_needs_it(form):
    at = posterior(places=Places(np.vstack([[np.nan], AT.values[1:]]), AT.xy), **form)
    assert np.isnan(at.sample(3)[:, :, 0]).all(axis=0).tolist() == [True] + [False] * 11
    assert np.isnan(at.average(WEIGHTS)).all()
    others = np.r_[0, WEIGHTS[1:]]
    np.testing.assert_allclose(at.average(others), posterior(**form).average(others))


def test_too_many_places_for_one_matrix_are_refused():
    with pytest.raises(InputError, match="5,000 places"):
        posterior(places=Places(np.zeros((5001, 1)), RNG.random((5001, 2)))).covariance()


class Stretched(Exponential):
    """Correlation reaches three times as far to the north."""

    name, smooth = "stretched", False

    @classmethod
    def lags(cls, a, b):
        return super().lags(a / [1, 3], b / [1, 3])

    @classmethod
    def lags_around(cls, offsets):
        return super().lags_around(offsets / [1, 3])


@pytest.mark.parametrize("form", [{}, {"neighbors": 80}])
def test_likelihoods_and_solvers_take_their_distances_from_the_kernel(form, monkeypatch):
    monkeypatch.setitem(KERNELS, "stretched", Stretched)
    empty, options = np.empty((12, 0)), {"covariates": False, "nugget": None, "sill": None, **form}
    plain = posterior(places=Places(empty, AT.xy), **options)
    places = Places(empty, AT.xy * [1, 3])
    ours = posterior(places=places, xy=XY * [1, 3], covariance="stretched", **options)
    np.testing.assert_allclose(ours.mean, plain.mean, atol=1e-5)
    np.testing.assert_allclose(ours.covariance(), plain.covariance(), atol=1e-5)


def test_an_average_without_weight_is_missing():
    assert np.isnan(posterior().average([0] * 12)).all()
