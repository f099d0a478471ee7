"""Notice a covariate whose whole numbers stand for classes, such as the codes of land cover.

The numbers alone cannot show that, since counts, heights and ranks are whole numbers too. The
measurements can: they change smoothly with an amount, and jump about from one code to the next.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import fdtrc

from ..observations import Observations
from ..table import Feature, Table, row_groups

_FEWEST_CLASSES = 3  # Two give the same fit either way.
_MOST_CLASSES = 50
_HIGHEST_DEGREE = 3  # Few codes get a lower one, or the curve would come close to any means.
_SITES_PER_CLASS = 4  # In the median class. The large numbers of an amount are each seen once.
_YEARS = (1900, 2100)
_NEIGHBOURS = 4
_MOST_ROWS = 5000
_CHANCE = 1e-4
# Classes must explain this share of what the amount leaves, and of their own whole effect.
_NOTABLE_SHARE = 0.25


def with_class_codes(rows: Observations, fields: Collection[str]) -> tuple[Observations, list[str]]:
    """Read as categories those of the ``fields`` that act as classes, and say so."""
    table, notes = rows.covariates, []
    columns = list(zip(table.features, table.values.T))
    for j, (feature, column) in enumerate(columns):
        if feature.name not in fields or feature.levels is not None or feature.timeline:
            continue
        if feature.cutoff:
            continue  # A distance is an amount, however it is rounded.
        codes = np.unique(column[~np.isnan(column)])
        if (codes % 1).any() or not _FEWEST_CLASSES <= len(codes) <= _MOST_CLASSES:
            continue
        if _YEARS[0] <= codes[0] and codes[-1] <= _YEARS[1]:
            continue  # As a class, a later year could not be predicted.
        if _acts_as_classes(rows, column):
            levels = tuple(str(int(code)) for code in codes)
            positions = np.where(np.isnan(column), np.nan, np.searchsorted(codes, column))
            columns[j] = Feature(feature.name, levels), positions
            notes.append(
                f"Field '{feature.name}' is read as {len(levels)} categories, as if it were in "
                "CATEGORICAL. Its numbers act like codes: the measurements jump about from one "
                "number to the next."
            )
    if not notes:
        return rows, []
    return replace(rows, covariates=Table.of(columns, len(rows))), notes


def _acts_as_classes(rows: Observations, column: np.ndarray) -> bool:
    """Test a mean for each code against a smooth curve in the codes, by an F test."""
    usable = ~np.isnan(column) & ~np.isnan(rows.measurements.values).all(axis=1)
    if not np.isnan(rows.xy).all():
        usable &= ~np.isnan(rows.xy).any(axis=1)
    kept = np.flatnonzero(usable)
    kept = kept[:: len(kept) // _MOST_ROWS + 1]
    if not len(kept):
        return False
    # A site that is measured many times is still one example of its code.
    first, groups = row_groups(np.column_stack([rows.sites[kept], column[kept]]))
    examples = kept[first]
    ranks = np.apply_along_axis(_ranks, 0, rows.measurements.values[kept])
    means = np.column_stack([np.bincount(groups, r) / np.bincount(groups) for r in ranks.T])
    codes, classes = np.unique(column[examples], return_inverse=True)
    counts = np.bincount(classes)
    if len(codes) < _FEWEST_CLASSES or np.median(counts) < _SITES_PER_CLASS:
        return False

    degree = min((len(codes) - 1) // 2, _HIGHEST_DEGREE)
    points = rows.points[examples]
    values = _less_neighbours(means, points)
    by_class = _less_neighbours(np.eye(len(codes))[classes], points)

    def unexplained(terms: np.ndarray) -> float:
        """``terms`` has a row for each code."""
        design = by_class @ terms
        fitted = design @ np.linalg.lstsq(design, values, rcond=1e-9)[0]
        return float(np.sum((values - fitted) ** 2))

    amounts = (codes - codes[0]) / np.ptp(codes)
    # The trend takes the logarithm of a skewed amount, so that curve gets its chance too.
    scales = [amounts, np.log1p(codes - codes[0])]
    as_amount = min(unexplained(np.vander(scale, degree + 1)) for scale in scales)
    as_classes = unexplained(np.eye(len(codes)))
    whole_effect = unexplained(np.ones((len(codes), 1))) - as_classes
    gain = as_amount - as_classes
    if gain <= _NOTABLE_SHARE * max(as_amount, whole_effect):
        return False
    extra = len(codes) - degree - 1
    left = len(examples) - len(codes)
    ratio = (gain / extra) / max(as_classes / left, float(np.finfo(float).eps))
    return bool(fdtrc(extra, left, ratio) < _CHANCE)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Return ranks from -1 to 1, so that no one value decides. A missing one is in the middle."""
    known = np.sort(values[~np.isnan(values)])
    twice = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
    return np.where(np.isnan(values), 0, twice / max(len(known), 1) - 1)


def _less_neighbours(columns: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Take out the spatial pattern, which a covariate that lies in patches would seem to cause."""
    if np.isnan(points).any():
        return columns
    nearest = cKDTree(points).query(points, k=_NEIGHBOURS + 1)[1]
    return columns - columns[nearest].mean(axis=1)
