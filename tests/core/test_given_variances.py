"""A NUGGET and SILL that come without their TRANSFORM."""

import numpy as np
import pytest
from datasets import DATA, read_csv

from mixatlas.core import fit_kriging, load_model, predict, save_model

MEUSE = read_csv(DATA / "meuse.csv")


def fit(values, **options):
    data = {"x": MEUSE["x"], "y": MEUSE["y"], "dist": MEUSE["dist"], "v": values}
    return fit_kriging(data, "v", xy=("x", "y"), crs="", **{"folds": 5, **options})


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (MEUSE["zinc"], {"covariates": ["dist"]}),
        (MEUSE["lead"] / 1e4, {}),
        (MEUSE["copper"], {}),
        (MEUSE["cadmium"] - 0.2, {}),
    ],
)
def test_a_reports_values_give_honest_errors(values, options, tmp_path):
    kernel = fit(values, folds=2, **options).model.summary
    given = {"nugget": kernel.nugget, "sill": kernel.sill, "range": kernel.range}
    again = fit(values, covariates=options.get("covariates", []), **given)
    assert again.accuracy.coverage > 0.87
    assert np.mean(again.errors**2) ** 0.5 == pytest.approx(again.accuracy.mse**0.5, rel=0.35)
    save_model(again.model, tmp_path / "model.json")
    models = again.model, load_model(tmp_path / "model.json")
    np.testing.assert_allclose(*(predict(m, MEUSE, xy=("x", "y"))["pred_se"] for m in models))


@pytest.mark.parametrize("unit", [1, 300, 500])  # At 500, zinc varies as much as its logarithm.
def test_variances_of_the_values_themselves_are_taken_as_they_are(unit):
    given = {"nugget": 10_000 / unit**2, "sill": 160_000 / unit**2, "range": 400}
    default = fit(MEUSE["zinc"] / unit, **given)
    named = fit(MEUSE["zinc"] / unit, transform="none", **given)
    np.testing.assert_array_equal(default.predicted, named.predicted)
    np.testing.assert_array_equal(default.errors, named.errors)
