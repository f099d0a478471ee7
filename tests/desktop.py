"""Start the real QGIS desktop on a virtual screen, with a script that drives it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from datasets import DATA, ROOT
from installing import qgis_process


def in_the_desktop(installed, folder, driver):
    """Return what the driver wrote to ``seen.json`` in ``folder``."""
    if not shutil.which("xvfb-run"):
        pytest.skip("xvfb-run is not installed")
    process = Path(qgis_process())
    desktop = process.with_name(process.name.replace("qgis_process", "qgis"))
    environment = {
        **installed.environment,
        "QT_QPA_PLATFORM": "xcb",
        "MIXATLAS_DESKTOP_OUTPUT": str(folder),
        "MIXATLAS_TEST_DATA": str(DATA),
    }
    with open(installed.folder / "profiles" / "default" / "QGIS" / "QGIS3.ini", "a") as settings:
        # The welcome page would fetch QGIS's news. Its key moved between releases.
        keys = ("NewsFeed\\httpsfeedqgisorg\\disabled", "httpsfeedqgisorg\\disabled")
        settings.write("\n[core]\n" + "".join(f"{key}=true\n" for key in keys))
    command = [
        "xvfb-run",
        "--auto-servernum",
        "--server-args=-screen 0 1500x1000x24",
        "timeout",
        "400",
        desktop,
    ]
    command += ["--nologo", "--noversioncheck", "--profiles-path", installed.folder]
    command += ["--code", ROOT / "tests" / "release" / driver]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    frames = [line[:200] for line in done.stdout.splitlines() if line.startswith("#")]
    assert (folder / "seen.json").exists(), "\n".join([*frames, done.stderr[-6000:]])
    found = json.loads((folder / "seen.json").read_text())
    assert not found["errors"], "\n".join(found["errors"])
    return found
