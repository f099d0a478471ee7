"""One run of an algorithm: its parameter values, its log and its outputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from qgis.core import QgsProcessingFeedback, QgsProperty

from ..core.errors import InputError, listed
from ..core.task import Task
from ..core.values.rules import ValueRules
from . import compat
from .layers.cells import plain_cell
from .layers.inputs import Inputs
from .layers.source import Source
from .outputs.outputs import Outputs
from .parameters import MISSING_CODES, NEGATIVES, NONDETECTS, VALUE_CODES


class Run:
    """Getters take a parameter's name. An optional one that is empty gives ``None``, or ``[]``."""

    def __init__(
        self, algorithm: Any, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> None:
        self.algorithm, self.parameters, self.context = algorithm, parameters, context
        self.feedback = feedback = feedback or QgsProcessingFeedback()
        self.task = Task(
            lambda share: feedback.setProgress(100 * share),
            feedback.isCanceled,
            compat.allowed_threads(context),
        )
        self.notes: list[str] = []
        self.outputs = Outputs(algorithm, parameters, context, feedback)
        self.cleanup = ExitStack()
        self.inputs = Inputs(self, self.cleanup)

    def note(self, notes: Iterable[str]) -> None:
        """Log sentences about the data, and keep them for the report."""
        for note in notes:
            self.feedback.pushInfo(note)
            self.notes.append(note)

    def _value(self, name: str) -> Any:
        value = self.parameters.get(name)
        if isinstance(value, QgsProperty):
            value = value.value(self.context.expressionContext())[0]
        if not isinstance(value, list) and plain_cell(value) in (None, ""):
            return self.algorithm.parameterDefinition(name).defaultValue()
        return value

    def given(self, name: str) -> bool:
        return plain_cell(self._value(name)) is not None

    def choice(self, name: str) -> str:
        """A choice arrives by name, or by index from a model's input."""
        options = self.algorithm.parameterDefinition(name).options()
        value = str(self._value(name))
        if value.isdecimal() and int(value) < len(options):
            return options[int(value)]
        if value not in options:
            raise InputError(f"{name} must be one of {listed(options)}, not '{value}'.")
        return value

    def integer(self, name: str) -> int:
        return self.algorithm.parameterAsInt(self.parameters, name, self.context)

    def optional_integer(self, name: str) -> int | None:
        return self.integer(name) if self.given(name) else None

    def number(self, name: str) -> float:
        return self.algorithm.parameterAsDouble(self.parameters, name, self.context)

    def optional_number(self, name: str) -> float | None:
        return self.number(name) if self.given(name) else None

    def flag(self, name: str) -> bool:
        return self.algorithm.parameterAsBool(self.parameters, name, self.context)

    def text(self, name: str) -> str:
        return str(self._value(name)) if self.given(name) else ""

    def names(self, name: str) -> list[str]:
        definition = self.algorithm.parameterDefinition(name)
        names = compat.parameter_as_names(definition, self.parameters, self.context)
        return [item for item in names if item.strip()]

    def fields(self, name: str, source: Source) -> list[str]:
        """Return a field parameter's names as the layer spells them, each once."""
        return list(dict.fromkeys(source.find(self.names(name), f"named in {name}")))

    def texts(self, name: str) -> list[str]:
        """Return a text parameter's items, which semicolons separate."""
        value = self._value(name)
        items = value if isinstance(value, list) else self.text(name).split(";")
        return [str(item).strip() for item in items if str(item).strip()]

    def crs(self, name: str) -> Any:
        if not self.given(name):
            return None
        crs = self.algorithm.parameterAsCrs(self.parameters, name, self.context)
        return crs if crs.isValid() else None

    def file(self, name: str) -> str:
        return self.algorithm.parameterAsFile(self.parameters, name, self.context)

    def layers(self, name: str) -> list[Any]:
        """Return a list of layers, refusing one that QGIS would skip without a word."""
        if self.algorithm.parameterDefinition(name) is None:
            return []
        value = self._value(name) or []
        items = value.split(";") if isinstance(value, str) else value
        layers = []
        for item in items if isinstance(items, list) else [items]:
            found = self.algorithm.parameterAsLayerList({name: [item]}, name, self.context)
            if not found or not found[0].isValid():
                raise InputError(f"{name} lists '{item}', which cannot be opened; check the path.")
            self.outputs.protect(found[0], name)
            layers += found
        return layers

    def source(self, name: str, wanted: Sequence[str] = ()) -> Source:
        """Open a layer or table. See :meth:`Inputs.source`."""
        return self.inputs.source(name, wanted)

    def optional_source(self, name: str) -> Source | None:
        return self.source(name) if self.given(name) else None

    def value_rules(self) -> ValueRules:
        codes = self.texts(MISSING_CODES), self.texts(VALUE_CODES)
        return ValueRules.of(*codes, self.choice(NONDETECTS), self.choice(NEGATIVES))
