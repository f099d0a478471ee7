"""What an output may replace, and what it must leave alone."""

import csv
import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pytest
from datasets import BUNDLED
from osgeo import gdal
from qgis.core import (
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis_support import (
    add_layer,
    attempt,
    columns_of,
    legend,
    make_layer,
    refusal,
    row_counts,
    run,
    snapshot,
)

from mixatlas.algorithms.io.outputs.storage import Place, place_of, places_behind

CELLS, SAMPLES = BUNDLED / "meuse_cells.gpkg", BUNDLED / "meuse_samples.gpkg"


@pytest.mark.parametrize(
    "output",
    ["{}/cells.gpkg", "{}/cells", "ogr:dbname='{}/cells.gpkg' table=\"MEUSE_cells\" (geom)"],
)
def test_an_output_that_is_also_the_input_is_refused(meuse_zinc, tmp_path, output):
    path = shutil.copy(CELLS, tmp_path / "cells.gpkg")
    source = f"{path}|layername=meuse_cells"
    message = refusal(
        "predictpoints", MODEL=meuse_zinc, INPUT=source, OUTPUT=output.format(tmp_path)
    )
    assert "would overwrite" in message
    assert len(columns_of(path)["dist"]) == 3103


def test_a_folder_that_is_not_there_is_named(meuse_zinc, tmp_path):
    output = tmp_path / "nowhere" / "out.gpkg"
    assert "nowhere" in refusal("predictpoints", MODEL=meuse_zinc, INPUT=CELLS, OUTPUT=output)


def test_a_bad_target_cell_is_found_before_an_earlier_output_is_touched(tmp_path):
    (tmp_path / "out.gpkg").write_text("earlier")
    targets = make_layer([(180_000, 331_500)] * 3, {"dist": ["0.1", "0.2", "abc"]}, "EPSG:28992")
    message = refusal(
        "kriging",
        INPUT=BUNDLED / "meuse_samples.gpkg",
        FIELD="zinc",
        COVARIATES="dist",
        TARGETS=targets,
        OUTPUT=tmp_path / "out.gpkg",
        PREDICTIONS="memory:",
    )
    assert "'abc' in row 3" in message
    assert (tmp_path / "out.gpkg").read_text() == "earlier"


def test_a_null_fid_loses_no_row(meuse_zinc, tmp_path):
    layer = make_layer(
        [(180_000, 331_500)] * 3, {"fid": [1, None, 2], "dist": [0.1] * 3}, "EPSG:28992"
    )
    run("predictpoints", MODEL=meuse_zinc, INPUT=layer, OUTPUT=tmp_path / "out.gpkg")
    assert len(columns_of(tmp_path / "out.gpkg")["fid_in"]) == 3


def test_a_destination_that_is_not_a_regular_file_is_left_alone(tmp_path):
    os.mkfifo(pipe := tmp_path / "model.json")
    assert "is not a file" in refusal(
        "kriging", INPUT=BUNDLED / "meuse_samples.gpkg", FIELD="zinc", MODEL=pipe
    )
    assert pipe.is_fifo()


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in a folder with a project's GeoPackage, so that paths can be relative."""
    monkeypatch.chdir(tmp_path)
    add_layer(add_layer(tmp_path / "project.gpkg", "cells", CELLS), "samples", SAMPLES)
    return tmp_path


@pytest.fixture
def predict(meuse_zinc):
    return lambda output, source=SAMPLES, how=run: how(
        "predictpoints", MODEL=meuse_zinc, INPUT=source, OUTPUT=output
    )


def table_in(path, name):
    return f"ogr:dbname='{path}' table=\"{name}\" (geom)"


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("project.gpkg|layername=cells", "project.gpkg"),
        ("project.gpkg|layername=cells", "ogr:dbname='project.gpkg' table=cells (geom)"),
        ("project.gpkg|layername=cells", "project.gpkg|layername=Cells"),
        ("project.gpkg|layerid=1", table_in("project.gpkg", "samples")),
        ("project.gpkg", table_in("link.gpkg", "cells")),
        ("pm2.5.gpkg", "pm2.5"),
        ("points.vrt", "points.csv"),
    ],
)
def test_no_spelling_of_the_input_is_overwritten(here, predict, source, output):
    os.link(shutil.copy(SAMPLES, "pm2.5.gpkg"), "other.gpkg")
    os.symlink("project.gpkg", "link.gpkg")
    (here / "points.csv").write_text("x,y,dist\n180000,331500,0.1\n")
    for name, inner in (("points", "points.csv"), ("nested", "points.vrt")):
        place = '<GeometryField encoding="PointFromColumns" x="x" y="y"/>' * (name == "points")
        (here / f"{name}.vrt").write_text(
            f'<OGRVRTDataSource><OGRVRTLayer name="points"><SrcDataSource relativeToVRT="1">{inner}'
            f"</SrcDataSource><LayerSRS>EPSG:28992</LayerSRS>{place}</OGRVRTLayer>"
            "</OGRVRTDataSource>"
        )
    before = snapshot(here)
    assert "would overwrite" in predict(output, source, refusal)
    assert row_counts("project.gpkg") == {"cells": 3103, "samples": 155}
    assert row_counts("pm2.5.gpkg") == {"meuse_samples": 155}
    assert snapshot(here)["points.csv"] == before["points.csv"]
    assert Place(here / "points.csv") in places_behind("ogr", "nested.vrt")


