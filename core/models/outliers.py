"""Tell the user which rows a model has taken for outliers."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ..data.observations import Observations
from ..geostat.surface import Surface
from ..runtime.errors import counted

_MOST_NAMED = 8


def outlying_rows(surfaces: Iterable[Surface], monitors: Observations) -> np.ndarray:
    """Mark the ``monitors`` that have a hot spot in any of the ``surfaces`` fitted to them."""
    fitted = np.flatnonzero(monitors.originals)
    outlying = np.zeros(len(monitors), dtype=bool)
    for surface in surfaces:
        if surface.hot_spots is not None:
            outlying[np.delete(fitted, surface.gaps)[surface.hot_spots.outliers]] = True
    return outlying


def outlier_notes(rows: np.ndarray, values: np.ndarray | None = None) -> list[str]:
    """Name the input's ``rows``, counted from 0, that are outliers, with any ``values``."""
    if not len(rows):
        return []
    named = [f"row {row + 1}" for row in rows]
    if values is not None:
        named = [f"{value:g} in {row}" for row, value in zip(named, values)]
    more = " and more" * (len(rows) > _MOST_NAMED)
    return [
        f"Found {counted(len(rows), 'row')} far unlike the samples around: "
        f"{', '.join(named[:_MOST_NAMED])}{more}. Each is predicted as it was measured, and "
        "changes the map only up to its nearest neighbour. That far, the map is marked unreliable. "
        "If one is an error, correct it."
    ]
