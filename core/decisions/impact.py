"""Cases that are due to an exposure: at places, in areas, in groups of people and in all."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..data.doubts import Doubts, any_doubt
from ..models.averaging import Weighted, group_doubts
from ..runtime.blas import single_threaded
from ..runtime.errors import DataError
from ..runtime.lazy import lazy
from ..runtime.task import SILENT, Task
from .population import Population
from .risk import Risk
from .scenarios import Interval, Scenarios
from .tally import PAIRS, Tally, tally
from .variable import Variable

MOST_UNCOUNTED = 0.05
"""Of some people, or of their places. Unlike a mean, a sum is too low by all that it leaves out."""

_PER = 100_000
_UNCOUNTED = f"over {MOST_UNCOUNTED:.0%} of its people or places have no result, and are left out"
_UNKNOWN_GROUP = f"its count is missing where over {MOST_UNCOUNTED:.0%} of all people live"


@dataclass(frozen=True)
class Burden:
    """A row for each place, area or group. ``counted`` are those of its ``people`` in ``cases``.

    ``exposure`` is their mean, and ``doubtful`` the share of them without a reliable result.
    """

    people: np.ndarray
    counted: np.ndarray
    exposure: np.ndarray
    cases: Interval
    per_100k: np.ndarray
    doubtful: np.ndarray
    doubts: Doubts

    def columns(self) -> dict[str, np.ndarray]:
        """Return its fields in a table, by name."""
        return {
            **dict(zip(("cases", "cases_lo", "cases_hi"), self.cases)),
            "per_100k": self.per_100k,
            "exposure": self.exposure,
            "people": self.people,
            "counted": self.counted,
            "doubtful": self.doubtful,
        }


@dataclass(frozen=True)
class Impact:
    """``groups`` has a row for everyone, and then for each group. So have the next two.

    :param exposure: Each one's mean.
    :param difference: From everyone's mean.
    :param baseline: The cases from all causes, among those who were counted.
    :param from_map: The total, with the interval that it would have if the risk were certain.
    :param from_risk: The same, if the map were.
    """

    places: Burden
    areas: Burden
    groups: Burden
    exposure: Interval
    difference: Interval
    baseline: float
    from_map: Interval
    from_risk: Interval
    scenarios: int

    @property
    def total(self) -> Interval:
        """The cases at all places."""
        return self.groups.cases.take(0)


@single_threaded()
def assess(
    variable: Variable,
    population: Population,
    risk: Risk,
    seed: int = 0,
    task: Task = SILENT,
    *,
    noise: bool = False,
) -> Impact:
    """Work out the cases that a ``variable`` causes.

    With ``noise``, a place's exposure is what a monitor there would read, and else the surface.
    """
    posterior, doubts = variable.at(population.places, task.part(0, 0.15))
    baselines = population.people * population.rate
    if not np.nansum(population.people[~np.isnan(baselines + posterior.mean)]):
        raise DataError(
            "no place has people, a rate, a location and all of the model's covariates; check "
            "those fields, and the CRS."
        )
    scenarios = Scenarios.for_model(variable.model, PAIRS, seed)
    found = tally(posterior, population, risk, scenarios, task.part(0.15, 1), noise=noise)
    doubts["its number of people is missing"] = np.isnan(population.people)
    doubts["its rate is missing"] = np.isnan(population.rate)
    cases = found.shares.times(baselines)
    risks = np.where(np.isnan(baselines), np.nan, found.shares.estimate * population.rate)
    adder = _Adder(variable, population, posterior.mean, risks, doubts)

    groups = adder.of_groups(found)
    exposure, difference = _group_exposures(groups, population.counts, posterior.mean, found)
    total = groups.cases.estimate[0]
    return Impact(
        places=adder.of_places(cases),
        areas=adder.of_areas(found),
        groups=groups,
        exposure=exposure,
        difference=difference,
        baseline=float(baselines[~np.isnan(cases.estimate)].sum()),
        from_map=Interval.around(total, found.sums.at_given_risk),
        from_risk=Interval(total, *found.sums.at_risks_ends),
        scenarios=scenarios.count,
    )


@dataclass(frozen=True)
class _Adder:
    """Makes a ``Burden`` from each place's expected ``exposure`` and ``risks``, and its doubts.

    A place's risk is the cases that it expects for each person.
    """

    variable: Variable
    population: Population
    exposure: np.ndarray
    risks: np.ndarray
    doubts: Doubts

    @lazy
    def _in_sums(self) -> Doubts:
        return {**self.doubts, **self.variable.model.unsampled(self.population.places)}

    def of_places(self, cases: Interval) -> Burden:
        people = self.population.people
        doubts = {**self.variable.model.model_doubts(len(people)), **self.doubts}
        doubtful = any_doubt(self.doubts, len(people)).astype(float)
        return Burden(people, people, self.exposure, cases, _PER * self.risks, doubtful, doubts)

    def of_areas(self, found: Tally) -> Burden:
        members = self.population.members
        people = np.nan_to_num(self.population.people[members.rows])
        return self._summed(members.areas, members.rows, people, found.area_cases)

    def of_groups(self, found: Tally) -> Burden:
        counts = self.population.counts
        is_member = counts > 0
        is_member[:, 0] = True
        groups, rows = np.nonzero(is_member.T)
        burden = self._summed(groups, rows, counts[rows, groups], found.sums.cases)
        unknown = counts[:, 0] @ np.isnan(self.population.groups) / counts[:, 0].sum()
        burden.doubts[_UNKNOWN_GROUP] = np.append(False, unknown > MOST_UNCOUNTED)
        return burden

    def _summed(
        self, owners: np.ndarray, rows: np.ndarray, people: np.ndarray, outcomes: np.ndarray
    ) -> Burden:
        """So many ``people`` at the places in ``rows`` belong to each of the ``owners``."""
        count = len(outcomes)
        everyone = Weighted(self.population.places.take(rows), owners, people, count)
        has_result = ~np.isnan(self.risks[rows])
        exposed = np.flatnonzero(~np.isnan(self.exposure[rows]))
        places = np.bincount(owners, minlength=count)
        places_counted = np.bincount(owners, has_result, count)
        cases = np.where(places_counted, everyone.sums(np.nan_to_num(self.risks[rows])), np.nan)

        of_places = {reason: marked[rows] for reason, marked in self._in_sums.items()}
        of_model = self.variable.model.model_doubts(count)
        doubtful, doubts = group_doubts(everyone, of_places, of_model, "population")
        uncounted_places = np.bincount(owners, np.isnan(self.population.people[rows]), count)
        doubts[_UNCOUNTED] = everyone.means(~has_result) > MOST_UNCOUNTED
        doubts[_UNCOUNTED] |= uncounted_places > MOST_UNCOUNTED * places
        doubts[_UNCOUNTED] |= (places > 0) & (places_counted == 0)
        doubts["it has none of the people"] = (everyone.sums() == 0) & ~doubts[_UNCOUNTED]
        counted = everyone.sums(has_result)
        return Burden(
            people=everyone.sums(),
            counted=counted,
            exposure=everyone.take(exposed).means(self.exposure[rows[exposed]]),
            cases=Interval.around(cases, outcomes),
            per_100k=_PER * cases / np.where(counted > 0, counted, np.nan),
            doubtful=doubtful,
            doubts=doubts,
        )


def _group_exposures(
    groups: Burden, counts: np.ndarray, exposure: np.ndarray, found: Tally
) -> tuple[Interval, Interval]:
    """Return each group's mean exposure, and its difference from everyone's."""
    exposed = counts[~np.isnan(exposure)].sum(axis=0)
    means = found.sums.exposure / np.where(exposed > 0, exposed, np.nan)[:, None]
    differences = Interval.around(groups.exposure - groups.exposure[0], means - means[0])
    return Interval.around(groups.exposure, means), differences
