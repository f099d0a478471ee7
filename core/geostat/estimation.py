"""Maximum-likelihood covariance parameters: a grid search, then an optimiser from its best."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from ..runtime.task import SILENT, Task
from .kernels import Kernel
from .likelihoods import Likelihood
from .network import Network

_RANGES, _STARTS = 12, 2
_FINER = 4  # The likelihood of a family that is not smooth has many local maxima in the range.
_SHARES = np.array([0.001, 0.01, 0.03, 0.07, 0.13, 0.2, 0.3, 0.42, 0.55, 0.7, 0.82, 0.92])
_SHARE_BOUNDS = (1e-7, 1 - 1e-7)
_LONGEST_RANGE = 10.0  # Network diameters. The likelihood is all but flat beyond.
_EVIDENCE_FOR_STRUCTURE = 3.0  # A likelihood-ratio test at 5%, with two degrees of freedom.


@dataclass(frozen=True)
class FixedParameters:
    """Parameters that the user has fixed; ``None`` is estimated."""

    nugget: float | None = None
    sill: float | None = None
    range: float | None = None

    @property
    def share(self) -> float | None:
        """The nugget's share, if what is given settles it."""
        if self.nugget is not None and self.sill is not None:
            return self.nugget / (self.nugget + self.sill)
        return 0.0 if self.nugget == 0 else 1.0 if self.sill == 0 else None

    def total(self, shares: np.ndarray, estimate: np.ndarray) -> np.ndarray:
        """Return the total variance at each share: as the given values imply, else the estimate."""
        if self.nugget:
            return self.nugget / shares
        return self.sill / (1 - shares) if self.sill else estimate


NOTHING_FIXED = FixedParameters()


@dataclass(frozen=True)
class Estimate:
    kernel: Kernel
    log_likelihood: float


class LikelihoodGrid:
    """Pairs of range and nugget share, with the trend profiled out of the likelihood's columns.

    The likelihood's first ``trend_width`` columns are the trend. Any combination of the others
    is then scored by a small quadratic form, which makes trying a loading nearly free.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        trend_width: int,
        rows: list[tuple[float, np.ndarray]],
        fixed: FixedParameters = NOTHING_FIXED,
        task: Task = SILENT,
    ) -> None:
        moments = []
        for range_, shares in rows:
            task.check()
            moments.append(likelihood.moments(range_, shares))
        grams = np.concatenate([gram for gram, _ in moments])
        trend, cross = grams[:, :trend_width, :trend_width], grams[:, :trend_width, trend_width:]
        self._residuals = grams[:, trend_width:, trend_width:] - cross.transpose(0, 2, 1) @ (
            np.linalg.solve(ridged(trend), cross)
        )
        self._log_determinants = np.concatenate([value for _, value in moments])
        self._ranges = np.concatenate([np.full(len(shares), range_) for range_, shares in rows])
        self._shares = np.concatenate([shares for _, shares in rows])
        self._family, self.terms, self._fixed = likelihood.family, likelihood.terms, fixed

    def score(self, loading: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return every candidate's log-likelihood and total variance for one combination."""
        # The floor keeps the variance positive where the trend fits exactly.
        squares = np.maximum(self._residuals @ loading @ loading, 1e-24 * self.terms)
        totals = self._fixed.total(self._shares, squares / self.terms)
        deviance = self.terms * np.log(2 * np.pi * totals) + self._log_determinants
        return -(deviance + squares / totals) / 2, totals

    def best(self, loading: np.ndarray, evidence: float = _EVIDENCE_FOR_STRUCTURE) -> int:
        """Return the likeliest candidate; the trend alone unless structure is clearly likelier."""
        bonus = evidence * (self._shares == 1)
        return int(np.argmax(self.score(loading)[0] + bonus))

    def estimate(self, index: int, loading: np.ndarray) -> Estimate:
        log_likelihoods, totals = self.score(loading)
        total, share = float(totals[index]), float(self._shares[index])
        fixed = self._fixed
        nugget = total * share if fixed.nugget is None else fixed.nugget
        sill = total * (1 - share) if fixed.sill is None else fixed.sill
        kernel = self._family(nugget, sill, float(self._ranges[index]))
        return Estimate(kernel, float(log_likelihoods[index]))

    def local_maxima(self, loading: np.ndarray) -> list[tuple[float, float]]:
        """Return (range, share) at the highest peaks of the profile over ranges."""
        heights = np.where(self._shares < 1, self.score(loading)[0], -np.inf)
        ridge = [
            int(np.argmax(np.where(self._ranges == range_, heights, -np.inf)))
            for range_ in np.unique(self._ranges)
        ]
        profile = np.concatenate([[-np.inf], heights[ridge], [-np.inf]])
        peaks = [k for i, k in enumerate(ridge) if profile[i] < profile[i + 1] >= profile[i + 2]]
        peaks.sort(key=lambda k: -heights[k])
        del peaks[_STARTS * (1 if self._family.smooth else _FINER) :]
        return [(float(self._ranges[k]), float(self._shares[k])) for k in peaks]


