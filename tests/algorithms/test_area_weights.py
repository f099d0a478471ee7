"""Who counts for an area: people just outside its outline do, and codes for no data do not."""

import numpy as np
import pytest
from datasets import BUNDLED, read_csv, shared
from osgeo import gdal
from qgis_support import box, make_layer, refusal, run

CORNER = np.array([179_000, 331_000])


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    path = tmp_path_factory.mktemp("zinc") / "model.json"
    fixed = {"NUGGET": 20000, "SILL": 120000, "RANGE": 400}
    run("kriging", INPUT=BUNDLED / "meuse_samples.gpkg", FIELD="zinc", MODEL=path, **fixed)
    return {"MODEL": path, "OUTPUT": "memory:"}


def squares(corners):
    shapes = [box(*(CORNER + corner), *(CORNER + corner + 100)) for corner in corners]
    return make_layer(shapes, {"id": range(len(shapes))}, "EPSG:28992", "Polygon")


def people(columns, rows, more=()):
    """One in every 10 m square, so a hundred in each area."""
    spots = [*(np.indices((columns, rows)).reshape(2, -1).T * 10 + 5), *more]
    return make_layer(CORNER + spots, {"n": range(len(spots))}, "EPSG:28992")


def test_a_place_just_outside_counts_for_the_nearest_area_and_its_copies(settings):
    places = people(20, 10, [(90, -5), (110, -15), (220, 50), (500, 50)])
    areas = squares([(0, 0), (100, 0), (0, 0)])
    outcome = run("areameans", INPUT=areas, PLACES=places, **settings)
    assert outcome.columns()["weight"].tolist() == [101, 102, 101]
    assert "Counted 3 places just outside" in outcome.log
    assert "Left out 1 place in no area" in outcome.log


@pytest.mark.parametrize("omitted", [0, 12])
def test_the_people_of_an_area_that_was_left_out_are_nobody_elses(settings, omitted):
    corners = np.delete(np.indices((5, 5)).reshape(2, -1).T * 100, omitted, axis=0)
    found = run("areameans", INPUT=squares(corners), PLACES=people(50, 50), **settings).columns()
    assert found["weight"].tolist() == [100] * 24
    assert found["reliable"].all()


def test_a_small_area_that_was_left_out_between_large_ones_is_nobody_elses(settings):
    """All of its people are within a quarter of a neighbour's width."""
    spots = np.indices((44, 10)).reshape(2, -1).T * 10 + 5
    places = make_layer(CORNER + spots, {"n": range(len(spots))}, "EPSG:28992")
    areas = squares([(0, 0), (100, 0), (240, 0), (340, 0)])
    found = run("areameans", INPUT=areas, PLACES=places, **settings).columns()
    assert found["weight"].tolist() == [100] * 4


def test_people_between_outlines_that_fail_to_meet_count(settings):
    areas = squares([(0, 0), (110, 0)])
    found = run("areameans", INPUT=areas, PLACES=people(21, 10), **settings).columns()
    assert found["weight"].sum() == 210


def test_an_area_that_may_have_lost_many_people_is_not_reliable(settings):
    shore = [(x, y) for x in range(5, 100, 4) for y in (-5, -10)]
    found = run("areameans", INPUT=squares([(0, 0)]), PLACES=people(10, 10, shore), **settings)
    assert found.columns()["weight"].tolist() == [100]
    assert "just outside its outline" in found.columns()["reason"][0]


