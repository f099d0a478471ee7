from dataclasses import replace

import numpy as np
import pytest
from datasets import gaussian_field, monitors

from mixatlas import core
from mixatlas.algorithms.reports import trust
from mixatlas.benchmarks.studies.clustered import claimed_and_true, importance_by_half, polygons
from mixatlas.benchmarks.studies.common import columns
from mixatlas.core.data.periods import find_periods
from mixatlas.core.data.response import Response
from mixatlas.core.data.space import Space
from mixatlas.core.models.learners.learning import Learner
from mixatlas.core.models.learners.samples import labelled
from mixatlas.core.models.learners.training import train_model
from mixatlas.core.validation.coverage import check_coverage
from mixatlas.core.validation.skill import Skill, skill_with_classes, skill_with_numbers
from mixatlas.core.validation.verdict import THE_MODEL, Judgement, Verdict

XY = {"xy": ("x", "y"), "crs": ""}


def share_shown(draw, runs=300):
    rng = np.random.default_rng(0)
    return np.mean([draw(rng).shown for _ in range(runs)])


@pytest.mark.parametrize("size", [1, 20])
@pytest.mark.parametrize("skewed", [False, True])
def test_noise_seldom_shows_skill_and_signal_nearly_always(size, skewed):
    owner = np.repeat(np.arange(80), size)

    def draw(rng, signal):
        known, rest = rng.normal(size=(2, 80))[:, owner]
        observed, predicted = signal * known + 0.7 * rest, max(signal, 0.1) * known
        if skewed:
            observed, predicted = np.exp(observed), np.exp(predicted + 0.7**2 / 2)
        return skill_with_numbers(observed, predicted, owner)

    assert share_shown(lambda rng: draw(rng, 0)) <= 0.05
    assert share_shown(lambda rng: draw(rng, 1)) >= 0.92


@pytest.mark.parametrize("clusters", [4, 12, 100])
def test_coin_tosses_seldom_beat_chance_however_many_pixels_they_have(clusters):
    owner = np.repeat(np.arange(clusters), 30)

    def draw(rng):
        truth, guess = rng.random((2, clusters))[:, owner]
        return skill_with_classes((truth > 0.5) * 1.0, guess, owner)

    assert share_shown(draw) <= 0.07


def coverage_verdict(inside, xy, predicted):
    found = check_coverage(inside, predicted, xy, Space(), np.arange(len(xy)))
    return Verdict((Judgement(THE_MODEL, Skill("r2", 0.5, "the mean", True, 900), found),))


def test_errors_are_vouched_for_only_where_every_part_passes():
    rng = np.random.default_rng(1)
    xy, predicted = rng.random((900, 2)), rng.random(900)

    def words(chance, rows=900):
        inside = (rng.random(900) < chance)[:rows]
        return " ".join(trust.intervals(coverage_verdict(inside, xy[:rows], predicted[:rows])))

    assert np.mean(["face value" in words(0.95) for _ in range(100)]) >= 0.85
    corner = words(np.where(xy.max(axis=1) < 1 / 3, 0.69, 0.98))
    assert "too small: the 95% intervals held 75% of the values in the south-west" in corner
    high = words(np.where(predicted > 2 / 3, 0.87, 0.99))
    assert "too small: the 95% intervals held 87% of the values at high predictions" in high
    assert "too little evidence" in words(1.0, rows=15)
    assert "face value" not in corner + words(1.0)


def test_a_model_of_noise_says_so_after_saving(tmp_path):
    rng = np.random.default_rng(2)
    data = dict(zip("xyv", rng.random((3, 120)) * 1000))
    core.save_model(core.fit_kriging(data, "v", **XY).model, tmp_path / "m.json")
    predicted = core.predict(core.load_model(tmp_path / "m.json"), data, xy=("x", "y"))
    assert np.isfinite(predicted["pred"]).all()
    assert not predicted["reliable"].any()
    assert all("no skill" in reason for reason in predicted["reason"])


def test_only_the_mixture_without_skill_is_blamed():
    rng = np.random.default_rng(3)
    xy = rng.random((150, 2)) * 1000
    field, noise = gaussian_field(rng, xy, 400), rng.normal(size=150)
    values = np.array([field, field, field, noise, noise]) + rng.normal(0, 0.1, (5, 150)) + 9
    data = {"x": xy[:, 0], "y": xy[:, 1], **dict(zip("abcde", values))}
    options = {"components": 2, "method": "traditional", "sparsity": "none"}
    model = core.fit_mixtures(data, list("abcde"), **XY, **options).model
    assert model.verdict.why_unreliable(0) is None
    assert core.predict(model, data, xy=("x", "y"))["reason"][0].startswith("pc2 has no skill")
    first, second = (
        core.regional_importance(model, data, [1] * 150, xy=("x", "y"), component=k) for k in (1, 2)
    )
    assert first.regions[0].reason is None
    assert second.regions[0].reason.startswith("pc2 has no skill")


