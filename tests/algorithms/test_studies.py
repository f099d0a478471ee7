import re
from pathlib import Path

import numpy as np
import pytest
from datasets import BUNDLED, DATA, METALS, coordinates, read_csv
from qgis_support import make_layer, refusal, run

GRID = read_csv(DATA / "meuse_grid.csv")
MEUSE = {
    "INPUT": BUNDLED / "meuse_samples.gpkg",
    "FIELDS": ";".join(METALS),
    "COVARIATES": "dist",
    "COMPONENTS": 2,
    "FOLDS": 5,
}
POLLUTANTS = ";".join(f"p{j}" for j in range(1, 20))
COVARIATES = ";".join(f"z{j}" for j in range(1, 11))


def cohort(**more):
    columns = {
        "north": GRID["y"] / 1000,
        **{name: GRID[name] for name in ("part.a", "ffreq", "dist")},
    }
    return make_layer(coordinates(GRID), {**columns, **more}, "EPSG:28992")


@pytest.mark.parametrize("endpoint", ["north", "part.a"])
def test_coefficients_and_naive_errors_equal_lm_and_glm(meuse_zinc, endpoint):
    r = read_csv(DATA / "meuse_regressions.csv")
    ours = run(
        "healtheffects",
        MODEL=meuse_zinc,
        INPUT=cohort(),
        ENDPOINT=endpoint,
        CONFOUNDERS="ffreq;dist",
        CATEGORICAL="ffreq",
        BOOTSTRAP=20,
        OUTPUT="memory:",
    ).columns()
    assert ours["term"].tolist() == ["(Intercept)", "pred", "ffreq=2", "ffreq=3", "dist"]
    for name in ("estimate", "se", "lo", "hi", "p"):
        mine = ours[name if name == "estimate" else f"{name}_naive"]
        np.testing.assert_allclose(mine, r[name][r["endpoint"] == endpoint], rtol=1e-6, atol=1e-12)
    # The endpoint is a smooth surface, so the draw of monitors matters more than that of cells.
    assert ours["se"][1] > 1.5 * ours["se_naive"][1]
    assert ours["est_iqr"][1] == pytest.approx(ours["estimate"][1] * ours["iqr"][1])


def test_subjects_are_counted_and_never_named(meuse_mixtures, tmp_path):
    age = [None if i < 7 else 40.0 + i % 30 for i in range(3103)]
    layer = cohort(
        age=age,
        twice=[a and 2 * a for a in age],
        soil=GRID["soil"],
        address=["12 Secret Lane"] * 3103,
    )
    outcome = run(
        "healtheffects",
        MODEL=meuse_mixtures["MODEL"],
        INPUT=layer,
        ENDPOINT="north",
        CONFOUNDERS="age;twice",
        BOOTSTRAP=0,
        OUTPUT="memory:",
        REPORT=tmp_path / "report.html",
    )
    html, table = Path(outcome["REPORT"]).read_text(encoding="utf-8"), outcome.columns()
    assert "Left 7 of 3,103 subjects out" in html
    assert "pc1 (" in html
    assert not any(secret in html + outcome.log for secret in ("Secret", f"{GRID['x'][0]:.0f}"))
    assert table["reliable"].tolist() == [1, 1, 1, 1, 0, 1]
    np.testing.assert_array_equal(table["se"], table["se_naive"])


def test_an_endpoint_of_many_words_is_refused(meuse_zinc):
    layer = cohort(state=list("abc") * 1034 + ["a"])
    assert "has two" in refusal("healtheffects", MODEL=meuse_zinc, INPUT=layer, ENDPOINT="state")


