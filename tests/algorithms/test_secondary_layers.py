"""SECONDARY through the algorithms: from layers, and to points, grids, areas and histories."""

import numpy as np
import pandas as pd
import pytest
from datasets import DATA
from osgeo import gdal
from qgis_support import box, make_layer, refusal, run

CRS = "EPSG:28992"
PLACED = {"X_FIELD": "x", "Y_FIELD": "y", "CRS": CRS}
HOME = (179_650, 331_050)


@pytest.fixture(scope="module")
def lead(provider, tmp_path_factory):
    """Meuse's lead at every third site, with zinc from a layer of all sites in another CRS."""
    folder = tmp_path_factory.mktemp("secondary")
    rows = pd.read_csv(DATA / "meuse.csv")[["x", "y", "lead", "zinc"]]
    rows[::3].drop(columns="zinc").to_csv(folder / "lead.csv", index=False)
    zinc = make_layer(rows[["x", "y"]].to_numpy(), {"ZINC": rows.zinc.tolist()}, CRS)
    moved = run(
        "native:reprojectlayer", INPUT=zinc, TARGET_CRS="EPSG:3035", OUTPUT=folder / "z.gpkg"
    )
    given = {"INPUT": folder / "lead.csv", "FIELD": "lead", "FOLDS": 3, **PLACED}
    given.update(SECONDARY="zinc", SECONDARY_LAYER=moved["OUTPUT"])
    fit = run("kriging", MODEL=folder / "model.json", REPORT=folder / "report.html", **given)
    return folder, rows, given, fit


def test_one_layer_or_two_give_one_result(lead):
    folder, rows, _, fit = lead
    rows.assign(lead=rows.lead[::3]).to_csv(folder / "both.csv", index=False)
    given = {"INPUT": folder / "both.csv", "FIELD": "lead", "FOLDS": 3, **PLACED}
    assert run("kriging", SECONDARY="zinc", **given)["CV_RMSE"] == pytest.approx(
        fit["CV_RMSE"], rel=0.01
    )
    assert "Validation held out all variables of a site." in (folder / "report.html").read_text()


def test_targets_that_have_it_are_validated_as_such(lead):
    _, _, given, fit = lead
    with_targets = run("kriging", TARGETS=DATA / "meuse.csv", PREDICTIONS="memory:", **given)
    assert with_targets["CV_R2"] > max(fit["CV_R2"] + 0.2, 0.8)
    assert "but ZINC, which the targets have" in with_targets.log


def test_points_grids_areas_and_histories_agree(lead, tmp_path):
    model = {"MODEL": lead[0] / "model.json"}
    x, y = HOME
    home = make_layer([HOME], {"id": ["a"], "start": ["2020"], "end": ["2021"]}, CRS)
    point = run("predictpoints", INPUT=home, OUTPUT="memory:", **model).columns()
    expected = [point["pred"][0], point["pred_se"][0]]

    extent = f"{x - 50},{x + 50},{y - 50},{y + 50}"
    run("predictraster", EXTENT=extent, PIXEL_SIZE=100, OUTPUT=tmp_path / "cell.tif", **model)
    cell = gdal.Open(str(tmp_path / "cell.tif")).ReadAsArray()
    np.testing.assert_allclose(cell.ravel(), expected, rtol=1e-4)

    dates = {"SUBJECT_FIELD": "id", "START_FIELD": "start", "END_FIELD": "end"}
    history = run("exposurehistory", INPUT=home, OUTPUT="memory:", **dates, **model).columns()
    np.testing.assert_allclose([history["pred"][0], history["pred_se"][0]], expected, rtol=1e-4)

    plot = make_layer([box(x - 1, y - 1, x + 1, y + 1)], {"n": [1]}, CRS, "Polygon")
    area = run("areameans", INPUT=plot, OUTPUT="memory:", **model).columns()
    assert area["pred"][0] == pytest.approx(expected[0], rel=0.01)
    assert 0.3 * expected[1] < area["pred_se"][0] < expected[1]


def test_such_a_model_is_explained_and_gives_health_effects(lead):
    model = {"MODEL": lead[0] / "model.json"}
    rng = np.random.default_rng(0)
    xy = lead[1][["x", "y"]].to_numpy() + rng.normal(0, 30, (155, 2))
    homes = make_layer(xy, {"n": list(range(155))}, CRS)
    predicted = run("predictpoints", INPUT=homes, OUTPUT="memory:", **model).columns()["pred"]
    explained = run("explainpoints", INPUT=homes, OUTPUT="memory:", **model).columns()
    assert (explained["top"] == "ZINC").mean() > 0.5

    cohort = make_layer(xy, {"score": 0.1 * predicted + rng.normal(size=155)}, CRS)
    given = {"INPUT": cohort, "ENDPOINT": "score", "BOOTSTRAP": 20, "OUTPUT": "memory:"}
    effects = run("healtheffects", **given, **model).columns()
    assert effects["estimate"][1] == pytest.approx(0.1, abs=0.005)
    assert effects["se"][1] > 2 * effects["se_naive"][1]


def test_a_secondary_variable_that_no_layer_has(lead):
    message = refusal("kriging", **{**lead[2], "SECONDARY": "nickel"})
    assert "SECONDARY lists 'nickel', which is not a field of" in message
    assert "SECONDARY is empty; list there the fields" in refusal(
        "kriging", **{**lead[2], "SECONDARY": ""}
    )
