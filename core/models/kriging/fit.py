"""Fit kriging at the monitors, and validate it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Observations
from ...data.values.codes import MOST_NONDETECTS
from ...geostat.estimation import NOTHING_FIXED
from ...geostat.system import approximation_notes
from ...geostat.transforms import TRANSFORMS
from ...runtime.blas import single_threaded
from ...runtime.errors import DataError, InputError
from ...runtime.task import SILENT, Task
from ...validation.cross_validation import cross_validate
from ...validation.metrics import LEVELS, Accuracy, crps
from ...validation.verdict import THE_MODEL, Verdict
from ..study import Part, Study, plan_study
from .estimator import KrigingEstimator, KrigingSettings
from .model import KrigingModel


@dataclass(frozen=True)
class KrigingFit:
    """``predicted`` and its ``errors`` are held out, and in own units, at the study's monitors.

    ``calibration`` has a row of central intervals' levels, and one of the shares that they held.
    """

    model: KrigingModel
    settings: KrigingSettings
    study: Study
    observed: np.ndarray
    predicted: np.ndarray
    errors: np.ndarray
    accuracy: Accuracy
    parts: list[Part]
    calibration: np.ndarray
    notes: list[str]

    @property
    def log_likelihood(self) -> float:
        return self.model.log_likelihood


@single_threaded()
def fit_kriging(
    monitors: Observations,
    settings: KrigingSettings | None = None,
    task: Task = SILENT,
    targets: np.ndarray | None = None,
) -> KrigingFit:
    """Krige the monitors' one measurement. Each fold learns everything again without its rows."""
    settings = settings or KrigingSettings()
    if monitors.timeline and (settings.fixed != NOTHING_FIXED or settings.neighbors):
        raise InputError(
            "NUGGET, SILL, RANGE and NEIGHBORS are for one period; with a TIME_FIELD, leave them "
            "empty."
        )
    settings = settings.resolved(len(monitors))
    (name,) = monitors.measurements.names
    if (share := monitors.measurements.nondetects.get(name, 0)) > MOST_NONDETECTS:
        raise DataError(
            f"{share:.0%} of field '{name}' is below a detection limit, so a map would show the "
            "limits and not the pollutant; choose another field, or map whether it was detected."
        )
    if settings.transform != "auto":
        TRANSFORMS[settings.transform]().check_domain(monitors.measurements)
    missing = np.isnan(monitors.measurements.values[:, 0])
    study = plan_study(monitors, settings, {f"{name} is missing": missing}, targets)
    monitors, observed = study.monitors, study.monitors.measurements.values[:, 0]
    conflicting = monitors.sites.max() + 1 < monitors.originals.sum()
    _check_data(name, observed, conflicting, settings)

    model = KrigingEstimator(settings).fit(monitors, task.part(0, 0.2))
    notes = [*study.notes, *model.notes]
    scale = model.transform.name
    if settings.scale_is_open:
        if scale == "none":
            settings = replace(settings, transform=scale)
        else:
            notes.append(
                f"The NUGGET or SILL that you gave fits the {scale} of '{name}' and not its own "
                "scale, so it is used there, and the errors are fitted to the monitors. Name a "
                "TRANSFORM to have it taken as it is."
            )
    if not monitors.timeline:
        notes += approximation_notes(model.surfaces.system, automatic=settings.covariance == "auto")
    if model.kernel.sill == 0:
        notes.append(f"'{name}' shows no spatial structure, so the trend alone predicts it.")
    if settings.nugget == 0 and conflicting:
        model = replace(model, log_likelihood=np.nan)
        notes.append("With NUGGET=0, different values at one location are averaged.")
    mean, sd, low, high, losses = held_out = np.empty((5, len(monitors)))

    def assess(fold: KrigingModel, held: np.ndarray) -> np.ndarray:
        at = fold.at(monitors.take(held).places(fold.features), task.worker()).column(0)
        truth, quantiles = observed[held], np.array([at.quantile(level) for level in LEVELS])
        bounds = at.quantile(0.025), at.quantile(0.975)
        held_out[:, held] = at.mean, at.sd, *bounds, crps(truth, quantiles)
        return ((quantiles <= truth) & (truth <= quantiles[::-1])).sum(axis=1)[: len(LEVELS) // 2]

    inside = cross_validate(
        KrigingEstimator(settings, fold=True, scale=scale), monitors, assess, task.part(0.2, 1)
    )
    columns = observed, mean, low, high
    model = replace(model, verdict=Verdict((study.judge(THE_MODEL, *columns),)))
    accuracy = study.accuracy(name, "pollutant", *columns, losses)
    parts = study.breakdown(name, "pollutant", *columns, losses)
    calibration = np.array([1 - 2 * LEVELS[: len(LEVELS) // 2], np.sum(inside, axis=0) / len(mean)])
    return KrigingFit(
        model, settings, study, observed, mean, sd, accuracy, parts, calibration, notes
    )


def _check_data(
    name: str, observed: np.ndarray, conflicting: bool, settings: KrigingSettings
) -> None:
    if np.ptp(observed) == 0:
        raise DataError(
            f"field '{name}' is {observed[0]:g} at every monitor, so there is nothing to "
            "interpolate; choose another field."
        )
    estimating = settings.sill is None or settings.range is None
    if settings.nugget == 0 and estimating and conflicting:
        raise DataError(
            f"field '{name}' has different values at the same location, which NUGGET=0 rules "
            "out; leave NUGGET empty."
        )
