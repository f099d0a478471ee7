"""Hold the linear algebra library to one thread while our own threads work.

Its threads and ours would fight over the cores, and its rounding depends on how many it uses.
QGIS does not ship threadpoolctl, so the library is reached through the modules that link it.
"""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

_LINKING_MODULES = ("numpy.linalg._umath_linalg", "scipy.linalg._fblas")
_SYMBOLS = (
    "openblas_{}_num_threads",
    "openblas_{}_num_threads64_",
    "scipy_openblas_{}_num_threads",
    "scipy_openblas_{}_num_threads64_",
)

_lock = threading.Lock()
_holders = 0
_to_restore: list[tuple[Any, int]] = []


def _controls() -> Iterator[tuple[Any, Any]]:
    """Yield the getter and setter of the thread count of each loaded OpenBLAS."""
    np.linalg.norm([0.0])  # NumPy 2 loads its submodules on first use.
    for module in _LINKING_MODULES:
        path = getattr(sys.modules.get(module), "__file__", None)
        if path is None:
            continue
        library = ctypes.CDLL(path)
        for symbol in _SYMBOLS:
            if hasattr(library, symbol.format("set")):
                yield getattr(library, symbol.format("get")), getattr(library, symbol.format("set"))


@contextmanager
def single_threaded() -> Iterator[None]:
    """Limit OpenBLAS to one thread, until the last of any concurrent callers leaves."""
    global _holders
    with _lock:
        _holders += 1
        for get_threads, set_threads in _controls():
            if get_threads() > 1:
                _to_restore.append((set_threads, get_threads()))
                set_threads(1)
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            while not _holders and _to_restore:
                set_threads, count = _to_restore.pop()
                set_threads(count)
