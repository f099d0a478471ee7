"""The thin-plate regression spline basis of Wood (2003), in two dimensions."""

from __future__ import annotations

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from ..data.table import row_groups
from ..runtime import sizes
from ..runtime.blas import NUMPY_HAS_BLAS, product
from ..runtime.task import SILENT, Task, slices


def thin_plate_basis(xy: np.ndarray, rank: int, task: Task = SILENT) -> np.ndarray:
    """Return shape (n, rank): 1, x, y and the smoothest wiggles, on one scale for both axes.

    The knots are the distinct sites, or an even subset of them where they are many.
    """
    xy = xy - xy.mean(axis=0)
    # The eigenvectors of r² log r depend a little on the unit, so fix it: mean variance 1 per axis.
    xy = xy / np.sqrt((xy**2).mean())
    plane = np.column_stack([np.ones(len(xy)), xy])
    knots = row_groups(xy)[0]
    if len(knots) > sizes.SPLINE_KNOTS:
        knots = np.sort(knots)[
            np.random.default_rng(0).permutation(len(knots))[: sizes.SPLINE_KNOTS]
        ]
    rank = min(rank, len(knots))
    if rank <= 3:
        return plane

    eigh = np.linalg.eigh if NUMPY_HAS_BLAS else linalg.eigh
    eigenvalues, eigenvectors = eigh(_radial(xy[knots], xy[knots]))
    leading = eigenvectors[:, np.argsort(-np.abs(eigenvalues))[:rank]]
    # The radial coefficients must be orthogonal to 1, x and y, which leaves rank - 3 directions.
    free = np.linalg.qr(leading.T @ plane[knots], mode="complete")[0][:, 3:]
    coefficients = leading @ free
    wiggles = task.map(
        lambda rows: product(_radial(xy[rows], xy[knots]), coefficients), slices(len(xy), 512)
    )
    return np.hstack([plane, np.vstack(wiggles)])


def _radial(xy: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """r² log r."""
    squared = cdist(xy, knots, "sqeuclidean")
    return squared * np.log(np.maximum(squared, 1e-300)) / 2


def natural_spline(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the columns that, beside x itself, span the cubic splines with straight ends."""
    cubes = (np.maximum(x[:, None] - knots, 0) / np.ptp(knots)) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1]) * np.ptp(knots)
    return slopes[:, :-1] - slopes[:, -1:]
