"""Rows with errors of their own, against planted truth."""

from dataclasses import replace

import numpy as np
import pytest
from datasets import gaussian_field, monitors, planted_periods

from mixatlas.core import fit_kriging, predict
from mixatlas.core.data.observations import Places
from mixatlas.core.models.kriging.estimator import KrigingEstimator
from mixatlas.core.models.kriging.settings import KrigingSettings
from mixatlas.core.runtime.blas import single_threaded

LOCAL = {"xy": ("x", "y"), "crs": ""}


def sensors(seed, error):
    """Return 300 clustered, mostly noisy rows of a lognormal field, and its truth elsewhere."""
    rng = np.random.default_rng(seed)
    xy = rng.random((700, 2))
    xy[:150] = xy[rng.integers(150, 158, 150)] + rng.normal(0, 0.04, (150, 2))
    truth = 10 * np.exp(0.6 * gaussian_field(rng, xy, 0.25, 0.05))
    errors = np.where(rng.random(300) < 0.75, error(truth[:300]), 0.2)
    values = np.maximum(truth[:300] + errors * rng.normal(size=300), 0.1)
    rows = replace(monitors(xy[:300], {"v": values}), errors=errors)
    return rows, Places(np.empty((400, 0)), xy[300:]), truth[300:]


@single_threaded()
@pytest.mark.parametrize("error", [lambda _: 6, lambda v: 0.3 * v], ids=["absolute", "relative"])
def test_noisy_sensors_give_an_unbiased_map_with_honest_and_narrower_intervals(error):
    found = []
    for seed in range(5):
        rows, places, truth = sensors(seed, error)
        known, ignored = (
            KrigingEstimator(KrigingSettings()).fit(data).at(places)[0]
            for data in (rows, replace(rows, errors=None))
        )
        inside = (known.quantile(0.025) < truth) & (truth < known.quantile(0.975))
        found.append([known.mean / truth.mean(), inside, known.sd / ignored.sd])
    ratio, coverage, width = np.mean(found, axis=(0, 2))
    assert ratio == pytest.approx(1, abs=0.04)
    assert coverage == pytest.approx(0.95, abs=0.04)
    assert width < 0.9


@pytest.mark.parametrize("covariance", ["auto", "exponential"])
def test_a_value_with_a_huge_error_counts_for_nothing(covariance):
    rng = np.random.default_rng(0)
    data = dict(zip("xy", rng.random((2, 120))))
    data["v"] = gaussian_field(rng, np.column_stack([data["x"], data["y"]]), 0.3, 0.02)
    spoilt = {**data, "v": data["v"] + 2 * (np.arange(120) < 5), "se": 1e3 * (np.arange(120) < 5)}
    options = {**LOCAL, "covariance": covariance, "folds": 2}
    without = fit_kriging({name: column[5:] for name, column in data.items()}, "v", **options)
    weighted = fit_kriging(spoilt, "v", **options, error_field="se")
    ours, theirs = (predict(fit.model, data, xy=("x", "y")) for fit in (weighted, without))
    assert np.abs((ours["pred"] - theirs["pred"]) / theirs["pred_se"]).max() < 0.25


def test_errors_that_are_all_the_noise_leave_no_nugget_and_validate_honestly():
    rng = np.random.default_rng(1)
    xy = rng.random((400, 2))
    errors = rng.choice([0.1, 1.5], 400)
    values = gaussian_field(rng, xy, 0.4) + errors * rng.normal(size=400)
    data = {"x": xy[:, 0], "y": xy[:, 1], "v": values, "se": errors}
    fit = fit_kriging(data, "v", **LOCAL, covariance="exponential", error_field="se", folds=5)
    assert fit.model.summary.nugget < 0.05
    z_scores = (fit.observed - fit.predicted) / fit.errors
    assert [z_scores[errors == e].std() for e in (0.1, 1.5)] == pytest.approx([1, 1], abs=0.15)


def test_errors_do_not_make_skill_of_noise():
    rng = np.random.default_rng(2)
    errors = rng.choice([0.1, 2.0], 200)
    values = np.exp(rng.normal(size=200)) + errors * rng.normal(size=200)
    data = {**dict(zip("xy", rng.random((2, 200)))), "v": values, "se": errors}
    fit = fit_kriging(data, "v", **LOCAL, error_field="se", folds=5)
    assert "no skill" in fit.model.verdict.why_unreliable()


def test_known_errors_also_help_over_time():
    rng = np.random.default_rng(3)
    data, _ = planted_periods(rng, 60, 4)
    truth = np.log(data["v"])
    errors = rng.choice([0.02, 1.0], len(truth))
    data.update(v=truth + errors * rng.normal(size=len(truth)), se=errors)
    options = {**LOCAL, "time_field": "year", "covariates": ["z"], "transform": "none", "folds": 2}
    known = fit_kriging(data, "v", **options, error_field="se").model
    ignored = fit_kriging(data, "v", **options, pool_fields=["se"]).model
    squares = [
        np.mean((predict(m, data, xy=("x", "y"))["pred"] - truth) ** 2) for m in (known, ignored)
    ]
    assert squares[0] < 0.5 * squares[1]
