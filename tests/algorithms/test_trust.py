"""Folds and verdicts, from the fit to the last step that reads its model."""

import html

import numpy as np
import pytest
from datasets import BUNDLED, DATA, EPA_COVARIATES, EPA_NETWORKS, shared
from qgis_support import box, columns_of, legend, make_layer, refusal, run

CASES = DATA / "cases"


def test_clustered_plots_have_no_skill():
    outcome = run(
        "regionalimportance",
        INPUT=CASES / "clustered_plots" / "in.csv",
        REGIONS=CASES / "clustered_plots" / "regions.geojson",
        TARGET="soc",
        FEATURES="elev;rain;temp",
        OUTPUT="memory:",
        IMPORTANCE="memory:",
    )
    regions = outcome.columns()
    assert outcome["SCORE"] > 0.9
    assert (set(regions["diagnosis"]), set(regions["clear"])) == ({"no skill"}, {0})
    assert not outcome.columns("IMPORTANCE")["reliable"].any()
    assert "MIN_SAMPLES" not in outcome.log
    assert "without skill" in legend(outcome.layer())[-1]


@pytest.mark.slow
def test_the_error_claimed_for_tracks_is_that_between_them(tmp_path):
    outcome = run(
        "kriging",
        INPUT=CASES / "yield_tracks" / "in.csv",
        CRS="EPSG:32611",
        FIELD="yld",
        TARGETS=CASES / "yield_tracks" / "targets.csv",
        PREDICTIONS=tmp_path / "at.gpkg",
    )
    at = outcome.columns("PREDICTIONS")
    true = np.sqrt(np.mean((at["meas"].astype(float) - at["pred"]) ** 2))
    assert outcome["CV_RMSE"] == pytest.approx(true, rel=0.2)
    assert "folds of whole clusters" in outcome.log
    assert "face value" not in outcome.log


def test_every_later_step_reads_the_verdict(tmp_path):
    rng, model = np.random.default_rng(0), tmp_path / "model.json"
    xy = rng.random((400, 2)) * 1000
    layer = make_layer(xy, dict(zip(("v", "z", "bp"), rng.normal(size=(3, 400)))))
    assert "no skill" in run("kriging", INPUT=layer, FIELD="v", MODEL=model).log
    regions = make_layer([box(0, 0, 1000, 1000)], {"name": ["all"]}, kind="Polygon")
    common = {"MODEL": model, "INPUT": layer, "OUTPUT": "memory:"}
    report = tmp_path / "health.html"
    effects = run("healtheffects", **common, ENDPOINT="bp", BOOTSTRAP=20, REPORT=report).columns()
    for reasons in (
        run("predictpoints", **common).columns()["reason"],
        run("regionalimportance", **common, REGIONS=regions).columns()["reason"],
        run("predictraster", MODEL=model, PIXEL_SIZE=50, UNRELIABLE="memory:").columns(
            "UNRELIABLE"
        )["reason"],
        effects["reason"][effects["term"] == "pred"],
    ):
        assert len(reasons)
        assert [reason for reason in reasons if "the model has no skill" not in reason] == []
    assert "Weak spots</dt><dd>The model has no skill" in report.read_text()


def test_exposures_that_are_mostly_unreliable_head_the_report(meuse_zinc, tmp_path):
    rng, report = np.random.default_rng(1), tmp_path / "health.html"
    xy = rng.random((200, 2)) * 2500 + [179_000, 330_500]
    fields = {"dist": 1.5 + rng.random(200), "bp": rng.normal(size=200), "arm": [1, 2] * 100}
    common = {"MODEL": meuse_zinc, "INPUT": make_layer(xy, fields, "EPSG:28992"), "ENDPOINT": "bp"}
    effects = run(
        "healtheffects", **common, BOOTSTRAP=20, OUTPUT="memory:", REPORT=report
    ).columns()
    assert effects["reliable"].tolist() == [1, 0]
    assert "Weak spots</dt><dd>The exposure is not reliable for 100%" in report.read_text()
    assert "2 clusters" in refusal("healtheffects", **common, CLUSTER_FIELD="arm")


def test_groups_share_a_fold_and_each_value_of_by_field_is_scored(tmp_path):
    outcome = run(
        "kriging",
        INPUT=BUNDLED / "meuse_samples.gpkg",
        FIELD="zinc",
        GROUP_FIELD="lead",
        BY_FIELD="ffreq",
        OUTPUT="memory:",
        METRICS="memory:",
    )
    rows, metrics = outcome.columns(), outcome.columns("METRICS")
    assert len(set(zip(rows["lead"], rows["fold"]))) == len(set(rows["lead"]))
    assert metrics["by"].tolist() == [None, "1", "2", "3"]
    second = rows["ffreq"].astype(float) == 2
    assert metrics["mse"][2] == pytest.approx(np.mean(rows["pred_res"][second] ** 2))
    assert (rows["pred_cv_se"] > 0).all()


def test_seasons_are_not_credited_to_the_model(tmp_path):
    report = tmp_path / "report.html"
    outcome = run(
        "kriging",
        INPUT=shared("data/mesa_snapshot/snapshot_all_seasons.csv"),
        FIELD="nox",
        COVARIATES="season",
        CATEGORICAL="season",
        REPORT=report,
    )
    assert outcome["CV_R2"] < 0.6
    assert "against the mean of each season" in html.unescape(report.read_text())


def test_the_population_buffers_of_the_epa_case_lead_as_one(tmp_path):
    model, output = tmp_path / "model.json", tmp_path / "out.gpkg"
    monitors = shared("data/epa_speciation/monitors.gpkg")
    run(
        "kriging",
        INPUT=monitors,
        FIELD="EC",
        COVARIATES=EPA_COVARIATES,
        **EPA_NETWORKS,
        MODEL=model,
    )
    regions = make_layer([box(-130, 20, -60, 55)], {"name": ["all"]}, "EPSG:4326", "Polygon")
    run("regionalimportance", INPUT=monitors, MODEL=model, REGIONS=regions, IMPORTANCE=output)
    rows = columns_of(output)
    (leader,) = rows["feature"][rows["rank"] == 1]
    assert set(rows["feature"][rows["in_group"] == leader]) == set(EPA_COVARIATES.split(";")[:5])
