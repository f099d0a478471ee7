"""Find out what a pipeline's steps do to each feature, by trying them on made-up rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...data.values.categories import label
from ...runtime.errors import InputError
from ..learners.prepared import Derived

Categories = dict[int, list[Any]]

_FAR = 2.0**40  # A slope measured this far out has all its digits.
_NOT_REPRODUCED = (
    "This pipeline cannot be exported: {}. Imputers, scalers and one-hot, ordinal or target "
    "encoders can; convert any other pipeline to ONNX."
)


def as_input(estimator: Any, columns: Sequence[Any]) -> Any:
    """Return columns in the form that the estimator was fitted on."""
    if hasattr(estimator, "feature_names_in_"):
        import pandas

        return pandas.DataFrame(dict(zip(estimator.feature_names_in_, columns)))
    return np.column_stack(columns)


def as_column(cells: Sequence[Any]) -> np.ndarray:
    return np.array(
        cells, dtype=object if any(isinstance(c, str) or c is None for c in cells) else float
    )


def find_categories(step: Any, inputs: Sequence[int], names: Sequence[str]) -> Categories:
    """Return the values of each feature that reaches an encoder. ``inputs`` feed ``step``."""
    if label(getattr(step, "missing_values", None)) not in (None, "<NA>"):
        raise InputError(_NOT_REPRODUCED.format("its imputer takes a code for missing"))
    if hasattr(step, "categories_"):
        return {j: values.tolist() for j, values in zip(inputs, step.categories_)}
    found: Categories = {}
    reordered = False
    for _, inner in getattr(step, "steps", ()):
        if (own := find_categories(inner, inputs, names)) and reordered:
            raise InputError(_NOT_REPRODUCED.format("an encoder follows a step that moves columns"))
        found = {**own, **found}
        reordered |= any(
            hasattr(inner, a) for a in ("transformers_", "transformer_list", "get_support")
        )
    for _, inner, chosen in getattr(step, "transformers_", ()):
        if isinstance(chosen, slice) or np.asarray(chosen).dtype.kind in "bi":
            columns = np.atleast_1d(np.array(inputs)[chosen]).tolist()
        else:
            columns = [names.index(name) for name in np.atleast_1d(chosen) if name in names]
        found.update(find_categories(inner, columns, names))
    return found


def derive_columns(pipeline: Any, categories: Mapping[int, Sequence[Any]]) -> list[Derived]:
    """Describe each column that reaches the last step. ``categories`` has no missing value."""
    usual = [categories[j][0] if j in categories else 0.0 for j in range(pipeline.n_features_in_)]

    def made_of(feature: int, cells: Sequence[Any]) -> np.ndarray:
        columns = [
            as_column(cells if j == feature else [c] * len(cells)) for j, c in enumerate(usual)
        ]
        made = pipeline[:-1].transform(as_input(pipeline, columns))
        return np.asarray(made.toarray() if hasattr(made, "toarray") else made, dtype=float)

    def or_unknown(feature: int, cell: Any) -> np.ndarray:
        try:
            return made_of(feature, [usual[feature], cell])[1]
        except (TypeError, ValueError):
            return np.full(len(base), np.nan)

    try:
        base = made_of(0, usual[:1])[0]
        tables = [made_of(j, categories.get(j, [0.0, _FAR])) for j in range(len(usual))]
    except (TypeError, ValueError) as error:
        raise InputError(_NOT_REPRODUCED.format(f"its steps refuse trial rows ({error})")) from None
    columns: dict[int, Derived] = {}
    for j, table in enumerate(tables):
        missing = or_unknown(j, np.nan)
        unseen = (
            or_unknown(j, "\0" if isinstance(usual[j], str) else _FAR) if j in categories else base
        )
        if j in categories and (np.abs(unseen) > _FAR**0.5).any():
            raise InputError(_NOT_REPRODUCED.format("a feature is both encoded and a number"))
        refused = np.isnan(missing).all() and len(base) > 1
        moved = (
            (table != base).any(axis=0)
            | ((missing != base) & (not refused))
            | (np.abs(unseen - base) > 0)
        )
        for k in np.flatnonzero(moved).tolist():
            if k in columns:
                raise InputError(_NOT_REPRODUCED.format("a step combines several features"))
            slope = 0.0 if j in categories else (table[1, k] - base[k]) / _FAR
            levels = table[:, k] if j in categories else None
            columns[k] = Derived(j, float(missing[k]), slope, base[k], levels, float(unseen[k]))
    first = next(iter(columns.values()), None)
    if first is None:
        raise InputError(_NOT_REPRODUCED.format("no feature reaches its model"))
    return [columns.get(k) or _constant(first, float(value)) for k, value in enumerate(base)]


def _constant(like: Derived, value: float) -> Derived:
    table = None if like.table is None else np.full(len(like.table), value)
    return Derived(like.feature, value, 0.0, value, table, value)
