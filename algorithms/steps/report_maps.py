"""Make the coarse maps of a fit's report, with the run's rasters as covariates."""

from __future__ import annotations

from functools import partial

from ...core.models.spatial import SpatialModel
from ...core.runtime.errors import InputError
from ..framework import Run
from ..io.layers.crs import working_crs
from ..io.rasters.covariates import FeatureRasters
from ..reports.maps import ReportMap
from ..reports.overview import coarse_maps
from .prediction import rasters_lack


def report_maps(run: Run, model: SpatialModel) -> list[ReportMap]:
    """Return none if the model needs a covariate that no raster has."""
    task = run.task.worker()
    if not run.inputs.bands or rasters_lack(run, model.features):
        return coarse_maps(model, task=task)
    try:
        rasters = FeatureRasters(
            model.features,
            run.inputs.bands,
            run.value_rules(),
            working_crs(model.space),
            run.context.transformContext(),
            "the area of the samples",
            None,
        )
        return coarse_maps(model, partial(rasters.values, task=task), task)
    except InputError as error:
        # A raster may be sound at the samples and not between them. The fit is good all the same.
        run.note([f"The report has no map of the surface. {error}"])
        return []
