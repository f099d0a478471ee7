"""Shares over a limit, next samples and health impacts, against closed forms and planted truths."""

import numpy as np
import pytest
from datasets import distances, gaussian_field, shared, textbook_kriging
from scipy import integrate, stats

from mixatlas.benchmarks.studies import decisions as study
from mixatlas.core import InputError, fit_kriging
from mixatlas.core.data.observations import Places
from mixatlas.core.decisions.impact import assess
from mixatlas.core.decisions.population import Members, Population, check_counts
from mixatlas.core.decisions.risk import Risk
from mixatlas.core.decisions.scenarios import Scenarios
from mixatlas.core.decisions.shares import PAIRS, share_over
from mixatlas.core.decisions.siting import Goal, next_sites
from mixatlas.core.decisions.variable import Variable
from mixatlas.core.models.averaging import Weighted
from mixatlas.core.runtime.task import Task

RISK = Risk(1.08, 1.06, 1.09, increment=10, counterfactual=9)


def at(xy):
    return Places(np.empty((len(xy), 0)), np.asarray(xy, dtype=float))


def fitted(xy, values, **options):
    data = {"x": xy[:, 0], "y": xy[:, 1], "v": values}
    return Variable.of(fit_kriging(data, "v", xy=("x", "y"), crs="", folds=2, **options).model)


def plain(nugget, transform="none", sill=1.0):
    """Return 40 monitors, their values and their model."""
    rng = np.random.default_rng(0)
    xy = rng.random((40, 2))
    values = 10 + gaussian_field(rng, xy, 0.2)
    given = {"nugget": nugget, "sill": sill, "range": 0.2, "covariance": "exponential"}
    return xy, values, fitted(xy, values, **given, transform=transform)


def dense_draws(posterior, count=20_000):
    covariance = posterior.covariance(noise=False)
    return np.random.default_rng(0).multivariate_normal(posterior.normal_mean, covariance, count)


def test_a_shares_interval_is_that_of_draws_from_the_dense_covariance():
    *_, variable = plain(0.2)
    rng = np.random.default_rng(1)
    cells = at(rng.random((300, 2)))
    weights = rng.lognormal(size=300)
    groups = np.repeat([0, 2], 150)
    posterior = variable.at(cells).posterior
    found = share_over(10.5, posterior, Weighted(cells, groups, weights, 3), Scenarios(1000, 0))
    chances = stats.norm.sf(10.5, dense_draws(posterior), np.sqrt(0.2))
    for group in (0, 2):
        shares = np.average(chances[:, groups == group], 1, weights[groups == group])
        expected = [shares.mean(), *np.quantile(shares, [0.025, 0.975])]
        np.testing.assert_allclose(found.take(group), expected, atol=0.015)
    assert np.isnan(found.take(1)).all()


def test_a_few_homes_each_have_their_own_nugget():
    *_, variable = plain(1.0)
    rng = np.random.default_rng(1)
    homes = at(rng.random((10, 2)))
    posterior = variable.at(homes).posterior
    whole = Weighted(homes, np.zeros(10, dtype=int), np.ones(10), 1)
    found = share_over(10, posterior, whole, Scenarios(PAIRS, 0), noise=True)
    shares = np.mean(dense_draws(posterior) + rng.normal(size=(20_000, 10)) > 10, axis=1)
    assert 0.93 < np.mean((found.low - 1e-9 <= shares) & (shares <= found.high + 1e-9)) < 0.999


def test_a_model_of_very_many_rows_gets_fewer_scenarios(monkeypatch):
    xy, _, variable = plain(0.2)
    monkeypatch.setattr("mixatlas.core.runtime.sizes.DRAWN_CELLS", 40 * 70)
    assert assess(variable, people_at(xy), RISK).scenarios == 119


@pytest.mark.parametrize(("threshold", "share"), [(-5, 1), (1e6, 0)])
def test_a_threshold_out_of_reach_leaves_no_doubt(threshold, share):
    *_, variable = plain(0.001, "log", 0.01)
    cells = at(np.random.default_rng(1).random((50, 2)))
    whole = Weighted(cells, np.zeros(50, dtype=int), np.ones(50), 1)
    found = share_over(threshold, variable.at(cells).posterior, whole, Scenarios(PAIRS, 0))
    np.testing.assert_allclose(found, share, atol=1e-12)


