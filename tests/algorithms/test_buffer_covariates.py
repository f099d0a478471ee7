import numpy as np
import pytest
from osgeo import gdal, osr
from qgis.core import QgsGeometry
from qgis_support import box, make_layer, refusal, run

from mixatlas.algorithms.tools.buffer_covariates.vectors import disjoint_pieces
from mixatlas.core.data.buffers.naming import field_names
from mixatlas.core.runtime.task import Task

X, Y = 500_000, 5_800_000
RNG = np.random.default_rng(0)
PLACES = RNG.random((12, 2)) * 2000 + [X - 1000, Y - 1000]


def raster(path, values, size=20):
    dataset = gdal.GetDriverByName("GTiff").Create(
        str(path), *values.shape[::-1], 1, gdal.GDT_Float32
    )
    dataset.SetGeoTransform(
        (X - size * values.shape[1] / 2, size, 0, Y + size * len(values) / 2, 0, -size)
    )
    reference = osr.SpatialReference()
    reference.ImportFromEPSG(32631)
    dataset.SetProjection(reference.ExportToWkt())
    dataset.GetRasterBand(1).SetNoDataValue(-1)
    dataset.GetRasterBand(1).WriteArray(values)
    dataset.FlushCache()
    return str(path)


def measure(places, **sources):
    return run("buffercovariates", INPUT=places, OUTPUT="memory:", **sources).columns()


def moved(layer, crs):
    result = run("native:reprojectlayer", INPUT=layer, TARGET_CRS=crs, OUTPUT="memory:").layer()
    result.setName(layer.name())
    return result


def test_values_agree_with_qgis_own_tools(tmp_path):
    cells = RNG.random((200, 200)) + np.linspace(0, 5, 200)
    cells[90:100, 90:130] = -1
    height, places = raster(tmp_path / "height.tif", cells), make_layer(PLACES, {})
    walks = np.cumsum(RNG.normal(0, 300, (40, 6, 2)), axis=1) + [X, Y]
    roads = make_layer(
        [f"LINESTRING({','.join(f'{x} {y}' for x, y in w)})" for w in walks],
        {},
        kind="LineString",
        name="roads",
    )
    parks = make_layer(
        [box(x, y, x + 500, y + 300) for x, y in walks[:15, -1]], {}, kind="Polygon", name="parks"
    )
    ours = measure(places, RADII="700", RASTERS=[height], LINES=[roads], POLYGONS=[parks])

    circles = run(
        "native:buffer", INPUT=places, DISTANCE=700, SEGMENTS=90, OUTPUT="memory:"
    ).layer()
    zonal = run(
        "native:zonalstatisticsfb",
        INPUT=circles,
        INPUT_RASTER=height,
        STATISTICS=[2],
        OUTPUT="memory:",
    )
    lengths = run("native:sumlinelengths", POLYGONS=circles, LINES=roads, OUTPUT="memory:")
    overlap = run("native:calculatevectoroverlaps", INPUT=circles, LAYERS=[parks], OUTPUT="memory:")
    np.testing.assert_allclose(ours["height_700"], zonal.columns()["_mean"], rtol=1e-3)
    np.testing.assert_allclose(ours["roads_700"], lengths.columns()["LENGTH"], rtol=2e-3)
    np.testing.assert_allclose(ours["parks_700"], overlap.columns()["parks_pc"] / 100, atol=2e-4)
    for layer in (roads, parks):
        nearest = [
            min(f.geometry().distance(p.geometry()) for f in layer.getFeatures())
            for p in places.getFeatures()
        ]
        np.testing.assert_allclose(ours[f"{layer.name()}_d"], nearest, atol=1e-6)
    np.testing.assert_array_equal(ours["min_d"], np.minimum(ours["roads_d"], ours["parks_d"]))


