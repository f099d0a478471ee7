"""The part of a measurement that no other measurement shares."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .parameters import Estimated

LEAST_SHARE = 1e-10
"""Of the surface's variance. So much noise keeps a matrix invertible even with no nugget."""


@dataclass(frozen=True, eq=False)
class Noise:
    """A variance for each row: the ``nugget``, plus what is ``known`` of that row's own error.

    A new measurement has the nugget alone.
    """

    nugget: float
    known: np.ndarray | None = None

    def variances(self, rows: np.ndarray | slice = slice(None), surface: Any = 0.0) -> Any:
        """Return the variance of these rows: one number, if that is the same for all.

        ``surface`` is the kernel's variance at them, which sets the least noise there can be.
        """
        variances = self.nugget if self.known is None else self.nugget + self.known[rows]
        return np.maximum(variances, LEAST_SHARE * surface)

    def gradient(self, weights: np.ndarray) -> list[float]:
        """Return the slope of a weighted sum of variances in each estimated logarithm."""
        if isinstance(self.nugget, Estimated):
            return [self.nugget * float(weights.sum())]
        return []

    def take(self, rows: np.ndarray) -> Noise:
        """Keep some rows."""
        return self if self.known is None else Noise(self.nugget, self.known[rows])

    def scaled(self, factor: float) -> Noise:
        """Multiply every variance."""
        return Noise(self.nugget * factor, None if self.known is None else self.known * factor)
