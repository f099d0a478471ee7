"""The values that the user gave to an algorithm's parameters."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameters, QgsProperty

from ...core.data.values.rules import ValueRules
from ...core.runtime.errors import InputError, listed
from .. import compat
from ..io.layers.cells import plain_cell


def is_part(value: Any) -> bool:
    """Whether a source's value can hold a selection, a filter or a limit."""
    return hasattr(value, "selectedFeaturesOnly")


def differs_from_its_file(layer: Any) -> bool:
    """It has edits, or fields that are joined or computed."""
    return bool(layer.isModified() or layer.fields().count() > len(layer.dataProvider().fields()))


class Arguments:
    """Getters take a parameter's name. An optional one that is empty gives ``None``, or ``[]``."""

    def __init__(self, algorithm: Any, parameters: dict[str, Any], context: Any) -> None:
        self.algorithm = algorithm
        self.parameters = {k: v for k, v in parameters.items() if algorithm.parameterDefinition(k)}
        self.context = context

    def has(self, name: str) -> bool:
        return self.algorithm.definition_of(name) is not None

    def _definition(self, name: str) -> Any:
        if not self.has(name):  # QGIS would read a misspelt name as 0 or empty.
            raise KeyError(name)
        return self.algorithm.definition_of(name)

    def _lookup(self, name: str) -> tuple[Any, dict[str, Any], Any]:
        return self._definition(name), self.parameters, self.context

    def value(self, name: str) -> Any:
        value = self.parameters.get(name)
        if isinstance(value, QgsProperty):
            value = value.value(self.context.expressionContext())[0]
        if not isinstance(value, list) and plain_cell(value) in (None, ""):
            return self._definition(name).defaultValue()
        return value

    def given(self, name: str) -> bool:
        return plain_cell(self.value(name)) is not None

    def choice(self, name: str) -> str:
        """A choice arrives by name, or by index from a model's input."""
        options = self._definition(name).options()
        value = str(self.value(name))
        if value.isdecimal() and int(value) < len(options):
            return options[int(value)]
        if value not in options:
            raise InputError(f"{name} must be one of {listed(options)}, not '{value}'.")
        return value

    def integer(self, name: str) -> int:
        return QgsProcessingParameters.parameterAsInt(*self._lookup(name))

    def optional_integer(self, name: str) -> int | None:
        return self.integer(name) if self.given(name) else None

    def number(self, name: str) -> float:
        return QgsProcessingParameters.parameterAsDouble(*self._lookup(name))

    def optional_number(self, name: str) -> float | None:
        return self.number(name) if self.given(name) else None

    def flag(self, name: str) -> bool:
        return QgsProcessingParameters.parameterAsBool(*self._lookup(name))

    def text(self, name: str) -> str:
        return str(self.value(name)) if self.given(name) else ""

    def names(self, name: str) -> list[str]:
        return [item for item in compat.parameter_as_names(*self._lookup(name)) if item.strip()]

    def texts(self, name: str) -> list[str]:
        """Return a text parameter's items, which semicolons separate."""
        value = self.value(name)
        items = value if isinstance(value, list) else self.text(name).split(";")
        return [str(item).strip() for item in items if str(item).strip()]

    def crs(self, name: str) -> Any:
        if not self.given(name):
            return None
        crs = QgsProcessingParameters.parameterAsCrs(*self._lookup(name))
        return crs if crs.isValid() else None

    def whole_layer(self, name: str) -> Any:
        """Return the layer behind a source, whatever part of it is used, or ``None``."""
        value: Any = self.parameters.get(name)
        plain = {name: value.source} if is_part(value) else self.parameters
        return self.algorithm.parameterAsVectorLayer(plain, name, self.context)

    def file(self, name: str) -> str:
        return QgsProcessingParameters.parameterAsFile(*self._lookup(name))

    def value_rules(self) -> ValueRules:
        codes = self.texts("MISSING_CODES"), self.texts("VALUE_CODES")
        order = self.choice("DATE_ORDER") if self.has("DATE_ORDER") else "auto"
        return ValueRules.of(*codes, self.choice("NONDETECTS"), self.choice("NEGATIVES"), order)
