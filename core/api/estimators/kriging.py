"""Kriging as a scikit-learn regressor."""

from __future__ import annotations

from typing import Any

from ...data.values.categories import holds_words
from ...models.kriging.settings import KrigingSettings
from ...runtime.errors import InputError
from ..fitting import fit_kriging
from ..frames import take_rules
from .base import Estimator, defaults_of
from .scores import measured, r_squared
from .tables import one_column, target_name, with_columns


class Kriging(Estimator):
    """Interpolates one variable between its samples, with a standard error.

    Every column of ``X`` but the coordinates is a covariate, unless ``covariates`` lists them.
    After ``fit``, ``model_`` is what :func:`save_model` takes, and ``fit_`` is what
    :func:`fit_kriging` returns.

    :param xy: The two coordinate columns. A GeoDataFrame needs none. An array's are its first two.
    :param crs: Theirs, such as ``"EPSG:4326"``, or ``""`` for a local grid.
    :param options: The parameters of ``kriging`` in lower case, and ``threads``.

    >>> X = meuse[["x", "y", "dist"]]
    >>> kriging = Kriging(xy=("x", "y"), crs="EPSG:28992", folds=2).fit(X[::2], meuse["zinc"][::2])
    >>> kriging.score(X[1::2], meuse["zinc"][1::2]) > 0.5
    True
    """

    _DEFAULTS = defaults_of(KrigingSettings, less=["known_at_targets"])

    def fit(self, X: Any, y: Any) -> Kriging:
        """Fit to the values ``y`` at the rows of ``X``, and cross-validate that."""
        table, options = self._read(X)
        cells = one_column(y)
        if options.get("kind") == "classes" or holds_words(cells, take_rules(dict(options))):
            raise InputError(
                "y holds classes, and Kriging predicts numbers; give 0 and 1 for a probability, "
                "or use fit_kriging or Boosting."
            )
        name = target_name(y, table, options.get("xy"))
        return self._keep(fit_kriging(with_columns(table, {name: cells}), name, **options), X)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return the predictions. With ``return_std``, also their standard errors."""
        columns = self._predicted(X)
        return (columns["pred"], columns["pred_se"]) if return_std else columns["pred"]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² of the predictions at ``X``."""
        predicted = self.predict(X)
        return r_squared(measured(one_column(y), self._reading), predicted, sample_weight)
