"""Run an ONNX model through onnxruntime, if that is installed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...data.table import Feature
from ...runtime.errors import DataError, InputError
from ..learners.model import LearnedModel
from .naming import feature_names, numbered_classes
from .onnx_labels import class_labels

_TYPES: dict[str, Any] = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
}
_NO_PROBABILITIES = (
    "its outputs are neither one number nor the probabilities of classes; wrap a classifier such "
    "as LinearSVC in CalibratedClassifierCV, and convert it again"
)


class _Refused(DataError):
    """The graph does not take these rows."""


def read_onnx(content: bytes, names: Sequence[str] = ()) -> LearnedModel:
    """Features are named by one input each, or by ``feature_names`` in the model's metadata."""
    try:
        import onnxruntime
    except ImportError:
        raise DataError(
            "an ONNX model needs onnxruntime; run 'pip install onnxruntime' with QGIS's Python, "
            "or save the model as XGBoost JSON or LightGBM text"
        ) from None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        runtime = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise DataError(
            f"onnxruntime cannot load it ({' '.join(str(error).split())[:200]})"
        ) from None
    graph = _Graph(runtime, class_labels(content))
    stored = [item.name for item in runtime.get_inputs()] if max(graph.widths) == 1 else []
    if len(stored) == len(names) == 1:
        stored = []  # A lone input is named by the converter, as X or input.
    if listing := runtime.get_modelmeta().custom_metadata_map.get("feature_names"):
        stored = json.loads(listing) if listing.startswith("[") else listing.split(",")
    features = tuple(
        Feature(str(n).strip()) for n in feature_names(stored, sum(graph.widths), names)
    )
    return LearnedModel("target", features, graph, "identity", graph.classes, graph.named)


class _Graph:
    """Feeds the graph's inputs from consecutive columns, and reads numbers or probabilities."""

    def __init__(self, runtime: Any, labels: tuple[str, ...]) -> None:
        self._runtime, self._inputs = runtime, runtime.get_inputs()
        for item in self._inputs:
            flat = len(item.shape) == 1 or (len(item.shape) == 2 and isinstance(item.shape[1], int))
            if item.type not in _TYPES or not flat or isinstance(item.shape[0], int):
                raise DataError(
                    f"its input '{item.name}' is {item.type} of shape {item.shape}, but only "
                    "numbers of shape [None, features] are supported; convert the model again"
                )
        self.widths = [item.shape[1] if len(item.shape) == 2 else 1 for item in self._inputs]
        outputs = [o for o in runtime.get_outputs() if "float" in o.type or "double" in o.type]
        if len(outputs) != 1:
            raise DataError("it must have exactly one output of numbers or probabilities")
        self._output, others = (
            outputs[0],
            [o for o in runtime.get_outputs() if o.name != outputs[0].name],
        )
        self.classes: tuple[str, ...] = labels
        self._label = others[0].name if len(others) == 1 else None
        count = len(labels) if self._label else 0
        # A pipeline that knows its categories may refuse any row that we make up.
        with suppress(_Refused):
            count = count or self._run(np.ones((2, sum(self.widths))))[0].shape[1]
        shape = self._output.shape
        count = count or (shape[-1] if shape and isinstance(shape[-1], int) else 1)
        if self._label and count < 2:
            raise InputError(_NO_PROBABILITIES)
        numbered = numbered_classes(count if count > 1 else 0)
        self.classes = labels if self._label and labels else numbered
        self.named, self._labelled = self.classes != numbered, bool(labels)
        self.width = count if count > 2 else 1
        with suppress(_Refused):
            self.margins(np.ones((2, sum(self.widths))))

    def _run(self, values: np.ndarray) -> tuple[np.ndarray, Any]:
        """Return the numbers or probabilities, and the labels if the graph gives any."""
        blocks = np.split(values, np.cumsum(self.widths)[:-1], axis=1)
        feed = {
            item.name: (block if len(item.shape) == 2 else block[:, 0]).astype(_TYPES[item.type])
            for item, block in zip(self._inputs, blocks)
        }
        try:
            output, *labels = self._runtime.run(
                [self._output.name, *filter(None, [self._label])], feed
            )
        except Exception as error:
            raise _Refused(f"onnxruntime cannot run the model ({str(error)[:200]})") from None
        if isinstance(output, list):
            keys = {str(key): key for key in output[0]}
            order = [keys[name] for name in self.classes or keys]
            output = [[row[key] for key in order] for row in output]
        return np.asarray(output, dtype=float).reshape(len(values), -1), next(iter(labels), None)

    def _checked(self, table: np.ndarray, labels: Any) -> np.ndarray:
        known = table[np.isfinite(table).all(axis=1)]
        if table.shape[1] != (len(self.classes) or 1) or (
            self.classes
            and not (np.allclose(known.sum(axis=1), 1, atol=1e-3) and (known > -1e-6).all())
        ):
            raise InputError(_NO_PROBABILITIES)
        # Where the file lists no labels, they must be the positions of the probabilities.
        unlisted = labels is not None and not self._labelled and len(known) == len(table)
        if unlisted and np.mean(np.ravel(labels).astype(str) == table.argmax(1).astype(str)) < 0.9:
            raise DataError(
                "its graph does not show which class each probability is of; convert it "
                "again with the option zipmap"
            )
        return table

    def margins(self, values: np.ndarray) -> np.ndarray:
        whole = np.repeat(["int" in item.type for item in self._inputs], self.widths)
        usable = ~np.isnan(values[:, whole]).any(axis=1)
        margins = np.full((len(values), self.width), np.nan)
        if usable.any():
            margins[usable] = self._checked(*self._run(values[usable]))[:, -self.width :]
        return margins
