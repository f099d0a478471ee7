"""The mean over each of some polygons."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..decisions.area_means import AreaMeans
from ..models.averaging import averaging, spatial
from ..models.mixtures.model import asked_for
from ..runtime.task import Task
from .area_places import AreaPlaces
from .frames import take_rules
from .options import at_time, model_in, refuse_others, with_requests
from .results import beside, columns_of, stacked


def area_means(
    model: Any,
    areas: Any,
    *,
    places: Any = None,
    weight_field: str | None = None,
    xy: Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """Predict the mean over each polygon, plain or weighted by people, with its error.

    Return the areas with the columns that ``areameans`` adds.

    :param model: A kriging or mixtures model.
    :param areas: A GeoDataFrame of polygons, or a list of shapes in the model's CRS.
    :param places: What to average over, such as homes. They hold any covariates of the model.
        Without them, points are spread evenly through each polygon.
    :param weight_field: A column of the places, such as their population.
    :param xy: The two coordinate columns of places that are no GeoDataFrame.
    :param options: ``threshold``, ``variable``, ``quantiles``, ``pollutants``, ``time``,
        ``time_field``, ``seed``, ``threads``, and those that say how to read values.

    >>> corners = [(179_000, 330_000), (180_000, 330_000), (180_000, 331_000), (179_000, 331_000)]
    >>> means = area_means(zinc_model, [{"type": "Polygon", "coordinates": [corners]}])
    >>> means["pred"].round(-2)
    array([300.])
    """
    rules = take_rules(options)
    task = Task(threads=options.pop("threads", 1))
    seed = options.pop("seed", 0)
    model = at_time(model_in(model), options, rules)
    model = asked_for(model, pollutants=options.pop("pollutants", False))
    asked = averaging(model, with_requests(model, options, errors=False))
    refuse_others(options)

    inside = AreaPlaces(spatial(model), areas, places, weight_field, xy, rules, task)
    means = AreaMeans(asked, seed, listed=places is not None)
    parts = []
    for batch in inside.batches(land=asked.threshold is not None):
        sizes = inside.polygons.sizes[batch.areas].tolist()
        found = means.predict(batch.weighted, batch.doubts, batch.land, sizes, task)
        parts.append(columns_of(found, batch.weighted.count, means.outputs))
    return beside(areas, stacked(parts, [output.name for output in means.outputs]))
