"""The covariance of a variable that is measured in several periods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ...runtime.record import Record
from ..kernels import Kernel


@dataclass(frozen=True)
class SpaceTime(Kernel):
    """A ``lasting`` pattern, a ``passing`` one that fades over ``memory`` steps, and ``noise``.

    Each pattern is a field, an effect of the site (its nugget), and a trend whose coefficients
    have the prior variances in ``lasting_trend`` or ``passing_trend``. The passing intercept is
    the period's level, which has no memory. As a ``Kernel``, it is that within one period.
    """

    name: ClassVar[str] = "space and time"

    lasting: Kernel
    passing: Kernel
    noise: float
    memory: float
    lasting_trend: np.ndarray
    passing_trend: np.ndarray

    @classmethod
    def of(cls, lasting: Kernel, passing: Kernel, noise: float, *rest: Any) -> SpaceTime:
        nugget, sill = lasting.nugget + passing.nugget + noise, lasting.sill + passing.sill
        larger = max(lasting, passing, key=lambda kernel: kernel.sill)
        return cls(nugget, sill, larger.range, lasting, passing, noise, *rest)

    def shape(self, lags: np.ndarray) -> np.ndarray:
        lasting, passing = (k.sill * k.shape(lags) for k in (self.lasting, self.passing))
        return (lasting + passing) / self.sill

    def persistence(self, steps: np.ndarray) -> np.ndarray:
        """Return the passing pattern's correlation over so many steps of time."""
        return np.exp(-np.minimum(np.abs(steps) / max(self.memory, 1e-100), 100))

    def scaled(self, factor: float) -> SpaceTime:
        fields = self.lasting.scaled(factor), self.passing.scaled(factor)
        trends = self.lasting_trend * factor, self.passing_trend * factor
        return SpaceTime.of(*fields, self.noise * factor, self.memory, *trends)

    def to_record(self) -> dict[str, Any]:
        names = ("noise", "memory", "lasting_trend", "passing_trend")
        fields = {"lasting": self.lasting.to_record(), "passing": self.passing.to_record()}
        return {"family": self.name, **fields, **{name: getattr(self, name) for name in names}}

    @classmethod
    def read(cls, record: Record, columns: int) -> SpaceTime:
        fields = [Kernel.from_record(record.record(name)) for name in ("lasting", "passing")]
        trends = [record.array(f"{name}_trend", columns) for name in ("lasting", "passing")]
        if not fields[0].sill or min(t.min() for t in trends) < 0 or not all(t[0] for t in trends):
            raise record.wrong("lasting", "variances above zero")
        memory = record.number("memory", 0)
        return cls.of(fields[0], fields[1], record.positive("noise"), memory, *trends)
