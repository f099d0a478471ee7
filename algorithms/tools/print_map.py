"""The ``printmap`` algorithm."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameterMultipleLayers

from .. import compat
from ..framework import Algorithm, Declare, Run, hooks
from ..steps.pages.parameters import PAPERS, declare_page, declare_words


class PrintMap(Algorithm):
    NAME = "printmap"
    TITLE = "Print a map"
    GROUP = "study"
    TAGS = ("layout", "pdf", "png", "svg", "figure", "export", "publish", "page", "north arrow")
    HELP = (
        "Puts layers on a page, with a title, a legend, a scale, a north arrow and coordinates.",
        "A line under the map says how far to trust it. A predicted raster gets its hatching even "
        "if you do not list that, provided that its run wrote the unreliable areas.",
        "Each layer is drawn in the style that it has. But polygons of one plain colour, such as "
        "a site's boundary, become an outline, so that they do not hide the map.",
        "In the desktop, the page is also kept as a layout to edit.",
    )

    def flags(self) -> Any:
        return super().flags() | compat.NO_THREADING

    def declare(self, add: Declare) -> None:
        help_ = "From top to bottom. Points and lines always go above polygons and rasters."
        kind = QgsProcessingParameterMultipleLayers
        add.parameter(kind, "LAYERS", "Layers", help_, layerType=compat.MAP_LAYERS)
        help_ = (
            "Which of the first result's styles to print, by its name or its field, such as "
            "pred_se or p_over. If empty, the one that is showing."
        )
        add.text("STYLE", "Style to print", help_)
        declare_words(add)
        declare_page(add, "OUTPUT")

    def execute(self, run: Run) -> dict[str, Any]:
        from qgis.core import QgsProject

        from ..steps.pages.content import Words, arrange
        from ..steps.pages.layers import open_layers
        from ..steps.pages.page import check_page_name, compose, export

        check_page_name("OUTPUT", run.outputs.file_name("OUTPUT"))
        project = run.context.project() or QgsProject()
        content = arrange(open_layers(run, project), project, Words.given(run))
        layout = compose(project, content, PAPERS[run.choice("PAPER")])
        run.task.at(0.3)
        if run.outputs.wanted("OUTPUT"):
            with run.outputs.file("OUTPUT") as path:
                export(layout, path)
        run.feedback.pushInfo(content.verdict)
        hooks.current.keep_layout(layout, content.layers)
        return {}
