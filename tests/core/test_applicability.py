"""Where a learned model applies, ours or not, and the margin of a range."""

import numpy as np
import pandas as pd
import pytest
from datasets import shared, table
from sklearn.ensemble import RandomForestRegressor

from mixatlas.benchmarks.studies import learning as study
from mixatlas.core import (
    InputError,
    export_sklearn,
    fit_kriging,
    load_model,
    predict,
    regional_importance,
    save_model,
)
from mixatlas.core.data.ranges import widened
from mixatlas.core.data.response import Response
from mixatlas.core.data.space import Space
from mixatlas.core.models.learners.learning import Learner
from mixatlas.core.models.learners.samples import labelled
from mixatlas.core.models.learners.training import train_model


def climate(rows, seed=0):
    """Skewed rain from about 150 mm up, a slope, and a temperature that follows the height."""
    rng = np.random.default_rng(seed)
    height = rng.uniform(0, 3000, rows)
    frame = pd.DataFrame(
        {
            "rain": 150 + rng.lognormal(6.5, 1, rows),
            "slope": rng.uniform(0, 40, rows),
            "height": height,
            "warmth": 20 - height / 160 + rng.normal(0, 1, rows),
        }
    )
    target = np.log(frame.rain) + frame.slope / 15 + frame.height / 900 - frame.warmth / 5
    return frame, target + rng.normal(0, 0.2, rows)


ODD = {
    "rain": [800, 4, 800, 800],
    "slope": [20, 20, -500, 20],
    "height": [1500, 1500, 1500, 2800],
    "warmth": [10.6, 10.6, 10.6, 19],
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """One model of ours, and scikit-learn's with and without its training rows."""
    folder = tmp_path_factory.mktemp("models")
    frame, target = climate(600)
    unplaced = np.full((600, 2), np.nan)
    samples = labelled(table(dict(frame)), Response("y", target.to_numpy()), unplaced, Space())
    save_model(train_model(samples, Learner("linear")).model, folder / "ours.json")
    forest = RandomForestRegressor(20, random_state=0, max_features=2).fit(frame, target)
    export_sklearn(forest, folder / "bare.json")
    export_sklearn(forest, folder / "frame.json", training=frame)
    export_sklearn(forest, folder / "array.json", training=frame.to_numpy())
    return folder


@pytest.mark.parametrize("name", ["ours", "frame", "array", "bare"])
def test_one_test_serves_every_learned_model(files, name):
    model = load_model(files / f"{name}.json")
    options = {"training": climate(600)[0]} if name == "bare" else {}
    found = predict(model, ODD, **options)
    assert found["reliable"].tolist() == [1, 0, 0, 0]
    assert (found["dissimilarity"] > 1).tolist() == [False, True, True, True]
    assert [reason.split()[0] for reason in found["reason"][1:]] == ["rain", "slope", "its"]
    ordinary = predict(model, climate(3000, 1)[0], **options)
    assert ordinary["reliable"].mean() > 0.94
    np.testing.assert_array_equal(ordinary["reliable"], ordinary["dissimilarity"] <= 1)


def test_dissimilarity_rises_without_a_jump_and_without_an_end(files):
    slopes = np.concatenate([np.linspace(20, 60, 4000), [500, 5000]])
    rows = {name: np.full(len(slopes), column[0]) for name, column in ODD.items()}
    found = predict(load_model(files / "ours.json"), {**rows, "slope": slopes})["dissimilarity"]
    assert np.abs(np.diff(found[:4000])).max() < 0.02
    assert found[-1] > 5 * found[-2] > 25 * found[3999] > 25


def test_with_nothing_to_judge_by_nothing_is_called_reliable(files):
    found = predict(load_model(files / "bare.json"), ODD)
    assert np.isnan(found["reliable"]).all()
    assert np.isnan(found["dissimilarity"]).all()
    assert "TRAINING" in found["reason"][0]
    with pytest.raises(InputError, match="needs at least 20"):
        predict(load_model(files / "bare.json"), ODD, training=ODD)


def test_another_librarys_training_rows_are_left_out_or_doubted(files):
    model = load_model(files / "frame.json")
    (seen, seen_target), (new, new_target) = climate(600), climate(300, 1)
    mixed = regional_importance(
        model, pd.concat([seen, new]), [1] * 900, [*seen_target, *new_target]
    )
    assert (mixed.regions[0].n, mixed.regions[0].reason) == (300, None)
    assert "trained on" in regional_importance(model, seen, [1] * 600, seen_target).why_unreliable


def test_a_symmetric_range_keeps_its_margin_and_a_skewed_one_loses_some():
    assert widened(-10, 10, 0) == pytest.approx((-11, 11))
    assert widened(-100, 100, 90) == pytest.approx((-110, 101))
    assert 100 < widened(144, 7098, 1514)[0] < 144
    assert widened(0, 50, 25)[0] == pytest.approx(0, abs=1e-4)


def test_kriging_doubts_the_short_side_of_a_skewed_covariate_too():
    frame, target = climate(80)
    data = frame.assign(x=frame.slope, y=frame.height, v=target)
    options = {"xy": ("x", "y"), "crs": "", "covariates": ["rain"], "folds": 2}
    model = fit_kriging(data, "v", **options, covariate_prep="none").model
    found = predict(model, {"x": [20, 20], "y": [1500, 1500], "rain": [800, 40]}, xy=("x", "y"))
    assert "rain is outside the range" in found["reason"][1]
    assert "rain" not in (found["reason"][0] or "")


def test_the_atacama_is_not_reliable_but_most_held_out_plots_are():
    shared("data/splot/chile.tif")
    pytest.importorskip("osgeo")
    samples = study.splot()
    cells = study.chile(samples.covariates.names)
    dry = cells[:, samples.covariates.names.index("bio_12")] < 100
    for validation in ("auto", "random"):
        fit = train_model(samples, validation=validation)
        reliable = study.reliable(fit.model, cells)
        assert not reliable[dry].any()
        assert study.flagged_share(fit) <= 0.06
    assert np.mean(reliable == study.published_rule(fit, cells)) >= 0.8


def test_training_rows_with_repeated_features_are_known_and_get_no_diagnosis(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(5, size=(600, 4)) * 1.0, columns=list("abcd"))
    target = frame.a + rng.normal(size=600)
    export_sklearn(RandomForestRegressor(5).fit(frame, target), tmp_path / "m.json", training=frame)
    result = regional_importance(load_model(tmp_path / "m.json"), frame, ["all"] * 600, target)
    (region,) = result.regions
    assert "flatter" in region.reason
    assert region.diagnosis is None
