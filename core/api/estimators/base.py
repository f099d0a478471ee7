"""What scikit-learn expects of every estimator: parameters, tags and fitted attributes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar, TypeVar

import numpy as np

from ...data.values.rules import OPTIONS
from ...runtime.errors import InputError
from ..fitting import predicted_columns
from ..frames import row_count
from ..geo import attribute_keys
from ..results import Columns
from .tables import as_table, column_names, coordinate_names, is_category

Self = TypeVar("Self", bound="Estimator")

_NOT_COVARIATES = (
    "time_field",
    "group_field",
    "fold_field",
    "by_field",
    "instrument_field",
    "error_field",
    "limit_field",
    "pool_fields",
    "secondary",
    "pollutants",
)
"""Options that give columns of X another part to play."""


class NotFittedError(InputError, AttributeError):
    """An estimator was used before ``fit``."""


def defaults_of(settings: Any, *, less: Sequence[str] = ()) -> dict[str, Any]:
    """Return the defaults of a dataclass of settings, by name."""
    return {field.name: field.default for field in fields(settings) if field.name not in less}


class Estimator:
    """Keeps its parameters as they were given. ``fit`` checks them."""

    _DEFAULTS: ClassVar[Mapping[str, Any]] = {}
    _estimator_type: Any = "regressor"

    xy: Any
    crs: Any
    model_: Any

    def __init__(self, xy: Any = None, crs: Any = None, **options: Any) -> None:
        self.set_params(**{"xy": xy, "crs": crs, **self._DEFAULTS, **options})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name. None of them is an estimator, so ``deep`` adds nothing."""
        return {name: getattr(self, _attribute(name)) for name in self._parameter_names}

    def set_params(self: Self, **parameters: Any) -> Self:
        """Change some parameters, for the next ``fit``."""
        for name, value in parameters.items():
            setattr(self, _attribute(name), value)
        known = getattr(self, "_parameter_names", ())
        self._parameter_names: tuple[str, ...] = tuple(dict.fromkeys([*known, *parameters]))
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(value, 'srs', value)!r}"
            for name, value in self.get_params().items()
            if repr(value) != repr(self._DEFAULTS.get(name))
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _more_tags(self) -> dict[str, Any]:
        """The tags that scikit-learn asks for up to 1.5."""
        return {"allow_nan": True, "requires_y": True}

    def __sklearn_tags__(self) -> Any:
        """The tags that it asks for from 1.6. Only scikit-learn calls this, so it is installed."""
        from sklearn import utils

        kind = self._estimator_type
        return utils.Tags(
            estimator_type=kind,
            target_tags=utils.TargetTags(required=self._more_tags()["requires_y"]),
            input_tags=utils.InputTags(allow_nan=True, categorical=True, string=True),
            regressor_tags=utils.RegressorTags() if kind == "regressor" else None,
            classifier_tags=utils.ClassifierTags() if kind == "classifier" else None,
            transformer_tags=utils.TransformerTags() if hasattr(self, "transform") else None,
        )

    def _read(self, X: Any, *, needs_locations: bool = True) -> tuple[Any, dict[str, Any]]:
        """Return the table to fit to, and the options, with every column given its part."""
        vars(self).pop("model_", None)
        table = as_table(X)
        self._columns = [str(key) for key in table]
        options = {name: value for name, value in self.get_params().items() if value is not None}
        xy = self.xy
        if xy is None and needs_locations and not hasattr(X, "keys"):
            xy = (0, 1)
        self._xy = options["xy"] = coordinate_names(table, xy)
        self._reading = {name: options[name] for name in OPTIONS if name in options}

        if "covariates" in options:
            covariates = column_names(table, options["covariates"])
        else:
            taken = set(self._xy or ())
            for option in _NOT_COVARIATES:
                taken.update(column_names(table, options.get(option, ())))
            covariates = [str(key) for key in attribute_keys(table) if str(key) not in taken]
        typed = [str(key) for key in table if str(key) in covariates and is_category(table[key])]
        options["covariates"] = covariates
        options["categorical"] = [*column_names(table, options.get("categorical", ())), *typed]
        return table, options

    def _keep(self: Self, fit: Any, X: Any) -> Self:
        """Set the fitted attributes that all estimators have."""
        self.fit_ = fit
        self.model_ = fit.model
        self.n_features_in_ = len(self._columns)
        vars(self).pop("feature_names_in_", None)
        if hasattr(X, "keys") and all(isinstance(key, str) for key in X):
            self.feature_names_in_ = np.array(self._columns, dtype=object)
        return self

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def _predicted(self, X: Any, **options: Any) -> Columns:
        self._check_fitted()
        table = as_table(X, self._columns)
        if not row_count(table):
            raise InputError("X is empty; give at least one row.")
        xy = self._xy if self.model_.space is not None else None
        return predicted_columns(self.model_, table, xy, {**self._reading, **options})


def _attribute(parameter: str) -> str:
    """scikit-learn takes whatever has an attribute ``transform`` for a transformer."""
    return "_transform" if parameter == "transform" else parameter
