"""Kriging from each place's nearest monitors."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_matrix

from ...runtime import sizes
from ...runtime.task import SILENT, Task, slices
from ..estimation import ridged
from ..kernels import Kernel
from ..likelihoods import NeighbourLikelihood
from ..network import Network
from .exact import row_squares
from .solver import LeaveOneOut

_CELLS_IN_CACHE = 2**17
_CELLS_AT_ONCE = 2**23
_PLACES_PER_SEARCH = 2048


class LocalKriging:
    """The covariates' effects are global, and each neighbourhood has its own intercept.

    A neighbourhood is too small to estimate slopes from. But with one global mean, a prediction
    in a wide gap would fall back to it rather than to the level of its surroundings.
    """

    def __init__(
        self,
        network: Network,
        trend: np.ndarray,
        values: np.ndarray,
        kernel: Kernel,
        neighbours: int,
        trend_terms: int,
        prior: np.ndarray | None = None,
    ) -> None:
        self._network, self._trend, self._kernel = network, trend, kernel
        self._neighbours = min(neighbours, len(network))
        self.coefficients, self._inverse = _fit_trend(
            network, trend, values, kernel, trend_terms, prior
        )
        self._residuals = values - trend @ self.coefficients

    def _search(self, points: np.ndarray, count: int) -> np.ndarray:
        return self._network.tree.query(points, k=count)[1].reshape(len(points), count)

    def _weights(self, points: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ordinary kriging's weights on the monitors ``near``, and its variance."""
        weights, variance = np.empty(near.shape), np.empty(len(near))
        for rows in slices(len(near), _CELLS_IN_CACHE // near.shape[1] ** 2):
            offsets = self._network.points.take(near[rows], axis=0) - points[rows, None]
            among, to = self._kernel.around(offsets)
            solved = np.linalg.solve(among, np.stack([to, np.ones_like(to)], axis=2))
            simple, of_mean = solved[:, :, 0], solved[:, :, 1]
            shortfall = 1 - simple.sum(axis=1)
            multiplier = shortfall / of_mean.sum(axis=1)
            weights[rows] = simple + multiplier[:, None] * of_mean
            variance[rows] = 1 - np.einsum("ij,ij->i", simple, to) + multiplier * shortfall
        return weights, variance

    def _gap(self, trend: np.ndarray, weights: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Return a root of what the slopes' uncertainty adds to the covariance."""
        return (trend - np.einsum("ij,ijk->ik", weights, self._trend[near])) @ self._inverse

    def _solve(
        self, points: np.ndarray, trend: np.ndarray, near: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        weights, variance = self._weights(points, near)
        kriged = np.einsum("ij,ij...->i...", weights, self._residuals[near])
        if trend.shape[1] > 1:
            variance += row_squares(self._gap(trend, weights, near))
        return trend @ self.coefficients + kriged, self._kernel.total * np.maximum(variance, 0)

    def covariance(self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT) -> np.ndarray:
        return np.array([self._covariance(*one, task) for one in zip(xy, trend)])

    def _covariance(self, xy: np.ndarray, trend: np.ndarray, task: Task) -> np.ndarray:
        """Each error is a place's value less its weighted neighbours: Ez, with covariance EKEᵀ."""
        points, count = self._network.embed(xy), len(xy)
        near = self._search(points, self._neighbours)
        weights = self._weights(points, near)[0]
        used, columns = np.unique(near.ravel(), return_inverse=True)
        everywhere = np.vstack([points, self._network.points[used]])
        columns = np.column_stack([np.arange(count), count + columns.reshape(near.shape)])
        entries = np.column_stack([np.ones(count), -weights])
        starts = np.arange(count + 1) * entries.shape[1]
        errors = csr_matrix((entries.ravel(), columns.ravel(), starts)).tocsc()
        gap = self._gap(trend, weights, near)
        joint = gap @ gap.T + self._kernel.share * ((errors @ errors.T).toarray() - np.eye(count))
        for block in slices(len(everywhere), _CELLS_AT_ONCE // len(everywhere)):
            task.check()
            joint += errors[:, block] @ (errors @ self._kernel(everywhere, everywhere[block])).T
        return self._kernel.total * joint

    def mean(self, xy: np.ndarray, trend: np.ndarray) -> np.ndarray:
        return LocalKriging.predict(self, xy, trend)[0]

    def predict(
        self, xy: np.ndarray, trend: np.ndarray, task: Task = SILENT, *, dense: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        points = self._network.embed(xy)
        mean, variance = np.empty((len(xy), *self._residuals.shape[1:])), np.empty(len(xy))

        def solve(rows: slice) -> None:
            near = self._search(points[rows], self._neighbours)
            mean[rows], variance[rows] = self._solve(points[rows], trend[rows], near)

        task.map(solve, self._pieces(len(xy)))
        return mean, variance

    def _pieces(self, count: int) -> list[slice]:
        cells = self._neighbours * max(self._neighbours, 4 * self._trend.shape[1])
        return slices(count, min(_PLACES_PER_SEARCH, 60 * _CELLS_IN_CACHE // cells))

    def held_out(self, rows: np.ndarray, task: Task = SILENT) -> LeaveOneOut:
        network = self._network
        most_at_a_site = int(np.bincount(network.sites).max())
        searched = min(self._neighbours + most_at_a_site, len(network))
        mean, variance = np.empty((2, len(rows)))

        def solve(piece: slice) -> None:
            own = rows[piece]
            near = self._search(network.points[own], searched)
            order = np.argsort(
                network.sites[near] == network.sites[own, None], axis=1, kind="stable"
            )
            near = np.take_along_axis(near, order[:, : searched - most_at_a_site], axis=1)
            mean[piece], variance[piece] = self._solve(network.points[own], self._trend[own], near)

        task.map(solve, self._pieces(len(rows)))
        return LeaveOneOut(
            mean, variance, np.broadcast_to(self.coefficients, (len(rows), len(self.coefficients)))
        )


def _fit_trend(
    network: Network,
    trend: np.ndarray,
    values: np.ndarray,
    kernel: Kernel,
    terms: int,
    prior: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the generalised least-squares coefficients, and a root of their covariance."""
    width = trend.shape[1]
    if width == 1:
        return values.mean(axis=0, keepdims=True), np.zeros((1, 1))
    columns = np.column_stack([trend, values - values.mean(axis=0)])
    likelihood = NeighbourLikelihood(
        network.points, columns, width, type(kernel), neighbours=sizes.TREND_NEIGHBOURS, terms=terms
    )
    gram = likelihood.gram(kernel)
    if prior is not None:
        gram[:width, :width] += prior.T @ prior
    inverse = np.linalg.inv(np.linalg.cholesky(ridged(gram[:width, :width]))).T
    coefficients = (inverse @ inverse.T @ gram[:width, width:]).reshape(width, *values.shape[1:])
    coefficients[0] += values.mean(axis=0)
    return coefficients, inverse
