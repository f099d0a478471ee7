import numpy as np
import pytest
from datasets import monitors, textbook_kriging

from mixatlas.core.data.observations import Places
from mixatlas.core.geostat.resampling import draw_monitors, resampled_means
from mixatlas.core.health.regression import regress
from mixatlas.core.models.kriging import KrigingSettings, fit_kriging
from mixatlas.core.runtime.task import SILENT


@pytest.mark.parametrize("sill", [0, 1.0])
def test_a_replicate_is_kriging_from_the_drawn_monitors(sill):
    rng = np.random.default_rng(0)
    xy, places = rng.random((2, 40, 2))
    z, values, at_places = rng.normal(size=(3, 40))
    settings = KrigingSettings(covariate_prep="none", nugget=0.2, sill=sill, range=0.3, folds=2)
    surfaces = fit_kriging(monitors(xy, {"v": values}, {"z": z}), settings).model.surfaces
    rows, trend = draw_monitors(np.arange(40), rng), surfaces.design.matrix(at_places[:, None])
    expected, _ = textbook_kriging(
        xy[rows], surfaces.system.trend[rows], values[rows], places, trend, 0.2, sill, 0.3
    )
    assert len(set(rows)) < len(rows) == 40
    np.testing.assert_allclose(
        resampled_means(surfaces, [rows], Places(at_places[:, None], places), SILENT)[0, 0],
        expected,
    )


def test_a_term_that_separates_the_outcomes_is_not_settled():
    rng = np.random.default_rng(1)
    x, rare = rng.normal(size=400), np.arange(400) < 6
    outcome = (x + rng.logistic(size=400) > 0) | rare
    fit = regress(np.column_stack([np.ones(400), x, rare]), outcome * 1.0, logistic=True)
    assert fit.settled.tolist() == [True, True, False]
    assert fit.coefficients[1] == pytest.approx(1, abs=0.3)
