"""The three things that XGBoost's files leave open."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..learners.model import LearnedModel
from ..learners.questions import CellsOf, Question
from ..learners.tree import LEAF, Tree
from ..table import Feature
from ..values.categories import holds_words, learn_levels

_PRESENCE_CUT = np.float32(2.00001)  # Where XGBoost parts the ones of a column from its gaps.


def questions(
    document: dict[str, Any], model: LearnedModel, trees: list[Tree], best: int
) -> Iterator[Question]:
    """``trees`` are all of the file's, and ``best`` how many reach the best iteration."""
    learner = document["learner"]
    types = learner.get("feature_types") or ()
    if best < len(trees):
        # Only the scikit-learn wrapper stops at the best iteration, and it signs its files.
        by_wrapper = "scikit_learn" in learner["attributes"]
        yield Question(
            f"it has {len(trees):,} trees and calls the first {best:,} the best, and "
            "Booster.predict uses all where XGBRegressor and XGBClassifier use those",
            "set READ_AS to all or best",
            lambda *_: not by_wrapper,
            {
                "best": lambda m, _: _with(m, trees=trees[:best]),
                "all": lambda m, _: _with(m, trees=trees),
            },
        )
    if not types:
        saw_gaps = _saw_gaps(trees)
        yield Question(
            "if it was trained on a sparse matrix, zeros count as missing, and here that matters",
            "set READ_AS to dense or sparse",
            lambda m, values: saw_gaps and _zeros_matter(m, values),
            {"dense": lambda m, _: m, "sparse": _sparse},
        )
    coded = [j for j, kind in enumerate(types) if kind == "c" and model.features[j].levels is None]
    if coded and learner.get("feature_names") and document.get("version", [0]) < [3, 1]:
        highest = {j: _highest_code(trees, j) for j in coded}
        yield Question(
            "before XGBoost 3.1 a pandas category is saved by its position, so that 11, 21 and 41 "
            "are 0, 1 and 2, and the fields hold codes that its trees do not",
            "train with XGBoost 3.1, or put the positions in the fields and set READ_AS to codes",
            lambda _, values: any((values[:, j] > top).any() for j, top in highest.items()),
            {"codes": lambda m, _: m, "positions": lambda m, cells: _by_position(m, coded, cells)},
        )


def _with(model: Any, **changes: Any) -> LearnedModel:
    return replace(model, scorer=replace(model.scorer, **changes))


def _sparse(model: LearnedModel, _: object = None) -> LearnedModel:
    return _with(model, zero_is_missing=range(len(model.features)))


def _saw_gaps(trees: list[Tree]) -> bool:
    """Training without gaps sends them all one way, and a cut at zero shows a zero that it saw."""
    sides = np.concatenate([tree.missing_left[tree.feature != LEAF] for tree in trees] + [[]])
    below = np.concatenate([tree.threshold[tree.feature != LEAF] for tree in trees] + [[]])
    cuts = np.nextafter(below.astype(np.float32), np.float32(np.inf))
    return bool((len(set(sides.tolist())) > 1 or _PRESENCE_CUT in cuts) and 0 not in cuts)


def _zeros_matter(model: LearnedModel, values: np.ndarray) -> bool:
    rows = values[(values == 0).any(axis=1)]
    gaps = np.where(rows == 0, np.nan, rows)
    return bool(len(rows)) and not np.allclose(model.estimate(rows), model.estimate(gaps))


def _highest_code(trees: list[Tree], feature: int) -> float:
    lists = (c for tree in trees for n, c in tree.categories.items() if tree.feature[n] == feature)
    return max((codes.max(initial=0) for codes in lists), default=np.inf)


def _by_position(model: LearnedModel, coded: list[int], cells_of: CellsOf) -> LearnedModel:
    features = list(model.features)
    for j in coded:
        cells = cells_of(features[j].name)
        levels = learn_levels(cells)
        features[j] = Feature(
            features[j].name, tuple(sorted(levels)) if holds_words(cells) else levels
        )
    return replace(model, features=tuple(features))
