import json
import os

import numpy as np
import pytest
from datasets import DATA, METALS, coordinates, pick, read_csv, table

from mixatlas.core.data.observations import Observations, Places
from mixatlas.core.data.space import Space
from mixatlas.core.data.table import Feature, Table
from mixatlas.core.models.kriging.fit import fit_kriging
from mixatlas.core.models.kriging.settings import KrigingSettings
from mixatlas.core.models.mixtures.fit import fit_mixtures
from mixatlas.core.models.mixtures.model import asked_for
from mixatlas.core.models.mixtures.settings import MixtureSettings
from mixatlas.core.models.model_file import load_model, save_model
from mixatlas.core.runtime.errors import InputError

MEUSE = read_csv(DATA / "meuse.csv")
XY = coordinates(MEUSE)
COVARIATES = table(pick(MEUSE, "dist;elev")).beside(
    Table((Feature("soil", ("1", "2", "3")),), MEUSE["soil"][:, None] - 1)
)


@pytest.fixture(scope="module", params=["kriging", "mixtures"])
def model(request):
    if request.param == "kriging":
        data = Observations(XY, Space(), table(pick(MEUSE, "zinc")), COVARIATES)
        return fit_kriging(data, KrigingSettings(transform="log", folds=2, covariate_pcs=1)).model
    data = Observations(XY, Space(), table(pick(MEUSE, METALS)), COVARIATES)
    return fit_mixtures(data, MixtureSettings(components=2, sparsity="none", folds=2)).model


@pytest.fixture
def saved(model, tmp_path):
    save_model(model, tmp_path / "model.json")
    return tmp_path / "model.json"


def test_a_saved_model_predicts_exactly_what_the_fitted_one_did(model, saved):
    fitted, loaded = (
        asked_for(m, pollutants=True).predict(Places(COVARIATES.values, XY + 7))
        for m in (model, load_model(saved))
    )
    np.testing.assert_equal(loaded.columns, fitted.columns)
    np.testing.assert_equal(loaded.doubts, fitted.doubts)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "not complete JSON"),
        (lambda text: text.replace('"version":3', '"version":99'), "update the plugin"),
        (lambda _: '{"type": "FeatureCollection"}', "not a Mixatlas model"),
        (lambda _: "[" * 100_000, "not complete JSON"),
    ],
)
def test_a_damaged_file_gets_a_message(saved, damage, message):
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(InputError, match=message):
        load_model(saved)


def test_any_one_wrong_entry_is_refused_or_harmless(saved):
    rng, text = np.random.default_rng(0), saved.read_text()
    junk = [None, "x", -1, 0, 1e308, 1e99, 10**400, True, [], {}, [[]], [1, 2], float("nan")]
    refused = 0
    for _ in range(300):
        parent = document = json.loads(text)
        while True:
            keys = list(parent) if isinstance(parent, dict) else range(len(parent))
            key = keys[rng.integers(len(keys))]
            if not isinstance(parent[key], (dict, list)) or not parent[key] or rng.random() < 0.25:
                break
            parent = parent[key]
        parent[key] = junk[rng.integers(len(junk))]
        saved.write_text(json.dumps(document))
        try:
            loaded = load_model(saved)
        except InputError:
            refused += 1
        else:
            with np.errstate(all="ignore"):
                assert loaded.predict(Places(COVARIATES.values[:3], XY[:3])).columns
    assert refused > 200


def test_a_failed_save_leaves_the_earlier_file_whole(model, saved, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    saved.write_text("earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        save_model(model, saved)
    assert [file.read_text() for file in saved.parent.iterdir()] == ["earlier"]
