"""Regions, surfaces, directions and contributions from samples alone, against planted effects."""

import numpy as np
import pytest
from datasets import BUNDLED
from osgeo import gdal
from qgis.core import QgsDistanceArea, QgsGeometry, QgsPointXY, QgsProject
from qgis_support import legend, make_layer, refusal, run

RNG = np.random.default_rng(0)
XY, Z = RNG.random((1500, 2)) * 10_000, RNG.normal(size=(4, 1500))
FIELDS = dict(zip("abcd", Z))
NOISE = RNG.normal(size=1500) / 2


def beyond(xy):
    return (xy - 5000) @ [0.8, 0.6]


def importance(columns, xy=XY, crs="EPSG:32631", **parameters):
    layer = make_layer(list(xy), columns, crs)
    return run("regionalimportance", INPUT=layer, OUTPUT="memory:", **parameters)


def shapes(outcome, name="OUTPUT"):
    return [feature.geometry() for feature in outcome.layer(name).getFeatures()]


def assert_each_holds_its_samples(outcome, xy):
    points = [QgsGeometry.fromPointXY(QgsPointXY(*point)) for point in xy]
    counts = [sum(shape.contains(point) for point in points) for shape in shapes(outcome)]
    np.testing.assert_allclose(counts, outcome.columns()["n"], atol=1)
    assert sum(counts) == len(xy)


def test_two_drivers_that_meet_along_a_slant_are_found_from_the_points_alone(tmp_path):
    y = np.where(beyond(XY) < 0, Z[0], -Z[1]) + NOISE
    outcome = importance(
        {**FIELDS, "y": y},
        TARGET="y",
        FEATURES="a;b;c;d",
        SURFACE=tmp_path / "surface.tif",
        SURFACE_MAP="memory:",
        REPORT=tmp_path / "report.html",
    )
    found = outcome.columns()
    assert_each_holds_its_samples(outcome, XY)
    assert 100 <= found["n"].min() <= found["n"].max() < 1.1 * found["n"].min()
    assert max(shape.length() ** 2 / shape.area() for shape in shapes(outcome)) < 25
    sides = beyond(np.array([tuple(shape.centroid().asPoint()) for shape in shapes(outcome)]))
    for side, driver, way in ((sides < -1500, "a", "raises"), (sides > 1500, "b", "lowers")):
        assert set(zip(found["dominant"][side], found["direction"][side])) == {(driver, way)}
    raster = gdal.Open(str(tmp_path / "surface.tif"))
    assert [raster.GetRasterBand(k + 1).GetDescription() for k in range(4)] == list("abcd")
    bands, (left, step, _, top, _, _) = raster.ReadAsArray(), raster.GetGeoTransform()
    rows, columns = np.nonzero(bands[0] > -1e30)
    distances = beyond(np.column_stack([left + columns * step, top - rows * step]))
    wrong = bands[:, rows, columns].argmax(axis=0) != (distances > 0)
    assert len(rows) * step**2 > 0.8e8
    assert np.abs(distances[wrong]).max() < 10_000 * np.sqrt(120 / 1500)
    assert {"a", "b"} <= set(legend(outcome.layer("SURFACE_MAP")))
    assert "<h2>Which way</h2>" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("signal", [0, 1])
def test_where_nothing_varies_little_claims_a_difference(signal):
    columns = {**FIELDS, "y": signal * (Z[0] + Z[1]) + NOISE}
    outcome = importance(columns, TARGET="y", FORMULA="a + b", SURFACE_MAP="memory:")
    found, areas = (
        outcome.columns("SURFACE_MAP"),
        np.array([s.area() for s in shapes(outcome, "SURFACE_MAP")]),
    )
    claims = (found["reliable"] == 1) & ((found["clear"] == 1) | found["stands_out"].astype(bool))
    assert areas[claims].sum() < 0.1 * areas.sum()
    assert found["reliable"].max() == signal


def test_what_matters_more_in_a_region_is_mapped_where_one_feature_leads_everywhere():
    columns = {**FIELDS, "b": Z[1] * np.where(XY[:, 1] > 7500, 1.6, 0.3)}
    outcome = importance(columns, FORMULA="3 * a + b + c / 2", STANDS_OUT="memory:")
    found = outcome.columns()
    north = np.array([shape.centroid().asPoint().y() for shape in shapes(outcome)])
    assert set(found["dominant"]) == {"a"}
    assert set(found["stands_out"][north > 8000]) == {"b"}
    assert set(found["stands_out"][north < 5500]) == {None}
    assert "a predictor stands out" in outcome.log
    assert "More than elsewhere: b" in legend(outcome.layer("STANDS_OUT"))


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [0, 0.7, 0.9])
def test_planted_curves_are_recovered(correlation):
    a, b, c, d = correlation**0.5 * RNG.normal(size=1500) + (1 - correlation) ** 0.5 * Z
    y = 2 * a - 1.5 * b + 3 * np.exp(-(c**2)) + NOISE / 2
    columns = {"a": np.exp(a), "b": b, "c": c, "d": d, "kind": np.where(Z[3] > 0, "x", "y"), "y": y}
    outcome = importance(columns, TARGET="y", FEATURES="a;b;c;d;kind", IMPORTANCE="memory:")
    found = outcome.columns("IMPORTANCE")
    for name, way in (("a", "raises"), ("b", "lowers"), ("c", "mixed"), ("kind", None)):
        assert set(found["direction"][found["feature"] == name]) == {way}


