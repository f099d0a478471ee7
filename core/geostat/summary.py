"""A process in a few numbers: all that reports and results know of a model."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .anisotropy import Anisotropy
from .coordinates import Coordinates
from .kernels import Field, Kernel
from .kernels.components import Pattern
from .kernels.pairs import Pairs
from .process import Process


class Scale(NamedTuple):
    """A part of the variance, and the range over which it varies."""

    variance: float
    range: float

    @classmethod
    def of(cls, pattern: Pattern) -> Scale:
        """Sum up a pattern by the range of its first field."""
        range_ = pattern.fields[0].range if pattern.fields else 0.0
        return cls(pattern.sill + pattern.site_variance, range_)


class OverTime(NamedTuple):
    """The two patterns, and the transient one's correlation with the next period, if any is."""

    persistent: Scale
    transient: Scale
    correlation: float | None


class OtherPart(NamedTuple):
    """A summand of a kernel that is no field, by the ``name`` of its terms."""

    name: str
    variance: float

    @classmethod
    def of(cls, kernel: Kernel, monitors: Coordinates) -> OtherPart:
        """Sum up a ``kernel`` by its mean variance at the ``monitors``."""
        name = " times ".join(term.name for term in kernel.terms())
        return cls(name, float(np.mean(kernel.variance_at(monitors))))


@dataclass(frozen=True)
class Summary:
    """The variogram of the residuals within one period, in gstat's terms.

    :param nugget: The noise, with any effects of a site.
    :param sill: The variance of the ``fields``.
    :param range: That of the main field, in the larger pattern if there are two.
    :param scales: The number of fields in the persistent pattern.
    """

    family: str
    nugget: float
    sill: float
    range: float
    fields: tuple[Field, ...]
    scales: int
    others: tuple[OtherPart, ...]
    anisotropy: Anisotropy | None
    over_time: OverTime | None

    @classmethod
    def of(cls, process: Process, monitors: Coordinates) -> Summary:
        """Sum up the ``process`` of a model with these ``monitors``."""
        parts = process.components
        fields = parts.persistent.fields + parts.transient.fields
        larger = max(parts.persistent, parts.transient, key=lambda pattern: pattern.sill)
        family = fields[0].name if len(fields) == 1 else _NAMES.get(len(fields), "several scales")
        over_time = None
        if monitors.timeline is not None:
            family = "space and time"
            memory = parts.fading.memory
            correlation = float(np.exp(-1 / memory)) if memory else None
            over_time = OverTime(Scale.of(parts.persistent), Scale.of(parts.transient), correlation)
        others = parts.persistent.others + parts.transient.others
        return cls(
            family=family,
            nugget=process.noise.nugget + parts.site_variance,
            sill=parts.persistent.sill + parts.transient.sill,
            range=Scale.of(larger).range,
            fields=fields,
            scales=len(parts.persistent.fields),
            others=tuple(OtherPart.of(kernel, monitors) for kernel in others),
            anisotropy=process.anisotropy,
            over_time=over_time,
        )

    @property
    def total(self) -> float:
        """The variance of a measurement about the trend."""
        return self.nugget + self.sill + sum(part.variance for part in self.others)

    def semivariance(self, distances: np.ndarray) -> np.ndarray:
        """Return half the variance of a difference, along the longest range."""
        pairs = Pairs.apart(distances)
        at_any_distance = np.full(len(distances), self.nugget + self.sill)
        return at_any_distance - sum(field.covariance(pairs) for field in self.fields)


_NAMES = {0: "none", 2: "two scales"}
"""For a kernel with so many fields."""
