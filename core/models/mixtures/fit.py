"""Fit mixtures at the monitors, and validate the whole pipeline."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Observations
from ...data.table import Table, timeline_of
from ...data.values.codes import MOST_NONDETECTS
from ...geostat.system import approximation_notes
from ...geostat.transforms import TRANSFORMS
from ...runtime.blas import single_threaded
from ...runtime.errors import DataError, InputError
from ...runtime.task import SILENT, Task
from ...validation.metrics import Accuracy
from ..study import FEWEST_SITES, Part, Study, plan_study
from .intervals import loading_intervals
from .model import MixtureModel
from .penalty import Penalty
from .preparation import Preparation
from .settings import MixtureSettings
from .sparse_pca import score_correlations
from .tuning import TUNED_RULES, Tuner
from .validation import HeldOut, Validation, Variant, validate_mixtures

_LEAST_MEASURED = 0.1


@dataclass(frozen=True)
class MixtureFit:
    """Arrays have a row for each of the study's monitors.

    ``explained`` is the share of the pollutants' variance that the true scores hold, and
    ``alone`` validates the pollutants' own surfaces. ``intervals`` is (2, pollutants, mixtures):
    the 95% intervals of the loadings.
    """

    model: MixtureModel
    settings: MixtureSettings
    study: Study
    penalty: Penalty
    scores: np.ndarray
    validation: Validation
    alone: HeldOut
    explained: float
    correlation: float
    notes: list[str]
    intervals: np.ndarray
    spline_rank: int

    @property
    def score_accuracy(self) -> list[Accuracy]:
        return self.validation.scores.accuracies(self.model.components, "score")

    @property
    def pollutant_accuracy(self) -> list[Accuracy]:
        return self.alone.accuracies(self.model.pollutants, "pollutant")

    @property
    def parts(self) -> list[Part]:
        """The scores' validation for each value of BY_FIELD, or each period."""
        return [
            part
            for k, name in enumerate(self.model.components)
            for part in self.study.breakdown(name, "score", *self.validation.scores.columns(k))
        ]

    @property
    def cv_r2(self) -> float:
        """Held-out R² through the scores, pooled over the standardised pollutants."""
        return self.validation.pollutants.r2

    @property
    def zero_share(self) -> float:
        return float(np.mean(self.model.mixtures.loadings == 0))


@single_threaded()
def fit_mixtures(
    monitors: Observations,
    settings: MixtureSettings | None = None,
    task: Task = SILENT,
    targets: np.ndarray | None = None,
) -> MixtureFit:
    """Find mixtures of the monitors' measurements, krige their scores, and cross-validate."""
    settings = settings or MixtureSettings()
    names, study = settings.labels, plan_mixture_study(monitors, settings, targets)
    preparation = prepare_all(study, settings, task.part(0, 0.03))
    nested = settings.sparsity in TUNED_RULES
    tuner = Tuner(study.monitors, settings, nested=nested, task=task.part(0.03, 0.6))
    penalty = tuner.choose(preparation, None, settings.method, settings.sparsity, task.worker())
    (mixtures,) = preparation.mixtures(
        settings.method, penalty.shares[None], rotated=penalty.rotated
    )
    model = preparation.model(mixtures, task.part(0.6, 0.7), optimise=True)

    variant = Variant.of(settings.method, settings.sparsity, mixtures, preparation)
    (validation,), alone, _ = validate_mixtures(
        study, tuner, preparation.scale, [variant], task.part(0.7, 1)
    )
    clusters = study.monitors.clusters[study.monitors.originals]
    held = np.trace(mixtures.regression.T @ mixtures.loadings.T @ preparation.gram)
    return MixtureFit(
        replace(
            model,
            alone=preparation.alone(task=Task(None, task.cancelled, task.threads)),
            names=names,
            verdict=validation.verdict(tuple(n or c for n, c in zip(names, model.components))),
            pollutant_verdict=alone.verdict(model.pollutants),
        ),
        settings,
        study,
        penalty,
        preparation.standardised(study.monitors) @ mixtures.loadings,
        validation,
        alone,
        float(held / np.trace(preparation.gram)),
        float(score_correlations(mixtures.loadings, preparation.gram).mean()),
        study.notes + preparation.notes + _notes(preparation, model),
        loading_intervals(preparation, penalty, mixtures.loadings, clusters, task.worker()),
        preparation.spline_rank,
    )


