"""Covariance families. A new one is a class here, with a name and a correlation function."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from ..runtime.registry import Deferred, Registry

if TYPE_CHECKING:
    import numpy as np

    from ..runtime.record import Record
else:
    np = Deferred("numpy")

KERNELS: Registry[Kernel] = Registry("COVARIANCE")
SMALLEST_NUGGET_SHARE = 1e-10  # Keeps a matrix with no nugget invertible.
_distance = Deferred("scipy.spatial.distance")


@dataclass(frozen=True)
class Kernel:
    """nugget·1(i = j) + sill·ρ(lag / range). ``sill`` is the partial sill; 0 means no structure.

    Matrices are in units of :attr:`total`. Lags are all that a family needs to know of two points,
    and a likelihood keeps them while it tries parameters. Only a family that is ``smooth`` at
    every lag but zero gets the far-field tiles.
    """

    name: ClassVar[str]
    smooth: ClassVar[bool] = False

    nugget: float
    sill: float
    range: float

    @classmethod
    def correlation(cls, lags: np.ndarray, range_: float) -> np.ndarray:
        """Return ρ, as a new array."""
        raise NotImplementedError

    @classmethod
    def lags(cls, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return _distance.cdist(a, b)

    @classmethod
    def lags_around(cls, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For neighbourhoods (sets, k, axes), return the lags within each and to its origin."""
        squares = np.einsum("ijk,ijk->ij", offsets, offsets)[:, :, None]
        ones = np.ones_like(squares)
        left = np.concatenate([offsets, squares, ones], axis=2)
        right = np.concatenate([-2 * offsets, ones, squares], axis=2)
        among = left @ np.ascontiguousarray(right.transpose(0, 2, 1))
        return np.sqrt(np.abs(among, out=among), out=among), np.linalg.norm(offsets, axis=2)

    @classmethod
    def lags_within(cls, sets: np.ndarray) -> np.ndarray:
        """Return the lags within each of some sets of points, (sets, points, axes)."""
        if len(sets) == 1:
            return cls.lags(sets[0], sets[0])[None]
        lags = cls.lags_around(sets - sets[:, :1])[0]
        np.einsum("gii->gi", lags)[...] = 0
        return lags

    def scaled(self, factor: float) -> Kernel:
        """Multiply every variance."""
        return replace(self, nugget=self.nugget * factor, sill=self.sill * factor)

    @property
    def total(self) -> float:
        return self.nugget + self.sill

    @property
    def share(self) -> float:
        """The nugget's share of the total variance."""
        return max(self.nugget / self.total, SMALLEST_NUGGET_SHARE)

    def shape(self, lags: np.ndarray) -> np.ndarray:
        return self.correlation(lags, self.range)

    def at(self, lags: np.ndarray) -> np.ndarray:
        correlations = self.shape(lags)
        correlations *= 1 - self.share
        return correlations

    def __call__(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """Relate different measurements, which never share a nugget."""
        return self.at(self.lags(a, b))

    def among(self, points: np.ndarray) -> np.ndarray:
        return with_nugget(self.shape(self.lags(points, points)), self.share)

    def around(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each neighbourhood's own matrix, and its column for the origin."""
        among, to = self.lags_around(offsets)
        return with_nugget(self.shape(among), self.share), self.at(to)

    def to_record(self) -> dict[str, Any]:
        return {"family": self.name, **asdict(self)}

    @staticmethod
    def from_record(record: Record) -> Kernel:
        nugget, sill = record.number("nugget", 0), record.number("sill", 0)
        if nugget + sill == 0:
            raise record.wrong("sill", "above zero where the nugget is zero")
        if record.choice("family", [*KERNELS, TwoScales.name]) == TwoScales.name:
            if record.number("short_share", 0) > 1:
                raise record.wrong("short_share", "at most 1")
            short = record.number("short_share"), record.positive("short_range")
            return TwoScales(nugget, sill, record.positive("range"), *short)
        return KERNELS[record.text("family")](nugget, sill, record.positive("range"))


def with_nugget(correlations: np.ndarray, share: float) -> np.ndarray:
    """Mix in the nugget's share of the variance, in place. The last two axes are square."""
    correlations *= 1 - max(share, SMALLEST_NUGGET_SHARE)
    np.einsum("...ii->...i", correlations)[...] = 1.0
    return correlations


def _exponent(lags: np.ndarray, rate: float) -> np.ndarray:
    # Beyond -100 the correlation is nil, and its products would be slow denormal numbers.
    return np.maximum(scaled := lags * -rate, -100.0, out=scaled)


@KERNELS.add
class Exponential(Kernel):
    name, smooth = "exponential", True

    @classmethod
    def correlation(cls, lags: np.ndarray, range_: float) -> np.ndarray:
        return np.exp(x := _exponent(lags, 1 / range_), out=x)


@KERNELS.add
class Matern32(Kernel):
    name, smooth = "matern32", True

    @classmethod
    def correlation(cls, lags: np.ndarray, range_: float) -> np.ndarray:
        x = _exponent(lags, 3**0.5 / range_)
        return (1 - x) * np.exp(x, out=x)


@KERNELS.add
class Matern52(Kernel):
    name, smooth = "matern52", True

    @classmethod
    def correlation(cls, lags: np.ndarray, range_: float) -> np.ndarray:
        x = _exponent(lags, 5**0.5 / range_)
        return (1 + x * (x / 3 - 1)) * np.exp(x, out=x)


@KERNELS.add
class Spherical(Kernel):
    name = "spherical"

    @classmethod
    def correlation(cls, lags: np.ndarray, range_: float) -> np.ndarray:
        x = np.minimum(lags / range_, 1)
        return 1 - x * (1.5 - 0.5 * x * x)


@KERNELS.add
class Gaussian(Kernel):
    name = "gaussian"

    @classmethod
    def correlation(cls, lags: np.ndarray, range_: float) -> np.ndarray:
        return np.exp(x := _exponent(lags * lags, range_**-2), out=x)


@dataclass(frozen=True)
class TwoScales(Matern32):
    """The automatic model's kernel: a share of the sill is exponential, with its own range."""

    name: ClassVar[str] = "two scales"

    short_share: float
    short_range: float

    def shape(self, lags: np.ndarray) -> np.ndarray:
        main, short = (
            self.correlation(lags, self.range),
            Exponential.correlation(lags, self.short_range),
        )
        short -= main
        short *= self.short_share
        return np.add(main, short, out=main)
