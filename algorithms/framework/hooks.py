"""What algorithms ask of the desktop, and tell it. Without one, nothing happens."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Fitted(NamedTuple):
    """A model file. ``monitors`` and ``rasters`` hold the :func:`identity` of layers."""

    path: str
    name: str
    spatial: bool
    features: list[str]
    monitors: str
    rasters: list[str]


def identity(layer: Any) -> str:
    """Know a layer again, even if it is opened twice. No password is in this."""
    path, *rest = layer.publicSource().split("|")
    return "|".join([path, *(part for part in rest if part != f"layername={Path(path).stem}")])


class Desktop:
    """The plugin puts its own in :data:`current`. Any thread may call these methods."""

    def offer(self, algorithm: Any) -> None:
        """Fill in what the algorithm's dialog opens with."""

    def on_main_thread(self, work: Callable[[], None], check: Callable[[], None]) -> None:
        """Do ``work`` that QGIS allows only there, such as a layout. ``check`` may cancel."""
        work()

    def keep_model(self, model: Fitted) -> None:
        """Keep it with the project."""

    def name_report(self, path: str, title: str) -> None:
        """Have the results viewer list it by this title."""

    def list_page(self, path: str, title: str) -> None:
        """Have the results viewer offer a printed page, as it does a report."""

    def keep_layout(self, layout: Any, layers: list[Any]) -> None:
        """Add it to the project, with the layers that it shows."""


current = Desktop()
