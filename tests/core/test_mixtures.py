import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from datasets import (
    DATA,
    EPA_COVARIATES,
    EPA_POLLUTANTS,
    METALS,
    coordinates,
    gaussian_field,
    monitors,
    pick,
    read_csv,
    shared,
)
from scipy import stats

from mixatlas import core
from mixatlas.core.data.observations import Places
from mixatlas.core.models.mixtures.fit import fit_mixtures
from mixatlas.core.models.mixtures.imputation import Imputation
from mixatlas.core.models.mixtures.model import asked_for
from mixatlas.core.models.mixtures.preparation import Preparation
from mixatlas.core.models.mixtures.rotation import rotated_loadings, varimax
from mixatlas.core.models.mixtures.settings import MixtureSettings
from mixatlas.core.models.mixtures.sparse_pca import reduce, sparse_loadings
from mixatlas.core.models.mixtures.tuning import MixtureEstimator, Tuner
from mixatlas.core.runtime import sizes
from mixatlas.core.runtime.errors import InputError
from mixatlas.core.runtime.task import Task

QUICK = MixtureSettings(components=1, transform="none", folds=5)


def epa(covariates=EPA_COVARIATES):
    data = read_csv(shared("data/epa_speciation/monitors.csv"))
    xy, folds = coordinates(data, "x_5070", "y_5070"), np.arange(254) % 10
    return monitors(xy, pick(data, EPA_POLLUTANTS), pick(data, covariates), folds)


def planted(count=90):
    """Pollutants a and b follow a covariate. The four others share a larger, unpredictable part."""
    rng = np.random.default_rng(0)
    z, hidden = rng.normal(size=(2, count))
    drivers = dict(zip("abcdef", [z] * 2 + [hidden] * 4))
    pollutants = {name: 9 + d + 0.3 * rng.normal(size=count) for name, d in drivers.items()}
    return monitors(rng.random((count, 2)), pollutants, {"z": z})


