"""The statistics of Mixatlas, on arrays. Nothing here imports QGIS or Qt.

The names below are the API for notebooks: see docs/python.md. Each is imported on first use,
because QGIS imports this package as it starts. Their examples go on from these lines, in a clone:

>>> import pandas as pd
>>> from mixatlas.core import *
>>> meuse = pd.read_csv("tests/data/meuse.csv")
>>> zinc_model = fit_kriging(meuse, "zinc", xy=("x", "y"), crs="EPSG:28992").model
"""

from __future__ import annotations

import importlib
from typing import Any

_HOMES = {
    "InputError": "runtime.errors",
    "Boosting": "api.estimators.boosting",
    "Kriging": "api.estimators.kriging",
    "Mixtures": "api.estimators.mixtures",
    "SpatialFolds": "api.estimators.folds",
    "area_means": "api.areas",
    "exposure_history": "api.histories",
    "health_effects": "api.health",
    "health_impact": "api.impact",
    "next_samples": "api.siting",
    "simulate_maps": "api.maps",
    "compare_methods": "api.fitting",
    "fit_kriging": "api.fitting",
    "fit_mixtures": "api.fitting",
    "predict": "api.fitting",
    "export_sklearn": "api.exporting",
    "load_model": "models.model_file",
    "regional_importance": "api.importance",
    "save_model": "models.model_file",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
