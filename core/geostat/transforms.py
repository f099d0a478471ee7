"""Transforms of measurements, and the way back to their own units."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from ..runtime.errors import DataError, counted
from ..runtime.registry import Deferred, Registry

if TYPE_CHECKING:
    import numpy as np

    from ..data.table import Table
else:
    np = Deferred("numpy")

TRANSFORMS: Registry[Transform] = Registry("TRANSFORM")
_special = Deferred("scipy.special")


class Transform:
    """A rising map to the scale on which values are normal.

    A ``compositional`` one needs all the parts of a row together, so only mixtures offer it.
    """

    name: ClassVar[str]
    positive: ClassVar[bool] = False
    compositional: ClassVar[bool] = False

    def forward(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def inverse(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def level(self, threshold: float) -> float:
        """Return where on the normal scale the values above a threshold begin."""
        return (
            -np.inf
            if self.positive and threshold <= 0
            else float(self.forward(np.array(threshold)))
        )

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        """Return the terms of the log Jacobian. Only what TRANSFORM=auto can choose needs them."""
        raise NotImplementedError

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a normal value's mean and SD in own units: by quadrature, if not overridden."""
        nodes, weights = _special.roots_hermitenorm(40)
        own = self.inverse(mean[..., None] + np.sqrt(variance)[..., None] * nodes)
        centre = own @ (weights := weights / weights.sum())
        return centre, np.sqrt((own - centre[..., None]) ** 2 @ weights)

    def check_domain(self, measurements: Table) -> None:
        for name, column in zip(measurements.names, measurements.values.T):
            if self.positive and len(bad := np.flatnonzero(column <= 0)):
                raise DataError(
                    f"field '{name}' holds {column[bad[0]]:g} in row {bad[0] + 1} (zero or less in "
                    f"{counted(len(bad), 'row')}), which TRANSFORM={self.name} cannot take; use "
                    "TRANSFORM=sqrt, or list the value in MISSING_CODES if it means no measurement."
                )


@TRANSFORMS.add
class SignedRoot(Transform):
    name = "sqrt"

    def forward(self, values: np.ndarray) -> np.ndarray:
        return np.sign(values) * np.sqrt(np.abs(values))

    def inverse(self, values: np.ndarray) -> np.ndarray:
        return values * np.abs(values)

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        return -np.log(4 * values) / 2

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sd, square = np.sqrt(variance), mean**2 + variance
        ratio = np.clip(mean / np.maximum(sd, 1e-150), -40, 40)
        density = np.exp(-(ratio**2) / 2) / np.sqrt(2 * np.pi)
        own = square * (2 * _special.ndtr(ratio) - 1) + 2 * mean * sd * density
        # E[x⁴] - own², arranged so that a small variance is not lost to rounding.
        spread = 4 * mean**2 * variance + 2 * variance**2 + (square - own) * (square + own)
        return own, np.sqrt(np.maximum(spread, 0))


@TRANSFORMS.add
class Log(Transform):
    name, positive = "log", True

    def forward(self, values: np.ndarray) -> np.ndarray:
        return np.log(values)

    def inverse(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(values)

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        return -np.log(values)

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with np.errstate(over="ignore"):
            return (own := np.exp(mean + variance / 2)), own * np.sqrt(np.expm1(variance))


@TRANSFORMS.add
class CentredLogRatio(Log):
    """Logarithms, which the mixtures centre once each row's gaps are filled."""

    name, compositional = "clr", True

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Close the parts' lognormal means to 1. The SD is by the delta method, part by part."""
        shares = _special.softmax(mean + variance / 2, axis=1)
        weighted = (shares**2 * variance).sum(axis=1, keepdims=True)
        return shares, shares * np.sqrt(np.maximum((1 - 2 * shares) * variance + weighted, 0))


@TRANSFORMS.add
class Identity(Transform):
    name = "none"

    def forward(self, values: np.ndarray) -> np.ndarray:
        return values

    inverse = forward

    def log_slopes(self, values: np.ndarray) -> np.ndarray:
        return np.zeros_like(values)

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return mean, np.sqrt(variance)


def single_transforms() -> list[str]:
    """Name the transforms that take one variable, ``none`` first."""
    names = [name for name, kind in TRANSFORMS.items() if not kind.compositional]
    return sorted(names, key=lambda name: name != "none")
