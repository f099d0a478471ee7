"""A QGIS expression over a layer's fields, as a model."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from qgis.core import QgsExpression, QgsExpressionContext, QgsFeature, QgsFeatureRequest, QgsFields

from ....core.data.table import Table, category_columns
from ....core.models.protocol import Probe
from ....core.runtime.errors import InputError
from ....core.runtime.task import Task, slices
from ... import compat
from ...io.layers.cells import plain_cell
from ...io.layers.source import Source
from .arithmetic import compile_arithmetic


class Formula:
    """Its features are the fields that it names."""

    def __init__(self, text: str, source: Source, context: QgsExpressionContext) -> None:
        expression = QgsExpression(text)
        if expression.hasParserError():
            cause = " ".join(expression.parserErrorString().split())
            raise InputError(f"FORMULA is not a valid expression ({cause}); correct it.")
        columns = expression.referencedColumns()
        if expression.needsGeometry() or QgsFeatureRequest.ALL_ATTRIBUTES in columns:
            raise InputError(
                "FORMULA reads the geometry or the whole feature, which cannot be shuffled; put "
                "those values in fields with the field calculator, and name the fields."
            )
        self._text, self._context, self._error = text, context, ""
        self._spellings = dict(
            zip(sorted(columns), source.find(sorted(columns), "FORMULA uses it"))
        )
        self.fields = [name for name in source.fields.names() if name in self._spellings.values()]

    def probe(self, table: Table, task: Task) -> Probe:
        """Bind the formula to ``table``, whose columns are :attr:`fields`."""
        numeric = {
            name: table.names.index(field)
            for name, field in self._spellings.items()
            if table.features[table.names.index(field)].levels is None
        }
        arithmetic = compile_arithmetic(self._text, numeric)

        def predict(values: np.ndarray, _: np.ndarray) -> np.ndarray:
            results = arithmetic(values) if arithmetic else np.full(len(values), np.nan)
            rest = np.isnan(results)
            results[rest] = self._evaluate(table, values[rest], task)
            return results

        sample = table.values[:: len(table) // 1000 + 1]
        if np.isnan(self._evaluate(table, sample, task)).all() and self._error:
            raise InputError(f"FORMULA cannot be evaluated ({self._error}); correct it.")
        return Probe(table.names, table.values, predict, unordered=category_columns(table.features))

    def _evaluate(self, table: Table, values: np.ndarray, task: Task) -> np.ndarray:
        # Each call has its own expression and context, because calls come from several threads.
        fields = QgsFields()
        positions = [table.names.index(field) for field in self._spellings.values()]
        for name, position in zip(self._spellings, positions):
            fields.append(
                compat.make_field(name, str if table.features[position].levels else float)
            )
        expression, context = QgsExpression(self._text), QgsExpressionContext(self._context)
        context.setFields(fields)
        expression.prepare(context)
        feature, results = QgsFeature(fields), []
        for rows in slices(len(values), 10_000):
            task.check()
            columns = [_cells(values[rows, j], table.features[j].levels) for j in positions]
            for cells in zip(*columns) if columns else [()] * len(values[rows]):
                feature.setAttributes(list(cells))
                context.setFeature(feature)
                result = expression.evaluate(context)
                if type(result) is not float:
                    # A row that QGIS cannot evaluate, such as a root of -1, has no prediction.
                    self._error = expression.evalErrorString() or self._error
                    result = _number(result)
                results.append(result)
        return np.array(results)


def _cells(column: np.ndarray, levels: tuple[str, ...] | None) -> list[Any]:
    if levels is None:
        return [None if math.isnan(value) else value for value in column.tolist()]
    return [None if math.isnan(code) else levels[int(code)] for code in column.tolist()]


def _number(result: Any) -> float:
    try:
        return math.nan if plain_cell(result) is None else float(result)
    except (TypeError, ValueError):
        raise InputError("FORMULA must give a number, such as a value or a probability.") from None
