"""What the studies share: tables, seeded runs on every core, and random fields."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

import numpy as np
from scipy.spatial.distance import cdist

from ...core.data.observations import Places
from ...core.data.table import Feature, Table
from ...core.health.cohort import arrange
from ...core.health.exposure import predicted_exposure
from ...core.health.families import choose_family
from ...core.health.records import Records
from ...core.health.study import HealthStudy, plan_health_study
from ...core.models.spatial import SpatialModel
from ...core.runtime.task import SILENT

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


def health_study(
    model: SpatialModel, places: Places, records: Records, family: str = "auto"
) -> HealthStudy:
    cohort = arrange(records, choose_family(family, records)[0])
    return plan_health_study(cohort, predicted_exposure(model, [(cohort.weighted(places), SILENT)]))


def wavy_field(rng: np.random.Generator, xy: np.ndarray, range_: float) -> np.ndarray:
    """Draw a field of unit variance with about an exponential covariance, from random waves."""
    frequencies = rng.normal(size=(2, 300)) / np.abs(rng.normal(size=300)) / range_
    return np.cos(xy @ frequencies + rng.uniform(0, 2 * np.pi, 300)).sum(axis=1) / np.sqrt(150)
