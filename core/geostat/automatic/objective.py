"""The posterior density of the automatic model's parameters, with its exact gradient.

Values have unit variance, and so have the places. The parameters are the logarithms of a nugget, of
the variance and range of a Matérn 3/2 field and of an exponential one, the exponent (a, b) of the
anisotropy, and the logarithm of the variance of each part of the ridge.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from ...runtime.blas import cholesky, product
from ...runtime.task import Task

NUGGET, MAIN, MAIN_RANGE, SHORT, SHORT_RANGE, A, B, RIDGE = range(8)
_PRIORS = [(-2, 2), (-1, 2), (-1, 1.5), (-2, 1), (-2.3, 1), (0, 0.35), (0, 0.35)]
RIDGE_PRIORS = {
    "numbers": (-1, 2),
    "categories": (-1, 2),
    "curved": (-2, 1.5),
    "varying": (-2.5, 1.5),
}
_INTERCEPT_VARIANCE = 100.0
_BOUNDS = 7  # Prior standard deviations.
_SMALLEST_NUGGET = 1e-7  # Of the total variance.
_MOST_STEPS = 40


class Block:
    """Monitors whose residuals are taken as independent of those in other blocks."""

    def __init__(self, places: np.ndarray, columns: np.ndarray) -> None:
        self.columns, (self.squares, self.height) = columns, squared_offsets(places)


def squared_offsets(places: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
    """A squared distance under any anisotropy is a weighted sum of the first, plus the second."""
    east, north, *up = (axis[:, None] - axis for axis in places.T)
    squares = np.stack([east**2 + north**2, east**2 - north**2, 2 * east * north])
    return squares, up[0] ** 2 if up else 0.0


def maximise(
    deviance: Callable[[np.ndarray], tuple[float, np.ndarray]],
    priors: np.ndarray,
    held: Mapping[int, float],
    terms: int,
    task: Task,
) -> tuple[np.ndarray, float]:
    """Return the most probable parameters, and the log-likelihood of so many ``terms`` there.

    ``priors`` has a mean and an SD for each parameter. Those that are ``held`` stay fixed.
    """
    centre, spread = priors.T
    bounds = centre[:, None] + np.outer(spread, [-_BOUNDS, _BOUNDS])
    for position, value in held.items():
        bounds[position] = value

    def penalised(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        task.check()
        value, gradient = deviance(parameters)
        z = (parameters - centre) / spread
        return (value + z @ z) / 2, gradient / 2 + z / spread

    start, options = np.clip(centre, *bounds.T), {"maxiter": _MOST_STEPS, "ftol": 2e-4}
    found = minimize(penalised, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    z = (found.x - centre) / spread
    return found.x, float(z @ z / 2 - found.fun - terms * np.log(2 * np.pi) / 2)


class _Solved(NamedTuple):
    distances: np.ndarray
    main: np.ndarray
    short: np.ndarray
    precision: np.ndarray
    solved: np.ndarray


class Objective:
    """Each block's columns are the ridge's, with the given ``owners``, and then the values."""

    def __init__(self, blocks: Sequence[Block], owners: np.ndarray, parts: Sequence[str]) -> None:
        self._blocks, self._owners = blocks, owners
        self.priors = np.array([*_PRIORS, *map(RIDGE_PRIORS.get, parts)])

    def deviance(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        """Return log|K| + yᵀK⁻¹y and its gradient. The blocks share the trend's coefficients."""
        sizes, (weights, slopes) = np.exp(parameters), stretch(*parameters[[A, B]])
        variances = np.append(_INTERCEPT_VARIANCE, sizes[RIDGE:])[self._owners]
        gram, deviance = np.zeros((len(variances) + 1,) * 2), np.log(variances).sum()
        solutions = []
        for block in self._blocks:
            solution, log_determinant = _solve(block, sizes, weights)
            gram += product(block.columns.T, solution.solved)
            deviance += log_determinant
            solutions.append(solution)
        factor = cholesky(gram[:-1, :-1] + np.diag(1 / variances))
        root = lapack.dtrtri(factor, lower=1)[0]
        coefficients = root.T @ (root @ gram[:-1, -1])
        deviance += 2 * np.log(np.diag(factor)).sum() + gram[-1, -1] - coefficients @ gram[:-1, -1]

        gradient = np.zeros(len(parameters))
        unused = 1 - ((root**2).sum(axis=0) + coefficients**2) / variances
        gradient[RIDGE:] = np.bincount(self._owners, unused)[1:]
        turn = np.block([[root.T, -coefficients[:, None]], [np.zeros(len(root)), 1]])
        for block, solution in zip(self._blocks, solutions):
            gradient[:RIDGE] += _slopes(
                block, solution, product(solution.solved, turn), sizes, slopes
            )
        return float(deviance), gradient


def nugget_of(sizes: np.ndarray) -> float:
    """Keep a smooth surface's matrix invertible."""
    return float(sizes[NUGGET] + _SMALLEST_NUGGET * (sizes[MAIN] + sizes[SHORT]))


def stretch(a: float, b: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights of a block's ``squares``, and their slopes in a and b."""
    size, exponent = np.hypot(a, b) + 1e-6, np.array([a, b])
    cosh, sinh = np.cosh(2 * size), np.sinh(2 * size) / size
    along = np.array([2 * sinh, *(exponent * (2 * cosh - sinh) / size**2)])
    return np.array([cosh, *(sinh * exponent)]), np.outer(exponent, along) + sinh * np.eye(3)[1:]


def _solve(block: Block, sizes: np.ndarray, weights: np.ndarray) -> tuple[_Solved, float]:
    squared = np.einsum("k,kij->ij", weights, block.squares)
    squared += block.height
    distances = np.sqrt(np.abs(squared, out=squared), out=squared)
    scaled = distances * (3**0.5 / sizes[MAIN_RANGE])
    main = sizes[MAIN] * np.exp(-np.minimum(scaled, 100))
    short = sizes[SHORT] * np.exp(np.maximum(distances / -sizes[SHORT_RANGE], -100))
    covariance = (1 + scaled) * main + short
    np.einsum("ii->i", covariance)[:] += nugget_of(sizes)
    factor = cholesky(covariance)
    root = lapack.dtrtri(factor.T)[0]
    precision = product(root, root.T)
    solution = _Solved(distances, main, short, precision, product(precision, block.columns))
    return solution, 2 * np.log(np.diag(factor)).sum()


def _slopes(
    block: Block, solution: _Solved, turned: np.ndarray, sizes: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Sum (K⁻¹ - K⁻¹yyᵀK⁻¹) times the slope of K in each of the kernel's parameters."""
    distances, rate = solution.distances, 3**0.5 / sizes[MAIN_RANGE]
    residual = solution.precision - product(turned, turned.T)
    main, short = residual * solution.main, residual * solution.short
    stretched, trace = main * distances, np.trace(residual)
    by_square = main * (rate**2 / -2)
    by_square -= short / np.maximum(distances * (2 * sizes[SHORT_RANGE]), 1e-12)
    return np.array(
        [
            sizes[NUGGET] * trace,
            main.sum() + rate * stretched.sum() + _SMALLEST_NUGGET * sizes[MAIN] * trace,
            rate**2 * np.vdot(stretched, distances),
            short.sum() + _SMALLEST_NUGGET * sizes[SHORT] * trace,
            np.vdot(short, distances) / sizes[SHORT_RANGE],
            *(slopes @ (block.squares.reshape(3, -1) @ by_square.ravel())),
        ]
    )
