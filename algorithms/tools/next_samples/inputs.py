"""Settle what the new samples are for, and where they may be taken."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....core.data.membership import moved_edges, points_within
from ....core.data.observations import Places
from ....core.data.table import needed_names
from ....core.decisions.lattice import around_sites, over_polygons
from ....core.decisions.siting import Goal, Sites
from ....core.decisions.variable import Variable
from ....core.models.averaging import spatial
from ....core.models.protocol import Model
from ....core.models.requests import check_threshold
from ....core.models.spatial import SpatialModel
from ....core.runtime.errors import InputError, counted, listed
from ....core.validation.verdict import Verdict
from ...framework import Run
from ...io.layers.crs import Reprojection, crs_named, in_degrees, working_crs
from ...io.layers.ground import ground_weights
from ...io.layers.outlines import rings_of
from ...io.layers.source import Source
from ...io.rasters.covariates import FeatureRasters
from ...steps.area_members import require_polygons
from ...steps.model_files import open_variable
from ...steps.place_layers import PlaceLayer, read_places
from ...steps.prediction import check_targets, rasters_lack


@dataclass(frozen=True)
class Spots:
    """Some ``places`` with ``weights``, which are at ``xy`` in a ``crs``.

    They are those rows of a ``source`` that have these ``ids``, or else the points of a lattice.
    """

    places: Places
    weights: np.ndarray
    xy: np.ndarray
    crs: Any
    source: Source | None = None
    ids: np.ndarray | None = None

    @classmethod
    def of(cls, layer: PlaceLayer, weights: np.ndarray) -> Spots:
        return cls(layer.places, weights, layer.xy, layer.source.crs, layer.source, layer.ids)

    def take(self, rows: np.ndarray) -> Spots:
        ids = None if self.ids is None else self.ids[rows]
        kept = {"weights": self.weights[rows], "xy": self.xy[rows], "ids": ids}
        return replace(self, places=self.places.take(rows), **kept)

    def blame(self) -> AbstractContextManager[None]:
        return self.source.blame() if self.source else nullcontext()


@dataclass(frozen=True)
class Plan:
    """``subject`` names what is mapped, and ``where`` the targets, as in "over the area"."""

    goal: Goal
    candidates: Spots
    subject: str
    where: str
    of_places: bool
    in_hull: bool
    verdict: Verdict

    def notes(self, sites: Sites, count: int) -> list[str]:
        """Say what could not be used."""
        notes = []
        if self.candidates.source and (unusable := len(self.candidates.xy) - sites.usable):
            notes.append(
                f"Passed over {counted(unusable, 'candidate')} without a location or a covariate."
            )
        if self.of_places and sites.unpredicted:
            notes.append(f"Places with {sites.unpredicted:.1%} of the weight have no prediction.")
        if len(sites.rows) < count:
            notes.append(f"COUNT is {count}, but there are only {len(sites.rows)} to choose from.")
        return notes


def read_plan(run: Run, opened: Model) -> Plan:
    """Read every parameter but COUNT."""
    threshold = run.optional_number("THRESHOLD")
    variable = _variable(run, opened, threshold)
    model = variable.model if variable else spatial(opened)
    area = run.optional_source("AREA")
    if area:
        require_polygons(area, "give points as CANDIDATES or PLACES")
        check_targets(run, area, (), model.space, model.monitors)
    if run.names("WEIGHT_FIELD") and not run.given("PLACES"):
        raise InputError("WEIGHT_FIELD is a field of PLACES; give that layer too.")
    candidates = _read_layer(run, model, "CANDIDATES")
    places = _read_layer(run, model, "PLACES")

    within = f" in '{area.name}'" if area else ""
    if places and places.source:
        targets = _inside(run, places, area)
        weighted = "".join(f", weighted by {name}" for name in run.names("WEIGHT_FIELD"))
        where = f"at the places of '{places.source.name}'{within}{weighted}"
    elif not (lacking := rasters_lack(run, model.features)):
        targets = _lattice(run, model, area, candidates)
        where = f"over '{area.name}'" if area else "over the area of the samples"
        if candidates and not area:
            where += " and candidates"
    elif candidates:
        targets = _inside(run, candidates, area)
        where = f"at the candidates{within}"
    else:
        raise InputError(
            f"The model needs {listed(lacking, 40)} wherever it predicts; give COVARIATE_RASTERS "
            "with those names, or CANDIDATES or PLACES that have such fields."
        )
    outputs = [variable.output.name] if variable else list(model.terms)
    return Plan(
        goal=Goal(model, outputs, targets.places, targets.weights, threshold),
        candidates=candidates or targets,
        subject=variable.output.subject if variable else "the mixtures",
        where=where,
        of_places=bool(places),
        in_hull=not (area or places or candidates or run.inputs.bands),
        verdict=(variable or model).verdict,
    )


def _variable(run: Run, model: Model, threshold: float | None) -> Variable | None:
    """Return ``None`` if all of several mixtures count together."""
    if len(spatial(model).terms) > 1 and threshold is None and not run.text("VARIABLE").strip():
        return None
    variable = open_variable(run, model)
    if threshold is not None:
        check_threshold(variable.model, threshold)
    return variable


def _read_layer(run: Run, model: SpatialModel, name: str) -> Spots | None:
    if not run.given(name):
        return None
    source = run.inputs.source(name, needed_names(model.features))
    own = name == "CANDIDATES" or not run.given("CANDIDATES")
    source = run.inputs.placed(source, crs_named(model.space.crs), own=own)
    check_targets(run, source, model.features, model.space, model.monitors)
    fields = run.fields("WEIGHT_FIELD", source) if name == "PLACES" else []
    layer = read_places(run, model, source, run.task.part(0, 0.2), fields)
    run.note(layer.notes)
    weights = layer.weights(fields)
    if not weights.any():
        empty = f"no weight above zero in field '{fields[0]}'" if fields else "no rows"
        raise InputError(f"Layer '{source.name}' has {empty}; fill it, or leave {name} out.")
    return Spots.of(layer, weights)


def _polygons(area: Source) -> list[np.ndarray | None]:
    return [moved_edges(rings_of(each.geometry()), np.asarray) for each in area.features()]


def _inside(run: Run, spots: Spots, area: Source | None) -> Spots:
    """Keep those in the ``area``, if there is one."""
    if area is None or spots.source is None:
        return spots
    xy = spots.source.reprojection(area.crs, f"layer '{area.name}'")(spots.xy)
    found = points_within(_polygons(area), xy, run.task.worker(), degrees=in_degrees(area.crs))
    rows = np.unique(np.concatenate([np.empty(0, dtype=np.intp), *found]))
    if not spots.weights[rows].any():
        raise InputError(
            f"No place of layer '{spots.source.name}' with any weight lies in layer "
            f"'{area.name}', the AREA; check the CRS of both."
        )
    return spots.take(rows)


def _lattice(run: Run, model: SpatialModel, area: Source | None, candidates: Spots | None) -> Spots:
    task = run.task.worker()
    if area:
        with area.blame():
            xy = over_polygons(_polygons(area), task)
    else:
        xy = around_sites(model, candidates.places.xy if candidates else np.empty((0, 2)), task)
    crs = area.crs if area else working_crs(model.space)
    context = run.context.transformContext()
    owner = f"layer '{area.name}'" if area else "the area of the samples"
    rules = run.value_rules()
    rasters = FeatureRasters(model.features, run.inputs.bands, rules, crs, context, owner, run.time)
    rasters.check_time()
    values = rasters.values(xy, task)
    rasters.check_overlap()
    run.note(rasters.notes())
    to_model = Reprojection(crs, working_crs(model.space), context, "the model's samples")
    return Spots(Places(values, to_model(xy)), ground_weights(xy, crs), xy, crs)
