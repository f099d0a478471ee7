"""Install the plugin as users do, into a clean profile outside the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest
from datasets import ROOT


class Profile:
    """A QGIS settings folder, with a ``plugins`` folder where the plugin manager has it."""

    def __init__(self, folder):
        self.folder = folder
        self.plugins = folder / "profiles" / "default" / "python" / "plugins"
        self.plugins.mkdir(parents=True)
        self.environment = {**os.environ, "QGIS_CUSTOM_CONFIG_PATH": str(folder)}
        self.environment.pop("QGIS_PLUGINPATH", None)

    def install_zip(self):
        archive = self.folder / "mixatlas.zip"
        subprocess.run(
            [sys.executable, ROOT / "scripts" / "package", archive], check=True, capture_output=True
        )
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(self.plugins)
        return self.enable("mixatlas")

    def enable(self, name):
        assert self.call("plugins", "enable", name).returncode == 0
        return self

    def call(self, *arguments):
        command = [qgis_process(), *map(str, arguments)]
        return subprocess.run(
            command,
            env=self.environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            check=False,
        )

    def attempt(self, algorithm, **parameters):
        lists = {k: v if isinstance(v, list) else [v] for k, v in parameters.items()}
        return self.call("run", algorithm, "--", *(f"{k}={v}" for k in lists for v in lists[k]))

    def run(self, algorithm, **parameters):
        result = self.attempt(algorithm, **parameters)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


def qgis_process():
    return os.environ.get("MIXATLAS_QGIS_PROCESS") or pytest.skip("run this through scripts/test")


def repository(folder):
    """Commit the working tree's files to a new repository, so that uncommitted work is tested."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    git = [
        "git",
        f"--git-dir={folder}",
        f"--work-tree={ROOT}",
        "-c",
        "user.name=test",
        "-c",
        "user.email=",
    ]
    subprocess.run(["git", "init", "--quiet", "--bare", folder], check=True)
    subprocess.run([*git, "add", "--all"], check=True, cwd=ROOT)
    subprocess.run([*git, "commit", "--quiet", "--message", "Snapshot"], check=True, cwd=ROOT)
    return folder
