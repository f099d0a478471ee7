"""One run from samples to a page, and what pages and styles show."""

import datetime
import re

import numpy as np
import pytest
from datasets import BUNDLED, DATA
from osgeo import gdal
from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsGeometry,
    QgsMarkerSymbol,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsRendererCategory,
    QgsVectorLayer,
)
from qgis_support import Log, attempt, bands_of, box, legend, make_layer, refusal, run, snapshot

from mixatlas.algorithms.steps.grids.sampled_area import area_around
from mixatlas.algorithms.steps.pages import page
from mixatlas.algorithms.styles.classes import classes_for
from mixatlas.core.models.protocol import Output

SAMPLES, BLOCKS = BUNDLED / "meuse_samples.gpkg", BUNDLED / "meuse_blocks.gpkg"
ZINC = {"INPUT": SAMPLES, "FIELD": "zinc", "FOLDS": 3, "UNITS": "mg/kg"}
FILES = {"OUTPUT": "tif", "UNRELIABLE": "gpkg", "CONTOURS": "gpkg", "MODEL": "json"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("map")
    files = {name: folder / f"{name}.{suffix}" for name, suffix in FILES.items()}
    return run("makemap", **ZINC, THRESHOLD=500, PIXEL_SIZE=20, **files).results


@pytest.fixture
def printed(monkeypatch):
    """Gather the words of the next page, its legend's entries, and its layers' order."""
    seen = {}

    def export(layout, path):
        path.write_bytes(b"page")
        seen.update({i.id(): i.currentText() for i in layout.items() if hasattr(i, "currentText")})
        (model,) = [item.model() for item in layout.items() if hasattr(item, "legendSettings")]
        nodes = [
            n for layer in model.rootGroup().findLayers() for n in model.layerLegendNodes(layer)
        ]
        seen["legend"] = [" ".join(str(node.data(0)).split()) for node in nodes]
        frame = layout.referenceMap()
        seen["layers"] = [layer.name() for layer in frame.layers()]
        paper = layout.pageCollection().page(0).rect()
        seen["share"] = (
            frame.rect().width() * frame.rect().height() / paper.width() / paper.height()
        )

    monkeypatch.setattr(page, "export", export)
    monkeypatch.setattr("mixatlas.algorithms.tools.make_map.page.export", export)
    return seen


def test_it_gives_what_its_steps_give(made, tmp_path):
    fit = run("kriging", **ZINC, MODEL=tmp_path / "m.json")
    assert made["CV_R2"] == fit["CV_R2"]
    extent = QgsRasterLayer(made["OUTPUT"]).extent()
    grid = {"EXTENT": extent, "PIXEL_SIZE": 20, "THRESHOLD": 500}
    whole = run("predictraster", MODEL=fit["MODEL"], **grid, OUTPUT=tmp_path / "r.tif")
    ours, theirs = bands_of(made["OUTPUT"]), bands_of(whole["OUTPUT"])
    mapped = ~np.isnan(ours["pred"])
    assert list(ours) == ["pred", "pred_se", "p_over"]
    for name in ours:
        np.testing.assert_allclose(ours[name][mapped], theirs[name][mapped], rtol=1e-4, atol=1e-5)
    assert 0.3 < mapped.mean() < 0.55  # The flood plain runs slantwise through its box.
    raster = QgsRasterLayer(made["OUTPUT"])
    for sample in QgsVectorLayer(str(SAMPLES)).getFeatures():
        assert raster.dataProvider().sample(sample.geometry().asPoint(), 1)[1]


def test_contours_lie_at_their_level_and_at_the_legends_breaks(made):
    raster, contours = QgsRasterLayer(made["OUTPUT"]), QgsVectorLayer(made["CONTOURS"])
    items = raster.renderer().shader().rasterShaderFunction().colorRampItemList()
    assert {line["level"] for line in contours.getFeatures()} == {i.value for i in items[:-1]}
    misses = [
        raster.dataProvider().sample(QgsPointXY(vertex), 1)[0] / line["level"] - 1
        for line in contours.getFeatures()
        for vertex in line.geometry().vertices()
    ]
    assert np.nanmedian(np.abs(misses)) < 0.03
    assert contours.labelsEnabled()
    assert legend(contours) == ["Limit: 500 mg/kg", "Contour"]


def test_the_page_needs_no_other_output(printed, tmp_path):
    words = {"CREDIT": "By [% 1 + 1 %]", "THRESHOLD": 500}
    run("makemap", **ZINC, **words, MASK=BLOCKS, PIXEL_SIZE=20, PAGE=tmp_path / "p.pdf")
    assert list(snapshot(tmp_path)) == ["p.pdf"]
    assert printed["title"] == "Predicted zinc (mg/kg)"
    assert printed["subtitle"] == "Interpolated by kriging from 155 sampled sites, in cells of 20 m"
    assert re.search(f"1 \\+ 1.*EPSG:28992.*{datetime.date.today().year}", printed["credit"])
    assert {"300 to 500 (limit)", "155 sampled sites", "Boundary"} <= set(printed["legend"])
    assert printed["share"] > 0.55


def test_rasters_are_mapped_only_over_the_samples(tmp_path):
    wide = {"outputBounds": (170_000, 320_000, 190_000, 340_000), "dstNodata": -1}
    source = gdal.Translate("", str(BUNDLED / "meuse_covariates.tif"), format="MEM", bandList=[1])
    gdal.Warp(path := str(tmp_path / "dist.tif"), source, **wide)
    found = run("makemap", **ZINC, COVARIATE_RASTERS=path, OUTPUT=tmp_path / "o.tif")
    assert QgsRasterLayer(found["OUTPUT"]).extent().width() < 3500


def test_a_boundary_far_from_the_samples_is_not_recommended(tmp_path):
    far = make_layer([box(279e3, 330e3, 280e3, 331e3)], {}, "EPSG:28992", "Polygon")
    log = run("makemap", **ZINC, MASK=far, PIXEL_SIZE=50, COVARIATES="dist").log
    assert "Most of this map is not reliable" in log
    assert "has no COVARIATES" in log


def slope(scale=1.0, left=0.0, crs="EPSG:32631", span=1000):
    """Return samples whose values rise evenly from 1 to 2 times the ``scale``, west to east."""
    rng = np.random.default_rng(0)
    shares = np.indices((9, 9)).reshape(2, -1).T / 8
    values = scale * (1 + shares[:, 0] + rng.normal(0, 0.02, 81))
    xy = shares * span + [left, 10]
    xy[:, 0] -= 360 * (xy[:, 0] > 180) * (crs == "EPSG:4326")
    return {"INPUT": make_layer(list(xy), {"v": values}, crs), "FIELD": "v", "FOLDS": 2}


@pytest.mark.parametrize("scale", [1e-9, 1, 1e10])
def test_the_limit_has_its_line_and_its_share_at_any_scale(scale):
    found = run("makemap", **slope(scale), THRESHOLD=1.7 * scale, PIXEL_SIZE=20, CONTOURS="memory:")
    (line,) = (f for f in found.layer("CONTOURS").getFeatures() if f["level"] == 1.7 * scale)
    assert line.geometry().centroid().asPoint().x() == pytest.approx(700, abs=20)
    share = re.search(r"27 of those values, and an estimated (\d+)% of the mapped", found.log)
    assert int(share[1]) == pytest.approx(33, abs=3)


def test_samples_across_the_date_line_are_mapped_in_one_piece(tmp_path):
    found = run(
        "makemap", **slope(1, 177, "EPSG:4326", 6), PIXEL_SIZE=1e4, OUTPUT=tmp_path / "o.tif"
    )
    raster = QgsRasterLayer(found["OUTPUT"])
    assert not raster.crs().isGeographic()
    assert raster.extent().width() == pytest.approx(780_000, rel=0.1)


def test_a_page_does_not_hide_that_its_score_leaves_out_a_hot_spot(printed, tmp_path):
    rng = np.random.default_rng(0)
    xy = rng.random((60, 2)) * 400
    values = np.append(9000, 22 + xy[1:, 0] / 25 + rng.normal(0, 1, 59))
    samples = make_layer(list(xy), {"v": values})
    run("makemap", INPUT=samples, FIELD="v", PIXEL_SIZE=4, PAGE=tmp_path / "p.pdf")
    assert "leaves aside the hot spots" in printed["verdict"]


def test_classes_have_no_limit():
    classes = {**ZINC, "FIELD": "soil", "KIND": "classes"}
    assert "holds classes" in refusal("makemap", **classes, THRESHOLD=2)


def test_one_period_of_several_is_mapped(tmp_path):
    rng = np.random.default_rng(0)
    xy = np.tile(rng.random((40, 2)) * 1000, (2, 1))
    years = np.repeat([2019, 2020], 40)
    values = xy[:, 0] / 100 + 50 * (years - 2019) + rng.normal(0, 0.3, 80)
    given = {"INPUT": make_layer(list(xy), {"v": values, "year": years}), "FIELD": "v"}
    assert "set TIME" in refusal("makemap", **given, TIME_FIELD="year")
    timed = {"TIME_FIELD": "year", "TIME": "2020", "PIXEL_SIZE": 50, "FOLDS": 2}
    found = run("makemap", **given, **timed, OUTPUT=tmp_path / "o.tif")
    assert np.nanmean(bands_of(found["OUTPUT"])["pred"]) == pytest.approx(55, abs=1)


def test_a_wrong_page_or_cancelling_leaves_nothing(tmp_path):
    files = {"OUTPUT": tmp_path / "o.tif", "PIXEL_SIZE": 40}
    assert ".pdf, .png or .svg" in refusal("makemap", **ZINC, **files, PAGE=tmp_path / "p.doc")
    assert not attempt("makemap", Log(70), **ZINC, **files, PAGE=tmp_path / "p.pdf").succeeded
    assert not snapshot(tmp_path)


@pytest.mark.parametrize("shape", ["line", "two surveys", "many"])
def test_the_samples_area_holds_every_sample(shape):
    rng = np.random.default_rng(0)
    sites = {
        "line": np.arange(12.0)[:, None] * [3, 4],
        "two surveys": rng.random((80, 2)) + np.repeat([[0, 0], [9, 9]], 40, axis=0),
        "many": rng.standard_t(4, (5000, 2)),
    }[shape]
    area = area_around(sites)
    assert all(
        area.contains(QgsGeometry.fromPointXY(QgsPointXY(*xy))) for xy in sites[:800].tolist()
    )
    assert area.area() < 0.6 * np.ptp(sites, axis=0).prod()


@pytest.mark.parametrize("seed", range(30))
def test_breaks_are_round_and_hold_the_threshold(seed):
    rng = np.random.default_rng(seed)
    scale = 10 ** rng.uniform(-6, 6)
    values = (
        scale * [rng.lognormal(0, 1.2, 500), rng.normal(20, 1, 500), rng.normal(size=500)][seed % 3]
    )
    threshold = float(np.quantile(values, rng.random()))
    for limit in (None, threshold):
        classes = classes_for(Output("pred", "", "value", threshold=limit), values)
        assert 3 <= len(classes.breaks) <= 9
        assert sorted(set(classes.breaks)) == list(classes.breaks)
        assert len(set(classes.colours)) == len(classes.breaks) + 1
        assert all(float(f"{end:.4g}") == end for end in classes.breaks if end != limit)
    assert threshold in classes.breaks


@pytest.mark.parametrize("values", [[], [3.0] * 9, [0.0] * 99 + [5.0], [np.nan, 1e-300]])
def test_values_without_a_spread_get_a_style(values):
    for role in ("value", "score", "error"):
        classes = classes_for(Output("pred", "", role), np.array(values))
        assert len(classes.labels) == len(classes.colours) == len(classes.breaks) + 1


def test_a_boundary_is_printed_as_an_outline_over_the_map(made, printed, tmp_path):
    site = make_layer([box(178e3, 329e3, 182e3, 334e3)], {}, "EPSG:28992", "Polygon", "Site")
    QgsProject.instance().addMapLayer(site)
    run("printmap", LAYERS=[made["OUTPUT"], site.id()], SUBTITLE="Mine", OUTPUT=tmp_path / "p.png")
    assert site.renderer().type() == "singleSymbol"
    QgsProject.instance().removeMapLayer(site)
    assert printed["layers"].index("Site") < printed["layers"].index("OUTPUT")
    assert (printed["subtitle"], printed["legend"][-1]) == ("Mine", "Site")


def test_any_style_of_a_file_can_be_printed(made, printed, tmp_path):
    page = {"OUTPUT": tmp_path / "p.png"}
    run("printmap", LAYERS=[made["OUTPUT"]], STYLE="p_over", **page)
    assert printed["title"] == "Chance that zinc is over 500 mg/kg"
    assert "'pred_se'" in refusal("printmap", LAYERS=[made["OUTPUT"]], STYLE="error", **page)
    people = {"PLACES": BUNDLED / "meuse_cells.gpkg", "WEIGHT_FIELD": "soil"}
    means = run(
        "areameans", MODEL=made["MODEL"], INPUT=BLOCKS, **people, OUTPUT=tmp_path / "a.gpkg"
    )
    run("printmap", LAYERS=[means["OUTPUT"]], STYLE="pred_se", **page)
    assert printed["title"] == "Standard error (mg/kg)"
    assert printed["subtitle"].startswith("Mean in each area, weighted by 'soil'.")


@pytest.mark.parametrize("tool", ["kriging", "trainmodel"])
def test_classes_keep_the_colours_of_their_samples(tool, tmp_path):
    samples = QgsVectorLayer(
        (DATA / "jura_pred.csv").as_uri() + "?xField=Xloc&yField=Yloc&crs=EPSG:21781",
        "jura",
        "delimitedtext",
    )
    colours = {"Argovian": "#123456", "Sequanian": "#abcdef"}
    categories = [
        QgsRendererCategory(name, QgsMarkerSymbol.createSimple({"color": colour}), name)
        for name, colour in colours.items()
    ]
    samples.setRenderer(QgsCategorizedSymbolRenderer("Rock", categories))
    fields = {"FIELD": "Rock"} if tool == "kriging" else {"TARGET": "Rock", "FEATURES": "Co;Ni"}
    run(tool, INPUT=samples, **fields, FOLDS=2, MODEL=tmp_path / "m.json")
    found = run("predictpoints", MODEL=tmp_path / "m.json", INPUT=samples, OUTPUT="memory:").layer()
    rules = [rule for rule in found.renderer().rootRule().descendants() if rule.label() in colours]
    assert {rule.label(): rule.symbol().color().name() for rule in rules} == colours
