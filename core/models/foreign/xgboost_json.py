"""Read what XGBoost's ``save_model`` writes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...data.table import Feature
from ...runtime.errors import DataError, InputError
from ..learners.forest import Forest
from ..learners.model import LearnedModel
from ..learners.tree import LEAF, Tree, as_log_odds
from .layout import check_entries, not_understood
from .naming import feature_names, numbered_classes
from .ubjson import read_ubjson
from .xgboost_questions import questions

_LINKS = {
    "reg:squarederror": "identity",
    "reg:linear": "identity",
    "reg:squaredlogerror": "identity",
    "reg:pseudohubererror": "identity",
    "reg:absoluteerror": "identity",
    "reg:quantileerror": "identity",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
    "reg:logistic": "logistic",
    "binary:logistic": "logistic",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
}
# The entries of each part of a file, up to XGBoost 3.4.
_ENTRIES = {
    "file": "learner version",
    "learner": (
        "attributes feature_names feature_types gradient_booster learner_model_param objective"
    ),
    "learner_model_param": "base_score boost_from_average num_class num_feature num_target",
    "gradient_booster": "name model gbtree weight_drop",
    "model": "cats gbtree_model_param iteration_indptr tree_info trees weight_drop",
    "cats": "enc feature_segments sorted_idx",
    "gbtree_model_param": "num_parallel_tree num_trees size_leaf_vector",
    "trees": (
        "base_weights categories categories_nodes categories_segments categories_sizes "
        "default_left id leaf_child_counts left_children loss_changes parents right_children "
        "split_conditions split_indices split_type sum_hessian tree_param"
    ),
    "tree_param": "num_deleted num_feature num_nodes size_leaf_vector",
}
_SPLIT_TYPES = {0, 1}  # By a number, and by categories.


def read_binary_xgboost(content: bytes, names: Sequence[str] = ()) -> LearnedModel:
    return read_xgboost(read_ubjson(content), names)


def read_xgboost(document: dict[str, Any], names: Sequence[str] = ()) -> LearnedModel:
    learner = document["learner"]
    objective, booster = learner["objective"]["name"], learner["gradient_booster"]
    settings = learner["learner_model_param"]
    if objective not in _LINKS:
        raise InputError(f"XGBoost's objective '{objective}' is not supported; export it as ONNX")
    if booster["name"] not in ("gbtree", "dart") or int(settings.get("num_target", 1)) > 1:
        raise DataError("only XGBoost's tree boosters with one target are supported")
    link, ensemble = _LINKS[objective], booster.get("gbtree", booster)["model"]
    _check_layout(document)
    classes = (
        int(settings["num_class"]) if link == "softmax" else 2 * objective.startswith("binary")
    )
    labels = numbered_classes(classes)
    outputs = classes if link == "softmax" else 1

    weights = _dropout_weights(booster, ensemble)
    best = _trees_to_best(learner, ensemble, outputs)
    trees = [
        _tree(ensemble["trees"][i], ensemble["tree_info"][i], weights[i])
        for i in range(len(ensemble["trees"]))
    ]
    base = _base_margin(settings["base_score"], link, outputs)
    if link == "softmax" and classes == 2:
        trees, base, link = as_log_odds(trees), base[1:] - base[:1], "logistic"

    stored = feature_names(learner.get("feature_names") or (), int(settings["num_feature"]), names)
    encodings = ensemble.get("cats", {}).get("enc") or [{}] * len(stored)
    features = tuple(
        Feature(str(name), _levels(name, encodings[j])) for j, name in enumerate(stored)
    )
    forest = Forest(trees, base, len(features), single_precision=True)
    model = LearnedModel("target", features, forest, link, labels, named=False)
    asked = tuple(questions(document, model, trees, best))
    return replace(model, scorer=replace(forest, trees=trees[:best]), questions=asked)


def _check_layout(document: dict[str, Any]) -> None:
    learner = document["learner"]
    booster = learner["gradient_booster"]
    inner = booster.get("gbtree", booster)
    ensemble = inner["model"]
    parts = [
        ("file", document),
        ("learner", learner),
        ("learner_model_param", learner["learner_model_param"]),
        ("gradient_booster", booster),
        ("gradient_booster", inner),
        ("model", ensemble),
        ("cats", ensemble.get("cats", {})),
        ("gbtree_model_param", ensemble["gbtree_model_param"]),
    ]
    for tree in ensemble["trees"]:
        if int(tree["tree_param"].get("size_leaf_vector", 1)) > 1:
            raise InputError("XGBoost's multi_output_tree strategy is not supported")
        if not set(tree.get("split_type", ())) <= _SPLIT_TYPES:
            raise not_understood("XGBoost", "a new split_type")
        parts += [("trees", tree), ("tree_param", tree["tree_param"])]
    for name, part in parts:
        check_entries("XGBoost", name, part, _ENTRIES[name])
    if int(ensemble["gbtree_model_param"]["num_trees"]) != len(ensemble["trees"]):
        raise DataError("some of its trees are missing; copy or save the model again")


def _dropout_weights(booster: dict[str, Any], ensemble: dict[str, Any]) -> Sequence[float]:
    """Return each tree's weight. They are beside the trees from XGBoost 3.4, and above before."""
    count = len(ensemble["trees"])
    stored = [part["weight_drop"] for part in (booster, ensemble) if part.get("weight_drop")]
    if not stored and booster["name"] != "dart":
        return [1.0] * count
    if len(stored) != 1 or len(stored[0]) != count:
        raise not_understood("XGBoost", "dropout without one weight for each tree")
    return stored[0]


