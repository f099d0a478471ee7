"""No QGIS for Linux has the oldest libraries, so the code that needs QGIS is read instead."""

import ast
import csv
import importlib
import inspect
import re
from functools import partial

import pytest
from datasets import ROOT

SOURCES = [
    ROOT / "plugin.py",
    *(path for folder in ("algorithms", "core") for path in sorted((ROOT / folder).rglob("*.py"))),
]
ELSEWHERE = ("qgis", "processing", "onnxruntime", "sklearn")
TAKE_ANY_KEYWORD = (dict, partial, csv.reader, csv.writer)
# What the source calls objects of these classes.
VARIABLES = {"axes": "matplotlib.axes.Axes", "figure": "matplotlib.figure.Figure"}


def imported_names(tree):
    names = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                root = alias.name.partition(".")[0]
                names[alias.asname or root] = alias.name if alias.asname else root
        elif isinstance(node, ast.ImportFrom) and not node.level:
            names.update({a.asname or a.name: f"{node.module}.{a.name}" for a in node.names})
    return {name: path for name, path in names.items() if not path.startswith(ELSEWHERE)}


def dotted(node, names):
    if isinstance(node, ast.Name):
        return names.get(node.id)
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value, names)):
        return f"{owner}.{node.attr}"
    return None


def resolve(path):
    parts = path.split(".")
    found = importlib.import_module(parts[0])
    for i, part in enumerate(parts[1:], 2):
        if not hasattr(found, part):
            importlib.import_module(".".join(parts[:i]))
        found = getattr(found, part)
    return found


def takes(function, keyword):
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return keyword in (function.__doc__ or keyword) or function in TAKE_ANY_KEYWORD
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def missing_from_libraries(source, variables=()):
    tree = ast.parse(source, feature_version=(3, 9))
    imports = imported_names(tree)
    names = {name: f"builtins.{name}" for name in ("zip", "int", "sum", "sorted")}
    names.update({**dict(variables), **imports})
    missing = set()
    for path in {*imports.values(), *filter(None, (dotted(n, names) for n in ast.walk(tree)))}:
        try:
            resolve(path)
        except ImportError:
            missing.add(path)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if (path := dotted(call.func, names)) and path not in missing:
            keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
            missing |= {f"{path}({k}=)" for k in keywords if not takes(resolve(path), k)}
    return missing


def test_no_source_file_uses_what_these_libraries_lack():
    found = {
        path: missing_from_libraries(
            path.read_text(encoding="utf-8"),
            VARIABLES if re.search("report|plots", str(path.relative_to(ROOT))) else {},
        )
        for path in SOURCES
    }
    assert len(found) > 100
    assert not {name: missing for name, missing in found.items() if missing}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import numpy as np; np.nanmax([], initial=0)", "numpy.nanmax(initial=)"),
        ("import numpy as np; np.concat([])", "numpy.concat"),
        ("from scipy.spatial import KDTree; KDTree(a, balanced_tree=0)", "balanced_tree"),
        ("from osgeo import gdal; gdal.GetThreadLocalConfigOption", "GetThreadLocal"),
        ("from itertools import pairwise", "itertools.pairwise"),
        ("zip(a, b, strict=True)", "builtins.zip(strict=)"),
        ("axes.bar_label(bars)", "Axes.bar_label"),
    ],
)
def test_newer_calls_are_noticed(source, expected):
    (found,) = missing_from_libraries(source, VARIABLES)
    assert expected in found
