"""Mixatlas: predictable pollutant mixtures, kriging and regional importance for QGIS."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    """Return the plugin. The import is here so that ``mixatlas.core`` works without QGIS."""
    from .plugin import MixatlasPlugin

    return MixatlasPlugin(iface)
