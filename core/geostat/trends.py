"""Prepare covariates: learn the recipe on training rows, and replay it anywhere."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Observations
from ..data.table import UNSEEN, Feature, Table, indicators
from ..runtime.blas import product
from ..runtime.errors import DataError, counted
from ..runtime.record import Record

SITES_PER_COVARIATE = 15
MOST_LEVELS = 100
_MOST_IDENTICAL = 0.85
_SPARE_SITES = 3
_CLIP = 7.0
_VARIANCE_KEPT = 0.95
_RANGE_MARGIN = 0.05


@dataclass(frozen=True)
class Scaling:
    """How one numeric covariate is standardised. ``low`` and ``high`` span its training values."""

    log_offset: float | None
    mean: float
    sd: float
    low: float
    high: float

    @property
    def typical(self) -> float:
        """The value that is standardised to 0."""
        return self.mean if self.log_offset is None else float(np.exp(self.mean)) - self.log_offset

    def standardise(self, column: np.ndarray) -> np.ndarray:
        if self.log_offset is not None:
            column = np.log(np.maximum(column, 0) + self.log_offset)
        return (column - self.mean) / self.sd

    def out_of_range(self, column: np.ndarray) -> np.ndarray:
        """Mark values more than a small margin outside the training range, on either scale."""
        ends = np.array([self.low, self.high])
        outside = beyond(column, ends)
        if self.log_offset is not None:
            outside |= beyond(self.standardise(column), self.standardise(ends))
            outside |= column < min(self.low, 0)
        return outside


def beyond(column: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Mark values outside a range by more than a twentieth of its width."""
    margin = _RANGE_MARGIN * (ends[1] - ends[0])
    return (column < ends[0] - margin) | (column > ends[1] + margin)


@dataclass(frozen=True)
class Design:
    """The recipe for a trend's columns: an intercept, numeric covariates, then indicators.

    ``scalings`` has an entry per feature, ``None`` for a category. ``rotation`` turns the numeric
    covariates into principal components. ``columns`` lists the trend columns kept as independent.
    ``shares`` gives each category's level shares: an unseen level is predicted at that average.
    """

    features: tuple[Feature, ...]
    scalings: tuple[Scaling | None, ...]
    shares: tuple[np.ndarray, ...]
    clip: bool
    rotation: np.ndarray | None
    columns: np.ndarray

    @property
    def counts(self) -> tuple[int, int]:
        """The number of numeric columns, and of categorical covariates."""
        numbers = len(self.features) - len(self.shares)
        return numbers if self.rotation is None else self.rotation.shape[1], len(self.shares)

    def matrix(self, values: np.ndarray) -> np.ndarray:
        """Return the trend's columns for (rows, features) values; NaN where one is missing.

        Further columns, such as a time, are passed over.
        """
        return self._all_columns(values)[:, self.columns]

    def _numeric(self, values: np.ndarray) -> np.ndarray:
        columns = [s.standardise(column) for s, column in zip(self.scalings, values.T) if s]
        numeric = np.column_stack(columns) if columns else np.empty((len(values), 0))
        return np.clip(numeric, -_CLIP, _CLIP) if self.clip else numeric

    def _all_columns(self, values: np.ndarray) -> np.ndarray:
        numeric = self._numeric(values)
        blocks = [np.ones((len(values), 1))]
        blocks.append(numeric if self.rotation is None else product(numeric, self.rotation))
        for column, shares in zip(self._categories(values), self.shares):
            blocks.append(indicators(column, len(shares)))
            blocks[-1][_unseen(column, shares)] = shares
        return np.hstack(blocks)

    def _categories(self, values: np.ndarray) -> list[np.ndarray]:
        return [column for s, column in zip(self.scalings, values.T) if s is None]

    def doubts(self, values: np.ndarray) -> Doubts:
        """Say which rows have a covariate that is missing, out of range or a new category."""
        doubts = {}
        shares = iter(self.shares)
        for feature, scaling, column in zip(self.features, self.scalings, values.T):
            doubts[f"{feature.name} is missing"] = np.isnan(column)
            if scaling is None:
                reason = f"{feature.name} has a category that no monitor has"
                doubts[reason] = _unseen(column, next(shares))
            else:
                reason = f"{feature.name} is outside the range seen at the monitors"
                doubts[reason] = scaling.out_of_range(column)
        return doubts

    def to_record(self) -> dict[str, Any]:
        shares = iter(self.shares)
        return {
            "covariates": [
                {**feature.to_record(), **(asdict(s) if s else {"shares": next(shares)})}
                for feature, s in zip(self.features, self.scalings)
            ],
            "clip": self.clip,
            "rotation": self.rotation,
            "columns": self.columns,
        }

    @classmethod
    def from_record(cls, record: Record) -> Design:
        entries = record.records("covariates")
        features = tuple(Feature.from_record(entry) for entry in entries)
        scalings = tuple(
            _read_scaling(entry) if feature.levels is None else None
            for feature, entry in zip(features, entries)
        )
        shares = tuple(
            entry.array("shares", len(feature.levels))
            for feature, entry in zip(features, entries)
            if feature.levels is not None
        )
        numeric = len(features) - len(shares)
        rotation = record.array("rotation", numeric, None) if record.has("rotation") else None
        width = 1 + (numeric if rotation is None else rotation.shape[1]) + sum(map(len, shares))
        columns = record.indices("columns", None, 0, width)
        if not len(columns) or columns[0] != 0 or (np.diff(columns) <= 0).any():
            raise record.wrong("columns", "a rising list that starts at 0")
        return cls(features, scalings, shares, record.flag("clip"), rotation, columns)


