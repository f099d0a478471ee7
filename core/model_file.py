"""Save and open model files: versioned JSON that holds data only. See docs/model-format.md."""

from __future__ import annotations

import importlib
import json
import os
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np

from .errors import InputError
from .files import write_text
from .model import Model
from .record import Record

FORMAT = "mixatlas-model"
VERSION = 1
MOST_BYTES = 2 * 2**30

# Imported when a file needs them, so that a kind which does without SciPy opens without it.
_KINDS = {
    "kriging": (".kriging.model", "KrigingModel"),
    "mixtures": (".mixtures.model", "MixtureModel"),
}


class Saveable(Protocol):
    kind: ClassVar[str]

    def to_record(self) -> dict[str, Any]: ...


def save_model(model: Saveable, path: str | os.PathLike[str]) -> None:
    """Write a model. An earlier file at ``path`` stays whole unless the new one is complete."""
    document = {"format": FORMAT, "version": VERSION, "kind": model.kind, **model.to_record()}
    text = json.dumps(document, allow_nan=False, separators=(",", ":"), default=_plain)
    write_text(path, text + "\n")


def _plain(value: np.ndarray | np.generic) -> Any:
    return value.tolist()


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open and validate a model file. Nothing in it is executed."""
    file = Path(path)
    try:
        if file.stat().st_size > MOST_BYTES:
            raise InputError("it is larger than the limit of 2 GB")
        return _read(file.read_bytes())
    except OSError as error:
        raise InputError(
            f"Model file '{file.name}' cannot be read ({error.strerror}); check the path."
        ) from None
    except InputError as error:
        raise InputError(f"Model file '{file.name}' cannot be used: {error}.") from None


def _read(content: bytes) -> Model:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise InputError("it is not complete JSON; copy or save the model again") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("it is not a Mixatlas model; choose the MODEL output of a fit")
    record = Record(document)
    version = record.integer("version", 1)
    if version > VERSION:
        raise InputError(
            f"it has format version {version}, newer than the {VERSION} that this Mixatlas "
            "reads; update the plugin"
        )
    try:
        module, name = _KINDS[record.choice("kind", _KINDS)]
        return getattr(importlib.import_module(module, __package__), name).from_record(record)
    except InputError as error:
        raise InputError(f"{error}; the file is damaged, so save the model again") from None
