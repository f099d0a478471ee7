"""Where to sample next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data.membership import points_within
from ..data.observations import Places
from ..data.space import ground_covered
from ..data.table import needed_names
from ..data.values.rules import ValueRules
from ..decisions.lattice import around_sites, over_polygons
from ..decisions.siting import Goal, check_count, next_sites
from ..decisions.variable import Variable
from ..models.averaging import spatial
from ..models.protocol import Prediction
from ..models.requests import check_threshold
from ..models.spatial import SpatialModel
from ..runtime.errors import InputError, blame, listed
from ..runtime.task import Task
from .frames import take_rules
from .geo import is_geo, points_like
from .options import at_time, model_in, refuse_others
from .places import check_one_period, check_overlap, read_places, read_weights
from .polygons import Polygons, read_polygons
from .results import beside, columns_of, log_notes, rows_of


class _Spots(NamedTuple):
    """Some ``places`` with ``weights``: those ``rows`` of a ``table``, or points of a lattice."""

    places: Places
    weights: np.ndarray
    rows: np.ndarray
    table: Any = None

    def take(self, rows: np.ndarray) -> _Spots:
        return _Spots(self.places.take(rows), self.weights[rows], self.rows[rows], self.table)


def next_samples(
    model: Any,
    count: int = 10,
    *,
    area: Any = None,
    candidates: Any = None,
    places: Any = None,
    xy: Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """Rank the sites where new samples would improve the map most.

    Return the chosen rows, or new points, with ``rank``, ``gain`` and ``error_left``.

    :param model: A kriging or mixtures model.
    :param count: The number of new samples, at most 500.
    :param area: Polygons, where the map matters. By default the outline of the samples.
    :param candidates: Where you can sample. By default at the places, or anywhere in the area.
    :param places: Where the errors are to be lowered, such as homes.
    :param xy: The two coordinate columns of any of these tables that is no GeoDataFrame.
    :param options: ``weight_field`` of the places, ``threshold``, ``variable``, ``time``,
        ``threads``, and those that say how to read values.

    >>> sites = {"x": [179_500, 180_000, 180_500], "y": [331_000, 331_500, 332_000]}
    >>> next_samples(zinc_model, 2, places=sites, xy=("x", "y"))["rank"]
    array([1, 2])
    """
    if count < 1:
        raise InputError("count must be at least 1.")
    check_count(count)
    rules = take_rules(options)
    task = Task(threads=options.pop("threads", 1))
    threshold = options.pop("threshold", None)
    weight_field = options.pop("weight_field", None)
    model = spatial(at_time(model_in(model), options, rules, by_field=False))
    model, outputs = _to_improve(model, options.pop("variable", ""), threshold)
    refuse_others(options)
    if weight_field and places is None:
        raise InputError("weight_field is a column of places; give those too.")

    polygons = None if area is None else read_polygons(area, model.space, "area")
    if polygons:
        check_overlap(model, polygons.corners, "area")
    offered = _read_spots(model, candidates, "candidates", None, xy, rules)
    that_matter = _read_spots(model, places, "places", weight_field, xy, rules)
    targets = _targets(model, polygons, offered, that_matter, task)
    offered = offered or targets

    goal = Goal(model, outputs, targets.places, targets.weights, threshold)
    with blame("candidates"):
        sites = next_sites(goal, offered.places, count, task)
    chosen = offered.take(sites.rows)
    found = len(sites.rows)
    if found < count:
        log_notes([f"count is {count}, but there are only {found} to choose from."])
    ranks = {"rank": np.arange(1, found + 1), "gain": sites.gains, "error_left": sites.errors[1:]}
    columns = columns_of(Prediction(ranks, goal.doubts(chosen.places)), found)
    return beside(_as_table(chosen, area, model), columns)


def _to_improve(
    model: SpatialModel, name: str, threshold: float | None
) -> tuple[SpatialModel, list[str]]:
    """Several mixtures count together, unless a variable or a threshold is given."""
    if len(model.terms) > 1 and threshold is None and not name:
        return model, list(model.terms)
    variable = Variable.of(model, name)
    if threshold is not None:
        check_threshold(variable.model, threshold)
    return variable.model, [variable.output.name]


def _read_spots(
    model: SpatialModel,
    data: Any,
    name: str,
    weight_field: str | None,
    xy: Sequence[str] | None,
    rules: ValueRules,
) -> _Spots | None:
    if data is None:
        return None
    check_one_period(model, model.features, data, name)
    places = read_places(model, data, name, xy, rules)
    weights = read_weights(data, weight_field, rules)
    if not weights.any():
        raise InputError(f"Column '{weight_field}' has no weight above zero; fill it.")
    return _Spots(places, weights, np.arange(len(weights)), data)


def _targets(
    model: SpatialModel,
    area: Polygons | None,
    candidates: _Spots | None,
    places: _Spots | None,
    task: Task,
) -> _Spots:
    """Return where the errors count: at the places, else everywhere, else at the candidates."""
    if places:
        return _inside(model, places, area, task)
    needed = needed_names(model.features)
    if not needed:
        return _lattice(model, area, candidates, task)
    if candidates:
        return _inside(model, candidates, area, task)
    raise InputError(
        f"The model needs {listed(needed, 40)} wherever it predicts; give candidates or places "
        "that have such columns."
    )


def _inside(model: SpatialModel, spots: _Spots, area: Polygons | None, task: Task) -> _Spots:
    if area is None:
        return spots
    found = points_within(area.edges, spots.places.xy, task, degrees=model.space.geographic)
    rows = np.unique(np.concatenate(found))
    if not spots.weights[rows].any():
        raise InputError("No place with any weight lies in the area; check the CRS of both.")
    return spots.take(rows)


def _lattice(
    model: SpatialModel, area: Polygons | None, candidates: _Spots | None, task: Task
) -> _Spots:
    if area:
        with blame("area"):
            xy = over_polygons(area.edges, task)
    else:
        xy = around_sites(model, candidates.places.xy if candidates else np.empty((0, 2)), task)
    places = Places(np.full((len(xy), len(model.features)), np.nan), xy)
    return _Spots(places, ground_covered(xy, degrees=model.space.geographic), np.arange(len(xy)))


def _as_table(chosen: _Spots, area: Any, model: SpatialModel) -> Any:
    """Return the user's own rows, or else points: in the area's CRS, or as x and y."""
    if chosen.table is not None:
        return rows_of(chosen.table, chosen.rows)
    xy = chosen.places.xy
    if is_geo(area):
        return points_like(area, xy, model.space)
    return {"x": xy[:, 0], "y": xy[:, 1]}
