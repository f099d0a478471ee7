"""Where to measure next: one site after another, each the one that takes most error off the map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import owens_t

from ..data.doubts import Doubts
from ..data.observations import Places
from ..data.space import Space
from ..geostat.averages import spread_sample
from ..geostat.posterior import Posterior
from ..models.spatial import SpatialModel
from ..runtime.blas import single_threaded
from ..runtime.errors import DataError, InputError
from ..runtime.task import SILENT, Task

MOST_SITES = 500

_PREDICTED_TARGETS = 50_000
_TARGETS = 2000
_SHORTLIST = 2000
"""The errors of so many targets and candidates are related to each other in one matrix."""

_TIE = 1e-6
"""Of a gain. Among candidates that are this close, the one in the widest gap wins."""

_LEAST_STAKE = 0.1
"""Of the mean. It is added to each place's, so that any of them can be in a sample."""

_REASONS_TO_SAMPLE = ("far from every monitor", "it rests on a")

_FURTHEST = 6.0
"""Standard errors from a threshold. Any place further off is as certain as one there."""


@dataclass(frozen=True)
class Goal:
    """To lower the errors of some of a ``model``'s ``outputs`` at ``targets`` with ``weights``.

    With a ``threshold``, an error counts as far as it may put a target on the wrong side of that.
    """

    model: SpatialModel
    outputs: Sequence[str]
    targets: Places
    weights: np.ndarray
    threshold: float | None = None

    def posteriors(self, places: Places, task: Task) -> list[Posterior]:
        """Return that of each output."""
        each = self.model.posteriors(places, task)
        return [each[name] for name in self.outputs]

    def doubts(self, sites: Places) -> Doubts:
        """Doubt some ``sites`` as predictions there are, but not for being where samples lack."""
        doubts = {**self.model.model_doubts(len(sites.xy)), **self.model.local_doubts(sites)}
        return {why: rows for why, rows in doubts.items() if not why.startswith(_REASONS_TO_SAMPLE)}

    def costs(self, posterior: Posterior) -> np.ndarray:
        """Return what a unit of variance on the normal scale costs at each place."""
        if self.threshold is None:
            in_own_units = posterior.of_surface().sd ** 2
            return in_own_units / np.maximum(posterior.variance_of(noise=False), 1e-100)
        density = np.exp(-(_distance_to(self.threshold, posterior) ** 2) / 2)
        return density / np.maximum(posterior.normal_variance, 1e-100)

    def stakes(self, posteriors: Sequence[Posterior]) -> np.ndarray:
        """Return what to sample places by: mostly the cost of each one's whole error."""
        costs = sum(self.costs(each) * each.variance_of(noise=False) for each in posteriors)
        stakes = np.nan_to_num(costs)
        return stakes + _LEAST_STAKE * stakes.mean() + 1e-100


@dataclass(frozen=True)
class Sites:
    """The ``rows`` of the candidates that were chosen, in order.

    :param errors: What is left with none of them, with the first, and so on. That is the root of
        the surface's mean squared error, or with a threshold the share on the wrong side of it.
    :param gains: The share of today's cost that each takes away.
    :param usable: How many candidates could be predicted at.
    :param unpredicted: The share of the targets' weight that could not.
    """

    rows: np.ndarray
    gains: np.ndarray
    errors: np.ndarray
    usable: int
    unpredicted: float


def check_count(count: int) -> None:
    """Refuse a COUNT that is past the limit."""
    if count > MOST_SITES:
        raise InputError(
            f"COUNT is {count:,} and the limit is {MOST_SITES}; take those samples, fit the model "
            "again, and then ask for more."
        )


@single_threaded()
def next_sites(goal: Goal, candidates: Places, count: int, task: Task = SILENT) -> Sites:
    """Choose ``count`` of the ``candidates``, or all that can be predicted at if they are fewer."""
    check_count(count)
    targets, weights, unpredicted = _sampled_targets(goal, task.part(0, 0.15))
    at_candidates = goal.posteriors(candidates, task.part(0.15, 0.4))
    stakes = goal.stakes(at_candidates)
    usable = np.flatnonzero(np.isfinite(sum(each.normal_mean for each in at_candidates)))
    if not len(usable):
        raise DataError(
            "no candidate has a location and all of the model's covariates; fill them in."
        )
    listed = usable[_shortlist(candidates.xy[usable], stakes[usable], targets.xy, goal.model.space)]

    both = Places.joined([targets, candidates.take(listed)])
    posteriors = goal.posteriors(both, task.part(0.4, 0.45))
    maps = task.part(0.45, 0.7).map(lambda p: _Errors(p, goal, weights, task.worker()), posteriors)
    chosen, gains, errors = _one_by_one(maps, goal, candidates.xy[listed], count, task.part(0.7, 1))
    return Sites(listed[chosen], gains, errors, len(usable), unpredicted)


