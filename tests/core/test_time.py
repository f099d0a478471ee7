"""Kriging over sites and periods, against the dense equations and planted truth."""

from dataclasses import replace

import numpy as np
import pytest
from datasets import distances, monitors, planted_periods, read_csv, shared
from engine_support import timeline_of, with_surface

from mixatlas.core import InputError, fit_kriging, fit_mixtures, load_model, predict, save_model
from mixatlas.core.data.observations import Places
from mixatlas.core.data.space import Space
from mixatlas.core.data.values.times import DateStyle, TimeReader, with_time
from mixatlas.core.geostat.kernels import (
    Autoregressive,
    Exponential,
    Linear,
    Matern32,
    PeriodEffect,
    SiteEffect,
)
from mixatlas.core.geostat.noise import Noise
from mixatlas.core.geostat.process import Process
from mixatlas.core.models.kriging.estimator import KrigingEstimator
from mixatlas.core.models.kriging.settings import KrigingSettings
from mixatlas.core.models.outliers import outlying_rows
from mixatlas.core.runtime import sizes
from mixatlas.core.validation.metrics import centred

LOCAL = {"xy": ("x", "y"), "crs": ""}


def observations(data, variable="v", covariates=("z",), time="year", xy=("x", "y"), **options):
    places = np.column_stack([data[name] for name in xy])
    rows = monitors(places, {variable: data[variable]}, {n: data[n] for n in covariates}, **options)
    if time is None:
        return rows
    return replace(
        rows, covariates=with_time(rows.covariates, [], time, list(data[time]), DateStyle())
    )


@pytest.fixture(scope="module")
def small():
    """A model with known parameters, a missing year and a repeated row, and its dense prior."""
    data, _ = planted_periods(np.random.default_rng(0), 25, 6)
    rows = np.r_[0, np.flatnonzero(data["year"] != 2003)]
    data = {name: column[rows] for name, column in data.items()}
    data["v"][0] += 0.3
    settings = KrigingSettings(covariance="exponential", transform="none", covariate_prep="none")
    model = KrigingEstimator(settings).fit(observations(data))
    transient = Exponential(0.4, 200) + SiteEffect(0.05) + Linear(0.1, 1, 2)
    kernel = Matern32(0.8, 300) + SiteEffect(0.1) + transient * Autoregressive(1.0, 1.7)
    priors = (Linear(50.0, 0, 1), Linear(0.4, 1, 2))
    model = with_surface(model, process=Process(kernel + PeriodEffect(2.0), Noise(0.07), priors))
    surfaces = model.surfaces
    timeline = surfaces.time.timeline
    xy = np.vstack([[data["x"][3], data["y"][3]], [400, 500], [450, 480]]).repeat(5, axis=0)
    places = Places(np.column_stack([xy[:, 0] / 500, np.tile(timeline.centres, 3)]), xy)
    everywhere = np.vstack([xy, surfaces.network.xy])
    z = np.r_[surfaces.trend(0, places.values, xy)[:, 1], surfaces.network.trend[:, 1]]
    steps = timeline.steps[np.r_[np.tile(range(5), 3), surfaces.network.periods]]
    d, lag, zz = distances(everywhere, everywhere), np.abs(steps[:, None] - steps), np.outer(z, z)
    lasting = 0.8 * (1 + 3**0.5 * d / 300) * np.exp(-(3**0.5) * d / 300) + 0.1 * (d == 0) + 0.4 * zz
    passing = (0.4 * np.exp(-d / 200) + 0.05 * (d == 0) + 0.1 * zz) * np.exp(-lag / 1.7)
    prior = 50 + 2 * (lag == 0) + lasting + passing + 0.07 * np.eye(len(d))
    weights = np.linalg.solve(prior[15:, 15:], prior[15:, :15]).T
    values = model.surface.values
    mean = values.mean() + weights @ (values - values.mean())
    return model, places, mean, prior[:15, :15] - weights @ prior[15:, :15]


