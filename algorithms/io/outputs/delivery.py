"""Put finished files in place together, and take them all back if one cannot go."""

from __future__ import annotations

import errno
import os
import shutil
import sys
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from ....core.runtime.errors import InputError, listed
from ....core.runtime.task import Task
from ..datasets import layer_names
from .databases import Transaction, is_database, is_shared
from .destinations import WORKBOOKS, File, scratch_beside
from .scratch import EARLIER, settle, sole_delivery
from .workbooks import merge_workbooks


class Staged:
    """One destination file while it lies in its scratch folder, at ``path``.

    ``layers`` has the styles of each of our layers in it, if the format holds several.
    """

    def __init__(self, file: File) -> None:
        self.file, self.scratch = file, scratch_beside(file)
        self.path = self.scratch.folder / (file.path.stem + Path(file.shown).suffix)
        self.layers: dict[str, dict[str, str]] = {}
        self.has_others = self.committed = False
        self._transaction: Transaction | None = None
        self._moved: list[tuple[Path, Path, Path | None]] = []

    def next_path(self) -> Path:
        """Return where to write a layer. A further sheet is a workbook of its own at first."""
        further_sheet = self.layers and self.file.suffix in WORKBOOKS
        return self.scratch.root / f"sheet{self.file.suffix}" if further_sheet else self.path

    def add_layer(self, name: str, styles: dict[str, str]) -> None:
        if (written := self.next_path()) != self.path:
            merge_workbooks(written, self.path)
            os.replace(written, self.path)
        self.layers[name] = styles

    def finish(self) -> None:
        """Raise ``OSError`` unless the files are safely on the disk."""
        if self.file.suffix == ".gpkg" and any(self.layers.values()):
            with closing(Transaction(self.path)) as transaction:
                self._save_styles(transaction)
                transaction.commit()
        for path in self.scratch.folder.rglob("*"):
            if path.is_file():
                settle(path)

    def _save_styles(self, transaction: Transaction) -> None:
        for name, styles in self.layers.items():
            if styles and self.file.suffix == ".gpkg":
                transaction.save_styles(name, styles)

    def prepare(self, stack: ExitStack, task: Task) -> None:
        """Do all the work of joining what the destination holds, without changing it yet."""
        final = self.file.path
        if self.file.suffix in WORKBOOKS and zipfile.is_zipfile(final):
            self.has_others = merge_workbooks(self.path, final) > 0
            settle(self.path)
        elif self.layers and is_database(final) and self._in_place():
            known = {"layer_styles", *(name.lower() for name in self.layers)}
            self.has_others = any(name.lower() not in known for name in layer_names(final))
            self._check_room()
            self._transaction = stack.enter_context(closing(Transaction(final, self.path)))
            for name in self.layers:
                self._transaction.replace_layer(name, task)
            self._save_styles(self._transaction)

    def _in_place(self) -> bool:
        """Swapping the file is quicker, but Windows cannot swap one that is loaded."""
        loaded = os.name == "nt" or self.file.named_layer is not None
        return loaded or is_shared(self.file.path, self.layers)

    def _check_room(self) -> None:
        """Past a limit on a file's size, SQLite could not even undo its changes."""
        if sys.platform == "win32":
            return
        import resource

        limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if 0 <= limit < self.file.path.stat().st_size + self.path.stat().st_size:
            raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))

    def move(self) -> None:
        """Move the main file last, so that nobody opens it without its sidecars."""
        if self._transaction is not None:
            return
        final = self.file.path
        sidecars = {final.with_name(p.name): p for p in self.scratch.folder.iterdir()}
        del sidecars[final.with_name(self.path.name)]
        (self.scratch.root / EARLIER).mkdir()
        for stale in self.file.earlier_sidecars():
            if stale not in sidecars:
                self._replace(stale, None)
        for target, new in {**sidecars, final: self.path}.items():
            self._replace(target, new)

    def _replace(self, target: Path, new: Path | None) -> None:
        backup = self.scratch.root / EARLIER / target.name
        if target.exists() and new is not None:
            with suppress(OSError):
                shutil.copymode(target, new)
            # With a second link the target never goes missing. On Windows, a link to a file that
            # is open could not be deleted again.
            with suppress(OSError):
                if os.name != "nt":
                    os.link(target, backup)
        if target.exists() and not backup.exists():
            os.replace(target, backup)
        self._moved.append((target, backup, new))
        if new is not None:
            os.replace(new, target)

    def commit(self) -> None:
        if self._transaction is not None:
            self._transaction.commit()
            self.committed = True

    def take_back(self) -> None:
        if self._transaction is not None:
            self._transaction.close()
        for target, backup, new in reversed(self._moved):
            if new is not None and not new.exists():
                os.replace(target, new)
            if backup.exists() and not target.exists():
                os.replace(backup, target)
        self.forget_earlier()

    def forget_earlier(self) -> None:
        shutil.rmtree(self.scratch.root / EARLIER, ignore_errors=True)


def deliver(files: Sequence[Staged], fill_tables: Callable[[], None], task: Task) -> None:
    """The steps that can be undone come first, and those likeliest to fail before the others."""
    with ExitStack() as stack:
        for folder in sorted({staged.file.path.parent for staged in files}):
            stack.enter_context(sole_delivery(folder, task))
        for staged in files:
            with _or_keep(staged, files):
                staged.prepare(stack, task)
        task.check()
        for staged in files:
            with _or_keep(staged, files):
                staged.move()
        with _or_keep(None, files):
            fill_tables()
        for staged in files:
            with _or_keep(staged, files):
                staged.commit()
        for staged in files:
            staged.forget_earlier()


@contextmanager
def _or_keep(current: Staged | None, files: Sequence[Staged]) -> Iterator[None]:
    """On a failure, put back what was there, and say where the finished results are."""
    try:
        yield
    except BaseException as error:
        for staged in files:
            staged.take_back()
        if not isinstance(error, (OSError, InputError)):
            raise
        message = str(error)
        if current and isinstance(error, OSError):
            message = (
                f"{current.file.parameter} could not be put in place as '{current.file.path}' "
                f"({error.strerror}); close the file wherever it is open, and check the free space."
            )
        if files:
            done = listed(staged.file.path.name for staged in files if staged.committed)
            message += f" Only {done} was changed." if done else " No file was changed."
            message += f" The finished results are in {listed(_keep(files))}."
        raise InputError(message) from None


def _keep(files: Sequence[Staged]) -> list[Path]:
    """Gather the results in one visible folder beside each destination."""
    kept: dict[Path, Path] = {}
    return list(dict.fromkeys(staged.scratch.keep(kept) for staged in files))
