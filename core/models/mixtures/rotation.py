"""Make loadings sparse by turning them first, which keeps what they span."""

from __future__ import annotations

import numpy as np

_TOLERANCE, _MOST_STEPS = 1e-10, 1000


def varimax(loadings: np.ndarray) -> np.ndarray:
    """Turn orthonormal columns so that their squares vary as much as they can."""
    turned = loadings
    for _ in range(_MOST_STEPS):
        left, _, right = np.linalg.svd(
            loadings.T @ (turned * (turned**2 - (turned**2).mean(axis=0)))
        )
        previous, turned = turned, loadings @ left @ right
        if np.abs(turned - previous).max() < _TOLERANCE:
            break
    return turned


def rotated_loadings(matrix: np.ndarray, components: int, shares: np.ndarray) -> np.ndarray:
    """Return (shares, pollutants, components) for the leading axes of ``matrix``.

    Each column is soft-thresholded at a share of its largest entry. The strongest comes first.
    """
    turned = varimax(np.linalg.eigh(matrix.T @ matrix)[1][:, : -components - 1 : -1])
    turned = turned[:, np.argsort(-np.linalg.norm(matrix @ turned, axis=0), kind="stable")]
    largest = turned[np.abs(turned).argmax(axis=0), np.arange(components)]
    turned = turned / largest
    sparse = turned - np.clip(turned, -shares[:, None, None], shares[:, None, None])
    return sparse / np.linalg.norm(sparse, axis=1, keepdims=True)
