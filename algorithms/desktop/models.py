"""The models that a project keeps, with the one that dialogs offer first."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingUtils

from ..framework.hooks import Fitted

MOST_PATHS = 20
_ENTRY, _ATTACHED = ("Mixatlas", "models"), "attachment:"


class ProjectModels:
    """A temporary model is copied into the project's file. Any other is kept by its path."""

    def __init__(self, project: Any) -> None:
        self._project = project

    def all(self) -> list[Fitted]:
        try:
            entries = json.loads(self._project.readEntry(*_ENTRY, "[]")[0])
            return [Fitted(*entry) for entry in entries]
        except (ValueError, TypeError):
            return []

    def file(self, model: Fitted) -> Path | None:
        """A file that moved with the project is found beside it."""
        if model.path.startswith(_ATTACHED):
            paths = [Path(self._project.resolveAttachmentIdentifier(model.path))]
        else:
            paths = [Path(model.path), Path(self._project.homePath(), Path(model.path).name)]
        return next((path for path in paths if path.is_file()), None)

    def add(self, model: Fitted) -> None:
        if Path(QgsProcessingUtils.tempFolder()) in Path(model.path).parents:
            name = re.sub(r"\W+", "_", model.name, flags=re.ASCII)[:40]
            copy = self._project.createAttachedFile(f"{name}.json")
            shutil.copyfile(model.path, copy)
            model = model._replace(path=self._project.attachmentIdentifier(copy))
        self.put_first(model)
        for old in [old for old in self.all() if not old.path.startswith(_ATTACHED)][MOST_PATHS:]:
            self.remove(old)

    def put_first(self, model: Fitted) -> None:
        self._write([model, *self._others(model)])

    def remove(self, model: Fitted) -> None:
        """Only the project's own copy is deleted."""
        if model.path.startswith(_ATTACHED) and (path := self.file(model)):
            self._project.removeAttachedFile(path.as_posix())
        self._write(self._others(model))

    def _others(self, model: Fitted) -> list[Fitted]:
        return [other for other in self.all() if other.path != model.path]

    def _write(self, models: list[Fitted]) -> None:
        self._project.writeEntry(*_ENTRY, json.dumps(models))
