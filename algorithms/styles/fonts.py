"""The font of labels and pages."""

from __future__ import annotations

from functools import cache

from qgis.core import QgsFontUtils, QgsTextBufferSettings, QgsTextFormat
from qgis.PyQt.QtGui import QFont, QFontInfo

_FONTS = ("Arial", "Liberation Sans", "DejaVu Sans")


@cache
def font_family() -> str:
    """Name a font that is installed, or QGIS would report it missing when the project opens."""
    installed = filter(QgsFontUtils.fontFamilyOnSystem, _FONTS)
    return next(installed, QFontInfo(QFont()).family())


def font(size: float, *, bold: bool = False) -> QFont:
    """Return that font at a ``size`` in points."""
    found = QFont(font_family())
    found.setStyleHint(QFont.StyleHint.SansSerif)
    found.setPointSizeF(size)
    found.setBold(bold)
    return found


def text_format(size: float) -> QgsTextFormat:
    """Return the same as labels take it."""
    return QgsTextFormat.fromQFont(font(size))


def haloed_format(size: float, halo: float) -> QgsTextFormat:
    """Return it with so many millimetres of white around the letters, for a label on a map."""
    buffer = QgsTextBufferSettings()
    buffer.setEnabled(True)
    buffer.setSize(halo)
    text = text_format(size)
    text.setBuffer(buffer)
    return text
