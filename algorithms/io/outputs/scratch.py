"""The hidden folder beside a destination in which its files are written first."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from qgis.PyQt.QtCore import QLockFile

from ....core.runtime.task import Task

EARLIER = "earlier"
"""The subfolder that holds the files being replaced, for the moment of delivery."""


class Scratch:
    """Files go in ``folder``. A lock tells a run that is at work from one that was killed."""

    def __init__(self, beside: Path) -> None:
        _sweep(beside)
        self._id = uuid.uuid4().hex[:8]
        # Not tempfile: on Windows it retries all but forever in a folder that cannot be written.
        self.root = beside / f".mixatlas-{self._id}.partial"
        self._lock = _lock_file(self.root / "lock")
        for _ in range(3):  # Until it is locked, another run may sweep it away.
            self.root.mkdir(exist_ok=True)
            if self._lock.tryLock(100):
                break
        self.folder = self.root / "new"
        try:
            self.folder.mkdir()
        except OSError:
            self.remove()
            raise

    def keep(self, folders: dict[Path, Path]) -> Path:
        """Move the files to where the user can see them, and return that folder.

        ``folders`` has the folder for each place beside which a run has already kept some.
        """
        beside = self.root.parent
        kept = folders.setdefault(beside, beside / f"mixatlas-result-{self._id}")
        try:
            kept.mkdir(exist_ok=True)
            for path in list(self.folder.iterdir()):
                path.rename(kept / path.name)
        except OSError:
            (self.root / EARLIER).mkdir(exist_ok=True)  # So that nothing deletes it.
            return self.folder
        return kept

    def remove(self) -> None:
        """Delete the folder, unless it holds files that could not be put where they belong."""
        self._lock.unlock()
        if not (self.root / EARLIER).exists():
            shutil.rmtree(self.root, ignore_errors=True)


def _lock_file(path: Path) -> QLockFile:
    lock = QLockFile(str(path))
    lock.setStaleLockTime(0)  # Stale only once its process has ended, however long that takes.
    return lock


def _sweep(folder: Path) -> None:
    """Clear away what killed runs have left, or show it if one was killed as it delivered."""
    for left in folder.glob(".mixatlas-*.partial"):
        lock, started = _lock_file(left / "lock"), os.path.exists(left / "new")
        if not lock.tryLock(0):
            continue
        lock.unlock()
        with suppress(OSError):
            if (left / EARLIER).exists():
                left.rename(left.with_name(f"{left.stem[1:]}-interrupted"))
            elif started:
                shutil.rmtree(left, ignore_errors=True)
            else:
                left.rmdir()


@contextmanager
def sole_delivery(folder: Path, task: Task) -> Iterator[None]:
    """Wait for other runs that deliver here, since two may be adding to one file."""
    lock = _lock_file(folder / ".mixatlas.lock")
    while not lock.tryLock(200) and lock.error() == QLockFile.LockError.LockFailedError:
        task.check()
    try:
        yield
    finally:
        lock.unlock()


def settle(path: Path) -> None:
    """Force a file to the disk, and raise ``OSError`` if it could not have grown any further.

    Several of GDAL's writers close a file that a full disk has cut short without a word.
    """
    with open(path, "r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.write(b"\0")
        file.truncate(size)
        os.fsync(file.fileno())
