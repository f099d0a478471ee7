"""What QGIS loads: registers the Processing provider and the menu entry."""

from __future__ import annotations

import sys
from typing import Any

from qgis.core import QgsApplication

from .algorithms.framework.parameters import tr
from .algorithms.provider import MixatlasProvider

MENU = "&Mixatlas"


class MixatlasPlugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Any = None
        self._action: Any = None
        self._link: Any = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = MixatlasProvider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        from qgis.PyQt.QtWidgets import QAction

        from .algorithms.desktop.link import Link

        self.initProcessing()
        self._action = QAction(
            self._provider.icon(), tr("Open the Example"), self._iface.mainWindow()
        )
        self._action.setObjectName("mixatlasOpenExample")
        self._action.triggered.connect(self._open_example)
        self._iface.addPluginToMenu(MENU, self._action)
        self._link = Link(self._iface)
        self._iface.addPluginToMenu(MENU, self._link.menu.menuAction())

    def _open_example(self) -> None:
        from .algorithms.example import open_example

        open_example(self._iface)

    def unload(self) -> None:
        if self._link is not None:
            self._iface.removePluginMenu(MENU, self._link.menu.menuAction())
            self._link.close()
            self._link = None
        if self._action is not None:
            self._iface.removePluginMenu(MENU, self._action)
            self._action.setParent(None)
            self._action = None
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
        # QGIS forgets only the modules that import statements loaded. Any other would outlive an
        # upgrade, and then mix with the new ones.
        for name in [name for name in sys.modules if name.startswith(f"{__package__}.")]:
            del sys.modules[name]
