import numpy as np
import pytest
from datasets import distances, gaussian_field, monitors, table, textbook_kriging

from mixatlas.core.data.observations import Places
from mixatlas.core.data.response import Response
from mixatlas.core.data.table import Feature, Table
from mixatlas.core.geostat.resampling import draw_monitors, resampled_means
from mixatlas.core.health.clustering import jackknife
from mixatlas.core.health.effects import health_effects
from mixatlas.core.health.regression import regress
from mixatlas.core.models.kriging.estimator import KrigingSettings
from mixatlas.core.models.kriging.fit import fit_kriging
from mixatlas.core.runtime.task import SILENT


@pytest.mark.parametrize("sill", [0, 1.0])
def test_a_replicate_is_kriging_from_the_drawn_monitors(sill):
    rng = np.random.default_rng(0)
    xy, places = rng.random((2, 40, 2))
    z, values, at_places = rng.normal(size=(3, 40))
    settings = KrigingSettings(covariate_prep="none", nugget=0.2, sill=sill, range=0.3, folds=2)
    surfaces = fit_kriging(monitors(xy, {"v": values}, {"z": z}), settings).model.surfaces
    rows, trend = draw_monitors(np.arange(40), rng), surfaces.design.matrix(at_places[:, None])
    expected, _ = textbook_kriging(
        xy[rows], surfaces.system.trend[rows], values[rows], places, trend, 0.2, sill, 0.3
    )
    assert len(set(rows)) < len(rows) == 40
    np.testing.assert_allclose(
        resampled_means(surfaces, [rows], Places(at_places[:, None], places), SILENT)[0, 0],
        expected,
    )


def test_a_term_that_separates_the_outcomes_is_not_settled():
    rng = np.random.default_rng(1)
    x, rare = rng.normal(size=400), np.arange(400) < 6
    outcome = (x + rng.logistic(size=400) > 0) | rare
    fit = regress(np.column_stack([np.ones(400), x, rare]), outcome * 1.0, logistic=True)
    assert fit.settled.tolist() == [True, True, False]
    assert fit.coefficients[1] == pytest.approx(1, abs=0.3)


def test_the_jackknife_is_refitting_without_each_cluster():
    rng = np.random.default_rng(2)
    design, clusters = (
        np.column_stack([np.ones(300), rng.normal(5, 2, (300, 2))]),
        np.arange(300) % 9,
    )
    outcome = design @ [1, 2, 0] + rng.normal(size=9)[clusters] + rng.normal(size=300)
    fit = regress(design, outcome, logistic=False)
    without = [
        np.linalg.lstsq(design[clusters != c], outcome[clusters != c], rcond=None)[0]
        for c in range(9)
    ]
    expected = np.sqrt(((without - fit.coefficients) ** 2).sum(axis=0) * 8 / 9)
    np.testing.assert_allclose(jackknife(design, outcome, fit, clusters, SILENT).errors, expected)


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(3)
    xy = rng.random((80, 2))
    model = fit_kriging(monitors(xy, {"v": np.exp(gaussian_field(rng, xy, 0.3) / 2)})).model
    towns = rng.random((60, 2))[rng.choice(60, 900)] + rng.normal(0, 0.01, (900, 2))
    return model, Places(np.empty((900, 0)), towns)


@pytest.mark.parametrize("risk", ["none", "neighbours", "clinics"])
def test_shared_risk_raises_few_false_alarms(cohort, risk):
    (model, places), rng = cohort, np.random.default_rng(4)
    # These clinics serve people of like exposure, wherever they live.
    clinics = np.argsort(np.argsort(model.at(places).mean[:, 0])) // 45
    root = np.linalg.cholesky(np.exp(-distances(places.xy, places.xy) / 0.05) + 1e-9 * np.eye(900))
    found = []
    for _ in range(120):
        shared = (
            root @ rng.normal(size=900) if risk == "neighbours" else rng.normal(size=20)[clinics]
        )
        endpoint = Response("y", 0.4 * (risk != "none") * shared + rng.normal(size=900))
        options = {"replicates": 20, "clusters": clinics if risk == "clinics" else None}
        (e,) = health_effects(model, places, endpoint, table({}, 900), **options).exposures
        width = (e.interval.high - e.interval.low) / (e.naive.high - e.naive.low)
        found.append((e.naive.p < 0.05, e.interval.p < 0.05, width))
    naive, ours, width = np.mean(found, axis=0)
    assert ours <= (0.07 if risk == "none" else 0.12)
    assert width <= 1.2 if risk == "none" else naive > 0.15


@pytest.mark.parametrize("towns", [3, 6, 10])
def test_a_cohort_in_a_few_towns_is_not_vouched_for_falsely(cohort, towns):
    model, rng, found = cohort[0], np.random.default_rng(towns), []
    town = np.arange(600) % towns
    for _ in range(100):
        places = Places(
            np.empty((600, 0)), rng.random((towns, 2))[town] + rng.normal(0, 0.004, (600, 2))
        )
        endpoint = Response("y", rng.normal(size=towns)[town] / 3 + rng.normal(size=600))
        (e,) = health_effects(model, places, endpoint, table({}, 600), replicates=20).exposures
        found.append(e.reason is None and e.interval.p < 0.05)
    assert np.mean(found) <= 0.12
    adjusted = Table((Feature("town", tuple(map(str, range(towns)))),), town[:, None] * 1.0)
    assert (
        health_effects(model, places, endpoint, adjusted, replicates=20).exposures[0].reason is None
    )


def test_a_rare_outcome_is_not_taken_for_shared_risk(cohort):
    rng = np.random.default_rng(5)
    endpoints = (Response("y", (rng.random(900) < 0.03) * 1.0, ("0", "1")) for _ in range(40))
    fits = (health_effects(*cohort, e, table({}, 900), replicates=20) for e in endpoints)
    assert np.mean([fit.uncertainty.neighbourhoods.shared for fit in fits]) <= 0.2
