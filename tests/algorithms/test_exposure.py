"""Means over areas and over address histories, and models of several periods."""

import datetime

import numpy as np
import pytest
from datasets import BUNDLED, DATA, coordinates, planted_periods, read_csv, shared
from osgeo import gdal
from qgis_support import box, legend, make_layer, refusal, run

MEMORY = "TEMPORARY_OUTPUT"
SAMPLES, CELLS, BLOCKS = (BUNDLED / f"meuse_{n}.gpkg" for n in ("samples", "cells", "blocks"))
RASTERS = BUNDLED / "meuse_covariates.tif"


def means(**parameters):
    return run("areameans", OUTPUT=MEMORY, **parameters).columns()


def polygons(boxes, crs="EPSG:28992", **columns):
    shapes = [b and box(*b) for b in boxes]
    return make_layer(shapes, {"id": range(len(boxes)), **columns}, crs, "Polygon", "areas")


def raster(path, values, left, top, side):
    dataset = gdal.GetDriverByName("GTiff").Create(
        str(path), *values.shape[::-1], 1, gdal.GDT_Float64
    )
    dataset.SetGeoTransform((left, side, 0, top, 0, -side))
    dataset.SetProjection("EPSG:28992")
    dataset.GetRasterBand(1).WriteArray(values)
    return path


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "model.json"
    run("kriging", INPUT=SAMPLES, FIELD="zinc", NUGGET=20000, SILL=120000, RANGE=400, MODEL=path)
    return path


@pytest.fixture(scope="module")
def years(tmp_path_factory):
    """A model of 2000 to 2003."""
    data, _ = planted_periods(np.random.default_rng(0), 60, 4)
    folder, layer = tmp_path_factory.mktemp("years"), make_layer(coordinates(data) + 5e5, data)
    assert "set TIME_FIELD to 'year'" in refusal("kriging", INPUT=layer, FIELD="v", COVARIATES="z")
    paths = {"MODEL": folder / "model.json", "REPORT": folder / "report.html"}
    run("kriging", INPUT=layer, FIELD="v", COVARIATES="z", TIME_FIELD="year", FOLDS=3, **paths)
    assert "60 sites in 4 periods (2000 to 2003)" in paths["REPORT"].read_text(encoding="utf-8")
    return paths["MODEL"]


def test_block_means_and_errors_are_gstats(plain, tmp_path):
    truth = read_csv(DATA / "meuse_block_kriging.csv")
    centres, offsets = coordinates(truth), np.indices((10, 10)).reshape(2, -1).T * 20 - 90
    areas = polygons([(x - 100, y - 100, x + 100, y + 100) for x, y in centres])
    points = np.unique((centres[:, None] + offsets).reshape(-1, 2), axis=0)
    layer = make_layer(points, {"n": range(len(points))}, "EPSG:28992")
    ones = raster(tmp_path / "ones.tif", np.ones((300, 250)), 178_000, 335_000, 20)
    for places in ({"PLACES": layer}, {"WEIGHT_RASTER": ones}):
        found = means(MODEL=plain, INPUT=areas, **places)
        np.testing.assert_allclose(found["pred"], truth["pred"], rtol=1e-6)
        np.testing.assert_allclose(found["pred_se"] ** 2, truth["var"], rtol=1e-6)
        np.testing.assert_allclose(found["weight"], 100)
    found = means(MODEL=plain, INPUT=areas)
    np.testing.assert_allclose(
        [found["pred"], found["pred_se"] ** 2], [truth["pred"], truth["var"]], rtol=0.03
    )


@pytest.mark.parametrize("variable", ["pc2", "zinc"])
def test_a_weighted_mean_is_that_of_the_predictions_at_its_places(meuse_mixtures, variable):
    asked = {
        "MODEL": meuse_mixtures["MODEL"],
        "VARIABLE": variable,
        "THRESHOLD": 300 * (variable == "zinc"),
    }
    each = run("predictpoints", INPUT=CELLS, OUTPUT=MEMORY, **asked).columns()
    whole = polygons([(170_000, 320_000, 190_000, 340_000)])
    found = means(INPUT=whole, PLACES=CELLS, WEIGHT_FIELD="dist", QUANTILES="5;95", **asked)
    for ours, theirs in ((variable, variable), ("share_over", "p_over")):
        assert found[ours][0] == pytest.approx(np.average(each[theirs], weights=each["dist"]))
    assert found["weight"][0] == pytest.approx(each["dist"].sum())
    assert found[f"{variable}_se"][0] < each[f"{variable}_se"].mean() / 3
    assert found[f"{variable}_q5"] < found[variable] < found[f"{variable}_q95"]


