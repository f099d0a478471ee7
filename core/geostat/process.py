"""The Gaussian process: what a model believes of a variable before it sees the values."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..runtime.lazy import lazy
from .anisotropy import Anisotropy
from .kernels import Kernel, Linear
from .kernels.components import Components
from .kernels.pairs import Pairs, diagonal
from .noise import Noise


@dataclass(frozen=True, eq=False)
class Process:
    """A measurement is a trend, plus a surface with the ``kernel``, plus ``noise``.

    :param trend: Prior variances of the trend's coefficients, which shrink them as a ridge
        regression does. A column that has none is estimated freely, as in universal kriging.
    :param anisotropy: Applies to all of the kernel's distances.

    >>> Process(Exponential(variance=0.2, range=300), Noise(nugget=0.05))
    """

    kernel: Kernel
    noise: Noise
    trend: tuple[Linear, ...] = ()
    anisotropy: Anisotropy | None = None

    @lazy
    def components(self) -> Components:
        """The kernel's terms, by kind."""
        return Components.of(self.kernel)

    @property
    def has_structure(self) -> bool:
        """Whether there is a surface at all, and not only a trend and noise."""
        return any(term.variance for term in self.kernel.terms())

    @property
    def total_variance(self) -> float:
        """The variance of a new measurement about the trend and its period's level."""
        parts = self.components
        return (
            self.noise.nugget + parts.site_variance + parts.persistent.sill + parts.transient.sill
        )

    def covariance_of_rows(
        self, pairs: Pairs, rows: np.ndarray | slice = slice(None)
    ) -> np.ndarray:
        """Return the covariance among some monitors' measurements, with the noise of those rows."""
        return self.add_noise(self.kernel.covariance(pairs), rows)

    def add_noise(self, covariance: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """Add the noise of these rows to the kernel's covariance among them, in place."""
        variances = diagonal(covariance)
        variances += self.noise.variances(rows, variances)
        return covariance

    def trend_variances(self, width: int) -> np.ndarray:
        """Return the prior variance of each of the trend's coefficients: infinite if it is free."""
        variances = np.full(width, np.inf)
        for term in self.trend:
            variances[term.columns] = term.variance
        return variances

    def with_ridge(self, width: int, strength: float) -> Process:
        """Shrink all coefficients but the intercept. Each varies by the total over ``strength``."""
        if width == 1:
            return self
        return replace(self, trend=(Linear(self.total_variance / strength, 1, width),))

    def take(self, rows: np.ndarray) -> Process:
        """Return the process for some of the monitors' rows."""
        return self if self.noise.known is None else replace(self, noise=self.noise.take(rows))

    def scaled(self, factor: float) -> Process:
        """Multiply every variance."""
        return Process(
            self.kernel.scaled(factor),
            self.noise.scaled(factor),
            tuple(replace(term, variance=term.variance * factor) for term in self.trend),
            self.anisotropy,
        )