def test_a_raster_in_a_geopackage_is_an_input_too(here, meuse_zinc):
    options = {
        "bandList": [1],
        "outputType": gdal.GDT_Float32,
        "creationOptions": ["RASTER_TABLE=dist"],
    }
    gdal.Translate("data.gpkg", str(BUNDLED / "meuse_covariates.tif"), **options)
    places = make_layer([(180_000, 331_500)], {}, "EPSG:28992")
    rasters = QgsProject.instance().addMapLayer(QgsRasterLayer("GPKG:data.gpkg:dist", "dist")).id()
    inputs = {"MODEL": meuse_zinc, "INPUT": places, "COVARIATE_RASTERS": rasters}
    for output in ("data.gpkg", table_in("data.gpkg", "dist")):
        assert "would overwrite" in refusal("predictpoints", **inputs, OUTPUT=output)
    QgsProject.instance().removeAllMapLayers()
    run("predictpoints", MODEL=meuse_zinc, INPUT=SAMPLES, OUTPUT="data.gpkg")
    assert gdal.Open("GPKG:data.gpkg:dist").RasterXSize == 78


@pytest.mark.parametrize("is_input", [True, False])
def test_a_shapefile_does_not_take_a_table_for_its_sidecar(here, is_input):
    (here / "d.csv").write_text("site,date,v,lon,lat\na,2020-01-01,1,5,50\n")
    gdal.VectorTranslate("daily.dbf", "d.csv", format="ESRI Shapefile")
    fields, before = {"SITE_FIELDS": "site", "DATE_FIELD": "date"}, snapshot(here)
    source = "daily.dbf" if is_input else "d.csv"
    message = refusal(
        "annualaverages", INPUT=source, **fields, VALUE_FIELDS="v", OUTPUT="daily.shp"
    )
    assert "would overwrite 'daily.dbf'" in message
    assert snapshot(here) == before


def test_a_report_does_not_replace_a_geopackage(here):
    message = refusal("kriging", INPUT=SAMPLES, FIELD="zinc", REPORT="project.gpkg")
    assert "all the layers" in message


def test_the_users_style_is_kept_and_our_own_is_renewed(here, predict):
    (here / "m.qml").write_text("mine")
    assert "ours is in 'm.geojson.qml'" in predict("m.geojson").log
    assert (here / "m.qml").read_text() == "mine"
    predict("n.geojson")
    first = (here / "n.qml").read_text()
    predict("n.geojson", CELLS)
    assert (here / "n.qml").read_text() != first
    assert legend(QgsVectorLayer("n.geojson"))[0] == "Predicted zinc"
    (here / "n.qml").write_text(edited := (here / "n.qml").read_text().replace("2.2", "3"))
    predict("n.geojson")
    assert (here / "n.qml").read_text() == edited


@pytest.mark.parametrize("name", ["project.gpkg", "o.sqlite", "o.xlsx", "o.ods"])
def test_only_our_layer_is_replaced(here, predict, name):
    add_layer(here / name, "mine", SAMPLES, limit=7)
    others = row_counts(name)
    for source, rows in ((CELLS, 3103), (SAMPLES, 155)):
        outcome = predict(name, source)
        assert row_counts(name) == {**others, name.partition(".")[0]: rows}
    alone = predict(f"alone.{name}").columns()
    for field, column in outcome.columns().items():
        np.testing.assert_array_equal(column, alone[field])
    if name.endswith(".gpkg"):
        dataset = gdal.OpenEx(name, gdal.OF_VECTOR)
        layer = dataset.GetLayerByName("project")
        assert layer.GetExtent() == (178_605, 181_390, 329_714, 333_611)
        layer.SetSpatialFilterRect(181_000, 333_600, 181_100, 333_700)
        assert layer.TestCapability("FastSpatialFilter")
        assert layer.GetFeatureCount() == 1
        assert legend(QgsVectorLayer(outcome["OUTPUT"]))[0] == "Predicted zinc"


