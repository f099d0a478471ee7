"""Typed, checked access to the JSON of a model file."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from .errors import DataError, InputError, listed

_LARGEST = 1e100  # Anything that can be squared and summed without overflow.


class Record:
    """A JSON object whose getters raise :class:`InputError` naming the entry that is wrong."""

    def __init__(self, data: object, path: str = "") -> None:
        if not isinstance(data, dict):
            raise DataError(f"its entry '{path.rstrip('.')}' must be an object")
        self._data: dict[str, Any] = data
        self._path = path

    def wrong(self, key: str, expected: str) -> InputError:
        return DataError(f"its entry '{self._path}{key}' must be {expected}")

    def has(self, key: str) -> bool:
        return self._data.get(key) is not None

    def _typed(self, key: str, kind: Any, expected: str) -> Any:
        value = self._data.get(key)
        if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
            raise self.wrong(key, expected)
        return value

    def flag(self, key: str) -> bool:
        return self._typed(key, bool, "true or false")

    def text(self, key: str) -> str:
        return self._typed(key, str, "text")

    def choice(self, key: str, options: Collection[str]) -> str:
        if self.text(key) not in options:
            raise self.wrong(key, f"one of {listed(options)}")
        return self.text(key)

    def texts(self, key: str) -> tuple[str, ...]:
        items = self._typed(key, list, "a list of texts")
        if not all(isinstance(item, str) for item in items):
            raise self.wrong(key, "a list of texts")
        return tuple(items)

    def number(self, key: str, least: float = -math.inf) -> float:
        value = self._typed(key, (int, float), "a number")
        if not (abs(value) < _LARGEST and value >= least):
            raise self.wrong(key, "finite" if value >= least else f"at least {least:g}")
        return float(value)

    def positive(self, key: str) -> float:
        if self.number(key) <= 0:
            raise self.wrong(key, "above zero")
        return self.number(key)

    def integer(self, key: str, least: int = 0, most: int = 2**31) -> int:
        value = self._typed(key, int, "a whole number")
        if not least <= value <= most:
            raise self.wrong(key, f"between {least} and {most}")
        return value

    def array(self, key: str, *shape: int | None) -> np.ndarray:
        """Return finite floats of this shape, where ``None`` stands for any length."""
        sizes = " by ".join("n" if size is None else str(size) for size in shape)
        expected = f"an array of {sizes} finite numbers"
        items = self._typed(key, list, expected)
        try:
            values = np.array(items)
        except ValueError:
            raise self.wrong(key, expected) from None
        if not items:
            values = np.empty([0, *(size or 0 for size in shape[1:])])
        fits = values.ndim == len(shape) and all(
            size in (None, found) for size, found in zip(shape, values.shape)
        )
        if not fits or values.dtype.kind not in "iuf" or not (np.abs(values) < _LARGEST).all():
            raise self.wrong(key, expected)
        return values.astype(float)

    def indices(self, key: str, length: int | None, least: int, stop: int) -> np.ndarray:
        """Return whole numbers from ``least`` up to, but not including, ``stop``."""
        values = self.array(key, length)
        if ((values < least) | (values >= stop) | (values % 1 != 0)).any():
            raise self.wrong(key, f"whole numbers from {least} to {stop - 1}")
        return values.astype(np.int64)

    def record(self, key: str) -> Record:
        return Record(self._data.get(key), f"{self._path}{key}.")

    def records(self, key: str) -> list[Record]:
        items = self._typed(key, list, "a list of objects")
        return [Record(item, f"{self._path}{key}[{i}].") for i, item in enumerate(items)]
