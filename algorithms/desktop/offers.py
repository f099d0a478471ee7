"""What a dialog opens with: the latest model, a layer that it can predict at, or the map."""

from __future__ import annotations

from typing import Any

from .. import compat
from ..framework.hooks import Fitted, identity
from ..styles.properties import RUN, VERDICT
from .models import ProjectModels

_ANY_MODEL = ("predictpoints", "predictraster", "explainpoints")
# Importance is offered no trained model: left without one, it trains on the samples given.
_SPATIAL_MODEL = (
    "areameans",
    "exposurehistory",
    "healtheffects",
    "healthimpact",
    "nextsamples",
    "regionalimportance",
    "simulatemaps",
)
_BY_RASTERS = ("predictraster", "simulatemaps", "nextsamples", "areameans")


def offer(algorithm: Any, project: Any, active: Any) -> None:
    name, models = algorithm.name(), ProjectModels(project)
    values: dict[str, Any] = {}
    if name == "printmap":
        values["LAYERS"] = _showing(project)
    usable = (
        (model, path)
        for model in models.all()
        if (name in _ANY_MODEL or (name in _SPATIAL_MODEL and model.spatial))
        and (path := models.file(model))
    )
    model, path = next(usable, (None, None))
    if model and not (name == "regionalimportance" and model != models.all()[0]):
        rasters = list(
            {identity(x): x for x in _layers(project) if identity(x) in model.rasters}.values()
        )
        if name in _BY_RASTERS and not rasters:
            rasters = _rasters_for(model, project)
        values.update(MODEL=str(path), COVARIATE_RASTERS=[layer.id() for layer in rasters])
        if model.spatial or name != "explainpoints":
            values["INPUT"] = _places_for(model, project, active, polygons=name == "areameans")
    for parameter, value in values.items():
        if value and (definition := algorithm.parameterDefinition(parameter)):
            definition.setGuiDefaultValueOverride(value)


def _layers(project: Any) -> list[Any]:
    return [layer for layer in project.layerTreeRoot().layerOrder() if layer.isValid()]


def _places_for(model: Fitted, project: Any, active: Any, *, polygons: bool) -> str | None:
    """Prefer a layer with the covariates, then the active one, then the largest."""

    def merit(layer: Any) -> tuple[int, ...]:
        fields = {name.lower() for name in layer.fields().names()}
        held = sum(name.lower() in fields for name in model.features)
        is_area = layer.geometryType() == compat.POLYGON_GEOMETRY
        return is_area and polygons, held, layer is active, not is_area, layer.featureCount()

    tables = [node.layer() for node in project.layerTreeRoot().findLayers()]
    others = [
        layer
        for layer in tables
        if hasattr(layer, "getFeatures")
        and identity(layer) != model.monitors
        and not layer.customProperty(VERDICT)
        and layer.isValid()
    ]
    return max(others, key=merit).id() if others else None


def _rasters_for(model: Fitted, project: Any) -> list[Any]:
    """Find those whose name, or a band's, is that of a covariate."""
    wanted = {name.lower() for name in model.features}

    def names(layer: Any) -> set[str]:
        bands = (layer.bandName(k + 1).partition(": ")[2] for k in range(layer.bandCount()))
        return {name.lower() for name in (layer.name(), *bands)}

    rasters = [x for x in _layers(project) if hasattr(x, "bandCount") and not x.customProperty(RUN)]
    return [layer for layer in rasters if names(layer) & wanted]


def _showing(project: Any) -> list[str]:
    """Return what is switched on of the run whose map is uppermost, and of the latest samples."""
    shown = project.layerTreeRoot().checkedLayers()
    ours = [x for x in _layers(project) if x in shown and x.customProperty(RUN)]
    ours = [x for x in ours if x.customProperty(RUN) == ours[0].customProperty(RUN)]
    if any(hasattr(layer, "bandCount") for layer in ours):
        latest = [model.monitors for model in ProjectModels(project).all()[:1]]
        ours[:0] = [x for x in _layers(project) if x in shown and identity(x) in latest]
    return [layer.id() for layer in ours]
