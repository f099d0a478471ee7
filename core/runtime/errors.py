"""The two ways in which work ends early without being a bug."""

from __future__ import annotations

from collections.abc import Iterable


class InputError(ValueError):
    """The input cannot be used. The message gives the cause and the remedy, for the user."""


class Cancelled(Exception):
    """The user asked the work to stop."""


def listed(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(number: int, noun: str) -> str:
    """Write ``1 row`` or ``1,200 rows``."""
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def missing_package(error: ImportError) -> str:
    """Say how to install the optional package that failed to import; empty for any other."""
    package = (error.name or "").partition(".")[0]
    if package not in ("numpy", "scipy", "pandas", "matplotlib"):
        return ""
    return (
        f"This needs the Python package {package}, which QGIS cannot import; install "
        f"python3-{package} (OSGeo4W Setup on Windows, the package manager on Linux) or run "
        f"'pip install {package}' with QGIS's Python, then restart QGIS."
    )
