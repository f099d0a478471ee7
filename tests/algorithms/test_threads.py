"""A run leaves nothing behind that belongs to its thread, and no output open."""

import gc
import importlib
import os
import threading
import time
from pathlib import Path

import pytest
from datasets import BUNDLED
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProject,
)
from qgis.PyQt import sip
from qgis_support import Log, loaded, make_layer, run

from mixatlas.algorithms.framework import threads
from mixatlas.algorithms.provider import ALGORITHMS

SAMPLES, CELLS, BLOCKS, RASTER = (
    str(BUNDLED / f"meuse_{name}")
    for name in ("samples.gpkg", "cells.gpkg", "blocks.gpkg", "covariates.tif")
)


def on_a_thread_that_ends(work, meanwhile=lambda result: None):
    """``meanwhile`` gets the result on this thread, while the other one is still there."""
    results = []
    done = threading.Event()
    may_end = threading.Event()

    def serve():
        try:
            results.append(work())
        finally:
            done.set()
        may_end.wait()

    thread = threading.Thread(target=serve)
    thread.start()
    done.wait()
    try:
        meanwhile(*results)
    finally:
        may_end.set()
    thread.join()
    # QGIS clears up after Python has let go of the thread.
    while Path(f"/proc/self/task/{thread.native_id}").exists():
        time.sleep(0.01)
    return results[0]


def broken_crs(name):
    """Return a CRS as any tool leaves it that made it on a worker thread."""
    QgsCoordinateReferenceSystem.invalidateCache()
    return on_a_thread_that_ends(lambda: QgsCoordinateReferenceSystem(name), lambda c: c.toWkt())


def test_a_crs_that_a_run_made_outlives_its_thread(meuse_zinc):
    def predict():
        outcome = run("predictpoints", MODEL=meuse_zinc, INPUT=SAMPLES, OUTPUT="memory:")
        return outcome.layer().crs()

    QgsCoordinateReferenceSystem.invalidateCache()
    crs = on_a_thread_that_ends(predict, lambda crs: crs.toWkt())
    assert "Amersfoort" in crs.toWkt()
    assert "Amersfoort" in QgsCoordinateReferenceSystem("EPSG:28992").toWkt()


def test_a_crs_that_another_tool_broke_is_rebuilt(meuse_zinc, tmp_path):
    crs = broken_crs("EPSG:3035")
    grid = {"COVARIATE_RASTERS": RASTER, "PIXEL_SIZE": 200, "OUTPUT": tmp_path / "map.tif"}
    run("predictraster", MODEL=meuse_zinc, CRS=crs, **grid)
    assert "LAEA Europe" in gdal.Open(str(grid["OUTPUT"])).GetProjection()


def test_a_layer_whose_crs_another_tool_broke_is_predicted_as_before(meuse_zinc, tmp_path):
    places = make_layer([(5.74, 50.97)], {"dist": [0.3]}, "EPSG:4258")
    common = {"MODEL": meuse_zinc, "INPUT": places, "OUTPUT": tmp_path / "out.gpkg"}
    expected = run("predictpoints", **common).columns()["pred"]
    places.setCrs(QgsCoordinateReferenceSystem())
    places.setCrs(broken_crs("EPSG:4258"))
    assert run("predictpoints", **common).columns()["pred"] == expected


def test_garbage_is_collected_only_on_the_main_thread(monkeypatch):
    collected_on = []
    monkeypatch.setattr(QgsApplication, "platform", lambda: "desktop")
    monkeypatch.setattr(threads.gc, "collect", lambda: collected_on.append(threading.get_ident()))

    def prepare():
        return ALGORITHMS[0]().prepareAlgorithm({}, None, None)

    assert on_a_thread_that_ends(prepare)
    assert prepare()
    assert collected_on == [threading.get_ident()]


