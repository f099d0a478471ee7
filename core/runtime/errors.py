"""What the user is told: why work ended early, and advice."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from traceback import walk_tb

_PACKAGES = ("numpy", "scipy", "pandas", "matplotlib")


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


def missing_package(error: Exception) -> str:
    """Say how to get a package that is absent or fails to load; empty for any other error."""
    if not (package := _package_at_fault(error)):
        return ""
    is_absent = isinstance(error, ImportError) and error.name == package
    cause = "" if is_absent else f" ({_first_line(error)})"
    return (
        f"This needs the Python package {package}, which QGIS cannot import{cause}. On Windows "
        f"(in OSGeo4W Setup) or Linux, install python3-{package}, or reinstall it. On macOS, where "
        "QGIS brings its own packages, install another release of QGIS from qgis.org. If QGIS's "
        f"Python has pip, 'pip install {package}' also serves. Then restart QGIS."
    )


def _package_at_fault(error: Exception) -> str:
    """A broken package may raise anything, under any name, but does so while it is imported."""
    modules = [
        frame.f_globals.get("__name__", "")
        for frame, _ in walk_tb(error.__traceback__)
        if frame.f_code.co_name == "<module>"
    ]
    if isinstance(error, ImportError):
        modules.append(error.name or "")
    packages = (module.partition(".")[0] for module in reversed(modules))
    return next((package for package in packages if package in _PACKAGES), "")


def _first_line(error: Exception, most: int = 200) -> str:
    return str(error).strip().partition("\n")[0][:most] or type(error).__name__
