"""The thin-plate regression spline basis of Wood (2003), in two dimensions."""

from __future__ import annotations

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from ..data.table import row_groups
from ..runtime import sizes
from ..runtime.blas import NUMPY_HAS_BLAS, product
from ..runtime.task import SILENT, Task, slices

_PLANE = 3
"""The columns 1, x and y."""

_ROWS_AT_ONCE = 512


def thin_plate_basis(xy: np.ndarray, rank: int, task: Task = SILENT) -> np.ndarray:
    """Return (rows, rank) at planar ``xy``: 1, x, y and the smoothest wiggles.

    Both axes are on one scale. The knots are the distinct sites, or a sample where they are many.
    """
    xy = xy - xy.mean(axis=0)
    # The eigenvectors of r² log r depend a little on the unit, so fix it: mean variance 1 per axis.
    xy = xy / np.sqrt((xy**2).mean())
    plane = np.column_stack([np.ones(len(xy)), xy])
    knots = _knots(xy)
    rank = min(rank, len(knots))
    if rank <= _PLANE:
        return plane

    eigh = np.linalg.eigh if NUMPY_HAS_BLAS else linalg.eigh
    eigenvalues, eigenvectors = eigh(_radial(xy[knots], xy[knots]))
    leading = eigenvectors[:, np.argsort(-np.abs(eigenvalues))[:rank]]
    # The radial coefficients must be orthogonal to 1, x and y, which leaves rank - 3 directions.
    directions, _ = np.linalg.qr(leading.T @ plane[knots], mode="complete")
    coefficients = leading @ directions[:, _PLANE:]

    def wiggles(rows: slice) -> np.ndarray:
        return product(_radial(xy[rows], xy[knots]), coefficients)

    return np.hstack([plane, np.vstack(task.map(wiggles, slices(len(xy), _ROWS_AT_ONCE)))])


def _knots(xy: np.ndarray) -> np.ndarray:
    distinct, _ = row_groups(xy)
    if len(distinct) <= sizes.SPLINE_KNOTS:
        return distinct
    sample = np.random.default_rng(0).permutation(len(distinct))[: sizes.SPLINE_KNOTS]
    return np.sort(distinct)[sample]


def _radial(xy: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """r² log r."""
    squared = cdist(xy, knots, "sqeuclidean")
    return squared * np.log(np.maximum(squared, 1e-300)) / 2


def natural_spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the columns that, beside x itself, span the cubic splines with straight ends."""
    cubes = (np.maximum(x[:, None] - knots, 0) / np.ptp(knots)) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1]) * np.ptp(knots)
    return slopes[:, :-1] - slopes[:, -1:]
