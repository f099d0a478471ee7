"""Kernels and the one likelihood, against normal densities and finite differences."""

from dataclasses import dataclass

import numpy as np
import pytest
from datasets import distances, gaussian_field
from engine_support import network_of, timeline_of
from scipy import special, stats

from mixatlas.core.data.space import Space
from mixatlas.core.geostat.fitting.blocks import DenseBlock
from mixatlas.core.geostat.fitting.grid import LikelihoodGrid, detrended
from mixatlas.core.geostat.fitting.likelihood import Likelihood
from mixatlas.core.geostat.fitting.neighbours import conditioning_sets, neighbour_blocks
from mixatlas.core.geostat.fitting.stretch import Stretch
from mixatlas.core.geostat.kernels import (
    KERNELS,
    TERMS,
    Autoregressive,
    Exponential,
    Field,
    Linear,
    Matern32,
    PeriodEffect,
    SiteEffect,
)
from mixatlas.core.geostat.kernels.pairs import Pairs
from mixatlas.core.geostat.noise import Noise
from mixatlas.core.geostat.parameters import Estimated, estimated_in, log_normal, with_parameters
from mixatlas.core.geostat.process import Process
from mixatlas.core.runtime import sizes
from mixatlas.core.runtime.task import SILENT

ROWS = 48
FREE = log_normal(-0.5, 1)


@dataclass(frozen=True)
class RationalQuadratic(Field):
    """A newcomer's family, with a further parameter and no derivative of its own."""

    name = "rational"

    power: float

    def correlation(self, distance):
        return (1 + (distance / self.range) ** 2) ** -self.power


def estimated(kind):
    """Return a term with all its parameters free."""
    if kind is Linear:
        return Linear(FREE, 1, 3)
    return kind(*[FREE] * len(kind.__dataclass_fields__.keys() & kind.__init__.__annotations__))


MAIN = Matern32(FREE, FREE)
SHORT = Exponential(FREE, FREE)
FADING = Autoregressive(1.0, FREE)
EVERY_KERNEL = {
    **{name: estimated(kind) for name, kind in {**KERNELS, **TERMS}.items()},
    "a newcomer's": estimated(RationalQuadratic),
    "partly fixed": Matern32(0.7, FREE) + Exponential(FREE, 0.3),
    "sum": MAIN + SHORT + SiteEffect(FREE),
    "product": MAIN * SHORT,
    "field times effects": Linear(FREE, 1, 3) * MAIN,
    "time first": FADING * SHORT + PeriodEffect(FREE),
    "space and time": MAIN + (SHORT + SiteEffect(FREE) + Linear(FREE, 1, 3)) * FADING,
    "product of sums": (MAIN + PeriodEffect(FREE)) * (SiteEffect(FREE) + SHORT),
}


def monitors_over_time(rng, sites, axes=2):
    """Return coordinates with three columns of trend and four periods, and values."""
    xy = rng.normal(size=(sites, 2))[np.arange(ROWS) % sites]
    trend = np.column_stack([np.ones(ROWS), rng.normal(size=(ROWS, 2))])
    timeline = timeline_of(2000, 2001, 2002, 2004)
    places = network_of(xy, trend).over_time(rng.integers(4, size=ROWS), timeline).coordinates
    if axes == 3:
        places = places.at_points(np.column_stack([xy, np.sin(xy[:, 0])]))
    return places, np.column_stack([trend, rng.normal(size=ROWS)])


def blocks_of(kind, places, columns):
    if kind == "neighbours":
        sets = conditioning_sets(places.points, columns[:, :-1], 6, 1000, SILENT)
        return neighbour_blocks(places, columns, sets)
    return [DenseBlock(places, columns, rows) for rows in np.split(np.arange(ROWS), [30])]