@pytest.mark.parametrize(("name", "revisited"), [("season", False), ("round", True)])
def test_telling_periods_apart_is_no_skill(name, revisited):
    rng = np.random.default_rng(4)
    xy = np.tile(rng.random((50, 2)), (3, 1)) if revisited else rng.random((150, 2))
    period = np.repeat(["a", "b", "c"], 50)
    values = np.repeat([0, 5, 10], 50) + rng.normal(size=150)
    data = {"x": xy[:, 0], "y": xy[:, 1], name: period, "v": values}
    fit = core.fit_kriging(data, "v", **XY, covariates=[name])
    assert fit.accuracy.r2 < 0.1
    assert f"the mean of each {name}" in fit.model.verdict.why_unreliable()
    assert [part.label for part in fit.parts] == ["a", "b", "c"]


def test_a_trait_of_the_place_is_no_period():
    rng = np.random.default_rng(5)
    traits = {name: rng.integers(1, 5, 200) * 1.0 for name in ("soil", "soil_depth", "rain_month")}
    traits["yr_planted"] = 1950.0 + 5 * rng.integers(8, size=200)
    traits["traffic"] = np.tile(rng.integers(12, size=100), 2) + rng.integers(2, size=200) * 1.0
    for name, trait in traits.items():
        xy = np.tile(rng.random((100, 2)), (2, 1)) if name == "traffic" else rng.random((200, 2))
        assert find_periods(monitors(xy, {"v": rng.random(200)}, {name: trait})) is None


def test_clustered_noise_validates_at_chance_and_signal_is_still_found():
    noise = importance_by_half(polygons(0, 0, pixels=6), "auto")
    assert noise.score < 0.6
    assert {region.diagnosis for region in noise.regions} == {"no skill"}
    assert np.mean([[f.low > 0 for f in r.features] for r in noise.regions]) <= 0.1
    signal = importance_by_half(polygons(0, 3, pixels=6), "auto")
    assert [(r.dominant.name, r.clear, r.reason) for r in signal.regions] == [
        ("z1", True, None)
    ] * 2


@pytest.mark.parametrize("holdout", [0, 0.3])
def test_a_model_trained_on_coin_toss_polygons_has_no_skill(holdout):
    samples = polygons(1, 0, pixels=6)
    fit = train_model(samples, holdout=holdout)
    assert fit.score < 0.65
    assert "no skill" in fit.model.verdict.why_unreliable()
    grouped = replace(samples, groups=np.repeat(np.arange(160), 6))
    assert train_model(grouped, holdout=holdout, validation="random").score < 0.65


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["even", "plots"])
def test_the_claimed_error_is_that_over_the_map(kind):
    auto, random, true = np.sqrt(
        np.mean([np.square(claimed_and_true(kind, True, s)) for s in range(3)], 0)
    )
    assert auto == pytest.approx(true, rel=0.2)
    assert random == auto if kind == "even" else random < 0.6 * true


@pytest.mark.parametrize("shape", ["crossing roads", "three plots"])
def test_samples_that_repeat_their_road_or_plot_vouch_for_nothing(shape):
    rng, count = np.random.default_rng(6), 14 if shape == "crossing roads" else 3
    owner, (start, end) = np.repeat(np.arange(count), 60), rng.random((2, count, 2))
    along = np.tile(np.arange(60) / 60, count)[:, None]
    xy = start[owner] + (along * (end - start)[owner] if count > 3 else rng.random((180, 2)) / 200)
    values = rng.normal(size=(count, 4))[owner] + rng.normal(0, 0.05, (len(owner), 4))
    samples = labelled(columns(values[:, 1:]), Response("y", values[:, 0]), xy, Space())
    fit = train_model(samples, Learner("linear"))
    assert len(set(zip(owner, fit.folds.numbers))) == count
    assert fit.model.verdict.why_unreliable()


def test_a_perfect_model_on_four_clusters_is_untested_and_not_unskilled():
    owner = np.repeat(np.arange(4), 30)
    skill = skill_with_classes(owner % 2 * 1.0, owner % 2 * 0.9, owner)
    assert "could not be tested" in Judgement(THE_MODEL, skill).why_unreliable


def test_a_city_among_a_few_rural_monitors_keeps_its_skill():
    rng = np.random.default_rng(7)
    xy = np.vstack([50_000 + rng.random((120, 2)) * 500, rng.random((9, 2)) * 100_000])
    values = np.sin(xy[:, 0] / 200) + np.cos(xy[:, 1] / 200) + rng.normal(0, 0.1, 129)
    fit = core.fit_kriging({"x": xy[:, 0], "y": xy[:, 1], "v": values}, "v", **XY)
    assert np.bincount(fit.study.folds.numbers).max() <= 0.4 * 129
    assert fit.model.verdict.why_unreliable() is None
    assert "expect larger errors there" in " ".join(trust.scope(fit.study))