def test_each_site_is_the_best_by_the_kriging_equations():
    xy, _, variable = plain(0.2)
    rng = np.random.default_rng(2)
    targets = rng.random((200, 2))
    candidates = rng.random((25, 2))
    weights = rng.lognormal(size=200)
    sites = next_sites(Goal(variable.model, ["pred"], at(targets), weights), at(candidates), 3)

    def mean_variance(monitors):
        ones = np.ones((len(monitors), 1))
        arguments = (monitors, ones, ones[:, 0], targets, np.ones((200, 1)), 0.2, 1, 0.2)
        return np.average(textbook_kriging(*arguments)[1] - 0.2, weights=weights)

    before = first = mean_variance(xy)
    for rank, row in enumerate(sites.rows):
        after = [mean_variance(np.vstack([xy, candidate])) for candidate in candidates]
        assert row == np.argmin(after)
        assert sites.errors[rank + 1] ** 2 == pytest.approx(min(after), rel=1e-4)
        assert sites.gains[rank] == pytest.approx((before - min(after)) / first, rel=1e-3)
        xy = np.vstack([xy, candidates[row]])
        before = min(after)


def test_the_expected_share_on_the_wrong_side_is_what_sampling_gives():
    *_, variable = plain(0.1)
    rng = np.random.default_rng(3)
    targets = rng.random((100, 2))
    sites = next_sites(
        Goal(variable.model, ["pred"], at(targets), np.ones(100), 10.5), at(targets), 15
    )
    posterior = variable.at(at(targets)).posterior
    surface = dense_draws(posterior, 4000)
    measured = surface[:, sites.rows] + rng.normal(0, 0.1**0.5, (4000, 15))
    covariance = posterior.covariance(noise=False)[sites.rows]
    kriging = np.linalg.solve(covariance[:, sites.rows] + 0.1 * np.eye(15), covariance)
    updated = posterior.mean + (measured - posterior.mean[sites.rows]) @ kriging
    over = surface + rng.normal(0, 0.1**0.5, surface.shape) > 10.5
    wrong = [np.mean((predicted > 10.5) != over) for predicted in (posterior.mean, updated)]
    np.testing.assert_allclose(sites.errors[[0, -1]], wrong, atol=0.004)


def test_sites_follow_the_people_and_the_threshold():
    rng = np.random.default_rng(4)
    xy = rng.random((60, 2))
    variable = fitted(xy, np.exp(4 * xy[:, 0] + 0.3 * gaussian_field(rng, xy, 0.1)))
    cells = at(rng.random((6000, 2)))

    def chosen(weights, threshold=None):
        goal = Goal(variable.model, ["pred"], cells, weights, threshold)
        return cells.xy[next_sites(goal, cells, 8).rows]

    assert chosen(np.where(cells.xy[:, 1] < 0.25, 1000.0, 1))[:, 1].max() < 0.3
    assert np.abs(chosen(np.ones(6000), np.exp(1.2))[:, 0] - 0.3).mean() < 0.08


def test_a_shortlist_gains_nearly_what_all_candidates_do(monkeypatch):
    *_, variable = plain(0.1)
    rng = np.random.default_rng(5)
    goal = Goal(variable.model, ["pred"], at(rng.random((1000, 2))), np.ones(1000))
    candidates = at(rng.random((3500, 2)))
    quick = next_sites(goal, candidates, 20)
    monkeypatch.setattr("mixatlas.core.decisions.siting._SHORTLIST", 4000)
    assert quick.gains.sum() > 0.98 * next_sites(goal, candidates, 20).gains.sum()


def test_with_nothing_to_find_the_sites_spread_out_and_promise_little():
    rng = np.random.default_rng(6)
    xy = rng.random((60, 2))
    variable = fitted(xy, rng.normal(size=60), nugget=1, sill=0, range=1, transform="none")
    cells = at(rng.random((1500, 2)))
    sites = next_sites(Goal(variable.model, ["pred"], cells, np.ones(1500)), cells, 10)
    assert distances(cells.xy[sites.rows], xy).min() > 0.1
    assert sites.errors[-1] == pytest.approx(70**-0.5, rel=1e-3)


def people_at(xy, members=None, **columns):
    rng = np.random.default_rng(7)
    people = rng.integers(100, 9000, len(xy)).astype(float)
    groups = people[:, None] * np.column_stack([xy[:, 0] < 0.5, np.full(len(xy), 0.3)])
    given = {"people": people, "rate": rng.uniform(0.005, 0.02, len(xy)), "groups": groups}
    areas = {"members": Members.of(members)} if members else {}
    return Population(at(xy), **{**given, **columns}, **areas)


