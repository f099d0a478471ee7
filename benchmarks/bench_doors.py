"""Every algorithm at two sizes: through qgis_process, in the desktop, and from Python."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path

from ..algorithms.framework import Algorithm
from .cases import ROOT, Unavailable
from .doors import jobs, peers
from .doors.jobs import Job
from .harness import measured_process, row, scratch, start_qgis, timed

_SETTINGS = r"""[PythonPlugins]
mixatlas=true
processing=true
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
httpsfeedqgisorg\disabled=true
"""


def _files(job: Job) -> dict[str, str]:
    return {name: scratch(f"out_{name}.{suffix}") for name, suffix in job.outputs.items()}


def _in_the_desktop(named: list[tuple[str, Job]]) -> list[float]:
    """Return the seconds of each job, all in one desktop on a virtual screen."""
    if not shutil.which("xvfb-run"):
        raise Unavailable("xvfb-run is not installed")
    profile = Path(scratch("desktop")) / "profiles" / "default"
    (profile / "python" / "plugins").mkdir(parents=True)
    (profile / "python" / "plugins" / "mixatlas").symlink_to(ROOT)
    (profile / "QGIS").mkdir()
    (profile / "QGIS" / "QGIS3.ini").write_text(_SETTINGS)
    listing = Path(scratch("jobs.json"))
    listing.write_text(json.dumps([(name, job.inputs, job.outputs) for name, job in named]))
    process = Path(os.environ["MIXATLAS_QGIS_PROCESS"])
    command = [
        *("xvfb-run", "--auto-servernum", "timeout", "900"),
        str(process.with_name(process.name.replace("qgis_process", "qgis"))),
        *("--nologo", "--noversioncheck", "--profiles-path", scratch("desktop")),
        *("--code", str(ROOT / "benchmarks" / "doors" / "in_desktop.py")),
    ]
    environment = {**os.environ, "QT_QPA_PLATFORM": "xcb", "MIXATLAS_JOBS": str(listing)}
    subprocess.run(command, env=environment, check=True)
    return json.loads(listing.read_text())


def _beside(job: Job) -> tuple[str, float]:
    """Time a job's peer, or else the reading and writing of its data, once it has run."""
    if job.peer:
        return job.peer[0], timed(job.peer[1])[0]
    values = [value if isinstance(value, list) else [value] for value in job.inputs.values()]
    inputs = [str(item) for items in values for item in items]
    return "reading and writing", timed(lambda: peers.read_and_write(inputs, _files(job).values()))[
        0
    ]


def main() -> None:
    names = sorted(a.name() for a in start_qgis()[1].algorithms() if isinstance(a, Algorithm))
    named = [(name, getattr(jobs, name)(large)) for name in names for large in (False, True)]
    idle = min(measured_process("")[0] for _ in range(3))
    row("The start-up of `qgis_process`, which the rows below leave out", f"{idle:.1f} s")
    for (name, job), desktop in zip(named, _in_the_desktop(named)):
        process = measured_process(name, **job.inputs, **_files(job))[0] - idle
        python = f"{timed(job.python)[0]:.2f} s" if job.python else "none"
        peer, theirs = _beside(job)
        row(
            f"`{name}`, {job.size}",
            f"{process:.1f} s; desktop {desktop:.1f} s; Python {python}; "
            f"{peer} {theirs:.2f} s, which is {theirs / process:.2g} of the first",
        )