def test_the_smoother_solves_the_dense_equations(small):
    model, places, mean, joint = small
    (ours,) = model.at(places)
    np.testing.assert_allclose(ours.mean, mean, atol=1e-8)
    np.testing.assert_allclose(ours.covariance(), joint, atol=1e-7)
    np.testing.assert_allclose(ours.noise, [0.07] * 5 + [0.22] * 10)


def test_very_many_places_keep_five_digits_of_their_variance(small):
    model, places, mean, joint = small
    (ours,) = model.at(Places(places.values, places.xy, dense=True))
    np.testing.assert_allclose(ours.mean, mean, atol=1e-8)
    np.testing.assert_allclose(ours.normal_variance, np.diag(joint), rtol=1e-5)


@pytest.mark.parametrize("rows", [range(5), range(5, 10), range(3, 13), range(1, 15, 5)])
def test_a_mean_over_periods_and_addresses_has_the_error_of_the_dense_equations(small, rows):
    model, places, _, joint = small
    (ours,) = model.at(places.take(np.array(rows)))
    average = ours.average(np.zeros(len(rows), int), np.ones(len(rows)), 1, noise=True)
    assert average.sd**2 == pytest.approx(joint[np.ix_(rows, rows)].mean(), rel=0.06)


def test_patches_of_many_sites_agree_with_one_smoother(monkeypatch):
    data, _ = planted_periods(np.random.default_rng(2), 450, 3, clustered=False)
    settings = KrigingSettings(covariance="exponential", transform="log")
    model = KrigingEstimator(settings).fit(observations(data))
    xy = np.random.default_rng(0).random((20, 1, 2)) * 900 + 6 * np.arange(5)[:, None]
    places = Places(
        np.tile([0, model.features[-1].timeline.centres[1]], (100, 1)), xy.reshape(-1, 2)
    )

    def moments():
        (at,) = with_surface(model).at(places)
        return at, at.average(np.arange(100) // 5, np.ones(100), 20, noise=True).sd

    whole, whole_errors = moments()
    monkeypatch.setattr(sizes, "SMOOTHED_SITES", 100)
    patched, patched_errors = moments()
    gaps = (patched.normal_mean - whole.normal_mean) / np.sqrt(whole.normal_variance)
    assert 0 < np.abs(gaps).max() < 0.25
    np.testing.assert_allclose(patched.normal_variance, whole.normal_variance, rtol=0.05)
    np.testing.assert_allclose(patched_errors, whole_errors, rtol=0.08)


def test_a_fold_of_many_sites_finds_the_outliers_and_local_errors_of_the_whole(monkeypatch):
    data, _ = planted_periods(np.random.default_rng(4), 220, 4, clustered=False)
    data["v"][7] *= 200
    rows = observations(data)
    in_fold = KrigingEstimator(KrigingSettings(transform="log"), fold=True)
    by_parts = in_fold.fit(rows).surface
    monkeypatch.setattr(sizes, "FOLD_SITES", 1000)
    whole = in_fold.fit(rows).surface
    for surface in by_parts, whole:
        assert np.flatnonzero(outlying_rows([surface], rows)).tolist() == [7]
    factors = [surface.local.over_map(rows.xy) for surface in (by_parts, whole)]
    # Holding out other quarters of the whole moves the factors by 10 to 15% too.
    assert 0 < np.abs(factors[0] / factors[1] - 1).mean() < 0.2
    assert factors[0].mean() == pytest.approx(factors[1].mean(), rel=0.1)


@pytest.mark.parametrize("many_sites", [True, False])
def test_folds_fit_their_own_kernel_and_with_few_sites_their_transform(monkeypatch, many_sites):
    monkeypatch.setattr(sizes, "FOLD_SITES", 5 if many_sites else 100)
    data, _ = planted_periods(np.random.default_rng(0), 16, 4)
    models = []
    fit_one = KrigingEstimator.fit

    def recorded(*arguments):
        models.append(fit_one(*arguments))
        return models[-1]

    monkeypatch.setattr(KrigingEstimator, "fit", recorded)
    fit_kriging(data, "v", **LOCAL, covariates=["z"], time_field="year", folds=4)
    assert (len({model.transform.name for model in models}) == 1) == many_sites
    assert len({tuple(model.estimate.positions.round(2)) for model in models}) == 5


def test_levels_of_periods_alone_are_no_skill():
    rng = np.random.default_rng(3)
    data, _ = planted_periods(rng, 40, 4)
    data["v"] = np.exp(data["year"] - 2000 + 0.3 * rng.normal(size=len(data["v"])))
    fit = fit_kriging(data, "v", **LOCAL, time_field="year", covariance="exponential", folds=4)
    assert fit.accuracy.r2 < 0.03
    assert "did not beat the mean of each year" in fit.model.verdict.why_unreliable()
    for site in np.unique(data["x"]):
        assert len(set(fit.study.folds.numbers[data["x"] == site])) == 1


def test_a_saved_model_predicts_any_period_and_flags_the_rest(tmp_path):
    data, _ = planted_periods(np.random.default_rng(4), 40, 4)
    data["v"][data["year"] == 2003] = np.nan
    model = fit_kriging(data, "v", **LOCAL, covariates=["z"], time_field="year", folds=3).model
    save_model(model, tmp_path / "m.json")
    times = [2002, "15/06/2002", "2002-Q3", 2003, 1990, None]
    rows = {"x": [500] * 6, "y": [500] * 6, "z": [0] * 6, "year": times}
    found, saved = (
        predict(m, rows, xy=("x", "y")) for m in (model, load_model(tmp_path / "m.json"))
    )
    np.testing.assert_array_equal(found["pred"], saved["pred"])
    np.testing.assert_allclose(found["pred"][:4], found["pred"][0])
    assert ["outside the data (2000 to 2002)" in (r or "") for r in found["reason"]] == [
        0,
        0,
        0,
        1,
        1,
        0,
    ]
    assert np.isnan(found["pred"][5])
    assert predict(model, rows, xy=("x", "y"), time=2000)["pred"][5] == pytest.approx(
        found["pred"][4]
    )


def test_mixtures_are_about_places_and_not_about_what_the_periods_share(tmp_path):
    rng = np.random.default_rng(5)
    data, _ = planted_periods(rng, 45, 3)
    season, noise = 3.0 * (data["year"] == 2001), rng.normal(0, 0.2, (4, len(data["v"])))
    data.update(a=np.log(data["v"]) + noise[0], b=np.log(data["v"]) + noise[1])
    data.update(c=season + noise[2], d=season + noise[3])
    options = {"components": 1, "transform": "none", "folds": 3, "covariates": ["z"]}
    fit = fit_mixtures(data, list("abcd"), **LOCAL, time_field="year", **options)
    assert np.abs(fit.model.mixtures.loadings[:, 0]) == pytest.approx([0.7, 0.7, 0, 0], abs=0.12)
    assert [a.r2 > 0.3 for a in fit.pollutant_accuracy] == [True, True, False, False]
    assert fit.cv_r2 > 0.15
    save_model(fit.model, tmp_path / "m.json")
    found = predict(load_model(tmp_path / "m.json"), data, xy=("x", "y"), pollutants=True)
    np.testing.assert_allclose(found["c"], season, atol=0.45)


def test_gaps_are_filled_within_their_period_and_an_unmeasured_one_is_flagged():
    rng = np.random.default_rng(7)
    data, _ = planted_periods(rng, 40, 4)
    pattern, trend = centred(np.log(data["v"]), data["year"] - 2000), 2.0 * (data["year"] - 2000)
    a, b, c = pattern + np.outer([1, -1, 0], trend) + rng.normal(0, 0.05, (3, len(trend)))
    gaps = (rng.random(len(b)) < 0.2) & (data["year"] < 2003)
    data.update(a=a, c=c, b=np.where(gaps | (data["year"] == 2003), np.nan, b))
    options = {"components": 1, "transform": "none", "folds": 2, "sparsity": "none"}
    fit = fit_mixtures(data, list("abc"), **LOCAL, time_field="year", covariates=["z"], **options)
    scale, loadings = fit.model.scale, fit.model.mixtures.loadings
    true = scale.standardise(np.column_stack([a, b, c])) @ loadings
    assert np.abs(fit.scores - true)[gaps].max() < 0.4
    reasons = predict(fit.model, data, xy=("x", "y"))["reason"]
    assert ["b was not measured" in (r or "") for r in reasons] == (data["year"] == 2003).tolist()


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ((1995.0, "1993", " 1994 "), ("1993", "1994", "1995")),
        (("2020-07-01", "2021-07-01"), ("2020", "2021")),
        (("2020Q4", "Q1 2021", "2021-q2"), ("2020-Q4", "2021-Q1", "2021-Q2")),
        (("2020-10-01", "2021-01-01", "2021-04-01"), ("2020-Q4", "2021-Q1", "2021-Q2")),
        (("Dec 2020", "2021/1", 202102, "03.2021"), ("2020-12", "2021-01", "2021-02", "2021-03")),
        (("31/01/2021", "28/02/2021", "31/03/2021"), ("2021-01", "2021-02", "2021-03")),
        (("2021-01-06", "2021-01-20", "2021-02-03"), ("2021-01-06", "2021-01-20", "2021-02-03")),
        (("2009-10", "2010-11"), ("2009-10", "2010-11")),
        (("2020-01-01", "2020-07-01", "2021-01-01"), ("2020-01-01", "2020-07-01", "2021-01-01")),
        ((10, 2, 1), ("1", "2", "10")),
        (("Winter", "summer ", "Summer", "Summer", "NA"), ("Summer", "Winter")),
    ],
)
def test_periods_in_any_spelling(cells, labels):
    timeline = timeline_of(*cells)
    assert timeline.labels == labels
    times = TimeReader("when", timeline, DateStyle()).read(list(labels))
    assert timeline.nearest(times).tolist() == list(range(len(labels)))
    assert not timeline.outside(times).any()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("01/02/2020", "01/03/2020"), "DATE_ORDER"),
        (("2020", "2021", "2021-03"), "mixes"),
        ((*range(2000, 2012), 20133333), "row 13 of field 'when' cannot be read"),
        ((None, ""), "empty"),
    ],
)
def test_unclear_periods_are_refused(cells, message):
    with pytest.raises(InputError, match=message):
        timeline_of(*cells)


