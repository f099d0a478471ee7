"""``simulatemaps``, ``nextsamples``, ``healthimpact``, and the area over a threshold."""

import numpy as np
import pytest
from datasets import BUNDLED, coordinates, planted_periods
from qgis.core import QgsRasterLayer, QgsVectorLayer
from qgis_support import Log, attempt, bands_of, box, columns_of, legend, make_layer, refusal, run

MEMORY = "TEMPORARY_OUTPUT"
SAMPLES, CELLS, BLOCKS = (BUNDLED / f"meuse_{n}.gpkg" for n in ("samples", "cells", "blocks"))
RASTERS = BUNDLED / "meuse_covariates.tif"
RISK = {"RATE": 0.01, "RISK": 1.08, "RISK_LO": 1.06, "RISK_HI": 1.09, "INCREMENT": 100}
WHOLE = (170_000, 320_000, 190_000, 340_000)


def polygons(*boxes, crs="EPSG:28992"):
    return make_layer([box(*b) for b in boxes], {"id": range(len(boxes))}, crs, "Polygon", "areas")


def locations(layer):
    points = (feature.geometry().asPoint() for feature in layer.getFeatures())
    return np.array([(point.x(), point.y()) for point in points])


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    path = tmp_path_factory.mktemp("ordinary") / "model.json"
    run("kriging", INPUT=SAMPLES, FIELD="zinc", FOLDS=2, MODEL=path)
    return path


@pytest.fixture(scope="module")
def homes():
    """Meuse's cells, with people of whom one group lives by the river."""
    cells = QgsVectorLayer(str(CELLS))
    columns = columns_of(cells)
    people = np.random.default_rng(0).integers(20, 200, len(columns["dist"]))
    fields = {
        "address": [f"{row} Secret Lane" for row in range(len(people))],
        **{name: columns[name] for name in ("dist", "soil", "ffreq")},
        "people": people,
        "riverside": people * (columns["dist"] < 0.15),
    }
    return make_layer(locations(cells), fields, "EPSG:28992", name="homes")


@pytest.mark.parametrize("errors", ["measurement", "surface"])
def test_draws_have_the_mean_and_error_of_the_predicted_raster(meuse_zinc, tmp_path, errors):
    given = {"MODEL": meuse_zinc, "COVARIATE_RASTERS": RASTERS, "ERRORS": errors}
    run("predictraster", **given, OUTPUT=tmp_path / "map.tif")
    outcome = run(
        "simulatemaps", **given, DRAWS=400, OUTPUT=tmp_path / "draws.tif", UNRELIABLE=MEMORY
    )
    predicted = bands_of(tmp_path / "map.tif")
    bands = bands_of(tmp_path / "draws.tif")
    assert list(bands)[::399] == ["draw_1", "draw_400"]
    draws = np.array(list(bands.values()))
    np.testing.assert_array_equal(np.isnan(draws).any(axis=0), np.isnan(predicted["pred"]))
    assert np.nanmax(np.abs(draws.mean(axis=0) - predicted["pred"]) / predicted["pred_se"]) < 0.25
    assert np.nanmean(draws.std(axis=0) / predicted["pred_se"]) == pytest.approx(1, abs=0.02)
    assert QgsRasterLayer(str(tmp_path / "draws.tif")).renderer().type() == "singlebandpseudocolor"
    assert legend(outcome.layer("UNRELIABLE"))[0].startswith("Hatched")


def test_a_seed_gives_one_raster_whatever_the_threads(ordinary, tmp_path, monkeypatch):
    def drawn(seed, threads):
        monkeypatch.setattr("mixatlas.algorithms.compat.allowed_threads", lambda _: threads)
        path = tmp_path / f"{seed}_{threads}.tif"
        run("simulatemaps", MODEL=ordinary, PIXEL_SIZE=20, DRAWS=70, SEED=seed, OUTPUT=path)
        return bands_of(path)["draw_70"]

    first = drawn(1, 1)
    assert min(first.shape) > 128
    np.testing.assert_array_equal(first, drawn(1, 4))
    assert not np.allclose(first, drawn(2, 4), rtol=0.1)


