"""Fit and apply models on a data frame or a dictionary of columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from ..model import Model, reasons
from ..monitors import Monitors
from ..space import Space
from ..table import Table
from ..task import Task
from ..values.categories import fold_numbers
from ..values.columns import learn_table
from ..values.numbers import ValueRules
from .frames import columns_named, feature_values, locations, row_count

if TYPE_CHECKING:
    from ..kriging.fit import KrigingFit
    from ..mixtures.comparison import Comparison
    from ..mixtures.fit import MixtureFit

_DEGREES = ("EPSG:4326", "EPSG:4269", "EPSG:4258")


def fit_mixtures(
    data: Any, pollutants: Sequence[str], *, xy: Sequence[str], crs: str, **options: Any
) -> MixtureFit:
    """Do what the ``fitmixtures`` algorithm does. ``options`` are its parameters in lower case."""
    from ..mixtures import fit, settings

    monitors, task = _monitors(data, pollutants, xy, crs, options)
    return fit.fit_mixtures(monitors, settings.MixtureSettings(**options), task)


def compare_methods(
    data: Any, pollutants: Sequence[str], *, xy: Sequence[str], crs: str, **options: Any
) -> Comparison:
    """Do what ``comparemethods`` does, with the arguments of :func:`fit_mixtures`."""
    from ..mixtures import comparison, settings

    monitors, task = _monitors(data, pollutants, xy, crs, options)
    return comparison.compare_methods(monitors, settings.MixtureSettings(**options), task)


def fit_kriging(
    data: Any, variable: str, *, xy: Sequence[str], crs: str, **options: Any
) -> KrigingFit:
    """Do what the ``kriging`` algorithm does. ``options`` are its parameters in lower case."""
    from ..kriging import fit

    monitors, task = _monitors(data, [variable], xy, crs, options)
    return fit.fit_kriging(monitors, fit.KrigingSettings(**options), task)


def predict(
    model: Model, data: Any, *, xy: Sequence[str] | None = None, pollutants: bool = False
) -> dict[str, np.ndarray]:
    """Return the columns that ``predictpoints`` adds. Nothing is reprojected here.

    ``xy`` must be in the model's CRS, or longitude and latitude if ``model.space.geographic``.
    """
    if model.space is not None and xy is None:
        raise InputError("This model uses location; pass xy, the two coordinate columns.")
    prediction = model.predict(
        feature_values(data, model.features), locations(data, xy), pollutants=pollutants
    )
    columns = dict(prediction.columns)
    for output in model.outputs(pollutants=pollutants):
        if output.role == "class":
            codes = np.nan_to_num(columns[output.name], nan=-1).astype(int)
            columns[output.name] = np.array([*output.levels, None], dtype=object)[codes]
    texts = reasons(prediction.doubts, row_count(data))
    return {
        **columns,
        "reliable": np.array([int(t is None) for t in texts]),
        "reason": np.array(texts, dtype=object),
    }


def _monitors(
    data: Any, measured: Sequence[str], xy: Sequence[str], crs: str, options: dict[str, Any]
) -> tuple[Monitors, Task]:
    """Read the monitors, taking the options that concern the data out of ``options``."""
    rules = ValueRules(**{key: options.pop(key) for key in vars(ValueRules()) if key in options})

    def table(names: Sequence[str], **kind: Any) -> Table:
        return learn_table(
            dict(zip(names, columns_named(data, names))), row_count(data), rules, **kind
        )[0]

    # Without a projection library, a CRS is known by its name alone.
    if crs.upper() == "EPSG:3857":
        raise InputError("Web Mercator distorts distances; pass longitude and latitude instead.")
    space = (
        Space(True, crs.upper(), "m")
        if crs.upper() in _DEGREES
        else Space(False, crs.upper() if crs[:5].upper() == "EPSG:" else crs)
    )
    coordinates = locations(data, xy)
    if space.geographic and (np.abs(coordinates) > [360, 90]).any():
        raise InputError(f"With {crs}, xy must name the longitude and then the latitude.")
    if crs and not space.geographic and not (np.abs(coordinates) > 360).any():
        raise InputError(
            "xy looks like degrees; pass crs='EPSG:4326' for those, or crs='' for a local grid."
        )
    covariates = table(options.pop("covariates", ()), categorical=options.pop("categorical", ()))
    if set(covariates.names) & set(measured):
        raise InputError("A measurement cannot also be a covariate; take it out of covariates.")
    field = options.pop("fold_field", None)
    folds = fold_numbers(columns_named(data, [field])[0]) if field else None
    monitors = Monitors(coordinates, space, table(measured, measured=True), covariates, folds)
    return monitors, Task(threads=options.pop("threads", 1))
