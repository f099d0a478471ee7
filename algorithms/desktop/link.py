"""Connects the algorithms to the running desktop. All of its work is on the main thread."""

from __future__ import annotations

import shutil
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QMenu

from ...core.runtime.errors import Cancelled
from .. import compat
from ..framework import hooks
from ..framework.parameters import tr
from ..framework.threads import on_main_thread, release_frames
from ..styles.properties import PLACE
from .models import ProjectModels
from .offers import offer

_POLL_SECONDS = 0.1


class _Post(QObject):
    """Calls what it is sent on the thread that made it."""

    sent = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.sent.connect(self._call)

    def _call(self, work: Any) -> None:
        work()


class Link(hooks.Desktop):
    def __init__(self, iface: Any) -> None:
        from processing.core.ProcessingResults import resultsList

        self._iface, self._project, self._results = iface, QgsProject.instance(), resultsList
        self._models, self._post = ProjectModels(self._project), _Post()
        self._titles: dict[str, str] = {}
        self._timer = QTimer(self._post)
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._stack_layers)
        self._models.follow_project()
        self._project.layerWasAdded.connect(self._layer_added)
        self._results.resultAdded.connect(self._rename_reports)
        self.menu = QMenu(tr("Models of This Project"), iface.mainWindow())
        self.menu.aboutToShow.connect(self._fill_menu)
        hooks.current = self

    def close(self) -> None:
        hooks.current = hooks.Desktop()
        self._timer.stop()
        self._models.leave_project()
        self._project.layerWasAdded.disconnect(self._layer_added)
        self._results.resultAdded.disconnect(self._rename_reports)
        self.menu.deleteLater()

    def offer(self, algorithm: Any) -> None:
        if on_main_thread():
            offer(algorithm, self._project, self._iface.activeLayer())

    def on_main_thread(self, work: Callable[[], None], check: Callable[[], None]) -> None:
        if on_main_thread():
            work()
            return
        outcome: Future[None] = Future()

        def carry_out() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    work()
                    outcome.set_result(None)
                except Exception as error:
                    release_frames(error)
                    outcome.set_exception(error)

        self._post.sent.emit(carry_out)
        # As QGIS quits, its main thread cancels the run and waits for it, and never comes here.
        while not wait([outcome], _POLL_SECONDS).done:
            try:
                check()
            except Cancelled:
                if outcome.cancel():
                    raise
        outcome.result()

    def keep_model(self, model: hooks.Fitted) -> None:
        self._post.sent.emit(partial(self._models.add, model))

    def name_report(self, path: str, title: str) -> None:
        self._titles[path] = title

    def list_page(self, path: str, title: str) -> None:
        icon = QgsApplication.getThemeIcon("/mActionSaveAsPDF.svg")
        self._post.sent.emit(partial(self._results.addResult, icon, title, time.localtime(), path))

    def keep_layout(self, layout: Any, layers: list[Any]) -> None:
        if not on_main_thread() or layout.project() is not self._project:
            return
        for layer in layers:
            if not self._project.mapLayer(layer.id()):
                self._project.addMapLayer(layer)
        manager, title, number = self._project.layoutManager(), layout.name(), 1
        while manager.layoutByName(layout.name()):
            layout.setName(f"{title} ({(number := number + 1)})")
        manager.addLayout(layout)
        hint = tr("To edit the page, open it under Project > Layouts.")
        self._iface.messageBar().pushInfo("Mixatlas", hint)

    def _rename_reports(self) -> None:
        named = [r for r in self._results.getResults() if r.filename in self._titles]
        for result in named[-1:]:
            result.name = self._titles.pop(result.filename)
            self._results.resultAdded.emit()

    def _layer_added(self, layer: Any) -> None:
        if layer.customProperty(PLACE):
            self._timer.start(0)

    def _stack_layers(self) -> None:
        """Put a run's layers on top in their order, and switch off those that hide its main map."""
        nodes = [
            node
            for node in self._project.layerTreeRoot().findLayers()
            if node.layer() and node.layer().customProperty(PLACE)
        ]
        if not nodes:
            return
        group, places = nodes[0].parent(), {}
        for node in nodes:
            places[node] = int(node.layer().customProperty(PLACE))
            node.layer().removeCustomProperty(PLACE)
            if places[node] < 0:
                node.setItemVisibilityChecked(False)
                node.setExpanded(False)
        nodes.sort(key=lambda node: -abs(places[node]))
        if any(hasattr(node.layer(), "bandCount") for node in nodes):
            nodes += self._samples_in(group)
        for node in nodes:
            if node.parent() is group:
                group.insertChildNode(0, node.clone())
                group.removeChildNode(node)

    def _samples_in(self, group: Any) -> list[Any]:
        """Return the entry of the points that the latest model was fitted to, which stay on top."""
        latest = [model.monitors for model in self._models.all()[:1]]
        return [
            node
            for node in group.findLayers()
            if hasattr(layer := node.layer(), "geometryType")
            and layer.geometryType() == compat.POINT_GEOMETRY
            and hooks.identity(layer) in latest
        ]

    def _fill_menu(self) -> None:
        self.menu.clear()
        for position, model in enumerate(self._models.all()):
            path, name = self._models.file(model), model.name.replace("&", "&&")
            state = tr(" (missing)") if path is None else "" if position else tr(" (offered)")
            entry = self.menu.addMenu(f"{position + 1}. {name}{state}")
            if path is not None:
                entry.addAction(
                    tr("Offer in the Next Dialog"), partial(self._models.put_first, model)
                )
                entry.addAction(tr("Save As…"), partial(self._save, model))
            entry.addAction(tr("Remove from the Project"), partial(self._models.remove, model))
        if self.menu.isEmpty():
            self.menu.addAction(tr("None has been fitted yet")).setEnabled(False)

    def _save(self, model: hooks.Fitted) -> None:
        window, files = self._iface.mainWindow(), tr("Mixatlas models (*.json)")
        path = QFileDialog.getSaveFileName(
            window, tr("Save Model"), self._project.homePath(), files
        )[0]
        try:
            if path and (source := self._models.file(model)):
                shutil.copyfile(source, path if path.endswith(".json") else f"{path}.json")
        except OSError as error:
            self._iface.messageBar().pushWarning("Mixatlas", str(error))