def test_a_mixture_or_a_pollutant_is_drawn(meuse_mixtures, tmp_path):
    given = {"MODEL": meuse_mixtures["MODEL"], "COVARIATE_RASTERS": RASTERS, "DRAWS": 2}
    assert "The variable is pc1" in run("simulatemaps", **given, OUTPUT=tmp_path / "a.tif").log
    run("simulatemaps", **given, VARIABLE="Zinc", OUTPUT=tmp_path / "b.tif")
    assert np.nanmin(bands_of(tmp_path / "a.tif")["draw_1"]) < 0
    assert 300 < np.nanmean(bands_of(tmp_path / "b.tif")["draw_1"]) < 500
    assert "from 1 to 1,000" in refusal("simulatemaps", **{**given, "DRAWS": 1001})
    assert "set VARIABLE to one of" in refusal("simulatemaps", **given, VARIABLE="gold")


def test_the_area_over_a_threshold_is_that_of_simulated_maps(meuse_zinc, tmp_path):
    given = {"MODEL": meuse_zinc, "COVARIATE_RASTERS": RASTERS}
    found = run("areameans", **given, INPUT=polygons(WHOLE), THRESHOLD=500, OUTPUT=MEMORY).columns()
    run("simulatemaps", **given, DRAWS=500, SEED=5, OUTPUT=tmp_path / "draws.tif")
    areas = [1600 * np.sum(cells > 500) for cells in bands_of(tmp_path / "draws.tif").values()]
    ours = [found[f"area_over{end}"][0] for end in ("", "_lo", "_hi")]
    expected = [np.mean(areas), *np.quantile(areas, [0.025, 0.975])]
    np.testing.assert_allclose(ours, expected, atol=0.5 * np.std(areas))
    assert found["area_over"] == pytest.approx(found["share_over"] * 3103 * 1600)


def test_the_area_is_of_the_land_and_the_share_of_the_people(meuse_zinc, homes):
    given = {"MODEL": meuse_zinc, "INPUT": BLOCKS, "THRESHOLD": 500, "OUTPUT": MEMORY}
    land = run("areameans", **given, COVARIATE_RASTERS=RASTERS).columns()
    people = {"PLACES": homes, "WEIGHT_FIELD": "riverside"}
    both = run("areameans", **given, **people, COVARIATE_RASTERS=RASTERS).columns()
    np.testing.assert_allclose(both["area_over"], land["area_over"])
    assert np.nanmean(both["share_over"] - land["share_over"]) > 0.1

    inside = polygons((179_000, 330_000, 179_700, 331_000))
    areas = [
        run("areameans", **{**given, "INPUT": inside}, **source).columns()["area_over"]
        for source in (people, {"COVARIATE_RASTERS": RASTERS})
    ]
    assert areas[0] == pytest.approx(areas[1], rel=0.1)


def test_land_far_from_the_samples_is_hatched_even_if_the_people_are_near(ordinary, tmp_path):
    town = make_layer([(179_500, 331_000)], {"n": [10]}, "EPSG:28992")
    given = {"MODEL": ordinary, "INPUT": polygons(WHOLE), "PLACES": town}
    assert run("areameans", **given, OUTPUT=MEMORY).columns()["reliable"] == 1
    found = run("areameans", **given, THRESHOLD=500, OUTPUT=tmp_path / "a.shp").columns()
    assert (found["reliable"], found["doubtful"]) == (0, 0)
    assert "land, for area_over, is not reliable: far from" in found["reason"][0]
    assert found["area_ov_lo"] < found["area_over"] < found["area_ov_hi"]


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "+proj=utm +zone=31 +units=us-ft"])
def test_the_area_is_in_square_metres_in_any_crs(ordinary, crs):
    square = polygons((179_000, 330_000, 180_000, 331_000))
    target = crs if crs.startswith("EPSG") else f"PROJ4:{crs} +datum=WGS84"
    moved = run("native:reprojectlayer", INPUT=square, TARGET_CRS=target, OUTPUT=MEMORY).layer()
    found = run("areameans", MODEL=ordinary, INPUT=moved, THRESHOLD=-1, OUTPUT=MEMORY).columns()
    assert found["area_over_lo"] == pytest.approx(1e6, rel=2e-3)