def _trees_to_best(learner: dict[str, Any], ensemble: dict[str, Any], outputs: int) -> int:
    best = learner.get("attributes", {}).get("best_iteration")
    if best is None:
        return len(ensemble["trees"])
    if starts := ensemble.get("iteration_indptr"):
        return int(starts[min(int(best) + 1, len(starts) - 1)])
    parallel = int(ensemble["gbtree_model_param"].get("num_parallel_tree", 1))
    return (int(best) + 1) * outputs * parallel


def _base_margin(text: str, link: str, outputs: int) -> np.ndarray:
    """The base score is stored as a prediction, except for several classes."""
    score = np.broadcast_to(np.float32(json.loads(text)), outputs).astype(float)
    if link == "logistic":
        return np.log(score / (1 - score))
    return np.log(score) if link == "exp" else score


def _tree(stored: dict[str, Any], output: int, weight: float) -> Tree:
    left, right, feature = (
        np.array(stored[key], dtype=np.int64)
        for key in ("left_children", "right_children", "split_indices")
    )
    conditions = np.array(stored["split_conditions"], dtype=np.float32)
    missing_left, leaf = np.array(stored["default_left"], dtype=bool), left == LEAF
    categories = {}
    for i, node in enumerate(stored.get("categories_nodes", ())):
        if not leaf[node]:
            start = stored["categories_segments"][i]
            codes = stored["categories"][start : start + stored["categories_sizes"][i]]
            categories[node] = np.array(codes, dtype=np.int64)
            # XGBoost sends the listed categories right, and we send them left.
            left[node], right[node], missing_left[node] = (
                right[node],
                left[node],
                not missing_left[node],
            )
    # XGBoost tests value < condition, which is value <= the float before it.
    thresholds = np.nextafter(np.nan_to_num(conditions), np.float32(-np.inf)).astype(float)
    values = np.where(leaf, conditions, 0).astype(float)[:, None] * float(weight)
    feature = np.where(leaf, LEAF, feature)
    cover = np.array(stored["sum_hessian"], dtype=float) if "sum_hessian" in stored else None
    return Tree(
        feature, thresholds, left, right, missing_left, values, int(output), categories, cover
    )


def _levels(name: str, encoding: dict[str, Any]) -> tuple[str, ...] | None:
    """XGBoost 3.1 and later store category names. Without them, the field must hold the codes."""
    values = encoding.get("values")
    if not values:
        return None
    if "offsets" not in encoding:
        return tuple(map(str, values))
    if not all(0 <= byte < 128 for byte in values):
        raise InputError(
            f"XGBoost cuts short the categories of '{name}', because some are not plain ASCII; "
            "rename them and train again"
        )
    text, offsets = bytes(values).decode(), encoding["offsets"]
    return tuple(text[start:stop] for start, stop in zip(offsets, offsets[1:]))
