"""Learn how to prepare covariates, from the training rows alone."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.observations import Observations
from ..data.table import Feature, Table
from ..runtime.errors import DataError, counted
from .design import CLIP, Design, Scaling
from .least_squares import independent_columns

MOST_LEVELS = 100

SITES_PER_COVARIATE = 15
"""With fewer, covariates are condensed into principal components."""

_VARIANCE_KEPT = 0.95
"""The share that those components hold, if there are sites enough."""

_SPARE_SITES = 3
"""Beyond the trend's columns: one for each of the nugget, the sill and the range."""

_MOST_IDENTICAL = 0.85
"""COVARIATE_PREP=strict drops a covariate that is the same at more of the monitors."""

_FEWEST_DIFFERING = 3
"""Rows that differ from all others in a covariate. A free coefficient would be their noise."""

_SKEWED = 1.0
"""A covariate with more skewness gets a logarithm."""

_MOST_NEGATIVE = 0.01
"""So few of its values may be below zero, as rounding or a sensor's noise makes them."""

_LOG_OFFSET = 0.01
"""Of its median above zero. That is added first, to make room for zeros."""

_NEAREST = 0.001
"""Of a distance's cutoff, and so 10 m. That is added before its logarithm is taken."""


def learn_trend(
    monitors: Observations, preparation: str, components: int | None, *, ridge: bool = False
) -> tuple[Design, np.ndarray, list[str]]:
    """Return the covariates' recipe, the trend's columns at these rows, and notes.

    ``preparation`` and ``components`` are COVARIATE_PREP and COVARIATE_PCS. A ``ridge`` takes any
    number of columns, however alike.
    """
    sites = int(monitors.sites.max()) + 1
    if sites < 1 + _SPARE_SITES:
        raise DataError(
            "holding out one part of the samples for testing (a fold) leaves only "
            f"{counted(sites, 'location')} to fit on; use more folds, or more even ones."
        )
    design, notes = learn_design(
        monitors.covariates, sites, preparation=preparation, components=components, ridge=ridge
    )
    terms = len(design.columns)
    if not ridge and terms + _SPARE_SITES > sites:
        raise DataError(
            f"the covariates make {terms - 1} columns, too many for the {sites} sample locations "
            "that remain when some are held out for testing; use fewer covariates or categories, "
            "or set COVARIATE_PREP=auto or a smaller COVARIATE_PCS."
        )
    return design, design.matrix(monitors.covariates.select(design.features)), notes


def learn_design(
    covariates: Table,
    sites: int,
    *,
    preparation: str = "auto",
    components: int | None = None,
    ridge: bool = False,
) -> tuple[Design, list[str]]:
    """Learn the recipe from complete rows at ``sites`` distinct locations.

    Also return a sentence for each covariate that was changed or dropped.
    """
    notes: list[str] = []
    features: list[Feature] = []
    scalings: list[Scaling | None] = []
    shares = []
    for feature, values_of_one in zip(covariates.features, covariates.values.T):
        if feature.timeline is not None:
            continue
        column = np.minimum(values_of_one, feature.cutoff or np.inf)
        if np.ptp(column) <= 1e-12 * np.abs(column).max():
            notes.append(f"Dropped covariate '{feature.name}': it is constant.")
        elif feature.levels is not None:
            features.append(feature)
            scalings.append(None)
            shares.append(_level_shares(feature.name, column, len(feature.levels)))
        elif scaling := _learn_scaling(feature, column, preparation, notes, ridge=ridge):
            features.append(feature)
            scalings.append(scaling)
    design = Design(
        features=tuple(features),
        scalings=tuple(scalings),
        shares=tuple(shares),
        clip=preparation != "none",
        rotation=None,
        columns=np.arange(1),
    )
    values = covariates.select(features)
    rotation = None
    if components is not None or not ridge:
        rotation = _learn_rotation(design.numeric_columns(values), sites, preparation, components)
    if rotation is not None:
        notes.append(
            f"Replaced {len(rotation)} numeric covariates by their {rotation.shape[1]} leading "
            "principal components, which summarise them. COVARIATE_PCS sets the number."
        )
    design = replace(design, rotation=rotation)
    if ridge:
        width = design.all_columns(values[:1]).shape[1]
        return replace(design, columns=np.arange(width)), notes
    independent = independent_columns(design.all_columns(values))
    notes += _collinearity_notes(design, independent)
    return replace(design, columns=independent), notes


