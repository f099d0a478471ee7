"""One decision tree, as parallel arrays over its nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...runtime.errors import DataError
from ...runtime.record import Record

LEAF = -1
ABOVE_ALL = 1e99
"""Stands for an infinite threshold, which JSON cannot hold."""

_MOST_CODE = 2**31


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root, and a leaf has ``feature`` LEAF.

    A row goes left if its value is at most ``threshold`` or, at a node in ``categories``, among
    the listed codes. A missing value goes left where ``missing_left``. ``value`` has shape
    (nodes, k), and is added to the k outputs from ``output`` on. ``cover`` is the weight of the
    training rows in each node, if that is known.
    """

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    output: int = 0
    categories: Mapping[int, np.ndarray] = field(default_factory=dict)
    cover: np.ndarray | None = None

    def check(self, features: int, outputs: int) -> None:
        """Refuse anything that is not a finite tree over these features."""
        nodes = len(self.feature)
        arrays = (self.feature, self.threshold, self.left, self.right, self.missing_left)
        if not nodes or any(a.shape != (nodes,) for a in arrays) or len(self.value) != nodes:
            raise DataError("a tree's lists of nodes differ in length")
        if self.cover is not None and not (
            self.cover.shape == (nodes,) and np.isfinite(self.cover).all()
        ):
            raise DataError("a tree's covers are not a number for each node")
        splits = self.feature != LEAF
        children = np.concatenate([self.left[splits], self.right[splits]])
        # With no way back to the root and one way into each other node, no walk can loop.
        if ((children < 1) | (children >= nodes)).any() or len(set(children.tolist())) < len(
            children
        ):
            raise DataError("a tree has a cycle, or points to a node that is not there")
        if ((self.feature < LEAF) | (self.feature >= features)).any():
            raise DataError("a tree splits on a feature that the model does not have")
        if not 0 <= self.output <= outputs - self.value.shape[1] or not self.value.shape[1]:
            raise DataError("a tree adds to an output that the model does not have")
        if not (np.abs(self.value) <= ABOVE_ALL).all() or np.isnan(self.threshold).any():
            raise DataError("a tree holds a number that is not finite")
        for node, codes in self.categories.items():
            if (
                not (0 <= node < nodes and splits[node])
                or ((codes < 0) | (codes >= _MOST_CODE)).any()
            ):
                raise DataError("a tree has a wrong list of categories")

    def to_record(self) -> dict[str, Any]:
        return {
            "feature": self.feature,
            "threshold": np.clip(self.threshold, -ABOVE_ALL, ABOVE_ALL),
            "left": self.left,
            "right": self.right,
            "missing_left": self.missing_left.astype(int),
            "value": self.value,
            "output": self.output,
            "categories": [{"node": n, "codes": codes} for n, codes in self.categories.items()],
            "cover": self.cover,
        }

    @classmethod
    def from_record(cls, record: Record) -> Tree:
        feature = record.indices("feature", None, LEAF, _MOST_CODE)
        nodes = len(feature)
        return cls(
            feature,
            record.array("threshold", nodes),
            record.indices("left", nodes, LEAF, nodes),
            record.indices("right", nodes, LEAF, nodes),
            record.indices("missing_left", nodes, 0, 2).astype(bool),
            record.array("value", nodes, None),
            record.integer("output"),
            {
                entry.integer("node"): entry.indices("codes", None, 0, _MOST_CODE)
                for entry in record.records("categories")
            },
            record.array("cover", nodes) if record.has("cover") else None,
        )


def as_log_odds(trees: Sequence[Tree]) -> list[Tree]:
    """Turn the trees of a softmax over two classes into those of the second class's log-odds."""
    return [replace(t, value=t.value if t.output else -t.value, output=0) for t in trees]
