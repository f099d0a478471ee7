import numpy as np
import pytest
from datasets import BUNDLED, METALS
from osgeo import gdal
from qgis.core import QgsRasterLayer
from qgis_support import Log, attempt, bands_of, box, legend, make_layer, refusal, run

from mixatlas.core import load_model

COVARIATES = BUNDLED / "meuse_covariates.tif"
SAMPLES = BUNDLED / "meuse_samples.gpkg"


def centres_layer(path, crs):
    dataset = gdal.Open(str(path))
    left, width, _, top, _, height = dataset.GetGeoTransform()
    rows, columns = np.indices((dataset.RasterYSize, dataset.RasterXSize)).reshape(2, -1) + 0.5
    return make_layer(np.column_stack([left + columns * width, top + rows * height]), {}, crs)


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    path = tmp_path_factory.mktemp("ordinary") / "model.json"
    run("kriging", INPUT=SAMPLES, FIELD="zinc", TRANSFORM="log", FOLDS=2, MODEL=path)
    return path


@pytest.mark.parametrize("grid", [{}, {"CRS": "EPSG:4326", "PIXEL_SIZE": 0.0005}])
def test_the_raster_equals_predictpoints_at_the_cell_centres(meuse_mixtures, tmp_path, grid):
    inputs = {"MODEL": meuse_mixtures["MODEL"], "COVARIATE_RASTERS": COVARIATES}
    run("predictraster", **inputs, **grid, OUTPUT=tmp_path / "out.tif")
    bands = bands_of(tmp_path / "out.tif")
    assert list(bands) == ["pc1", "pc2", "pc1_se", "pc2_se"]
    centres = centres_layer(tmp_path / "out.tif", grid.get("CRS", "EPSG:28992"))
    points = run("predictpoints", **inputs, INPUT=centres, OUTPUT="memory:").columns()
    for name, band in bands.items():
        np.testing.assert_allclose(band.ravel(), points[name], atol=1e-5)
    if not grid:
        by_fields = meuse_mixtures.columns("PREDICTIONS")["pc1"]
        np.testing.assert_allclose(bands["pc1"][~np.isnan(bands["pc1"])], by_fields, atol=1e-5)


def test_the_file_is_tiled_compressed_and_styled(meuse_mixtures, tmp_path):
    path = tmp_path / "out.tif"
    run(
        "predictraster",
        MODEL=meuse_mixtures["MODEL"],
        COVARIATE_RASTERS=COVARIATES,
        POLLUTANTS=True,
        OUTPUT=path,
    )
    info = gdal.Info(str(path), format="json")
    assert info["metadata"]["IMAGE_STRUCTURE"]["COMPRESSION"] == "DEFLATE"
    assert info["bands"][0]["block"] == [256, 256]
    assert [band["description"] for band in info["bands"]][:6] == ["pc1", "pc2", *METALS]
    layer = QgsRasterLayer(str(path))
    stops = layer.renderer().shader().rasterShaderFunction().colorRampItemList()
    assert layer.renderer().classificationMin() < stops[0].value == -stops[5].value < 0


def test_rasters_are_sampled_at_monitors_as_qgis_samples_them(tmp_path):
    warped = str(tmp_path / "warped.tif")
    gdal.Warp(warped, str(COVARIATES), dstSRS="EPSG:3035", xRes=25, yRes=30)
    sampled = run(
        "native:rastersampling",
        INPUT=SAMPLES,
        RASTERCOPY=warped,
        COLUMN_PREFIX="b",
        OUTPUT="memory:",
    )
    common = {"FIELD": "zinc", "TRANSFORM": "log", "FOLDS": 2}
    by_fields = run(
        "kriging", INPUT=sampled.layer(), COVARIATES="b1;b2;b3", CATEGORICAL="b2;b3", **common
    )
    by_raster = run(
        "kriging",
        INPUT=SAMPLES,
        COVARIATE_RASTERS=warped,
        CATEGORICAL="soil",
        CATEGORICAL_RASTERS="ffreq",
        **common,
    )
    assert by_raster["LOGLIK"] == pytest.approx(by_fields["LOGLIK"])


def test_adjoining_runs_mosaic_and_threads_change_nothing(ordinary, tmp_path, monkeypatch):
    def predict(name, left, right):
        extent = f"{left},{right},330000,333000"
        run("predictraster", MODEL=ordinary, EXTENT=extent, PIXEL_SIZE=4, OUTPUT=tmp_path / name)
        return bands_of(tmp_path / name)["pred"]

    whole = predict("whole.tif", 178_501, 181_002)
    parts = np.hstack(
        [predict("west.tif", 178_501, 179_776), predict("east.tif", 179_776, 181_002)]
    )
    np.testing.assert_allclose(parts, whole, rtol=1e-5)
    monkeypatch.setattr("mixatlas.algorithms.compat.allowed_threads", lambda _: 1)
    np.testing.assert_array_equal(predict("alone.tif", 178_501, 181_002), whole)


def test_the_overlay_covers_the_unreliable_cells_within_the_mask(ordinary, tmp_path):
    mask = make_layer([box(178_000, 330_000, 181_000, 332_000)], {}, "EPSG:28992", "Polygon")
    path = tmp_path / "out.tif"
    extent = "177000,182000,329000,334000"
    outcome = run(
        "predictraster",
        MODEL=ordinary,
        MASK=mask,
        EXTENT=extent,
        PIXEL_SIZE=100,
        OUTPUT=path,
        UNRELIABLE="memory:",
    )
    inside = ~np.isnan(bands_of(path)["pred"].ravel())
    points = run(
        "predictpoints", MODEL=ordinary, INPUT=centres_layer(path, "EPSG:28992"), OUTPUT="memory:"
    )
    doubtful = (points.columns()["reliable"] == 0) & inside
    overlay = outcome.layer("UNRELIABLE")
    assert inside.sum() == 600 > doubtful.sum() > 0
    assert sum(f.geometry().area() for f in overlay.getFeatures()) == doubtful.sum() * 100**2
    assert legend(overlay) == ["Hatched: not reliable (see the reason field)"]


