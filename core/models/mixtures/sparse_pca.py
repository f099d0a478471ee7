"""Sparse PCA by alternating soft thresholding (Shen and Huang 2008).

With Q an orthonormal basis of the design Z, predictive PCA of X is traditional PCA of QᵀX. Both
methods therefore run here, on a small matrix, and for several penalties at once.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

_TOLERANCE = 1e-9
_MOST_STEPS = 5000


def reduce(pollutants: np.ndarray, design: np.ndarray | None) -> np.ndarray:
    """Return the small matrix whose PCA is wanted: predictive given a design, else traditional."""
    if design is None:
        return np.asarray(np.linalg.qr(pollutants, mode="r"))
    return orthonormal(design).T @ pollutants


def orthonormal(design: np.ndarray) -> np.ndarray:
    norms = np.linalg.norm(design, axis=0)
    basis, strengths, _ = np.linalg.svd(design / np.where(norms > 0, norms, 1), full_matrices=False)
    return basis[:, strengths > 1e-9 * strengths[0]]


def next_component(matrices: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Extract one component from each of a stack of matrices, each with its own penalty share.

    Return unit loadings (stack, pollutants) with their largest entry positive, and the stack
    with that component taken out.
    """
    grams = matrices.transpose(0, 2, 1) @ matrices
    eigenvalues, eigenvectors = np.linalg.eigh(grams)
    v = eigenvectors[:, :, -1:] * np.sqrt(np.maximum(eigenvalues[:, -1], 1e-200))[:, None, None]
    penalty = shares[:, None, None] * np.abs(v).max(axis=1, keepdims=True)
    tolerance = _TOLERANCE * np.minimum(np.abs(v).max(axis=1, keepdims=True), 1)
    start = v
    for _ in range(_MOST_STEPS):
        # y = Xᵀu with u = Xv/‖Xv‖.
        y = grams @ v
        y /= np.sqrt(np.maximum(v.transpose(0, 2, 1) @ y, 1e-300))
        previous, v = v, y - np.minimum(np.maximum(y, -penalty), penalty)
        if (np.abs(v - previous) < tolerance).all():
            break
    # Only a matrix with nothing left in it gives a zero v.
    v = np.where(v.any(axis=1, keepdims=True), v, start)
    u = matrices @ v
    u /= np.maximum(np.linalg.norm(u, axis=1, keepdims=True), 1e-300)
    loadings = v[:, :, 0] / np.abs(v).max(axis=1)
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    largest = np.take_along_axis(loadings, np.abs(loadings).argmax(axis=1)[:, None], axis=1)
    return loadings * np.sign(largest) + 0.0, matrices - u * v.transpose(0, 2, 1)


def sparse_loadings(matrix: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For penalty shares (candidates, components), return (candidates, pollutants, components)."""
    matrices = np.repeat(matrix[None], len(shares), axis=0)
    columns = []
    for component_shares in shares.T:
        loadings, matrices = next_component(matrices, component_shares)
        columns.append(loadings)
    return np.stack(columns, axis=2)


@dataclass(frozen=True)
class Mixtures:
    """Loadings (pollutants, components), and the way back from scores to pollutants.

    Sparse loadings are not orthogonal, so the way back is the ``regression`` (components,
    pollutants) of the training pollutants on their scores, with its ``residual_variance``.
    """

    loadings: np.ndarray
    regression: np.ndarray
    residual_variance: np.ndarray
    rotated: bool = False

    @classmethod
    def learn(
        cls, loadings: np.ndarray, gram: np.ndarray, rows: int, lost: np.ndarray | float = 0.0
    ) -> Mixtures:
        """``gram`` is XᵀX of the ``rows`` centred training rows, less a ``lost`` variance."""
        cross = loadings.T @ gram
        regression = np.linalg.lstsq(cross @ loadings, cross, rcond=1e-10)[0]
        residual = np.maximum(np.diag(gram) - (cross * regression).sum(axis=0), 0)
        return cls(loadings, regression, residual / max(rows - 1 - loadings.shape[1], 1) + lost)

    def pollutants(
        self, scores: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the standardised pollutants' means and variances, from those of the scores."""
        return scores @ self.regression, variances @ self.regression**2 + self.residual_variance


def score_correlations(loadings: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Return the absolute correlation of each pair of scores; a lone score gives [0]."""
    covariance = loadings.T @ gram @ loadings
    sd = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
    pairs = np.abs(covariance / np.outer(sd, sd))[np.triu_indices(len(sd), 1)]
    return pairs if len(pairs) else np.zeros(1)
