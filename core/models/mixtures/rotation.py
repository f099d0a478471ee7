"""Make loadings sparse by turning them first, which keeps what they span."""

from __future__ import annotations

import cmath
from itertools import combinations

import numpy as np

from .sparse_pca import soft_threshold

_TOLERANCE = 1e-10
"""The turning ends when no pair of columns turns by more radians."""

_FLAT = 1e-12
"""Where turning a pair changes the criterion by less, every angle is as good as another."""

_MOST_SWEEPS = 200


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Turn orthonormal columns so that their squares vary as much as they can.

    Each pair of columns in turn goes straight to its best angle (Kaiser 1958), so no step can
    overshoot, and two columns need only one.
    """
    columns = list(loadings.T)
    for _ in range(_MOST_SWEEPS):
        largest_turn = 0.0
        for first, second in combinations(range(len(columns)), 2):
            points = columns[first] + 1j * columns[second]
            angle = _best_angle(points)
            points *= cmath.exp(-1j * angle)
            columns[first] = points.real
            columns[second] = points.imag
            largest_turn = max(largest_turn, abs(angle))
        if largest_turn < _TOLERANCE:
            break
    return np.column_stack(columns)


def _best_angle(points: np.ndarray) -> float:
    """Return how far to turn two columns, which are the real and imaginary parts of ``points``.

    As they turn, the criterion follows a cosine of four times the angle.
    """
    squares = points * points
    wave = complex(squares @ squares) - complex(squares.sum()) ** 2 / len(points)
    return cmath.phase(wave) / 4 if abs(wave) > _FLAT else 0.0


def rotated_loadings(matrix: np.ndarray, components: int, shares: np.ndarray) -> np.ndarray:
    """Return (shares, pollutants, components) for the leading axes of ``matrix``.

    Each column is soft-thresholded at a share of its largest entry. The strongest comes first.
    """
    _, axes = np.linalg.eigh(matrix.T @ matrix)
    turned = varimax(axes[:, ::-1][:, :components])
    strengths = np.linalg.norm(matrix @ turned, axis=0)
    turned = turned[:, np.argsort(-strengths, kind="stable")]
    largest = turned[np.abs(turned).argmax(axis=0), np.arange(components)]
    sparse = soft_threshold(turned / largest, shares[:, None, None])
    return sparse / np.linalg.norm(sparse, axis=1, keepdims=True)
