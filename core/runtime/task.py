"""Progress, cancelling and threads for long work."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

from .blas import single_threaded
from .errors import Cancelled

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Task:
    """What long work needs from its caller. ``Task()`` is silent and uses one thread.

    ``report`` receives the share done, from 0 to 1. ``cancelled`` is polled often, also from
    worker threads. Results do not depend on ``threads``.
    """

    report: Callable[[float], object] | None = None
    cancelled: Callable[[], bool] | None = None
    threads: int = 1

    def check(self) -> None:
        """Raise :class:`Cancelled` if the caller wants to stop."""
        if self.cancelled is not None and self.cancelled():
            raise Cancelled

    def at(self, share: float) -> None:
        """Report progress and check for cancelling."""
        self.check()
        if self.report is not None:
            self.report(min(share, 1.0))

    def part(self, start: float, stop: float) -> Task:
        """Return a task whose whole progress fills this stretch of ours."""
        return replace(self, report=lambda share: self.at(start + share * (stop - start)))

    def worker(self) -> Task:
        """Return the task to use inside :meth:`map`: it cancels, but reports nothing."""
        return Task(cancelled=self.cancelled)

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Apply ``work`` to each item, on threads, and return the results in order."""
        return list(self.stream(work, items, len(items)))

    def stream(
        self, work: Callable[[Item], Result], items: Iterable[Item], total: int
    ) -> Iterator[Result]:
        """Like :meth:`map`, holding only a few items at once. ``items`` is read on this thread."""
        with single_threaded():
            threaded = self.threads > 1 and total > 1
            results = self._on_threads(work, items) if threaded else map(work, items)
            for done, result in enumerate(results, 1):
                self.at(done / max(total, 1))
                yield result

    def _on_threads(
        self, work: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        pending: deque[Future[Result]] = deque()
        pool = ThreadPoolExecutor(self.threads)
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > self.threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


SILENT = Task()


def slices(total: int, size: int) -> list[slice]:
    """Cut ``range(total)`` into consecutive pieces of at most ``size``."""
    size = max(size, 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]