def test_next_samples_lie_in_the_area_and_the_first_few_stay(ordinary, tmp_path):
    area = polygons((179_000, 330_000, 180_000, 331_000))
    outcome = run(
        "nextsamples", MODEL=ordinary, AREA=area, OUTPUT=MEMORY, REPORT=tmp_path / "r.html"
    )
    found = outcome.columns()
    xy = locations(outcome.layer())
    assert found["rank"].tolist() == list(range(1, 11))
    assert ((xy > [179_000, 330_000]) & (xy < [180_000, 331_000])).all()
    assert (np.diff(found["error_left"]) < 0).all()
    assert outcome.layer().labeling().settings().fieldName == "rank"
    assert "With 10 new samples, expect" in (tmp_path / "r.html").read_text(encoding="utf-8")
    fewer = run("nextsamples", MODEL=ordinary, AREA=area, COUNT=3, OUTPUT=MEMORY)
    np.testing.assert_array_equal(locations(fewer.layer()), xy[:3])


def test_candidates_keep_their_fields_and_those_without_a_covariate_are_passed_over(
    meuse_zinc, tmp_path
):
    table = tmp_path / "wells.csv"
    table.write_text("well,x,y,dist\nA,179500,330500,0.4\nB,180400,330300,\nC,180600,330400,0.1\n")
    outcome = run(
        "nextsamples", MODEL=meuse_zinc, CANDIDATES=table, COUNT=5, OUTPUT=tmp_path / "next.gpkg"
    )
    assert outcome.columns()["well"].tolist() == ["C", "A"]
    assert locations(outcome.layer())[0].tolist() == [180_600, 330_400]
    assert "Passed over 1 candidate" in outcome.log
    assert "only 2 to choose from" in outcome.log


def test_candidates_may_have_the_key_of_a_geopackage(meuse_zinc, tmp_path):
    outcome = run("nextsamples", MODEL=meuse_zinc, CANDIDATES=CELLS, OUTPUT=tmp_path / "next.gpkg")
    assert sorted(outcome.columns()["rank"]) == list(range(1, 11))


def test_a_candidate_with_an_unlikely_covariate_is_marked(meuse_zinc):
    wells = make_layer(
        [(179_500, 330_500), (183_000, 330_500)], {"dist": [50.0, 0.3]}, "EPSG:28992"
    )
    found = run("nextsamples", MODEL=meuse_zinc, CANDIDATES=wells, OUTPUT=MEMORY).columns()
    assert dict(zip(found["dist"], found["reliable"])) == {50: 0, 0.3: 1}


def test_sites_for_people_go_where_they_live_and_no_home_is_named(meuse_mixtures, homes, tmp_path):
    given = {"MODEL": meuse_mixtures["MODEL"], "PLACES": homes, "WEIGHT_FIELD": "riverside"}
    outcome = run("nextsamples", **given, OUTPUT=MEMORY, REPORT=tmp_path / "r.html")
    assert outcome.columns()["dist"].max() < 0.2
    assert "Secret" not in outcome.log + (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "set VARIABLE" in refusal("nextsamples", **given, THRESHOLD=500)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({}, "needs 'dist' wherever it predicts"),
        ({"COUNT": 501}, "the limit is 500"),
        ({"AREA": SAMPLES}, "holds no polygons"),
        ({"WEIGHT_FIELD": "dist"}, "give that layer too"),
    ],
)
def test_next_samples_refuse_with_a_remedy(meuse_zinc, parameters, words):
    assert words in refusal("nextsamples", MODEL=meuse_zinc, **parameters)


