from pathlib import Path

import numpy as np
import pytest
from datasets import BUNDLED, DATA, METALS, coordinates, pick, read_csv
from qgis.core import QgsVectorLayer
from qgis_support import Log, attempt, columns_of, command_line, legend, make_layer, refusal, run

SAMPLES = BUNDLED / "meuse_samples.gpkg"
MEUSE = read_csv(DATA / "meuse.csv")


def test_fitmixtures_writes_scores_loadings_and_metrics_that_agree(meuse_mixtures):
    monitors, loadings, metrics = (
        meuse_mixtures.columns(n) for n in ("OUTPUT", "LOADINGS", "METRICS")
    )
    roots = np.sqrt(np.column_stack([MEUSE[name] for name in loadings["variable"]]))
    standardised = (roots - roots.mean(axis=0)) / roots.std(axis=0, ddof=1)
    np.testing.assert_allclose(monitors["pc1"], standardised @ loadings["pc1"], atol=1e-10)
    assert metrics["name"].tolist() == ["pc1", "pc2", *METALS]
    assert metrics["kind"].tolist() == ["score"] * 2 + ["pollutant"] * 4
    np.testing.assert_allclose(monitors["pc1_res"], monitors["pc1"] - monitors["pc1_cv"])
    assert metrics["mse"][0] == pytest.approx(np.mean(monitors["pc1_res"] ** 2), rel=0.1)
    # Two mixtures predict about as much as four metals' own surfaces do.
    assert metrics["r2"][2:].mean() == pytest.approx(meuse_mixtures["CV_R2"], abs=0.04)
    assert set(monitors["fold"]) == set(range(1, 11))


def test_the_report_is_self_contained_and_opens_with_a_verdict(meuse_mixtures):
    html = Path(meuse_mixtures["REPORT"]).read_text(encoding="utf-8")
    assert html.count('src="data:image') == html.count("src=") == 5
    assert html.index("is predicted well") < html.index("<h2>")


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
def test_the_style_is_there_when_the_file_is_opened_later(tmp_path, suffix):
    path = tmp_path / f"monitors.{suffix}"
    run("kriging", INPUT=SAMPLES, FIELD="zinc", FOLDS=2, OUTPUT=path)
    assert legend(QgsVectorLayer(str(path)))[-1].startswith("Hollow: not reliable")


def test_kriging_returns_nlmes_estimates():
    nlme = read_csv(DATA / "meuse_likelihood.csv")
    outcome = run(
        "kriging",
        INPUT=SAMPLES,
        FIELD="zinc",
        COVARIATES="dist",
        TRANSFORM="log",
        COVARIANCE="exponential",
        OUTPUT="memory:",
    )
    for name in ("nugget", "sill", "range", "loglik"):
        assert outcome[name.upper()] == pytest.approx(nlme[name][0], rel=0.02)
    columns = outcome.columns()
    np.testing.assert_allclose(columns["pred_cv"] + columns["pred_res"], MEUSE["zinc"])
    assert outcome["CV_RMSE"] == pytest.approx(np.sqrt(np.mean(columns["pred_res"] ** 2)))


@pytest.mark.parametrize(
    ("crs", "metres"),
    [("EPSG:4326", 1), ("EPSG:3857", 1), ("+proj=utm +zone=31 +datum=WGS84 +units=ft", 0.3048)],
)
def test_any_crs_gives_the_same_range(crs, metres):
    target = crs if crs.startswith("EPSG") else f"PROJ4:{crs}"
    moved = run("native:reprojectlayer", INPUT=SAMPLES, TARGET_CRS=target, OUTPUT="memory:")
    fit = {"FIELD": "zinc", "COVARIATES": "dist", "TRANSFORM": "log", "FOLDS": 2}
    plain = run("kriging", INPUT=moved.layer(), **fit, COVARIANCE="exponential")
    assert plain["RANGE"] * metres == pytest.approx(220.86, rel=0.01)
    ours, theirs = (run("kriging", INPUT=layer, **fit) for layer in (moved.layer(), SAMPLES))
    assert ours["RANGE"] * metres == pytest.approx(theirs["RANGE"], rel=0.01)


