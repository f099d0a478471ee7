"""Styles, names, the end of a report, and the printed page."""

import base64
import csv
import html
import io
import re
import shlex
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from datasets import BUNDLED
from osgeo import gdal
from qgis.core import (
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QImage
from qgis_support import box, legend, loaded, make_layer, refusal, run

from mixatlas.algorithms.framework import hooks
from mixatlas.algorithms.styles import palette

SAMPLES, CELLS, RASTER = (
    BUNDLED / f"meuse_{n}" for n in ("samples.gpkg", "cells.gpkg", "covariates.tif")
)
FIT = {"FIELDS": "cadmium;copper;lead;zinc", "COVARIATES": "dist", "COMPONENTS": 2, "FOLDS": 3}


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    files = {"MODEL": "model.json", "REPORT": "report.html", "LOADINGS": "loadings.gpkg"}
    files = {key: folder / name for key, name in files.items()}
    return run(
        "fitmixtures", INPUT=SAMPLES, **FIT, NAMES="River <silt>;=Cd [% 1 %]", SEED=3, **files
    )


def read(path):
    with open(path, encoding="utf-8") as file:
        return file.read()


def command_in(report):
    return html.unescape(re.findall("<pre>(.*?)</pre>", read(report), re.DOTALL)[-1])


def again(report):
    _, _, name, _, *pairs = shlex.split(command_in(report))
    return run(name, **dict(pair.split("=", 1) for pair in pairs))


def test_each_variable_and_its_error_have_a_short_style_of_their_own(named, tmp_path):
    path = tmp_path / "out.gpkg"
    for _ in range(2):
        outcome = run(
            "predictpoints", MODEL=named["MODEL"], INPUT=CELLS, POLLUTANTS=True, OUTPUT=loaded(path)
        )
    layer = outcome.layer()
    manager, names = layer.styleManager(), layer.styleManager().styles()
    assert len(names) == 12
    assert manager.currentStyle() == legend(QgsVectorLayer(str(path)))[0] == "River <silt> (pc1)"
    for name in (
        "Predicted zinc",
        "Standard error of zinc",
        "Standard error of River <silt> (pc1)",
    ):
        manager.setCurrentStyle(name)
        assert (legend(layer)[0], legend(layer)[-1][:6]) == (name, "Hollow")
        assert len(legend(layer)) <= 20
    with closing(sqlite3.connect(path)) as database:
        assert sorted(
            n for (n,) in database.execute("SELECT styleName FROM layer_styles")
        ) == sorted(names)


def test_legends_stay_short_with_many_features_and_classes(tmp_path):
    rng = np.random.default_rng(0)
    xy, fields = rng.random((3000, 2)) * 1000, {f"f{j}": rng.normal(size=3000) for j in range(25)}
    square = (xy // 200 @ [5, 1]).astype(int)
    columns = {name: column * (square == j) for j, (name, column) in enumerate(fields.items())}
    layer, sinks = (
        make_layer(list(xy), columns),
        ("OUTPUT", "STANDS_OUT", "IMPORTANCE", "SURFACE_MAP"),
    )
    outcome = run(
        "regionalimportance",
        INPUT=layer,
        FORMULA="+".join(fields),
        MIN_SAMPLES=20,
        **dict.fromkeys(sinks, "memory:"),
    )
    assert len(set(outcome.columns()["dominant"])) > 10
    assert max(len(legend(outcome.layer(name))) for name in sinks) <= 20


def test_a_rasters_legend_has_open_ends_and_reaches_a_hot_spot(tmp_path):
    rng = np.random.default_rng(0)
    xy = np.vstack([rng.random((150, 2)) * 1000, 500 + rng.normal(size=(12, 2)) * 12])
    values = 20 + xy[:, 0] / 20 + 1500 * np.exp(-((xy - 500) ** 2).sum(axis=1) / 600)
    run(
        "kriging",
        INPUT=make_layer(list(xy), {"v": values}),
        FIELD="v",
        FOLDS=2,
        MODEL=tmp_path / "m.json",
    )
    run("predictraster", MODEL=tmp_path / "m.json", PIXEL_SIZE=5, OUTPUT=tmp_path / "v.tif")
    layer = QgsRasterLayer(str(tmp_path / "v.tif"))
    items = layer.renderer().shader().rasterShaderFunction().colorRampItemList()
    assert (items[0].label[:5], items[-1].label[:4]) == ("up to", "over")
    assert items[-1].color.name() == palette.HOT
    assert items[-2].value < 150
    assert len({item.color.name() for item in items}) == len(items)


def test_names_reach_reports_and_health_results_and_leave_the_fields_alone(named):
    assert "River &lt;silt&gt; (pc1) is predicted" in read(named["REPORT"])
    cohort = {"INPUT": SAMPLES, "ENDPOINT": "elev", "BOOTSTRAP": 0, "OUTPUT": "memory:"}
    found = run("healtheffects", MODEL=named["MODEL"], **cohort).columns()
    assert (found["term"][1], found["label"][1]) == ("pc1", "River <silt> (pc1)")
    loadings = named.columns("LOADINGS")
    assert ((loadings["pc1_lo"] <= loadings["pc1"]) & (loadings["pc1"] <= loadings["pc1_hi"])).all()
    for names in ("a;b;c", "a;A"):
        assert "NAMES" in refusal("fitmixtures", INPUT=SAMPLES, **FIT, NAMES=names)


def test_a_reports_command_gives_the_same_model(named, tmp_path, monkeypatch):
    shutil.copy(SAMPLES, tmp_path)
    monkeypatch.chdir(tmp_path)
    assert "/" not in command_in(named["REPORT"])
    again(named["REPORT"])
    assert read("model.json") == read(named["MODEL"])
    assert command_in("report.html") == command_in(named["REPORT"])
    assert re.search(r"The seed was 3\. With Mixatlas \d+\.\d+\.\d+", read("report.html"))


def test_a_command_says_what_is_not_in_a_file(tmp_path):
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(str(SAMPLES), "sites"))
    layer.selectByIds(list(range(100)))
    part = QgsProcessingFeatureSourceDefinition(layer.id(), True)
    run("trainmodel", INPUT=part, TARGET="zinc", FEATURES="dist", REPORT=tmp_path / "r.html")
    QgsProject.instance().removeMapLayer(layer)
    assert "INPUT=sites_input.gpkg" in command_in(tmp_path / "r.html")
    assert "save the rows that you used" in read(tmp_path / "r.html")


@pytest.mark.parametrize(
    ("name", "parameters", "said", "unsaid"),
    [
        (
            "kriging",
            {"FIELD": "zinc", "COVARIANCE": "spherical", "TRANSFORM": "log"},
            "spherical with a nugget, and isotropic",
            "chosen by likelihood",
        ),
        (
            "kriging",
            {"FIELD": "zinc", "VALIDATION": "spatial"},
            "3-fold cross-validation of whole areas",
            "linear trend",
        ),
        (
            "fitmixtures",
            {**FIT, "METHOD": "traditional", "SPARSITY": "none"},
            "by principal component analysis",
            "predictive sparse",
        ),
        ("fitmixtures", {**FIT, "AS_PUBLISHED": True}, "Every setting was that of", "departs"),
        ("fitmixtures", FIT, "penalty was not tuned for each mixture", "Every setting"),
        ("fitmixtures", {**FIT, "ROTATION": "varimax"}, "Kaiser (1958)", "Shen and Huang"),
    ],
)
def test_the_methods_follow_the_settings(name, parameters, said, unsaid, tmp_path):
    run(name, INPUT=SAMPLES, **{"FOLDS": 3, **parameters}, REPORT=tmp_path / "r.html")
    methods = read(tmp_path / "r.html").partition("<h2>Methods</h2>")[2]
    assert said in methods
    assert unsaid not in methods


def test_tables_and_figures_can_be_saved_from_the_page(named):
    page = read(named["REPORT"])
    links = re.findall(r'<a download="(\w+)-\d+\.\w+" href="data:[^,]*,([^"]*)"', page)
    assert len(links) == page.count("<table>") + page.count("<img")
    tables = [base64.b64decode(data).decode("utf-8-sig") for kind, data in links if kind == "table"]
    header, *rows = csv.reader(io.StringIO(tables[-1]))
    np.testing.assert_allclose(
        [float(row[header.index("pc1")] or 0) for row in rows],
        named.columns("LOADINGS")["pc1"],
        rtol=1e-9,
    )
    assert "'=Cd" in tables[0]


def test_a_page_has_the_map_its_hatching_a_legend_a_scale_and_the_verdict(
    named, tmp_path, monkeypatch
):
    files = {"OUTPUT": tmp_path / "map.tif", "UNRELIABLE": tmp_path / "hatch.gpkg"}
    run("predictraster", MODEL=named["MODEL"], COVARIATE_RASTERS=str(RASTER), **files)
    seen = {}

    def look_at(layout, layers):
        seen["items"] = {
            type(item).__name__.removeprefix("QgsLayoutItem") for item in layout.items()
        }
        seen["texts"] = [layout.itemById(name).currentText() for name in ("verdict", "title")]
        seen["layers"] = [layer.name() for layer in layers]

    monkeypatch.setattr(hooks.current, "keep_layout", look_at)
    for suffix in ("pdf", "svg", "png"):
        outcome = run(
            "printmap",
            LAYERS=[str(files["OUTPUT"])],
            TITLE="Silt [% 1 + 1 %]",
            OUTPUT=tmp_path / f"page.{suffix}",
        )
    assert {"Map", "Legend", "ScaleBar", "Label", "Picture"} <= seen["items"]
    assert seen["layers"] == ["hatch", "map"]
    texts = seen["texts"]
    assert re.fullmatch(
        r"Tested on samples left out, it is predicted .*R² 0\.\d\d.* cells.*", texts[0]
    )
    assert "1 + 1" in texts[1]
    assert read(tmp_path / "page.svg").startswith("<?xml")
    assert (tmp_path / "page.pdf").read_bytes().startswith(b"%PDF")
    image = QImage(outcome["OUTPUT"])
    assert (image.width(), image.height()) == pytest.approx((2480, 3508), abs=1)
    colours = {image.pixel(x, y) for x in range(400, 2400, 40) for y in range(400, 2000, 40)}
    assert len(colours) > 7
    files["UNRELIABLE"].unlink()
    assert "not marked on this map" in run("printmap", LAYERS=[str(files["OUTPUT"])]).log
    assert ".pdf, .png or .svg" in refusal(
        "printmap", LAYERS=[str(SAMPLES)], OUTPUT=tmp_path / "a.doc"
    )


def test_a_run_onto_an_open_layer_renews_our_styles_and_keeps_the_users(
    named, meuse_zinc, tmp_path
):
    common = {"COVARIATE_RASTERS": str(RASTER), "OUTPUT": tmp_path / "map.tif"}
    first = run(
        "predictraster", MODEL=named["MODEL"], **{**common, "OUTPUT": loaded(common["OUTPUT"])}
    )
    layer = QgsProject.instance().addMapLayer(first.context.takeResultLayer(first.layer().id()))
    manager = layer.styleManager()
    manager.addStyleFromLayer("Mine")
    manager.setCurrentStyle("Mine")
    layer.setOpacity(0.5)
    run("predictraster", MODEL=meuse_zinc, **common)
    names = sorted(manager.styles())
    manager.setCurrentStyle("Mine")
    opacity = layer.opacity()
    QgsProject.instance().removeMapLayer(layer)
    assert (names, opacity) == (["Mine", "Predicted zinc", "Standard error"], 0.5)


def test_a_quantile_has_the_verdict_of_its_own_variable(named):
    asked = {"POLLUTANTS": True, "QUANTILES": "95", "OUTPUT": "memory:"}
    layer = run("predictpoints", MODEL=named["MODEL"], INPUT=CELLS, **asked).layer()
    lines = []
    for name in ("Predicted lead", "Predicted lead, 95% quantile", "River <silt> (pc1)"):
        layer.styleManager().setCurrentStyle(name)
        lines.append(layer.customProperty("mixatlas/verdict"))
    assert lines[0] == lines[1] != lines[2]


def test_no_folder_reaches_the_report_of_an_area_study(meuse_zinc, tmp_path):
    gdal.Translate(people := str(tmp_path / RASTER.name), str(RASTER), bandList=[1])
    rasters = {"COVARIATE_RASTERS": str(RASTER), "WEIGHT_RASTER": people}
    areas = make_layer(
        [
            box(x, y, x + 150, y + 150)
            for x in range(179000, 180000, 150)
            for y in (330200, 330500, 330800)
        ],
        {"y": np.arange(21) % 5 / 3},
        "EPSG:28992",
        "Polygon",
    )
    run(
        "healtheffects",
        MODEL=meuse_zinc,
        INPUT=areas,
        ENDPOINT="y",
        **rasters,
        REPORT=tmp_path / "r.html",
    )
    assert "/" not in command_in(tmp_path / "r.html")
    assert "WEIGHT_RASTER=2_meuse_covariates.tif" in command_in(tmp_path / "r.html")
    assert "averaged over each area, with weights" in read(tmp_path / "r.html")
