"""Read a run's samples and settings, and fit kriging to them."""

from __future__ import annotations

from dataclasses import replace

from ....core.models.kriging.classes import ClassFit
from ....core.models.kriging.fit import KrigingFit
from ....core.models.kriging.kinds import fit_variable
from ....core.models.kriging.settings import KrigingSettings
from ...framework import Run
from ...steps import fit_parameters as shared
from ...steps import spatial_fit
from ...steps.class_colours import with_class_colours
from ...steps.secondary import read_secondary
from ...steps.spatial_fit import MonitorLayer, Targets


def fit_samples(run: Run) -> tuple[MonitorLayer, Targets, KrigingFit | ClassFit]:
    settings = KrigingSettings(
        **shared.spatial_settings(run),
        transform=run.choice("TRANSFORM"),
        nugget=run.optional_number("NUGGET"),
        sill=run.optional_number("SILL"),
        range=run.optional_number("RANGE"),
        angle=run.optional_number("ANGLE"),
        ratio=run.optional_number("RATIO"),
        neighbors=run.optional_integer("NEIGHBORS"),
        lower=run.optional_number("LOWER"),
        upper=run.optional_number("UPPER"),
    )
    layer = spatial_fit.read_monitors(run, "FIELD", settings)
    layer = replace(layer, monitors=read_secondary(run, layer.source, layer.monitors))
    targets = spatial_fit.read_targets(run, layer.monitors)
    settings = replace(settings, known_at_targets=targets.secondary)
    with layer.source.blame():
        fit = fit_variable(layer.monitors, settings, run.task.part(0.02, 0.85), targets.sample)
    return layer, targets, with_class_colours(run, fit, fit.model.variable)