def test_an_area_of_one_place_is_the_surface_there(meuse_zinc):
    place = make_layer([(179_500, 331_000)], {"dist": [0.3]}, "EPSG:28992")
    asked = {"MODEL": meuse_zinc, "THRESHOLD": 300}
    point = run("predictpoints", INPUT=place, ERRORS="surface", OUTPUT=MEMORY, **asked).columns()
    found = means(INPUT=polygons([(179_000, 330_000, 180_000, 332_000)]), PLACES=place, **asked)
    for name in ("pred", "pred_se", "pred_lo", "pred_hi", "p_over"):
        assert found[name] == pytest.approx(point[name], rel=1e-4)


def test_rasters_give_what_their_cells_as_places_give(meuse_zinc):
    by_places = means(MODEL=meuse_zinc, INPUT=BLOCKS, PLACES=CELLS)
    outcome = run(
        "areameans", MODEL=meuse_zinc, INPUT=BLOCKS, COVARIATE_RASTERS=RASTERS, OUTPUT=MEMORY
    )
    whole = by_places["weight"] >= 16  # The cells of a smaller area are cut up.
    for name in ("pred", "pred_se"):
        np.testing.assert_allclose(outcome.columns()[name][whole], by_places[name][whole], 1e-4)
    assert legend(outcome.layer())[-1].startswith("Hatched")


def test_every_area_is_kept_and_every_place_counts_once(meuse_zinc):
    x, y = 179_500, 331_000
    boxes = [
        (x - 100, y, x, y + 100),
        (x, y, x + 100, y + 100),
        (0, 0, 9, 9),
        None,
        (x, y + 200, x + 99, y + 299),
    ]
    spots = [
        (x, y + 50),
        (x + 100, y + 100),
        (x - 100, y + 100),
        (x + 5, y + 250),
        (x + 9, y + 250),
        None,
    ]
    columns = {"dist": [0.3, 0.3, 0.3, 0.3, None, 0.3], "people": ["1", "2", "4", "10", "30", "7"]}
    inputs = {"MODEL": meuse_zinc, "INPUT": polygons(boxes), "WEIGHT_FIELD": "people"}
    found = means(PLACES=make_layer(spots, columns, "EPSG:28992"), **inputs)
    assert found["weight"].tolist() == [4, 3, 0, 0, 40]
    assert found["reliable"].tolist() == [1, 1, 0, 0, 0]
    assert np.isfinite(found["pred"]).tolist() == [True, True, False, False, True]
    assert found["doubtful"][4] == 0.75
    assert found["reason"][4].endswith("dist is missing")
    columns["people"][0] = "-5"
    assert "negative number" in refusal(
        "areameans", PLACES=make_layer(spots, columns, "EPSG:28992"), **inputs
    )


def test_an_area_smaller_than_a_cell_gets_its_share_of_the_people(plain, tmp_path):
    people = raster(tmp_path / "people.tif", np.full((6, 5), 800.0), 178_000, 335_000, 1000)
    found = means(
        MODEL=plain, INPUT=polygons([(179_000, 331_000, 179_250, 331_125)]), WEIGHT_RASTER=people
    )
    assert found["weight"] == pytest.approx([25])


def test_invalid_and_scattered_shapes_are_averaged(plain):
    corners = (0, 0), (1, 0), (1, 1), (3, 3), (1, 1), (0, 1), (0, 0)
    spiked = f"(({','.join(f'{179_000 + 100 * x} {331_000 + 100 * y}' for x, y in corners)}))"
    far = [box(179_000 + d, 331_000 + d, 179_001 + d, 331_001 + d)[7:] for d in (0, 800)]
    shapes = [f"MULTIPOLYGON({spiked},{far[1]})", f"MULTIPOLYGON({','.join(far)})"]
    found = means(
        MODEL=plain, INPUT=make_layer(shapes, {"id": [1, 2]}, "EPSG:28992", "MultiPolygon")
    )
    assert found["weight"] == pytest.approx([400, 400], rel=0.2)