def check_gradient(likelihood, process, stretch, rng):
    parameters = estimated_in((process, stretch))
    priors = [parameter.prior for parameter in parameters]
    start = np.array([p.position for p in parameters]) + rng.normal(0, 0.3, len(parameters))

    def at(positions):
        return with_parameters((process, stretch), map(Estimated, priors, positions))

    deviance, gradient = likelihood.differentiate(*at(start))
    differences = [
        likelihood.deviance(*at(start + step)).value - likelihood.deviance(*at(start - step)).value
        for step in 1e-5 * np.eye(len(start))
    ]
    assert deviance.value == pytest.approx(likelihood.deviance(*at(start)).value)
    np.testing.assert_allclose(gradient, np.array(differences) / 2e-5, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(("blocks", "sites"), [("dense", 44), ("dense", 12), ("neighbours", 44)])
@pytest.mark.parametrize("name", EVERY_KERNEL)
def test_the_gradient_of_every_kernel_is_that_of_finite_differences(name, blocks, sites):
    rng = np.random.default_rng(0)
    likelihood = Likelihood(blocks_of(blocks, *monitors_over_time(rng, sites)), width=3)
    noise = Noise(FREE, known=rng.random(ROWS))
    process = Process(EVERY_KERNEL[name], noise, trend=(Linear(FREE, 1, 2), Linear(2.0, 2, 3)))
    check_gradient(likelihood, process, Stretch.of(None), rng)


@pytest.mark.parametrize("blocks", ["dense", "neighbours"])
@pytest.mark.parametrize(("width", "free_scale"), [(0, False), (3, True)])
def test_the_gradient_on_the_globe_without_a_trend_and_with_a_free_scale(blocks, width, free_scale):
    rng = np.random.default_rng(1)
    places, columns = monitors_over_time(rng, ROWS, axes=3)
    likelihood = Likelihood(blocks_of(blocks, places, columns), 3, free_scale)
    if not width:
        halves = np.split(np.arange(ROWS), 2)
        likelihood = Likelihood([DenseBlock(places, columns[:, -1:], r) for r in halves], 0)
    check_gradient(likelihood, Process(MAIN + SHORT, Noise(FREE)), Stretch.of(None), rng)


def test_the_likelihood_is_a_normal_density():
    rng = np.random.default_rng(2)
    places, columns = monitors_over_time(rng, 20)
    known = rng.random(ROWS)
    kernel = Matern32(0.8, 1.1) + (Exponential(0.4, 0.5) + SiteEffect(0.1)) * Autoregressive(1, 1.7)
    priors = (Linear(100.0, 0, 1), Linear(0.3, 1, 3))
    stretch = Stretch(0.2, -0.3)
    likelihood = Likelihood(blocks_of("dense", places, columns), width=3)
    found = likelihood.deviance(Process(kernel, Noise(0.2, known), priors), stretch)

    anisotropy = stretch.anisotropy
    turn = np.radians(anisotropy.angle)
    along = places.xy @ [np.sin(turn), np.cos(turn)] * anisotropy.ratio**0.5
    across = places.xy @ [np.cos(turn), -np.sin(turn)] / anisotropy.ratio**0.5
    d = distances(*[np.column_stack([along, across])] * 2)
    years = places.timeline.steps[places.periods]
    fading = np.exp(-np.abs(years[:, None] - years) / 1.7)
    covariance = 0.8 * (1 + 3**0.5 * d / 1.1) * np.exp(-(3**0.5) * d / 1.1)
    covariance += (0.4 * np.exp(-d / 0.5) + 0.1 * (d == 0)) * fading + np.diag(0.2 + known)
    first_block = np.arange(ROWS) < 30
    covariance *= first_block[:, None] == first_block
    covariance += places.trend * [100, 0.3, 0.3] @ places.trend.T
    density = stats.multivariate_normal(np.zeros(ROWS), covariance).logpdf(columns[:, -1])
    assert found.value == pytest.approx(-2 * density - ROWS * np.log(2 * np.pi), rel=1e-8)


@pytest.mark.parametrize("name", EVERY_KERNEL)
def test_a_kernel_is_a_covariance_and_knows_its_diagonal(name):
    kernel = EVERY_KERNEL[name]
    places, _ = monitors_over_time(np.random.default_rng(3), 20)
    covariance = kernel.covariance(Pairs.among(places))
    assert np.linalg.eigvalsh(covariance).min() > -1e-10
    np.testing.assert_allclose(np.diag(covariance), kernel.variance_at(places))
    np.testing.assert_allclose(kernel.scaled(3).covariance(Pairs.among(places)), 3 * covariance)


@pytest.mark.parametrize(("family", "nu"), list(zip(KERNELS, (0.5, 1.5, 2.5))))
def test_families_are_the_matern_function(family, nu):
    d = np.linspace(0.01, 9, 50)
    scaled = np.sqrt(2 * nu) * d / 2
    bessel = 2 ** (1 - nu) / special.gamma(nu) * scaled**nu * special.kv(nu, scaled)
    np.testing.assert_allclose(KERNELS[family](1.0, 2.0).correlation(d), bessel, rtol=1e-10)


@pytest.mark.parametrize("count", [60, sizes.GRID.exact + 30])
def test_the_grid_is_the_plain_likelihood_of_any_loading(count):
    rng = np.random.default_rng(4)
    xy = rng.random((count, 2))
    network = network_of(xy, np.column_stack([np.ones(count), rng.normal(size=count)]), Space())
    values = np.column_stack([gaussian_field(rng, xy, 0.2, 0.3) for _ in range(2)])
    loading = np.array([0.6, -1.3])
    grid = LikelihoodGrid(network, values, Exponential)

    columns = detrended(network, values @ loading)
    blocks = [DenseBlock(network.coordinates, columns, np.arange(count))]
    if count > sizes.GRID.exact:
        size = sizes.GRID
        sets = conditioning_sets(xy, network.trend_basis, size.neighbours, size.terms, SILENT)
        blocks = neighbour_blocks(network.coordinates, columns, sets)
    heights = grid.log_likelihoods(loading)
    for point in (0, 17, 77, 130, len(heights) - 1):
        process = grid.candidate(point, loading).process(Exponential)
        deviance = Likelihood(blocks, width=2).deviance(process).value
        assert heights[point] == pytest.approx(-(deviance + grid.terms * np.log(2 * np.pi)) / 2)
