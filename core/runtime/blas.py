"""Use the linear algebra library that is there, on one thread while our own threads work.

Its threads and ours would fight over the cores, and its rounding depends on how many it uses.
QGIS does not ship threadpoolctl, so the library is reached through ctypes.
"""

from __future__ import annotations

import ctypes
import ctypes.util
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg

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


def _numpy_has_blas() -> bool:
    """Some Windows installers ship a NumPy built without one, which multiplies by plain loops."""
    configuration = getattr(vars(np)["__config__"], "CONFIG", {})
    built_with = configuration.get("Build Dependencies", {})
    return "blas" not in built_with or bool(built_with["blas"].get("found"))


NUMPY_HAS_BLAS = _numpy_has_blas()


def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return ``a @ b`` of large arrays, through SciPy's own BLAS if NumPy has none."""
    if NUMPY_HAS_BLAS or (a.ndim, b.ndim) != (2, 2) or not a.size * b.size:
        return a @ b
    # BLAS reads a matrix by columns, and so takes one that is stored by rows as its transpose.
    (left, turn_left), (right, turn_right) = (
        (m, 1) if m.flags.f_contiguous else (m.T, 0) for m in (b, a)
    )
    gemm = scipy.linalg.blas.get_blas_funcs("gemm", (left, right))
    return gemm(1.0, left, right, trans_a=turn_left, trans_b=turn_right).T


def cholesky(matrix: np.ndarray) -> np.ndarray:
    """Return the lower factor of a large matrix."""
    return np.linalg.cholesky(matrix) if NUMPY_HAS_BLAS else scipy.linalg.cholesky(matrix, True)


def _libraries(module: Any) -> list[str]:
    """List where a package's BLAS may be. Windows finds a symbol only in the library itself."""
    if sys.platform != "win32":
        return [module.__file__]
    package = Path(module.__file__).parents[1]
    bundled = (package.with_name(f"{package.name}.libs"), package / ".libs")
    own = [str(path) for folder in bundled for path in folder.glob("*openblas*")]
    return own or list(filter(None, map(ctypes.util.find_library, ("openblas", "libopenblas"))))


@cache
def _controls_of(module: Any) -> list[tuple[Any, Any]]:
    controls = []
    for path in _libraries(module):
        with suppress(OSError):
            library = ctypes.CDLL(path)
            controls += [
                (getattr(library, symbol.format("get")), getattr(library, symbol.format("set")))
                for symbol in _SYMBOLS
                if hasattr(library, symbol.format("set"))
            ]
    return controls


def _controls() -> Iterator[tuple[Any, Any]]:
    """Yield the getter and setter of the thread count of each loaded OpenBLAS."""
    np.linalg.norm([0.0])  # NumPy 2 loads its submodules on first use.
    for module in filter(None, map(sys.modules.get, _LINKING_MODULES)):
        yield from _controls_of(module)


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
