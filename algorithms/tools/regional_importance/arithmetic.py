"""Evaluate a purely arithmetic QGIS expression on whole columns, a hundred times faster."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from qgis.core import (
    QgsExpression,
    QgsExpressionNodeBinaryOperator,
    QgsExpressionNodeColumnRef,
    QgsExpressionNodeFunction,
    QgsExpressionNodeLiteral,
    QgsExpressionNodeUnaryOperator,
)

Compiled = Callable[[np.ndarray], Any]

_OPERATORS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_FUNCTIONS = {"exp": np.exp, "ln": np.log, "log10": np.log10, "sqrt": np.sqrt, "abs": np.abs}


class _NotArithmetic(Exception):
    pass


def compile_arithmetic(text: str, columns: Mapping[str, int]) -> Compiled | None:
    """Return a function of a matrix, in which ``columns`` places the numeric fields, or ``None``.

    It gives NaN wherever a step is not finite. QGIS has its own rules for such rows.
    """
    expression = QgsExpression(text)
    try:
        compiled = _compile(expression.rootNode(), columns)
    except (_NotArithmetic, RecursionError):
        return None

    def evaluate(values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.zeros(len(values)) + compiled(values)

    return evaluate


def _compile(node: Any, columns: Mapping[str, int]) -> Compiled:
    if isinstance(node, QgsExpressionNodeLiteral) and type(node.value()) in (int, float):
        number = np.float64(node.value())
        return lambda _: number
    if isinstance(node, QgsExpressionNodeColumnRef) and node.name() in columns:
        position = columns[node.name()]
        return lambda values: values[:, position]
    if isinstance(node, QgsExpressionNodeUnaryOperator) and node.text() == "-":
        return _apply(np.negative, [node.operand()], columns)
    if isinstance(node, QgsExpressionNodeBinaryOperator) and node.text() in _OPERATORS:
        return _apply(_OPERATORS[node.text()], [node.opLeft(), node.opRight()], columns)
    if isinstance(node, QgsExpressionNodeFunction):
        name = QgsExpression.Functions()[node.fnIndex()].name()
        if name in _FUNCTIONS:
            return _apply(_FUNCTIONS[name], node.args().list(), columns)
    raise _NotArithmetic


def _apply(function: Any, nodes: list[Any], columns: Mapping[str, int]) -> Compiled:
    operands = [_compile(node, columns) for node in nodes]

    def evaluate(values: np.ndarray) -> Any:
        arguments = [operand(values) for operand in operands]
        result = function(*arguments)
        if function is np.power:  # NumPy has NaN ** 0 = 1, where QGIS keeps the NULL.
            result = result + 0 * (arguments[0] + arguments[1])
        return result + 0 * result

    return evaluate
