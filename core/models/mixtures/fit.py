"""Fit mixtures at the monitors, and validate the whole pipeline."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Observations
from ...data.table import Table
from ...runtime.blas import single_threaded
from ...runtime.task import SILENT, Task
from ...validation.metrics import Accuracy
from ...validation.verdict import Verdict
from ..approximations import approximation_notes
from ..instruments import Offset
from ..outliers import outlier_notes, outlying_rows
from ..spatial import Span
from ..study import Part, Study
from ..units import checked_units
from .intervals import loading_intervals
from .model import MixtureModel
from .own_models import OwnFits, fit_own_models
from .penalty import Penalty
from .preparation import Preparation
from .screening import plan_mixture_study
from .settings import MixtureSettings
from .sparse_pca import score_correlations
from .tuning import TUNED_RULES, Tuner
from .validation import Validation, Variant, validate_mixtures


@dataclass(frozen=True)
class MixtureFit:
    """A model, and all that its report says of it.

    :param scores: The true ones, with a row for each of the study's monitors.
    :param own_surfaces: The pollutants' own models, and their validation.
    :param measured: Each pollutant's values at the monitors that its predictions rest on.
    :param explained: The share of the pollutants' variance that the true scores hold.
    :param correlation: The mean absolute correlation between two scores.
    :param intervals: (2, pollutants, mixtures): the 95% intervals of the loadings.
    :param spline_rank: The one that was used, which can be below that asked for.
    :param outliers: Marks the study's monitors that have a hot spot in a score.
    :param offsets: Of each instrument but the reference, in each pollutant.
    """

    model: MixtureModel
    settings: MixtureSettings
    study: Study
    penalty: Penalty
    scores: np.ndarray
    validation: Validation
    own_surfaces: OwnFits
    measured: list[Table]
    explained: float
    correlation: float
    notes: list[str]
    intervals: np.ndarray
    spline_rank: int
    outliers: np.ndarray
    offsets: list[Offset]

    @property
    def score_accuracy(self) -> list[Accuracy]:
        """How well each score is predicted where it was held out."""
        return self.validation.scores.accuracies(self.model.components, "score")

    @property
    def pollutant_accuracy(self) -> list[Accuracy]:
        """The same for each pollutant, from its own surface if it has one."""
        by_scores = self.validation.pollutants.accuracies(self.model.pollutants, "pollutant")
        fits = self.own_surfaces.fits
        return [fits[j].accuracy if j in fits else other for j, other in enumerate(by_scores)]

    @property
    def parts(self) -> list[Part]:
        """The scores' validation for each value of BY_FIELD, or each period."""
        return [
            part
            for k, name in enumerate(self.model.components)
            for part in self.study.breakdown(name, "score", self.validation.scores.scored(k))
        ]

    @property
    def cv_r2(self) -> float:
        """Held-out R² through the scores, pooled over the standardised pollutants."""
        return self.validation.pollutants.r2

    @property
    def zero_share(self) -> float:
        """The share of the loadings that are zero."""
        return float(np.mean(self.model.mixtures.loadings == 0))


