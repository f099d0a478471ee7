"""Training by folds, thresholds and prevalence, diagnoses, and rivals."""

from dataclasses import replace

import numpy as np
import pytest
from datasets import shared, table
from scipy.special import expit
from sklearn import metrics

from mixatlas.benchmarks.studies import learning as study
from mixatlas.core import InputError, load_model, save_model
from mixatlas.core.data.observations import Places
from mixatlas.core.data.response import Response
from mixatlas.core.data.space import Space
from mixatlas.core.explain.regional import measure_importance
from mixatlas.core.explain.scoring import ImportanceSettings, Regions, predict_all
from mixatlas.core.models.learners.learning import Learner
from mixatlas.core.models.learners.samples import labelled
from mixatlas.core.models.learners.training import train_model
from mixatlas.core.models.protocol import Probe
from mixatlas.core.validation.classes import Curve, auc_interval, choose_threshold, precision
from mixatlas.core.validation.folds import make_folds


def samples_of(x, y, classes=(), seed=0):
    xy = np.random.default_rng(seed).random((len(y), 2))
    features = table({f"x{j}": column for j, column in enumerate(x.T)})
    return labelled(features, Response("y", 1.0 * y, classes), xy, Space())


@pytest.mark.parametrize("kind", ["boosting", "linear"])
def test_a_saved_model_answers_for_its_own_rows_as_its_folds_did(kind, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 4))
    y = x[:, 0] + rng.normal(size=400)
    samples = samples_of(x[:300], y[:300])
    fit = train_model(samples, Learner(kind))
    assert fit.trained.all()
    save_model(fit.model, tmp_path / "m.json")
    model = load_model(tmp_path / "m.json")
    probe = model.probe(Places(x, np.vstack([samples.xy, np.zeros((100, 2))])))
    np.testing.assert_allclose(predict_all(probe)[:300], fit.tested.predicted)
    np.testing.assert_allclose(predict_all(probe)[300:], model.estimate(x[300:]))
    junk = measure_importance(probe, y, Regions(["all"], np.zeros(400, dtype=int))).matrix[0, 1:]
    assert junk.max() < 0.02


@pytest.mark.parametrize("placed", [True, False])
def test_rows_with_the_same_features_are_answered_by_their_own_folds(placed):
    rng = np.random.default_rng(0)
    x = rng.integers(5, size=(600, 3)) * 1.0
    y = x[:, 0] + rng.normal(size=600)
    y[::50] = np.nan
    xy = rng.random((600, 2)) if placed else np.full((600, 2), np.nan)
    features = table({f"x{j}": column for j, column in enumerate(x.T)})
    fit = train_model(labelled(features, Response("y", y), xy, Space()), Learner("linear"))
    answers = predict_all(fit.model.probe(Places(x, xy)))[fit.tested.rows]
    assert np.isclose(answers, fit.tested.predicted).mean() > 0.98


def test_regions_that_differ_only_in_their_level_are_not_easy():
    rng = np.random.default_rng(7)
    zones = np.arange(4).repeat(200)
    probe = Probe(("zone",), zones[:, None] * 10.0, lambda values, _: values[:, 0])
    y = 10 * zones + rng.normal(size=800)
    regions = measure_importance(probe, y, Regions(list("abcd"), zones)).regions
    assert {region.diagnosis for region in regions} == {"missing driver"}


def test_no_fold_sees_its_own_targets():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(200, 3))
    y = x[:, 0] + rng.normal(size=200)
    folds = np.arange(200) % 4
    changed = np.where(folds == 0, rng.normal(size=200), y)
    first, second = (
        train_model(replace(samples_of(x, own), folds=folds), validation="random").tested.predicted
        for own in (y, changed)
    )
    # Only how far to go is learnt from models that saw that fold, on rows of the others.
    assert np.corrcoef(first[folds == 0], second[folds == 0])[0, 1] > 0.98
    assert (
        abs(np.corrcoef(second[folds == 0] - first[folds == 0], changed[folds == 0])[0, 1]) < 0.35
    )


