"""Layers as users really bring them give the clean layer's result, or a message with the cause."""

from pathlib import Path

import numpy as np
import pytest
from datasets import DATA, METALS, coordinates, read_csv
from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer
from qgis_support import box, columns_of, legend, make_layer, refusal, run

MEUSE = read_csv(DATA / "meuse.csv")
XY = coordinates(MEUSE)
CLEAN = {
    "zinc": MEUSE["zinc"],
    "dist": MEUSE["dist"],
    "soil": [f"type {s:.0f}" for s in MEUSE["soil"]],
}
FIT = {"FIELD": "zinc", "COVARIATES": "dist;soil", "TRANSFORM": "log", "FOLDS": 2}


def meuse(shapes=XY, kind="Point", crs="EPSG:28992", **changes):
    return make_layer(shapes, {**CLEAN, **changes}, crs, kind)


@pytest.fixture(scope="module")
def clean():
    return run("kriging", INPUT=meuse(), **FIT)["LOGLIK"]


@pytest.mark.parametrize(
    "changes",
    [
        {
            "zinc": [f" {z:,.1f} ".translate({44: 46, 46: 44}) for z in MEUSE["zinc"]],
            "dist": [f"{d:.9e}" for d in MEUSE["dist"]],
        },
        {"soil": [s.upper() + " " if i % 2 else s for i, s in enumerate(CLEAN["soil"])]},
        {"shapes": [f"MULTIPOINT ZM(({x} {y} 5 6))" for x, y in XY], "kind": "MultiPointZM"},
        {"crs": None},
    ],
)
def test_the_same_data_in_another_form_gives_the_same_fit(clean, changes):
    assert run("kriging", INPUT=meuse(**changes), **FIT)["LOGLIK"] == pytest.approx(clean)


def test_a_csv_with_semicolons_and_decimal_commas(clean, tmp_path):
    lines = [";".join(str(v).replace(".", ",") for v in row) for row in zip(*XY.T, *CLEAN.values())]
    (tmp_path / "m.csv").write_text("\n".join(["x;y;Zinc;DIST;soil", *lines]), encoding="utf-8-sig")
    uri = f"{(tmp_path / 'm.csv').as_uri()}?delimiter=;&decimalPoint=,"
    uri += "&xField=x&yField=y&crs=EPSG:28992&detectTypes=no"
    assert run("kriging", INPUT=QgsVectorLayer(uri, "m", "delimitedtext"), **FIT)[
        "LOGLIK"
    ] == pytest.approx(clean)


def test_selected_features_only():
    layer = QgsProject.instance().addMapLayer(meuse())
    layer.selectByIds(list(range(1, 81)))
    outcome = run(
        "kriging",
        INPUT=QgsProcessingFeatureSourceDefinition(layer.id(), True),
        **FIT,
        OUTPUT="memory:",
    )
    columns = outcome.columns()
    assert sorted(columns["zinc"]) == sorted(MEUSE["zinc"][:80])
    np.testing.assert_allclose(columns["pred_cv"] + columns["pred_res"], columns["zinc"])
    QgsProject.instance().removeMapLayer(layer)


def test_a_covariate_or_level_that_only_one_fold_has():
    lone = {"once": (np.arange(155) == 7) * 1.0, "soil": ["peat", *CLEAN["soil"][1:]]}
    outcome = run(
        "kriging",
        INPUT=meuse(**lone),
        **{**FIT, "COVARIATES": "dist;soil;once"},
        COVARIATE_PREP="none",
        OUTPUT="memory:",
    )
    assert np.isfinite(outcome.columns()["pred_cv"]).all()


def test_a_network_across_the_antimeridian_equals_one_beside_it():
    degrees = (XY - XY.mean(axis=0)) / 1e4
    across = np.column_stack([(degrees[:, 0] + 360) % 360 - 180, degrees[:, 1]])
    here, there = (
        run("kriging", INPUT=meuse(xy, crs="EPSG:4326"), **FIT) for xy in (degrees, across)
    )
    assert there["RANGE"] == pytest.approx(here["RANGE"], rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"crs": "EPSG:4326"}, "probably metres or feet"),
        ({"zinc": [0.0, *MEUSE["zinc"][1:].tolist()]}, "'zinc' holds 0 in row 1"),
        ({"dist": [*map(str, MEUSE["dist"][1:]), "far"]}, "'dist' holds 'far' in row 155"),
        ({"dist": [-9999.0, *MEUSE["dist"][1:].tolist()]}, "MISSING_CODES=-9999"),
        ({"shapes": [(1, 1)] * 155}, "1 usable location"),
    ],
)
def test_bad_monitors_get_a_message_with_layer_and_cause(changes, words):
    message = refusal("kriging", INPUT=meuse(**changes), **FIT)
    assert message.startswith("Layer 'input': ")
    assert words in message


