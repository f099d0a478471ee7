"""The parameters of a printed page."""

from __future__ import annotations

from qgis.core import QgsProcessingParameterFileDestination

from ...framework import Declare

PAPERS = {"A4": (297, 210), "A3": (420, 297), "Letter": (279.4, 215.9), "A5": (210, 148)}


def declare_words(add: Declare) -> None:
    """Add TITLE, SUBTITLE, CREDIT and PAPER."""
    add.text("TITLE", "Title", "If empty, what the map shows.")
    add.text("SUBTITLE", "Subtitle", "If empty, how the values were found.")
    add.text("CREDIT", "Credit", "Such as who measured the samples. It goes under the map.")
    add.choice("PAPER", "Paper", "It is turned to suit the map.", list(PAPERS))


def declare_page(add: Declare, name: str) -> None:
    """Add the destination of a page."""
    add.parameter(
        QgsProcessingParameterFileDestination,
        name,
        "Page",
        "PDF, SVG, or PNG at 300 dots per inch.",
        fileFilter="PDF files (*.pdf);;PNG files (*.png);;SVG files (*.svg)",
        optional=True,
        createByDefault=True,
    )
