"""Run an ONNX model through onnxruntime, if that is installed."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError
from ..learners.model import LearnedModel
from ..table import Feature
from .naming import feature_names, numbered_classes

_TYPES: dict[str, Any] = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
}


def read_onnx(content: bytes, names: Sequence[str] = ()) -> LearnedModel:
    """Features are named by one input each, or by ``feature_names`` in the model's metadata."""
    try:
        import onnxruntime
    except ImportError:
        raise InputError(
            "an ONNX model needs onnxruntime; run 'pip install onnxruntime' with QGIS's Python, "
            "or save the model as XGBoost JSON or LightGBM text"
        ) from None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        runtime = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base class.
        raise InputError(
            f"onnxruntime cannot load it ({' '.join(str(error).split())[:200]})"
        ) from None
    graph = _Graph(runtime)
    stored = [item.name for item in runtime.get_inputs()] if max(graph.widths) == 1 else []
    if listing := runtime.get_modelmeta().custom_metadata_map.get("feature_names"):
        stored = json.loads(listing) if listing.startswith("[") else listing.split(",")
    features = tuple(
        Feature(str(n).strip()) for n in feature_names(stored, sum(graph.widths), names)
    )
    return LearnedModel("target", features, graph, "identity", graph.classes, graph.named)


class _Graph:
    """Feeds the graph's inputs from consecutive columns, and reads numbers or probabilities."""

    def __init__(self, runtime: Any) -> None:
        self._runtime, self._inputs = runtime, runtime.get_inputs()
        for item in self._inputs:
            flat = len(item.shape) == 1 or (len(item.shape) == 2 and isinstance(item.shape[1], int))
            if item.type not in _TYPES or not flat or isinstance(item.shape[0], int):
                raise InputError(
                    f"its input '{item.name}' is {item.type} of shape {item.shape}, but only "
                    "numbers of shape [None, features] are supported; convert the model again"
                )
        self.widths = [item.shape[1] if len(item.shape) == 2 else 1 for item in self._inputs]
        outputs = [o for o in runtime.get_outputs() if "float" in o.type or "double" in o.type]
        if len(outputs) != 1:
            raise InputError("it must have exactly one output of numbers or probabilities")
        self._output = outputs[0].name
        trial = self._run(np.ones((2, sum(self.widths))))
        self._keys = list(trial[0]) if isinstance(trial, list) else []
        table = self._as_table(trial, 2)
        if table.shape[1] > 1 and not (
            np.allclose(table.sum(axis=1), 1, atol=1e-3) and table.min() >= 0
        ):
            raise InputError("its output has several columns that are not class probabilities")
        count = table.shape[1] if table.shape[1] > 1 else 0
        self.classes = tuple(map(str, self._keys)) or numbered_classes(count)
        self.named = self.classes != numbered_classes(count)
        self.width = count if count > 2 else 1

    def _run(self, values: np.ndarray) -> Any:
        blocks = np.split(values, np.cumsum(self.widths)[:-1], axis=1)
        feed = {
            item.name: (block if len(item.shape) == 2 else block[:, 0]).astype(_TYPES[item.type])
            for item, block in zip(self._inputs, blocks)
        }
        try:
            return self._runtime.run([self._output], feed)[0]
        except Exception as error:
            raise InputError(f"onnxruntime cannot run the model ({str(error)[:200]})") from None

    def _as_table(self, output: Any, rows: int) -> np.ndarray:
        if self._keys:
            output = [[row[key] for key in self._keys] for row in output]
        return np.asarray(output, dtype=float).reshape(rows, -1)

    def margins(self, values: np.ndarray) -> np.ndarray:
        whole = np.repeat(["int" in item.type for item in self._inputs], self.widths)
        usable = ~np.isnan(values[:, whole]).any(axis=1)
        margins = np.full((len(values), self.width), np.nan)
        if usable.any():
            margins[usable] = self._as_table(self._run(values[usable]), usable.sum())[
                :, -self.width :
            ]
        return margins