def test_a_workbooks_other_sheets_keep_their_formulas(here, predict):
    with zipfile.ZipFile(add_layer(here / "plain.xlsx", "mine", SAMPLES)) as plain:
        parts = {name: plain.read(name) for name in plain.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = parts[sheet].replace(b'<c r="A2">', b'<c r="A2"><f>1+1</f>')
    with zipfile.ZipFile("book.xlsx", "w") as book:
        for name, content in parts.items():
            book.writestr(name, content)
    predict("book.xlsx")
    with zipfile.ZipFile("book.xlsx") as book:
        assert b"<f>1+1</f>" in book.read(sheet) == parts[sheet]


@pytest.mark.parametrize("name", ["new.gpkg", "new.xlsx", "new.ods"])
def test_two_outputs_go_in_one_file(here, name):
    for _ in range(2):
        outputs = {"OUTPUT": name, "METRICS": table_in(name, "fit")}
        outcome = run("kriging", INPUT=SAMPLES, FIELD="zinc", FOLDS=2, **outputs)
        assert row_counts(name) == {"new": 155, "fit": 1}
    assert list(outcome.columns("METRICS")["name"]) == ["zinc"]


def test_several_outputs_and_the_input_share_a_geopackage_that_is_being_edited(here):
    edited = QgsVectorLayer("project.gpkg|layername=cells")
    assert edited.dataProvider().deleteFeatures([1])
    outputs = {name: table_in("project.gpkg", name.lower()) for name in ("OUTPUT", "METRICS")}
    run("kriging", INPUT="project.gpkg|layername=samples", FIELD="zinc", FOLDS=2, **outputs)
    assert edited.dataProvider().deleteFeatures([2])
    assert row_counts("project.gpkg") == {
        "cells": 3101,
        "samples": 155,
        "output": 155,
        "metrics": 1,
    }


@pytest.mark.parametrize("folder", ["O'Brien", "O\\'Brien"])
def test_a_layer_goes_under_a_folder_with_an_apostrophe(here, predict, folder):
    (here / "O'Brien").mkdir()
    assert predict(table_in(f"{here}/{folder}/o.gpkg", "p")).layer().featureCount() == 155


def test_a_shapefiles_stale_index_goes_and_a_private_file_stays_private(here, predict):
    predict("o.shp", CELLS)
    gdal.OpenEx("o.shp", gdal.OF_UPDATE).ExecuteSQL("CREATE SPATIAL INDEX ON o")
    (here / "o.dbf").chmod(0o600)
    assert (here / "o.qix").exists()
    predict("o.shp")
    assert not (here / "o.qix").exists()
    assert (here / "o.dbf").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "ods"])
def test_a_table_of_points_keeps_its_coordinates(here, suffix):
    (here / "d.csv").write_text("site,date,v,lon,lat\na,2020-01-01,1,5.25,50.5\n")
    fields = {"SITE_FIELDS": "site", "DATE_FIELD": "date", "VALUE_FIELDS": "v"}
    columns = run("annualaverages", INPUT="d.csv", **fields, OUTPUT=f"o.{suffix}").columns()
    assert [float(columns[name][0]) for name in ("longitude", "latitude")] == [5.25, 50.5]


def test_no_header_or_cell_of_a_csv_is_a_formula(here, predict):
    cells = {"dist": ["0.1"], "=1+1": ["@SUM(A1)"], "signed": ["-2.5"]}
    predict("o.csv", make_layer([(180_000, 331_500)], cells, "EPSG:28992"))
    header, row = csv.reader((here / "o.csv").read_text().splitlines())
    assert (header[1], *row[1:3]) == ("'=1+1", "'@SUM(A1)", "-2.5")


def test_flatgeobuf_keeps_a_row_without_a_place_or_is_refused(here, predict):
    places = make_layer([(180_000, 331_500), None], {"dist": [0.1, 0.2]}, "EPSG:28992")
    if int(gdal.VersionInfo()) < 3_070_000:
        assert "1 of its 2 rows" in predict("o.fgb", places, refusal)
    else:
        assert list(predict("o.fgb", places).columns()["dist"]) == [0.1, 0.2]


def test_a_format_that_would_lose_the_crs_is_refused(here, predict):
    crs = "PROJ:+proj=laea +lat_0=51 +lon_0=5.7 +ellps=WGS84"
    places = run("native:reprojectlayer", INPUT=SAMPLES, TARGET_CRS=crs, OUTPUT="memory:").layer()
    assert "cannot hold its CRS" in predict("o.geojson", places, refusal)
    # This file has given its first number for a CRS of the user's own to another one.
    add_layer(here / "o.gpkg", "mine", SAMPLES, dstSRS="+proj=laea +lat_0=9 +lon_0=9 +ellps=WGS84")
    for name in ("o.gpkg", "o.shp"):
        assert "+lat_0=51" in predict(name, places).layer().crs().toProj()
    assert predict("o.kml", places).layer().featureCount() == 155


