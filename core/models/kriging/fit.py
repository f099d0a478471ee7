"""Fit kriging at the monitors, and validate it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Observations
from ...data.values.bounds import check_within, evident_ceiling, names_percentage
from ...data.values.known_errors import check_errors_fit_values
from ...geostat.fitting.given import NOTHING_GIVEN
from ...geostat.transforms import TRANSFORMS, Share
from ...runtime.blas import single_threaded
from ...runtime.errors import DataError, InputError, counted
from ...runtime.task import SILENT, Task
from ...validation.metrics import Accuracy, Scored
from ...validation.verdict import THE_MODEL, Verdict, judge_classes
from ..approximations import approximation_notes
from ..instruments import InstrumentEffects, Offset
from ..outliers import outlier_notes, outlying_rows
from ..study import FEWEST_DETECTED, Part, Study, plan_study
from ..units import checked_units
from .estimator import KrigingEstimator, is_yes_or_no
from .model import KrigingModel
from .secondary_fit import secondary_notes
from .settings import KrigingSettings
from .validation import HeldOutValues, validate_kriging


@dataclass(frozen=True)
class KrigingFit:
    """A model, and how well it predicts monitors that it has not seen.

    :param held_out: In own units, at the study's monitors.
    :param outliers: Marks those of them that have a hot spot.
    :param offsets: Of each instrument but the reference.
    """

    model: KrigingModel
    settings: KrigingSettings
    study: Study
    held_out: HeldOutValues
    accuracy: Accuracy
    parts: list[Part]
    outliers: np.ndarray
    offsets: list[Offset]
    notes: list[str]

    @property
    def observed(self) -> np.ndarray:
        """Each monitor's value, on the scale of any reference instrument."""
        return self.held_out.scored.observed

    @property
    def predicted(self) -> np.ndarray:
        """Its held-out prediction."""
        return self.held_out.scored.predicted

    @property
    def errors(self) -> np.ndarray:
        """The standard error of that."""
        return self.held_out.sd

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
    settings, study = plan_kriging(monitors, settings or KrigingSettings(), targets)
    units = checked_units(settings.units)
    fit = fit_study(study, settings, task)
    if fit.model.of_chance:
        return fit
    return replace(fit, model=replace(fit.model, units=units))


def fit_study(
    study: Study,
    settings: KrigingSettings,
    task: Task,
    rescale: Callable[[np.ndarray], np.ndarray] | None = None,
    *,
    quickly: bool = False,
) -> KrigingFit:
    """Do :func:`fit_kriging`, once :func:`plan_kriging` has made the ``study``.

    See ``validate_kriging`` on ``rescale``. To go ``quickly``, the folds start from the model, as
    they do anyway for one instrument over time.
    """
    (name,) = study.monitors.measurements.names
    _check_usable(study.monitors, settings)
    of_chance = is_yes_or_no(study.monitors, settings)
    if settings.upper is None and not settings.as_in_gstat:
        settings = replace(settings, upper=evident_ceiling(study.monitors.measurements))

    model = KrigingEstimator(settings, of_chance=of_chance).fit(study.monitors, task.part(0, 0.2))
    if settings.scale_is_open and model.transform.linear:
        settings = replace(settings, transform=model.transform.name)
    outliers = outlying_rows([model.surface], study.monitors)
    named = outlier_notes(
        np.flatnonzero(study.used)[outliers], study.monitors.measurements.values[outliers, 0]
    )
    notes = [*study.notes, *model.notes, *named, *_notes(model, settings)]
    notes += secondary_notes(study.monitors.others, model)
    if _contradicts_zero_nugget(study.monitors, settings):
        model = replace(model, log_likelihood=np.nan)
        notes.append("With NUGGET=0, different values at one location are averaged.")

    in_folds = KrigingEstimator(
        settings,
        fold=True,
        scale=model.transform.name,
        of_chance=of_chance,
        start=model if quickly or _is_series(study.monitors) else None,
    )
    held = validate_kriging(in_folds, study.monitors, model, task.part(0.2, 1), rescale)
    if held.long_term is not None:
        model = replace(model, surfaces=model.surfaces.lasting([held.long_term.lasting]))
    if of_chance:
        held = replace(held, scored=held.scored.of_chances(held.scored.predicted))
        judgement = judge_classes(study.monitors, held.scored.observed, held.scored.predicted)
    else:
        study = replace(study, weights=held.weights)
        # What is hatched for an outlier does not decide whether the rest can be trusted.
        scored = _with_limits(held.scored, study.monitors).without(outliers | held.near_outlier)
        judgement = study.judge(THE_MODEL, scored)
    return KrigingFit(
        model=replace(model, verdict=Verdict((judgement,))),
        settings=settings,
        study=study,
        held_out=held,
        accuracy=study.accuracy(name, "pollutant", held.scored),
        parts=study.breakdown(name, "pollutant", held.scored),
        outliers=outliers,
        offsets=_offsets(model, study.monitors),
        notes=notes,
    )


