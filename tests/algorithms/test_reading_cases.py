"""Times, places, codes and files as they really come, each with its right result."""

import numpy as np
import pytest
from datasets import BUNDLED, DATA
from osgeo import gdal
from qgis_support import attempt, command_line, make_layer, refusal, run

CASES = DATA / "cases"
PERIODS = {"INPUT": CASES / "period_codes/monitors.csv", "FIELD": "pm", "TIME_FIELD": "year"}
WELLS = CASES / "stray_coordinates"
CODED = {"INPUT": CASES / "coded_field/points.csv", "COVARIATES": "clc", "FOLDS": 3}
PLOTS = CASES / "txt_table/plots.txt"
POZOS = CASES / "late_encoding_stop/pozos.csv"


def test_a_missing_code_is_no_period():
    outcome = run("kriging", **PERIODS, MISSING_CODES="-999", FOLDS=2, OUTPUT="memory:")
    columns = outcome.columns()
    coded = columns["year"].astype(float) == -999
    assert np.array_equal(np.isnan(columns["pred_cv"]), coded)
    assert set(columns["reason"][coded]) == {"left out of the fit: year is missing"}
    assert "MISSING_CODES=-999" in refusal("kriging", **PERIODS)


@pytest.mark.parametrize(
    ("tool", "fields"),
    [
        ("kriging", {"FIELD": "F"}),
        ("fitmixtures", {"FIELDS": "F"}),
        ("trainmodel", {"TARGET": "F", "FEATURES": "LATITUDE"}),
    ],
)
def test_swapped_rows_are_named(tool, fields):
    message = refusal(tool, INPUT=WELLS / "wells.csv", **fields)
    assert "swapping x and y would put rows 11, 51, 91 among them" in message


def test_a_row_that_is_swapped_beyond_a_pole_is_named():
    xy = np.random.default_rng(0).uniform([-100, 38], [-95, 42], (40, 2))
    xy[6] = xy[6, ::-1].copy()
    layer = make_layer(xy, {"v": np.arange(40.0)}, "EPSG:4326")
    assert "put row 7 among" in refusal("kriging", INPUT=layer, FIELD="v")


def test_a_remote_monitor_leaves_the_grid_as_it_is(tmp_path):
    text = (WELLS / "clean.csv").read_text()
    grids = []
    for name, extra in (("near", ""), ("far", "W999,92.7,11.6,1.0\n")):
        path, model, raster = (tmp_path / f"{name}.{end}" for end in ("csv", "json", "tif"))
        path.write_text(text + extra)
        assert run("kriging", INPUT=path, FIELD="F", FOLDS=3, MODEL=model)["CV_R2"] > 0.85
        outcome = run("predictraster", MODEL=model, PIXEL_SIZE=0.1, OUTPUT=raster)
        grids.append(gdal.Open(str(raster)).ReadAsArray()[0])
    assert "leaves out 1 remote sample" in outcome.log
    np.testing.assert_allclose(*grids, atol=0.05)


def test_land_cover_codes_are_classes():
    outcome = run("kriging", **CODED, FIELD="value", TARGETS=CODED["INPUT"], PREDICTIONS="memory:")
    assert outcome["CV_R2"] == run("kriging", **CODED, FIELD="value", CATEGORICAL="clc")["CV_R2"]
    assert outcome["CV_R2"] > 0.97
    assert "'clc' is read as 7 categories" in outcome.log
    columns = outcome.columns("PREDICTIONS")
    assert np.std(columns["pred"] - columns["value"].astype(float)) < 1


def test_a_linear_model_takes_codes_as_classes():
    options = {"TARGET": "value", "FEATURES": "clc", "LEARNER": "linear"}
    named = run("trainmodel", INPUT=CODED["INPUT"], **options, CATEGORICAL="clc")
    assert run("trainmodel", INPUT=CODED["INPUT"], **options)["SCORE"] == named["SCORE"] > 0.7


@pytest.mark.parametrize("delimiter", ["\t", ",", ";", "    "])
@pytest.mark.parametrize("name", ["plots.txt", "plots.DAT"])
def test_a_table_in_a_text_file_equals_a_csv(tmp_path, name, delimiter):
    (tmp_path / name).write_text(PLOTS.read_text().replace("\t", delimiter))
    (tmp_path / "plots.csv").write_text(PLOTS.read_text().replace("\t", ","))
    options = {"FIELD": "psi", "FOLDS": 2, "COVARIANCE": "exponential"}
    expected = run("kriging", INPUT=tmp_path / "plots.csv", **options)["CV_R2"]
    assert run("kriging", INPUT=tmp_path / name, **options)["CV_R2"] == expected