def _sampled_targets(goal: Goal, task: Task) -> tuple[Places, np.ndarray, float]:
    """Return targets that stand for all, denser where more is at stake, and their shares.

    Also return the share of the weight that has no prediction.
    """
    rows, weights = spread_sample(goal.targets.xy, goal.weights, _PREDICTED_TARGETS)
    targets = goal.targets.take(rows)
    posteriors = goal.posteriors(targets, task)
    known = weights * np.isfinite(sum(each.normal_mean for each in posteriors))
    if not known.any():
        raise InputError(
            "The model cannot predict anywhere in the area or at any place with a weight; check "
            "that they have its covariates, and the CRS of each layer."
        )
    stakes = goal.stakes(posteriors)
    rows, sample_weights = spread_sample(targets.xy, known * stakes, _TARGETS)
    shares = sample_weights / stakes[rows]
    return targets.take(rows), shares / shares.sum(), float(1 - known.sum() / weights.sum())


def _shortlist(xy: np.ndarray, stakes: np.ndarray, targets: np.ndarray, space: Space) -> np.ndarray:
    """Of many candidates, keep some among the targets, and some where they are most uncertain."""
    if len(xy) <= _SHORTLIST:
        return np.arange(len(xy))
    # One that lay on a target would take the credit for all of the land that it stands for. So
    # they are looked for halfway between two, which follow each other as neighbours.
    points = space.embed(targets)
    between = (points + np.roll(points, -1, axis=0))[::2] / 2
    _, among_targets = cKDTree(space.embed(xy), balanced_tree=False).query(between)
    uncertain, _ = spread_sample(xy, stakes, _SHORTLIST // 2)
    spread, _ = spread_sample(xy, np.ones(len(xy)), MOST_SITES)
    shortlist = np.union1d(among_targets, uncertain)
    return shortlist if len(shortlist) >= MOST_SITES else np.union1d(shortlist, spread)


class _Errors:
    """The covariances of one output's errors, as measurements are added.

    The ``posterior`` is at the targets, which have these ``shares``, and then at the candidates.
    """

    def __init__(self, posterior: Posterior, goal: Goal, shares: np.ndarray, task: Task) -> None:
        count = len(shares)
        self._targets = posterior.take(np.arange(count))
        self._threshold = goal.threshold
        self._shares = shares
        self._costs = shares * goal.costs(self._targets)
        self._noise = posterior.noise[count:] + 1e-9 * posterior.normal_variance.mean() + 1e-100
        self._covariance = posterior.covariance(noise=False, task=task)[count:].copy()
        self._variances = self._targets.variance_of(noise=False).copy()

    @property
    def cost(self) -> float:
        """What the errors at all targets cost."""
        return float(self._costs @ self._variances)

    def gains(self) -> np.ndarray:
        """Return what a measurement at each candidate would take off the cost."""
        with_targets, among = np.hsplit(self._covariance, [len(self._shares)])
        explained = np.einsum("ij,ij,j->i", with_targets, with_targets, self._costs)
        return explained / (np.maximum(np.diag(among), 0) + self._noise)

    def measure(self, candidate: int) -> None:
        """Lower the covariances by what a measurement at a ``candidate`` will explain."""
        count = len(self._shares)
        with_all = self._covariance[candidate]
        root = with_all / np.sqrt(max(with_all[count + candidate], 0) + self._noise[candidate])
        for row, own in zip(self._covariance, root[count:]):
            row -= own * root
        self._variances = np.maximum(self._variances - root[:count] ** 2, 0)

    def error(self) -> float:
        """Return the error of the map as ``Sites`` gives it."""
        if self._threshold is None:
            return float(np.sqrt(self.cost))
        # The prediction will move by what is learnt, and miss by what is left: Owen's formula.
        learnt = np.maximum(self._targets.variance_of(noise=False) - self._variances, 1e-100)
        left = self._variances + self._targets.noise
        wrong = 2 * owens_t(_distance_to(self._threshold, self._targets), np.sqrt(left / learnt))
        return float(self._shares @ wrong)


def _distance_to(threshold: float, posterior: Posterior) -> np.ndarray:
    """Return how many standard errors each prediction is from a threshold."""
    gap = np.abs(posterior.normal_mean - posterior.transform.level(threshold))
    return np.minimum(gap / np.maximum(np.sqrt(posterior.normal_variance), 1e-100), _FURTHEST)


def _one_by_one(
    maps: Sequence[_Errors], goal: Goal, xy: np.ndarray, count: int, task: Task
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the positions, gains and errors of ``Sites``, for candidates at ``xy``."""

    def error() -> float:
        return float(np.sqrt(np.mean([each.error() ** 2 for each in maps])))

    network = goal.model.surfaces.network
    points = network.metric.embed(xy)
    gaps, _ = network.tree.query(points)
    cost = max(sum(each.cost for each in maps), 1e-100)
    chosen: list[int] = []
    gains = []
    errors = [error()]
    for step in range(min(count, len(xy))):
        task.at(step / count)
        gain = np.sum([each.gains() for each in maps], axis=0) / cost
        gain[chosen] = -1
        best = int(np.argmax(np.where(gain >= gain.max() * (1 - _TIE), gaps, -1)))
        for each in maps:
            each.measure(best)
        gaps = np.minimum(gaps, np.linalg.norm(points - points[best], axis=1))
        chosen.append(best)
        gains.append(gain[best])
        errors.append(error())
    return np.array(chosen), np.array(gains), np.array(errors)
