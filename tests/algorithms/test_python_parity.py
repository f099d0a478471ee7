"""Each Python function gives the fields and values of its algorithm."""

import numpy as np
import pytest
from datasets import DATA, read_csv
from qgis_support import bands_of, box, make_layer, run

from mixatlas import core

CRS = "EPSG:28992"
XY = {"xy": ("x", "y")}
MEUSE = read_csv(DATA / "meuse.csv")
CELLS = {name: column[::12] for name, column in read_csv(DATA / "meuse_grid.csv").items()}
ROWS = np.arange(len(CELLS["x"]))
CELLS = {name: CELLS[name] for name in ("x", "y", "dist")} | {"people": 10.0 + ROWS % 7}
BOXES = [(178_500, 329_500, 181_500, 331_010), (178_500, 331_010, 181_600, 333_800)]
SHAPES = [
    {"type": "Polygon", "coordinates": [[(w, s), (e, s), (e, n), (w, n)]]} for w, s, e, n in BOXES
]


def points(columns):
    return make_layer(np.column_stack([columns["x"], columns["y"]]), columns, CRS)


def polygons():
    return make_layer([box(*corners) for corners in BOXES], {}, CRS, "Polygon")


def in_qgis(name, path, options, **layers):
    parameters = {key.rstrip("_").upper(): value for key, value in options.items()}
    return run(name, MODEL=path, OUTPUT="memory:", **parameters, **layers)


def check_same(ours, theirs):
    assert set(ours) == set(theirs)
    for name, column in theirs.items():
        if column.dtype == object:
            assert [cell or None for cell in ours[name]] == [cell or None for cell in column], name
        else:
            expected = pytest.approx(column, rel=1e-6, nan_ok=True)
            assert np.array(ours[name], dtype=float) == expected, name


def saved(tmp_path_factory, columns, y, **options):
    path = tmp_path_factory.mktemp("python") / "model.json"
    kriging = core.Kriging(crs=CRS, folds=2, **XY, **options).fit(columns, y)
    core.save_model(kriging.model_, path)
    return core.load_model(path), path


@pytest.fixture(scope="module")
def with_covariate(tmp_path_factory):
    return saved(
        tmp_path_factory, {name: MEUSE[name] for name in ("x", "y", "dist")}, MEUSE["zinc"]
    )


@pytest.fixture(scope="module")
def without_covariate(tmp_path_factory):
    return saved(tmp_path_factory, {name: MEUSE[name] for name in ("x", "y")}, MEUSE["zinc"])


@pytest.fixture(scope="module")
def over_time(tmp_path_factory):
    columns = {name: np.tile(MEUSE[name][::3], 3) for name in ("x", "y")}
    columns["year"] = np.repeat([2010, 2011, 2012], 52)
    noise = np.random.default_rng(0).normal(0, 0.1, 156)
    values = np.tile(np.log(MEUSE["zinc"][::3]), 3) + columns["year"] % 3 + noise
    return saved(tmp_path_factory, columns, values, time_field="year")


def test_means_over_places(with_covariate):
    model, path = with_covariate
    options = {"threshold": 400, "weight_field": "people", "quantiles": "10;90"}
    theirs = in_qgis("areameans", path, options, INPUT=polygons(), PLACES=points(CELLS))
    check_same(core.area_means(model, SHAPES, places=CELLS, **XY, **options), theirs.columns())


def test_means_over_land_at_a_time(over_time):
    model, path = over_time
    options = {"threshold": 7, "time": "2011"}
    theirs = in_qgis("areameans", path, options, INPUT=polygons())
    check_same(core.area_means(model, SHAPES, **options), theirs.columns())


