"""The font of labels and pages."""

from __future__ import annotations

from functools import cache

from qgis.core import QgsFontUtils
from qgis.PyQt.QtGui import QFont, QFontInfo

_FONTS = ("Arial", "Liberation Sans", "DejaVu Sans")


@cache
def font_family() -> str:
    """Name a font that is installed, or QGIS would report it missing when the project opens."""
    installed = filter(QgsFontUtils.fontFamilyOnSystem, _FONTS)
    return next(installed, QFontInfo(QFont()).family())
