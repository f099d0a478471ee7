"""The statistics of Mixatlas, on arrays. Nothing here imports QGIS or Qt.

The names below are the API for notebooks: see docs/python.md. Each is imported on first use,
because QGIS imports this package as it starts.
"""

from __future__ import annotations

import importlib
from typing import Any

_HOMES = {
    "InputError": "errors",
    "compare_methods": "notebook.fitting",
    "fit_kriging": "notebook.fitting",
    "fit_mixtures": "notebook.fitting",
    "predict": "notebook.fitting",
    "export_sklearn": "foreign.sklearn_export",
    "load_model": "model_file",
    "regional_importance": "notebook.importance",
    "save_model": "model_file",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
