"""Imports run one way, between files and between sibling folders."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter

import pytest
from datasets import ROOT


def imports_of(root):
    """Yield (importer, imported) as tuples of names, for imports at any depth in a file."""
    paths = [*root.glob("*.py"), *root.glob("core/**/*.py"), *root.glob("algorithms/**/*.py")]
    modules = {path.relative_to(root).with_suffix("").parts: path for path in paths}
    for module, path in modules.items():
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names = [alias.name.split(".") for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                package = ["mixatlas", *module[: -node.level]] if node.level else []
                package += node.module.split(".") if node.module else []
                names = [[*package, alias.name] for alias in node.names]
            else:
                continue
            for name in (tuple(name[1:]) for name in names if name[0] == "mixatlas"):
                found = (name, (*name, "__init__"), name[:-1], (*name[:-1], "__init__"))
                yield module, next(m for m in found if m in modules)


def circle_in(root):
    """Every import is an edge between the two siblings, files or folders, where its ends part."""
    graph = defaultdict(set)
    for importer, imported in imports_of(root):
        depth = next(i for i, (a, b) in enumerate(zip(importer, imported), 1) if a != b)
        graph["/".join(importer[:depth])].add("/".join(imported[:depth]))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return set(error.args[1])
    return None


def test_there_is_no_import_circle():
    assert len(list(imports_of(ROOT))) > 500
    assert circle_in(ROOT) is None


@pytest.mark.parametrize(
    ("files", "circle"),
    [
        ({"a": "from .b import x", "b": "def f():\n    from . import a"}, {"core/a", "core/b"}),
        (
            {"p/a": "from ..q.b import x", "q/b": "", "q/c": "import mixatlas.core.p.d", "p/d": ""},
            {"core/p", "core/q"},
        ),
    ],
)
def test_a_planted_circle_is_found(tmp_path, files, circle):
    for name, source in files.items():
        (path := tmp_path / "core" / f"{name}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    assert circle_in(tmp_path) == circle


@pytest.mark.parametrize("folder", ["core", "algorithms"])
def test_at_most_six_files_lie_loose(folder):
    assert len(list((ROOT / folder).glob("*.py"))) <= 6