def test_unusable_monitors_stay_in_the_output_and_clashing_fields_are_renamed():
    shapes, zinc = [None, *coordinates(MEUSE)[1:]], [1.0, None, *MEUSE["zinc"][2:].tolist()]
    layer = make_layer(shapes, {"zinc": zinc, "FOLD": np.arange(155) % 4})
    outcome = run("kriging", INPUT=layer, FIELD="ZINC", FOLD_FIELD="fold", OUTPUT="memory:")
    columns = outcome.columns()
    assert columns["reliable"].tolist() == [0, 0] + [1] * 153
    assert columns["reason"][:2].tolist() == [
        "left out of the fit: no location",
        "left out of the fit: zinc is missing",
    ]
    np.testing.assert_array_equal(columns["fold"][2:], columns["FOLD_in"][2:])
    assert "Left 2 of 155 rows out" in outcome.log
    assert "Renamed the input's field 'FOLD'" in outcome.log


def test_a_choice_can_arrive_as_an_index_as_it_does_from_a_model():
    by_name, by_index = (
        run("kriging", INPUT=SAMPLES, FIELD="zinc", FOLDS=2, TRANSFORM=t) for t in ("log", 2)
    )
    assert by_index["SILL"] == by_name["SILL"] < 10


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"FIELDS": "zinc;tin"}, ["'meuse_samples'", "no field 'tin'", "FIELDS"]),
        ({"FIELDS": "zinc,lead"}, ["separate several names with ';'"]),
        ({"COVARIATES": "zinc"}, ["'zinc'", "predict itself"]),
        (
            {
                "COVARIATES": "elev",
                "TARGETS": BUNDLED / "meuse_cells.gpkg",
                "PREDICTIONS": "memory:",
            },
            ["'meuse_cells'", "'elev'"],
        ),
        ({"SPARSITY": "fixed"}, ["needs a PENALTY"]),
        ({"METHOD": "magic"}, ["'predictive', 'traditional'"]),
        ({"INPUT": DATA / "meuse_likelihood.csv"}, ["X_FIELD", "Create points layer from table"]),
    ],
)
def test_bad_input_gets_one_sentence(parameters, words):
    message = refusal("fitmixtures", **{"INPUT": SAMPLES, "FIELDS": ";".join(METALS), **parameters})
    assert all(word in message for word in words), message


@pytest.mark.parametrize("rows", [0, 1, 6])
def test_too_few_monitors_are_counted(rows):
    layer = make_layer(coordinates(MEUSE)[:rows], pick(MEUSE, METALS))
    assert "at least 10" in refusal("fitmixtures", INPUT=layer, FIELDS=";".join(METALS))


@pytest.mark.parametrize("percent", [20, 90])
def test_cancelling_keeps_the_earlier_model_and_leaves_no_output(tmp_path, percent):
    (tmp_path / "model.json").write_text("earlier")
    outcome = attempt(
        "kriging",
        feedback=Log(cancel_at=percent),
        INPUT=SAMPLES,
        FIELD="zinc",
        TARGETS=BUNDLED / "meuse_cells.gpkg",
        MODEL=tmp_path / "model.json",
        OUTPUT=tmp_path / "monitors.shp",
        PREDICTIONS=tmp_path / "predictions.gpkg",
    )
    assert not outcome.succeeded
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_qgis_process_runs_and_refuses(tmp_path):
    output = tmp_path / "out.gpkg"
    good = command_line(
        "mixatlas:kriging", INPUT=SAMPLES, FIELD="zinc", TRANSFORM="log", OUTPUT=output
    )
    assert good.returncode == 0, good.stderr
    assert len(columns_of(output)["pred_cv"]) == 155
    bad = command_line("mixatlas:kriging", INPUT=SAMPLES, FIELD="tin")
    assert bad.returncode == 1
    assert "has no field 'tin'" in bad.stderr
    assert "Traceback" not in bad.stderr


def test_jura_in_degrees_equals_jura_in_its_local_kilometres():
    jura = read_csv(DATA / "jura_pred.csv")
    columns, fit = (
        pick(jura, "Ni;Rock;Landuse"),
        {"FIELD": "Ni", "COVARIATES": "Rock;Landuse", "FOLDS": 2, "COVARIANCE": "exponential"},
    )
    degrees = run(
        "kriging", INPUT=make_layer(coordinates(jura, "long", "lat"), columns, "EPSG:4326"), **fit
    )
    local = run(
        "kriging", INPUT=make_layer(coordinates(jura, "Xloc", "Yloc"), columns, None), **fit
    )
    assert degrees["RANGE"] == pytest.approx(1000 * local["RANGE"], rel=0.02)
    assert "Field 'Rock' is read as 5 categories." in degrees.log