def test_a_database_table_is_written_only_once_the_run_has_succeeded(here, predict):
    gdal.VectorTranslate("db.sqlite", str(SAMPLES), datasetCreationOptions=["SPATIALITE=YES"])
    table = f"spatialite://dbname='{here}/db.sqlite' table=\"p\" (geom)"
    rows = {"dist": ["0.1", None], "n": [None, 2]}
    good = make_layer([(180_000, 331_500), None], rows, "EPSG:28992")
    columns = predict(table, good) and columns_of(f"{here}/db.sqlite|layername=p")
    np.testing.assert_array_equal(columns["n"], [np.nan, 2])
    assert list(columns["reliable"]) == [1, 0]
    assert "'x'" in predict(table, make_layer([None], {"dist": ["x"]}, "EPSG:28992"), refusal)
    assert row_counts("db.sqlite")["p"] == 2


def test_the_desktop_loads_the_delivered_layer_with_its_style(here, predict):
    outcome = predict(QgsProcessingOutputLayerDefinition("project.gpkg", QgsProject.instance()))
    assert list(outcome.context.layersToLoadOnCompletion()) == ["project.gpkg|layername=project"]
    assert legend(outcome.layer())[0] == "Predicted zinc"


def test_a_raster_with_our_layers_name_and_an_encrypted_workbook_stay(here, predict):
    options = {"bandList": [1], "outputType": gdal.GDT_Float32}
    gdal.Translate("elev.gpkg", str(BUNDLED / "meuse_covariates.tif"), **options)
    (here / "locked.xlsx").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1") + bytes(504))
    before = snapshot(here)
    assert "is a raster" in predict("elev.gpkg", how=refusal)
    assert "encrypted" in predict("locked.xlsx", how=refusal)
    assert snapshot(here) == before


def test_the_source_of_a_virtual_layer_is_an_input(here, predict):
    project = QgsProject.instance()
    project.addMapLayer(QgsVectorLayer("project.gpkg|layername=samples", "samples"))
    virtual = project.addMapLayer(QgsVectorLayer("?query=select * from samples", "v", "virtual"))
    assert "would overwrite" in predict("project.gpkg|layername=samples", virtual.id(), refusal)
    project.removeAllMapLayers()


def test_sqlite_takes_any_name_but_no_geometry_into_a_plain_database(here, predict):
    assert predict("My-out.sqlite").layer().featureCount() == 155
    with closing(sqlite3.connect("plain.sqlite")) as database:
        database.execute("CREATE TABLE mine (a)")
    assert "cannot hold geometry" in predict("plain.sqlite", how=refusal)


@pytest.mark.slow
def test_no_geopackage_is_committed_while_another_is_locked(here):
    shutil.copy("project.gpkg", "other.gpkg")
    before = (here / "project.gpkg").read_bytes()
    with closing(sqlite3.connect("other.gpkg")) as reader:
        rows = reader.execute("SELECT * FROM cells")
        outputs = {"OUTPUT": "project.gpkg", "METRICS": "other.gpkg"}
        message = refusal("kriging", INPUT=SAMPLES, FIELD="zinc", FOLDS=2, **outputs)
        rows.close()
    assert "No file was changed" in message
    assert (here / "project.gpkg").read_bytes() == before


def test_the_table_behind_a_view_is_an_input(here, predict):
    dataset = gdal.OpenEx("project.gpkg", gdal.OF_UPDATE)
    dataset.ExecuteSQL("CREATE VIEW near AS SELECT * FROM cells WHERE dist < 0.1")
    dataset.ExecuteSQL(
        "INSERT INTO gpkg_contents (table_name, data_type) VALUES ('near', 'features')"
    )
    dataset.ExecuteSQL(
        "INSERT INTO gpkg_geometry_columns VALUES ('near', 'geom', 'POINT', 28992, 0, 0)"
    )
    del dataset
    layers = "project.gpkg|layername=cells", "project.gpkg|layername=near"
    assert "would overwrite" in predict(*layers, refusal)


def test_one_database_server_has_several_names():
    uri = 'dbname=\'d\' host={} table="public"."c" (geom)'
    here, same, other = (place_of("postgres", uri.format(h)) for h in ("localhost", "::1", "far"))
    assert here.overlaps(same)
    assert not here.overlaps(other)


def test_a_models_last_step_spares_the_input_of_its_first(here, provider):
    shutil.copy(SAMPLES, "meuse_samples.gpkg")
    outputs = {"predictraster:Raster": "r.tif", "predictraster:Unreliable": "meuse_samples.gpkg"}
    model = next(
        a
        for a in provider.algorithms()
        if hasattr(a, "childAlgorithms") and "raster" in a.id().lower()
    )
    outcome = attempt(model.id(), INPUT="meuse_samples.gpkg", FIELD="zinc", TRANSFORM=0, **outputs)
    assert "would overwrite" in " ".join(outcome.feedback.errors)
    assert row_counts("meuse_samples.gpkg") == {"meuse_samples": 155}
