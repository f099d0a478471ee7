"""Save a model from scikit-learn for use in QGIS."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.values.rules import ValueRules
from ..models.foreign.sklearn_export import from_sklearn
from ..models.model_file import save_model
from .frames import trained_on


def export_sklearn(
    estimator: Any,
    path: str | os.PathLike[str],
    *,
    feature_names: Sequence[str] | None = None,
    target: str = "target",
    training: Any = None,
    xy: Sequence[str] | None = None,
) -> None:
    """Save a scikit-learn model as a model file, once the copy is seen to predict the same.

    :param estimator: A forest, boosting or linear model; also in a pipeline or a search.
    :param path: The file to write.
    :param feature_names: Needed if the estimator was not fitted on a data frame.
    :param target: The name of what it predicts.
    :param training: The data frame or array that it was fitted on. The file then has a summary of
        it, and knows where the model applies.
    :param xy: Two columns of coordinates in that, so that clustered rows are found to be.

    >>> from sklearn.linear_model import Ridge
    >>> export_sklearn(Ridge().fit(meuse[["dist"]], meuse["zinc"]), "line.json", target="zinc")
    """
    model: Any = from_sklearn(estimator, feature_names, target)
    if training is not None and not hasattr(training, "keys"):
        names = estimator.feature_names_in_ if feature_names is None else feature_names
        training = dict(zip(names, np.asarray(training).T))
    model = trained_on(model, training, xy, ValueRules())
    save_model(model, path)
