"""A CSV or workbook with coordinate fields works wherever points do."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from datasets import BUNDLED, DATA
from osgeo import gdal
from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer
from qgis_support import make_layer, refusal, run

SAMPLES, CELLS, BLOCKS = (BUNDLED / f"meuse_{name}.gpkg" for name in ("samples", "cells", "blocks"))
TABLE, GRID, RD = DATA / "meuse.csv", DATA / "meuse_grid.csv", {"CRS": "EPSG:28992"}
FIT = {"FIELD": "zinc", "COVARIATES": "dist", "TRANSFORM": "log", "FOLDS": 2}
MEUSE = pd.read_csv(TABLE)[["x", "y", "zinc", "dist"]]


@pytest.fixture(scope="module")
def clean():
    return run("kriging", INPUT=SAMPLES, **FIT, TARGETS=CELLS, PREDICTIONS="memory:")


@pytest.mark.parametrize("crs", [RD, {}])
def test_kriging_and_predicting_from_tables_equal_those_from_layers(clean, tmp_path, crs):
    outputs = {"PREDICTIONS": tmp_path / "p.gpkg", "MODEL": tmp_path / "m.json"}
    fit = run("kriging", INPUT=TABLE, **crs, **FIT, TARGETS=GRID, **outputs)
    again = run("predictpoints", MODEL=fit["MODEL"], INPUT=GRID, OUTPUT="memory:")
    for layer in (fit.columns("PREDICTIONS"), again.columns()):
        np.testing.assert_allclose(layer["pred"], clean.columns("PREDICTIONS")["pred"], rtol=1e-6)
    assert again.layer().crs().authid() == crs.get("CRS", "")
    assert again.layer().extent() == QgsVectorLayer(str(CELLS)).extent()


def test_the_other_algorithms_take_tables_too(meuse_zinc):
    health = {"MODEL": meuse_zinc, "ENDPOINT": "lead", "FAMILY": "linear", "BOOTSTRAP": 0}
    importance = {"MODEL": meuse_zinc, "REGIONS": BLOCKS, "MIN_SAMPLES": 5}
    for name, inputs, field in (
        ("healtheffects", health, "estimate"),
        ("regionalimportance", importance, "dom_imp"),
    ):
        found = (run(name, INPUT=source, **inputs, OUTPUT="memory:") for source in (TABLE, SAMPLES))
        np.testing.assert_allclose(*(outcome.columns()[field] for outcome in found), rtol=1e-6)
    tables = run("buffercovariates", INPUT=GRID, POINTS=TABLE, **RD, OUTPUT="memory:").columns()
    layers = run("buffercovariates", INPUT=CELLS, POINTS=SAMPLES, OUTPUT="memory:").columns()
    np.testing.assert_array_equal(
        tables["meuse_500"], layers[next(n for n in layers if "500" in n)]
    )


@pytest.mark.parametrize(
    ("above", "options", "encoding"),
    [
        ("Metals along the Meuse,,,\n,,,\n", {}, "utf-8"),
        ("# Exported: 2020-01-01\n# By: the lab\n", {}, "utf-8"),
        ("sep=;\n", {"sep": ";", "decimal": ","}, "utf-8-sig"),
        ("Übersicht\n\n", {"sep": "\t"}, "cp1252"),
        ("", {"sep": "\t"}, "utf-16"),
    ],
)
def test_rows_above_the_header_change_nothing(clean, tmp_path, above, options, encoding):
    (tmp_path / "m.csv").write_text(above + MEUSE.to_csv(index=False, **options), encoding)
    named = {"ENCODING": "UTF-16"} if encoding == "utf-16" else {}
    fit = run("kriging", INPUT=tmp_path / "m.csv", **RD, **FIT, **named, OUTPUT="memory:")
    assert fit["LOGLIK"] == pytest.approx(clean["LOGLIK"])
    assert list(fit.columns())[:4] == list(MEUSE)


def test_a_workbook_with_a_title_and_a_sheet_of_notes_first(clean, tmp_path):
    (tmp_path / "notes.csv").write_text("a,b\nRead,me\n")
    (tmp_path / "data.csv").write_text("a,b,c,d\nTitle,,,\n" + MEUSE.to_csv(index=False))
    gdal.VectorTranslate(book := str(tmp_path / "b.xlsx"), str(tmp_path / "notes.csv"))
    gdal.VectorTranslate(book, str(tmp_path / "data.csv"), accessMode="update")
    assert run("kriging", INPUT=book, **RD, **FIT)["LOGLIK"] == pytest.approx(clean["LOGLIK"])


def test_a_field_named_by_a_number_does_not_hide_the_header(clean, tmp_path):
    MEUSE.rename(columns={"zinc": "2020"}).to_csv(tmp_path / "m.csv", index=False)
    fit = run("kriging", INPUT=tmp_path / "m.csv", **RD, **{**FIT, "FIELD": "2020"})
    assert fit["LOGLIK"] == pytest.approx(clean["LOGLIK"])


def test_degrees_under_any_name_are_longitude_and_latitude(tmp_path):
    jura = pd.read_csv(DATA / "jura_pred.csv")
    jura[["long", "lat", "Cd"]].set_axis(["X", "Y", "Cd"], axis=1).to_csv(tmp_path / "j.csv")
    jura.rename(columns={"long": "a", "lat": "b"}).to_csv(tmp_path / "k.csv")
    fit = {"FIELD": "Cd", "FOLDS": 2}
    expected = run("kriging", INPUT=DATA / "jura_pred.csv", **fit)["RANGE"]
    assert run("kriging", INPUT=tmp_path / "j.csv", **fit)["RANGE"] == expected
    assert (
        run("kriging", INPUT=tmp_path / "k.csv", X_FIELD="a", Y_FIELD="b", **fit)["RANGE"]
        == expected
    )
    in_km = run("kriging", INPUT=DATA / "jura_pred.csv", X_FIELD="Xloc", Y_FIELD="Yloc", **fit)
    assert 1000 * in_km["RANGE"] == pytest.approx(expected, rel=0.05)


def test_two_pairs_of_coordinates_are_not_chosen_between(meuse_zinc, tmp_path):
    (tmp_path / "c.csv").write_text("home_lon,home_lat,work_lon,work_lat,dist\n5.7,51,5.8,51,0\n")
    message = refusal("predictpoints", MODEL=meuse_zinc, INPUT=tmp_path / "c.csv", OUTPUT="memory:")
    assert "choose one with X_FIELD" in message


def test_an_encoding_keeps_the_selection_and_leaves_the_layer_alone(meuse_zinc, tmp_path):
    text = "name,x,y,dist\nKöln,180000,331500,0.1\nLiège,180100,331500,0.2\n"
    (tmp_path / "c.csv").write_text(text, "cp1252")
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(str(tmp_path / "c.csv"), "c"))
    layer.selectByIds([2])
    inputs = {"MODEL": meuse_zinc, "INPUT": QgsProcessingFeatureSourceDefinition(layer.id(), True)}
    assert "set ENCODING" in refusal("predictpoints", **inputs, OUTPUT="memory:")
    outcome = run("predictpoints", **inputs, ENCODING="windows-1252", OUTPUT="memory:")
    assert list(outcome.columns()["name"]) == ["Liège"]
    assert layer.dataProvider().encoding() != "windows-1252"
    QgsProject.instance().removeAllMapLayers()


def test_failed_geocodes_have_no_place_in_any_crs_but_a_grids_origin_does(meuse_zinc):
    places = make_layer([(5.73, 50.97), (0, 0), (5.74, 50.98)], {"dist": [0.1] * 3}, "EPSG:4326")
    moved = run("native:reprojectlayer", INPUT=places, TARGET_CRS="EPSG:3035", OUTPUT="memory:")
    for layer in (places, moved.layer()):
        columns = run("predictpoints", MODEL=meuse_zinc, INPUT=layer, OUTPUT="memory:").columns()
        assert columns["reason"][1] == "no location"
    xy = np.indices((5, 5)).reshape(2, -1).T
    grid = make_layer(xy, {"v": np.sin(xy).sum(axis=1)}, None)
    assert run("kriging", INPUT=grid, FIELD="v", OUTPUT="memory:").columns()["reliable"].all()


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:32632"])
def test_training_rows_are_recognised_in_any_crs(tmp_path, crs):
    """The features take few values, so only its place singles a row out."""
    rng = np.random.default_rng(0)
    xy = rng.uniform((179_000, 330_000), (181_000, 333_000), (1500, 2)).round(2)
    layer = make_layer(xy, dict(zip("aby", rng.integers(4, size=(3, 1500)) * 1.5)), "EPSG:28992")
    training = {"INPUT": layer, "TARGET": "y", "FEATURES": "a;b", "MODEL": tmp_path / "m.json"}
    run("trainmodel", **training, HOLDOUT=0.3)
    moved = run("native:reprojectlayer", INPUT=layer, TARGET_CRS=crs, OUTPUT=tmp_path / "m.geojson")
    region = make_layer(["POLYGON((0 0,9e5 0,9e5 9e5,0 9e5,0 0))"], {}, "EPSG:28992", "Polygon")
    inputs = {"MODEL": tmp_path / "m.json", "TARGET": "y", "REGIONS": region, "OUTPUT": "memory:"}
    scored = run("regionalimportance", INPUT=moved["OUTPUT"], **inputs).columns()["n"]
    assert 450 <= scored[0] <= 460

    run("trainmodel", **training)
    log = run("regionalimportance", INPUT=moved["OUTPUT"], **inputs).log
    assert re.search(r"Predicted 1,(49\d|500) training samples", log)


def test_a_nul_does_not_end_its_row(clean, tmp_path):
    text = MEUSE.assign(name="a").iloc[:, ::-1].to_csv(index=False).replace("\na,", "\na\0,", 1)
    (tmp_path / "m.csv").write_text(text)
    fit = run("kriging", INPUT=tmp_path / "m.csv", **RD, **FIT)
    assert fit["LOGLIK"] == pytest.approx(clean["LOGLIK"])


def test_a_date_typed_as_text_is_not_moved_with_those_from_1904(tmp_path):
    with zipfile.ZipFile(DATA / "cases" / "dates_1904" / "in.xlsx") as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    typed = '<c r="B2" t="inlineStr"><is><t>2021/01/01</t></is></c>'
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet], changed = re.subn(r'<c r="B2".*?</c>', typed, parts[sheet])
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w") as book:
        for name, content in parts.items():
            book.writestr(name, content)
    fields = {"SITE_FIELDS": "site", "DATE_FIELD": "date", "VALUE_FIELDS": "no2"}
    outcome = run("annualaverages", INPUT=tmp_path / "b.xlsx", **fields, OUTPUT="memory:")
    assert (changed, list(outcome.columns()["year"])) == (1, [2021, 2021])


def test_a_selection_is_not_applied_to_other_rows_and_no_address_is_quoted(meuse_zinc, tmp_path):
    (tmp_path / "c.csv").write_text(
        "Title,,\nx,y,dist\n180000,331500,0.1\n12 Main Street,331500,0\n"
    )
    uri = f"{(tmp_path / 'c.csv').as_uri()}?geomType=none"
    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(uri, "c", "delimitedtext"))
    layer.selectByIds([3])
    inputs = {"MODEL": meuse_zinc, "OUTPUT": "memory:"}
    selection = QgsProcessingFeatureSourceDefinition(layer.id(), True)
    assert "would lose its selection" in refusal("predictpoints", INPUT=selection, **inputs)
    assert "field 'x' holds a text in row 2" in refusal("predictpoints", INPUT=layer.id(), **inputs)
    QgsProject.instance().removeAllMapLayers()
