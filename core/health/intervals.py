"""Intervals and tests of a regression's effects, with every source of error that we know of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtr, stdtrit

from ..models.glm import inverted


class Interval(NamedTuple):
    se: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan

    @classmethod
    def of(cls, estimate: float, variance: float, freedom: float) -> Interval:
        error = float(np.sqrt(abs(variance)))
        margin = stdtrit(freedom, 0.975) * error
        p = 2 * stdtr(freedom, -abs(estimate) / error) if error > 0 else np.nan
        return cls(error, estimate - margin, estimate + margin, p)


class Account(NamedTuple):
    """One estimate of the coefficients' covariance, with its degrees of freedom."""

    covariance: np.ndarray
    freedom: float


@dataclass(frozen=True)
class Uncertainty:
    """``plain`` takes the rows as independent, and each of ``clustered`` only some clusters.

    ``monitors`` is what drawing those again does. A contrast has a weight for each coefficient.
    """

    coefficients: np.ndarray
    settled: np.ndarray
    plain: Account
    clustered: tuple[Account, ...] = ()
    monitors: Account | None = None

    def estimate(self, contrast: np.ndarray) -> float:
        return float(contrast @ self.coefficients) if self.settled[contrast != 0].all() else np.nan

    def naive(self, contrast: np.ndarray) -> Interval:
        if np.isnan(estimate := self.estimate(contrast)):
            return Interval()
        return Interval.of(
            estimate, contrast @ self.plain.covariance @ contrast, self.plain.freedom
        )

    def interval(self, contrast: np.ndarray) -> Interval:
        """Take the widest account of the subjects' error, with that of the monitors added."""
        estimate, accounts = self.estimate(contrast), self._accounts(contrast[None])
        if np.isnan(estimate) or not accounts:
            return Interval()
        found = (Interval.of(estimate, a.covariance[0, 0], a.freedom) for a in accounts)
        return max(found, key=lambda interval: interval.high)

    def joint_p(self, contrasts: np.ndarray) -> float:
        """Test that several contrasts are all zero, by the most cautious account."""
        estimates, count = np.array([self.estimate(c) for c in contrasts]), len(contrasts)
        found: list[float] = []
        for account in self._accounts(contrasts) if count and np.isfinite(estimates).all() else ():
            scale = np.sqrt(np.maximum(np.diag(account.covariance), 1e-300))
            z = estimates / scale
            statistic = z @ inverted(account.covariance / np.outer(scale, scale), 1e-12) @ z / count
            if found:
                # Hotelling's T², since every entry of this covariance is estimated.
                spare = account.freedom - count + 1
                found.append(
                    fdtrc(count, spare, statistic * spare / account.freedom)
                    if spare >= 1
                    else np.nan
                )
            else:
                found.append(fdtrc(count, min(account.freedom, 1e7), statistic))
        return float(np.max(found)) if found else np.nan

    def _accounts(self, contrasts: np.ndarray) -> list[Account]:
        """Return each account of the contrasts, the plain one first; none if one is unknown."""
        found = []
        for account in (self.plain, *self.clustered):
            covariance, freedom = contrasts @ account.covariance @ contrasts.T, account.freedom
            if np.isnan(covariance).any():
                return []
            if self.monitors is not None:
                own = np.diag(covariance)
                covariance = covariance + contrasts @ self.monitors.covariance @ contrasts.T
                share = np.mean(own / np.maximum(np.diag(covariance), 1e-300))
                # Satterthwaite's degrees of freedom.
                freedom = 1 / max(
                    share**2 / freedom + (1 - share) ** 2 / self.monitors.freedom, 1e-12
                )
            found.append(Account(covariance, freedom))
        return found
