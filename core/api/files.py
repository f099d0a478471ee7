"""Save, open and export model files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ..models.foreign.sklearn_export import from_sklearn
from ..models.model_file import save_model


def export_sklearn(
    estimator: Any,
    path: str | os.PathLike[str],
    *,
    feature_names: Sequence[str] | None = None,
    target: str = "target",
) -> None:
    """Save a scikit-learn forest, boosting or linear model as a Mixatlas model file.

    It may follow imputers, scalers and encoders in a pipeline, and be the best of a search.
    ``feature_names`` is needed if the estimator was not fitted on a data frame. The result is
    checked against the estimator.
    """
    save_model(from_sklearn(estimator, feature_names, target), path)