def test_histories_over_time(over_time):
    model, path = over_time
    homes = CELLS | {"who": ROWS // 2, "first": 2009 + ROWS % 2 * 2, "last": 2010 + ROWS % 2 * 2}
    options = {"subject_field": "who", "start_field": "first", "end_field": "last", "from_": "2010"}
    theirs = in_qgis("exposurehistory", path, options, INPUT=points(homes))
    check_same(core.exposure_history(model, homes, **XY, **options), theirs.columns())


@pytest.mark.parametrize("window", [{}, {"window": "2 years", "time_field": "seen"}])
def test_health_effects(with_covariate, over_time, window):
    model, path = over_time if window else with_covariate
    rng = np.random.default_rng(0)
    cohort = CELLS | {"age": rng.uniform(40, 80, len(ROWS)), "ill": rng.integers(0, 2, len(ROWS))}
    cohort["seen"] = 2011 + ROWS % 2
    options = {"endpoint": "ill", "confounders": "age", "bootstrap": 20, "increment": "2", **window}
    theirs = in_qgis("healtheffects", path, options, INPUT=points(cohort))
    ours = core.health_effects(model, cohort, **XY, **options)
    assert ours.family == theirs["FAMILY"] == "logistic"
    check_same(ours.table, theirs.columns())


def test_next_samples(with_covariate, without_covariate):
    model, path = with_covariate
    options = {"count": 3, "threshold": 400}
    theirs = in_qgis("nextsamples", path, options, CANDIDATES=points(CELLS))
    check_same(core.next_samples(model, candidates=CELLS, **XY, **options), theirs.columns())

    model, path = without_covariate
    theirs = in_qgis("nextsamples", path, {"count": 2}, AREA=polygons())
    ours = core.next_samples(model, 2, area=SHAPES)
    sites = [feature.geometry().asPoint() for feature in theirs.layer().getFeatures()]
    where = {"x": np.array([p.x() for p in sites]), "y": np.array([p.y() for p in sites])}
    check_same(ours, theirs.columns() | where)


def test_simulated_maps(without_covariate, tmp_path):
    model, path = without_covariate
    grid = {"EXTENT": f"179000,179400,330000,330100 [{CRS}]", "PIXEL_SIZE": 100}
    run("simulatemaps", MODEL=path, DRAWS=2, SEED=4, OUTPUT=tmp_path / "maps.tif", **grid)
    centres = {"x": 179_050 + 100 * np.arange(4), "y": [330_050] * 4}
    ours = core.simulate_maps(model, centres, draws=2, seed=4, **XY)
    for band, name in zip(bands_of(tmp_path / "maps.tif").values(), ("draw_1", "draw_2")):
        assert ours[name] == pytest.approx(band[0], rel=1e-5)


def test_health_impact(with_covariate):
    model, path = with_covariate
    places = CELLS | {"old": 1.0 * (ROWS % 3)}
    options = {"weight_field": "people", "rate": 0.01, "risk": 1.02, "increment": 100}
    options["group_fields"] = "old"
    layers = {"INPUT": points(places), "AREAS": polygons(), "GROUPS": "memory:"}
    theirs = in_qgis("healthimpact", path, options, **layers)
    ours = core.health_impact(model, places, areas=SHAPES, **XY, **options)
    assert ours.cases_hi == pytest.approx(theirs["CASES_HI"])
    check_same(ours.table, theirs.columns())
    check_same(ours.groups, theirs.columns("GROUPS"))


@pytest.mark.parametrize("target", ["zinc", "lime"])
def test_boosting_is_the_model_that_qgis_trains(target, tmp_path):
    samples = {name: MEUSE[name] for name in ("x", "y", "dist", "elev")}
    boosting = core.Boosting(crs=CRS, folds=3, **XY).fit(samples, MEUSE[target])
    core.save_model(boosting.model_, tmp_path / "python.json")
    layer = points(samples | {"target": MEUSE[target]})
    asked = {"TARGET": "target", "FEATURES": "dist;elev", "FOLDS": 3}
    trained = run("trainmodel", INPUT=layer, MODEL=tmp_path / "qgis.json", **asked)
    assert boosting.fit_.score == pytest.approx(trained["SCORE"])
    ours, theirs = (
        in_qgis("predictpoints", tmp_path / name, {}, INPUT=layer).columns()
        for name in ("python.json", "qgis.json")
    )
    check_same(ours, theirs)
