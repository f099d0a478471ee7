"""The three things that XGBoost's files leave open."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...data.table import Feature
from ...data.values.categories import holds_words, learn_levels
from ..learners.model import LearnedModel
from ..learners.questions import CellsOf, Question
from ..learners.tree import LEAF, Tree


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
        yield Question(
            "if it was trained on a sparse matrix, zeros count as missing, and here that matters",
            "set READ_AS to dense or sparse",
            partial(_zeros_matter, _cuts(trees), _gaps_vary(trees)),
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


def _cuts(trees: list[Tree]) -> dict[int, np.ndarray]:
    """Return each feature's thresholds as XGBoost has them."""
    features = np.concatenate([[LEAF], *(tree.feature for tree in trees)])
    below = np.concatenate([[0], *(tree.threshold for tree in trees)]).astype(np.float32)
    cuts = np.nextafter(below, np.float32(np.inf))
    return {j: np.unique(cuts[features == j]) for j in np.unique(features)[1:].tolist()}


def _gaps_vary(trees: list[Tree]) -> bool:
    """Training without gaps sends them all one way."""
    return len({side for t in trees for side in t.missing_left[t.feature != LEAF].tolist()}) > 1


def _zeros_matter(
    cuts: dict[int, np.ndarray], gaps_vary: bool, model: LearnedModel, values: np.ndarray
) -> bool:
    rows = values[(values == 0).any(axis=1)]
    if not len(rows) or any(0 in own for own in cuts.values()):
        return False  # A cut at zero shows a zero that training saw.
    # A feature that is split on, yet whose zeros go wherever its other values do, parts gaps.
    idle = any(
        (column == 0).any()
        and len(np.unique(column[~np.isnan(column)])) > 1
        and np.ptp(np.searchsorted(own, [np.nanmin(column), np.nanmax(column)], "right")) == 0
        for own, column in (
            (own, np.clip(values[:, j], -3e38, 3e38).astype(np.float32)) for j, own in cuts.items()
        )
    )
    gaps = np.where(rows == 0, np.nan, rows)
    return (gaps_vary or idle) and not np.allclose(model.estimate(rows), model.estimate(gaps))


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
