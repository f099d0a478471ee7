"""Stored files of other libraries, which need no library to test, and layouts that none writes."""

import json

import numpy as np
import pytest
from datasets import DATA, read_csv

from mixatlas.core import InputError, load_model, predict

FOLDER = DATA / "foreign"
ROWS = read_csv(FOLDER / "predictions.csv")
XGBOOST = FOLDER / "xgboost_3_4_dropout.json"
EARLIER = FOLDER / "xgboost_3_3_dropout.json"
LIGHTGBM = FOLDER / "lightgbm_4.txt"
BOOSTER = ("learner", "gradient_booster")
MODEL = (*BOOSTER, "model")


def changed(folder, keys, change):
    part = document = json.loads(XGBOOST.read_text())
    for key in keys:
        part = part[key]
    change(part)
    (folder / "model.json").write_text(json.dumps(document))
    return folder / "model.json"


@pytest.mark.parametrize(
    ("path", "field"), [(XGBOOST, "xgboost"), (EARLIER, "xgboost"), (LIGHTGBM, "lightgbm")]
)
def test_a_stored_model_predicts_as_its_library_did(path, field):
    np.testing.assert_allclose(predict(load_model(path), ROWS)["pred"], ROWS[field], rtol=1e-5)


def test_dropout_as_it_was_saved_before_xgboost_3_3(tmp_path):
    def as_dart(booster):
        model = booster.pop("model")
        weights = model.pop("weight_drop")
        assert min(weights) < 0.5
        booster.update(name="dart", weight_drop=weights, gbtree={"name": "gbtree", "model": model})

    model = load_model(changed(tmp_path, BOOSTER, as_dart))
    np.testing.assert_allclose(predict(model, ROWS)["pred"], ROWS["xgboost"], rtol=1e-5)


@pytest.mark.parametrize(
    "keys",
    [
        (),
        ("learner",),
        ("learner", "learner_model_param"),
        BOOSTER,
        MODEL,
        (*MODEL, "gbtree_model_param"),
        (*MODEL, "trees", 3),
        (*MODEL, "trees", 3, "tree_param"),
    ],
)
def test_an_unknown_entry_of_xgboost_is_refused(tmp_path, keys):
    with pytest.raises(InputError, match=r"'leaf_scale'.*update the plugin"):
        load_model(changed(tmp_path, keys, lambda part: part.update(leaf_scale=[2])))


@pytest.mark.parametrize(
    ("keys", "change"),
    [
        ((*MODEL, "weight_drop"), list.pop),
        (BOOSTER, lambda booster: booster.update(weight_drop=[1.0] * 12)),
        ((*MODEL, "trees", 0), lambda tree: tree.update(split_type=[2])),
    ],
)
def test_weights_and_splits_that_are_not_understood_are_refused(tmp_path, keys, change):
    with pytest.raises(InputError, match="does not know"):
        load_model(changed(tmp_path, keys, change))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("version=v4", "version=v5"),
        ("label_index=", "init_score=3\nlabel_index="),
        ("objective=regression", "objective=regression log"),
        ("shrinkage=", "leaf_scale=2\nshrinkage="),
        ("decision_type=2", "decision_type=18"),
    ],
)
def test_an_unknown_entry_of_lightgbm_is_refused(tmp_path, old, new):
    (tmp_path / "model.txt").write_text(LIGHTGBM.read_text().replace(old, new))
    with pytest.raises(InputError, match="does not know"):
        load_model(tmp_path / "model.txt")
