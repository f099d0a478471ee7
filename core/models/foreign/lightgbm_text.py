"""Read the text that LightGBM's ``save_model`` writes, which already ends at the best iteration."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from ...data.table import Feature
from ...data.values.categories import label
from ...runtime.errors import DataError, InputError
from ..learners.forest import TINY, Forest
from ..learners.model import LearnedModel
from ..learners.questions import Question
from ..learners.tree import LEAF, Tree, as_log_odds
from .layout import check_entries, not_understood
from .naming import feature_names, numbered_classes
from .settling import FEW_UNSEEN, unseen_share

_LINKS = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], "identity"
    ),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "exp"),
    "binary": "logistic",
    "cross_entropy": "logistic",
    "multiclass": "softmax",
}
# The bits of a node's decision_type.
_CATEGORICAL, _DEFAULT_LEFT = 1, 2
_NOTHING_MISSING, _ZERO_MISSING = 0, 1
_MOST_READINGS = 20
# What LightGBM 2 to 4 write.
_VERSIONS = ("v2", "v3", "v4")
_HEADER_ENTRIES = (
    "tree version num_class num_tree_per_iteration label_index max_feature_idx objective "
    "average_output feature_names monotone_constraints feature_infos tree_sizes"
)
_TREE_ENTRIES = (
    "num_leaves num_cat split_feature split_gain threshold decision_type left_child right_child "
    "leaf_value leaf_weight leaf_count internal_value internal_weight internal_count "
    "cat_boundaries cat_threshold is_linear shrinkage"
)
_OBJECTIVE_OPTIONS = "sigmoid num_class"
_HIGHEST_DECISION_TYPE = 11


def read_lightgbm(text: str, names: Sequence[str] = ()) -> LearnedModel:
    body, end, trailer = text.replace("\r\n", "\n").partition("\nend of trees")
    if not end:
        raise DataError("it stops before the end of its trees; copy or save the model again")
    header, *blocks = (_entries(block) for block in body.split("\nTree="))
    objective, *options = header.get("objective", "custom").split()
    if objective not in _LINKS or "sqrt" in options:
        raise InputError(
            f"LightGBM's objective '{header.get('objective', 'custom')}' is not supported"
        )
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(blocks):
        raise DataError("some of its trees are missing; copy or save the model again")
    _check_layout(header, options, blocks)
    link, outputs = _LINKS[objective], int(header["num_tree_per_iteration"])
    classes = numbered_classes(outputs if link == "softmax" else 2 * (objective == "binary"))
    scale = next((float(o.partition(":")[2]) for o in options if o.startswith("sigmoid:")), 1.0)
    if "average_output" in header:
        scale *= outputs / len(blocks)
    trees = [_tree(block, i % outputs, scale) for i, block in enumerate(blocks)]
    if link == "softmax" and outputs == 2:
        trees, link, outputs = as_log_odds(trees), "logistic", 1

    stored = header["feature_names"].split(" ")
    unnamed = stored == [f"Column_{j}" for j in range(len(stored))]
    named = feature_names(() if unnamed else stored, len(stored), names)
    readings = [
        tuple(Feature(name, levels.get(j)) for j, name in enumerate(named))
        for levels in _levels(header, trailer)
    ]
    features = readings[0]
    forest = Forest(
        trees,
        np.zeros(len(classes) if outputs > 1 else 1),
        len(features),
        False,
        _zero_is_missing(blocks),
    )
    usual = _categorical(header, trailer) == {j for j, f in enumerate(features) if f.levels}
    asked = (_which_columns(readings, usual=usual),) if len(readings) > 1 else ()
    return LearnedModel("target", features, forest, link, classes, named=False, questions=asked)


def _check_layout(header: dict[str, str], options: list[str], blocks: list[dict[str, str]]) -> None:
    if header["version"] not in _VERSIONS:
        raise not_understood("LightGBM", f"the format '{header['version'][:20]}'")
    check_entries("LightGBM", "header", filter(None, header), _HEADER_ENTRIES)
    names = (option.partition(":")[0] for option in options)
    check_entries("LightGBM", "objective", names, _OBJECTIVE_OPTIONS)
    for block in blocks:
        if block.get("is_linear", "0") != "0":
            raise InputError("LightGBM's linear trees are not supported")
        _number, *entries = filter(None, block)
        check_entries("LightGBM", "trees", entries, _TREE_ENTRIES)
        if (_integers(block, "decision_type") > _HIGHEST_DECISION_TYPE).any():
            raise not_understood("LightGBM", "a new decision_type")


def _which_columns(readings: list[tuple[Feature, ...]], *, usual: bool) -> Question:
    """In the ``usual`` file, the first reading gives every categorical feature its own list."""

    def answer(features: tuple[Feature, ...], model: LearnedModel, _: object) -> LearnedModel:
        return replace(model, features=features)

    return Question(
        "it lists pandas categories without their columns, and several columns would fit them",
        "train with every category column unordered and categorical, or with integer codes",
        lambda model, values: not usual or unseen_share(model, values) > FEW_UNSEEN,
        {str(k): partial(answer, features) for k, features in enumerate(readings)},
        cells_settle=True,
    )


def _entries(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _integers(block: dict[str, str], key: str) -> np.ndarray:
    return np.array([int(word) for word in block.get(key, "").split()], dtype=np.int64)


def _tree(block: dict[str, str], output: int, scale: float) -> Tree:
    """LightGBM numbers splits and leaves apart, with ~i for leaf i. We put the leaves last."""
    leaves = np.array([float(word) for word in block["leaf_value"].split()]) * scale
    threshold = np.array([float(word) for word in block.get("threshold", "").split()])
    threshold[threshold == -TINY] = np.nextafter(-TINY, -1)
    decision, splits = _integers(block, "decision_type"), len(threshold)
    categorical = decision & _CATEGORICAL > 0
    # Where training saw nothing missing, LightGBM reads a missing value as zero.
    missing_left = np.where(
        decision >> 2 == _NOTHING_MISSING, threshold >= 0, decision & _DEFAULT_LEFT > 0
    )
    bounds, words = _integers(block, "cat_boundaries"), _integers(block, "cat_threshold")
    categories = {}
    for node in np.flatnonzero(categorical).tolist():
        index = int(threshold[node])
        bits = words[bounds[index] : bounds[index + 1], None] >> np.arange(32) & 1
        categories[node] = np.flatnonzero(bits)

    def with_leaves(array: np.ndarray, filler: object) -> np.ndarray:
        return np.concatenate([array, np.full(len(leaves), filler, dtype=array.dtype)])

    left, right = (_integers(block, key) for key in ("left_child", "right_child"))
    cover = np.append(_integers(block, "internal_count"), _integers(block, "leaf_count"))
    return Tree(
        with_leaves(_integers(block, "split_feature"), LEAF),
        with_leaves(threshold, 0),
        with_leaves(np.where(left < 0, splits + ~left, left), LEAF),
        with_leaves(np.where(right < 0, splits + ~right, right), LEAF),
        with_leaves(missing_left & ~categorical, False),
        np.concatenate([np.zeros(splits), leaves])[:, None],
        output,
        categories,
        1.0 * cover if len(cover) == splits + len(leaves) else np.ones(1) if not splits else None,
    )


def _zero_is_missing(blocks: list[dict[str, str]]) -> list[int]:
    seen: dict[int, bool] = {}
    for block in blocks:
        for feature, decision in zip(
            *(_integers(block, k).tolist() for k in ("split_feature", "decision_type"))
        ):
            zero = decision >> 2 == _ZERO_MISSING and not decision & _CATEGORICAL
            if seen.setdefault(feature, zero) != zero:
                raise DataError("its trees disagree on zero_as_missing, which is not supported")
    return [feature for feature, zero in seen.items() if zero]


def _categorical(header: dict[str, str], trailer: str) -> set[int]:
    if declared := re.search(r"^\[categorical_feature: ([\d,]+)\]$", trailer, re.MULTILINE):
        return set(map(int, declared[1].split(",")))
    infos = header["feature_infos"].split()
    return {j for j, info in enumerate(infos) if info != "none" and not info.startswith("[")}


def _levels(header: dict[str, str], trailer: str) -> list[dict[int, tuple[str, ...]]]:
    """Return the ways to pair the lists of pandas categories with features, the likeliest first.

    The lists are in the order of the columns, without names. An ordered or undeclared category is
    trained on as a number, and a declared column of whole numbers has no list.
    """
    line = re.search(r"^pandas_categorical:(.+)$", trailer, re.MULTILINE)
    lists = [
        tuple(label(item) or "" for item in items) for items in (line and json.loads(line[1])) or ()
    ]
    infos = header["feature_infos"].split()
    categorical = _categorical(header, trailer)

    def fits(j: int, levels: tuple[str, ...]) -> bool:
        ends = [float(code) for code in infos[j].strip("[]").split(":") if code != "none"]
        lowest = -1 if j in categorical else 0
        return all(lowest <= code < len(levels) and code.is_integer() for code in ends)

    def pairings(start: int, k: int) -> Iterator[tuple[int, ...]]:
        if k == len(lists):
            yield ()
            return
        free = (j for j in range(start, len(infos) - len(lists) + k + 1) if fits(j, lists[k]))
        for j in sorted(free, key=lambda j: (j not in categorical, infos[j] == "none")):
            yield from ((j, *rest) for rest in pairings(j + 1, k + 1))

    found = sorted(islice(pairings(0, 0), _MOST_READINGS), key=lambda p: -len(categorical & set(p)))
    if not found:
        raise DataError(
            "it does not show which features its pandas categories belong to; train with every "
            "category column unordered and categorical, or with integer codes"
        )
    return [dict(zip(pairing, lists)) for pairing in found]
