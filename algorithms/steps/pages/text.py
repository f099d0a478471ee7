"""Lines of text on a page, which is measured in millimetres."""

from __future__ import annotations

from typing import Any, NamedTuple

from qgis.core import QgsLayoutItemLabel, QgsLayoutUtils
from qgis.PyQt.QtCore import QRectF

from ... import compat
from ...styles.fonts import font
from ...styles.rules import inert

_POINT = 25.4 / 72
_LINE_SPACING = 1.4
_LEAST_SHRUNK = 0.75


class Text(NamedTuple):
    """``name`` is its item's id in the layout, and ``size`` is in points."""

    name: str
    words: str
    size: float
    bold: bool = False

    def _fitted(self, width: float) -> tuple[str, float, float]:
        """Return its words, size and height. A title shrinks a little before it wraps."""
        words = " ".join(self.words.split())[:1000]
        needed = 1.05 * QgsLayoutUtils.textWidthMM(font(self.size, bold=self.bold), words)
        shrunk = 1 if needed <= width or not self.bold else max(width / needed, _LEAST_SHRUNK)
        lines = 1 if needed * shrunk <= width + 1e-6 else int(1.1 * needed * shrunk / width) + 1
        size = self.size * shrunk
        return words, size, _LINE_SPACING * size * _POINT * lines * bool(words)

    def height(self, width: float) -> float:
        """Return the room that it needs, which is none if it is empty."""
        return self._fitted(width)[2]

    def add_to(self, layout: Any, left: float, top: float, width: float) -> None:
        words, size, height = self._fitted(width)
        if not words:
            return
        label = QgsLayoutItemLabel(layout)
        label.setId(self.name)
        label.setText(inert(words))
        compat.set_label_font(label, font(size, bold=self.bold))
        layout.addLayoutItem(label)
        label.attemptSetSceneRect(QRectF(left, top, width, height))