def _read_scaling(entry: Record) -> Scaling:
    offset = entry.positive("log_offset") if entry.has("log_offset") else None
    low = entry.number("low")
    return Scaling(
        offset, entry.number("mean"), entry.positive("sd"), low, entry.number("high", low)
    )


def _unseen(column: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return (column == UNSEEN) | np.isin(column, np.flatnonzero(shares == 0))


def learn_trend(
    monitors: Observations, preparation: str, components: int | None, *, ridge: bool = False
) -> tuple[Design, np.ndarray, list[str]]:
    """Return the covariates' recipe, the trend's columns at these rows, and notes.

    A ``ridge`` takes any number of columns, however alike.
    """
    sites = int(monitors.sites.max()) + 1
    if sites < 1 + _SPARE_SITES:
        raise DataError(
            f"holding out a fold leaves only {counted(sites, 'location')} to fit on; "
            "use more folds, or more even ones."
        )
    design, notes = learn_design(
        monitors.covariates, sites, preparation=preparation, components=components, ridge=ridge
    )
    terms = len(design.columns)
    if not ridge and terms + _SPARE_SITES > sites:
        raise DataError(
            f"the covariates make {terms - 1} columns, too many for the {sites} monitor "
            "locations of a training fold; use fewer covariates or categories, or set "
            "COVARIATE_PREP=auto or a smaller COVARIATE_PCS."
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
    for feature, column in zip(covariates.features, covariates.values.T):
        if feature.timeline is not None:
            continue
        if np.ptp(column) <= 1e-12 * np.abs(column).max():
            notes.append(f"Dropped covariate '{feature.name}': it is constant.")
        elif feature.levels is not None:
            features.append(feature)
            scalings.append(None)
            shares.append(_level_shares(feature.name, column, len(feature.levels)))
        elif scaling := _learn_scaling(feature.name, column, preparation, notes):
            features.append(feature)
            scalings.append(scaling)
    design = Design(
        tuple(features), tuple(scalings), tuple(shares), preparation != "none", None, np.arange(1)
    )
    values = covariates.select(features)
    rotation = None
    if components is not None or not ridge:
        rotation = _learn_rotation(design._numeric(values), sites, preparation, components)
    if rotation is not None:
        notes.append(
            f"Replaced {len(rotation)} numeric covariates by their {rotation.shape[1]} leading "
            "principal components (COVARIATE_PCS sets the number)."
        )
    design = replace(design, rotation=rotation)
    if ridge:
        return replace(design, columns=np.arange(design._all_columns(values[:1]).shape[1])), notes
    independent = independent_columns(design._all_columns(values))
    notes += _collinearity_notes(design, independent)
    return replace(design, columns=independent), notes


def check_level_count(name: str, levels: int) -> None:
    if levels > MOST_LEVELS:
        raise DataError(
            f"field '{name}' has {levels:,} categories and the limit is {MOST_LEVELS}; "
            "merge them, or leave the field out."
        )


def _level_shares(name: str, column: np.ndarray, levels: int) -> np.ndarray:
    check_level_count(name, levels)
    return np.bincount(column.astype(int), minlength=levels) / len(column)


def _learn_scaling(
    name: str, column: np.ndarray, preparation: str, notes: list[str]
) -> Scaling | None:
    offset = None
    prepared = column
    if preparation != "none":
        if np.unique(column, return_counts=True)[1].max() > _MOST_IDENTICAL * len(column):
            notes.append(f"Dropped covariate '{name}': over 85% of its values are identical.")
            return None
        centred = (column - column.mean()) / column.std()
        if np.mean(centred * centred * centred) > 1 and np.mean(column < 0) <= 0.01:
            offset = 0.01 * float(np.median(column[column > 0]))
            prepared = np.log(np.maximum(column, 0) + offset)
    mean, sd = float(prepared.mean()), float(prepared.std(ddof=1))
    if preparation == "strict" and np.abs(prepared - mean).max() > _CLIP * sd:
        notes.append(f"Dropped covariate '{name}': a value is over 7 standard deviations out.")
        return None
    if offset is not None:
        notes.append(f"Took the logarithm of covariate '{name}', which is skewed.")
    return Scaling(offset, mean, sd, float(column.min()), float(column.max()))


def _learn_rotation(
    numeric: np.ndarray, sites: int, preparation: str, components: int | None
) -> np.ndarray | None:
    """Return the leading principal axes, scaled to unit variance, or ``None`` to keep all."""
    most = max(sites // SITES_PER_COVARIATE, 1)
    if components is None and (preparation == "none" or numeric.shape[1] <= most):
        return None
    if components is not None and components >= numeric.shape[1]:
        return None
    variances, axes = np.linalg.eigh(np.cov(numeric, rowvar=False))
    variances, axes = variances[::-1], axes[:, ::-1]
    if components is None:
        held = np.cumsum(variances) / variances.sum()
        components = min(int(np.searchsorted(held, _VARIANCE_KEPT)) + 1, most)
    components = min(components, int((variances > 1e-10 * variances[0]).sum()))
    return axes[:, :components] / np.sqrt(variances[:components])


def independent_columns(matrix: np.ndarray) -> np.ndarray:
    """Return the columns that are not linear combinations of those before them."""
    gram = product(matrix.T, matrix)
    return independent_in(gram, np.diag(gram))


def independent_in(gram: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The same from the columns' products, where what is left of each is set against a size."""
    remaining, kept = gram.copy(), []
    for j in range(len(remaining)):
        if remaining[j, j] > 1e-9 * sizes[j]:
            kept.append(j)
            remaining -= np.outer(remaining[j], remaining[j] / remaining[j, j])
    return np.array(kept, dtype=np.int64)


def _collinearity_notes(design: Design, independent: np.ndarray) -> list[str]:
    if design.rotation is not None:
        return []
    numeric = [feature.name for feature in design.features if feature.levels is None]
    return [
        f"Dropped covariate '{name}' from the trend: it is a linear combination of the others."
        for position, name in enumerate(numeric, 1)
        if position not in independent
    ]