@pytest.mark.slow
def test_atlantic_county_keeps_its_islands(tmp_path):
    model = tmp_path / "model.json"
    monitors = shared("data/epa_speciation/monitors.gpkg")
    run("kriging", INPUT=monitors, FIELD="PM25", POOL_FIELDS="network", MODEL=model)
    path = shared("data/epa_speciation/tracts.csv")
    inputs = {"INPUT": shared("data/ncovr/ncovr.gpkg"), "PLACES": path, "MODEL": model}
    found = run("areameans", WEIGHT_FIELD="pop_2500m", OUTPUT="memory:", **inputs).columns()
    tracts = read_csv(path)
    own = tracts["pop_2500m"][tracts["geoid"] // 1e6 == 34001].sum()
    assert found["weight"][found["FIPS"] == "34001"] == pytest.approx([own], rel=0.02)


def weights(folder, cell, elsewhere=40):
    """Forty people in each cell of the first square, but for one."""
    cells = np.full((10, 20), 40.0)
    cells[0, 0] = cell
    cells[0, -1] = elsewhere
    path = folder / f"people_{cell:g}_{elsewhere}.tif"
    dataset = gdal.GetDriverByName("GTiff").Create(str(path), 20, 10, 1, gdal.GDT_Float32)
    dataset.SetGeoTransform((179_000, 10, 0, 331_100, 0, -10))
    dataset.SetProjection("EPSG:28992")
    dataset.GetRasterBand(1).WriteArray(cells)
    return {"INPUT": squares([(0, 0)]), "WEIGHT_RASTER": path}


@pytest.mark.parametrize(
    "cell", [3.4e38, -3.4028235e38, 4294967295, 65535, 32767, 9999, 9999999, 10**9]
)
def test_a_code_for_no_data_decides_no_mean(settings, tmp_path, cell):
    right = run("areameans", **weights(tmp_path, 0), **settings).columns()
    given = {**weights(tmp_path, cell), **settings}
    if 0 < cell <= 1e9:
        assert f"set MISSING_CODES={cell}" in refusal("areameans", **given)
        given["MISSING_CODES"] = str(cell)
    found = run("areameans", **given).columns()
    assert found["weight"] == pytest.approx([99 * 40])
    assert found["pred"] == pytest.approx(right["pred"])


def test_a_crowded_cell_is_no_code(settings, tmp_path):
    for given in (
        weights(tmp_path, 9999, elsewhere=8000),
        {**weights(tmp_path, 9999), "VALUE_CODES": "9999=9999"},
    ):
        found = run("areameans", **given, **settings).columns()
        assert found["weight"] == pytest.approx([99 * 40 + 9999])


def test_a_cell_just_outside_counts_for_the_nearest_area(settings, tmp_path):
    shapes = [box(*CORNER, *(CORNER + 100)), box(*(CORNER + (100, 0)), *(CORNER + (190, 100)))]
    areas = make_layer(shapes, {"id": [1, 2]}, "EPSG:28992", "Polygon")
    given = {**weights(tmp_path, 40, elsewhere=1040), "INPUT": areas}
    assert run("areameans", **given, **settings).columns()["weight"].tolist() == [4000, 5000]


def test_small_areas_need_few_points(tmp_path, monkeypatch):
    samples = BUNDLED / "meuse_samples.gpkg"
    model = run("kriging", INPUT=samples, FIELD="zinc", FOLDS=2, MODEL=tmp_path / "m.json")["MODEL"]
    corners = [(179_000 + 90 * k, 330_000 + 150 * k) for k in range(20)]
    shapes = [f"POLYGON(({x} {y},{x + 150} {y},{x + 40} {y + 170},{x} {y}))" for x, y in corners]
    areas = make_layer(shapes, {"id": range(20)}, "EPSG:28992", "Polygon")
    few = run("areameans", MODEL=model, INPUT=areas, OUTPUT="memory:").columns()
    monkeypatch.setattr("mixatlas.core.models.area_land._POINTS_IF_EVEN", 1500)
    many = run("areameans", MODEL=model, INPUT=areas, OUTPUT="memory:").columns()
    assert (few["weight"] < 200).any()
    assert (np.abs(few["pred"] - many["pred"]) < 0.05 * many["pred_se"]).all()
    np.testing.assert_allclose(few["pred_se"], many["pred_se"], rtol=0.03)
