"""What loading the plugin adds to the start of qgis_process."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path
from statistics import median

from .cases import ROOT
from .harness import row, scratch, timed


def main() -> None:
    plugins, process = Path(scratch("plugins")), os.environ["MIXATLAS_QGIS_PROCESS"]
    plugins.mkdir()
    (plugins / "mixatlas").symlink_to(ROOT)

    def call(profile: str, *arguments: str) -> float:
        settings = {"QGIS_CUSTOM_CONFIG_PATH": scratch(profile), "QGIS_PLUGINPATH": str(plugins)}
        command, environment = [process, *arguments], {**os.environ, **settings}
        return timed(
            lambda: subprocess.run(command, env=environment, check=True, capture_output=True)
        )[0]

    call("with", "plugins", "enable", "mixatlas")
    pairs = [
        [call(profile, "help", "native:buffer") for profile in ("without", "with")]
        for _ in range(15)
    ]
    without, loaded = map(median, zip(*pairs))
    added = loaded / without - 1
    row(
        "Start-up of `qgis_process`",
        f"{loaded:.2f} s against {without:.2f} s: {added:+.1%}",
        "10%",
        added < 0.1,
    )
