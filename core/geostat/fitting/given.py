"""The parameters of plain kriging that a user can fix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Given:
    """NUGGET, SILL and RANGE. Those that are ``None`` are estimated."""

    nugget: float | None = None
    sill: float | None = None
    range: float | None = None

    @property
    def nugget_share(self) -> float | None:
        """The nugget's share of the total variance, if what is given settles it."""
        if self.nugget is not None and self.sill is not None:
            return self.nugget / (self.nugget + self.sill)
        if self.nugget == 0:
            return 0.0
        return 1.0 if self.sill == 0 else None

    @property
    def allows_structure(self) -> bool:
        """Whether the sill can be above zero."""
        return self.sill != 0

    @property
    def allows_trend_alone(self) -> bool:
        """Whether the sill can be zero."""
        return self.sill == 0 or (self.sill is None and self.nugget != 0)

    @property
    def sets_scale(self) -> bool:
        """Whether a variance is given, other than zero."""
        return bool(self.nugget or self.sill)

    def totals(self, shares: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        """Return the total variance at each nugget share: as given, or else the ``estimates``."""
        if self.nugget:
            return self.nugget / shares
        if self.sill:
            return self.sill / (1 - shares)
        return estimates


NOTHING_GIVEN = Given()
