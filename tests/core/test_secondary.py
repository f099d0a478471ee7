"""SECONDARY: variables that help, and are measured at more places."""

import numpy as np
import pandas as pd
import pytest
from datasets import distances, planted_periods, shared

from mixatlas.core import InputError, fit_kriging, load_model, predict, save_model
from mixatlas.core.data.observations import Places
from mixatlas.core.geostat.draws import Draws

XY = {"xy": ("x", "y")}
LOCAL = {**XY, "crs": "", "folds": 2}


def planted(seed, *, colocated=True):
    """A skewed v at 50 clustered sites follows s, which 200 have. 300 more places are the truth."""
    rng = np.random.default_rng(seed)
    xy = rng.random((550, 2))
    xy[:25] = rng.random((5, 2))[rng.integers(5, size=25)] + rng.normal(0, 0.03, (25, 2))
    root = np.linalg.cholesky(np.exp(-distances(xy, xy) / 0.2) + 0.05 * np.eye(550))
    s, own, useless = (root @ rng.normal(size=(550, 3))).T
    rows = pd.DataFrame({"x": xy[:, 0], "y": xy[:, 1], "s": np.exp(0.5 * s), "u": useless})
    rows["t"] = rows.s * rng.lognormal(0, 0.05, 550)
    rows["v"] = np.exp(0.6 * s + 0.2 * own)
    data = rows[:250].copy()
    data.loc[50:, "v"] = np.nan
    if not colocated:
        data.loc[:49, "s"] = np.nan
    return data, rows[250:]


def scores(data, truth, columns=("x", "y"), **options):
    """Return the squared error, the coverage and the mean error over the mean."""
    model = fit_kriging(data, "v", **LOCAL, **options).model
    found = predict(model, truth[list(columns)], **XY)
    inside = (found["pred_lo"] <= truth.v) & (truth.v <= found["pred_hi"])
    errors = found["pred"] - truth.v
    return np.mean(errors**2) / truth.v.var(), inside.mean(), errors.mean() / truth.v.mean()


@pytest.mark.parametrize(
    ("secondary", "colocated"), [(["s"], True), (["s"], False), (["s", "t"], True)]
)
def test_a_secondary_variable_helps_and_its_error_counts(secondary, colocated):
    studies = [planted(seed, colocated=colocated) for seed in range(5)]
    alone = np.mean([scores(*study) for study in studies], axis=0)
    error, coverage, bias = np.mean([scores(*s, secondary=secondary) for s in studies], axis=0)
    assert error < 0.85 * alone[0]
    assert 0.91 <= coverage <= 0.985
    assert abs(bias) < 0.05


def test_targets_use_a_secondary_variable_if_they_have_it():
    data, truth = planted(0)
    without, *_ = scores(data, truth, secondary=["s"])
    error, coverage, _ = scores(data, truth, ("x", "y", "s"), secondary=["s"])
    assert error < 0.6 * without
    assert coverage > 0.85


def test_a_useless_secondary_variable_costs_little():
    studies = [planted(seed) for seed in range(10)]
    ratios = [scores(*s, secondary=["u"])[0] / scores(*s)[0] for s in studies]
    assert np.mean(np.sqrt(ratios)) < 1.02


@pytest.mark.parametrize("known", [(), ("s",)])
def test_validation_holds_out_a_sites_secondary_unless_targets_have_it(known):
    data, _ = planted(1)
    data["fold"] = np.arange(250) % 2
    held = (data.fold == 0) & data.v.notna()

    def predictions(rows):
        options = {"secondary": ["s"], "fold_field": "fold", "known_at_targets": known}
        return fit_kriging(rows, "v", **LOCAL, **options).predicted[::2]

    tampered = data.assign(s=data.s * np.where(held, 1.5, 1))
    assert np.allclose(predictions(tampered), predictions(data), rtol=1e-9) == (not known)


