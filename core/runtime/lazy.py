"""A property that is worked out once, and that threads do not queue for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """Like ``functools.cached_property``, which before Python 3.12 has one lock for all objects.

    Under that lock, threads that each work on an object of their own would take turns.
    """

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, holder: Any, owner: Any = None) -> Value:
        if holder is None:
            return self  # type: ignore[return-value]
        value = self._compute(holder)
        holder.__dict__[self._compute.__name__] = value
        return value
