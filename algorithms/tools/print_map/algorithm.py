"""The ``printmap`` algorithm."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameterFileDestination, QgsProcessingParameterMultipleLayers

from ... import compat
from ...framework import Algorithm, Declare, Run, hooks

PAPERS = {"A4": (297, 210), "A3": (420, 297), "Letter": (279.4, 215.9), "A5": (210, 148)}


class PrintMap(Algorithm):
    NAME = "printmap"
    TITLE = "Print a map"
    GROUP = "study"
    TAGS = ("layout", "pdf", "png", "svg", "figure", "export", "publish")
    HELP = (
        "Puts layers on a page, with their hatching, a legend, a scale, a title and the verdict.",
        "Each layer is drawn in the style that it has. A predicted raster gets its unreliable "
        "areas "
        "even if you do not list them, provided that its run wrote them. In the desktop, the "
        "page is also kept as a layout to edit.",
    )

    def flags(self) -> Any:
        return super().flags() | compat.NO_THREADING

    def declare(self, add: Declare) -> None:
        help_ = "From top to bottom. Points and hatching always go above polygons and rasters."
        kind = QgsProcessingParameterMultipleLayers
        add.parameter(kind, "LAYERS", "Layers", help_, layerType=compat.MAP_LAYERS)
        add.text("TITLE", "Title", "If empty, what the first result in the list shows.")
        add.choice("PAPER", "Paper", "It is turned to suit the map.", list(PAPERS))
        add.parameter(
            QgsProcessingParameterFileDestination,
            "OUTPUT",
            "Page",
            "PDF, SVG, or PNG at 300 dots per inch.",
            fileFilter="PDF files (*.pdf);;PNG files (*.png);;SVG files (*.svg)",
            optional=True,
            createByDefault=True,
        )

    def execute(self, run: Run) -> dict[str, Any]:
        from qgis.core import QgsProject

        from .content import gather
        from .page import compose, export

        project = run.context.project() or QgsProject()
        content = gather(run, project)
        layout = compose(project, content, PAPERS[run.choice("PAPER")])
        run.task.at(0.3)
        if run.outputs.wanted("OUTPUT"):
            with run.outputs.file("OUTPUT") as path:
                export(layout, path)
        run.feedback.pushInfo(content.verdict)
        hooks.current.keep_layout(layout, content.layers)
        return {}
