"""Read SECONDARY: from the monitors' own layer, from SECONDARY_LAYER, or from both."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...core.data.measurements import read_measurements
from ...core.data.names import find_name
from ...core.data.observations import Observations, check_size
from ...core.data.table import Feature, Table
from ...core.data.values.detection_limits import detection_limits
from ...core.data.values.secondary import check_secondary_names, with_secondary
from ...core.runtime.errors import InputError, listed
from ..framework import Run
from ..io.layers.source import Rows, Source
from ..io.rasters.naming import find_band
from .prediction import check_targets, feature_reader, locator


def read_secondary(run: Run, source: Source, monitors: Observations) -> Observations:
    """Give the ``monitors``, who are all rows of a ``source``, their secondary variables."""
    names = list(dict.fromkeys(run.texts("SECONDARY")))
    if not names:
        if run.given("SECONDARY_LAYER"):
            raise InputError(
                "SECONDARY_LAYER is given, but SECONDARY is empty; list there the fields to use "
                "from that layer."
            )
        return monitors
    layers = [source]
    if run.given("SECONDARY_LAYER"):
        layers.append(run.inputs.points("SECONDARY_LAYER", source.crs))
    names = [_spelt(name, layers) for name in names]
    check_secondary_names(names, monitors)

    rows = source.read(_fields(names, source), run.task.worker())
    parts = [replace(monitors, measurements=_measurements(run, source, rows, names))]
    parts += [_of_layer(run, layer, names, monitors) for layer in layers[1:]]
    monitors, notes = with_secondary(monitors, parts)
    run.note(notes)
    return monitors


def _spelt(name: str, layers: list[Source]) -> str:
    """Return a variable's name as the first layer that has it spells it."""
    for layer in layers:
        for field in _fields([name], layer):
            return field
    fields = dict.fromkeys(field for layer in layers for field in layer.fields.names())
    raise InputError(
        f"SECONDARY lists '{name}', which is not a field of {listed(x.name for x in layers)}; "
        f"choose among {listed(fields, 40)}, separated by semicolons, or give the SECONDARY_LAYER."
    )


def _fields(names: list[str], layer: Source) -> list[str]:
    """Return the ``layer``'s fields for those of the ``names`` that it has."""
    fields = layer.fields.names()
    positions = (find_name(name, fields) for name in names)
    return [fields[position] for position in positions if position is not None]


def _measurements(run: Run, layer: Source, rows: Rows, names: list[str]) -> Table:
    """DETECTION_LIMIT and LIMIT_FIELD are the main variable's, so these need their own ``<``."""
    rules = run.value_rules()
    held = {name: rows.cells[field] for name in names for field in _fields([name], layer)}
    with layer.blame():
        table, notes = read_measurements(held, rules, detection_limits(len(rows), None, {}, rules))
    run.note(notes)
    return table.widened([Feature(name) for name in names])


def _of_layer(run: Run, layer: Source, names: list[str], monitors: Observations) -> Observations:
    """Read SECONDARY_LAYER, with those of the ``monitors``' covariates that it has."""
    layer.require_geometry()
    fields = _fields(names, layer)
    if not fields:
        raise InputError(
            f"Layer '{layer.name}', the SECONDARY_LAYER, has no field {listed(names)}; it has "
            f"{listed(layer.fields.names(), 40)}."
        )
    with layer.blame():
        check_size(layer.count, 0)
    timeline = monitors.timeline
    features = [
        feature
        for feature in monitors.covariates.features
        if _fields([feature.name], layer) or find_band(feature.name, run.inputs.bands, timeline)
    ]
    placed = monitors.xy[~np.isnan(monitors.xy).any(axis=1)]
    check_targets(run, layer, features, monitors.space, placed)
    reader = feature_reader(run, layer, features)
    rows = layer.read([*fields, *reader.fields], run.task.worker())
    layer.check_slips(rows.xy)
    covariates = Table(tuple(features), reader.read(rows)).widened(monitors.covariates.features)
    run.note([f"Read {listed(fields)} from layer '{layer.name}'.", *reader.notes()])
    xy = locator(layer, monitors.space)(rows.xy)
    return Observations(xy, monitors.space, _measurements(run, layer, rows, names), covariates)
