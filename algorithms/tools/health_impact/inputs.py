"""Read the people, their rates, the risk and the areas of a health impact."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....core.decisions.population import (
    IN_NO_AREA,
    MOST_AREAS,
    MOST_GROUPS,
    Population,
    check_counts,
    per_person,
)
from ....core.decisions.risk import Risk
from ....core.decisions.variable import Variable
from ....core.models.area_members import Assignment
from ....core.runtime.errors import InputError, counted
from ...framework import Run
from ...io.layers.source import Source
from ...steps.area_members import assign, require_polygons
from ...steps.place_layers import PlaceLayer, read_places
from ...steps.prediction import check_targets, open_targets


@dataclass(frozen=True)
class Study:
    """All that the user gave. ``rate`` says in words where the rates came from."""

    variable: Variable
    risk: Risk
    layer: PlaceLayer
    population: Population
    rate: str
    groups: list[str]
    areas: Source | None
    assigned: Assignment | None
    noise: bool

    @property
    def periods(self) -> int:
        """How many of the model's periods the places are in."""
        time = self.variable.model.surfaces.time
        if time is None:
            return 1
        places = self.population.places
        return len(np.unique(time.periods(places)[~np.isnan(time.times(places))]))


def read_study(run: Run, variable: Variable) -> Study:
    """Check the parameters, and then read the layers."""
    risk = Risk.given(
        relative=run.number("RISK"),
        low=run.optional_number("RISK_LO"),
        high=run.optional_number("RISK_HI"),
        increment=run.number("INCREMENT"),
        counterfactual=run.number("COUNTERFACTUAL"),
    )
    if run.given("RATE") == bool(run.names("RATE_FIELD")):
        raise InputError(
            "Give either RATE or RATE_FIELD: the cases from all causes for each person, such as "
            "0.009 for 900 deaths a year among 100,000 people."
        )
    model = variable.model
    source = open_targets(run, model)
    areas = _open_areas(run)
    written = areas or source
    run.outputs.check_rows("OUTPUT", written.count)
    if run.outputs.wanted("OUTPUT"):
        written.check_copyable(run.task.worker())
    (weight,) = run.fields("WEIGHT_FIELD", source)
    rate_field = run.fields("RATE_FIELD", source)
    groups = run.fields("GROUP_FIELDS", source)
    if len(groups) > MOST_GROUPS:
        raise InputError(f"GROUP_FIELDS lists {len(groups)} fields and the limit is {MOST_GROUPS}.")
    per = run.integer("RATE_PER")
    rate = per_person(np.array([run.number("RATE")]), per, "RATE")
    check_targets(run, source, model.features, model.space, model.monitors)

    layer = read_places(run, model, source, run.task.part(0, 0.15), [weight, *rate_field, *groups])
    run.note(layer.notes)
    people = layer.numbers[weight]
    with source.blame():
        for name in rate_field:
            rate = per_person(layer.numbers[name], per, f"field '{name}'")
        check_counts({name: layer.numbers[name] for name in groups}, people)
    run.note(
        f"Field '{name}' is empty in {counted(empty, 'row')}, which count as having none of them."
        for name in groups
        if (empty := int(np.isnan(layer.numbers[name]).sum()))
    )
    weights = layer.weights([weight])
    assigned = assign(areas, layer, weights, run.task.worker(), IN_NO_AREA) if areas else None
    run.note(assigned.notes if assigned else [])
    counts = [layer.numbers[name] for name in groups]
    population = Population.of(layer.places, people, rate, counts, assigned)
    rates = (
        f"the rates in field '{rate_field[0]}'"
        if rate_field
        else f"a rate of {rate[0]:g} for each person"
    )
    noise = run.choice("ERRORS") == "measurement"
    return Study(variable, risk, layer, population, rates, groups, areas, assigned, noise)


def _open_areas(run: Run) -> Source | None:
    areas = run.optional_source("AREAS")
    if areas is None:
        return None
    require_polygons(areas, "leave AREAS out to get the cases at each place")
    if areas.count > MOST_AREAS:
        raise InputError(
            f"Layer '{areas.name}' has {areas.count:,} areas and the limit is {MOST_AREAS:,}; "
            "split it, or leave AREAS out to get the cases at each place."
        )
    return areas
