"""What every kernel can do, and how kernels add and multiply."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from ...runtime.registry import Deferred, Registry
from ..parameters import Estimated

if TYPE_CHECKING:
    import numpy as np

    from ..coordinates import Coordinates
    from .pairs import Pairs
else:
    np = Deferred("numpy")

TERMS: Registry[Term] = Registry("A kernel's term")
"""The terms that a model file can hold, besides the families in ``KERNELS``."""

_STEP = 1e-5
"""Of a central difference in a logarithm. It leaves about ten digits."""


class Gradient(NamedTuple):
    """The slopes of a weighted sum of covariances.

    ``parameters`` has one for the logarithm of each estimated parameter. ``ranges`` has one for
    each pair of places, as if that pair had ranges of its own. Anisotropy is estimated from those.
    """

    parameters: list[float]
    ranges: Any = 0.0


Backward = Callable[["np.ndarray"], Gradient]
"""Takes a weight for each pair of places, and returns the slopes of the weighted sum."""


class Kernel:
    """A covariance function, without noise. ``a + b`` and ``a * b`` are kernels too.

    >>> kernel = Matern32(variance=2, range=300) + Exponential(variance=1, range=50)
    >>> kernel.covariance(Pairs(places, monitors))
    """

    @property
    def spatial(self) -> bool:
        """Whether it depends on the places alone, and not on time or covariates."""
        return all(term.of_place for term in self.terms())

    @property
    def smooth(self) -> bool:
        """Whether it is a smooth function of any distance but zero, as far-field tiles need."""
        return all(term.smooth_in_distance for term in self.terms())

    def covariance(self, pairs: Pairs) -> np.ndarray:
        """Return the covariance of each pair, as a new array."""
        raise NotImplementedError

    def variance_at(self, places: Coordinates) -> Any:
        """Return each place's covariance with itself: one number, if that is the same for all."""
        raise NotImplementedError

    def differentiate(self, pairs: Pairs) -> tuple[np.ndarray, Backward]:
        """Return :meth:`covariance`, which must not be changed, and the way to its slopes."""
        raise NotImplementedError

    def scaled(self, factor: float) -> Kernel:
        """Return the kernel whose covariances are ``factor`` times these."""
        raise NotImplementedError

    def terms(self) -> list[Term]:
        """List the terms that it is built from, whether added or multiplied."""
        raise NotImplementedError

    def with_terms(self, change: Callable[[Term], Kernel]) -> Kernel:
        """Return a copy in which each term is replaced by what ``change`` makes of it."""
        raise NotImplementedError

    def summands(self) -> list[Kernel]:
        """List the kernels that this one is the sum of."""
        return [self]

    def with_ranges_times(self, factor: float) -> Kernel:
        """Return the same kernel for distances that are ``factor`` times as large."""
        return self.with_terms(lambda term: term.stretched(factor))

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self, other)

    def __mul__(self, other: Kernel) -> Kernel:
        return Product(self, other)