def ridged(gram: np.ndarray) -> np.ndarray:
    """Add a trace of ridge, so that a column which carries no information gets no weight."""
    size = np.einsum("...ii->...i", gram).max(axis=-1)
    return gram + 1e-14 * size[..., None, None] * np.eye(gram.shape[-1])


def search_grid(
    likelihood: Likelihood,
    trend_width: int,
    network: Network,
    fixed: FixedParameters = NOTHING_FIXED,
    task: Task = SILENT,
) -> LikelihoodGrid:
    """Lay candidates from the monitors' spacing to twice their extent, and add the trend alone."""
    shortest, finer = _shortest_range(network) * 4, 1 if likelihood.family.smooth else _FINER
    ranges = np.geomspace(shortest, 2 * network.diameter, _RANGES * finer)
    if fixed.range is not None:
        ranges = np.array([fixed.range])
    shares = _SHARES if fixed.share is None else np.array([fixed.share])
    rows = [(float(range_), shares) for range_ in ranges] if fixed.share != 1 else []
    if fixed.share == 1 or (fixed.share is None and fixed.sill is None):
        rows.append((float(ranges[0]), np.ones(1)))
    return LikelihoodGrid(likelihood, trend_width, rows, fixed, task)


def _shortest_range(network: Network) -> float:
    return max(float(np.median(network.spacings)) / 8, 1e-6 * network.diameter)


def maximise(
    likelihood: Likelihood,
    trend_width: int,
    network: Network,
    starts: list[tuple[float, float]],
    fixed: FixedParameters = NOTHING_FIXED,
    task: Task = SILENT,
) -> Estimate:
    """Optimise from each (range, share) in ``starts``. The likelihood holds one variable."""
    one = np.ones(1)
    free = np.array([fixed.range is None, fixed.share is None])
    ranges = np.log([_shortest_range(network), _LONGEST_RANGE * network.diameter])
    bounds = np.array([ranges, logit(_SHARE_BOUNDS)])[free]

    def evaluate(range_: float, share: float) -> Estimate:
        rows = [(range_, np.array([share]))]
        return LikelihoodGrid(likelihood, trend_width, rows, fixed, task).estimate(0, one)

    def at(position: np.ndarray) -> Estimate:
        range_ = float(np.exp(position[0])) if fixed.range is None else fixed.range
        return evaluate(range_, float(expit(position[-1])) if fixed.share is None else fixed.share)

    def optimise(range_: float, share: float) -> Estimate:
        if not free.any():
            return evaluate(range_, share)
        result = minimize(
            lambda position: -at(position).log_likelihood,
            np.array([np.log(range_), logit(share)])[free],
            method="L-BFGS-B",
            bounds=bounds,
            options={"eps": 1e-5, "ftol": 1e-9, "gtol": 1e-3, "maxfun": 150},
        )
        return at(result.x)

    maxima = [(estimate.log_likelihood, estimate) for estimate in (optimise(*s) for s in starts)]
    if fixed.share == 1 or (fixed.share is None and fixed.sill is None):
        flat = evaluate(fixed.range or network.diameter, 1.0)
        maxima.append((flat.log_likelihood + _EVIDENCE_FOR_STRUCTURE, flat))
    return max(maxima, key=lambda maximum: maximum[0])[1]
