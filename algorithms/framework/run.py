"""One run of an algorithm: its parameter values, its log and its outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from configparser import ConfigParser
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProcessingFeedback

from ...core.data.values.missing import summed_up
from ...core.geostat.surfaces import TimeInput
from ...core.runtime.task import Task
from .. import compat
from ..io.layers.source import Source
from ..io.outputs.outputs import Outputs
from ..io.rasters.naming import find_band
from ..reports.opening import Opening
from ..reports.page import Page
from .arguments import Arguments
from .command import Command
from .hooks import Fitted
from .inputs import Inputs
from .shells import for_posix, for_windows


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
        for name in parameters.keys() - self.parameters.keys():
            if self.has(name):
                feedback.pushWarning(f"This algorithm has no {name}, so that is left out.")
        self.notes: list[str] = []
        self.fitted: Fitted | None = None
        self.time: TimeInput | None = None
        """That of the MODEL, by which a stack of rasters is read."""
        self.outputs = Outputs(algorithm, self.parameters, context, feedback)
        self.cleanup = ExitStack()
        self.inputs = Inputs(self, self.outputs, feedback, self.cleanup)
        self.cleanup.callback(self._drop_inputs)

    def _drop_inputs(self) -> None:
        """They refer back to the run, so their layers would wait for some later thread's gc."""
        del self.inputs

    def note(self, notes: Iterable[str]) -> None:
        """Log sentences about the data, and keep them for the report.

        The log sums up missing values in one line, where the report names every field.
        """
        notes = list(notes)
        for line in summed_up(notes):
            self.feedback.pushInfo(line)
        self.notes += notes

    def conclude(self, notes: Iterable[str], opening: Opening) -> None:
        """Log the last ``notes``, and what the report opens with."""
        self.note(notes)
        for label, text in opening.lines:
            self.feedback.pushInfo(f"{label}: {text}")
        if opening.rest:
            self.feedback.pushInfo(" ".join(opening.rest))

    def report(self, render: Callable[[], Page], methods: Callable[[], list[str]]) -> None:
        """Write REPORT if it is wanted, ending with what is needed to repeat the run."""
        if not self.outputs.wanted("REPORT"):
            return
        from ..reports.methods import references

        page, metadata = render(), ConfigParser()
        metadata.read(Path(__file__).parents[2] / "metadata.txt", encoding="utf-8")
        software = (
            f"Mixatlas {metadata['general']['version']} in QGIS {Qgis.version().partition('-')[0]}"
        )
        page.heading("Methods")
        page.paragraph(text := " ".join([*methods(), f"We used {software}."]))
        if works := references(text):
            page.bullets(works)
        command = Command(self, self.outputs)
        page.heading("To repeat this")
        seed = f"The seed was {self.integer('SEED')}. " if self.has("SEED") else ""
        page.paragraph(
            f"{seed}With {software}, run the command for your system in a folder that holds the "
            "inputs."
        )
        if command.steps:
            page.bullets(command.steps)
        algorithm = f"mixatlas:{self.algorithm.name()}"
        page.paragraph(
            "On Windows, paste this into the OSGeo4W Shell, which is in QGIS's folder of the Start "
            "menu. With a long-term release of QGIS, the program is qgis_process-qgis-ltr.bat."
        )
        page.code(for_windows(algorithm, command.arguments))
        page.paragraph("On Linux and macOS, paste this into a terminal.")
        page.code(for_posix(algorithm, command.arguments))
        with self.outputs.file("REPORT") as path:
            path.write_text(page.html(), encoding="utf-8")

    def optional_source(self, name: str) -> Source | None:
        return self.inputs.source(name) if self.given(name) else None

    def fields(self, name: str, source: Source) -> list[str]:
        """Return a field parameter's names as the layer spells them, each once."""
        return list(dict.fromkeys(source.find(self.names(name), f"named in {name}")))

    def fields_beside_bands(self, name: str, source: Source) -> list[str]:
        """As :meth:`fields`, less the names of raster bands, which a prediction prefers too."""
        names = [field for field in self.names(name) if not find_band(field, self.inputs.bands)]
        return list(dict.fromkeys(source.find(names, f"named in {name}")))