def test_the_comparison_repeats_what_fitmixtures_finds(tmp_path):
    outcome = run("comparemethods", **MEUSE, METRICS="memory:", REPORT=tmp_path / "report.html")
    table = outcome.columns("METRICS")
    assert table["method"].tolist() == ["predictive"] * 4 + ["traditional"] * 4 + ["kriging alone"]
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Each pollutant alone was kriged with an anisotropic covariance" in report
    for row in (0, 6):
        fit = run(
            "fitmixtures",
            **MEUSE,
            METHOD=table["method"][row],
            SPARSITY=table["sparsity"][row],
            METRICS="memory:",
        )
        assert (table["r2"][row], table["pc2_r2"][row]) == pytest.approx(
            (fit["CV_R2"], fit.columns("METRICS")["r2"][1])
        )
    np.testing.assert_allclose(table["pred_err"] + table["repr_err"], 1 - table["r2"])
    (best,) = np.flatnonzero(table["best"])
    assert (outcome["METHOD"], outcome["SPARSITY"]) == (
        table["method"][best],
        table["sparsity"][best],
    )
    assert "within noise" in Path(outcome["REPORT"]).read_text(encoding="utf-8")


def test_the_comparison_recommends_predictive_pca_where_it_must_win():
    rng = np.random.default_rng(0)
    z, hidden = rng.normal(size=(2, 100))
    pollutants = {
        name: 9 + d + 0.3 * rng.normal(size=100)
        for name, d in zip("abcdef", [z] * 2 + [hidden] * 4)
    }
    layer = make_layer(rng.random((100, 2)), {**pollutants, "z": z})
    outcome = run(
        "comparemethods", INPUT=layer, FIELDS="a;b;c;d;e;f", COVARIATES="z", COMPONENTS=1, FOLDS=5
    )
    assert outcome["METHOD"] == "predictive"


@pytest.mark.slow
def test_a_simulated_study_gives_back_what_was_planted(tmp_path):
    study = run(
        "simulate",
        MONITORS=200,
        SUBJECTS=30_000,
        OUTPUT="memory:",
        COHORT="memory:",
        REGIONS="memory:",
    )
    subjects = study.columns("COHORT")
    assert (
        subjects["age"].min() >= 30,
        subjects["age"].max() <= 80,
        len(set(subjects["smoking"])),
    ) == (True, True, 4)
    assert set(subjects["region"]) == set(study.columns("REGIONS")["region"])
    fit = run(
        "fitmixtures",
        INPUT=study.layer(),
        FIELDS=POLLUTANTS,
        COVARIATES=COVARIATES,
        SPARSITY="fixed",
        PENALTY=0.4,
        MODEL=tmp_path / "model.json",
        METRICS="memory:",
    )
    assert np.flatnonzero(fit.columns("METRICS")["r2"][3:] > 0.5).tolist() == [0, 1, 4, 5, 7, 8]
    effects = run(
        "healtheffects",
        MODEL=fit["MODEL"],
        INPUT=study.layer("COHORT"),
        ENDPOINT="y1",
        CONFOUNDERS="age;race;income;education;smoking",
        BOOTSTRAP=30,
        OUTPUT="memory:",
    ).columns()
    (harmful,) = [i for i in (1, 2, 3) if re.search(r"\bp1\b", effects["label"][i])]
    assert effects["estimate"][harmful] == pytest.approx(
        0.4 / np.sqrt(2), abs=3 * effects["se"][harmful]
    )
    assert effects["lo"][harmful] > 0


def test_a_rare_level_is_neither_the_reference_nor_shown(meuse_zinc):
    clinics = ["Aardvark Street", *["North", "South"] * 1551]
    outcome = run(
        "healtheffects",
        MODEL=meuse_zinc,
        INPUT=cohort(clinic=clinics),
        ENDPOINT="part.a",
        CONFOUNDERS="clinic",
        BOOTSTRAP=20,
        OUTPUT="memory:",
    )
    table = outcome.columns()
    assert table["term"].tolist() == ["(Intercept)", "pred", "clinic=South"]
    assert table["p"][2] > 0.05
    assert "Aardvark" not in outcome.log
