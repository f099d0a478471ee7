"""A layer's custom properties: what a page needs, and where the desktop is to put the layer."""

from typing import Any

RUN = "mixatlas/run"
TITLE = "mixatlas/title"
"""The name of the style that is showing. A layer that is no map by itself has none."""
HEADING = "mixatlas/heading"
"""The same with any units, if the style has them."""
METHOD = "mixatlas/method"
"""How the values were found, such as by a mean that is weighted by people."""
VERDICT = "mixatlas/verdict"
OVERLAY = "mixatlas/overlay"
PLACE = "mixatlas/place"


def heading_of(layer: Any) -> str:
    """Say what a layer shows, as a title or a legend does."""
    return str(layer.customProperty(HEADING) or layer.customProperty(TITLE) or layer.name())
