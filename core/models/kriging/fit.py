"""Fit and cross-validate universal kriging of one variable."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Monitors
from ...data.values.codes import MOST_NONDETECTS
from ...geostat.estimation import Given
from ...geostat.network import Network
from ...geostat.surfaces import Surfaces
from ...geostat.system import FINAL, FOLD, Effort, Engine, approximation_notes, choose_neighbours
from ...geostat.transforms import check_domain, forward, to_own_units
from ...geostat.trends import learn_trend
from ...runtime.blas import single_threaded
from ...runtime.errors import InputError
from ...runtime.task import SILENT, Task
from ...validation.accuracy import Accuracy, r_squared
from ..study import SpatialSettings, Study, plan_study
from .model import TRANSFORMS, KrigingModel


@dataclass(frozen=True)
class KrigingSettings(SpatialSettings):
    """``nugget``, ``sill`` and ``range`` are on the transformed scale; ``None`` is estimated."""

    transform: str = "none"
    nugget: float | None = None
    sill: float | None = None
    range: float | None = None
    neighbors: int | None = None


@dataclass(frozen=True)
class KrigingFit:
    """``observed`` and ``predicted`` (held out) are in own units, at the study's monitors."""

    model: KrigingModel
    settings: KrigingSettings
    study: Study
    log_likelihood: float
    observed: np.ndarray
    predicted: np.ndarray
    accuracy: Accuracy
    notes: list[str]


@single_threaded()
def fit_kriging(
    monitors: Monitors, settings: KrigingSettings | None = None, task: Task = SILENT
) -> KrigingFit:
    """Krige the monitors' one measurement. Each fold learns everything again without its rows."""
    settings = settings or KrigingSettings()
    _check_settings(settings)
    (name,) = monitors.measurements.names
    if (share := monitors.measurements.nondetects.get(name, 0)) > MOST_NONDETECTS:
        raise InputError(
            f"{share:.0%} of field '{name}' is below a detection limit, so a map would show the "
            "limits and not the pollutant; choose another field, or map whether it was detected."
        )
    check_domain(settings.transform, monitors.measurements)
    missing = np.isnan(monitors.measurements.values[:, 0])
    study = plan_study(monitors, settings, {f"{name} is missing": missing})
    observed = study.monitors.measurements.values[:, 0]
    training = study.training()
    _check_data(name, observed, training, settings)

    settings = replace(
        settings, neighbors=choose_neighbours(len(study.monitors), settings.neighbors)
    )
    surfaces, log_likelihood, notes = _fit(training, settings, FINAL, task.part(0, 0.2))
    notes += approximation_notes(len(surfaces.values), settings.neighbors)
    if surfaces.covariances[0].sill == 0:
        notes.append(f"'{name}' shows no spatial structure, so the trend alone predicts it.")
    if settings.nugget == 0 and _conflicting(training):
        log_likelihood = np.nan
        notes.append("With NUGGET=0, different values at one location are averaged.")
    mean, variance = _cross_validate(study, settings, task.part(0.2, 1))
    own = to_own_units(settings.transform, mean, variance)
    accuracy = Accuracy(
        name,
        "pollutant",
        r_squared(observed, own.mean),
        float(np.mean((observed - own.mean) ** 2)),
        float(np.mean((observed >= own.low) & (observed <= own.high))),
    )
    model = KrigingModel(name, settings.transform, surfaces)
    return KrigingFit(
        model, settings, study, log_likelihood, observed, own.mean, accuracy, study.notes + notes
    )


def _check_settings(settings: KrigingSettings) -> None:
    settings.check_choices(transform=TRANSFORMS)
    if min(settings.nugget or 0, settings.sill or 0) < 0 or settings.nugget == settings.sill == 0:
        raise InputError("NUGGET and SILL cannot be negative or both zero; leave one empty.")
    if settings.range is not None and settings.range <= 0:
        raise InputError("RANGE must be above zero; leave it empty to have it estimated.")


def _check_data(
    name: str, observed: np.ndarray, training: Monitors, settings: KrigingSettings
) -> None:
    if np.ptp(observed) == 0:
        raise InputError(
            f"field '{name}' is {observed[0]:g} at every monitor, so there is nothing to "
            "interpolate; choose another field."
        )
    estimating = settings.sill is None or settings.range is None
    if settings.nugget == 0 and estimating and _conflicting(training):
        raise InputError(
            f"field '{name}' has different values at the same location, which NUGGET=0 rules "
            "out; leave NUGGET empty."
        )


def _conflicting(training: Monitors) -> bool:
    return training.sites.max() + 1 < len(training)


def _fit(
    monitors: Monitors, settings: KrigingSettings, effort: Effort, task: Task
) -> tuple[Surfaces, float, list[str]]:
    design, trend, notes = learn_trend(monitors, settings.covariate_prep, settings.covariate_pcs)
    values = forward(settings.transform, monitors.measurements.values)
    engine = Engine(Network(monitors.xy, monitors.space, monitors.sites), trend, settings.neighbors)
    given = Given(settings.nugget, settings.sill, settings.range)
    starts = engine.grid(values, settings.covariance, given, task).hilltops(np.ones(1))
    estimate = engine.polish(
        values, settings.covariance, starts, given=given, effort=effort, task=task
    )
    return Surfaces(engine, design, values, (estimate.covariance,)), estimate.log_likelihood, notes


def _cross_validate(
    study: Study, settings: KrigingSettings, task: Task
) -> tuple[np.ndarray, np.ndarray]:
    mean, variance = np.empty((2, len(study.monitors), 1))

    def hold_out(fold: int) -> None:
        held = study.folds == fold
        surfaces = _fit(study.training(~held), settings, FOLD, task.worker())[0]
        test = study.monitors.take(held)
        covariates = surfaces.design.select(test.covariates)
        mean[held], variance[held] = surfaces.predict(covariates, test.xy, task.worker())

    task.map(hold_out, np.unique(study.folds).tolist())
    return mean[:, 0], variance[:, 0]
