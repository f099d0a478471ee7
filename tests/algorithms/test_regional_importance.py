from pathlib import Path

import datasets
import numpy as np
import pytest
from datasets import BUNDLED
from qgis.core import QgsExpressionContext, QgsVectorLayer
from qgis_support import box, columns_of, legend, make_layer, refusal, run

from mixatlas.algorithms.io.layers.source import Source
from mixatlas.algorithms.tools.regional_importance.formula import Formula
from mixatlas.core.runtime.task import Task

STRIPS = [box(i, 0, i + 1, 1) for i in range(3)]


@pytest.fixture
def planted():
    """``a`` varies most in the west and ``b`` in the middle. The east has 20 samples."""
    rng = np.random.default_rng(0)
    strip = np.repeat([0, 1, 2], [1000, 1000, 20])
    a, b, junk = rng.normal(size=(3, 2020)) * [
        np.where(strip, 0.2, 1),
        np.ones(2020),
        np.ones(2020),
    ]
    columns = {"a": a, "b": b, "junk": junk, "y": 3 * a + b}
    return columns, {
        "INPUT": make_layer(rng.random((2020, 2)) + strip[:, None] * [1, 0], columns),
        "REGIONS": make_layer(STRIPS, {"name": ["1 west", "2 middle", "3 east"]}, kind="Polygon"),
        "REGION_FIELD": "name",
    }


@pytest.mark.parametrize("formula", ["3 * a + b", "coalesce(3 * A, 0) + if(junk > 99, 1, b)"])
def test_a_formula_has_the_closed_form(planted, formula, tmp_path):
    columns, layers = planted
    path = tmp_path / "importance.gpkg"
    outcome = run(
        "regionalimportance",
        **layers,
        FORMULA=formula,
        TARGET="y",
        FEATURES="a;b;junk",
        OUTPUT="memory:",
        IMPORTANCE=path,
    )
    regions, table = outcome.columns(), columns_of(path)
    expected = [
        [
            np.sqrt(2) * weight * columns[name][rows].std()
            for name, weight in (("a", 3), ("b", 1), ("junk", 0))
        ]
        for rows in (slice(1000), slice(1000, 2000))
    ]
    np.testing.assert_allclose(table["importance"][:6].reshape(2, 3), expected, rtol=0.02)
    assert np.isnan(table["importance"][6:]).all()
    assert regions["dominant"].tolist() == ["a", "b", None]
    assert regions["reliable"].tolist() == [1, 1, 0]
    assert regions["n"].tolist() == [1000, 1000, 20]
    assert outcome["SCORE"] == pytest.approx(0, abs=1e-12)
    assert legend(outcome.layer())[-1].startswith("Hatched")
    reopened = QgsVectorLayer(str(path))
    assert legend(reopened)[0] == "a: rise in RMSE"
    stored = reopened.listStylesInDatabase()[2]
    assert sorted(name.split(":")[0] for name in stored) == ["a", "b", "junk"]


def test_a_mixture_is_explained_by_its_covariates_and_location(meuse_mixtures, tmp_path):
    outcome = run(
        "regionalimportance",
        MODEL=meuse_mixtures["MODEL"],
        INPUT=BUNDLED / "meuse_cells.gpkg",
        REGIONS=BUNDLED / "meuse_blocks.gpkg",
        IMPORTANCE="memory:",
        REPORT=tmp_path / "report.html",
    )
    table = outcome.columns("IMPORTANCE")
    assert table["feature"][:4].tolist() == ["dist", "soil", "ffreq", "location"]
    assert table["n"][::4].sum() == 3103
    assert outcome["SCORE"] is None
    assert Path(outcome["REPORT"]).read_text(encoding="utf-8").count("<img") == 4


def test_a_model_is_scored_at_its_own_monitors_without_them(tmp_path):
    rng = np.random.default_rng(1)
    noise = np.tile(rng.normal(size=100), 2) + 0.05 * rng.normal(size=200)
    layer = make_layer(np.tile(rng.random((100, 2)), (2, 1)), {"v": noise})
    run(
        "kriging",
        INPUT=layer,
        FIELD="v",
        FOLDS=2,
        COVARIANCE="exponential",
        MODEL=tmp_path / "model.json",
    )
    region = make_layer(STRIPS[:1], {}, kind="Polygon")
    outcome = run(
        "regionalimportance",
        INPUT=layer,
        REGIONS=region,
        MODEL=tmp_path / "model.json",
        TARGET="v",
        METRIC="r2",
    )
    assert outcome["SCORE"] < 0.1


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"FORMULA": "3 *"}, "not a valid expression"),
        ({"FORMULA": "a + nope"}, "no field 'nope'"),
        ({"FORMULA": "a + $x"}, "reads the geometry"),
        ({"FORMULA": "'word' || a"}, "must give a number"),
        ({"FORMULA": "a", "MAP_FEATURE": "b"}, "must be one of 'a'"),
        ({"FORMULA": "a", "REGION_SIZE": 5}, "Give only one of"),
    ],
)
def test_bad_input_gets_one_sentence(planted, parameters, words):
    assert words in refusal("regionalimportance", **{**planted[1], **parameters})


def test_a_formula_sees_a_code_with_its_leading_zero():
    rng = np.random.default_rng(2)
    layer = make_layer(rng.random((120, 2)), {"fips": ["01077"] * 120, "a": rng.normal(size=120)})
    region = make_layer(STRIPS[:1], {}, kind="Polygon")
    formula = "if(left(fips, 2) = '01', a, 0)"
    outcome = run(
        "regionalimportance", INPUT=layer, REGIONS=region, FORMULA=formula, OUTPUT="memory:"
    )
    assert outcome.columns()["dominant"] == ["a"]


@pytest.mark.parametrize(
    "formula", ["-a^2 / (b - 1) + 2", "ln(a) * sqrt(b) - abs(log10(b))", "a^b + exp(-a) + 1/2"]
)
def test_arithmetic_on_columns_equals_qgis_row_by_row(formula):
    cases = [None, -1.5, 0.0, 1.0, 2.5]
    columns = {"a": [a for a in cases for _ in cases], "b": cases * 5}
    layer = make_layer([(0, 0)] * 25, columns)
    table = datasets.table({name: np.array(cells, float) for name, cells in columns.items()})
    fast, slow = (
        Formula(text, Source(layer, None), QgsExpressionContext()).probe(table, Task())
        for text in (formula, f"coalesce({formula})")
    )
    np.testing.assert_allclose(
        fast.predict(table.values, None), slow.predict(table.values, None), rtol=1e-12
    )