def test_each_made_region_has_both_classes_where_one_is_rare_in_part_of_the_map():
    slide = 1 * (RNG.random(1500) < np.where(XY[:, 0] < 5000, 0.01, 1 / (1 + np.exp(-2 * Z[0]))))
    found = importance({**FIELDS, "slide": slide}, TARGET="slide", FORMULA="a").columns()
    assert len(found["n"]) > 4
    assert np.isfinite(found["score"]).all()


@pytest.mark.parametrize(
    ("crs", "xy"),
    [
        ("EPSG:32631", XY + 400_000),
        ("EPSG:2263", XY * 3.28 + [1e6, 2e5]),
        ("EPSG:4326", XY / 1e5 + [179.95, 60]),
    ],
)
def test_hexagons_are_in_metres_and_made_regions_follow_the_samples_in_any_crs(crs, xy):
    outcome = importance(FIELDS, xy, crs, FORMULA="a", REGION_SIZE=4000)
    ruler = QgsDistanceArea()
    ruler.setSourceCrs(outcome.layer().crs(), QgsProject.instance().transformContext())
    ruler.setEllipsoid("EPSG:7030")
    for shape in shapes(outcome):
        assert ruler.measurePerimeter(shape) == pytest.approx(4000 * 12**0.5, rel=0.01)
    assert_each_holds_its_samples(outcome, xy)
    assert_each_holds_its_samples(importance(FIELDS, xy, crs, FORMULA="a"), xy)


def test_regions_are_asked_for_in_one_way():
    layer = make_layer(list(XY), FIELDS)
    common = {"INPUT": layer, "FORMULA": "a", "OUTPUT": "memory:"}
    assert "only one of" in refusal(
        "regionalimportance", **common, REGION_SIZE=9, DISSOLVE_FIELD="a"
    )
    assert "above 0" in refusal("regionalimportance", **common, REGION_SIZE=0)


def test_a_model_trained_on_rasters_is_explained_at_points(tmp_path):
    samples, model = BUNDLED / "meuse_samples.gpkg", tmp_path / "model.json"
    common = {"INPUT": samples, "COVARIATE_RASTERS": str(BUNDLED / "meuse_covariates.tif")}
    run("trainmodel", **common, TARGET="zinc", CATEGORICAL_RASTERS="soil;ffreq", MODEL=model)
    outcome = run(
        "explainpoints", **common, MODEL=model, GROUPS="land=soil,ffreq", OUTPUT="memory:"
    )
    found = outcome.columns()
    expected = run("predictpoints", **common, MODEL=model, OUTPUT="memory:").columns()["pred"]
    np.testing.assert_allclose(
        found["base"] + found["c_dist"] + found["c_land"], expected, atol=1e-9
    )
    assert np.corrcoef(found["c_dist"], found["dist"])[0, 1] < -0.6
    assert {"dist pushes the prediction up", "dist pushes it down"} <= set(legend(outcome.layer()))
    assert "nothing to predict from" in refusal("trainmodel", INPUT=samples, TARGET="zinc")
    assert "named like the TARGET" in refusal("trainmodel", **common, TARGET="dist")


def test_the_surface_widens_its_windows_for_a_rare_class_and_passes_over_strays():
    slide = 1 * (RNG.random(1500) < 1 / (1 + np.exp(4.5 - 2.5 * Z[0])))
    xy = np.vstack([XY[3:], [[3e5, 0], [0, 2e5], [0, 2e5]]])
    outcome = importance({**FIELDS, "y": slide}, xy, TARGET="y", FORMULA="a", SURFACE_MAP="memory:")
    areas = np.array([shape.area() for shape in shapes(outcome, "SURFACE_MAP")])
    assert areas @ outcome.columns("SURFACE_MAP")["reliable"] > 0.9e8
    assert outcome.layer("SURFACE_MAP").extent().width() < 12_000
    assert "without 3 samples far from all others" in outcome.log


def test_samples_all_round_the_globe_lie_in_one_region_each():
    xy = (XY / 5000 - 1) * [179, 80]
    assert_each_holds_its_samples(importance(FIELDS, xy, "EPSG:4326", FORMULA="a"), xy)


def test_a_rare_flag_has_a_direction():
    columns = {**FIELDS, "a": 1 * (np.arange(1500) % 150 == 0)}
    found = importance(columns, FORMULA="20 * a + b / 3").columns()
    assert set(found["direction"][found["dominant"] == "a"]) == {"raises"}