def test_without_a_grid_the_raster_covers_the_monitors(ordinary, tmp_path):
    layer = run("predictraster", MODEL=ordinary, OUTPUT=tmp_path / "out.tif").layer()
    assert (layer.crs().authid(), layer.rasterUnitsPerPixelX()) == ("EPSG:28992", 5)
    assert layer.extent().xMinimum() < 178_605
    assert layer.extent().yMaximum() > 333_611


def test_trees_give_probabilities_and_classes(tmp_path):
    run(
        "trainmodel",
        INPUT=SAMPLES,
        TARGET="lime",
        FEATURES="dist;soil",
        CATEGORICAL="soil",
        MODEL=tmp_path / "m.json",
    )
    run(
        "predictraster",
        MODEL=tmp_path / "m.json",
        COVARIATE_RASTERS=COVARIATES,
        OUTPUT=tmp_path / "out.tif",
    )
    bands = bands_of(tmp_path / "out.tif")
    known = ~np.isnan(bands["pred"])
    assert (list(bands), known.sum()) == (["pred", "pred_class", "dissimilarity"], 3103)
    threshold = load_model(tmp_path / "m.json").threshold
    np.testing.assert_array_equal(bands["pred_class"][known], bands["pred"][known] > threshold)


def test_cancelling_leaves_only_the_earlier_file(ordinary, tmp_path):
    (tmp_path / "out.tif").write_text("earlier")
    outputs = {"OUTPUT": tmp_path / "out.tif", "UNRELIABLE": tmp_path / "hatch.gpkg"}
    assert not attempt(
        "predictraster", Log(cancel_at=1), MODEL=ordinary, PIXEL_SIZE=1, **outputs
    ).succeeded
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_bad_grids_and_missing_rasters_are_refused(ordinary, meuse_mixtures, tmp_path):
    output = tmp_path / "out.tif"
    assert "PIXEL_SIZE of at least 0.2" in refusal(
        "predictraster", MODEL=ordinary, PIXEL_SIZE=0.01, OUTPUT=output
    )
    assert "such as degrees" in refusal(
        "predictraster", MODEL=ordinary, PIXEL_SIZE=100, CRS="EPSG:4326", OUTPUT=output
    )
    assert "'dist', 'soil', 'ffreq'" in refusal(
        "predictraster", MODEL=meuse_mixtures["MODEL"], OUTPUT=output
    )
    assert not list(tmp_path.iterdir())


def test_a_raster_that_lies_elsewhere_is_refused_even_for_trees(tmp_path):
    run("trainmodel", INPUT=SAMPLES, TARGET="zinc", FEATURES="dist;soil", MODEL=tmp_path / "m.json")
    rasters = [str(tmp_path / "soil.tif"), str(tmp_path / "dist.tif")]
    gdal.Translate(rasters[0], str(COVARIATES), bandList=[2])
    gdal.Translate(rasters[1], str(COVARIATES), bandList=[1], outputSRS="EPSG:32631")
    message = refusal(
        "predictraster",
        MODEL=tmp_path / "m.json",
        COVARIATE_RASTERS=rasters,
        OUTPUT=tmp_path / "o.tif",
    )
    assert "'soil' does not overlap" in message


def test_an_extent_of_whole_cells_beside_any_other_leaves_no_gap(ordinary, tmp_path):
    west, east = (
        run(
            "predictraster",
            MODEL=ordinary,
            EXTENT=f"{left},{right},330000,331000",
            PIXEL_SIZE=100,
            OUTPUT=tmp_path / f"{left}.tif",
        )
        .layer()
        .extent()
        for left, right in [(178_500, 179_530), (179_530, 180_530)]
    )
    assert (east.xMinimum(), east.xMaximum()) == (179_530, 180_530)
    assert west.xMaximum() >= east.xMinimum()


def test_an_extent_outside_the_covariates_is_refused_but_a_tile_of_sea_is_not(meuse_zinc, tmp_path):
    inputs = {"MODEL": meuse_zinc, "COVARIATE_RASTERS": COVARIATES, "OUTPUT": tmp_path / "o.tif"}
    message = refusal("predictraster", **inputs, EXTENT="190000,191000,330000,331000")
    assert "EXTENT lies outside raster 'meuse_covariates'" in message
    assert not list(tmp_path.iterdir())
    run("predictraster", **inputs, EXTENT="178500,178900,333000,333400")
    assert np.isnan(bands_of(tmp_path / "o.tif")["pred"]).all()


def test_a_crs_that_geotiff_cannot_hold_comes_along_and_goes_again(ordinary, tmp_path):
    path = tmp_path / "out.tif"
    run("predictraster", MODEL=ordinary, CRS="ESRI:54035", PIXEL_SIZE=200, OUTPUT=path)
    assert "+proj=eqearth" in gdal.Open(str(path)).GetSpatialRef().ExportToProj4()
    run("predictraster", MODEL=ordinary, PIXEL_SIZE=200, OUTPUT=path)
    assert QgsRasterLayer(str(path)).crs().authid() == "EPSG:28992"
    assert not list(tmp_path.glob(".*"))


def test_the_provider_names_its_raster_format_as_qgis_4_asks(provider):
    assert ("GTiff", "tif") in provider.supportedOutputRasterLayerFormatAndExtensions()
