"""The Gaussian likelihood of any process, with its gradient."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...runtime.task import SILENT, Task
from ..least_squares import GramTrend, inverse_root, log_determinant_of
from ..parameters import Estimated
from ..process import Process
from .blocks import Block, Sums
from .stretch import Stretch

LEAST_MEAN_SQUARE = 1e-24
"""Keeps a variance positive where the trend fits exactly."""


class Deviance(NamedTuple):
    """log|K| + yᵀK⁻¹y, once all variances are multiplied by ``scale``."""

    value: float
    scale: float


@dataclass(frozen=True)
class Likelihood:
    """Takes its ``blocks`` as independent, but for the trend that they share.

    Each block's columns are the ``width`` of that trend, and then the values. A coefficient
    that has a prior in the process is integrated out, and any other is at its best value.

    :param free_scale: Whether a process gives its variances only up to a common factor. The
        best factor has a closed form, which spares the optimiser a parameter.
    """

    blocks: Sequence[Block]
    width: int
    free_scale: bool = False
    task: Task = SILENT

    @property
    def terms(self) -> int:
        """The number of rows whose density it is."""
        return sum(map(len, self.blocks))

    def deviance(self, process: Process, stretch: Stretch | None = None) -> Deviance:
        """Return minus twice the log-likelihood, without its constant."""
        sums = []
        for block in self.blocks:
            self.task.check()
            sums.append(block.sums(process, stretch))
        return _Pooled(self, process, sums).deviance

    def differentiate(
        self, process: Process, stretch: Stretch | None = None
    ) -> tuple[Deviance, np.ndarray]:
        """Return the deviance, and its slopes in the positions of the estimated parameters."""
        if self.width or self.free_scale:
            return self._differentiate_together(self.blocks, process, stretch)
        # The blocks share nothing, so only one at a time needs to be in memory.
        parts = [self._differentiate_together([block], process, stretch) for block in self.blocks]
        value = sum(deviance.value for deviance, _ in parts)
        return Deviance(value, scale=1.0), np.sum([gradient for _, gradient in parts], axis=0)

    def _differentiate_together(
        self, blocks: Sequence[Block], process: Process, stretch: Stretch | None
    ) -> tuple[Deviance, np.ndarray]:
        sums = []
        backwards = []
        for block in blocks:
            self.task.check()
            own_sums, backward = block.differentiate(process, stretch)
            sums.append(own_sums)
            backwards.append(backward)
        pooled = _Pooled(self, process, sums)
        combinations = pooled.combinations()
        slopes = [backward(combinations) for backward in backwards]
        gradient = [
            np.sum([block.kernel for block in slopes], axis=0),
            np.sum([block.noise for block in slopes], axis=0),
            pooled.trend_slopes(),
            np.sum([block.stretch for block in slopes], axis=0),
        ]
        return pooled.deviance, np.concatenate(gradient)


class _Pooled:
    """The blocks' sums together, with the trend and the scale solved for."""

    def __init__(self, likelihood: Likelihood, process: Process, sums: Sequence[Sums]) -> None:
        self._process = process
        self._variances = process.trend_variances(likelihood.width)
        gram = np.sum([block.gram for block in sums], axis=0)
        trend = GramTrend(gram, likelihood.width, self._variances)
        self._coefficients = trend.coefficients[:, 0]

        # The root is of the posterior covariance of the coefficients that have a prior.
        self._shrunk = np.flatnonzero(np.isfinite(self._variances))
        prior = self._variances[self._shrunk]
        self._root = inverse_root(gram[np.ix_(self._shrunk, self._shrunk)] + np.diag(1 / prior))
        log_determinant = sum(block.log_determinant for block in sums)
        log_determinant += np.log(prior).sum() - log_determinant_of(self._root)

        terms = likelihood.terms
        squares = max(float(trend.residual_gram[0, 0]), LEAST_MEAN_SQUARE * terms)
        scale = squares / terms if likelihood.free_scale else 1.0
        value = log_determinant + terms * np.log(scale) + squares / scale
        self.deviance = Deviance(float(value), scale)

    def combinations(self) -> np.ndarray:
        """Return the T for which the deviance changes as log|K| + trace(Tᵀ gram T) does."""
        residual = np.append(-self._coefficients, 1) / np.sqrt(self.deviance.scale)
        combinations = np.zeros((len(residual), len(self._shrunk) + 1))
        combinations[self._shrunk, :-1] = self._root
        combinations[:, -1] = residual
        return combinations

    def trend_slopes(self) -> list[float]:
        """Return the slopes in the logarithms of the trend's estimated prior variances."""
        mean_squares = self._coefficients**2 / self.deviance.scale
        mean_squares[self._shrunk] += np.sum(self._root**2, axis=1)
        by_column = 1 - mean_squares / self._variances
        estimated = (term for term in self._process.trend if isinstance(term.variance, Estimated))
        return [float(by_column[term.columns].sum()) for term in estimated]