def check_level_count(name: str, levels: int) -> None:
    """Refuse a covariate with more ``levels`` than the stated limit."""
    if levels > MOST_LEVELS:
        raise DataError(
            f"field '{name}' has {levels:,} categories and the limit is {MOST_LEVELS}; "
            "merge them, or leave the field out."
        )


def _level_shares(name: str, column: np.ndarray, levels: int) -> np.ndarray:
    check_level_count(name, levels)
    return np.bincount(column.astype(int), minlength=levels) / len(column)


def _learn_scaling(
    feature: Feature, column: np.ndarray, preparation: str, notes: list[str], *, ridge: bool
) -> Scaling | None:
    """Return ``None`` to drop the covariate. Add to the ``notes`` whatever is done to it."""
    name = feature.name
    strict = preparation in ("strict", "published")
    offset = None if feature.cutoff is None else _NEAREST * feature.cutoff
    if preparation != "none":
        _, repeats = np.unique(column, return_counts=True)
        if strict and repeats.max() > _MOST_IDENTICAL * len(column):
            notes.append(f"Dropped covariate '{name}': over 85% of its values are identical.")
            return None
        if not ridge and len(column) - repeats.max() < _FEWEST_DIFFERING:
            notes.append(f"Dropped covariate '{name}': it is the same in all but one or two rows.")
            return None
        left_to_us = offset is None and preparation != "published"
        if left_to_us and len(repeats) > 2 and _wants_logarithm(column):
            offset = _LOG_OFFSET * float(np.median(column[column > 0]))
    prepared = column if offset is None else np.log(np.maximum(column, 0) + offset)
    mean = float(prepared.mean())
    sd = float(prepared.std(ddof=1))
    if strict and np.abs(prepared - mean).max() > CLIP * sd:
        notes.append(
            f"Dropped covariate '{name}': a value is over 7 standard deviations from the mean."
        )
        return None
    if offset is not None and feature.cutoff is None:
        notes.append(f"Took the logarithm of covariate '{name}', which is skewed.")
    return Scaling(offset, mean, sd, float(column.min()), float(column.max()), feature.cutoff)


def _wants_logarithm(column: np.ndarray) -> bool:
    standard = (column - column.mean()) / column.std()
    skewness = np.mean(standard * standard * standard)
    return bool(skewness > _SKEWED and np.mean(column < 0) <= _MOST_NEGATIVE)


def _learn_rotation(
    numeric: np.ndarray, sites: int, preparation: str, components: int | None
) -> np.ndarray | None:
    """Return the leading principal axes, scaled to unit variance, or ``None`` to keep all."""
    most = max(sites // SITES_PER_COVARIATE, 1)
    few = numeric.shape[1] <= (1 if preparation == "published" else most)
    if components is None and (preparation == "none" or few):
        return None
    if components is not None and components >= numeric.shape[1]:
        return None
    variances, axes = np.linalg.eigh(np.cov(numeric, rowvar=False))
    variances = variances[::-1]
    axes = axes[:, ::-1]
    if components is None:
        held = np.cumsum(variances) / variances.sum()
        components = min(int(np.searchsorted(held, _VARIANCE_KEPT)) + 1, most)
    rank = int((variances > 1e-10 * variances[0]).sum())
    components = min(components, rank)
    return axes[:, :components] / np.sqrt(variances[:components])


def _collinearity_notes(design: Design, independent: np.ndarray) -> list[str]:
    if design.rotation is not None:
        return []
    numeric = [feature.name for feature in design.features if feature.levels is None]
    return [
        f"Dropped covariate '{name}' from the trend: it adds nothing, since it is a linear "
        "combination of the others."
        for position, name in enumerate(numeric, 1)
        if position not in independent
    ]
