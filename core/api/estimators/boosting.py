"""Boosted trees as a scikit-learn regressor or classifier."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...data.values.categories import encode
from ...runtime.errors import InputError
from ..training import fit_learner
from .base import Estimator
from .scores import accuracy, measured, r_squared
from .tables import is_category, one_column, target_name, with_columns


class Boosting(Estimator):
    """Learns numbers or classes with boosted trees, and tests that by folds.

    A ``y`` of words or of two values holds classes. Say ``kind="classes"`` for any other, and to
    let scikit-learn know before the fit. Locations only keep neighbours in the same fold: every
    other column of ``X`` is learnt from, unless ``covariates`` lists them.

    After ``fit``, ``model_`` is what :func:`save_model` takes, and ``fit_.score`` is the score of
    the folds.

    :param xy: Any two coordinate columns. A GeoDataFrame needs none.
    :param crs: Theirs, such as ``"EPSG:4326"``.
    :param options: ``kind``, ``threads``, and the parameters of ``trainmodel`` in lower case.

    >>> boosting = Boosting(folds=2).fit(meuse[["dist", "elev"]], meuse["lime"])
    >>> boosting.predict_proba(meuse[["dist", "elev"]]).shape
    (155, 2)
    """

    _DEFAULTS = {  # noqa: RUF012
        "kind": "auto",
        "learner": "boosting",
        "folds": 5,
        "validation": "auto",
        "holdout": 0.0,
        "prevalence": None,
        "seed": 0,
    }

    kind: str
    classes_: np.ndarray

    @property
    def _estimator_type(self) -> str:
        classes = self.model_.classes if self.__sklearn_is_fitted__() else self.kind == "classes"
        return "classifier" if classes else "regressor"

    def fit(self, X: Any, y: Any) -> Boosting:
        """Learn ``y`` from the rows of ``X``."""
        table, options = self._read(X, needs_locations=False)
        if self.kind == "auto" and is_category(y):
            options["kind"] = "classes"
        cells = one_column(y)
        name = target_name(y, table, options.get("xy"))
        table = with_columns(table, {name: cells})
        features = options.pop("covariates")
        fit = fit_learner(
            table, name, features, options.pop("xy"), options.pop("crs", None), options
        )

        vars(self).pop("classes_", None)
        if fit.model.classes:
            # The model names its classes in words, and puts the positive one last.
            codes = encode(cells, fit.model.classes).tolist()
            labels = np.array([cells[codes.index(k)] for k in range(len(fit.model.classes))])
            self._positions = np.argsort(labels)
            self.classes_ = labels[self._positions]
        return self._keep(fit, X)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return numbers or classes. With ``return_std``, also the standard errors of numbers."""
        columns = self._predicted(X)
        if not self.model_.classes:
            return (columns["pred"], columns["pred_se"]) if return_std else columns["pred"]
        if return_std:
            raise InputError("Classes have no standard error; use predict_proba.")
        codes = self._codes(columns)
        in_model_order = self.classes_[np.argsort(self._positions)]
        labels = in_model_order[np.nan_to_num(codes).astype(int)]
        if np.isnan(codes).any():
            labels = labels.astype(object)
            labels[np.isnan(codes)] = None
        return labels

    @property
    def predict_proba(self) -> Callable[[Any], np.ndarray]:
        """Return the probability of each of ``classes_`` at the rows of ``X``."""
        undecided = self.kind == "auto" and not self.__sklearn_is_fitted__()
        if self._estimator_type != "classifier" and not undecided:
            raise AttributeError("predict_proba is for classes; fit with kind='classes'.")

        def predict_proba(X: Any) -> np.ndarray:
            columns = self._predicted(X)
            chances = [columns[o.name] for o in self.model_.outputs() if o.role == "value"]
            if len(chances) == 1:
                chances = [1 - chances[0], chances[0]]
            return np.column_stack(chances)[:, self._positions]

        return predict_proba

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² for numbers, and for classes the share that is right."""
        columns = self._predicted(X)
        cells = one_column(y)
        if self.model_.classes:
            return accuracy(encode(cells, self.model_.classes), self._codes(columns), sample_weight)
        return r_squared(measured(cells, self._reading), columns["pred"], sample_weight)

    def _codes(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        """Return the position of each predicted class among the model's, or NaN."""
        return encode(columns.get("pred_class", columns["pred"]).tolist(), self.model_.classes)
