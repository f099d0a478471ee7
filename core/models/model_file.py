"""Save and open model files: versioned JSON that holds data only. See docs/model-format.md."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np

from ..runtime.errors import DataError, InputError
from ..runtime.record import Record
from .foreign.lightgbm_text import read_lightgbm
from .foreign.onnx_graph import read_onnx
from .foreign.settling import answered
from .foreign.ubjson import is_ubjson
from .foreign.xgboost_json import read_binary_xgboost, read_xgboost
from .kriging.classes import ClassModel
from .kriging.model import KrigingModel
from .learners.model import LearnedModel
from .migrations import VERSION, check_version, migrated
from .mixtures.model import MixtureModel
from .protocol import Model

FORMAT = "mixatlas-model"
MOST_BYTES = 2 * 2**30

_EXPORT_RECIPE = (
    "it is a pickle, which could run any code and is never opened. Where you train, call "
    "save_model('model.json') for XGBoost or save_model('model.txt') on LightGBM's booster. For "
    "scikit-learn, add QGIS's plugins folder to sys.path and run "
    "'from mixatlas.core import export_sklearn; export_sklearn(model, \"model.json\")'"
)

_KINDS: dict[str, Any] = {
    kind.kind: kind for kind in (ClassModel, KrigingModel, LearnedModel, MixtureModel)
}


class Saveable(Protocol):
    kind: ClassVar[str]

    def to_record(self) -> dict[str, Any]: ...


def save_model(model: Saveable, path: str | os.PathLike[str]) -> None:
    """Write ``model`` for QGIS. An earlier file at ``path`` stays unless the new one is complete.

    >>> save_model(zinc_model, "zinc.json")
    """
    document = {"format": FORMAT, "version": VERSION, "kind": model.kind, **model.to_record()}
    text = json.dumps(
        document, allow_nan=False, separators=(",", ":"), default=lambda a: a.tolist()
    )
    final = Path(path).resolve()
    scratch = final.with_name(f".{uuid.uuid4().hex[:8]}.partial")
    try:
        with open(scratch, "w", encoding="utf-8") as file:
            print(text, file=file, flush=True)
            os.fsync(file.fileno())
        os.replace(scratch, final)
    finally:
        scratch.unlink(missing_ok=True)


def load_model(
    path: str | os.PathLike[str],
    feature_names: Sequence[str] = (),
    *,
    read_as: str | Sequence[str] = (),
) -> Model:
    """Open and check a model file: our own, XGBoost's, LightGBM's text or ONNX.

    :param path: The file.
    :param feature_names: In the order of training, for a file that does not name its features.
    :param read_as: What an XGBoost file leaves open: see docs/models.md.

    >>> save_model(zinc_model, "zinc.json")
    >>> load_model("zinc.json").variable
    'zinc'
    """
    file = Path(path)
    try:
        if file.stat().st_size > MOST_BYTES:
            raise DataError("it is larger than the limit of 2 GB")
        model = _read_any(file.read_bytes(), file.suffix.lower(), feature_names)
    except OSError as error:
        raise InputError(
            f"Model file '{file.name}' cannot be read ({error.strerror}); check the path."
        ) from None
    except InputError as error:
        raise InputError(f"Model file '{file.name}' cannot be used: {error}.") from None
    return answered(model, read_as)


def _read_any(content: bytes, suffix: str, names: Sequence[str]) -> Model:
    if suffix in (".pkl", ".pickle", ".joblib", ".sav") or content.startswith(b"\x80"):
        raise InputError(_EXPORT_RECIPE)
    if is_ubjson(content):
        return _read_foreign(read_binary_xgboost, content, names)
    if suffix in (".ubj", ".model", ".bst") and not content.startswith((b'{"', b"tree")):
        raise DataError("it is in XGBoost's old binary format; call save_model('model.json')")
    if suffix == ".onnx":
        return _read_foreign(read_onnx, content, names)
    if content.removeprefix(b"\xef\xbb\xbf").startswith((b"tree\n", b"tree\r")):
        text = content.decode("utf-8-sig", errors="replace")
        return _read_foreign(read_lightgbm, text, names)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        raise DataError(
            "it is not complete JSON, LightGBM text or ONNX; copy or save the model again"
        ) from None
    if isinstance(document, dict) and "learner" in document:
        return _read_foreign(read_xgboost, document, names)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DataError(
            "it is not a Mixatlas model; choose the MODEL output of a fit, or what the "
            "save_model of XGBoost or LightGBM writes (not their dump_model)"
        )
    return _read_own(document)


def _read_foreign(read: Callable[..., Model], content: Any, names: Sequence[str]) -> Model:
    """The readers take a file's layout on trust, so one that departs from it fails here."""
    try:
        with np.errstate(all="ignore"):
            return read(content, names)
    except InputError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise DataError(
            f"it is damaged or of an unknown version ({type(error).__name__}: {str(error)[:80]}); "
            "save the model again"
        ) from None


def _read_own(document: dict[str, Any]) -> Model:
    check_version(document)
    try:
        record = Record(migrated(document))
        return _KINDS[record.choice("kind", _KINDS)].from_record(record)
    except InputError as error:
        raise InputError(f"{error}; the file is damaged, so save the model again") from None
