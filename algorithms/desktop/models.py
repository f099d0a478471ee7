"""The models that a project keeps, with the one that dialogs offer first."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingUtils

from ..framework.hooks import Fitted

MOST_PATHS = 20
_ENTRY, _ATTACHED = ("Mixatlas", "models"), "attachment:"
_AS_SAVED = ("Mixatlas", "models_as_saved")


class ProjectModels:
    """A temporary model is copied into the project's file. Any other is kept by its path.

    As with layers, paths are absolute while the project is open, and are saved as its settings
    say: by default, relative to it.
    """

    def __init__(self, project: Any) -> None:
        self._project = project

    def follow_project(self) -> None:
        """Convert the paths whenever the project is saved or opened."""
        self._project.writeProject.connect(self._save_paths)
        self._project.readProject.connect(self._resolve_paths)
        self._resolve_paths()

    def leave_project(self) -> None:
        self._project.writeProject.disconnect(self._save_paths)
        self._project.readProject.disconnect(self._resolve_paths)

    def _save_paths(self, *_: object) -> None:
        if models := self.all():
            saved = [_with_paths(model, self._project.writePath) for model in models]
            self._project.writeEntry(*_AS_SAVED, json.dumps(saved))

    def _resolve_paths(self, *_: object) -> None:
        if saved := self._read(_AS_SAVED):
            was_dirty = self._project.isDirty()
            self._write([_with_paths(model, self._project.readPath) for model in saved])
            self._project.setDirty(was_dirty)

    def all(self) -> list[Fitted]:
        return self._read(_ENTRY)

    def _read(self, key: tuple[str, str]) -> list[Fitted]:
        try:
            entries = json.loads(self._project.readEntry(*key, "[]")[0])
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
        self._project.removeEntry(*_AS_SAVED)


def _with_paths(model: Fitted, convert: Callable[[str], str]) -> Fitted:
    """Convert the path of the model's file, and those by which it knows its layers."""

    def converted(source: str) -> str:
        path, bar, rest = source.partition("|")
        is_file = Path(path).is_absolute() or path.startswith(("./", "../"))
        return convert(path) + bar + rest if is_file else source

    return model._replace(
        path=converted(model.path),
        monitors=converted(model.monitors),
        rasters=[converted(raster) for raster in model.rasters],
    )
