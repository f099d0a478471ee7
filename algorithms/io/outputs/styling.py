"""Give a finished layer its aliases and style, in its file and in QGIS."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Union

from qgis.core import QgsMapLayerStyle
from qgis.PyQt.QtXml import QDomDocument

from ...styles.properties import HEADING, TITLE, VERDICT

Styles = Union[Callable[[Any], None], Mapping[str, Callable[[Any], None]]]
"""A function that styles a layer, or several by name, of which the first shows."""

MOST_STYLES = 200
_NAMES = "mixatlas/styles"
_ALL_STYLES = "mixatlas/all_styles"


@dataclass(frozen=True)
class Look:
    """A layer's field aliases, its styles and their verdicts by name, and custom properties."""

    aliases: dict[str, str]
    styles: dict[str, Callable[[Any], None]]
    verdicts: dict[str, str]
    properties: dict[str, str]
    _saved: dict[str, str] = field(default_factory=dict, init=False)

    def _describe(self, layer: Any) -> list[str]:
        for name, alias in self.aliases.items():
            # The name stays in view, because expressions and the manual use it.
            label = alias if alias.lower() == name.lower() else f"{name}: {alias}"
            layer.setFieldAlias(layer.fields().lookupField(name), label)
        for key, value in self.properties.items():
            layer.setCustomProperty(key, value)
        names = list(self.styles)[:MOST_STYLES] if layer.isSpatial() else []
        if names:
            layer.setCustomProperty(_NAMES, "\n".join(names))
        return names

    def _show(self, layer: Any, name: str) -> None:
        layer.setCustomProperty(TITLE, name)
        layer.removeCustomProperty(HEADING)
        layer.setCustomProperty(VERDICT, self.verdicts[name])
        self.styles[name](layer)

    def apply(self, layer: Any) -> None:
        """Give an open layer all styles, in place of those of an earlier run."""
        manager, earlier = layer.styleManager(), str(layer.customProperty(_NAMES) or "").split("\n")
        layer.removeCustomProperty(_ALL_STYLES)
        if self.styles and layer.isSpatial():
            # Leaving the current style is what stores it, in case it is the user's.
            replaced = manager.styles() if len(manager.styles()) == 1 else earlier
            manager.addStyleFromLayer(_NAMES)
            manager.setCurrentStyle(_NAMES)
            for name in (*replaced, *self.styles):
                manager.removeStyle(name)
            manager.renameStyle(_NAMES, next(iter(self.styles)))
        names = self._describe(layer)
        for name in names[1:]:
            if name in self._saved:  # It was built for the file already.
                manager.addStyle(name, QgsMapLayerStyle(self._saved[name]))
            else:
                self._show(layer, name)
                manager.addStyleFromLayer(name)
        for name in names[:1]:
            self._show(layer, name)

    def as_qml(self, layer: Any) -> Iterator[tuple[str, str]]:
        """Style a layer like the output, and yield each name with what a ``.qml`` file holds."""
        for name in self._describe(layer):
            self._show(layer, name)
            self._saved[name] = _qml_of(layer)
            yield name, self._saved[name]

    def as_one_qml(self, layer: Any) -> str:
        """Return the first style, with all of them tucked inside it for a page to choose from."""
        styles = dict(self.as_qml(layer))
        self._show(layer, next(iter(styles)))
        layer.setCustomProperty(_ALL_STYLES, json.dumps(styles))
        return _qml_of(layer)


def _qml_of(layer: Any) -> str:
    document = QDomDocument()
    layer.exportNamedStyle(document)
    return document.toString(1)


def stored_styles(layer: Any) -> dict[str, str]:
    """Return a layer's styles by name, as a ``.qml`` file holds them: its own and its file's."""
    manager = layer.styleManager()
    styles = json.loads(layer.customProperty(_ALL_STYLES) or "{}")
    styles.update({name: manager.style(name).xmlData() for name in manager.styles()})
    if hasattr(layer, "listStylesInDatabase"):
        related, ids, names, *_ = layer.listStylesInDatabase()
        for id_, name in list(zip(ids, names))[: max(related, 0)]:
            styles.setdefault(name, layer.getStyleFromDatabase(id_)[0])
    return styles


def signed(qml: str, data: Path) -> bytes:
    """End a style with a mark that shows whose it is, and that nobody has changed it since."""
    content = qml.encode()
    return content + _signature(content, data)


def _signature(content: bytes, data: Path) -> bytes:
    return f"<!-- Mixatlas {zlib.crc32(data.name.encode() + content):010} -->\n".encode()


def style_file(data: Path, taken: Collection[Path]) -> Path | None:
    """Return where a file's style can go without replacing one of the user's."""
    for path in (data.with_suffix(".qml"), data.with_name(f"{data.name}.qml")):
        if path not in taken and (not path.exists() or _is_ours(path, data)):
            return path
    return None


def _is_ours(path: Path, data: Path) -> bool:
    content, length = path.read_bytes() if path.is_file() else b"", len(_signature(b"", data))
    return content[-length:] == _signature(content[:-length], data)
