"""Rows that move by columns must arrive as those that move as QGIS's features do."""

import csv
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from osgeo import gdal, ogr, osr
from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis_support import columns_of, make_layer, run

from mixatlas.algorithms.io.datasets import query
from mixatlas.algorithms.io.layers import source
from mixatlas.algorithms.io.layers.batches import SOUND_COLUMNS, ColumnFile
from mixatlas.algorithms.io.layers.cells import plain_cell
from mixatlas.algorithms.io.outputs.csv_writer import CsvWriter
from mixatlas.algorithms.io.outputs.geopackage_writer import GeoPackageWriter
from mixatlas.core.runtime.errors import DataError

ROWS = 40
TEXTS = ["007", "1e5", "=1+1", "-3", 'a "b", c', "x;y", "two\nlines", "Zürich 北", "", None, " 5"]
FIELDS = {
    "dist": (ogr.OFTReal, lambda row: None if row == 3 else row / 57),
    "name": (ogr.OFTString, lambda row: TEXTS[row % len(TEXTS)]),
    "note": (ogr.OFTString, lambda row: "é" * 120 if row == 9 else "n"),
    "digits": (ogr.OFTString, lambda row: f"{row:03}"),
    "big": (ogr.OFTInteger64, lambda row: None if row == 5 else 2**55 + row),
    "empty": (ogr.OFTInteger, lambda row: None),
}
DATED = {
    "born": (ogr.OFTDate, lambda row: None if row == 2 else f"19{row + 40}-02-28"),
}
FLAGGED = {"flag": (ogr.OFTInteger, lambda row: None if row == 7 else row % 2)}
TIMED = {"seen": (ogr.OFTDateTime, lambda row: f"2020-01-02T03:04:{row:02}")}
DRIVERS = {"gpkg": "GPKG", "csv": "CSV", "shp": "ESRI Shapefile"}


def write_source(path, fields, gaps=True):
    """Write points near the Meuse. With ``gaps``, one has no location and one id is unused."""
    kind = path.suffix[1:]
    crs = osr.SpatialReference()
    crs.ImportFromEPSG(28992)
    options = {"csv": ["GEOMETRY=AS_XY"], "shp": ["ENCODING=UTF-8"]}
    dataset = ogr.GetDriverByName(DRIVERS[kind]).CreateDataSource(str(path))
    layer = dataset.CreateLayer("places", crs, ogr.wkbPoint, options.get(kind, []))
    for name, (type_, _) in fields.items():
        field = ogr.FieldDefn(name, type_)
        if name == "flag":
            field.SetSubType(ogr.OFSTBoolean)
        layer.CreateField(field)
    for row in range(ROWS):
        feature = ogr.Feature(layer.GetLayerDefn())
        for name, (_, cell) in fields.items():
            feature[name] = cell(row)
        if row != 1 or not gaps:
            point = f"POINT ({179_000 + 40.25 * row} {330_000 + 80 * row})"
            feature.SetGeometry(ogr.CreateGeometryFromWkt(point))
        layer.CreateFeature(feature)
    if kind == "gpkg" and gaps:
        layer.DeleteFeature(12)
    return path


def contents(layer):
    fields = [(field.name(), field.type(), field.length()) for field in layer.fields()]
    rows = [
        (feature.geometry().asWkt(), [plain_cell(cell) for cell in feature.attributes()])
        for feature in layer.getFeatures()
    ]
    return [fields, layer.crs().authid(), layer.featureCount(), layer.extent().toString(3), *rows]


def by_features_only(monkeypatch):
    monkeypatch.setattr(ColumnFile, "behind", lambda layer: None)
    monkeypatch.setattr(GeoPackageWriter, "takes", lambda layout: False)
    monkeypatch.setattr(CsvWriter, "takes", lambda layout: False)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(source, "CHUNK_ROWS", 16)


@pytest.mark.parametrize("output", ["gpkg", "csv", "shp", "fgb", "geojson", "xlsx", "sqlite", None])
@pytest.mark.parametrize(
    ("kind", "more"),
    [
        *((kind, {}) for kind in DRIVERS),
        ("shp", DATED),
        *(("gpkg", more) for more in (DATED, FLAGGED, TIMED)),
    ],
)
def test_both_routes_give_the_same_output(meuse_zinc, tmp_path, monkeypatch, kind, more, output):
    gaps = output != "fgb"  # Older releases of GDAL cannot keep a row without geometry there.
    places = write_source(tmp_path / f"in.{kind}", {**FIELDS, **more}, gaps)

    def predicted(name):
        path = tmp_path / f"{name}.{output}" if output else "memory:"
        given = {"MODEL": meuse_zinc, "INPUT": places, "CRS": "EPSG:28992"}
        return contents(run("predictpoints", **given, OUTPUT=path).layer())

    by_columns = predicted("columns")
    by_features_only(monkeypatch)
    assert by_columns == predicted("features")
    assert by_columns[2] == ROWS - (kind == "gpkg" and gaps)


@pytest.mark.parametrize("kind", ["gpkg", "csv"])
def test_plain_files_never_pass_through_features(meuse_zinc, tmp_path, monkeypatch, kind):
    places = write_source(tmp_path / f"in.{kind}", FIELDS)
    monkeypatch.delattr("mixatlas.algorithms.io.outputs.row_writers.FeatureWriter.write")
    if SOUND_COLUMNS:
        monkeypatch.delattr(source.Source, "_by_features")
    found = run("predictpoints", MODEL=meuse_zinc, INPUT=places, OUTPUT=tmp_path / f"o.{kind}")
    assert found.columns()["digits"][7] == "007"


