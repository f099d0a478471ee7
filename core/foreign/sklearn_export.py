"""Convert a fitted scikit-learn estimator, in the Python where it was trained."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..learners.forest import Forest
from ..learners.linear import Linear
from ..learners.links import link_for
from ..learners.model import LearnedModel
from ..learners.tree import LEAF, Tree
from ..model_file import save_model
from ..table import Feature
from ..values.categories import label

_FORESTS = ("RandomForest", "ExtraTrees", "DecisionTree", "ExtraTree")
_TRIAL_ROWS = 500


def export_sklearn(
    estimator: Any,
    path: str | os.PathLike[str],
    *,
    feature_names: Sequence[str] | None = None,
    target: str = "target",
) -> None:
    """Save a scikit-learn forest, boosting or linear model as a Mixatlas model file.

    A linear model may follow a ``StandardScaler`` in a pipeline. ``feature_names`` is needed if
    the estimator was not fitted on a data frame. The result is checked against the estimator.
    """
    save_model(from_sklearn(estimator, feature_names, target), path)


def from_sklearn(
    estimator: Any, feature_names: Sequence[str] | None = None, target: str = "target"
) -> LearnedModel:
    names = (
        getattr(estimator, "feature_names_in_", None) if feature_names is None else feature_names
    )
    if not hasattr(estimator, "n_features_in_"):
        raise InputError("The estimator is not a fitted scikit-learn model; fit it first.")
    if names is None or len(names) != estimator.n_features_in_:
        raise InputError(
            f"Pass feature_names: {estimator.n_features_in_} names, in the order of training."
        )
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise InputError("An estimator with several targets cannot be exported.")
    classes = tuple(label(np.asarray(c).item()) or "" for c in getattr(estimator, "classes_", ()))
    categories = _categories(estimator)
    features = tuple(
        Feature(
            str(name), tuple(label(c) or "" for c in categories[j]) if j in categories else None
        )
        for j, name in enumerate(names)
    )
    model = LearnedModel(target, features, *_convert(estimator, features, len(classes)), classes)
    _verify(estimator, model, categories)
    return model


def _convert(
    estimator: Any, features: Sequence[Feature], classes: int
) -> tuple[Forest | Linear, str]:
    kind = type(estimator).__name__
    family = kind.removesuffix("Regressor").removesuffix("Classifier")
    if family in _FORESTS:
        return _forest(estimator, classes), "identity"
    if family == "GradientBoosting" and estimator.init in (None, "zero"):
        return _gradient_boosting(estimator), link_for(classes)
    if family == "HistGradientBoosting":
        link = "exp" if estimator.loss in ("poisson", "gamma") else link_for(classes)
        return _histogram_boosting(estimator), link
    if kind == "Pipeline" and [type(s).__name__ for _, s in estimator.steps[:-1]] == [
        "StandardScaler"
    ]:
        scorer, link = _convert(estimator[-1], features, classes)
        if isinstance(scorer, Linear):
            zeros, scaler = np.zeros(len(features)), estimator[0]
            scale = scaler.scale_ if scaler.with_std else zeros + 1
            centre = scaler.mean_ if scaler.with_mean else zeros
            return replace(scorer, centre=centre, weights=scorer.weights / scale[:, None]), link
    linear = type(estimator).__module__.startswith("sklearn.linear_model") and hasattr(
        estimator, "coef_"
    )
    if linear and (not classes or hasattr(estimator, "predict_proba")):
        weights = np.atleast_2d(estimator.coef_).T.astype(float)
        intercept = np.zeros(weights.shape[1]) + estimator.intercept_
        link = "exp" if family in ("Poisson", "Gamma") else link_for(classes)
        return Linear(features, np.zeros(len(features)), weights, intercept), link
    raise InputError(
        f"{kind} cannot be exported. Forests, gradient boosting and linear models can; "
        "convert any other model to ONNX."
    )


def _tree(nodes: Any, value: np.ndarray, output: int = 0) -> Tree:
    leaf = nodes.children_left == LEAF
    missing_left = np.asarray(getattr(nodes, "missing_go_to_left", np.zeros(len(leaf))), bool)
    return Tree(
        np.where(leaf, LEAF, nodes.feature),
        np.where(leaf, 0, nodes.threshold),
        nodes.children_left,
        nodes.children_right,
        missing_left,
        np.where(leaf[:, None], value, 0),
        output,
    )


def _forest(estimator: Any, classes: int) -> Forest:
    members = getattr(estimator, "estimators_", [estimator])
    trees = []
    for member in members:
        value = member.tree_.value[:, 0, :]
        if classes:
            value = (value / value.sum(axis=1, keepdims=True))[:, 1 if classes == 2 else 0 :]
        trees.append(_tree(member.tree_, value / len(members)))
    base = np.zeros(trees[0].value.shape[1])
    return Forest(trees, base, estimator.n_features_in_, single_precision=True)


def _gradient_boosting(estimator: Any) -> Forest:
    scale = 2 if estimator.loss == "exponential" else 1
    trees = [
        _tree(member.tree_, member.tree_.value[:, 0, :] * estimator.learning_rate * scale, output)
        for stage in estimator.estimators_
        for output, member in enumerate(stage)
    ]
    base = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))[0] * scale
    return Forest(trees, base, estimator.n_features_in_, single_precision=True)


def _categories(estimator: Any) -> dict[int, list[Any]]:
    """Return each categorical feature's values, in the order of the codes that the trees use."""
    if getattr(estimator, "is_categorical_", None) is None:
        return {}
    if getattr(estimator, "_preprocessor", None) is None:
        raise InputError("Exporting categorical features needs scikit-learn 1.4 or later.")
    found = estimator._preprocessor.named_transformers_["encoder"].categories_
    return {
        int(j): [value for value in values.tolist() if label(value) is not None]
        for j, values in zip(np.flatnonzero(estimator.is_categorical_), found)
    }


