"""The cases that an exposure causes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.values.rules import ValueRules
from ..decisions.impact import Burden, Impact, assess
from ..decisions.population import (
    IN_NO_AREA,
    MOST_AREAS,
    MOST_GROUPS,
    Population,
    check_counts,
    per_person,
)
from ..decisions.risk import Risk
from ..decisions.variable import Variable
from ..models.area_members import Assignment
from ..models.protocol import Prediction
from ..runtime.errors import InputError, blame
from ..runtime.task import Task
from .frames import take_rules
from .options import at_time, items_in, model_in, refuse_others, take_choice
from .places import assign, check_one_period, read_amounts, read_places
from .polygons import read_polygons
from .results import Columns, beside, columns_of, table_like


@dataclass(frozen=True)
class HealthImpact:
    """The ``cases`` in all, with the ends of their 95% interval.

    :param table: The areas, or else the places, with the fields that ``healthimpact`` adds.
    :param groups: A row for everyone, and one for each of ``group_fields``.
    """

    cases: float
    cases_lo: float
    cases_hi: float
    table: Any
    groups: Any


def health_impact(
    model: Any,
    places: Any,
    *,
    weight_field: str,
    risk: float,
    areas: Any = None,
    xy: Sequence[str] | None = None,
    **options: Any,
) -> HealthImpact:
    """Estimate how many cases an exposure causes, from a published relative risk.

    :param model: A kriging or mixtures model.
    :param places: Where people live, with the model's covariates.
    :param weight_field: The column with the number of people.
    :param risk: The relative risk for each ``increment`` of exposure, which is 10 by default.
    :param areas: Polygons to add the cases up in.
    :param xy: The two coordinate columns, unless the places are a GeoDataFrame.
    :param options: Either ``rate`` or ``rate_field``. Also ``rate_per``, ``risk_lo``, ``risk_hi``,
        ``increment``, ``counterfactual``, ``group_fields``, ``variable``, ``errors``, ``time``,
        ``time_field``, ``seed``, ``threads``, and those that say how to read values.

    >>> town = {"x": [179_500], "y": [331_000], "people": [10_000]}
    >>> asked = {"weight_field": "people", "rate": 0.01, "risk": 1.1, "increment": 500}
    >>> 0 < health_impact(zinc_model, town, xy=("x", "y"), **asked).cases < 10
    True
    """
    rules = take_rules(options)
    task = Task(threads=options.pop("threads", 1))
    seed = options.pop("seed", 0)
    noise = take_choice(options, "errors", ("surface", "measurement")) == "measurement"
    variable = Variable.of(at_time(model_in(model), options, rules), options.pop("variable", ""))
    given_risk = Risk.given(
        relative=risk,
        low=options.pop("risk_lo", None),
        high=options.pop("risk_hi", None),
        increment=options.pop("increment", 10),
        counterfactual=options.pop("counterfactual", 0),
    )
    groups = items_in(options.pop("group_fields", None))
    if len(groups) > MOST_GROUPS:
        raise InputError(f"group_fields lists {len(groups)} columns; the limit is {MOST_GROUPS}.")

    model = variable.model
    check_one_period(model, model.features, places, "places")
    where = read_places(model, places, "places", xy, rules)
    with blame("places"):
        people = read_amounts(places, weight_field, rules)
        rate = _take_rate(places, options, rules)
        counts = {name: read_amounts(places, name, rules) for name in groups}
        check_counts(counts, people)
    refuse_others(options)

    assigned = None
    if areas is not None:
        polygons = read_polygons(areas, model.space, "areas")
        if len(polygons) > MOST_AREAS:
            raise InputError(f"There are over {MOST_AREAS:,} areas, the limit; split them.")
        assigned = assign(model, polygons, where, np.nan_to_num(people), task, IN_NO_AREA)
    population = Population.of(where, people, rate, [counts[name] for name in groups], assigned)
    with blame("places"):
        impact = assess(variable, population, given_risk, seed, task, noise=noise)
    if assigned:
        table = beside(areas, _of_areas(impact.areas, assigned))
    else:
        table = beside(places, _of_places(impact.places))
    cases, low, high = map(float, impact.total)
    return HealthImpact(cases, low, high, table, table_like(places, _of_groups(impact, groups)))


def _take_rate(places: Any, options: dict[str, Any], rules: ValueRules) -> np.ndarray:
    rate = options.pop("rate", None)
    field = options.pop("rate_field", None)
    per = options.pop("rate_per", 1)
    if (rate is not None) == bool(field):
        raise InputError(
            "Give either rate or rate_field: the cases from all causes for each person, such as "
            "0.009 for 900 deaths a year among 100,000 people."
        )
    if per < 1 or (rate or 0) < 0:
        raise InputError("rate cannot be negative, and rate_per must be at least 1.")
    if field:
        return per_person(read_amounts(places, field, rules), per, f"field '{field}'")
    return per_person(np.array([rate], dtype=float), per, "RATE")


def _of_areas(burden: Burden, assigned: Assignment) -> Columns:
    doubts = {**burden.doubts, **assigned.doubts(burden.people)}
    return columns_of(Prediction(burden.columns(), doubts), len(burden.people))


def _of_places(burden: Burden) -> Columns:
    """A single place is counted or doubted whole."""
    columns = burden.columns()
    del columns["counted"], columns["doubtful"]
    return columns_of(Prediction(columns, burden.doubts), len(burden.people))


def _of_groups(impact: Impact, names: list[str]) -> Columns:
    columns = {"group": np.array(["everyone", *names], dtype=object), **impact.groups.columns()}
    for name, interval in (("exposure", impact.exposure), ("difference", impact.difference)):
        columns.update(zip((name, f"{name}_lo", f"{name}_hi"), interval))
    return columns_of(Prediction(columns, impact.groups.doubts), len(names) + 1)
