"""Keep a run from leaving anything that belongs to its thread, which Qt ends 30 s later."""

from __future__ import annotations

import gc
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from qgis.core import QgsApplication, QgsCoordinateReferenceSystem
from qgis.PyQt.QtCore import QCoreApplication, QThread


def on_main_thread() -> bool:
    return bool(QThread.currentThread() == QCoreApplication.instance().thread())


def collect_closed_dialogs() -> None:
    """Python would otherwise collect their widgets on the run's own thread, which crashes QGIS.

    A script may start a run on any thread, and there collecting would be that very crash.
    """
    if QgsApplication.platform() == "desktop" and on_main_thread():
        gc.collect()


@contextmanager
def fresh_crs_cache() -> Iterator[None]:
    """Let the CRSs that are made meanwhile outlive the thread that made them.

    As a thread ends, QGIS destroys the definition of each CRS in its cache that the thread made,
    even one that a layer uses. Such a CRS still counts as valid, and the cache goes on handing it
    out. QGIS makes them for every layer that it opens or creates, so building ours elsewhere would
    not do. Emptying the cache afterwards spares this run's, and emptying it first drops any that
    another tool left broken.
    """
    QgsCoordinateReferenceSystem.invalidateCache()
    try:
        yield
    finally:
        if not on_main_thread():
            QgsCoordinateReferenceSystem.invalidateCache()


def release_frames(error: BaseException | None) -> None:
    """Close the layers and files of a failed run now, instead of in some later thread's gc."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
