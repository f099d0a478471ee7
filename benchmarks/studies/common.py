"""What the studies share: tables, seeded runs on every core, and random fields."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import numpy as np
from scipy.spatial.distance import cdist

from ...core.data.table import Feature, Table

Result = TypeVar("Result")
Tables = Iterator[tuple[str, str]]
"""Each table's name in docs/validation.md, and its text."""


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def on_all_cores(work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
    with ProcessPoolExecutor() as pool:
        return list(pool.map(work, items))


def columns(values: np.ndarray, prefix: str = "z") -> Table:
    return Table(tuple(Feature(f"{prefix}{j + 1}") for j in range(values.shape[1])), values)


def exponential_root(points: np.ndarray, range_: float) -> np.ndarray:
    """Return the matrix that turns white noise into a field of unit variance."""
    return np.linalg.cholesky(np.exp(-cdist(points, points) / range_) + 1e-8 * np.eye(len(points)))