@pytest.mark.slow
def test_qgis_process_opens_a_text_file():
    done = command_line("mixatlas:kriging", INPUT=PLOTS, FIELD="psi")
    assert "R² is 0.98" in done.stdout, done.stderr


def test_points_to_count_can_be_a_text_file():
    options = {"INPUT": PLOTS, "POINTS": [str(PLOTS)], "CRS": "EPSG:32643", "RADII": "5000"}
    assert set(run("buffercovariates", **options, OUTPUT="memory:").columns()["plots_5k"]) == {40}


def test_an_empty_cell_between_spaces_is_refused(tmp_path):
    (tmp_path / "plots.dat").write_text("x y ph psi\n1 2 7 3\n4 5   6\n")
    assert "line 3 has 3 cells" in refusal("kriging", INPUT=tmp_path / "plots.dat", FIELD="psi")


def test_metres_named_like_degrees_are_planar():
    named = run("kriging", INPUT=CASES / "metres_named_lonlat/plots.csv", FIELD="psi", FOLDS=3)
    assert named["CV_R2"] == run("kriging", INPUT=PLOTS, FIELD="psi", FOLDS=3)["CV_R2"]


@pytest.mark.parametrize(
    "copied", [{"OUTPUT": "memory:"}, {"TARGETS": POZOS, "PREDICTIONS": "memory:"}]
)
def test_text_that_cannot_be_copied_stops_before_the_fit(copied):
    outcome = attempt("kriging", INPUT=POZOS, FIELD="DUREZA", **copied)
    assert "ENCODING" in outcome.feedback.errors[0]
    assert max(outcome.feedback.steps, default=0) <= 2


@pytest.mark.parametrize(
    ("tool", "options", "limit"),
    [
        ("fitmixtures", {"FIELDS": [f"p{j}" for j in range(201)]}, "limit is 200"),
        ("comparemethods", {"FIELDS": [f"p{j}" for j in range(201)]}, "limit is 200"),
        ("kriging", {"FIELD": "p0", "FOLDS": 1001}, "2 and 1,000"),
        ("kriging", {"FIELD": "p0", "NEIGHBORS": 301}, "at most 300"),
    ],
)
def test_limits_are_refused_before_a_row_is_read(tool, options, limit):
    xy = np.random.default_rng(0).uniform(0, 1e4, (310, 2))
    layer = make_layer(xy, {f"p{j}": ["no number"] * 310 for j in range(201)})
    assert limit in refusal(tool, INPUT=layer, **options)


def test_a_rasters_bands_count_as_covariates_before_a_row_is_read(monkeypatch):
    monkeypatch.setattr("mixatlas.core.data.observations.MOST_COVARIATES", 2)
    layer = make_layer([(179_500, 331_000)] * 20, {"v": ["no number"] * 20}, "EPSG:28992")
    rasters = BUNDLED / "meuse_covariates.tif"
    assert "limit of 2" in refusal("kriging", INPUT=layer, FIELD="v", COVARIATE_RASTERS=rasters)


def test_a_fits_own_results_can_be_typed_back_in():
    meuse = {"INPUT": DATA / "meuse.csv", "FIELD": "zinc", "CRS": "EPSG:28992"}
    first = run("kriging", **meuse, FOLDS=2)
    given = {name: first[name] for name in ("NUGGET", "SILL", "RANGE")}
    again = run("kriging", **meuse, **given, OUTPUT="memory:")
    assert again["TRANSFORM"] == "log"
    assert again["SILL"] == pytest.approx(given["SILL"])
    typical_error = np.sqrt(np.mean(again.columns()["pred_cv_se"] ** 2))
    assert typical_error == pytest.approx(again["CV_RMSE"], rel=0.2)


def test_a_table_without_a_header_is_not_quoted(tmp_path):
    path = tmp_path / "cohort.csv"
    path.write_text("SUBJ70001,12 Elm Road,died\nSUBJ70002,3 Oak Lane,survived\n")
    message = refusal("kriging", INPUT=path, FIELD="bp")
    assert "row of names" in message
    assert "Elm" not in message
    assert "SUBJ" not in message


def test_an_empty_file_is_called_empty(tmp_path):
    (tmp_path / "wells.csv").touch()
    done = command_line("mixatlas:kriging", INPUT=tmp_path / "wells.csv", FIELD="F")
    assert done.returncode == 1
    assert "not empty" in done.stderr
