import json

import pytest
from datasets import DATA, read_csv

from mixatlas import core
from mixatlas.core.decisions.maps import SimulatedMaps
from mixatlas.core.decisions.variable import Variable
from mixatlas.core.models.mixtures.model import asked_for
from mixatlas.core.models.requests import requested

MEUSE = {name: column[::2] for name, column in read_csv(DATA / "meuse.csv").items()}
OPTIONS = {"xy": ("x", "y"), "crs": "EPSG:28992", "folds": 2, "covariance": "exponential"}


def in_units(model):
    return [output.name for output in model.outputs() if output.units == "mg/kg"]


@pytest.fixture(scope="module")
def zinc():
    return core.fit_kriging(MEUSE, "zinc", units=" mg/kg\n", **OPTIONS).model


def test_values_errors_and_quantiles_have_units_and_a_chance_has_none(zinc):
    model = requested(zinc, "90", threshold=500)
    assert in_units(model) == ["pred", "pred_se", "pred_lo", "pred_hi", "pred_q90"]
    assert model.outputs()[0].with_units == "Predicted zinc (mg/kg)"
    assert model.outputs()[-1].with_units == "Chance that zinc is over 500 mg/kg"
    assert in_units(SimulatedMaps.of(Variable.of(zinc), 2, 0, noise=False)) == ["draw_1", "draw_2"]


def test_a_model_file_keeps_them_and_need_not_have_them(zinc, tmp_path):
    path = tmp_path / "model.json"
    core.save_model(zinc, path)
    assert core.load_model(path).units == "mg/kg"
    document = json.loads(path.read_text())
    del document["units"]
    path.write_text(json.dumps(document))
    assert core.load_model(path).units == ""


@pytest.mark.parametrize(
    ("transform", "expected"), [("sqrt", ["lead", "lead_se", "zinc", "zinc_se"]), ("clr", [])]
)
def test_pollutants_have_units_and_scores_and_shares_have_none(tmp_path, transform, expected):
    options = {"components": 1, "sparsity": "none", "transform": transform, **OPTIONS}
    fit = core.fit_mixtures(MEUSE, ["lead", "zinc"], units="mg/kg", **options)
    core.save_model(fit.model, tmp_path / "model.json")
    model = core.load_model(tmp_path / "model.json")
    assert in_units(asked_for(model, pollutants=True)) == expected


def test_a_probability_has_none():
    data = {**MEUSE, "high": 1.0 * (MEUSE["zinc"] > 400)}
    assert not in_units(core.fit_kriging(data, "high", units="mg/kg", **OPTIONS).model)


def test_a_sentence_is_refused():
    with pytest.raises(core.InputError, match="UNITS has over 40 letters"):
        core.fit_kriging(MEUSE, "zinc", units="milligrams " * 5, **OPTIONS)
