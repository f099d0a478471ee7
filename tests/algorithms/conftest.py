import gc

import pytest
from datasets import BUNDLED, METALS
from qgis.core import QgsApplication
from qgis_support import run

from mixatlas.algorithms.provider import MixatlasProvider


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item):
    """The last test would keep its fixtures, and so their layers, until QGIS is gone."""
    item.funcargs.clear()


@pytest.fixture(scope="session", autouse=True)
def provider(qgis_app, qgis_processing):
    provider = MixatlasProvider()
    QgsApplication.processingRegistry().addProvider(provider)
    yield provider
    gc.collect()  # A layer that outlives QGIS crashes the interpreter as it exits.
    QgsApplication.processingRegistry().removeProvider(provider)


@pytest.fixture(scope="session")
def meuse_mixtures(provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixtures")
    return run(
        "fitmixtures",
        INPUT=BUNDLED / "meuse_samples.gpkg",
        FIELDS=";".join(METALS),
        COVARIATES="dist;soil;ffreq",
        CATEGORICAL="soil;ffreq",
        COMPONENTS=2,
        TARGETS=BUNDLED / "meuse_cells.gpkg",
        MODEL=folder / "model.json",
        OUTPUT=folder / "monitors.gpkg",
        PREDICTIONS=folder / "predictions.gpkg",
        METRICS=folder / "metrics.gpkg",
        LOADINGS=folder / "loadings.gpkg",
        REPORT=folder / "report.html",
    )


@pytest.fixture(scope="session")
def meuse_zinc(provider, tmp_path_factory):
    """The model that gstat's reference values come from, in zinc's own units."""
    path = tmp_path_factory.mktemp("zinc") / "model.json"
    settings = {"NUGGET": 0.05, "SILL": 0.2, "RANGE": 300, "COVARIATE_PREP": "none"}
    samples = BUNDLED / "meuse_samples.gpkg"
    run(
        "kriging",
        INPUT=samples,
        FIELD="zinc",
        COVARIATES="dist",
        TRANSFORM="log",
        MODEL=path,
        **settings,
    )
    return path