@dataclass(frozen=True)
class Term(Kernel):
    """A kernel that is not made of others. Its dataclass fields are its positive parameters.

    A new one needs a ``name`` and :meth:`covariance`. If it depends on distance, make it a
    ``Field`` instead.
    """

    name: ClassVar[str]
    of_place: ClassVar[bool] = False
    """Whether it depends on the places alone, as the smoother over time needs."""
    smooth_in_distance: ClassVar[bool] = False
    """Whether it is a smooth function of any distance but zero, as far-field tiles need."""

    variance: float

    def variance_at(self, places: Coordinates) -> Any:
        return self.variance

    def derivative(self, parameter: str, pairs: Pairs, covariance: np.ndarray) -> np.ndarray:
        """Return the slope of ``covariance`` in the logarithm of a parameter.

        This takes finite differences. Override it where a closed form is quicker.
        """
        if parameter == "variance":
            return covariance
        value = getattr(self, parameter)
        above = replace(self, **{parameter: value * math.exp(_STEP)})
        below = replace(self, **{parameter: value * math.exp(-_STEP)})
        return (above.covariance(pairs) - below.covariance(pairs)) / (2 * _STEP)

    def differentiate(self, pairs: Pairs) -> tuple[np.ndarray, Backward]:
        covariance = self.covariance(pairs)
        return covariance, lambda weights: self.gradient(pairs, covariance, weights)

    def gradient(self, pairs: Pairs, covariance: np.ndarray, weights: np.ndarray) -> Gradient:
        """Return the slopes of the sum of ``weights`` times ``covariance``."""
        derivatives = (self.derivative(name, pairs, covariance) for name in self.estimated())
        return Gradient([float(np.vdot(weights, derivative)) for derivative in derivatives])

    def estimated(self) -> list[str]:
        """Name the parameters that are being estimated."""
        names = (field.name for field in fields(self))
        return [name for name in names if isinstance(getattr(self, name), Estimated)]

    def scaled(self, factor: float) -> Term:
        return replace(self, variance=self.variance * factor)

    def stretched(self, factor: float) -> Term:
        """Return the same term for distances that are ``factor`` times as large."""
        return self

    def terms(self) -> list[Term]:
        return [self]

    def with_terms(self, change: Callable[[Term], Kernel]) -> Kernel:
        return change(self)


@dataclass(frozen=True)
class Combination(Kernel):
    """Two kernels that are added or multiplied."""

    name: ClassVar[str]

    left: Kernel
    right: Kernel

    def terms(self) -> list[Term]:
        return self.left.terms() + self.right.terms()

    def with_terms(self, change: Callable[[Term], Kernel]) -> Kernel:
        return type(self)(self.left.with_terms(change), self.right.with_terms(change))


class Sum(Combination):
    """The kernel of two independent surfaces that are added."""

    name = "sum"

    def covariance(self, pairs: Pairs) -> np.ndarray:
        covariance = self.left.covariance(pairs)
        covariance += self.right.covariance(pairs)
        return covariance

    def variance_at(self, places: Coordinates) -> Any:
        return self.left.variance_at(places) + self.right.variance_at(places)

    def differentiate(self, pairs: Pairs) -> tuple[np.ndarray, Backward]:
        left, left_backward = self.left.differentiate(pairs)
        right, right_backward = self.right.differentiate(pairs)

        def backward(weights: np.ndarray) -> Gradient:
            return _joined(left_backward(weights), right_backward(weights))

        return left + right, backward

    def scaled(self, factor: float) -> Kernel:
        return self.left.scaled(factor) + self.right.scaled(factor)

    def summands(self) -> list[Kernel]:
        return self.left.summands() + self.right.summands()


class Product(Combination):
    """Two values are alike only as far as both kernels say so, such as in space and in time."""

    name = "product"

    def covariance(self, pairs: Pairs) -> np.ndarray:
        covariance = self.left.covariance(pairs)
        covariance *= self.right.covariance(pairs)
        return covariance

    def variance_at(self, places: Coordinates) -> Any:
        return self.left.variance_at(places) * self.right.variance_at(places)

    def differentiate(self, pairs: Pairs) -> tuple[np.ndarray, Backward]:
        left, left_backward = self.left.differentiate(pairs)
        right, right_backward = self.right.differentiate(pairs)

        def backward(weights: np.ndarray) -> Gradient:
            return _joined(left_backward(weights * right), right_backward(weights * left))

        return left * right, backward

    def scaled(self, factor: float) -> Kernel:
        return self.left.scaled(factor) * self.right


def _joined(left: Gradient, right: Gradient) -> Gradient:
    parameters = left.parameters + right.parameters
    if np.isscalar(right.ranges):
        return Gradient(parameters, left.ranges)
    return Gradient(parameters, left.ranges + right.ranges)