def prepare_all(study: Study, settings: MixtureSettings, task: Task = SILENT) -> Preparation:
    monitors = study.monitors.take(study.monitors.originals)
    preparation = Preparation(monitors, settings, task)
    if settings.method == "predictive":
        preparation.check_design()
    return preparation


def plan_mixture_study(
    monitors: Observations, settings: MixtureSettings, targets: np.ndarray | None = None
) -> Study:
    """Check the pollutants, drop those that do not vary, and pick the monitors that count."""
    settings.check(len(monitors.measurements.features))
    monitors, dropped = _detected(monitors, settings)
    TRANSFORMS[settings.transform]().check_domain(monitors.measurements)
    monitors, constant = _varying(monitors)
    dropped += constant
    gaps = np.isnan(monitors.measurements.values)
    if settings.missing == "drop":
        unmeasured = {"a pollutant is missing": gaps.any(axis=1)}
    else:
        unmeasured = {
            "over half of the pollutants are missing": 2 * gaps.sum(axis=1) > gaps.shape[1]
        }
    study = plan_study(monitors, settings, unmeasured, targets)
    usable, dropped_later = _varying(study.monitors)
    settings.check(len(usable.measurements.features))
    needed = 3 * settings.components
    if usable.sites.max() + 1 < needed:
        raise DataError(
            f"too few monitors: COMPONENTS={settings.components} needs at least {needed} "
            f"locations, but there are {usable.sites.max() + 1}; lower COMPONENTS."
        )
    notes = dropped + dropped_later + study.notes
    if (gaps := np.isnan(usable.measurements.values)).any():
        notes.append(
            f"Estimated {gaps.sum():,} missing values at {gaps.any(axis=1).sum():,} monitors from "
            "their other pollutants; validation counts measured values only."
        )
    return replace(study, monitors=usable, notes=notes)


def _varying(monitors: Observations) -> tuple[Observations, list[str]]:
    table = monitors.measurements
    if len(monitors) < FEWEST_SITES:
        return monitors, []
    kept, notes = [], []
    for j, (name, column) in enumerate(zip(table.names, table.values.T)):
        seen = column[~np.isnan(column)]
        if len(seen) < max(FEWEST_SITES, _LEAST_MEASURED * len(column)):
            notes.append(f"Dropped pollutant '{name}': only {len(seen):,} monitors measure it.")
        elif np.ptp(seen) == 0:
            notes.append(f"Dropped pollutant '{name}': it is constant.")
        else:
            kept.append(j)
    return _keeping(monitors, kept), notes


def _detected(monitors: Observations, settings: MixtureSettings) -> tuple[Observations, list[str]]:
    table = monitors.measurements
    lost = {name: share for name, share in table.nondetects.items() if share > MOST_NONDETECTS}
    kept = [j for j, name in enumerate(table.names) if name not in lost]
    notes = [
        f"Left pollutant '{name}' out: {share:.0%} of it is below a detection limit."
        for name, share in lost.items()
    ]
    try:
        settings.check(len(kept))
    except InputError as error:
        raise InputError(f"{' '.join(notes)} {error}") from None
    return _keeping(monitors, kept), notes


def _keeping(monitors: Observations, kept: list[int]) -> Observations:
    table = monitors.measurements
    measurements = Table(tuple(table.features[j] for j in kept), table.values[:, kept])
    return replace(monitors, measurements=measurements)


def _notes(preparation: Preparation, model: MixtureModel) -> list[str]:
    settings = preparation.settings
    notes = [
        f"{name} shows no spatial structure, so the trend alone predicts it."
        for name, kernel in zip(model.components, model.surfaces.kernels)
        if kernel.sill == 0
    ]
    notes += [] if timeline_of(model.features) else approximation_notes(preparation.system)
    if settings.method != "predictive":
        return notes
    if preparation.spline_rank < settings.spline_rank:
        notes.append(
            f"Lowered the spline's rank to {preparation.spline_rank}: with {preparation.sites} "
            "locations, more would turn predictive PCA into ordinary PCA."
        )
    if preparation.design_width > preparation.sites / 2:
        notes.append(
            f"The covariates and splines make {preparation.design_width} columns for "
            f"{preparation.sites} locations, so predictive PCA is close to ordinary PCA here."
        )
    return notes