def _histogram_boosting(estimator: Any) -> Forest:
    # The estimator moves its categorical columns to the front before it grows its trees.
    columns = np.arange(estimator.n_features_in_)
    if estimator.is_categorical_ is not None:
        columns = np.argsort(~estimator.is_categorical_, kind="stable")
    trees = []
    for stage in estimator._predictors:
        for output, predictor in enumerate(stage):
            nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets.astype(np.int64)
            leaf = nodes["is_leaf"] > 0
            categories = {
                node: np.flatnonzero(
                    bitsets[nodes["bitset_idx"][node], :, None] >> np.arange(32) & 1
                )
                for node in np.flatnonzero((nodes["is_categorical"] > 0) & ~leaf).tolist()
            }
            tree = Tree(
                np.where(leaf, LEAF, columns[nodes["feature_idx"]]),
                np.nan_to_num(nodes["num_threshold"]),
                nodes["left"].astype(np.int64),
                nodes["right"].astype(np.int64),
                nodes["missing_go_to_left"] > 0,
                nodes["value"][:, None],
                output,
                categories,
            )
            trees.append(tree)
    return Forest(trees, np.ravel(estimator._baseline_prediction), len(columns))


def _verify(estimator: Any, model: LearnedModel, categories: dict[int, list[Any]]) -> None:
    """Compare predictions at and around the splits, since the above reads private attributes."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(_TRIAL_ROWS, len(model.features)))
    if isinstance(scorer := model.scorer, Linear):
        values = scorer.centre + values / np.maximum(np.abs(scorer.weights).max(axis=1), 1e-9) / 4
    columns = {}
    for j, feature in enumerate(model.features):
        if isinstance(scorer, Forest):
            cuts = np.concatenate([[0.0], *(t.threshold[t.feature == j] for t in scorer.trees)])
            values[:, j] = rng.choice(cuts[np.abs(cuts) < 1e38], _TRIAL_ROWS)
        columns[feature.name] = values[:, j]
        if j in categories:
            values[:, j] = rng.integers(len(categories[j]), size=_TRIAL_ROWS)
            columns[feature.name] = np.array(categories[j])[values[:, j].astype(int)]
    rows: Any
    if hasattr(estimator, "feature_names_in_"):
        import pandas

        rows = pandas.DataFrame(dict(zip(estimator.feature_names_in_, columns.values())))
    else:
        rows = np.column_stack(list(columns.values()))
    expected = estimator.predict_proba(rows) if model.classes else np.ravel(estimator.predict(rows))
    expected = expected[:, 1] if len(model.classes) == 2 else expected
    if not np.allclose(
        model.estimate(values), expected, rtol=1e-6, atol=1e-6 * np.abs(expected).mean()
    ):
        raise InputError(
            f"This {type(estimator).__name__} has settings that cannot be reproduced exactly; "
            "convert it to ONNX instead."
        )
