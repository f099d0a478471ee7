"""What all presets share: the way from measurements to a fitted surface."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...runtime.hashing import fixed_permutation
from ...runtime.sizes import Effort
from ...runtime.task import Task
from ..anisotropy import Anisotropy
from ..awkward.calibration import calibrated
from ..design import Design
from ..network import Network
from ..process import Process
from ..ridge import Ridge, learn_ridge
from ..solvers.choice import ALL_MONITORS, Solving
from ..surface import Surface


@dataclass(frozen=True, eq=False)
class Training:
    """What a surface is fitted to.

    :param network: The monitors, with the columns of the trend.
    :param values: One for each row, on the scale on which they are normal.
    :param known_noise: The variance of each value's own error, on that scale.
    :param ridge: Says what the trend's columns are, if it has made them.
    """

    network: Network
    values: np.ndarray
    known_noise: np.ndarray | None = None
    ridge: Ridge | None = None

    def shuffled_rows(self) -> np.ndarray:
        """Return the rows in a random order that does not depend on that of the input."""
        in_order = np.lexsort((self.values, self.network.sites))
        return in_order[fixed_permutation(len(self.values))]

    def with_ridge(self, design: Design) -> Training:
        """Expand the columns of a ``design`` into a trend that can curve and vary."""
        if not design.features:
            return self
        network = self.network
        ridge = learn_ridge(network.trend, *design.counts, network.points, self.shuffled_rows())
        trend = ridge.columns(network.trend, network.points)
        return replace(self, network=network.with_trend(trend), ridge=ridge)


class Estimate(NamedTuple):
    """A fitted ``process``, and its log-likelihood per row at the ``rows`` that it looked at."""

    process: Process
    density: float
    rows: np.ndarray | slice = slice(None)


class Fitted(NamedTuple):
    """A surface, and the log-likelihood of all its values."""

    surface: Surface
    log_likelihood: float


@dataclass(frozen=True)
class Preset:
    """A kind of model. A new one needs :meth:`estimate` and :meth:`densities`.

    :param effort: How many rows its likelihood looks at.
    :param anisotropy: One that the user has given.
    """

    effort: Effort
    anisotropy: Anisotropy | None

    @property
    def flexible(self) -> bool:
        """Whether its trend can curve and vary, and its errors follow those nearby."""
        return False

    def estimate(self, training: Training, task: Task) -> Estimate:
        """Return the most probable process."""
        raise NotImplementedError

    def densities(self, network: Network, columns: np.ndarray, task: Task) -> list[Estimate]:
        """Fit each of some ``columns`` of values roughly, to compare their likelihoods."""
        raise NotImplementedError

    def fit(
        self,
        training: Training,
        design: Design,
        task: Task,
        solving: Solving = ALL_MONITORS,
        *,
        censored: bool = False,
    ) -> Fitted:
        """Fit a surface to ``training``, whose trend has the columns of the ``design``.

        If the values are ``censored``, their lowest stands for that or less.
        """
        fitted = self.fit_uncalibrated(training, design, task, solving)
        if not self.flexible:
            return fitted
        return fitted._replace(surface=calibrated(fitted.surface, task, censored=censored))

    def fit_uncalibrated(
        self, training: Training, design: Design, task: Task, solving: Solving
    ) -> Fitted:
        """Do :meth:`fit`, but leave the errors as the process has them."""
        expanded = training.with_ridge(design) if self.flexible else training
        estimate = self.estimate(expanded, task)
        surface = Surface(
            training.network, training.values, estimate.process, solving, expanded.ridge
        )
        return Fitted(surface, estimate.density * len(training.values))