@pytest.mark.parametrize(
    "crs",
    [
        "EPSG:32631",
        "EPSG:4326",
        "EPSG:3857",
        "EPSG:3395",
        "PROJ4:+proj=utm +zone=31 +datum=WGS84 +units=ft",
    ],
)
def test_closed_forms_hold_in_any_crs(tmp_path, crs):
    road = make_layer(
        [f"LINESTRING Z({X - 1500} {Y + 300} 1,{X + 1500} {Y + 300} 2)"],
        {},
        kind="LineStringZ",
        name="road",
    )
    ring = f"{box(X, Y - 9000, X + 9000, Y + 9000)[:-1]},{box(X + 100, Y, X + 200, Y + 100)[8:]}"
    lake = make_layer([ring, box(X + 300, Y, X + 400, Y + 50)], {}, kind="Polygon", name="lake")
    stacks = make_layer(
        [(X + 400, Y), (X, Y - 900), (X + 30_000, Y)], {"tons": ["1,5", "2", "9"]}, name="stacks"
    )
    cover = raster(tmp_path / "lc.tif", np.where(np.arange(200) < 100, 1, 7) * np.ones((200, 1)))
    columns = measure(
        moved(make_layer([(X, Y), (X + 25_000, Y + 25_000), None], {}), crs),
        RADII="500;1000",
        LINES=[moved(road, "EPSG:4326")],
        POLYGONS=[lake],
        POINTS=[stacks],
        SUM_FIELD="tons",
        RASTERS=[cover],
        CATEGORICAL_RASTERS="lc",
    )
    expected = {
        "road_500": 800,
        "road_d": 300,
        "lake_500": 0.5 - 0.04 / np.pi,
        "stacks_500": 1.5,
        "stacks_1k": 3.5,
        "stacks_d": 400,
        "lc1_1k": 0.5,
        "lc7_500": 0.5,
    }
    assert {name: columns[name][0] for name in expected} == pytest.approx(expected, rel=5e-3)
    assert (columns["road_d"][1], columns["road_1k"][1]) == (10_000, 0)
    assert columns["reason"].tolist() == [None, "lc has no data here", "no location"]


def test_a_buffer_smaller_than_a_cell_gets_its_cell(tmp_path):
    coarse = raster(tmp_path / "pm.tif", np.array([[1.0, 2], [3, 4]]), size=5000)
    assert measure(make_layer([(X + 50, Y - 50)], {}), RADII="10", RASTERS=[coarse])["pm_10"] == [4]


def test_a_line_across_the_antimeridian_is_near():
    line = make_layer(["LINESTRING(-179.999 -1,-179.999 1)"], {}, "EPSG:4326", "LineString", "reef")
    columns = measure(make_layer([(179.999, 0)], {}, "EPSG:4326"), LINES=[line])
    assert columns["reef_d"] == pytest.approx([222.64], rel=1e-3)


def test_names_are_short_distinct_and_independent_of_order():
    wanted = [("roads_a1", "_2500"), ("roads_a2", "_2500"), ("Höhe über NN", "_5k")]
    assert field_names(wanted, []) == field_names(wanted[::-1], [])[::-1]
    assert field_names(wanted, []) == ["roaa1_2500", "roaa2_2500", "HöheNN_5k"]
    assert field_names(wanted[:1], []) == ["roaa1_2500"]


def test_a_layer_elsewhere_and_bad_radii_are_refused():
    places, far = make_layer(PLACES, {}), make_layer([(X, 10), (X + 9, 90)], {}, name="wells")
    assert "'wells' does not overlap" in refusal("buffercovariates", INPUT=places, POINTS=[far])
    assert "holds no lines" in refusal("buffercovariates", INPUT=places, LINES=[far])
    assert "separated by semicolons" in refusal(
        "buffercovariates", INPUT=places, POINTS=[places], RADII="100,500"
    )


def test_a_sliver_of_data_and_a_missing_amount_are_doubted(tmp_path):
    degrees = str(tmp_path / "pm.tif")
    gdal.Warp(degrees, raster(tmp_path / "utm.tif", np.full((200, 200), 3.0)), dstSRS="EPSG:4326")
    stacks = make_layer([(X, Y), (X + 1500, Y)], {"tons": [None, 2.0]}, name="stacks")
    places = make_layer([(X - 2400, Y), (X, Y), (X + 1500, Y)], {})
    columns = measure(places, RADII="500", RASTERS=[degrees], POINTS=[stacks], SUM_FIELD="tons")
    assert columns["pm_500"].tolist() == [3, 3, 3]
    assert columns["reason"].tolist() == [
        "pm has data in under a quarter of a circle",
        "a point of stacks nearby has no tons",
        None,
    ]


def test_a_detailed_polygon_is_cut_up_without_being_merged_again(monkeypatch):
    circle = QgsGeometry.fromWkt(f"POINT({X} {Y})").buffer(1000, 1000)
    monkeypatch.setattr(QgsGeometry, "difference", None)
    pieces = list(disjoint_pieces([circle], Task()))
    assert len(pieces) > 60
    assert max(piece.constGet().nCoordinates() for piece in pieces) <= 65
    assert sum(piece.area() for piece in pieces) == pytest.approx(np.pi * 1e6, rel=1e-5)
