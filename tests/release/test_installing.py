import configparser
import os
import re
import subprocess
import sys
import zipfile

import pytest
from datasets import BUNDLED, ROOT
from installing import Profile, qgis_process, repository
from qgis.core import QgsVectorLayer
from qgis_support import columns_of, legend

SAMPLES, CELLS, BLOCKS = (BUNDLED / f"meuse_{name}.gpkg" for name in ("samples", "cells", "blocks"))


def code_blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL))


def test_the_zip_meets_the_repositorys_rules(installed):
    with zipfile.ZipFile(installed.folder / "mixatlas.zip") as archive:
        names = archive.namelist()
        metadata = configparser.ConfigParser()
        metadata.read_string(archive.read("mixatlas/metadata.txt").decode())
    general = metadata["general"]
    assert {name.split("/")[0] for name in names} == {"mixatlas"}
    assert {"mixatlas/LICENSE", f"mixatlas/{general['icon']}"} <= set(names)
    assert not [
        name for name in names if re.search(r"/\.|__pycache__|/tests/|\.(pyc|so|exe)$", name)
    ]
    assert f'version = "{general["version"]}"' in (ROOT / "pyproject.toml").read_text()


def follow(page, installed, tmp_path):
    (tmp_path / "qgis_process").write_text(f'#!/bin/sh\nexec "{qgis_process()}" "$@"\n')
    (tmp_path / "qgis_process").chmod(0o755)
    (tmp_path / "resources").symlink_to(installed.plugins / "mixatlas" / "resources")
    environment = {**installed.environment, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    script = code_blocks(page, "sh")
    done = subprocess.run(
        ["bash", "-e", "-c", script],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("job", "result"),
    [
        ("exposure-map", "zinc.pdf"),
        ("cohort-study", "effects.csv"),
        ("explain-a-model", "why.gpkg"),
    ],
)
def test_each_job_runs_from_the_zip(installed, tmp_path, job, result):
    follow(f"docs/job-{job}.md", installed, tmp_path)
    assert (tmp_path / result).stat().st_size > 500


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/tutorial.md", "tests/data/manual-0.1.0.md"])
def test_the_tutorial_runs_from_the_zip(installed, tmp_path, page):
    follow(page, installed, tmp_path)
    dominant = QgsVectorLayer(str(tmp_path / "dominant.gpkg"))
    assert columns_of(dominant)["reliable"].sum() == 15
    assert legend(dominant)[-1].startswith("Hatched")
    assert (tmp_path / "mixtures.tif").stat().st_size > 0


def test_the_main_job_runs_from_a_clone_of_any_name(tmp_path):
    profile = Profile(tmp_path / "profile")
    subprocess.run(
        [
            "git",
            "clone",
            "--quiet",
            repository(tmp_path / "origin"),
            profile.plugins / "mixatlas-main",
        ],
        check=True,
    )
    profile.enable("mixatlas-main")
    model, output = tmp_path / "model.json", tmp_path / "dominant.gpkg"
    profile.run(
        "mixatlas:fitmixtures",
        INPUT=SAMPLES,
        FIELDS="lead;zinc",
        COVARIATES="dist",
        COMPONENTS=1,
        FOLDS=2,
        MODEL=model,
    )
    profile.run(
        "mixatlas:regionalimportance", MODEL=model, INPUT=CELLS, REGIONS=BLOCKS, OUTPUT=output
    )
    assert set(columns_of(output)["dominant"]) == {"dist", "location", None}


@pytest.mark.slow
def test_pip_gives_the_core_and_models_pass_both_ways(installed, tmp_path):
    clean = {
        key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONHOME")
    }
    python = tmp_path / "venv" / "bin" / "python"
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True, env=clean)
    source = f"git+{repository(tmp_path / 'origin').as_uri()}"
    subprocess.run(
        [python, "-m", "pip", "install", "--quiet", source, "geopandas", "scikit-learn"],
        check=True,
        env=clean,
    )
    installed.run(
        "mixatlas:kriging", INPUT=SAMPLES, FIELD="zinc", FOLDS=2, MODEL=tmp_path / "from_qgis.json"
    )
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    (tmp_path / "resources").symlink_to(ROOT / "resources")
    script = code_blocks("docs/python.md", "python") + (
        "import importlib.util, pkgutil, mixatlas.core as core\n"
        "assert importlib.util.find_spec('qgis') is None\n"
        "print(len(list(pkgutil.walk_packages(core.__path__, 'mixatlas.core.'))))\n"
        "print(predict(core.load_model('from_qgis.json'), cells)['pred'].mean())\n"
        "print(scores['pc1'][0])\n"
    )
    for release in ("0.1.0", "0.2.0"):
        released = code_blocks(f"tests/data/manual-{release}.md", "python")
        subprocess.run([python, "-c", released], cwd=tmp_path, env=clean, check=True)
    output = subprocess.check_output([python, "-c", script], cwd=tmp_path, env=clean, text=True)
    modules, zinc, score = map(float, output.split()[-3:])
    assert modules == len(list((ROOT / "core").rglob("*.py"))) - 1
    assert 300 < zinc < 500
    installed.run(
        "mixatlas:predictpoints",
        MODEL=tmp_path / "mixtures.json",
        INPUT=CELLS,
        OUTPUT=tmp_path / "p.gpkg",
    )
    assert columns_of(tmp_path / "p.gpkg")["pc1"][0] == pytest.approx(score)


