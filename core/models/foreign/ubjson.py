"""Read Universal Binary JSON, in which XGBoost saves unless a file's name ends in ``.json``."""

from __future__ import annotations

import io
from typing import Any

import numpy as np

_NUMBERS = {
    b"i": ">i1",
    b"U": ">u1",
    b"I": ">i2",
    b"l": ">i4",
    b"L": ">i8",
    b"d": ">f4",
    b"D": ">f8",
}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def is_ubjson(content: bytes) -> bool:
    return content[:1] == b"{" and content[1:2] in _NUMBERS


def read_ubjson(content: bytes) -> Any:
    """Raise ``ValueError`` or ``KeyError`` if the content is cut short or damaged."""
    stream = io.BytesIO(content)

    def take(count: int) -> bytes:
        if not 0 <= count <= len(content) - stream.tell():
            raise ValueError("it stops short")
        return stream.read(count)

    def numbers(kind: bytes, count: int) -> list[Any]:
        size = np.dtype(_NUMBERS[kind]).itemsize
        return np.frombuffer(take(count * size), _NUMBERS[kind]).tolist()

    def value(kind: bytes) -> Any:
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        if kind == b"S":
            return take(value(take(1))).decode()
        if kind == b"{":
            keys = (take(value(mark)).decode() for mark in iter(lambda: take(1), b"}"))
            return {key: value(take(1)) for key in keys}
        return array() if kind == b"[" else numbers(kind, 1)[0]

    def array() -> list[Any]:
        mark = take(1)
        if mark == b"$":
            kind = take(2)[:1]
            return numbers(kind, value(take(1)))
        if mark == b"#":
            return [value(take(1)) for _ in range(value(take(1)))]
        stream.seek(-1, io.SEEK_CUR)
        return [value(kind) for kind in iter(lambda: take(1), b"]")]

    return value(take(1))
