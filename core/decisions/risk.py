"""A relative risk from the literature, and the share of cases that it puts down to an exposure."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from ..runtime.errors import InputError

_LOWEST_RISK = 0.5
"""Anything lower is far likelier a coefficient or an excess, such as 0.08 for 1.08."""


@dataclass(frozen=True)
class Risk:
    """The rate of cases is ``relative`` times as high for each ``increment`` of exposure.

    ``low`` and ``high`` are the ends of its 95% interval. Exposure up to the ``counterfactual``
    causes none.
    """

    relative: float
    low: float
    high: float
    increment: float = 10.0
    counterfactual: float = 0.0

    @classmethod
    def given(
        cls,
        relative: float,
        low: float | None,
        high: float | None,
        increment: float,
        counterfactual: float,
    ) -> Risk:
        """Check RISK, RISK_LO, RISK_HI, INCREMENT and COUNTERFACTUAL."""
        if not _LOWEST_RISK <= relative < math.inf:
            raise InputError(
                f"RISK is {relative:g}, but must be a relative risk of at least {_LOWEST_RISK}; "
                "for 8% more cases, give 1.08. For a strongly protective exposure, use a smaller "
                "INCREMENT."
            )
        if (low is None) != (high is None):
            raise InputError("Give both RISK_LO and RISK_HI, or neither.")
        if low is None or high is None:
            low = high = relative
        if not 0 < low <= relative <= high < math.inf:
            raise InputError(
                f"RISK is {relative:g}, but RISK_LO is {low:g} and RISK_HI {high:g}; give the ends "
                "of its 95% interval, such as 1.06 and 1.09 for 1.08."
            )
        if not 0 < increment < math.inf:
            raise InputError("INCREMENT must be above zero: the rise in exposure that RISK is for.")
        if not math.isfinite(counterfactual):
            raise InputError("COUNTERFACTUAL must be a number.")
        return cls(relative, low, high, increment, counterfactual)

    @property
    def uncertain(self) -> bool:
        """Whether it has an interval."""
        return self.low < self.high

    @property
    def ends(self) -> list[Risk]:
        """The same, as if the lower or the upper end of its interval were certain."""
        return [replace(self, relative=end, low=end, high=end) for end in (self.low, self.high)]

    def attributable(self, exposure: np.ndarray, scores: np.ndarray | float = 0.0) -> np.ndarray:
        """Return the share of cases that are due to an ``exposure``.

        ``scores`` move the risk's logarithm, in standard errors. Each side has its own, since a
        published interval is seldom symmetric.
        """
        to_end = np.where(
            np.less(scores, 0),
            math.log(self.relative / self.low),
            math.log(self.high / self.relative),
        )
        log_risk = math.log(self.relative) + to_end * scores / ndtri(0.975)
        excess = np.maximum(exposure - self.counterfactual, 0)
        return -np.expm1(excess * (-log_risk / self.increment))