def test_an_area_beyond_the_weights_is_doubted(plain, tmp_path):
    people = raster(tmp_path / "people.tif", np.ones((10, 10)), 179_000, 331_100, 10)
    inputs = {"MODEL": plain, "WEIGHT_RASTER": people, "OUTPUT": MEMORY}
    found = run(
        "areameans", INPUT=polygons([(179_000, 331_000, 179_300, 331_100)]), **inputs
    ).columns()
    assert "outside the WEIGHT_RASTER" in found["reason"][0]
    assert "do not overlap" in refusal("areameans", INPUT=polygons([(0, 0, 99, 99)]), **inputs)


def test_what_cannot_be_averaged_is_refused(meuse_zinc):
    assert "PLACES" in refusal("areameans", MODEL=meuse_zinc, INPUT=BLOCKS)
    assert "no periods" in refusal("areameans", MODEL=meuse_zinc, INPUT=BLOCKS, TIME=2020)
    far = polygons([(0, 0, 9, 9)])
    assert "do not overlap" in refusal("areameans", MODEL=meuse_zinc, INPUT=far, PLACES=CELLS)
    forest = DATA / "models" / "v1" / "trees.model.json"
    assert "kriging or mixtures" in refusal("areameans", MODEL=forest, INPUT=BLOCKS)


