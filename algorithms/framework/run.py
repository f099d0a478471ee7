"""One run of an algorithm: its parameter values, its log and its outputs."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from qgis.core import QgsProcessingFeedback

from ...core.runtime.task import Task
from .. import compat
from ..io.layers.source import Source
from ..io.outputs.outputs import Outputs
from .arguments import Arguments
from .inputs import Inputs


class Run(Arguments):
    def __init__(
        self, algorithm: Any, parameters: dict[str, Any], context: Any, feedback: Any
    ) -> None:
        super().__init__(algorithm, parameters, context)
        self.feedback = feedback = feedback or QgsProcessingFeedback()
        self.task = Task(
            lambda share: feedback.setProgress(100 * share),
            feedback.isCanceled,
            compat.allowed_threads(context),
        )
        self.notes: list[str] = []
        self.outputs = Outputs(algorithm, parameters, context, feedback)
        self.cleanup = ExitStack()
        self.inputs = Inputs(self, self.outputs, feedback, self.cleanup)

    def note(self, notes: Iterable[str]) -> None:
        """Log sentences about the data, and keep them for the report."""
        for note in notes:
            self.feedback.pushInfo(note)
            self.notes.append(note)

    def conclude(self, notes: Iterable[str], verdict: Iterable[str]) -> None:
        self.note(notes)
        self.feedback.pushInfo(" ".join(verdict))

    def optional_source(self, name: str) -> Source | None:
        return self.inputs.source(name) if self.given(name) else None

    def fields(self, name: str, source: Source) -> list[str]:
        """Return a field parameter's names as the layer spells them, each once."""
        return list(dict.fromkeys(source.find(self.names(name), f"named in {name}")))