def test_the_means_of_areas_carry_the_secondarys_error():
    z_scores = []
    for seed in range(8):
        data, truth = planted(seed)
        model = fit_kriging(data, "v", **LOCAL, secondary=["s"]).model
        areas = (truth.x * 4).astype(int) * 4 + (truth.y * 4).astype(int)
        truth = truth.assign(area=areas).sort_values("area")
        (posterior,) = model.at(Places(np.full((300, 1), np.nan), truth[["x", "y"]].to_numpy()))
        means = posterior.average(truth.area.to_numpy(), np.ones(300), 16, noise=True)
        z_scores.append((truth.groupby("area").v.mean() - means.mean) / means.sd)
    assert 0.75 < np.sqrt(np.mean(np.square(z_scores))) < 1.25
    draws = posterior.sample(Draws(4000, 0))[:, truth.area == 5].mean(axis=1)
    assert draws.std() == pytest.approx(means.sd[5], rel=0.06)


def test_over_time_and_through_a_file(tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(planted_periods(rng, 80, 4)[0]).rename(columns={"v": "s"})
    truth = data.s**0.8 * rng.lognormal(0, 0.05, len(data))
    sampled = data.groupby(["x", "y"]).ngroup() % 3 == 0
    data["v"] = truth.where(sampled)
    data.loc[data.year == 2003, "s"] = np.nan
    model = fit_kriging(
        data, "v", **LOCAL, time_field="year", covariates=["z"], secondary="s"
    ).model
    save_model(model, tmp_path / "model.json")
    places = data[["x", "y", "z", "year"]]
    found = predict(load_model(tmp_path / "model.json"), places, **XY)
    np.testing.assert_allclose(found["pred"], predict(model, places, **XY)["pred"], rtol=1e-9)
    # These places are the secondary's own monitors, so they take what it measured.
    rows = ~sampled & (data.year < 2003)
    assert np.corrcoef(found["pred"][rows], truth[rows])[0, 1] > 0.9
    assert all("s was not measured in its period" in r for r in found["reason"][data.year == 2003])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"secondary": ["v"]}, "would predict itself"),
        ({"secondary": ["s"], "covariates": ["s"]}, "also a covariate"),
        ({"secondary": ["few"]}, "'few', in SECONDARY, has values at 3 usable locations"),
    ],
)
def test_what_cannot_be_secondary(options, message):
    data, _ = planted(0)
    with pytest.raises(InputError, match=message):
        fit_kriging(data.assign(few=data.s[:3]), "v", **LOCAL, **options)


def test_walker_lakes_u_with_v():
    samples = pd.read_csv(shared("data/walker/samples.csv"))
    truth = pd.read_csv(shared("data/walker/truth.csv"))[::7]
    model = fit_kriging(samples, "U", xy=("X", "Y"), crs="", secondary=["V"], folds=2).model
    found = predict(model, truth[["X", "Y"]], xy=("X", "Y"))
    assert np.sqrt(np.mean((found["pred"] - truth.U) ** 2)) < 420
    assert found["pred"].mean() == pytest.approx(truth.U.mean(), rel=0.15)
    assert 0.9 <= np.mean((found["pred_lo"] <= truth.U) & (found["pred_hi"] >= truth.U)) <= 0.98


def test_a_site_whose_coordinates_were_rounded_is_held_out_all_the_same():
    data, _ = planted(0)
    moved = data.assign(x=data.x.round(3), y=data.y.round(3), v=np.nan)
    apart = pd.concat([data[:50].assign(s=np.nan), moved], ignore_index=True)
    together, found = (fit_kriging(rows, "v", **LOCAL, secondary="s") for rows in (data, apart))
    assert found.accuracy.r2 < together.accuracy.r2 + 0.05


def test_beside_class_codes_and_with_too_few_sites_for_a_fold(tmp_path):
    data, truth = planted(0)
    cover = np.random.default_rng(0).choice([11, 21, 41, 82], 250)
    factor = pd.Series(cover).map({11: 1, 21: 4, 41: 0.3, 82: 2})
    data = data.assign(cover=cover, s=data.s * factor, v=data.v * factor, few=data.t[:6])
    found = []
    for codes in (cover, [f"class {code}" for code in cover]):
        rows = data.assign(cover=codes)
        fit = fit_kriging(rows, "v", **LOCAL, covariates=["cover"], secondary=["s", "few"])
        save_model(fit.model, tmp_path / "model.json")
        places = truth[["x", "y"]][:250].assign(cover=codes)
        found.append(predict(load_model(tmp_path / "model.json"), places, **XY)["pred"])
    np.testing.assert_allclose(*found, rtol=1e-3)