@pytest.mark.parametrize(
    ("crs", "words"), [(None, "has no CRS"), ("EPSG:32631", "does not overlap")]
)
def test_targets_in_the_wrong_or_no_crs_are_refused(meuse_zinc, crs, words):
    assert words in refusal(
        "predictpoints", MODEL=meuse_zinc, INPUT=meuse(crs=crs), OUTPUT="memory:"
    )


def test_a_covariate_cut_by_a_shapefile_is_found(tmp_path):
    layer = meuse(distance_to_river=MEUSE["dist"])
    fit = run(
        "kriging",
        INPUT=layer,
        FIELD="zinc",
        COVARIATES="distance_to_river",
        FOLDS=2,
        TARGETS=layer,
        MODEL=tmp_path / "m.json",
        PREDICTIONS=tmp_path / "p.shp",
    )
    again = run(
        "predictpoints", MODEL=fit["MODEL"], INPUT=fit["PREDICTIONS"], OUTPUT="memory:"
    ).columns()
    np.testing.assert_allclose(again["pred"], again["pred_in"])


def test_borders_overlaps_holes_and_nameless_regions():
    bow_tie = "POLYGON((20 0,22 2,22 0,20 2,20 0))"
    holed = f"{box(0, 0, 10, 10)[:-1]},{box(7, 7, 9, 9)[8:]}"
    shapes = [holed, box(10, 0, 12, 10), box(1, 1, 3, 3), box(14, 0, 15, 1), bow_tie, None]
    regions = make_layer(
        shapes, {"name": ["big", "side", "inner", "SIDE", None, "void"]}, kind="Polygon"
    )
    samples = make_layer(
        [(5, 5), (10, 5), (2, 2), (14.5, 0.5), (20.2, 1), (8, 8), None], {"a": np.arange(7.0)}
    )
    outcome = run(
        "regionalimportance",
        INPUT=samples,
        REGIONS=regions,
        REGION_FIELD="name",
        FORMULA="a",
        OUTPUT="memory:",
    )
    columns = outcome.columns()
    counts = {name.lower(): n for name, n in zip(columns["region"], columns["n"])}
    assert counts == {"big": 1, "side": 2, "inner": 1, "(unnamed 5)": 1, "void": 0}
    assert outcome["N_UNASSIGNED"] == 2


def test_awkward_names_stay_text_in_reports_styles_and_spreadsheets(tmp_path):
    names = ["=1+1", "<b>Zn</b>", "a$\\frac$'\"", "鉛 é"]
    layer = make_layer(XY, {name: MEUSE[metal] for name, metal in zip(names, METALS)}, "EPSG:28992")
    fit = run(
        "fitmixtures",
        INPUT=layer,
        FIELDS=names,
        COMPONENTS=1,
        FOLDS=2,
        LOADINGS=tmp_path / "l.csv",
        REPORT=tmp_path / "r.html",
    )
    html = Path(fit["REPORT"]).read_text(encoding="utf-8")
    assert "<b>" not in html
    assert "&lt;b&gt;Zn&lt;/b&gt;" in html
    assert columns_of(tmp_path / "l.csv")["variable"].tolist() == ["'=1+1", *names[1:]]

    region = make_layer([box(0, 0, 9e5, 9e5)], {"name": ["<i>"]}, "EPSG:28992", "Polygon")
    formula = '"' + names[2].replace('"', '""') + '"'
    outcome = run(
        "regionalimportance",
        INPUT=layer,
        REGIONS=region,
        REGION_FIELD="name",
        FORMULA=formula,
        OUTPUT="memory:",
        REPORT=tmp_path / "i.html",
    )
    styled = outcome.layer()
    assert legend(styled)[0] == names[2]
    assert (
        len(list(styled.getFeatures(styled.renderer().rootRule().children()[0].filterExpression())))
        == 1
    )
    assert "<i>" not in Path(outcome["REPORT"]).read_text(encoding="utf-8")
