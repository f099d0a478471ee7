import base64
import html
import re
from itertools import combinations

import numpy as np
import pytest
from datasets import BUNDLED, DATA, read_csv
from qgis_support import make_layer, run

from mixatlas import core
from mixatlas.algorithms.reports.maps import ReportMap
from mixatlas.algorithms.reports.overview import coarse_maps
from mixatlas.algorithms.reports.shares import whole_percentages
from mixatlas.algorithms.tools.kriging.report import kriging_report

SAMPLES = BUNDLED / "meuse_samples.gpkg"
MEUSE = read_csv(DATA / "meuse.csv")
XY = np.column_stack([MEUSE["x"], MEUSE["y"]])
QUICK = {"FOLDS": 2, "COVARIANCE": "exponential"}
SURFACE = "The predictions, with a dot at each sample."


def report(folder, name, **parameters):
    run(name, **parameters, REPORT=folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def opening(page):
    lines = re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", page)
    return {label: html.unescape(text) for label, text in lines}


def top(page):
    return page.partition("<h2>")[0]


def first_figure(page):
    return base64.b64decode(re.search('src="data:image/svg.xml;base64,(.*?)"', page)[1]).decode()


@pytest.fixture(scope="module")
def zinc():
    return core.fit_kriging(MEUSE, "zinc", xy=("x", "y"), crs="EPSG:28992", folds=2, units="mg/kg")


def test_kriging_opens_with_four_lines_and_the_map_and_units_stay_text(tmp_path):
    page = report(tmp_path, "kriging", INPUT=SAMPLES, FIELD="zinc", UNITS="<b>$x$", **QUICK)
    lines = opening(page)
    assert list(lines) == ["Result", "How good", "Weak spots", "What to do"]
    assert "155 samples. The values run from 113 to 1,839 <b>$x$." in lines["Result"]
    assert re.search(r"\(RMSE\) is \d+ <b>\$x\$", lines["How good"])
    assert SURFACE in top(page)
    assert "<b>" not in page
    assert "&lt;b&gt;$x$" in first_figure(page)


def test_a_surface_needs_its_covariates_as_rasters(tmp_path):
    given = {"INPUT": SAMPLES, "FIELD": "zinc", **QUICK}
    of_fields = top(report(tmp_path, "kriging", **given, COVARIATES="dist"))
    assert "The prediction at each site" in of_fields
    rasters = [str(BUNDLED / "meuse_covariates.tif")]
    given.update(COVARIATE_RASTERS=rasters, CATEGORICAL_RASTERS="soil;ffreq")
    assert SURFACE in top(report(tmp_path, "kriging", **given))


def test_the_coarse_map_holds_the_models_predictions_and_every_sample(zinc):
    (shown,) = coarse_maps(zinc.model)
    left, bottom, right, upper = shown.extent
    cell = (right - left) / shown.values.shape[1]
    rows = ((upper - XY[:, 1]) // cell).astype(int)
    columns = ((XY[:, 0] - left) // cell).astype(int)
    centres = {"x": left + cell * (columns + 0.5), "y": upper - cell * (rows + 0.5)}
    expected = core.predict(zinc.model, centres, xy=("x", "y"))
    np.testing.assert_allclose(shown.values[rows, columns], expected["pred"], rtol=1e-4)
    assert (upper - bottom) / shown.values.shape[0] == pytest.approx(cell)
    assert np.isnan(shown.values[0, 0])


def test_a_given_map_is_shown_instead(zinc):
    values = np.arange(100.0).reshape(10, 10)
    extent = (*XY.min(axis=0), *XY.max(axis=0))
    shown = ReportMap(values, values < 20, extent, XY, threshold=50)
    page = kriging_report(zinc, "meuse", [], shown).html()
    assert "20% of the map is hatched" in opening(page)["Weak spots"]
    assert all(key in first_figure(page) for key in ("Limit, 50 mg/kg", "Not reliable"))


def test_shares_of_variance_add_up(zinc):
    assert whole_percentages([1, 1, 1]) == [34, 33, 33]
    assert whole_percentages([0.125, 0.125, 0.75]) == [13, 12, 75]
    sentence = re.search("<li>Of the variation.*?</li>", kriging_report(zinc, "", []).html())[0]
    assert sum(map(int, re.findall(r"(\d+)%", sentence))) == 100


def test_rows_that_share_a_site_are_counted_as_both(tmp_path):
    values = np.r_[MEUSE["zinc"], 1.1 * MEUSE["zinc"][:10]]
    layer = make_layer(np.vstack([XY, XY[:10]]), {"zinc": values}, "EPSG:28992")
    page = report(tmp_path, "kriging", INPUT=layer, FIELD="zinc", **QUICK)
    assert "165 samples at 155 sites" in opening(page)["Result"]


def test_the_log_has_one_line_on_missing_values_and_the_report_has_each(tmp_path):
    fields = {name: list(map(float, MEUSE[name])) for name in ("zinc", "dist", "elev")}
    fields["zinc"][0] = fields["dist"][1] = fields["dist"][2] = fields["elev"][3] = None
    given = {"INPUT": make_layer(XY, fields, "EPSG:28992"), "COVARIATES": "dist;elev", **QUICK}
    outcome = run("kriging", **given, FIELD="zinc", REPORT=tmp_path / "r.html")
    assert "missing in 3 variables: 2 in 'dist', 1 in 'zinc', 1 in 'elev'." in outcome.log
    assert "of 155 missing" not in outcome.log
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("of 155 missing") == 3


def test_the_variogram_is_that_of_every_pair():
    given = {"NUGGET": 0.05, "SILL": 0.5, "RANGE": 400, "ANGLE": 30, "RATIO": 0.5, "FOLDS": 2}
    table = run(
        "kriging", INPUT=SAMPLES, FIELD="zinc", TRANSFORM="log", **given, VARIOGRAM="memory:"
    ).columns("VARIOGRAM")
    first, second = np.array(list(combinations(range(len(XY)), 2))).T
    east, north = (XY[first] - XY[second]).T
    distances = np.hypot(east, north)
    bearings = np.degrees(np.arctan2(east, north))
    halves = np.log(MEUSE["zinc"][first] / MEUSE["zinc"][second]) ** 2 / 2
    edges = distances.max() / 3 * np.linspace(0, 1, 16) ** 2

    def model(lag, direction):
        turn = np.radians(direction - 30)
        stretched = lag * np.hypot(np.cos(turn), np.sin(turn) / 0.5)
        return 0.05 + 0.5 * (1 - np.exp(-stretched / 400))

    directions = [30, 75, 120, 165]
    expected = []
    for direction in (np.nan, *directions):
        along = np.isnan(direction) | (np.abs((bearings - direction + 90) % 180 - 90) < 22.5)
        for low, high in zip(edges, edges[1:]):
            pairs = along & (distances >= low) & (distances < high)
            if pairs.sum() >= 3:
                lag = distances[pairs].mean()
                fitted = model(lag, np.array(directions) if np.isnan(direction) else direction)
                expected.append((lag, direction, pairs.sum(), halves[pairs].mean(), fitted.mean()))
    assert list(table) == ["lag", "direction", "pairs", "empirical", "fitted"]
    np.testing.assert_allclose(np.column_stack(list(table.values())), expected, rtol=1e-8)


def test_classes_have_a_map_and_no_variogram(tmp_path):
    given = {"INPUT": SAMPLES, "FIELD": "soil", "KIND": "classes", "FOLDS": 2}
    outcome = run("kriging", **given, VARIOGRAM="memory:", REPORT=tmp_path / "r.html")
    assert outcome.layer("VARIOGRAM").featureCount() == 0
    assert SURFACE in top((tmp_path / "r.html").read_text(encoding="utf-8"))


def test_a_trained_model_keeps_its_units_and_maps_no_sample(tmp_path):
    given = {"TARGET": "zinc", "FEATURES": "dist", "LEARNER": "linear", "UNITS": "mg/kg"}
    page = report(tmp_path, "trainmodel", INPUT=SAMPLES, **given, MODEL=tmp_path / "m.json")
    assert re.search(r"\(RMSE\) is \d+ mg/kg", opening(page)["How good"])
    assert "Predicted, held out (mg/kg)" in first_figure(page)
    assert core.load_model(tmp_path / "m.json").outputs()[0].with_units == "Predicted zinc (mg/kg)"


def test_new_sites_are_mapped_only_if_they_are_not_the_users_places(tmp_path):
    model = tmp_path / "model.json"
    run("kriging", INPUT=SAMPLES, FIELD="zinc", **QUICK, MODEL=model)
    assert "<img" in top(report(tmp_path, "nextsamples", MODEL=model, COUNT=2))
    homes = make_layer(XY[:30] + 40, {}, "EPSG:28992")
    for name in ("PLACES", "CANDIDATES"):
        page = report(tmp_path, "nextsamples", MODEL=model, COUNT=2, **{name: homes})
        assert "<img" not in top(page)


def test_a_health_impact_maps_its_areas_and_never_its_places(meuse_zinc, tmp_path):
    given = {"MODEL": meuse_zinc, "INPUT": SAMPLES, "WEIGHT_FIELD": "lead", "RATE": 0.01}
    given.update(RISK=1.02, INCREMENT=100)
    assert "<img" not in report(tmp_path, "healthimpact", **given)
    page = report(tmp_path, "healthimpact", **given, AREAS=BUNDLED / "meuse_blocks.gpkg")
    assert "<figcaption>Cases due to zinc, per 100,000 people." in top(page)


def test_importance_opens_with_its_map_and_also_maps_the_diagnoses(tmp_path):
    given = {"TARGET": "zinc", "FORMULA": '750 - 1100 * "dist"', "MIN_SAMPLES": 15}
    page = report(tmp_path, "regionalimportance", INPUT=SAMPLES, **given)
    assert "relies most on dist" in opening(page)["Result"]
    assert "<img" in top(page)
    assert "<h2>Diagnosis</h2>\n<figure>" in page
