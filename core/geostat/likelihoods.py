"""The Gaussian likelihood of several columns at once: exact, or by neighbours (Vecchia 1988)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.spatial import cKDTree

from ..runtime.blas import cholesky, product
from ..runtime.hashing import fixed_permutation
from ..runtime.task import SILENT, Task, slices
from .kernels import SMALLEST_NUGGET_SHARE, Kernel, with_nugget

_CELLS_IN_CACHE = 2**17
_MANY = 20_000


class Likelihood(Protocol):
    """With R the correlation matrix and M the columns, all that a likelihood needs is MᵀR⁻¹M."""

    family: type[Kernel]
    terms: int

    def moments(self, range_: float, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return MᵀR⁻¹M, shape (shares, columns, columns), and log|R|, shape (shares,)."""


class ExactLikelihood:
    """Uses every pair of monitors."""

    def __init__(self, points: np.ndarray, columns: np.ndarray, family: type[Kernel]) -> None:
        self.family = family
        self.terms = len(points)
        self._lags = family.lags(points, points)
        self._columns = columns

    def moments(self, range_: float, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        correlations = self.family.correlation(self._lags, range_)
        if len(shares) == 1:
            factor = cholesky(with_nugget(correlations, shares[0]))
            white = solve_triangular(factor, self._columns, lower=True, check_finite=False)
            return product(white.T, white)[None], 2 * np.log(np.diag(factor)).sum(keepdims=True)
        # A nugget only shifts the diagonal of the tridiagonal form, so one reduction serves every
        # share. It costs a third of an eigendecomposition, which would do the same.
        diagonal, beside, turned = _tridiagonalise(correlations, self._columns)
        grams, log_determinants = [], []
        for share in np.maximum(shares, SMALLEST_NUGGET_SHARE):
            pivots, _, solved, _ = lapack.dptsv(
                share + (1 - share) * diagonal, (1 - share) * beside, turned
            )
            grams.append(product(turned.T, solved))
            log_determinants.append(np.log(pivots).sum())
        return np.array(grams), np.array(log_determinants)


def _tridiagonalise(
    matrix: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With matrix = QTQᵀ, return the diagonal and off-diagonal of T, and Qᵀ times the columns."""
    room = 64 * max(columns.shape) + 8192
    reflectors, diagonal, beside, scales, _ = lapack.dsytrd(matrix.T, lower=1, lwork=room)
    turned = np.array(columns, order="F")
    turned[1:] = lapack.dormqr("L", "T", reflectors[1:, :-1], scales, turned[1:], room)[0]
    return diagonal, beside, turned


class NeighbourLikelihood:
    """Each monitor is conditioned on its nearest predecessors, in a random order.

    Of more than ``terms`` monitors only a sample of the terms is used, but each still conditions
    on all monitors: thinning the monitors themselves would lose the short distances.
    """

    def __init__(
        self,
        points: np.ndarray,
        columns: np.ndarray,
        trend_width: int,
        family: type[Kernel],
        *,
        neighbours: int,
        terms: int,
        task: Task = SILENT,
    ) -> None:
        order = fixed_permutation(len(points))
        neighbours = min(neighbours, len(points) // 3)
        chosen = neighbours + fixed_permutation(len(points) - neighbours, 1)[:terms]
        # A rare category must have a term, or nothing would estimate its effect.
        extremes = np.argsort(order)[np.argmax(np.abs(columns[:, 1:trend_width]), axis=0)]
        chosen = np.union1d(chosen, extremes[extremes >= neighbours])
        rows, near = _predecessors(points, order, chosen, neighbours, task)
        self.family, self.terms = family, len(rows)
        self._rows, self._near, self._columns, self._task = rows, near, columns, task
        self._among, self._to = family.lags_around(points[near] - points[rows, None])

    def moments(self, range_: float, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._moments(lambda lags: self.family.correlation(lags, range_), shares)

    def gram(self, kernel: Kernel) -> np.ndarray:
        """Return MᵀR⁻¹M under any one kernel."""
        return self._moments(kernel.shape, np.array([kernel.share]))[0][0]

    def _moments(
        self, shape: Callable[[np.ndarray], np.ndarray], shares: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        shares = np.maximum(shares, SMALLEST_NUGGET_SHARE)
        width = self._columns.shape[1]
        grams, log_determinants = np.zeros((len(shares), width, width)), np.zeros(len(shares))
        for terms in slices(self.terms, _CELLS_IN_CACHE // self._near.shape[1] ** 2):
            self._task.check()
            among = shape(self._among[terms])
            to = shape(self._to[terms])[:, None, :] * (1 - shares[:, None])
            weights = _solve(among, to, shares)
            variances = np.maximum(1 - (weights * to).sum(axis=2), shares)
            errors = (
                self._columns[self._rows[terms], None] - weights @ self._columns[self._near[terms]]
            )
            white = np.ascontiguousarray((errors / np.sqrt(variances)[:, :, None]).swapaxes(0, 1))
            grams += white.transpose(0, 2, 1) @ white
            log_determinants += np.log(variances).sum(axis=0)
        return grams, log_determinants


def _solve(among: np.ndarray, to: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return simple kriging weights (terms, shares, neighbours)."""
    if len(shares) == 1:
        return np.linalg.solve(with_nugget(among, shares[0]), to.swapaxes(1, 2)).swapaxes(1, 2)
    eigenvalues, eigenvectors = np.linalg.eigh(among)
    spectra = shares[:, None] + (1 - shares[:, None]) * np.maximum(eigenvalues, 0)[:, None, :]
    return (to @ eigenvectors / spectra) @ eigenvectors.transpose(0, 2, 1)


def _predecessors(
    points: np.ndarray, order: np.ndarray, positions: np.ndarray, neighbours: int, task: Task
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows at sorted ``positions`` in the order, and earlier rows near each.

    The order is cut into growing batches, and a row looks only at the batches before its own.
    Any earlier rows make a valid likelihood, and this needs just a few search trees.
    """
    growth = 1.15 if len(points) < _MANY else 1.6
    near, start = [], neighbours
    while start < len(points):
        task.check()
        stop = int(start * growth) + 1
        batch = positions[np.searchsorted(positions, start) : np.searchsorted(positions, stop)]
        if len(batch):
            tree = cKDTree(points[order[:start]], balanced_tree=False, compact_nodes=False)
            near.append(tree.query(points[order[batch]], k=neighbours)[1].reshape(len(batch), -1))
        start = stop
    return order[positions], order[np.vstack(near)]
