"""Each format under each kind of failure, with an earlier result and a foreign layer in place."""

import os
import resource
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from datasets import BUNDLED, ROOT
from qgis_support import (
    Log,
    add_layer,
    attempt,
    make_layer,
    refusal,
    row_counts,
    run,
    snapshot,
)

SAMPLES = BUNDLED / "meuse_samples.gpkg"
LAYERS = ["gpkg", "shp", "csv", "geojson", "fgb", "xlsx", "ods", "sqlite", "gml"]
ROWS = 10_200  # More than one chunk, so that rows have been written when the failure comes.


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    """Good places, and the same with a word in the last row."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("places")
    xy = rng.uniform((179_000, 330_000), (181_000, 333_000), (ROWS, 2))
    dist = rng.random(ROWS).round(4).astype(str).tolist()
    for name, cells in (("good", dist), ("bad", [*dist[:-1], "abc"])):
        layer = make_layer(xy, {"dist": cells}, "EPSG:28992")
        run("native:savefeatures", INPUT=layer, OUTPUT=folder / f"{name}.gpkg")
    return folder


class Job:
    """A run whose one output already has an earlier result."""

    def __init__(self, suffix, folder, model, places):
        self.output, self.folder = folder / f"out.{suffix}", folder
        self.parameters = {"MODEL": model, "OUTPUT": self.output}
        if suffix == "tif":
            self.name, good = "predictraster", {"PIXEL_SIZE": 4}
            self.parameters["COVARIATE_RASTERS"] = BUNDLED / "meuse_covariates.tif"
            run(self.name, **self.parameters)
            self.bad = {"VALUE_CODES": "abc"}
        else:
            self.name, good = "predictpoints", {"INPUT": places / "good.gpkg"}
            run(self.name, **self.parameters, INPUT=SAMPLES)
            self.bad = {"INPUT": places / "bad.gpkg"}
        if suffix in ("gpkg", "sqlite", "xlsx", "ods"):
            add_layer(self.output, "foreign", SAMPLES)
        self.parameters.update(good)
        self.before = snapshot(folder)

    def attempt(self, feedback=None, **changes):
        return attempt(self.name, feedback, **{**self.parameters, **changes})

    def start(self, **options):
        arguments = [f"{key}={value}" for key, value in self.parameters.items()]
        command = [ROOT / "scripts" / "qgis_process", "run", f"mixatlas:{self.name}", "--"]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*command, *arguments], start_new_session=True, **pipes, **options)


@pytest.fixture(params=[*LAYERS, "tif"])
def job(request, tmp_path, meuse_zinc, places):
    return Job(request.param, tmp_path, meuse_zinc, places)


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.slow
def test_bad_input_and_cancelling_change_nothing(job):
    assert "abc" in job.attempt(**job.bad).feedback.errors[0]
    assert snapshot(job.folder) == job.before
    for moment in (1, 100):
        assert "Cancelled" in job.attempt(Log(cancel_at=moment)).feedback.errors[0]
        assert snapshot(job.folder) == job.before


@pytest.mark.slow
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_changes_nothing_however_late(job, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("whole")
    assert job.attempt(OUTPUT=elsewhere / job.output.name).succeeded
    size = max(path.stat().st_size for path in elsewhere.iterdir())
    # Archives differ by a few bytes from run to run.
    for limit in (int(np.random.default_rng(size).uniform(0.1, 0.9) * size), size - 100):
        with files_of_at_most(limit):
            outcome = job.attempt()
        assert not outcome.succeeded
        assert "free disk space" in outcome.feedback.errors[0]
        assert snapshot(job.folder) == job.before


@pytest.mark.slow
def test_a_full_disk_does_not_exit_with_0(job):
    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    process = job.start(preexec_fn=fill_the_disk)
    assert "OUTPUT could not be written" in process.communicate()[1]
    assert process.returncode == 1
    assert snapshot(job.folder) == job.before


@pytest.mark.slow
def test_a_kill_changes_nothing_and_the_next_run_clears_up(job):
    process = job.start()
    pause_while_writing(process, job.folder)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert {k: v for k, v in snapshot(job.folder).items() if k[0] != "."} == job.before
    assert list(job.folder.glob(".*"))
    assert job.attempt().succeeded
    assert not list(job.folder.glob(".*"))
    if job.name == "predictpoints":
        assert row_counts(job.output) in ({"out": ROWS}, {"out": ROWS, "foreign": 155})


def test_a_scratch_folder_killed_before_its_lock_is_cleared_too(tmp_path, meuse_zinc):
    (tmp_path / ".mixatlas-0a1b2c3d.partial").mkdir()
    run("predictpoints", MODEL=meuse_zinc, INPUT=SAMPLES, OUTPUT=tmp_path / "out.gpkg")
    assert not list(tmp_path.glob(".*"))


def pause_while_writing(process, folder):
    """Let it run in short slices, so that a busy machine cannot carry it on to the delivery."""
    slices = Counter()
    # The first scratch folder is only a brief trial of the format.
    while process.poll() is None and max(slices.values(), default=0) < 15:
        os.killpg(process.pid, signal.SIGCONT)
        time.sleep(0.004)
        os.killpg(process.pid, signal.SIGSTOP)
        slices = Counter({path: slices[path] + 1 for path in folder.glob(".*.partial/new")})


def test_a_geopackage_that_cannot_grow_is_left_as_it_was(tmp_path, meuse_zinc):
    path = Path(shutil.copyfile(BUNDLED / "meuse_cells.gpkg", tmp_path / "out.gpkg"))
    before = path.read_bytes()
    with files_of_at_most(len(before) - 5000):
        message = refusal("predictpoints", MODEL=meuse_zinc, INPUT=SAMPLES, OUTPUT=path)
    assert "finished results are in" in message
    assert path.read_bytes() == before


@pytest.fixture
def fit(tmp_path):
    outputs = {"MODEL": "m.json", "REPORT": "r.html", "OUTPUT": "o.shp", "METRICS": "t.gpkg"}
    parameters = {name: tmp_path / file for name, file in outputs.items()}
    parameters.update(INPUT=SAMPLES, FOLDS=2)
    add_layer(tmp_path / "t.gpkg", "foreign", SAMPLES)
    run("kriging", **parameters, FIELD="lead")
    return {**parameters, "FIELD": "zinc"}


def test_cancelling_or_a_full_disk_at_the_last_output_spares_all_of_them(fit, tmp_path):
    before = snapshot(tmp_path)
    assert not attempt("kriging", Log(cancel_at=100), **fit).succeeded
    with files_of_at_most(20_000):
        assert "REPORT" in refusal("kriging", **{**fit, "OUTPUT": "memory:", "METRICS": None})
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("locked", ["m.json", "o.dbf", "o.shp"])
def test_a_file_that_is_open_elsewhere_keeps_the_old_and_the_new(
    fit, tmp_path, monkeypatch, locked
):
    def replace(source, target, real=os.replace):
        if tmp_path / locked in (Path(source), Path(target)):
            raise PermissionError(13, "The file is being used by another process")
        real(source, target)

    before = snapshot(tmp_path)
    monkeypatch.setattr(os, "replace", replace)
    message = refusal("kriging", **fit)
    (kept,) = tmp_path.glob("mixatlas-result-*")
    assert str(kept) in message
    assert row_counts(kept / "o.shp") == {"o": 155}
    assert "zinc" in (kept / "m.json").read_text()
    assert "Kriging of zinc" in (kept / "r.html").read_text()
    shutil.rmtree(kept)
    assert snapshot(tmp_path) == before