def small_run(name, model, folder):
    """Return parameters for any algorithm."""
    daily = folder / "daily.csv"
    days = (
        f"a,5.7,50.9,2020-{month:02}-{day:02},{day}"
        for month in range(1, 13)
        for day in range(1, 29)
    )
    daily.write_text("\n".join(["site,longitude,latitude,date,pm", *days]))
    homes = folder / "homes.csv"
    homes.write_text("id,x,y,dist,start,end\n1,179500,330500,0.3,2020-01-01,2021-01-01\n")
    mixture = {"INPUT": SAMPLES, "FIELDS": "cadmium;lead;zinc", "COMPONENTS": 1, "FOLDS": 2}
    applied = {"MODEL": model, "INPUT": SAMPLES}
    gridded = {"MODEL": model, "COVARIATE_RASTERS": [RASTER]}
    return {
        "annualaverages": {
            "INPUT": daily,
            "SITE_FIELDS": "site",
            "DATE_FIELD": "date",
            "VALUE_FIELDS": "pm",
        },
        "buffercovariates": {
            "INPUT": SAMPLES,
            "RASTERS": [RASTER],
            "RADII": "100",
            "CATEGORICAL_RASTERS": "soil;ffreq",
        },
        "fitmixtures": {**mixture, "TARGETS": SAMPLES},
        "kriging": {"INPUT": SAMPLES, "FIELD": "zinc", "FOLDS": 2, "TARGETS": SAMPLES},
        "trainmodel": {"INPUT": SAMPLES, "TARGET": "zinc", "FEATURES": "dist"},
        "predictpoints": applied,
        "predictraster": {**gridded, "MASK": BLOCKS, "PIXEL_SIZE": 200},
        "areameans": {**gridded, "INPUT": BLOCKS},
        "exposurehistory": {
            "MODEL": model,
            "INPUT": homes,
            "SUBJECT_FIELD": "id",
            "START_FIELD": "start",
            "END_FIELD": "end",
        },
        "regionalimportance": {"INPUT": CELLS, "FORMULA": "dist + ffreq", "REGIONS": BLOCKS},
        "explainpoints": applied,
        "comparemethods": {**mixture, "COVARIATES": "dist;elev"},
        "healtheffects": {**applied, "ENDPOINT": "elev", "BOOTSTRAP": 20},
        "simulatemaps": {**gridded, "DRAWS": 3},
        "nextsamples": {"MODEL": model, "CANDIDATES": SAMPLES, "AREA": BLOCKS},
        "healthimpact": {**applied, "WEIGHT_FIELD": "elev", "RATE": 0.01, "RISK": 1.1},
        "simulate": {},
        "printmap": {"LAYERS": [SAMPLES]},
        "makemap": {"INPUT": SAMPLES, "FIELD": "zinc", "THRESHOLD": 500},
    }[name]


def made_by_python():
    """Return the QGIS, Qt and GDAL objects that Python would destroy, on whichever thread."""
    return [
        thing
        for thing in gc.get_objects()
        if issubclass(type(thing), gdal.Dataset)
        or (issubclass(type(thing), sip.simplewrapper) and sip.ispyowned(thing))
    ]


def open_files():
    return {os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()}


@pytest.mark.slow
@pytest.mark.parametrize("kind", ALGORITHMS, ids=lambda kind: kind.NAME)
def test_no_object_outlives_the_work_and_no_output_stays_open(kind, meuse_zinc, tmp_path):
    # The first import of matplotlib leaves exceptions in cycles, which hold their callers' frames.
    importlib.import_module("matplotlib.figure")
    algorithm = kind().create()
    given = small_run(kind.NAME, meuse_zinc, tmp_path)
    parameters = {k: str(v) if isinstance(v, Path) else v for k, v in given.items()}
    folder = tmp_path / "outputs"
    folder.mkdir()
    for output in algorithm.destinationParameterDefinitions():
        file = folder / f"{output.name()}.{output.defaultFileExtension()}"
        parameters.setdefault(output.name(), str(file))
    context = QgsProcessingContext()
    context.setProject(QgsProject.instance())
    feedback = Log()
    gc.disable()
    try:
        before = made_by_python()
        known = set(map(id, before))
        algorithm.processAlgorithm(parameters, context, feedback)
        left = [type(thing).__name__ for thing in made_by_python() if id(thing) not in known]
        algorithm.postProcessAlgorithm(context, feedback)
        still_open = [path for path in open_files() if path.startswith(str(folder))]
    finally:
        gc.enable()
    assert left == []
    assert still_open == []


def test_only_an_output_that_will_be_loaded_is_kept_open(meuse_zinc, tmp_path):
    outputs = {"OUTPUT": loaded(tmp_path / "map.tif"), "UNRELIABLE": tmp_path / "hatch.gpkg"}
    outcome = run("predictraster", MODEL=meuse_zinc, COVARIATE_RASTERS=RASTER, **outputs)
    layers = outcome.context.temporaryLayerStore().mapLayers().values()
    (kept,) = [layer for layer in layers if layer.source().startswith(str(tmp_path))]
    assert sorted(kept.styleManager().styles()) == ["Predicted zinc", "Standard error"]
