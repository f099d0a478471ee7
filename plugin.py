"""What QGIS loads: registers the Processing provider."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication

from .algorithms.provider import MixatlasProvider


class MixatlasPlugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: MixatlasProvider | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = MixatlasProvider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