@pytest.mark.slow
def test_walker_lakes_blocks(tmp_path):
    truth, model = read_csv(shared("data/walker/truth.csv")), tmp_path / "model.json"
    run("kriging", INPUT=shared("data/walker/samples.csv"), FIELD="V", POOL_FIELDS="T", MODEL=model)
    block = ((truth["X"] - 1) // 20 * 15 + (truth["Y"] - 1) // 20).astype(int)
    corners = [(20 * i + 0.5, 20 * j + 0.5) for i in range(13) for j in range(15)]
    found = means(MODEL=model, INPUT=polygons([(x, y, x + 20, y + 20) for x, y in corners], None))
    true = np.bincount(block, truth["V"]) / 400
    assert np.sqrt(np.mean((found["pred"] - true) ** 2)) < 69
    assert 0.9 <= np.mean((found["pred_lo"] <= true) & (true <= found["pred_hi"])) <= 0.98


def at_homes(years, **parameters):
    layer = make_layer(
        [(500_400, 500_500), (500_700, 500_300)], {"z": [0.5, -0.5], "when": ["2001", "2001-05-01"]}
    )
    return run("predictpoints", MODEL=years, INPUT=layer, OUTPUT=MEMORY, **parameters).columns()


def test_points_areas_and_rasters_take_a_time(years, tmp_path):
    expected = at_homes(years, TIME=2001)["pred"]
    np.testing.assert_allclose(at_homes(years, TIME_FIELD="when")["pred"], expected)
    assert not np.isclose(at_homes(years, TIME=2002)["pred"], expected).any()
    assert at_homes(years, TIME=2010)["reliable"].tolist() == [0, 0]
    grid = raster(tmp_path / "z.tif", np.full((1, 1), 0.5), 500_395, 500_505, 10)
    gdal.Open(str(grid), gdal.GA_Update).SetProjection("EPSG:32631")
    inputs = {"MODEL": years, "COVARIATE_RASTERS": grid}
    assert "set TIME" in refusal("predictraster", **inputs)
    run("predictraster", TIME=2001, OUTPUT=tmp_path / "out.tif", **inputs)
    assert gdal.Open(str(tmp_path / "out.tif")).ReadAsArray()[0, 0, 0] == pytest.approx(expected[0])
    areas = polygons([(500_399, 500_499, 500_401, 500_501)], "EPSG:32631", year=[2001])
    assert means(INPUT=areas, **inputs)["pred"] == pytest.approx(expected[:1], rel=0.01)


def histories(years, rows, **parameters):
    homes = [(500_400, 500_500, 0.5), (500_700, 500_300, -0.5)]
    who, home, start, end = zip(*rows)
    columns = {"who": who, "start": start, "end": end, "z": [homes[h][2] for h in home]}
    layer = make_layer(
        [homes[h][:2] for h in home], {**columns, "street": ["1 Elm Road"] * len(who)}
    )
    fields = {"SUBJECT_FIELD": "who", "START_FIELD": "start", "END_FIELD": "end"}
    return {"MODEL": years, "INPUT": layer, "OUTPUT": MEMORY, **fields, **parameters}


def test_a_history_is_the_mean_over_its_days(years):
    rows = [
        ("one", 0, "2001", "2001"),
        ("mover", 0, "1 Jan 2001", "01/01/2002"),
        ("split", 0, "2001-01-01", "2001-06-30"),
        ("mover", 1, "2002-01", "present"),
        ("split", 0, "2001-07-01", "31/12/2001"),
        ("early", 0, "1990", "2001"),
        (None, 1, "2001", "2001"),
    ]
    outcome = run("exposurehistory", **histories(years, rows))
    found, by_year = outcome.columns(), [at_homes(years, TIME=2000 + t) for t in range(4)]
    assert list(found) == [
        "who",
        "pred",
        "pred_se",
        "pred_lo",
        "pred_hi",
        "covered",
        "doubtful",
        "reliable",
        "reason",
    ]
    assert not outcome.layer().isSpatial()
    assert found["who"].tolist() == ["one", "mover", "split", "early", None]
    for name in ("pred", "pred_se", "pred_lo", "pred_hi"):
        assert found[name][[0, 2]] == pytest.approx([by_year[1][name][0]] * 2, rel=1e-6)
    mover, errors = (
        np.array([by_year[t][n][h] for t, h in ((1, 0), (2, 1), (3, 1))])
        for n in ("pred", "pred_se")
    )
    assert found["pred"][1] == pytest.approx(mover.mean())
    assert 1.05 * np.linalg.norm(errors) / 3 < found["pred_se"][1] < 0.95 * errors.mean()
    assert found["covered"] == pytest.approx([1, 1, 1, 1 / 6, 0], abs=1e-3)
    assert found["reliable"].tolist() == [1, 1, 1, 0, 0]
    assert "outside the model's periods" in found["reason"][3]
    within = run(
        "exposurehistory", **histories(years, rows, FROM="2001", TO="2001-12-31")
    ).columns()
    assert within["pred"][:4] == pytest.approx([found["pred"][0]] * 4)


def test_no_address_reaches_a_message_and_identifiers_stay_whole(years):
    rows = [(2**60 + 1, 0, "2001", "2001"), (2**60 + 2, 0, "2001", "2002")]
    layer = run("exposurehistory", **histories(years, rows)).layer()
    assert [feature["who"] for feature in layer.getFeatures()] == [2**60 + 1, 2**60 + 2]
    message = refusal("exposurehistory", **histories(years, rows, END_FIELD="street"))
    assert "row 1 of field 'street'" in message
    assert "Elm" not in message
    shifted = {"who": ["a"], "start": ["2001"], "end": ["2001"], "z": ["12 Elm Road"]}
    layer = make_layer([(500_400, 500_500)], shifted)
    assert "holds a text" in refusal("exposurehistory", **histories(years, rows, INPUT=layer))


@pytest.mark.parametrize(
    ("period", "count", "second"), [("quarter", 8, "2019-Q2"), ("month", 24, "2019-02")]
)
def test_averages_by_quarter_and_month(period, count, second):
    days = [datetime.date(2019, 1, 1) + datetime.timedelta(n) for n in range(0, 716, 6)]
    days = (
        [day for day in days if day < datetime.date(2020, 12, 10)]
        if period == "month"
        else days[:-7]
    )
    values = np.random.default_rng(0).lognormal(size=len(days))
    columns = {"site": ["a"] * len(days), "date": list(map(str, days)), "v": values}
    fields = {"SITE_FIELDS": "site", "DATE_FIELD": "date", "VALUE_FIELDS": "v", "PERIOD": period}
    fields["WEIGHTING"] = "none"
    layer = make_layer([(5e5, 5e5)] * len(days), columns)
    found = run("annualaverages", INPUT=layer, OUTPUT=MEMORY, **fields).columns()
    index = [((day.year - 2019) * 12 + day.month - 1) * count // 24 for day in days]
    np.testing.assert_allclose(
        found["v"][:-1], (np.bincount(index, values) / np.bincount(index))[:-1]
    )
    assert np.isnan(found["v"][-1])
    assert (found["period"][1], found[period][1], found["year"][-1]) == (second, 2, 2020)