def test_a_year_is_not_taken_for_one_of_its_quarters():
    with pytest.raises(InputError, match="TIME spans several"):
        TimeReader("", timeline_of("2020-Q1", "2020-Q2"), DateStyle()).read(["2020"])


def test_a_date_for_each_sample_is_refused():
    data, _ = planted_periods(np.random.default_rng(6), 30, 2)
    data["day"] = (np.datetime64("2020-01-01") + np.arange(len(data["v"]))).astype(str)
    with pytest.raises(InputError, match="fewer than 3 sites"):
        fit_kriging(data, "v", **LOCAL, time_field="day", pool_fields=["year"])


@pytest.mark.slow
def test_colorado_borrows_from_other_years():
    data = read_csv(shared("data/colorado/years.csv"))
    data = {n: c[(data["year"] >= 1993) & ~np.isnan(data["ppt"])] for n, c in data.items()}
    rows = observations(data, "ppt", ["elev"], xy=("lon", "lat"), space=Space(True, "EPSG:4326"))
    quarter, errors = np.random.default_rng(0).permutation(len(rows)) % 4, data["ppt"].copy()
    for held in quarter == np.arange(4)[:, None]:
        model = KrigingEstimator(KrigingSettings()).fit(rows.take(~held))
        errors[held] -= model.means(rows.take(held).places(model.features))[:, 0]
    assert np.sqrt(np.mean(errors**2)) < 7.5
