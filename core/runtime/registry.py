"""Classes by name, for dialogs, settings and model files alike."""

from __future__ import annotations

import importlib
from typing import Any, TypeVar

from .errors import InputError, listed

Kind = TypeVar("Kind")


class Registry(dict[str, type[Kind]]):
    """``parameter`` is the one by which a user chooses among the classes."""

    def __init__(self, parameter: str) -> None:
        self._parameter = parameter

    def add(self, kind: Any) -> Any:
        """Register a class under its ``name``. Add new ones last: models may choose by index."""
        self[kind.name] = kind
        return kind

    def __missing__(self, name: str) -> type[Kind]:
        raise InputError(f"{self._parameter} must be one of {listed(self)}.")


class Deferred:
    """A module imported on first use, so that dialogs can list a registry as QGIS starts."""

    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(importlib.import_module(self._module), name))
        return value