def plan_kriging(
    monitors: Observations, settings: KrigingSettings, targets: np.ndarray | None
) -> tuple[KrigingSettings, Study]:
    """Resolve the ``settings``, pick the monitors that can be used, and make their folds."""
    settings = _resolved(settings, monitors)
    _check_measurement(monitors, settings)
    (name,) = monitors.measurements.names
    missing = np.isnan(monitors.measurements.values[:, 0])
    return settings, plan_study(monitors, settings, {f"{name} is missing": missing}, targets)


def _resolved(settings: KrigingSettings, monitors: Observations) -> KrigingSettings:
    if monitors.timeline and (settings.given != NOTHING_GIVEN or settings.neighbors):
        raise InputError(
            "NUGGET, SILL, RANGE and NEIGHBORS are for one period; with a TIME_FIELD, leave them "
            "empty."
        )
    return settings.resolved(len(monitors))


def _is_series(monitors: Observations) -> bool:
    """Say whether one instrument measured several periods.

    A fold that starts from a model fits its kernel only once, which is too few to learn the noise
    of several instruments beside it.
    """
    return monitors.timeline is not None and monitors.instruments is None


def _with_limits(scored: Scored, monitors: Observations) -> Scored:
    """Judge a non-detect as an interval, even where NONDETECTS has put a number in its place."""
    limits = monitors.measurements.limits[:, 0]
    below = ~np.isnan(limits)
    if monitors.measurements.censored:
        return scored
    return scored._replace(observed=np.where(below, limits, scored.observed), below=below)


def _offsets(model: KrigingModel, monitors: Observations) -> list[Offset]:
    if monitors.instruments is None:
        return []
    effects = InstrumentEffects.of(model.surface)
    if model.of_chance:
        return effects.scaled(model.summary.total**-0.5).described(monitors, 0, Share(), np.mean)
    return effects.described(monitors, 0, model.transform)


def _check_measurement(monitors: Observations, settings: KrigingSettings) -> None:
    check_within(monitors.measurements, settings.lower, settings.upper)
    if settings.transform != "auto":
        TRANSFORMS[settings.transform]().check_domain(monitors.measurements)


def _check_usable(monitors: Observations, settings: KrigingSettings) -> None:
    (name,) = monitors.measurements.names
    observed = monitors.measurements.values[:, 0]
    detected = int((~monitors.measurements.below).sum())
    if detected < FEWEST_DETECTED:
        raise DataError(
            f"field '{name}' is above its detection limit in only {counted(detected, 'row')}, too "
            f"few to learn from; at least {FEWEST_DETECTED} are needed."
        )
    if np.ptp(observed) == 0:
        raise DataError(
            f"field '{name}' is {observed[0]:g} in every sample, so there is nothing to "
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
            "fitted to the samples. Name a TRANSFORM to have it taken as it is."
        )
    if names_percentage(model.variable) and settings.upper is None and not settings.as_in_gstat:
        notes.append(
            f"'{model.variable}' is named like a percentage, but has values outside 0 to 100, so "
            "its predictions have no upper bound."
        )
    notes += approximation_notes(model.surface, automatic=settings.covariance == "auto")
    if model.summary.sill == 0:
        notes.append(
            f"'{model.variable}' shows no spatial structure, so the trend alone predicts it."
        )
    return notes
