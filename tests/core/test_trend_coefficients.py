import numpy as np
import pytest
from datasets import DATA, read_csv
from scipy.spatial.distance import cdist

from mixatlas import core
from mixatlas.core.models.kriging.coefficients import trend_coefficients

MEUSE = read_csv(DATA / "meuse.csv")
OPTIONS = {"xy": ("x", "y"), "crs": "EPSG:28992", "folds": 2}


def coefficients(data, variable, **options):
    fit = core.fit_kriging(data, variable, **OPTIONS, **options)
    return trend_coefficients(fit.model, fit.study.monitors)


def test_those_of_plain_kriging_are_generalised_least_squares():
    given = {"nugget": 0.05, "sill": 0.2, "range": 300, "covariate_prep": "none"}
    found = coefficients(
        MEUSE, "zinc", covariates=["dist", "soil"], categorical=["soil"], transform="log", **given
    )
    xy = np.column_stack([MEUSE["x"], MEUSE["y"]])
    soil = np.asarray(MEUSE["soil"], dtype=float)
    trend = np.column_stack([np.ones(len(xy)), MEUSE["dist"], soil == 2, soil == 3])
    precision = np.linalg.inv(0.2 * np.exp(-cdist(xy, xy) / 300) + 0.05 * np.eye(len(xy)))
    covariance = np.linalg.inv(trend.T @ precision @ trend)
    slopes = covariance @ trend.T @ precision @ np.log(MEUSE["zinc"])
    np.testing.assert_allclose([c.slope for c in found], slopes[1:], rtol=1e-6)
    np.testing.assert_allclose([c.error for c in found], np.diag(covariance)[1:] ** 0.5, rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"covariance": "exponential", "neighbors": 20}, {"time_field": "year"}]
)
def test_a_known_slope_is_found_in_the_variables_own_units(options):
    rng = np.random.default_rng(0)
    x, y = np.tile(1000 + 1000 * rng.random((2, 80)), 2)
    height = np.tile(rng.normal(100, 20, 80), 2)
    value = 50 + 0.3 * height + np.sin(x / 200) + rng.normal(0, 1, 160)
    data = {"x": x, "y": y, "height": height, "value": value, "year": np.repeat([2001, 2002], 80)}
    rows = slice(None) if "time_field" in options else slice(80)
    data = {name: column[rows] for name, column in data.items()}
    (found,) = coefficients(data, "value", covariates=["height"], transform="none", **options)
    assert 0.001 < found.error < 0.02
    assert found.slope == pytest.approx(0.3, abs=3 * found.error)
    assert found.change == pytest.approx(found.slope * (found.stop - found.start))
    assert found.interval[0] < found.change < found.interval[1]
