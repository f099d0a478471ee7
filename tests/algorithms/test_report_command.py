"""The command at the end of a report repeats its run, in a folder that holds the inputs."""

import html
import re
import shlex
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
from datasets import BUNDLED, ROOT
from osgeo import gdal
from qgis.core import Qgis, QgsRasterLayer, QgsVectorLayer
from qgis_support import add_layer, columns_of, row_counts, run

from mixatlas.algorithms.framework.shells import for_posix, for_windows

SAMPLES = BUNDLED / "meuse_samples.gpkg"
FIT = {"FIELD": "zinc", "FOLDS": 2, "NUGGET": 0.05, "SILL": 0.5, "RANGE": 400, "TRANSFORM": "log"}


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """Where the first run finds its files, and the working folder of the second."""
    first, second = tmp_path / "first study", tmp_path / "second"
    first.mkdir()
    second.mkdir()
    monkeypatch.chdir(second)
    return first, second


def commands_in(report):
    """Return the one for Windows, and the one for other systems."""
    blocks = re.findall("<pre>(.*?)</pre>", report.read_text(encoding="utf-8"), re.DOTALL)
    return [html.unescape(block) for block in blocks[-2:]]


def arguments_in(report):
    return dict(word.split("=", 1) for word in shlex.split(commands_in(report)[1])[4:])


def save_if_asked(layer, report, parameter):
    """Follow a report's step. QGIS 3.22's command line cannot open a part of a file."""
    name = arguments_in(report)[parameter]
    asked = f"that you used as '{name}'" in html.unescape(report.read_text(encoding="utf-8"))
    assert not (asked and Qgis.QGIS_VERSION_INT >= 34400)
    if asked:
        copy = gdal.Translate if isinstance(layer, QgsRasterLayer) else gdal.VectorTranslate
        copy(name, layer.source())


def second_layer(folder):
    add_layer(folder / "study.gpkg", "few", SAMPLES, where="zinc > 500")
    return f"{add_layer(folder / 'study.gpkg', 'top soil', SAMPLES)}|layername=top soil"


def filtered(folder):
    layer = QgsVectorLayer(second_layer(folder))
    assert layer.setSubsetString("\"zinc\" > 200 AND 'a' || 'b' <> '$HOME'")
    return layer


def delimited(folder):
    samples = QgsVectorLayer(str(SAMPLES))
    rows = [(*row.geometry().asPoint(), row["zinc"]) for row in samples.getFeatures()]
    lines = ["Survey of 1990", "east;north;zinc", *(";".join(map(str, row)) for row in rows)]
    (path := folder / "top soil.txt").write_text("\n".join(lines))
    options = "type=csv&delimiter=;&skipLines=1&xField=east&yField=north&crs=EPSG:28992"
    layer = QgsVectorLayer(f"{path.as_uri()}?{options}", "top soil", "delimitedtext")
    assert layer.setSubsetString('"zinc" > 200')
    return layer


def zipped(folder):
    with zipfile.ZipFile(folder / "survey.zip", "w") as archive:
        archive.write(SAMPLES, "data/samples.gpkg")
    return QgsVectorLayer(f"/vsizip/{folder}/survey.zip/data/samples.gpkg")


@pytest.mark.slow
@pytest.mark.parametrize("make_input", [second_layer, filtered, delimited, zipped])
def test_a_shell_repeats_the_run(make_input, folders):
    first, second = folders
    source = make_input(first)
    shutil.copytree(first, second, dirs_exist_ok=True)
    output = f"{first}/results.gpkg|layername=held out"
    before = run("kriging", INPUT=source, **FIT, OUTPUT=output, REPORT=first / "report.html")
    command = commands_in(first / "report.html")[1]
    assert first.name not in command
    if make_input is zipped:
        save_if_asked(source, first / "report.html", "INPUT")
    program = shlex.quote(str(ROOT / "scripts" / "qgis_process"))
    script = command.replace("qgis_process", program, 1)
    done = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    after = columns_of(f"{second}/results.gpkg|layername=held out")
    np.testing.assert_allclose(after["pred_cv"], before.columns()["pred_cv"], rtol=1e-12)


@pytest.mark.parametrize("output", ["{}|layername=fit", "ogr:dbname='{}' table=\"fit\" (geom)"])
def test_an_output_beside_its_input_stays_a_layer_of_that_file(output, folders):
    first, second = folders
    source = second_layer(first)
    shutil.copy(first / "study.gpkg", second)
    destination = output.format(first / "study.gpkg")
    run("kriging", INPUT=source, **FIT, OUTPUT=destination, REPORT=first / "r.html")
    run("kriging", **arguments_in(first / "r.html"))
    assert row_counts(second / "study.gpkg") == row_counts(first / "study.gpkg")


