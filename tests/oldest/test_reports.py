"""Draw the reports with the oldest matplotlib."""

import importlib
import sys
from dataclasses import replace
from unittest.mock import MagicMock

import pytest
from datasets import DATA, METALS, ROOT, read_csv

from mixatlas import core
from mixatlas.algorithms.reports.opening import Opening

TOOLS = {
    "kriging": "kriging",
    "mixtures": "fit_mixtures",
    "comparison": "compare_methods",
    "importance": "regional_importance",
}
OPTIONS = {"xy": ("x", "y"), "crs": "EPSG:28992", "covariates": ["dist"], "folds": 3}


@pytest.fixture(autouse=True)
def without_qgis(monkeypatch):
    parts = ("core", "PyQt", "PyQt.QtCore", "PyQt.QtGui", "PyQt.QtWidgets", "PyQt.QtXml")
    for name in ("qgis", *(f"qgis.{part}" for part in parts)):
        monkeypatch.setitem(sys.modules, name, MagicMock(QgsProcessingAlgorithm=object))


def report(name):
    tool = importlib.import_module(f"mixatlas.algorithms.tools.{TOOLS[name]}.report")
    return getattr(tool, f"{name}_report")


def test_every_module_loads():
    paths = [p for p in (ROOT / "algorithms").rglob("*.py") if p.stem != "__init__"]
    names = [".".join(("mixatlas", *p.relative_to(ROOT).with_suffix("").parts)) for p in paths]
    assert all(importlib.import_module(name).__doc__ for name in names)


def test_the_reports_of_fits_have_their_plots():
    meuse = read_csv(DATA / "meuse.csv")
    fits = {
        "kriging": core.fit_kriging(meuse, "zinc", **OPTIONS),
        "mixtures": core.fit_mixtures(meuse, METALS, components=2, **OPTIONS),
        "comparison": core.compare_methods(meuse, METALS, components=2, **OPTIONS),
    }
    for name, fit in fits.items():
        assert "<img" in report(name)(fit, "meuse", []).html()


def test_the_surface_is_drawn_with_its_hatching_and_threshold():
    overview = importlib.import_module("mixatlas.algorithms.reports.overview")
    fit = core.fit_kriging(read_csv(DATA / "meuse.csv"), "zinc", **{**OPTIONS, "covariates": []})
    (shown,) = overview.coarse_maps(fit.model)
    shown = replace(shown, unreliable=shown.values > 900, threshold=500)
    assert "Do not rely on the hatched parts" in report("kriging")(fit, "meuse", [], shown).html()


def test_the_importance_report_has_its_plots():
    meuse = read_csv(DATA / "meuse.csv")
    data = {name: meuse[name] for name in ("dist", "elev")}
    result = core.regional_importance(
        lambda rows: 750 - 1100 * rows["dist"],
        data,
        meuse["ffreq"],
        meuse["zinc"],
        overall=True,
        min_samples=20,
    )
    regions = MagicMock(geometries=[None] * 3)
    page = report("importance")(result, Opening("A summary."), "A line", regions, None, []).html()
    assert "<h2>Which way</h2>" in page
    assert page.count("<img") >= 3
