"""The intervals of a regression's effects, with every source of error that we know of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from .clustering import Jackknife, Neighbourhoods


class Interval(NamedTuple):
    se: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan

    @classmethod
    def of(cls, estimate: float, error: float, freedom: float) -> Interval:
        margin = stdtrit(freedom, 0.975) * error
        p = 2 * stdtr(freedom, -abs(estimate) / error) if error > 0 else np.nan
        return cls(error, estimate - margin, estimate + margin, p)


@dataclass(frozen=True)
class Uncertainty:
    """Errors by coefficient. ``plain`` takes subjects as independent, with so much ``freedom``.

    ``by_place`` and ``by_field`` are jackknives over neighbourhoods and over the user's clusters.
    ``monitors`` is from so many ``replicates`` of them.
    """

    plain: np.ndarray
    freedom: float
    by_place: Jackknife | None = None
    neighbourhoods: Neighbourhoods | None = None
    by_field: Jackknife | None = None
    monitors: np.ndarray | None = None
    replicates: int = 0

    @property
    def objection(self) -> str | None:
        if not (self.neighbourhoods and (towns := self.neighbourhoods.few_towns)):
            return None
        return (
            f"the subjects live in {towns} separate areas, too few to tell the exposure's effect "
            "from other differences between them; add a field that names the area to CONFOUNDERS"
        )

    def naive(self, i: int, estimate: float) -> Interval:
        return Interval.of(estimate, self.plain[i], self.freedom)

    def interval(self, i: int, estimate: float) -> Interval:
        """Take the widest account of the subjects' error, and add that of the monitors."""
        accounts = [(self.plain[i], self.freedom)]
        accounts += [(j.errors[i], j.freedom) for j in (self.by_place, self.by_field) if j]
        if np.isnan(accounts).any():
            return Interval()
        error, freedom = max(accounts, key=lambda a: a[0] * stdtrit(a[1], 0.975))
        if self.monitors is None:
            return Interval.of(estimate, error, freedom)
        variances = np.array([error, self.monitors[i]]) ** 2
        # Satterthwaite's degrees of freedom.
        shares = variances / max(variances.sum(), 1e-300)
        freedom = 1 / max(shares**2 @ (1 / freedom, 1 / (self.replicates - 1)), 1e-12)
        return Interval.of(estimate, float(np.sqrt(variances.sum())), freedom)