def without(installed, folder, monkeypatch, *packages):
    blocked = dict.fromkeys(packages)
    (folder / "sitecustomize.py").write_text(f"import sys\nsys.modules.update({blocked})\n")
    paths = [str(folder), installed.environment.get("PYTHONPATH", "")]
    monkeypatch.setitem(installed.environment, "PYTHONPATH", os.pathsep.join(filter(None, paths)))


def test_without_scipy_the_plugin_loads_and_says_what_to_install(installed, tmp_path, monkeypatch):
    without(installed, tmp_path, monkeypatch, "scipy")
    refused = installed.attempt("mixatlas:kriging", INPUT=SAMPLES, FIELD="zinc")
    assert refused.returncode == 1
    assert "install python3-scipy" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_a_scipy_that_fails_to_load_gets_advice(installed, tmp_path, monkeypatch):
    without(installed, tmp_path, monkeypatch)
    (tmp_path / "scipy").mkdir()
    (tmp_path / "scipy" / "__init__.py").write_text(
        "raise ImportError('Library not loaded: libgfortran.5.dylib', name='_fblas')"
    )
    refused = installed.attempt("mixatlas:kriging", INPUT=SAMPLES, FIELD="zinc")
    assert refused.returncode == 1
    assert "libgfortran" in refused.stderr
    assert "macOS" in refused.stderr
    assert "Traceback" not in refused.stderr


def test_without_pandas_and_matplotlib(installed, tmp_path, monkeypatch):
    without(installed, tmp_path, monkeypatch, "pandas", "matplotlib")
    report, model = tmp_path / "report.html", tmp_path / "model.json"
    installed.run("mixatlas:trainmodel", INPUT=SAMPLES, TARGET="zinc", FEATURES="dist", MODEL=model)
    installed.run(
        "mixatlas:regionalimportance", INPUT=CELLS, REGIONS=BLOCKS, MODEL=model, REPORT=report
    )
    assert "install python3-matplotlib" in report.read_text(encoding="utf-8")
    fields = {"SITE_FIELDS": "soil", "DATE_FIELD": "lime", "VALUE_FIELDS": "zinc"}
    refused = installed.attempt("mixatlas:annualaverages", INPUT=SAMPLES, **fields)
    assert "install python3-pandas" in refused.stderr


@pytest.mark.slow
def test_the_demo_leaves_a_map(tmp_path):
    qgis_process()
    subprocess.run([ROOT / "scripts" / "demo", tmp_path], check=True, capture_output=True)
    assert (tmp_path / "map.png").stat().st_size > 10_000
