"""Equally likely maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..decisions.maps import SimulatedMaps
from ..decisions.variable import Variable
from ..models.requests import ERRORS
from ..runtime.task import Task
from .frames import take_rules
from .options import at_time, model_in, refuse_others, take_choice
from .places import read_places
from .results import beside, columns_of


def simulate_maps(
    model: Any, places: Any, *, draws: int = 100, xy: Sequence[str] | None = None, **options: Any
) -> Any:
    """Make many maps that all agree with the samples, and differ where nobody has measured.

    Return the places with the columns ``draw_1``, ``draw_2`` and so on.

    :param model: A kriging or mixtures model.
    :param places: Where to draw, such as the cells of a grid, with the model's covariates.
    :param draws: The number of maps, at most 1,000.
    :param xy: The two coordinate columns, unless the places are a GeoDataFrame.
    :param options: ``variable``, ``errors``, ``time``, ``seed``, ``threads``, and those that say
        how to read values.

    >>> list(simulate_maps(zinc_model, {"x": [179_500], "y": [331_000]}, draws=2, xy=("x", "y")))
    ['x', 'y', 'draw_1', 'draw_2', 'reliable', 'reason']
    """
    rules = take_rules(options)
    task = Task(threads=options.pop("threads", 1))
    model = at_time(model_in(model), options, rules, by_field=False)
    first = next(iter(getattr(model, "terms", ())), "")
    variable = Variable.of(model, options.pop("variable", "") or first)
    noise = take_choice(options, "errors", ERRORS) == "measurement"
    maps = SimulatedMaps.of(variable, draws, options.pop("seed", 0), noise=noise)
    refuse_others(options)

    where = read_places(variable.model, places, "places", xy, rules)
    return beside(places, columns_of(maps.predict(where, task), len(where.xy)))
