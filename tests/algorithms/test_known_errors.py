"""ERROR_FIELD through the algorithm: gstat's values, and the field as people fill it."""

import numpy as np
import pandas as pd
import pytest
from datasets import DATA
from qgis_support import refusal, run

from mixatlas.core import fit_kriging, predict

GSTAT = pd.read_csv(DATA / "meuse_known_errors.csv")
MEUSE = pd.read_csv(DATA / "meuse.csv")[["x", "y", "zinc", "dist"]]
MEUSE["se"] = (0.2 * MEUSE["zinc"] * (np.arange(1, 156) % 3) + 10).round(1)
GIVEN = {"NUGGET": 2e4, "SILL": 1e5, "RANGE": 400, "TRANSFORM": "none", "COVARIATE_PREP": "none"}


def parameters(folder, errors=MEUSE["se"]):
    MEUSE.assign(se=errors).to_csv(folder / "samples.csv", index=False)
    fields = {"FIELD": "zinc", "COVARIATES": "dist", "ERROR_FIELD": "se"}
    return {"INPUT": folder / "samples.csv", "CRS": "EPSG:28992", **fields, "FOLDS": 2}


def predictions(folder, errors=MEUSE["se"], **options):
    GSTAT[["x", "y", "dist"]].to_csv(folder / "cells.csv", index=False)
    run("kriging", **parameters(folder, errors), **options, MODEL=folder / "model.json")
    cells = {"INPUT": folder / "cells.csv", "CRS": "EPSG:28992"}
    columns = run("predictpoints", MODEL=folder / "model.json", **cells, OUTPUT="memory:").columns()
    return np.array([columns["pred"], columns["pred_se"]])


@pytest.mark.parametrize("neighbours", [{}, {"NEIGHBORS": 155}])
def test_a_saved_model_equals_gstat_with_weights(tmp_path, neighbours):
    found = predictions(tmp_path, **GIVEN, **neighbours)
    np.testing.assert_allclose(found, [GSTAT["pred"], GSTAT["se"]], atol=1e-6, rtol=0)


def test_python_gives_what_the_algorithm_does(tmp_path):
    options = {"covariates": ["dist"], "error_field": "se", "folds": 2}
    model = fit_kriging(MEUSE, "zinc", xy=("x", "y"), crs="EPSG:28992", **options).model
    columns = predict(model, GSTAT, xy=("x", "y"))
    np.testing.assert_allclose(predictions(tmp_path), [columns["pred"], columns["pred_se"]])


def test_an_empty_error_is_zero_and_its_row_is_kept(tmp_path):
    some = np.arange(155) % 4 == 0
    empty, zero = (predictions(tmp_path, MEUSE["se"].mask(some, v), **GIVEN) for v in (np.nan, 0))
    np.testing.assert_array_equal(empty, zero)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (-3, "cannot be negative"),
        ("inf", "infinite"),
        ("5%", "percentage"),
        ("high", "not a number"),
    ],
)
def test_an_error_that_is_none_is_refused(tmp_path, cell, cause):
    errors = [*MEUSE["se"][:6], cell, *MEUSE["se"][7:]]
    message = refusal("kriging", **parameters(tmp_path, errors))
    assert all(part in message for part in ("samples", "'se'", "row 7", cause))


def test_errors_may_be_typed_with_their_sign(tmp_path):
    typed = predictions(tmp_path, "± " + MEUSE["se"].astype(str), **GIVEN)
    np.testing.assert_allclose(typed, [GSTAT["pred"], GSTAT["se"]], atol=1e-6, rtol=0)


def test_variances_in_place_of_errors_are_refused(tmp_path):
    assert "not a variance" in refusal("kriging", **parameters(tmp_path, (MEUSE["se"] + 30) ** 2))


def test_an_empty_field_and_the_variable_itself_are_refused(tmp_path):
    assert "is empty" in refusal("kriging", **parameters(tmp_path, np.nan))
    assert "both" in refusal("kriging", **{**parameters(tmp_path), "ERROR_FIELD": "zinc"})