@pytest.mark.parametrize("output", ["a/output.gpkg", "a/OUTPUT.gpkg", "TEMPORARY_OUTPUT"])
def test_no_two_files_get_one_name(output, folders):
    first, second = folders
    for folder in folders:
        shutil.copy(SAMPLES, folder / "output.gpkg")
    (first / "a").mkdir()
    (first / "b").mkdir()
    outputs = {
        "OUTPUT": first / output if "/" in output else output,
        "PREDICTIONS": first / "b" / "output.gpkg",
    }
    source = first / "output.gpkg"
    run("kriging", INPUT=source, TARGETS=source, **FIT, **outputs, REPORT=first / "r.html")
    arguments = arguments_in(first / "r.html")
    run("kriging", **arguments)
    assert arguments["INPUT"] == arguments["TARGETS"] == "output.gpkg"
    assert len({arguments[name].lower() for name in ("INPUT", *outputs)}) == 3
    assert (second / "output.gpkg").read_bytes() == SAMPLES.read_bytes()


def test_a_raster_in_a_geopackage_keeps_its_table(folders):
    first, second = folders
    for table, band in (("other", 2), ("dist", 1)):
        gdal.Translate(
            str(first / "grids.gpkg"),
            str(BUNDLED / "meuse_covariates.tif"),
            bandList=[band],
            outputType=gdal.GDT_Float32,
            creationOptions=[f"RASTER_TABLE={table}", "APPEND_SUBDATASET=YES"],
        )
    shutil.copy(first / "grids.gpkg", second)
    shutil.copy(SAMPLES, second)
    rasters = [QgsRasterLayer(f"GPKG:{first}/grids.gpkg:dist", "dist")]
    outputs = {"OUTPUT": first / "out.gpkg", "REPORT": first / "r.html"}
    before = run("kriging", INPUT=SAMPLES, COVARIATE_RASTERS=rasters, **FIT, **outputs)
    arguments = arguments_in(first / "r.html")
    save_if_asked(rasters[0], first / "r.html", "COVARIATE_RASTERS")
    after = run("kriging", **arguments)
    np.testing.assert_array_equal(after.columns()["pred_cv"], before.columns()["pred_cv"])


def test_a_filter_on_people_is_not_quoted(meuse_zinc, tmp_path):
    # To set a filter, QGIS opens a GeoPackage for writing, which changes its header.
    people = QgsVectorLayer(shutil.copy(SAMPLES, str(tmp_path)), "cohort")
    assert people.setSubsetString("fid <> 8675309")
    report = tmp_path / "r.html"
    for name, parameters in {
        "healtheffects": {"MODEL": meuse_zinc, "INPUT": people, "ENDPOINT": "elev", "BOOTSTRAP": 0},
        "kriging": {"INPUT": SAMPLES, "TARGETS": people, **FIT},
        "trainmodel": {"INPUT": people, "TARGET": "zinc", "FEATURES": ["elev", "dist"]},
    }.items():
        run(name, **parameters, REPORT=report)
        assert "8675309" not in report.read_text(encoding="utf-8")
        assert "save the rows that you used" in report.read_text(encoding="utf-8")


def test_a_password_is_not_quoted(tmp_path):
    run("kriging", INPUT=f"{SAMPLES}|option:PASSWORD=swordfish", **FIT, REPORT=tmp_path / "r.html")
    assert "swordfish" not in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("zinc", "zinc"),
        ("lead;zinc", '"lead;zinc"'),
        ("cost in $", '"cost in $"'),
        ("a.gpkg|subset=\"zinc\" > 5 AND b = 'x'", '"a.gpkg|subset=\\"zinc\\" > 5 AND b = \'x\'"'),
        ('"R&D" * 2', '"\\"R^^^&D\\" * 2"'),
        ("a +\nb\\", '"a + b\\\\"'),
    ],
)
def test_values_are_quoted_for_each_shell(value, written):
    arguments = [("A", value)]
    assert for_windows("x:y", arguments) == f"qgis_process-qgis.bat run x:y -- A={written}"
    script = for_posix("x:y", arguments).replace("qgis_process run x:y --", "printf %s")
    assert subprocess.check_output(["sh", "-c", script], text=True) == f"A={value}"


def test_a_report_says_how_to_run_it_on_windows(tmp_path):
    run("kriging", INPUT=SAMPLES, **FIT, REPORT=tmp_path / "r.html")
    assert commands_in(tmp_path / "r.html")[0].startswith("qgis_process-qgis.bat run mixatlas:")
    assert "OSGeo4W Shell" in (tmp_path / "r.html").read_text(encoding="utf-8")