@pytest.mark.parametrize(("transform", "sill"), [("none", 1.0), ("log", 0.01)])
def test_exact_exposures_give_the_closed_form(transform, sill):
    xy, values, variable = plain(0, transform, sill)
    population = people_at(xy, [np.arange(25), np.arange(20, 40), np.arange(0)])
    impact = assess(variable, population, RISK)
    shares = 1 - np.array([[1.08], [1.06], [1.09]]) ** (-np.maximum(values - 9, 0) / 10)
    cases = population.people * population.rate * shares
    assert impact.total.estimate == pytest.approx(cases[0].sum(), rel=1e-9)
    np.testing.assert_allclose(impact.places.cases.estimate, cases[0], rtol=1e-7)
    np.testing.assert_allclose(impact.total, cases.sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(impact.areas.cases.take(1), cases[:, 20:].sum(axis=1), rtol=1e-4)
    assert np.isnan(impact.areas.cases.take(2)).all()

    west = np.average(values, weights=population.groups[:, 0])
    everyone = np.average(values, weights=population.people)
    np.testing.assert_allclose(impact.exposure.estimate, [everyone, west, everyone], rtol=1e-9)
    np.testing.assert_allclose(impact.difference.take(2), 0, atol=1e-9)
    assert impact.groups.cases.estimate[2] == pytest.approx(0.3 * cases[0].sum())


def test_uncertain_exposures_are_integrated_over_and_their_errors_go_together():
    *_, variable = plain(0.2)
    population = people_at(np.random.default_rng(8).random((400, 2)))
    certain = Risk(1.5, 1.5, 1.5, 1, 10)
    impact = assess(variable, population, certain)
    posterior = variable.at(population.places).posterior
    baselines = population.people * population.rate

    exposure = stats.norm(posterior.mean[0], np.sqrt(posterior.variance_of(noise=False)[0]))
    share, _ = integrate.quad(lambda x: (1 - 1.5 ** (10 - x)) * exposure.pdf(x), 10, 20)
    assert impact.places.cases.estimate[0] == pytest.approx(baselines[0] * share, rel=0.01)

    totals = (1 - 1.5 ** -np.maximum(dense_draws(posterior) - 10, 0)) @ baselines
    expected = [totals.mean(), *np.quantile(totals, [0.025, 0.975])]
    np.testing.assert_allclose(impact.total, expected, atol=0.25 * totals.std())
    again = assess(variable, population, certain, task=Task(threads=3))
    assert again.total == impact.total


def test_places_without_a_result_are_left_out_and_said_to_be():
    xy, _, variable = plain(0.2)
    people = np.full(40, 100.0)
    people[0] = np.nan
    rate = np.where(np.arange(40) == 12, np.nan, 0.01)
    xy = np.vstack([xy[:25], [[np.nan, np.nan]], xy[26:]])
    areas = [np.arange(start, start + 10) for start in range(0, 40, 10)]
    impact = assess(variable, people_at(xy, areas, people=people, rate=rate), RISK)
    assert np.flatnonzero(np.isnan(impact.places.cases.estimate)).tolist() == [0, 12, 25]
    assert impact.areas.counted.tolist() == [900, 900, 900, 1000]
    assert impact.areas.cases.estimate.sum() == pytest.approx(impact.total.estimate)
    (marked,) = (rows for why, rows in impact.areas.doubts.items() if "left out" in why)
    assert marked.tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    ("groups", "refused"),
    [
        ({"poor": [0.2, 0.5, 0.1]}, True),
        ({"pct_poor": [20, 50, 10]}, True),
        ({"a": [20, 50, 10], "b": [80, 50, 90]}, True),
        ({"centenarians": [0, 1, 0]}, False),
        ({"poor": [20, 50, 10]}, False),
    ],
)
def test_groups_must_be_counts(groups, refused):
    columns = {name: np.array(values, dtype=float) for name, values in groups.items()}
    people = np.array([3000.0, 500, 8000])
    if refused:
        with pytest.raises(InputError, match="must count people"):
            check_counts(columns, people)
    else:
        assert check_counts(columns, people) is None


@pytest.mark.slow
def test_intervals_hold_planted_impacts_on_skewed_clustered_data():
    covered = [study.impact_covered(seed, risk=study.RISK.ends[0]) for seed in range(1000, 1250)]
    assert (np.mean(covered, axis=0) >= 0.87).all()
    assert 0.91 < np.mean(covered) < 0.98


@pytest.mark.slow
def test_walker_lakes_area_over_the_limit():
    shared("data/walker/truth.csv")
    truth = study.true_share()
    share, low, high, of_map = np.transpose([study.share_of_walker(seed) for seed in range(100)])
    assert share.mean() == pytest.approx(truth, rel=0.1)
    assert np.mean((low <= truth) & (truth <= high)) >= 0.88
    assert of_map.mean() < 0.7 * truth
