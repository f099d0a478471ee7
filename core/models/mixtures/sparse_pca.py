"""Sparse PCA by alternating soft thresholding (Shen and Huang 2008).

With Q an orthonormal basis of the design Z, predictive PCA of X is traditional PCA of QᵀX. Both
methods therefore run here, on a small matrix, and for several penalties at once.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

_TOLERANCE = 1e-9
"""The alternation ends when no loading moves by more."""

_MOST_STEPS = 5000

NEGLIGIBLE = 1e-9
"""Of the strongest direction of a design. A weaker one is only rounding."""


def reduce(pollutants: np.ndarray, design: np.ndarray | None) -> np.ndarray:
    """Return the small matrix whose PCA is wanted: predictive given a design, else traditional."""
    if design is None:
        return np.asarray(np.linalg.qr(pollutants, mode="r"))
    return orthonormal(design).T @ pollutants


def orthonormal(design: np.ndarray) -> np.ndarray:
    """Return orthonormal columns that span those of a ``design``, which may be collinear."""
    norms = np.linalg.norm(design, axis=0)
    basis, strengths, _ = np.linalg.svd(design / np.where(norms > 0, norms, 1), full_matrices=False)
    return basis[:, strengths > NEGLIGIBLE * strengths[0]]


def soft_threshold(values: np.ndarray, penalty: np.ndarray) -> np.ndarray:
    """Move ``values`` towards zero by the ``penalty``, and no further than zero."""
    return values - np.minimum(np.maximum(values, -penalty), penalty)


def next_component(matrices: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Extract one component from each of a stack of ``matrices``, each with its penalty share.

    Return unit loadings (stack, pollutants) with their largest entry positive, and the stack
    with that component taken out.
    """
    # In the paper's letters, each matrix X is approximated by uvᵀ, where u has length 1.
    v = _sparse_directions(matrices.swapaxes(1, 2) @ matrices, shares)
    u = matrices @ v
    u /= np.maximum(np.linalg.norm(u, axis=1, keepdims=True), 1e-300)
    deflated = matrices - u * v.swapaxes(1, 2)

    loadings = v[:, :, 0] / np.abs(v).max(axis=1)
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True)
    largest = np.take_along_axis(loadings, np.abs(loadings).argmax(axis=1)[:, None], axis=1)
    return loadings * np.sign(largest) + 0.0, deflated  # Adding zero turns −0 into 0.


def _sparse_directions(grams: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return v for each XᵀX, as (stack, pollutants, 1). It starts from ordinary PCA's."""
    eigenvalues, eigenvectors = np.linalg.eigh(grams)
    lengths = np.sqrt(np.maximum(eigenvalues[:, -1], 1e-200))
    start = eigenvectors[:, :, -1:] * lengths[:, None, None]
    largest = np.abs(start).max(axis=1, keepdims=True)
    penalty = shares[:, None, None] * largest
    tolerance = _TOLERANCE * np.minimum(largest, 1)
    v = start
    for _ in range(_MOST_STEPS):
        # This is Xᵀu, with u = Xv/‖Xv‖.
        unpenalised = grams @ v
        unpenalised /= np.sqrt(np.maximum(v.swapaxes(1, 2) @ unpenalised, 1e-300))
        previous = v
        v = soft_threshold(unpenalised, penalty)
        if (np.abs(v - previous) < tolerance).all():
            break
    # Only a matrix with nothing left in it gives a zero v.
    return np.where(v.any(axis=1, keepdims=True), v, start)


def sparse_loadings(matrix: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """For penalty shares (candidates, components), return (candidates, pollutants, components)."""
    return stacked_loadings(np.repeat(matrix[None], len(shares), axis=0), shares)


def stacked_loadings(matrices: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Do the same where each candidate has its own matrix."""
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
        """Find the way back from XᵀX, the ``gram`` of so many centred training ``rows``.

        ``lost`` is the variance that filling in gaps took from each pollutant.
        """
        cross = loadings.T @ gram
        regression = np.linalg.lstsq(cross @ loadings, cross, rcond=1e-10)[0]
        residual_squares = np.maximum(np.diag(gram) - (cross * regression).sum(axis=0), 0)
        degrees_of_freedom = max(rows - 1 - loadings.shape[1], 1)
        return cls(loadings, regression, residual_squares / degrees_of_freedom + lost)

    def pollutants(
        self, scores: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the standardised pollutants' means and variances, from those of the scores."""
        return scores @ self.regression, variances @ self.regression**2 + self.residual_variance

    def explained_share(self, gram: np.ndarray) -> float:
        """Return the share of the variance in XᵀX, the ``gram``, that the true scores hold."""
        return float(np.trace(self.regression.T @ self.loadings.T @ gram) / np.trace(gram))


def score_sds(loadings: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Return each score's standard deviation, times the root of the number of rows."""
    return np.sqrt(np.maximum((loadings * (gram @ loadings)).sum(axis=0), 1e-300))


def score_correlations(loadings: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Return the absolute correlation of each pair of scores; a lone score gives [0]."""
    sd = score_sds(loadings, gram)
    correlations = loadings.T @ gram @ loadings / np.outer(sd, sd)
    pairs = np.abs(correlations[np.triu_indices(len(sd), 1)])
    return pairs if len(pairs) else np.zeros(1)


def pair_up(likeness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the order and signs that make some mixtures most like those of a reference.

    ``likeness`` is signed, with a row for each of the reference's and a column for each other.
    """
    reference, order = linear_sum_assignment(-np.abs(likeness))
    return order, np.where(likeness[reference, order] < 0, -1.0, 1.0)
