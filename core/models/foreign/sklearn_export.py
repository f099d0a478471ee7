"""Convert a fitted scikit-learn estimator, in the Python where it was trained."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...data.table import Feature
from ...data.values.categories import label
from ...runtime.errors import InputError
from ..glm import link_for
from ..learners.forest import Forest
from ..learners.linear import Linear
from ..learners.model import LearnedModel
from ..learners.prepared import Derived, Prepared, plain_features
from ..learners.tree import LEAF, Tree
from .sklearn_pipeline import as_column, as_input, derive_columns, find_categories

_FORESTS = ("RandomForest", "ExtraTrees", "DecisionTree", "ExtraTree")
_TRIAL_ROWS = 500


def from_sklearn(
    estimator: Any, feature_names: Sequence[str] | None = None, target: str = "target"
) -> LearnedModel:
    estimator = getattr(estimator, "best_estimator_", estimator)
    names = (
        getattr(estimator, "feature_names_in_", None) if feature_names is None else feature_names
    )
    if not hasattr(estimator, "n_features_in_"):
        raise InputError("The estimator is not a fitted scikit-learn model; fit it first.")
    if names is None or len(names) != estimator.n_features_in_:
        raise InputError(
            f"Pass feature_names: {estimator.n_features_in_} names, in the order of training."
        )
    last = _last_step(estimator)
    if getattr(last, "n_outputs_", 1) > 1:
        raise InputError("An estimator with several targets cannot be exported.")
    classes = tuple(label(np.asarray(c).item()) or "" for c in getattr(last, "classes_", ()))
    inner, link = _convert(last, plain_features(last.n_features_in_), len(classes))
    piped = len(getattr(estimator, "steps", ())) > 1
    own_names = list(getattr(estimator, "feature_names_in_", ()))
    found = (
        find_categories(estimator[:-1], range(len(names)), own_names)
        if piped
        else _categories(last)
    )
    categories = {j: [v for v in values if label(v) is not None] for j, values in found.items()}
    features = tuple(
        Feature(
            str(name), tuple(label(c) or "" for c in categories[j]) if j in categories else None
        )
        for j, name in enumerate(names)
    )
    scorer = (
        _behind(derive_columns(estimator, categories), inner, _categories(last)) if piped else inner
    )
    model = LearnedModel(target, features, scorer, link, classes)
    _verify(estimator, model, categories)
    return _without_unused(model, scorer) if isinstance(scorer, Prepared) else model


def _last_step(estimator: Any) -> Any:
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    last = getattr(last, "best_estimator_", last)
    if not hasattr(last, "n_features_in_"):
        raise InputError(f"{type(last).__name__} is not a fitted model, so it cannot be exported.")
    return last


def _behind(columns: list[Derived], inner: Forest | Linear, own: dict[int, list[Any]]) -> Prepared:
    """``own`` has the categories that the last step learnt for itself, by column."""
    for k, values in own.items():
        if (table := columns[k].table) is None:
            raise InputError(
                "Put the model's categorical features through an OrdinalEncoder first."
            )
        codes = {value: float(code) for code, value in enumerate(values)}
        missing, unseen = (codes.get(v, np.nan) for v in (columns[k].missing, columns[k].unseen))
        table = np.array([codes.get(value, len(codes)) for value in table])
        columns[k] = replace(columns[k], table=table, missing=missing, unseen=unseen)
    if isinstance(inner, Forest) and not inner.single_precision:
        # A value that lies on a threshold must stay left of it, however its scaling is rounded.
        slack = np.array(
            [(c.slope not in (0, 1) or c.offset != 0) * (1 + abs(c.offset)) for c in columns]
        )
        trees = [replace(t, threshold=t.threshold + 1e-13 * slack[t.feature]) for t in inner.trees]
        inner = replace(inner, trees=trees)
    return Prepared(columns, inner)


def _without_unused(model: LearnedModel, scorer: Prepared) -> LearnedModel:
    """Do not ask a layer for the columns that the pipeline drops."""
    used = sorted({column.feature for column in scorer.columns})
    columns = [replace(column, feature=used.index(column.feature)) for column in scorer.columns]
    features = tuple(model.features[j] for j in used)
    return replace(model, features=features, scorer=replace(scorer, columns=columns))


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
        cover=np.array(nodes.weighted_n_node_samples),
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
                nodes["count"].astype(float),
            )
            trees.append(tree)
    return Forest(trees, np.ravel(estimator._baseline_prediction), len(columns))


def _trial_values(scorer: Any, features: int, rng: np.random.Generator) -> np.ndarray:
    """Return rows at and around the splits of trees, or that move a linear model moderately."""
    values = rng.normal(size=(_TRIAL_ROWS, features))
    if isinstance(scorer, Linear):
        return scorer.centre + values / np.maximum(np.abs(scorer.weights).max(axis=1), 1e-9) / 4
    if isinstance(scorer, Forest):
        for j in range(features):
            cuts = np.concatenate([[0.0], *(t.threshold[t.feature == j] for t in scorer.trees)])
            values[:, j] = rng.choice(cuts[np.abs(cuts) < 1e38], _TRIAL_ROWS)
        return values
    inner = _trial_values(scorer.scorer, len(scorer.columns), rng)
    inner += rng.normal(size=inner.shape) * 10.0 ** rng.choice([-3, 0], inner.shape)
    for column, made in zip(scorer.columns, inner.T):
        if column.slope:
            values[:, column.feature] = (made - column.offset) / column.slope
    return values


def _verify(estimator: Any, model: LearnedModel, categories: dict[int, list[Any]]) -> None:
    """Compare predictions, since the above reads private attributes and assumes straight lines."""
    rng = np.random.default_rng(0)
    values = _trial_values(model.scorer, len(model.features), rng)
    derived = getattr(model.scorer, "columns", ())
    filled = {c.feature for c in derived} - {c.feature for c in derived if np.isnan(c.missing)}
    columns = []
    for j in range(len(model.features)):
        if j in categories:
            values[:, j] = rng.integers(len(categories[j]), size=_TRIAL_ROWS)
        values[rng.random(_TRIAL_ROWS) < 0.1 * (j in filled), j] = np.nan
        cells = values[:, j].tolist()
        if j in categories:
            cells = [categories[j][int(code)] if code == code else code for code in cells]
        columns.append(as_column(cells))
    rows = as_input(estimator, columns)
    expected = estimator.predict_proba(rows) if model.classes else np.ravel(estimator.predict(rows))
    expected = expected[:, 1] if len(model.classes) == 2 else expected
    if not np.allclose(
        model.estimate(values), expected, rtol=1e-6, atol=1e-6 * np.abs(expected).mean()
    ):
        raise InputError(
            f"This {type(estimator).__name__} has settings that cannot be reproduced exactly; "
            "convert it to ONNX instead."
        )
