"""Give a finished layer its aliases and style, in its file and in QGIS."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.PyQt.QtXml import QDomDocument


@dataclass(frozen=True)
class Look:
    """A layer's field aliases by name, and the function that styles it."""

    aliases: dict[str, str]
    style: Callable[[Any], None] | None

    def apply(self, layer: Any) -> None:
        for name, alias in self.aliases.items():
            # The name stays in view, because expressions and the manual use it.
            label = alias if alias.lower() == name.lower() else f"{name}: {alias}"
            layer.setFieldAlias(layer.fields().lookupField(name), label)
        if self.style is not None and layer.isSpatial():
            self.style(layer)

    def as_qml(self, layer: Any) -> str:
        """Style a layer like the output, and return what a ``.qml`` file holds."""
        self.apply(layer)
        document = QDomDocument()
        layer.exportNamedStyle(document)
        return document.toString(2)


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
