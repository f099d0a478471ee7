"""Make loadings sparse by turning them first, which keeps what they span."""

from __future__ import annotations

import numpy as np

from .sparse_pca import soft_threshold

_TOLERANCE = 1e-10
"""The turning ends when no loading moves by more."""

_MOST_STEPS = 1000


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Turn orthonormal columns so that their squares vary as much as they can."""
    turned = loadings
    for _ in range(_MOST_STEPS):
        squares = turned**2
        slopes = turned * (squares - squares.mean(axis=0))
        left, _, right = np.linalg.svd(loadings.T @ slopes)
        previous = turned
        turned = loadings @ left @ right
        if np.abs(turned - previous).max() < _TOLERANCE:
            break
    return turned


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