def test_cases_add_up_from_places_to_areas_and_groups(meuse_zinc, homes, tmp_path):
    given = {"MODEL": meuse_zinc, "INPUT": homes, "WEIGHT_FIELD": "people", **RISK}
    report = tmp_path / "r.html"
    places = run(
        "healthimpact",
        **given,
        GROUP_FIELDS="riverside",
        OUTPUT=MEMORY,
        GROUPS=MEMORY,
        REPORT=report,
    )
    areas = run("healthimpact", **given, AREAS=BLOCKS, OUTPUT=tmp_path / "areas.gpkg")
    for outcome in (places, areas):
        assert np.nansum(outcome.columns()["cases"]) == pytest.approx(places["CASES"])
    assert places["CASES_LO"] == pytest.approx(areas["CASES_LO"])
    assert places["CASES_LO"] < places["CASES"] < places["CASES_HI"]
    assert legend(areas.layer())[0] == "Cases due to zinc, per 100,000 people"
    assert legend(areas.layer())[-1].startswith("Hatched")

    predicted = run("predictpoints", MODEL=meuse_zinc, INPUT=homes, OUTPUT=MEMORY).columns()
    np.testing.assert_allclose(places.columns()["exposure"], predicted["pred"])
    np.testing.assert_array_equal(places.columns()["reliable"], predicted["reliable"])
    groups = places.columns("GROUPS")
    assert groups["group"].tolist() == ["everyone", "riverside"]
    riverside = np.average(predicted["pred"], weights=predicted["riverside"])
    assert groups["exposure"][1] == pytest.approx(riverside)
    assert 0 < groups["difference_lo"][1] < groups["difference"][1] < groups["difference_hi"][1]
    text = report.read_text(encoding="utf-8")
    assert "clearly above everyone" in text
    assert "Secret" not in text + places.log


def test_rates_may_be_for_many_people_and_differ_by_place(ordinary, tmp_path):
    table = tmp_path / "towns.csv"
    table.write_text(
        "x,y,pop,deaths\n179500,330500,12000,900\n180000,331500,300,1200\n180100,331600,50,\n"
    )
    given = {
        "MODEL": ordinary,
        "INPUT": table,
        "WEIGHT_FIELD": "pop",
        "RISK": 1.001,
        "OUTPUT": MEMORY,
    }
    assert "set RATE_PER" in refusal("healthimpact", **given, RATE_FIELD="deaths")
    found = run("healthimpact", **given, RATE_FIELD="deaths", RATE_PER=100_000).columns()
    shares = 1 - 1.001 ** (-found["exposure"] / 10)
    np.testing.assert_allclose(found["cases"], [108, 3.6, np.nan] * shares, rtol=0.01)
    assert found["reason"][2] == "its rate is missing"


def test_an_area_far_from_the_monitors_is_hatched(ordinary):
    towns = make_layer([(179_500, 331_000), (183_000, 331_000)], {"n": [10, 10]}, "EPSG:28992")
    areas = polygons((179_000, 330_000, 180_000, 332_000), (182_000, 330_000, 184_000, 332_000))
    given = {"MODEL": ordinary, "INPUT": towns, "WEIGHT_FIELD": "n", "AREAS": areas, **RISK}
    found = run("healthimpact", **given, OUTPUT=MEMORY).columns()
    assert found["reliable"].tolist() == [1, 0]
    assert "far from every monitor" in found["reason"][1]
    assert (found["cases"] > 0).all()


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"RATE": None}, "either RATE or RATE_FIELD"),
        ({"RATE": 900}, "RATE_PER"),
        ({"RISK": 0.08}, "for 8% more cases, give 1.08"),
        ({"RISK_HI": None}, "both RISK_LO and RISK_HI"),
        ({"RISK_LO": 1.1}, "ends of its 95% interval"),
        ({"INCREMENT": 0}, "INCREMENT must be above zero"),
        ({"GROUP_FIELDS": "dist"}, "Layer 'homes': field 'dist' holds shares"),
        ({"AREAS": SAMPLES}, "holds no polygons"),
    ],
)
def test_a_health_impact_refuses_with_a_remedy(meuse_zinc, homes, parameters, words):
    given = {"MODEL": meuse_zinc, "INPUT": homes, "WEIGHT_FIELD": "people", **RISK, **parameters}
    assert words in refusal("healthimpact", **given)


