"""Find the class labels in an ONNX file, which onnxruntime does not show."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

# Field numbers in onnx.proto.
_GRAPH, _NODE, _INITIALIZER, _ATTRIBUTE = 7, 1, 5, 5
_INPUT, _OUTPUT, _OPERATOR = 1, 2, 4
_ATTRIBUTE_NAME, _INTS, _STRINGS = 1, 8, 9
_TENSOR_TYPE, _INT32S, _TENSOR_STRINGS, _INT64S, _TENSOR_NAME, _RAW = 2, 5, 6, 7, 8, 9
_RAW_TYPES = {6: "<i4", 7: "<i8"}


def class_labels(content: bytes) -> tuple[str, ...]:
    """Return the labels in the order of the probabilities; none unless it lists one set."""
    found = set()
    for graph in _message(content).get(_GRAPH, ()):
        parts = _message(graph)
        winners: set[bytes] = set()
        looked_up: set[bytes] = set()
        for node in map(_message, parts.get(_NODE, ())):
            # Other converters look the likeliest position up in a constant list.
            inputs, operator = node.get(_INPUT, []), node[_OPERATOR][0]
            if operator == b"ArgMax" or winners.intersection(inputs):
                winners.update(node[_OUTPUT])
                looked_up.update(inputs[:1] if operator == b"ArrayFeatureExtractor" else ())
            for attribute in map(_message, node.get(_ATTRIBUTE, ())):
                if attribute[_ATTRIBUTE_NAME][0].startswith(b"classlabels"):
                    found.add(_labels(attribute.get(_INTS, []), attribute.get(_STRINGS, [])))
        for tensor in map(_message, parts.get(_INITIALIZER, ())):
            if tensor.get(_TENSOR_NAME, [b""])[0] in looked_up:
                whole = tensor.get(_INT32S) or tensor.get(_INT64S, [])
                if _RAW in tensor and (kind := _RAW_TYPES.get(tensor[_TENSOR_TYPE][0])):
                    whole = np.frombuffer(tensor[_RAW][0], kind).tolist()
                found.add(_labels(whole, tensor.get(_TENSOR_STRINGS, [])))
    # The members of an ensemble number their classes, and only the whole names them.
    named = {labels for labels in found if labels != tuple(map(str, range(len(labels))))}
    return next(iter(named or found)) if len(named or found) == 1 else ()


def _labels(whole: list[Any], texts: list[bytes]) -> tuple[str, ...]:
    numbers = [n for item in whole for n in (_packed(item) if isinstance(item, bytes) else [item])]
    return (*(str(n - 2**64 * (n >= 2**63)) for n in numbers), *(text.decode() for text in texts))


def _varint(content: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte, at = content[at], at + 1
        value, shift = value | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            return value, at


def _packed(content: bytes) -> Iterator[int]:
    at = 0
    while at < len(content):
        value, at = _varint(content, at)
        yield value


def _message(content: bytes) -> dict[int, list[Any]]:
    """Return a protocol buffer's fields by number, each a list of whole numbers or of bytes."""
    fields: dict[int, list[Any]] = {}
    at = 0
    while at < len(content):
        key, at = _varint(content, at)
        value: Any
        if key & 7 in (0, 2):
            value, at = _varint(content, at)
        if key & 7:
            size = {1: 8, 5: 4}.get(key & 7) or value
            value, at = content[at : at + size], at + size
        fields.setdefault(key >> 3, []).append(value)
        # A tree ensemble's attributes are long, and their names come first.
        if len(fields[key >> 3]) > 100_000:
            break
    return fields
