"""Pollutant mixtures as a scikit-learn transformer and regressor."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...models.mixtures.model import asked_for
from ...models.mixtures.settings import MixtureSettings
from ...runtime.errors import InputError, listed
from ..fitting import fit_mixtures
from ..frames import cells_of, columns_named
from .base import Estimator, defaults_of
from .scores import measured, r_squared
from .tables import as_table, column_names, with_columns


class Mixtures(Estimator):
    """Finds mixtures of pollutants that can be predicted, and kriges them.

    The pollutants are the columns of ``y``. In a pipeline, whose ``y`` is something else, the
    option ``pollutants`` names them among the columns of ``X``. Every other column of ``X`` but
    the coordinates is a covariate, unless ``covariates`` lists them.

    After ``fit``, ``components_`` has a row of loadings for each mixture, ``model_`` is what
    :func:`save_model` takes, and ``fit_`` is what :func:`fit_mixtures` returns.

    :param xy: The two coordinate columns. A GeoDataFrame needs none. An array's are its first two.
    :param crs: Theirs, such as ``"EPSG:4326"``, or ``""`` for a local grid.
    :param options: The parameters of ``fitmixtures`` in lower case, and ``threads``.

    >>> mixtures = Mixtures(xy=("x", "y"), crs="EPSG:28992", components=1, folds=2)
    >>> mixtures.fit_transform(meuse[["x", "y", "dist"]], meuse[["lead", "zinc"]]).shape
    (155, 1)
    """

    _DEFAULTS = {**defaults_of(MixtureSettings), "pollutants": None}  # noqa: RUF012

    def fit(self, X: Any, y: Any = None) -> Mixtures:
        """Find and krige the mixtures, and cross-validate it all."""
        table, options = self._read(X)
        self._in_x = "pollutants" in options
        if self._in_x:
            names = column_names(table, options.pop("pollutants"))
        else:
            own = _pollutants_in(y)
            names = list(own)
            if shared := [name for name in names if name in list(table)]:
                raise InputError(
                    f"X and y both have a column {listed(shared)}; drop it from X, or rename one."
                )
            table = with_columns(table, own)
        self._given = names
        self._keep(fit_mixtures(table, names, **options), X)
        self.components_ = self.model_.mixtures.loadings.T
        self.pollutants_ = list(self.model_.pollutants)
        return self

    def transform(self, X: Any) -> Any:
        """Return each mixture's predicted score. That needs no measurement at ``X``."""
        columns = self._predicted(X)
        names = self.get_feature_names_out()
        scores = np.column_stack([columns[name] for name in names])
        if getattr(self, "_sklearn_output_config", {}).get("transform") != "pandas":
            return scores
        import pandas as pd

        return pd.DataFrame(scores, X.index if hasattr(X, "iloc") else None, names)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the scores at the same rows."""
        return self.fit(X, y).transform(X)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Return a column for each pollutant. With ``return_std``, also their standard errors.

        A pollutant that the fit had to leave out is NaN.
        """
        columns = self._predicted(X, pollutants=True)
        outputs = asked_for(self.model_, pollutants=True).outputs()[2 * len(self.components_) :]
        values, errors = np.full((2, len(columns["reliable"]), len(self._given)), np.nan)
        for pollutant, value, error in zip(self.pollutants_, outputs[::2], outputs[1::2]):
            position = self._given.index(pollutant)
            values[:, position] = columns[value.name]
            errors[:, position] = columns[error.name]
        return (values, errors) if return_std else values

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean R² of the pollutants at ``X``."""
        predicted = self.predict(X)
        table = as_table(X, self._columns) if self._in_x else as_table(y, self._given)
        cells = columns_named(table, self.pollutants_)
        truth = np.column_stack([measured(column, self._reading) for column in cells])
        if self.model_.scale.transform.compositional:
            totals = truth.sum(axis=1, keepdims=True)
            truth = truth / np.where(totals > 0, totals, np.nan)
        scores = [
            r_squared(column, predicted[:, self._given.index(name)], sample_weight)
            for name, column in zip(self.pollutants_, truth.T)
        ]
        return float(np.mean(scores))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of :meth:`transform`."""
        self._check_fitted()
        return np.array(self.model_.components, dtype=object)

    def set_output(self, *, transform: str | None = None) -> Mixtures:
        """With ``transform="pandas"``, have :meth:`transform` return a data frame."""
        if transform not in (None, "default", "pandas"):
            raise InputError("set_output takes transform='default' or transform='pandas'.")
        if transform:
            self._sklearn_output_config = {"transform": transform}  # A clone keeps this name.
        return self

    def _more_tags(self) -> dict[str, Any]:
        return {**super()._more_tags(), "requires_y": False, "multioutput": True}


def _pollutants_in(y: Any) -> dict[str, list[Any]]:
    if not isinstance(y, dict) and np.ndim(y) != 2:
        raise InputError(
            "Mixtures needs several pollutants; give them as the columns of y, or name columns of "
            "X with pollutants=[...]."
        )
    table = as_table(y, prefix="y")
    return {str(key): cells_of(table[key]) for key in table}