@single_threaded()
def fit_mixtures(
    monitors: Observations,
    settings: MixtureSettings | None = None,
    task: Task = SILENT,
    targets: np.ndarray | None = None,
) -> MixtureFit:
    """Find mixtures of the ``monitors``' measurements, krige their scores, and cross-validate.

    ``targets`` is a sample of the places to be predicted, which the folds then imitate.
    """
    settings, overruled = (settings or MixtureSettings()).resolved()
    names = settings.labels
    units = checked_units(settings.units)
    study, network = plan_mixture_study(monitors, settings, targets)
    preparation = prepare_all(study, settings, task.part(0, 0.03))

    nested = settings.sparsity in TUNED_RULES
    tuner = Tuner(study.monitors, settings, nested=nested, task=task.part(0.03, 0.3))
    penalty = tuner.choose(preparation, None, settings.method, settings.sparsity, task.worker())
    (mixtures,) = preparation.mixtures(
        settings.method, penalty.shares[None], rotated=penalty.rotated
    )
    model = preparation.model(mixtures, task.part(0.3, 0.33), final=True)

    variant = Variant.of(settings.method, settings.sparsity, mixtures, preparation)
    standardisation = preparation.standardisation
    (validation,), _ = validate_mixtures(
        study, tuner, standardisation, [variant], task.part(0.33, 0.45)
    )
    validation.scores.set_outliers_aside(model.surfaces)

    # A share needs the other parts of its whole, and the paper knew complete monitors only.
    with_scores_only = settings.as_published or model.scale.transform.compositional
    rows = np.flatnonzero(study.used) if with_scores_only else np.arange(len(network))
    network = study.monitors if with_scores_only else network
    own = fit_own_models(
        network, model.features, standardisation, settings, task.part(0.45, 1), targets
    )

    scores = standardisation.values_of(study.monitors) @ mixtures.loadings
    subjects = tuple(name or component for name, component in zip(names, model.components))
    model = replace(
        model,
        surfaces=model.surfaces.lasting(x.lasting if x else 0 for x in validation.long_term),
        own_models=own.models,
        names=names,
        units=units,
        spans=tuple(Span(column.min(), column.max()) for column in scores.T),
        verdict=validation.verdict(subjects),
        pollutant_verdict=_pollutant_verdict(own, validation, model.pollutants),
    )

    outlying_in_a_score = outlying_rows(model.surfaces, study.monitors)
    outliers = study.spread(outlying_in_a_score) == 1
    measured = [study.monitors.measurements.keeping([j]) for j in range(len(model.pollutants))]
    for j, fit in own.fits.items():
        outliers[rows] |= fit.outliers
        measured[j] = network.measurements.keeping([j]).take(fit.used)
    notes = [*overruled, *study.notes, *_network_notes(measured, study), *own.notes]
    notes += [*preparation.notes, *outlier_notes(np.flatnonzero(outliers))]
    clusters = study.monitors.clusters[study.monitors.originals]
    return MixtureFit(
        model=model,
        settings=settings,
        study=study,
        penalty=penalty,
        scores=scores,
        validation=validation,
        own_surfaces=own,
        measured=measured,
        explained=mixtures.explained_share(preparation.gram),
        correlation=float(score_correlations(mixtures.loadings, preparation.gram).mean()),
        notes=notes + _notes(preparation, model),
        intervals=loading_intervals(
            preparation, penalty, mixtures.loadings, clusters, task.worker()
        ),
        spline_rank=preparation.spline_rank,
        outliers=outlying_in_a_score,
        offsets=[offset for fit in own.fits.values() for offset in fit.offsets],
    )


def _pollutant_verdict(own: OwnFits, validation: Validation, names: tuple[str, ...]) -> Verdict:
    """Judge each pollutant as it is predicted: by its own model, or else by the scores."""
    return Verdict(
        tuple(
            own.fits[j].judgement
            if j in own.fits
            else validation.scores.study.judge(name, validation.pollutants.scored(j))
            for j, name in enumerate(names)
        )
    )


def _network_notes(measured: list[Table], study: Study) -> list[str]:
    with_a_score = np.sum(~np.isnan(study.monitors.measurements.values), axis=0)
    more = [
        f"{table.names[0]} ({len(table):,})"
        for table, count in zip(measured, with_a_score)
        if np.sum(~np.isnan(table.values)) > count
    ]
    if not more:
        return []
    return [
        f"Rows without a score still count for the pollutants that they measure: {', '.join(more)}."
    ]


def prepare_all(study: Study, settings: MixtureSettings, task: Task = SILENT) -> Preparation:
    """Return the preparation of all of a study's monitors, of which exact copies count once."""
    monitors = study.monitors.take(study.monitors.originals)
    preparation = Preparation(monitors, settings, task)
    if settings.method == "predictive":
        preparation.check_design()
    return preparation


def _notes(preparation: Preparation, model: MixtureModel) -> list[str]:
    settings = preparation.settings
    notes = [
        f"{name} shows no spatial structure, so the trend alone predicts it."
        for name, surface in zip(model.components, model.surfaces)
        if surface.summary.sill == 0
    ]
    notes += approximation_notes(model.surfaces[0], automatic=settings.covariance == "auto")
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