@pytest.mark.parametrize(("method", "tolerance"), [("traditional", 1e-6), ("predictive", 2e-3)])
@pytest.mark.parametrize("penalty", [0, 0.3])
def test_loadings_equal_those_from_r(method, tolerance, penalty):
    reference = read_csv(shared("reference/epa_loadings.csv"))
    rows = (reference["method"] == method) & (reference["penalty"] == penalty)
    expected = np.column_stack([reference[f"pc{k}"][rows] for k in (1, 2, 3)])
    data = epa("pop_10km;pop_50km;dist_coast_km;elev_m;relief_m")
    preparation = Preparation(data, MixtureSettings(covariate_prep="none"))
    (mixtures,) = preparation.mixtures(method, np.full((1, 3), penalty))
    np.testing.assert_allclose(mixtures.loadings, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("method", ["traditional", "predictive"])
@pytest.mark.parametrize("penalty", [0, 0.3])
def test_juras_loadings_equal_those_from_r(method, penalty):
    reference, jura = read_csv(DATA / "jura_loadings.csv"), read_csv(DATA / "jura_pred.csv")
    rows = (reference["method"] == method) & (reference["penalty"] == penalty)
    rocks = {rock: (jura["Rock"] == rock) * 1.0 for rock in np.unique(jura["Rock"])}
    data = monitors(
        coordinates(jura, "Xloc", "Yloc"), pick(jura, reference["variable"][rows]), rocks
    )
    preparation = Preparation(data, MixtureSettings(covariate_prep="none"))
    (mixtures,) = preparation.mixtures(method, np.full((1, 3), penalty))
    expected = np.column_stack([reference[f"pc{k}"][rows] for k in (1, 2, 3)])
    np.testing.assert_allclose(mixtures.loadings, expected, atol=1e-6, rtol=0)


def test_the_small_matrix_gives_what_the_literal_alternation_gives():
    rng = np.random.default_rng(1)
    z = rng.normal(size=(60, 5))
    x = z @ rng.normal(size=(5, 7)) + rng.normal(size=(60, 7))
    ours = sparse_loadings(reduce(x, z), np.full((1, 2), 0.4))[0]
    for loading in ours.T:
        v, penalty = np.ones(7), 0.0
        for _ in range(2):
            for _ in range(500):
                u = z @ np.linalg.lstsq(z, x @ v, rcond=None)[0]
                u /= np.linalg.norm(u)
                y = x.T @ u
                v = np.sign(y) * np.maximum(np.abs(y) - penalty, 0)
            penalty = 0.4 * np.abs(y).max()
        x = x - np.outer(u, v)
        expected = v / np.linalg.norm(v) * np.sign(v[np.abs(v).argmax()])
        np.testing.assert_allclose(loading, expected, atol=1e-7)


def test_the_epa_case_on_defaults():
    fit = fit_mixtures(epa(), task=Task(threads=2))
    assert min(a.r2 for a in fit.score_accuracy) >= 0.63
    assert fit.cv_r2 >= 0.495
    assert fit.zero_share >= 0.4
    assert all(0.9 <= a.coverage <= 0.98 for a in fit.score_accuracy)
    assert 0.9 <= np.mean([a.coverage for a in fit.pollutant_accuracy]) <= 0.98


@pytest.mark.parametrize("rule", ["balanced", "pollutants", "scores", "none"])
def test_predictive_pca_finds_the_predictable_mixture(rule):
    fit = fit_mixtures(planted(), replace(QUICK, sparsity=rule))
    assert (fit.model.mixtures.loadings[:2] ** 2).sum() > 0.9
    assert fit.score_accuracy[0].r2 > 0.75


def test_traditional_pca_finds_the_larger_unpredictable_one():
    fit = fit_mixtures(planted(), replace(QUICK, method="traditional", sparsity="none"))
    assert (fit.model.mixtures.loadings[2:] ** 2).sum() > 0.9
    assert fit.score_accuracy[0].r2 < 0.1


@pytest.mark.parametrize("jitter", [None, 0.0, 0.05])
def test_noise_validates_near_zero_even_when_sites_repeat(jitter):
    rng = np.random.default_rng(2)
    rows = np.tile(np.arange(90), 1 if jitter is None else 2)
    noise = rng.normal(size=(8, 90))[:, rows] + (jitter or 0) * rng.normal(size=(8, len(rows)))
    covariates = {f"z{j}": rng.normal(size=90)[rows] for j in range(120)}
    data = monitors(rng.random((90, 2))[rows], dict(zip("abcdefgh", noise)), covariates)
    fit = fit_mixtures(data, MixtureSettings(transform="none", folds=5))
    assert max(fit.cv_r2, *(a.r2 for a in fit.score_accuracy)) < 0.05


@pytest.mark.parametrize(("folds", "rule"), [(2, "balanced"), (6, "scores"), (15, "pollutants")])
def test_a_folds_own_values_never_reach_its_predictions(folds, rule):
    data = replace(blanked(planted(), 0.05), folds=np.arange(90) % folds)
    held = data.folds == 1
    values = data.measurements.values.copy()
    values[held] = 0 * values[held] + np.random.default_rng(3).normal(9, 4, size=(held.sum(), 6))
    tampered = replace(data, measurements=replace(data.measurements, values=values))

    def predictions(rows):
        fit = fit_mixtures(rows, replace(QUICK, sparsity=rule))
        scale = fit.model.scale
        return scale.mean + scale.sd * fit.validation.pollutants.predicted[held]

    np.testing.assert_allclose(predictions(tampered), predictions(data), rtol=1e-9)


def test_pollutants_come_back_unbiased_even_if_no_mixture_holds_them():
    rng = np.random.default_rng(4)
    xy = rng.random((120, 2))
    field = gaussian_field(rng, xy, 0.3)
    pollutants = {name: (5 + field + 0.2 * rng.normal(size=120)) ** 2 for name in "abc"}
    pollutants["d"] = rng.chisquare(1, size=120)
    model = fit_mixtures(monitors(xy, pollutants), MixtureSettings(components=1, folds=3)).model
    columns = asked_for(model, pollutants=True).predict(Places(np.empty((120, 0)), xy)).columns
    for name, values in pollutants.items():
        assert columns[name].mean() == pytest.approx(values.mean(), rel=0.04)


def test_clr_predicts_shares():
    data = planted()
    model = fit_mixtures(data, replace(QUICK, transform="clr", sparsity="none")).model
    columns = (
        asked_for(model, pollutants=True).predict(Places(data.covariates.values, data.xy)).columns
    )
    shares = np.column_stack([columns[name] for name in "abcdef"])
    true = data.measurements.values / data.measurements.values.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    np.testing.assert_allclose(shares.mean(axis=0), true.mean(axis=0), atol=0.002)


def test_a_design_as_wide_as_the_data_is_refused():
    rng = np.random.default_rng(5)
    covariates = {f"z{j}": rng.normal(size=40) for j in range(33)}
    data = monitors(rng.random((40, 2)), dict(zip("ab", rng.random((2, 40)))), covariates)
    with pytest.raises(InputError, match="into ordinary PCA"):
        fit_mixtures(data, replace(QUICK, covariate_prep="none"))


def test_more_components_than_pollutants_are_refused():
    with pytest.raises(InputError, match="COMPONENTS=7 needs at least 7 pollutants"):
        fit_mixtures(planted(), MixtureSettings(components=7))


def blanked(data, share, seed=0):
    values = data.measurements.values.copy()
    values[np.random.default_rng(seed).random(values.shape) < share] = np.nan
    return replace(data, measurements=replace(data.measurements, values=values))


def test_imputation_finds_the_conditional_mean():
    rng = np.random.default_rng(6)
    values = rng.multivariate_normal([1, 5], [[1, 1.6], [1.6, 4]], 4000)
    values[values[:, 0] > 1.5, 1] = np.nan
    imputation = Imputation.learn(values, np.zeros(values.shape, dtype=bool))
    filled = imputation.fill(np.array([[2.0, np.nan]]), np.zeros((1, 2), dtype=bool))
    assert filled[0] == pytest.approx([2, 6.6], abs=0.1)


def test_imputation_finds_the_mean_below_a_limit():
    truth = np.random.default_rng(6).multivariate_normal([1, 5], [[1, 1.6], [1.6, 4]], 4000)
    limits = np.array([1.0, 6.0])
    below = truth < limits
    values = np.maximum(truth, limits)
    filled = Imputation.learn(values, below).fill(values, below)
    for pattern in ([True, True], [True, False], [False, True]):
        rows = (below == pattern).all(axis=1)
        assert filled[rows].mean(axis=0) == pytest.approx(truth[rows].mean(axis=0), abs=0.12)


@pytest.mark.slow
def test_the_epa_case_with_a_fifth_blanked():
    fit = fit_mixtures(blanked(epa(), 0.2), task=Task(threads=2))
    assert fit.cv_r2 == pytest.approx(0.51, abs=0.03)
    assert 0.9 <= np.mean([a.coverage for a in fit.pollutant_accuracy]) <= 0.98


@pytest.mark.parametrize(("missing", "most_gaps"), [("impute", 3), ("drop", 0)])
def test_the_rule_for_missing_pollutants_picks_the_monitors(missing, most_gaps):
    data = blanked(planted(150), 0.25)
    fit = fit_mixtures(data, replace(QUICK, missing=missing, sparsity="none"))
    gaps = np.isnan(data.measurements.values)
    np.testing.assert_array_equal(fit.study.used, gaps.sum(axis=1) <= most_gaps)
    np.testing.assert_array_equal(
        np.isnan(fit.validation.pollutants.observed), gaps[fit.study.used]
    )


def test_a_pollutant_that_hardly_anyone_measures_is_dropped():
    data = planted()
    data.measurements.values[2:, 5] = np.nan
    fit = fit_mixtures(data, replace(QUICK, sparsity="none"))
    assert fit.model.pollutants == tuple("abcde")
    assert "Dropped pollutant 'f': only 2 monitors measure it." in fit.notes


def test_a_mixture_that_the_folds_do_not_find_again_is_marked():
    data = planted()
    data.measurements.values[:, 2:] = np.random.default_rng(7).normal(size=(90, 4))
    fit = fit_mixtures(data, replace(QUICK, components=3, sparsity="fixed", penalty=0.5))
    assert fit.validation.unstable[[0, 2]].tolist() == [False, True]


@pytest.mark.parametrize("sparsity", ["balanced", "scores"])
def test_many_pollutants_get_the_same_fit_without_a_kept_grid(sparsity, monkeypatch):
    settings = replace(QUICK, components=2, sparsity=sparsity)
    kept = fit_mixtures(planted(), settings)
    monkeypatch.setattr(sizes, "SHARED_GRID", 5)
    made = fit_mixtures(planted(), settings)
    np.testing.assert_allclose(made.validation.scores.predicted, kept.validation.scores.predicted)


def test_a_training_of_200_pollutants_keeps_little():
    rng = np.random.default_rng(0)
    data = monitors(rng.random((60, 2)), {f"p{j}": rng.random(60) for j in range(200)})
    tracemalloc.start()
    preparation = Preparation(data, QUICK)
    preparation.model(preparation.mixtures("traditional", np.zeros((1, 3)))[0])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 56 * held < 300e6  # Tuning in ten folds keeps 56 of them.


def test_a_fold_that_finds_another_mixture_does_not_bring_its_variance_into_a_scores_r2():
    meuse = read_csv(DATA / "meuse.csv")
    options = {"covariates": ["dist", "soil", "ffreq"], "categorical": ["soil", "ffreq"]}
    options.update(xy=("x", "y"), crs="EPSG:28992", components=2, sparsity="pollutants")
    fit = core.fit_mixtures(meuse, METALS, **options)
    other = np.isin(
        fit.study.folds.numbers, 1 + np.flatnonzero(np.array(fit.validation.likeness)[:, 1] < 0.8)
    )
    # Those folds find a copy of pc1, whose variance is over ten times that of pc2.
    assert other.any()
    assert fit.scores[:, 0].var() > 10 * fit.scores[:, 1].var()
    # Scaled to pc2, their mean square is its variance, up to the sampling error of a chi-square.
    most = stats.chi2.ppf(0.999, other.sum()) / other.sum()
    assert np.mean(fit.validation.scores.observed[other, 1] ** 2) < most * fit.scores[:, 1].var()


@pytest.mark.parametrize("rows", [np.arange(90) % 6 > 0, np.arange(90) % 6 > 1, np.arange(90) < 60])
def test_the_estimator_learns_only_from_the_rows_that_it_is_given(rows):
    def loadings(others):
        data = replace(planted(), folds=np.arange(90) % 6)
        data.measurements.values[~rows] *= others
        tuner = Tuner(data, QUICK, nested=True, task=Task())
        estimator = MixtureEstimator(tuner, [("predictive", "pollutants")])
        preparation, (mixtures,) = estimator.fit(data.take(rows))
        assert len(preparation.pollutants) == rows.sum()
        return mixtures.loadings

    np.testing.assert_array_equal(loadings(1), loadings(np.arange(6)))


def test_varimax_finds_planted_groups_from_any_turn_of_them():
    groups = np.kron(np.eye(3), np.ones((4, 1))) / 2
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    (found,) = rotated_loadings(np.diag([3.0, 2, 1]) @ (groups @ turn).T, 3, np.array([0.2]))
    np.testing.assert_allclose(np.sort(found.T @ groups, axis=1), [[0, 0, 1]] * 3, atol=1e-8)
    assert np.mean(found == 0) == pytest.approx(2 / 3)


def varimax_criterion(loadings):
    return np.var(loadings**2, axis=0).sum()


def turned(loadings, first, second, angle):
    turn = np.eye(loadings.shape[1])
    cos, sin = np.cos(angle), np.sin(angle)
    turn[np.ix_([first, second], [first, second])] = [[cos, -sin], [sin, cos]]
    return loadings @ turn


@pytest.mark.parametrize("angle", [0.1, 0.5, np.pi / 4])
def test_varimax_finds_two_equal_groups(angle):
    """Steps along the gradient swing about this answer for ever, and stand still at 45 degrees."""
    groups = np.kron(np.eye(2), np.ones((2, 1))) / np.sqrt(2)
    found = varimax(turned(groups, 0, 1, angle))
    np.testing.assert_allclose(np.sort(np.abs(found.T @ groups)), [[0, 1]] * 2, atol=1e-12)


@pytest.mark.parametrize("shape", [(3, 1), (4, 2), (4, 4), (9, 3), (20, 6)])
def test_no_turn_of_two_columns_improves_on_varimax(shape):
    loadings = np.linalg.qr(np.random.default_rng(1).normal(size=shape))[0]
    found = varimax(loadings)
    np.testing.assert_allclose(found @ found.T, loadings @ loadings.T, atol=1e-12)
    for pair in zip(*np.triu_indices(shape[1], 1)):
        for angle in [-1e-4, 1e-4, *np.linspace(0, np.pi / 2, 30)]:
            other = turned(found, *pair, angle)
            assert varimax_criterion(other) <= varimax_criterion(found) + 1e-14


@pytest.mark.slow
def test_five_epa_mixtures_are_sparse_and_each_pollutant_has_its_own_surface():
    epa, pollutants = (
        read_csv(shared("data/epa_speciation/monitors.csv")),
        EPA_POLLUTANTS.split(";"),
    )
    place = {"xy": ("x_5070", "y_5070")}
    options = {"crs": "EPSG:5070", "covariates": EPA_COVARIATES.split(";"), "threads": 2}
    fit = core.fit_mixtures(
        epa, pollutants, **place, **options, components=5, pool_fields="network"
    )
    assert fit.penalty.rotated
    assert fit.zero_share >= 0.5
    assert min(a.r2 for a in fit.score_accuracy) >= 0.55
    assert fit.own_surfaces.r2 >= 0.6
    assert fit.pollutant_accuracy[pollutants.index("S")].r2 > 0.89
    far = {name: column[::-1] if name.startswith("pop") else column for name, column in epa.items()}
    predicted = core.predict(fit.model, far, **place, pollutants=True, quantiles=[1])
    for name in (name for name in pollutants if epa[name].min() >= 0):
        assert min(predicted[name].min(), predicted[f"{name}_q1"].min()) >= 0


def test_a_pollutant_with_gaps_is_predicted_as_well_as_by_kriging_it_alone(tmp_path):
    rng = np.random.default_rng(1)
    xy = rng.random((500, 2))
    fields = {name: 9 + gaussian_field(rng, xy, 0.5, 0.02) for name in "abcd"}
    data = {
        name: column[:200].copy()
        for name, column in {"x": xy[:, 0], "y": xy[:, 1], **fields}.items()
    }
    data["a"][::2] = np.nan
    options = {"xy": ("x", "y"), "crs": "", "transform": "none", "folds": 3}
    fit = core.fit_mixtures(data, list("abcd"), components=2, sparsity="none", **options)
    core.save_model(fit.model, tmp_path / "m.json")
    alone = core.fit_kriging(data, "a", covariance="exponential", **options).model
    new = {"x": xy[200:, 0], "y": xy[200:, 1]}
    ours = core.predict(core.load_model(tmp_path / "m.json"), new, xy=("x", "y"), pollutants=True)[
        "a"
    ]
    errors = [
        np.mean((p - fields["a"][200:]) ** 2)
        for p in (ours, core.predict(alone, new, xy=("x", "y"))["pred"])
    ]
    assert errors[0] < 1.05 * errors[1]


def test_a_label_leaves_out_a_trivial_loading():
    model = core.load_model(DATA / "models" / "v2" / "mixtures.model.json")
    loadings = np.zeros_like(model.mixtures.loadings)
    loadings[:3] = [[0.997], [0.07], [-0.4]]
    label = replace(model, mixtures=replace(model.mixtures, loadings=loadings)).describe(0)
    assert label == f"pc1 ({model.pollutants[0]}, −{model.pollutants[2]})"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["predictive", "traditional"])
def test_the_loadings_intervals_cover_planted_ones(method):
    planted, covered = np.array([3, 2, 1, 0]) / np.sqrt(14), []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        z = rng.gamma(3, size=120)
        x = np.outer(z + rng.normal(size=120), planted) + rng.normal(size=(120, 4)) / 2
        rows = monitors(rng.random((120, 2)), dict(zip("abcd", x.T)), {"z": z})
        options = {"sparsity": "none", "transform": "none", "standardize": False, "folds": 2}
        fit = fit_mixtures(rows, MixtureSettings(components=1, method=method, **options))
        low, high = fit.intervals[:, :, 0]
        covered += list((low <= planted) & (planted <= high))
        assert (high - low).max() < 0.2
    assert np.mean(covered) > 0.85