def test_noise_is_seldom_taken_for_skill():
    shown = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        samples = samples_of(rng.normal(size=(120, 4)), rng.random(120) < 0.4, ("no", "yes"), seed)
        shown.append(
            train_model(samples, Learner(seed=seed)).model.verdict.why_unreliable() is None
        )
    assert sum(shown) <= 3


def test_curves_equal_scikit_learns():
    rng = np.random.default_rng(2)
    truth = rng.random(300) < 0.2
    chances = expit(truth + rng.normal(size=300)).round(2)
    curve = Curve.of(truth, chances)
    false, found, _ = metrics.roc_curve(truth, chances, drop_intermediate=False)
    np.testing.assert_allclose(
        [1 - curve.specificity, curve.sensitivity], [false, found], atol=1e-12
    )
    called = chances > curve.thresholds[20]
    ours = precision(curve.sensitivity[20], curve.specificity[20], truth.mean())
    assert ours == pytest.approx(metrics.precision_score(truth, called))
    assert choose_threshold(np.array([False, False, True]), np.array([0.01, 0.02, 0.04])) == 0.03


@pytest.mark.parametrize("copies", [1, 8])
def test_the_interval_of_the_auc_covers_also_in_clusters(copies):
    rng = np.random.default_rng(3)
    truth_auc = 0.7602499389
    covered = []
    for _ in range(300):
        truth = (rng.random(120) < 0.25) * 1.0
        chances = expit(truth + rng.normal(size=120))
        _, low, high = auc_interval(*(a.repeat(copies) for a in (truth, chances, np.arange(120))))
        covered.append(low <= truth_auc <= high)
    assert 0.92 <= np.mean(covered) <= 0.985


@pytest.mark.parametrize("kind", ["boosting", "linear"])
def test_prevalence_gives_a_balanced_sample_the_populations_chances(kind):
    rng = np.random.default_rng(4)
    x = rng.normal(size=(40_000, 3))
    chances = expit(-4.5 + 1.5 * x[:, 0])
    present = rng.random(40_000) < chances
    rows = np.append(np.flatnonzero(present)[:400], np.flatnonzero(~present)[:400])
    samples = samples_of(x[rows], present[rows], ("no", "yes"))
    fit = train_model(samples, Learner(kind, prevalence=chances.mean()))
    found = fit.model.predict(Places(x, x[:, :2])).columns
    assert found["pred"].mean() == pytest.approx(chances.mean(), rel=0.2)
    assert found["pred"][x[:, 0] > 1].mean() == pytest.approx(chances[x[:, 0] > 1].mean(), rel=0.3)
    assert min(found["pred_class"][present].mean(), 1 - found["pred_class"][~present].mean()) > 0.65
    assert train_model(samples, Learner(kind)).model.prevalence == 0.5


@pytest.mark.parametrize(
    ("prevalence", "classes", "words"), [(2, ("a", "b"), "give 0.02"), (0.1, (), "two classes")]
)
def test_a_prevalence_must_be_a_share_of_two_classes(prevalence, classes, words):
    x = np.arange(40.0)[:, None]
    with pytest.raises(InputError, match=words):
        train_model(samples_of(x, x[:, 0] % 2, classes), Learner(prevalence=prevalence))


def test_a_rare_tree_is_found():
    shared("data/swiss_trees/plots.csv")
    sensitivity, specificity, mean_chance = study.rare_class(0)
    assert min(sensitivity, specificity) >= 0.65
    assert mean_chance == pytest.approx(1, abs=0.2)


@pytest.mark.slow
def test_skill_on_clustered_plots_is_steady_over_seeds():
    shared("data/splot/plots.csv")
    samples = study.splot()
    samples = replace(samples, folds=make_folds(samples, count=5).numbers)
    fits = [train_model(samples, Learner(seed=seed)) for seed in range(5)]
    assert np.ptp([metrics.r2_score(f.tested.target, f.tested.predicted) for f in fits]) < 0.05


