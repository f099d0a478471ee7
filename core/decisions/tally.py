"""Add up cases and exposures in each scenario, for which the whole map and the risk are drawn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_matrix

from ..geostat.averages import in_strips
from ..geostat.posterior import Posterior
from ..runtime.blas import product
from ..runtime.task import Task, slices
from .population import Population
from .risk import Risk
from .scenarios import Interval, Scenarios

PAIRS = 500
"""Of scenarios. They give an interval's width to about 4%."""

_SCORES = np.linspace(-4.5, 4.5, 37)
"""Standard errors at which each place's exposure is worked out. Between them it is interpolated."""

_CHANCES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()

_PLACES_AT_ONCE = 512


class Sums(NamedTuple):
    """Sums over places. The first two are (everyone and each group, scenarios).

    :param exposure: Of people times their exposure.
    :param at_given_risk: Everyone's cases in each scenario, if only the map were uncertain.
    :param at_risks_ends: Everyone's expected cases at each end of the risk's interval.
    """

    cases: np.ndarray
    exposure: np.ndarray
    at_given_risk: np.ndarray
    at_risks_ends: np.ndarray


@dataclass(frozen=True)
class Tally:
    """``shares`` are of each place's cases, and are NaN where it has no exposure.

    ``area_cases`` is (areas, scenarios).
    """

    shares: Interval
    area_cases: np.ndarray
    sums: Sums


def tally(
    posterior: Posterior,
    population: Population,
    risk: Risk,
    scenarios: Scenarios,
    task: Task,
    *,
    noise: bool,
) -> Tally:
    """Go through the places that have an exposure, a few neighbours at a time."""
    counts = population.counts
    rate = np.where(np.isnan(population.people), 0, np.nan_to_num(population.rate))
    members = population.members
    baselines = (counts[:, 0] * rate)[members.rows]
    in_areas = csc_matrix((baselines, (members.areas, members.rows)), (members.count, len(rate)))

    def work_out(rows: np.ndarray) -> tuple[Interval, np.ndarray, np.ndarray, Sums]:
        table, exposure = _exposures(posterior.take(rows), scenarios, task.worker(), noise=noise)
        shares = risk.attributable(exposure, scenarios.scores)
        from_all_causes = counts[rows] * rate[rows, None]
        at_ends = [end.attributable(table) @ _CHANCES for end in risk.ends]
        sums = Sums(
            cases=product(from_all_causes.T, shares),
            exposure=product(counts[rows].T, exposure),
            at_given_risk=from_all_causes[:, 0] @ risk.attributable(exposure),
            at_risks_ends=np.array(at_ends) @ from_all_causes[:, 0],
        )
        own_areas = in_areas[:, rows].tocsr()
        touched = np.flatnonzero(np.diff(own_areas.indptr))
        expected = risk.attributable(table) @ _CHANCES
        return Interval.around(expected, shares), touched, own_areas[touched] @ shares, sums

    exposed = np.flatnonzero(~np.isnan(posterior.normal_mean))
    strips = int(np.sqrt(len(exposed) / _PLACES_AT_ONCE)) + 1
    exposed = exposed[in_strips(population.places.xy[exposed], strips)]
    pieces = [exposed[piece] for piece in slices(len(exposed), _PLACES_AT_ONCE)]
    all_shares = np.full((len(Interval._fields), len(rate)), np.nan)
    area_cases = np.zeros((members.count, scenarios.count))
    totals = [np.zeros(())] * len(Sums._fields)
    for found, rows in zip(task.stream(work_out, pieces, len(pieces)), pieces):
        all_shares[:, rows], touched, in_touched, sums = found
        area_cases[touched] += in_touched
        totals = [total + part for total, part in zip(totals, sums)]
    return Tally(Interval(*all_shares), area_cases, Sums(*totals))


def _exposures(
    posterior: Posterior, scenarios: Scenarios, task: Task, *, noise: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return each place's exposure at the ``_SCORES``, and in each scenario.

    The way back from a transform can be slow, so the second is looked up in the first.
    """
    marginals = posterior if noise else posterior.of_surface()
    table = marginals.at_score(_SCORES[:, None]).T.copy()
    step = np.maximum(np.sqrt(marginals.normal_variance), 1e-100) * (_SCORES[1] - _SCORES[0])
    position = scenarios.errors(posterior, task, noise=noise) / step[:, None] + len(_SCORES) // 2
    np.clip(position, 0, len(_SCORES) - 1, out=position)
    below = position.astype(np.intp)
    position -= below
    below += np.arange(len(table))[:, None] * len(_SCORES)
    return table, table.take(below) + position * np.diff(table, append=0).take(below)
