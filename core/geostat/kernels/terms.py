"""The terms that do not depend on distance: of a site, of covariates and of time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...runtime.registry import Deferred
from .fields import exponent
from .kernel import TERMS, Term

if TYPE_CHECKING:
    import numpy as np

    from ..coordinates import Coordinates
    from .pairs import Pairs
else:
    np = Deferred("numpy")


@TERMS.add
class SiteEffect(Term):
    """What all measurements at one site share, and no other site does."""

    name = "site"
    of_place = True

    def covariance(self, pairs: Pairs) -> np.ndarray:
        return float(self.variance) * pairs.same_site


@TERMS.add
class PeriodEffect(Term):
    """A level that all places share in one period, and no other period does."""

    name = "period"

    def covariance(self, pairs: Pairs) -> np.ndarray:
        return float(self.variance) * pairs.same_period


@TERMS.add
@dataclass(frozen=True)
class Autoregressive(Term):
    """A correlation that falls by the factor e over ``memory`` periods. With 0, there is none."""

    name = "autoregressive"

    memory: float

    def correlation(self, steps: np.ndarray) -> np.ndarray:
        """Return the correlation over so many usual intervals between periods."""
        x = exponent(steps, 1 / max(self.memory, 1e-100))
        return np.exp(x, out=x)

    def covariance(self, pairs: Pairs) -> np.ndarray:
        covariance = self.correlation(pairs.time_lag)
        covariance *= self.variance
        return covariance

    def derivative(self, parameter: str, pairs: Pairs, covariance: np.ndarray) -> np.ndarray:
        if parameter == "memory":
            return covariance * pairs.time_lag / self.memory
        return super().derivative(parameter, pairs, covariance)


@TERMS.add
@dataclass(frozen=True)
class Linear(Term):
    """Effects of the trend's columns from ``start`` up to ``stop``, each with this variance."""

    name = "linear"

    start: int
    stop: int

    @property
    def columns(self) -> slice:
        return slice(self.start, self.stop)

    def covariance(self, pairs: Pairs) -> np.ndarray:
        return self.variance * pairs.trend_products(self.start, self.stop)

    def variance_at(self, places: Coordinates) -> np.ndarray:
        return self.variance * np.sum(places.trend[..., self.columns] ** 2, axis=-1)