def test_a_csv_is_quoted_as_gdal_quotes_it(meuse_zinc, tmp_path, monkeypatch):
    texts = ["12", "-1.5e3", "=A1", "a,b", "a;b", 'a"b', "a b", "", None]
    layer = make_layer([(179_500, 331_000)] * 9, {"dist": [0.1] * 9, "t": texts}, "EPSG:28992")
    run("predictpoints", MODEL=meuse_zinc, INPUT=layer, OUTPUT=tmp_path / "columns.csv")
    by_features_only(monkeypatch)
    run("predictpoints", MODEL=meuse_zinc, INPUT=layer, OUTPUT=tmp_path / "features.csv")
    # QGIS 3.22 also quotes the whole number in the field reliable.
    theirs = (tmp_path / "features.csv").read_bytes().replace(b',"1",', b",1,")
    assert (tmp_path / "columns.csv").read_bytes() == theirs
    with open(tmp_path / "columns.csv", newline="") as file:
        assert [row["t"] for row in csv.DictReader(file)][:3] == ["12", "-1.5e3", "'=A1"]


def test_a_geopackage_has_its_index_and_can_be_edited(meuse_zinc, tmp_path):
    places = write_source(tmp_path / "in.gpkg", FIELDS)
    run("predictpoints", MODEL=meuse_zinc, INPUT=places, OUTPUT=tmp_path / "o.gpkg")
    with closing(sqlite3.connect(tmp_path / "o.gpkg")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert database.execute("SELECT count(*) FROM rtree_o_geom").fetchone() == (ROWS - 2,)
    layer = QgsVectorLayer(str(tmp_path / "o.gpkg"))
    corner = QgsFeatureRequest(QgsRectangle(178_990, 329_990, 179_100, 330_200))
    assert sorted(feature.id() for feature in layer.getFeatures(corner)) == [1, 3]
    assert layer.dataProvider().deleteFeatures([1])
    assert [feature.id() for feature in layer.getFeatures(corner)] == [3]
    assert QgsVectorLayer(str(tmp_path / "o.gpkg")).featureCount() == ROWS - 2


@pytest.mark.parametrize("way", ["filter", "selection", "edit"])
def test_what_qgis_shows_counts_and_not_what_the_file_holds(meuse_zinc, tmp_path, way):
    layer = QgsVectorLayer(str(write_source(tmp_path / "in.gpkg", FIELDS)))
    QgsProject.instance().addMapLayer(layer)
    given = layer.id()
    if way == "filter":
        layer.setSubsetString("fid < 6")
    elif way == "selection":
        layer.selectByIds([1, 2, 3, 4, 5])
        given = QgsProcessingFeatureSourceDefinition(layer.id(), True)
    else:
        layer.startEditing()
        layer.deleteFeatures([id_ for id_ in layer.allFeatureIds() if id_ > 5])
    run("predictpoints", MODEL=meuse_zinc, INPUT=given, OUTPUT=tmp_path / "o.gpkg")
    layer.rollBack()
    QgsProject.instance().removeMapLayer(layer)
    assert columns_of(tmp_path / "o.gpkg")["fid"].tolist() == [1, 2, 3, 4, 5]


def test_the_named_layer_of_a_file_is_the_one_that_is_read(meuse_zinc, tmp_path):
    places = write_source(tmp_path / "in.gpkg", FIELDS)
    few = {"layerName": "few", "where": "fid > 37", "accessMode": "update"}
    gdal.VectorTranslate(str(places), str(write_source(tmp_path / "b.gpkg", FIELDS)), **few)
    given = {"MODEL": meuse_zinc, "INPUT": f"{places}|layername=few"}
    found = run("predictpoints", **given, OUTPUT="memory:").columns()
    np.testing.assert_allclose(found["dist"], np.arange(37, 40) / 57)


def test_a_file_that_is_cut_short_is_refused(tmp_path):
    places = write_source(tmp_path / "in.shp", FIELDS)
    file = ColumnFile({"path": str(places)}, frozenset(FIELDS), has_shapes=False)
    table = places.with_suffix(".dbf")
    table.write_bytes(table.read_bytes()[:-900])
    with pytest.raises(DataError, match="cannot be read to the end"):
        list(file.batches(["dist"], 16, geometry=False))


def test_a_date_that_is_none_stays_empty(meuse_zinc, tmp_path):
    places = write_source(tmp_path / "in.gpkg", {**FIELDS, **DATED})
    query(gdal.OpenEx(str(places), gdal.OF_UPDATE), "UPDATE places SET born = '' WHERE fid = 1")
    found = run("predictpoints", MODEL=meuse_zinc, INPUT=places, OUTPUT=tmp_path / "o.gpkg")
    assert found.columns()["born"][:3].tolist() == [None, "1941-02-28", None]


@pytest.mark.parametrize("ending", ["\n", "\r", "\r\n"])
def test_any_line_ends_will_do(meuse_zinc, tmp_path, ending):
    (tmp_path / "in.csv").write_bytes(ending.join(["x,y,dist", "179500,331000,0.1"]).encode())
    found = run("predictpoints", MODEL=meuse_zinc, INPUT=tmp_path / "in.csv", OUTPUT="memory:")
    assert found.columns()["pred"] == pytest.approx([652.5042])


@pytest.mark.parametrize("by_columns", [True, False])
def test_a_field_named_fid_may_stand_anywhere(meuse_zinc, tmp_path, monkeypatch, by_columns):
    if not by_columns:
        by_features_only(monkeypatch)
    layer = make_layer([(179_500, 331_000)], {"dist": [0.1], "fid": [90]}, "EPSG:28992")
    found = run(
        "predictpoints", MODEL=meuse_zinc, INPUT=layer, OUTPUT=tmp_path / "o.gpkg"
    ).columns()
    assert (found["dist"][0], found["fid_in"][0]) == (0.1, 90)
