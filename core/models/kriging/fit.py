"""Fit kriging at the monitors, and validate it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Observations
from ...data.values.codes import MOST_NONDETECTS
from ...data.values.known_errors import check_errors_fit_values
from ...geostat.fitting.given import NOTHING_GIVEN
from ...geostat.transforms import TRANSFORMS
from ...runtime.blas import single_threaded
from ...runtime.errors import DataError, InputError
from ...runtime.task import SILENT, Task
from ...validation.metrics import Accuracy
from ...validation.verdict import THE_MODEL, Verdict
from ..approximations import approximation_notes
from ..study import Part, Study, plan_study
from .estimator import KrigingEstimator
from .model import KrigingModel
from .settings import KrigingSettings
from .validation import validate_kriging


@dataclass(frozen=True)
class KrigingFit:
    """A model, and how well it predicts monitors that it has not seen.

    ``predicted`` and its ``errors`` are held out, and in own units, at the study's monitors.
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
        """That of the transformed values."""
        return self.model.log_likelihood


@single_threaded()
def fit_kriging(
    monitors: Observations,
    settings: KrigingSettings | None = None,
    task: Task = SILENT,
    targets: np.ndarray | None = None,
) -> KrigingFit:
    """Krige the monitors' one measurement. Each fold learns everything again without its rows.

    ``targets`` is a sample of the places to be predicted, which the folds then imitate.
    """
    settings = _resolved(settings or KrigingSettings(), monitors)
    (name,) = monitors.measurements.names
    _check_measurement(monitors, settings)
    missing = np.isnan(monitors.measurements.values[:, 0])
    study = plan_study(monitors, settings, {f"{name} is missing": missing}, targets)
    _check_usable(study.monitors, settings)

    model = KrigingEstimator(settings).fit(study.monitors, task.part(0, 0.2))
    if settings.scale_is_open and model.transform.linear:
        settings = replace(settings, transform=model.transform.name)
    notes = [*study.notes, *model.notes, *_notes(model, settings)]
    if _contradicts_zero_nugget(study.monitors, settings):
        model = replace(model, log_likelihood=np.nan)
        notes.append("With NUGGET=0, different values at one location are averaged.")

    in_folds = KrigingEstimator(settings, fold=True, scale=model.transform.name)
    held = validate_kriging(in_folds, study.monitors, task.part(0.2, 1))
    study = replace(study, weights=_precision_weights(study.monitors, held.sd))
    verdict = Verdict((study.judge(THE_MODEL, *held.columns),))
    return KrigingFit(
        model=replace(model, verdict=verdict),
        settings=settings,
        study=study,
        observed=held.observed,
        predicted=held.mean,
        errors=held.sd,
        accuracy=study.accuracy(name, "pollutant", *held.columns),
        parts=study.breakdown(name, "pollutant", *held.columns),
        calibration=held.calibration,
        notes=notes,
    )


def _resolved(settings: KrigingSettings, monitors: Observations) -> KrigingSettings:
    if monitors.timeline and (settings.given != NOTHING_GIVEN or settings.neighbors):
        raise InputError(
            "NUGGET, SILL, RANGE and NEIGHBORS are for one period; with a TIME_FIELD, leave them "
            "empty."
        )
    return settings.resolved(len(monitors))


def _check_measurement(monitors: Observations, settings: KrigingSettings) -> None:
    (name,) = monitors.measurements.names
    share = monitors.measurements.nondetects.get(name, 0)
    if share > MOST_NONDETECTS:
        raise DataError(
            f"{share:.0%} of field '{name}' is below a detection limit, so a map would show the "
            "limits and not the pollutant; choose another field, or map whether it was detected."
        )
    if settings.transform != "auto":
        TRANSFORMS[settings.transform]().check_domain(monitors.measurements)


def _check_usable(monitors: Observations, settings: KrigingSettings) -> None:
    (name,) = monitors.measurements.names
    observed = monitors.measurements.values[:, 0]
    if np.ptp(observed) == 0:
        raise DataError(
            f"field '{name}' is {observed[0]:g} at every monitor, so there is nothing to "
            "interpolate; choose another field."
        )
    if settings.given == NOTHING_GIVEN:
        check_errors_fit_values(monitors)
    estimating = settings.sill is None or settings.range is None
    if estimating and _contradicts_zero_nugget(monitors, settings):
        raise DataError(
            f"field '{name}' has different values at the same location, which NUGGET=0 rules "
            "out; leave NUGGET empty."
        )


def _precision_weights(monitors: Observations, sd: np.ndarray) -> np.ndarray | None:
    """A value that is mostly its own error says little of a prediction with this total ``sd``."""
    if monitors.errors is None:
        return None
    usual_variance = max(float(np.median(sd**2 - monitors.errors**2)), 1e-100)
    return 1 / (1 + monitors.errors**2 / usual_variance)


def _contradicts_zero_nugget(monitors: Observations, settings: KrigingSettings) -> bool:
    """Say whether two rows at one site differ, though neither has any noise."""
    if settings.nugget != 0:
        return False
    exact = monitors.originals
    if monitors.errors is not None:
        exact = exact & (monitors.errors == 0)
    return bool(np.bincount(monitors.sites[exact]).max(initial=0) > 1)


def _notes(model: KrigingModel, settings: KrigingSettings) -> list[str]:
    notes = []
    if settings.scale_is_open:
        notes.append(
            f"The NUGGET or SILL that you gave fits the {model.transform.name} of "
            f"'{model.variable}' and not its own scale, so it is used there, and the errors are "
            "fitted to the monitors. Name a TRANSFORM to have it taken as it is."
        )
    notes += approximation_notes(model.surface, automatic=settings.covariance == "auto")
    if model.summary.sill == 0:
        notes.append(
            f"'{model.variable}' shows no spatial structure, so the trend alone predicts it."
        )
    return notes
