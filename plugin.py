"""What QGIS loads: registers the Processing provider and its menu."""

from __future__ import annotations

import sys
from functools import partial
from typing import Any

from qgis.core import QgsApplication

from .algorithms.framework.parameters import tr
from .algorithms.provider import MixatlasProvider

MENU = "&Mixatlas"
_EXAMPLES = (
    ("mixatlasOpenExample", "Open the Example", "air"),
    ("mixatlasOpenSoilExample", "Open the Soil Example", "soil"),
)


class MixatlasPlugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Any = None
        self._actions: list[Any] = []
        self._link: Any = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = MixatlasProvider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        from qgis.PyQt.QtWidgets import QAction

        from .algorithms.desktop.link import Link

        self.initProcessing()
        for name, title, example in _EXAMPLES:
            action = QAction(self._provider.icon(), tr(title), self._iface.mainWindow())
            action.setObjectName(name)
            action.triggered.connect(partial(self._open_example, example))
            self._iface.addPluginToMenu(MENU, action)
            self._actions.append(action)
        self._link = Link(self._iface)
        self._iface.addPluginToMenu(MENU, self._link.menu.menuAction())

    def _open_example(self, name: str, _checked: bool = False) -> None:
        from .algorithms import example

        example.open_example(self._iface, getattr(example, name))

    def unload(self) -> None:
        if self._link is not None:
            self._iface.removePluginMenu(MENU, self._link.menu.menuAction())
            self._link.close()
            self._link = None
        for action in self._actions:
            self._iface.removePluginMenu(MENU, action)
            action.setParent(None)
        self._actions.clear()
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
        # QGIS forgets only the modules that import statements loaded. Any other would outlive an
        # upgrade, and then mix with the new ones.
        for name in [name for name in sys.modules if name.startswith(f"{__package__}.")]:
            del sys.modules[name]
