"""Folds that keep neighbours together, as a scikit-learn splitter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.observations import located
from ...data.table import Table
from ...data.values.categories import name_codes
from ...data.values.rules import ValueRules
from ...runtime.errors import InputError, counted
from ...validation.folds import make_folds
from ..frames import cells_of, checked_locations, own_space, require_locations
from ..options import take_choice
from .tables import as_table, check_rows, coordinate_names


@dataclass(eq=False)
class SpatialFolds:
    """Splits samples by place, so that a model is not tested right beside what it learnt from.

    Rows at one location always share a fold, and so do those of one of ``groups``.

    :param n_splits: The number of folds.
    :param xy: The two coordinate columns. A GeoDataFrame needs none. An array's are its first two.
    :param crs: Theirs. It is needed only for longitude and latitude.
    :param validation: ``"spatial"`` holds out one part of the map at a time. ``"auto"`` holds out
        samples as far from the rest as places in their area are. ``"random"`` holds out locations.
    :param seed: Another gives other folds.

    >>> folds = SpatialFolds(3, xy=("x", "y"))
    >>> sum(len(test) for train, test in folds.split(meuse))
    155
    """

    n_splits: int = 5
    xy: Any = None
    crs: Any = None
    validation: str = "spatial"
    seed: int = 0

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of folds."""
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the positions of the rows to train on, and of those to test on."""
        numbers = self._fold_numbers(X, groups)
        found = np.unique(numbers)
        if len(found) < self.n_splits:
            raise InputError(
                f"The samples' locations give only {counted(len(found), 'fold')}; lower n_splits."
            )
        for fold in found:
            yield np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)

    def _fold_numbers(self, X: Any, groups: Any) -> np.ndarray:
        validation = take_choice(dict(vars(self)), "validation", ("spatial", "auto", "random"))
        table = as_table(X)
        xy = coordinate_names(
            table, (0, 1) if self.xy is None and not hasattr(X, "keys") else self.xy
        )
        require_locations(table, xy)
        space = own_space(table, xy, self.crs)
        where = checked_locations(table, xy, ValueRules(), space)
        if groups is not None:
            check_rows(len(where), len(groups))
            groups = name_codes(cells_of(groups))[1]
        rows = located(where, space, groups, None, Table.of([], len(where)))
        return make_folds(rows, validation, self.n_splits, self.seed).numbers
