"""The weighted places that an area's mean is taken over."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..data.doubts import Doubts
from ..data.membership import membership
from ..data.observations import Places
from ..runtime.errors import counted
from ..runtime.task import Task
from .averaging import MUCH, Weighted
from .protocol import Model

LEFT_OUT = "Left out {} in no area"

_CELLS_AT_ONCE = 1_000_000  # Places times variables.


class Found(NamedTuple):
    """An area's places and their weights. ``beyond`` is its share outside the WEIGHT_RASTER.

    ``fringe`` is the weight that lies just outside it, and was not counted.
    """

    places: Places
    weights: np.ndarray
    beyond: float = 0.0
    fringe: float = 0.0

    @classmethod
    def nothing(cls, features: int) -> Found:
        """Return no places, for a model with so many ``features``."""
        return cls(Places(np.empty((0, features)), np.empty((0, 2))), np.empty(0))


class Assignment(NamedTuple):
    """By the id of each area: the rows of its ``members``, and the weight ``just_outside`` it.

    ``outside`` marks the places that belong to none.
    """

    members: dict[int, np.ndarray]
    just_outside: dict[int, float]
    outside: np.ndarray
    notes: list[str]

    def doubts(self, inside: np.ndarray) -> Doubts:
        """Doubt the areas that have much weight just outside, beside the weight ``inside``."""
        return _cut_off(inside, np.array(list(self.just_outside.values())))


def assign_places(
    polygons: Mapping[int, np.ndarray | None],
    xy: np.ndarray,
    weights: np.ndarray,
    task: Task,
    *,
    degrees: bool,
    strays: str = LEFT_OUT,
) -> Assignment:
    """A place counts for every area that it is in.

    If the areas hold nearly all places, one that is just outside counts for the nearest.
    ``strays`` opens the note on those that belong to none.
    """
    found = membership(list(polygons.values()), xy, task, degrees=degrees)
    members = found.inside
    outside = np.ones(len(xy), dtype=bool)
    outside[np.concatenate([np.empty(0, np.intp), *members])] = False
    notes = []

    def note(sentence: str, rows: np.ndarray) -> None:
        if len(rows):
            share = weights[rows].sum() / max(weights.sum(), 1e-300)
            opening = sentence.format(counted(len(rows), "place"))
            notes.append(f"{opening}, with {share:.2%} of the weight.")

    just_outside = dict.fromkeys(polygons, 0.0)
    if found.counts:
        members = [np.append(own, more) for own, more in zip(members, found.fringe)]
        added = np.unique(np.concatenate(found.fringe))
        outside[added] = False
        note("Counted {} just outside an area as part of the nearest one", added)
    else:
        just_outside = {id_: weights[rows].sum() for id_, rows in zip(polygons, found.fringe)}
    note(strays, np.flatnonzero(outside))
    return Assignment(dict(zip(polygons, members)), just_outside, outside, notes)


def places_at_once(model: Model) -> int:
    """Return how many places to gather before their areas are averaged."""
    return _CELLS_AT_ONCE // max(len(model.outputs()) // 2, 4)


def gathered(found: Sequence[Found], times: np.ndarray) -> Weighted:
    """Join the places of some areas. ``times`` has a row for each area, and one column or none."""
    groups = np.arange(len(found)).repeat([len(own.weights) for own in found])
    weights = np.concatenate([own.weights for own in found])
    joined = Places.joined([own.places for own in found])
    places = Places(np.hstack([joined.values, times[groups]]), joined.xy)
    return Weighted(places, groups, weights, len(found)).take(np.flatnonzero(weights))


def area_doubts(shapeless: np.ndarray, found: Sequence[Found], weighted: Weighted) -> Doubts:
    """Doubt the areas that have nothing to average, or that miss much of their weight."""
    beyond = np.array([own.beyond for own in found])
    return {
        "no shape": shapeless,
        f"over {MUCH:.0%} of it is outside the WEIGHT_RASTER": beyond > MUCH,
        **_cut_off(weighted.sums(), np.array([own.fringe for own in found])),
        "no place with any weight lies in it": (weighted.sums() == 0) & ~shapeless,
    }


def _cut_off(inside: np.ndarray, just_outside: np.ndarray) -> Doubts:
    """Doubt the areas whose outline may be too coarse to hold their weight."""
    reason = f"over {MUCH:.0%} of its weight may lie just outside its outline"
    return {reason: just_outside > MUCH * (just_outside + inside)}
