"""Quantiles, thresholds and kinds of errors, at points and on rasters."""

import numpy as np
import pytest
from datasets import BUNDLED, DATA, read_csv
from osgeo import gdal
from qgis_support import make_layer, refusal, run
from scipy import stats

CELLS, SAMPLES = BUNDLED / "meuse_cells.gpkg", BUNDLED / "meuse_samples.gpkg"
ASKED = {"QUANTILES": "2.5;50;95", "THRESHOLD": 500}


def points(model, **options):
    return run("predictpoints", MODEL=model, INPUT=CELLS, OUTPUT="memory:", **options).columns()


def test_quantiles_and_chances_are_those_of_gstats_lognormal(meuse_zinc):
    gstat = read_csv(DATA / "meuse_universal_kriging.csv")
    mean, variance = gstat["pred"], gstat["se"] ** 2
    for errors, noise in (("measurement", 0), ("surface", 0.05)):
        truth = stats.lognorm(np.sqrt(variance - noise), scale=np.exp(mean + noise / 2))
        ours = points(meuse_zinc, **ASKED, ERRORS=errors)
        names = ("pred", "pred_se", "pred_lo", "pred_q2_5", "pred_q95")
        expected = truth.mean(), truth.std(), truth.ppf(0.025), truth.ppf(0.025), truth.ppf(0.95)
        np.testing.assert_allclose([ours[name] for name in names], expected, rtol=1e-5)
        np.testing.assert_allclose(ours["p_over"], truth.sf(500), atol=1e-5)


def test_new_bands_follow_the_old_and_equal_the_points(tmp_path):
    model, path = tmp_path / "model.json", tmp_path / "zinc.tif"
    run("kriging", INPUT=SAMPLES, FIELD="zinc", FOLDS=2, MODEL=model)
    run("predictraster", MODEL=model, PIXEL_SIZE=200, OUTPUT=path, **ASKED)
    raster = gdal.Open(str(path))
    names = [raster.GetRasterBand(k + 1).GetDescription() for k in range(raster.RasterCount)]
    assert names == ["pred", "pred_se", "pred_q2_5", "pred_q50", "pred_q95", "p_over"]
    centre = gdal.ApplyGeoTransform(raster.GetGeoTransform(), 6.5, 9.5)
    place = make_layer([centre], {"id": [1]}, "EPSG:28992")
    at = run("predictpoints", MODEL=model, INPUT=place, OUTPUT="memory:", **ASKED).columns()
    np.testing.assert_allclose(raster.ReadAsArray()[:, 9, 6], [at[n][0] for n in names], rtol=1e-5)


def test_a_threshold_is_for_one_mixture_or_pollutant(meuse_mixtures):
    model = meuse_mixtures["MODEL"]
    score = points(model, THRESHOLD=-0.5, VARIABLE="PC2", QUANTILES="50")
    np.testing.assert_allclose(score["p_over"], stats.norm.sf(-0.5, score["pc2"], score["pc2_se"]))
    np.testing.assert_allclose(score["pc1_q50"], score["pc1"])
    lead = points(model, THRESHOLD=200, VARIABLE="lead", QUANTILES="50")
    assert ((lead["p_over"] > 0.5) == (lead["lead_q50"] > 200)).all()
    assert "zinc" not in lead
    assert "set VARIABLE" in refusal("predictpoints", MODEL=model, INPUT=CELLS, THRESHOLD=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"QUANTILES": "5;100"}, "'100'"),
        ({"QUANTILES": "0.05;0.95"}, "percentages"),
        ({"QUANTILES": "5,50,95"}, "semicolons"),
        ({"THRESHOLD": 1, "VARIABLE": "lead"}, "only 'zinc'"),
    ],
)
def test_impossible_requests_are_refused(meuse_zinc, options, message):
    assert message in refusal("predictpoints", MODEL=meuse_zinc, INPUT=CELLS, **options)


def test_rain_is_never_predicted_negative():
    case = DATA / "cases" / "negative_rain"
    outcome = run(
        "kriging",
        INPUT=case / "in.csv",
        FIELD="p0",
        CRS="EPSG:4326",
        TARGETS=case / "targets.csv",
        PREDICTIONS="memory:",
    )
    at = outcome.columns("PREDICTIONS")
    assert len(at["pred"]) == 400
    assert min(at["pred"].min(), at["pred_lo"].min()) >= 0


@pytest.mark.parametrize("family", ["exponential", "gaussian"])
def test_anisotropy_and_the_gaussian_model_are_gstats(family):
    expected = read_csv(DATA / "meuse_anisotropic.csv")
    outcome = run(
        "kriging",
        INPUT=SAMPLES,
        FIELD="zinc",
        COVARIANCE=family,
        NUGGET=20_000,
        SILL=100_000,
        RANGE=600,
        ANGLE=35,
        RATIO=0.4,
        TARGETS=CELLS,
        PREDICTIONS="memory:",
    )
    at = outcome.columns("PREDICTIONS")
    np.testing.assert_allclose(at["pred"][::100], expected[f"{family}_pred"], rtol=1e-8)
    np.testing.assert_allclose(at["pred_se"][::100] ** 2, expected[f"{family}_var"], rtol=1e-8)
