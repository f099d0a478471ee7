import ast
import importlib.util
import re
import subprocess
import sys

import pytest
from datasets import ROOT

from mixatlas.algorithms.provider import ALGORITHMS


def test_core_imports_neither_qgis_nor_qt_nor_the_algorithms():
    imported = set()
    for path in (ROOT / "core").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add((node.module or "").partition(".")[0])
    assert "numpy" in imported
    assert not imported & {"qgis", "PyQt5", "PyQt6", "osgeo", "algorithms", "matplotlib", "pickle"}


def test_loading_the_provider_imports_nothing_heavy(tmp_path):
    (tmp_path / "mixatlas").symlink_to(ROOT)
    script = (
        "import sys, qgis.core; before = set(sys.modules); import mixatlas.plugin;"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    added = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert "mixatlas" in added
    assert not {"numpy", "scipy", "pandas", "matplotlib"} & set(added)


@pytest.mark.parametrize("kind", ALGORITHMS)
def test_every_parameter_has_help(kind):
    algorithm = kind()
    algorithm.initAlgorithm()
    assert all(definition.help() for definition in algorithm.parameterDefinitions())
    assert algorithm.tags()
    assert not algorithm.icon().isNull()


def test_the_reference_is_current():
    spec = importlib.util.spec_from_file_location(
        "make_reference", ROOT / "scripts" / "make_reference.py"
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    assert (ROOT / "docs" / "algorithms.md").read_text(encoding="utf-8") == module.reference(), (
        "run scripts/generate"
    )


def test_the_manuals_links_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 10
    assert not [(page.name, link) for page, link in links if not (page.parent / link).exists()]