@pytest.mark.parametrize(
    ("slip", "words"),
    [({"RISK": 8}, "Check that RISK is a ratio"), ({"RATE": 0.9}, "check it, and RATE_PER")],
)
def test_a_likely_slip_of_units_is_questioned(ordinary, slip, words):
    town = make_layer([(179_500, 331_000)], {"n": [10]}, "EPSG:28992")
    given = {"MODEL": ordinary, "INPUT": town, "WEIGHT_FIELD": "n", "RATE": 0.01, "RISK": 1.001}
    assert words in run("healthimpact", **{**given, **slip}).log
    assert words not in run("healthimpact", **given).log


def test_each_tool_takes_a_period(tmp_path):
    data, _ = planted_periods(np.random.default_rng(0), 50, 3)
    data["v"] = data["v"] * np.where(data["year"] == 2002, 10, 1)
    model = tmp_path / "model.json"
    layer = make_layer(coordinates(data) + 5e5, data)
    run("kriging", INPUT=layer, FIELD="v", TIME_FIELD="year", FOLDS=2, MODEL=model)
    town = make_layer([(500_500, 500_500)], {"n": [1000]})

    def results(year):
        given = {"MODEL": model, "TIME": year}
        run("simulatemaps", **given, DRAWS=3, PIXEL_SIZE=50, OUTPUT=tmp_path / f"{year}.tif")
        return np.array(
            [
                bands_of(tmp_path / f"{year}.tif")["draw_1"].mean(),
                run("nextsamples", **given, COUNT=1, OUTPUT=MEMORY).columns()["error_left"][0],
                run("healthimpact", **given, INPUT=town, WEIGHT_FIELD="n", **RISK)["CASES"],
            ]
        )

    assert (results("2002") > 3 * results("2001")).all()
    assert "set TIME" in refusal("nextsamples", MODEL=model)
    assert "outside the data" in run("nextsamples", MODEL=model, TIME="2025", OUTPUT=MEMORY).log

    square = polygons((500_200, 500_200, 500_800, 500_800), crs="EPSG:32631")

    def area_over(*years):
        towns = make_layer([(500_500, 500_500)] * len(years), {"year": years})
        given = {"MODEL": model, "INPUT": square, "PLACES": towns, "THRESHOLD": 25}
        return run("areameans", **given, OUTPUT=MEMORY).columns()["area_over"]

    assert area_over(2002) > 3 * area_over(2001)
    assert area_over(2002, 2001) == pytest.approx((area_over(2001) + area_over(2002)) / 2)
    both = make_layer([(500_500, 500_500)] * 2, {"year": [2001, 2002], "n": [1000, 1000]})
    outcome = run("healthimpact", MODEL=model, INPUT=both, WEIGHT_FIELD="n", **RISK)
    assert "cases over 2 periods" in outcome.log


@pytest.mark.parametrize("name", ["simulatemaps", "nextsamples", "healthimpact"])
def test_cancelling_leaves_nothing(ordinary, homes, tmp_path, name):
    given = {
        "simulatemaps": {"PIXEL_SIZE": 10, "OUTPUT": tmp_path / "out.tif"},
        "nextsamples": {"OUTPUT": tmp_path / "out.gpkg"},
        "healthimpact": {
            "INPUT": homes,
            "WEIGHT_FIELD": "people",
            **RISK,
            "OUTPUT": tmp_path / "out.gpkg",
        },
    }
    assert not attempt(name, Log(cancel_at=30), MODEL=ordinary, **given[name]).succeeded
    assert not list(tmp_path.iterdir())
