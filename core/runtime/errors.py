"""What the user is told: why work ended early, and advice."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input cannot be used. The message gives the cause and the remedy, for the user."""


class DataError(InputError):
    """A fault inside one input. The message follows its ``source``, which :func:`blame` names."""

    source = ""

    def __str__(self) -> str:
        return f"{self.source}: " * bool(self.source) + super().__str__()


@contextmanager
def blame(source: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        error.source = error.source or source
        raise


class Advice(str):
    """A note on what to do next, unlike those that say what was done or found."""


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
    """Say how to install a package that failed to import; empty for any other."""
    package = (error.name or "").partition(".")[0]
    if package not in ("numpy", "scipy", "pandas", "matplotlib"):
        return ""
    return (
        f"This needs the Python package {package}, which QGIS cannot import; install "
        f"python3-{package} (OSGeo4W Setup on Windows, the package manager on Linux) or run "
        f"'pip install {package}' with QGIS's Python, then restart QGIS."
    )
