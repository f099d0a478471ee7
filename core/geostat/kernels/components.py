"""Sort a kernel's terms into what persists, what is transient, and the level of a period."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np

from .fields import Field
from .kernel import Kernel, Product
from .terms import Autoregressive, Linear, PeriodEffect, SiteEffect


@dataclass(frozen=True)
class Pattern:
    """The terms of a pattern over the map. ``others`` are of no kind that is named here."""

    fields: tuple[Field, ...]
    site_effects: tuple[SiteEffect, ...]
    linear: tuple[Linear, ...]
    others: tuple[Kernel, ...]

    @classmethod
    def of(cls, summands: Sequence[Kernel]) -> Pattern:
        """Sort the ``summands`` of a kernel by kind."""
        return cls(
            fields=tuple(term for term in summands if isinstance(term, Field)),
            site_effects=tuple(term for term in summands if isinstance(term, SiteEffect)),
            linear=tuple(term for term in summands if isinstance(term, Linear)),
            others=tuple(t for t in summands if not isinstance(t, (Field, SiteEffect, Linear))),
        )

    @property
    def sill(self) -> float:
        """The variance of the fields."""
        return sum(field.variance for field in self.fields)

    @property
    def site_variance(self) -> float:
        """The variance of the effects of a site."""
        return sum(effect.variance for effect in self.site_effects)

    def effects(self, width: int) -> np.ndarray:
        """Return the variance of the effect of each of the trend's ``width`` columns."""
        variances = np.zeros(width)
        for term in self.linear:
            variances[term.columns] += term.variance
        return variances

    @property
    def over_map(self) -> Kernel:
        """The pattern without its linear effects."""
        return sum_of([*self.fields, *self.others, SiteEffect(self.site_variance)])


@dataclass(frozen=True)
class Components:
    """A kernel as ``persistent + transient * fading + PeriodEffect(level)``.

    The persistent pattern is the same in every period. The transient one changes from each to
    the next. A kernel without time has only the first.
    """

    persistent: Pattern
    transient: Pattern
    fading: Autoregressive
    level: float

    @classmethod
    def of(cls, kernel: Kernel) -> Components:
        """Take a ``kernel`` apart. Any summand of another form counts as persistent."""
        persistent = []
        transient: list[Kernel] = []
        fading = Autoregressive(variance=1.0, memory=0.0)
        level = 0.0
        for summand in kernel.summands():
            if isinstance(summand, PeriodEffect):
                level += summand.variance
            elif not transient and (factors := _pattern_and_fading(summand)):
                pattern, in_time = factors
                transient = pattern.scaled(in_time.variance).summands()
                fading = Autoregressive(variance=1.0, memory=in_time.memory)
            else:
                persistent.append(summand)
        return cls(Pattern.of(persistent), Pattern.of(transient), fading, level)

    @property
    def separable(self) -> bool:
        """Whether time enters only by the fading and the level, as the smoother needs."""
        return all(kernel.spatial for kernel in (*self.persistent.others, *self.transient.others))

    @property
    def site_variance(self) -> float:
        """The variance of both patterns' site effects. Away from a monitor, they are noise."""
        return self.persistent.site_variance + self.transient.site_variance

    @property
    def site_effects(self) -> Kernel:
        """The kernel of those effects."""
        persistent = SiteEffect(self.persistent.site_variance)
        if not self.transient.site_effects:
            return persistent
        return persistent + SiteEffect(self.transient.site_variance) * self.fading


def _pattern_and_fading(kernel: Kernel) -> tuple[Kernel, Autoregressive] | None:
    """Return the two factors of a product with an autoregressive term, in either order."""
    if isinstance(kernel, Product) and isinstance(kernel.right, Autoregressive):
        return kernel.left, kernel.right
    if isinstance(kernel, Product) and isinstance(kernel.left, Autoregressive):
        return kernel.right, kernel.left
    return None


def sum_of(kernels: Sequence[Kernel]) -> Kernel:
    """Add one or more kernels."""
    return reduce(add, kernels)