def test_no_region_is_praised_for_being_less_bad_than_the_others():
    rng = np.random.default_rng(5)
    zones = np.arange(40).repeat(1500)
    x = rng.normal(size=(len(zones), 1))
    strength = np.linspace(0, 0.9, 40)[zones]
    truth = 1.0 * (rng.random(len(zones)) < expit(strength * x[:, 0]))
    probe = Probe(("x",), x, lambda values, _: expit(values[:, 0]), ("no", "yes"))
    regions = measure_importance(probe, truth, Regions(list(map(str, range(40))), zones)).regions
    assert {r.diagnosis for r in regions if r.score < 0.65} == {"missing driver", "over-reliant"}
    assert {r.diagnosis for r in regions if r.score < 0.53} == {"missing driver"}
    assert regions[-1].diagnosis == "healthy"


def test_a_region_where_a_feature_acts_the_other_way_is_over_reliant():
    rng = np.random.default_rng(6)
    zones = np.arange(4).repeat(300)
    x = rng.normal(size=(len(zones), 1))
    y = np.where(zones == 0, -x[:, 0], 2 * x[:, 0]) + rng.normal(0, 0.3, len(zones))
    probe = Probe(("x",), x, lambda values, _: 2 * values[:, 0])
    regions = measure_importance(probe, y, Regions(list("abcd"), zones)).regions
    assert [region.diagnosis for region in regions] == ["over-reliant", *["healthy"] * 3]


@pytest.mark.slow
@pytest.mark.parametrize("classes", [False, True])
def test_planted_regions_get_their_diagnoses(classes):
    assert np.mean([study.diagnosed(seed, classes=classes) for seed in range(100, 112)]) >= 0.9


@pytest.mark.slow
def test_a_rival_gains_where_its_feature_acts_and_seldom_elsewhere():
    claims = np.array([study.gains_claimed(seed) for seed in range(100, 104)])
    assert claims[:, 0].all()
    assert claims[:, 1:].mean() <= 0.1


def test_training_rows_with_rounded_features_are_known_by_their_place():
    rng = np.random.default_rng(8)
    x = rng.normal(size=(300, 2))
    samples = samples_of(x, x[:, 0] + rng.normal(size=300))
    fit = train_model(samples, Learner("linear"))
    answers = predict_all(fit.model.probe(Places(x.round(5), samples.xy)))
    assert np.isclose(answers, fit.tested.predicted, atol=1e-4).mean() > 0.97


def test_one_law_everywhere_is_seldom_diagnosed_as_poor():
    rng = np.random.default_rng(9)
    zones = np.arange(60).repeat(150)
    x = rng.normal(size=(len(zones), 1))
    truth = 1.0 * (rng.random(len(zones)) < expit(2 * x[:, 0]))
    probe = Probe(("x",), x, lambda values, _: expit(2 * values[:, 0]), ("no", "yes"))
    regions = measure_importance(probe, truth, Regions(list(map(str, range(60))), zones)).regions
    assert np.mean([region.diagnosis == "healthy" for region in regions]) >= 0.9


def test_accuracy_is_that_of_the_models_own_classes():
    rng = np.random.default_rng(10)
    x = rng.normal(size=(400, 2))
    truth = 1.0 * (x[:, 0] + 0.5 * rng.normal(size=400) > 0)
    samples = samples_of(x, truth, ("no", "yes"))
    model = train_model(samples, Learner("linear", prevalence=0.01)).model
    everywhere = Regions(["all"], np.zeros(400, dtype=int))
    probe = model.probe(Places(x, samples.xy))
    settings = ImportanceSettings(metric="accuracy")
    assert measure_importance(probe, truth, everywhere, settings).score > 0.8
