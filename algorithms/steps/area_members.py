"""Find the places of a layer that belong to each of some areas."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...core.data.doubts import Doubts
from ...core.models.averaging import MUCH
from ...core.runtime.errors import InputError, counted
from ...core.runtime.task import Task
from .. import compat
from ..io.layers.crs import in_degrees
from ..io.layers.outlines import membership, moved_edges, rings_of
from ..io.layers.source import Source
from .place_layers import PlaceLayer


class Assignment(NamedTuple):
    """By the id of each area: the rows of its ``members``, and the weight ``just_outside`` it.

    ``outside`` marks the places that belong to none.
    """

    members: dict[int, np.ndarray]
    just_outside: dict[int, float]
    outside: np.ndarray
    notes: list[str]


def require_polygons(areas: Source, remedy: str) -> None:
    """Refuse a layer of areas that has another kind of shape."""
    if areas.geometry_type != compat.POLYGON_GEOMETRY:
        raise InputError(f"Layer '{areas.name}' holds no polygons; {remedy}.")


def assign(
    areas: Source,
    layer: PlaceLayer,
    weights: np.ndarray,
    task: Task,
    strays: str = "Left out {} in no area",
) -> Assignment:
    """A place counts for every area that it is in.

    If the areas hold nearly all places, one that is just outside counts for the nearest.
    ``strays`` opens the note on those that belong to none.
    """
    polygons = {}
    for feature in areas.features():
        task.check()
        polygons[feature.id()] = moved_edges(rings_of(feature.geometry()), np.asarray)
    xy = layer.source.reprojection(areas.crs, f"layer '{areas.name}'")(layer.xy)
    found = membership(list(polygons.values()), xy, task, degrees=in_degrees(areas.crs))
    members = found.inside
    outside = np.ones(len(xy), dtype=bool)
    outside[np.concatenate([np.empty(0, np.intp), *members])] = False
    if outside.all():
        raise InputError(
            f"No place of layer '{layer.source.name}' lies in an area of layer '{areas.name}': "
            "the layers do not overlap, so one probably has the wrong CRS; check both."
        )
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


def cut_off(inside: np.ndarray, just_outside: np.ndarray) -> Doubts:
    """Doubt the areas whose outline may be too coarse to hold their weight."""
    reason = f"over {MUCH:.0%} of its weight may lie just outside its outline"
    return {reason: just_outside > MUCH * (just_outside + inside)}
