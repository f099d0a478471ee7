"""Regress an endpoint on predicted exposures, with intervals that allow for their error."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..data.doubts import Doubts, any_doubt, tally
from ..data.observations import Places
from ..data.response import Response
from ..data.table import Table, indicators
from ..geostat.posterior import Posterior
from ..geostat.trends import independent_columns
from ..models.spatial import SpatialModel
from ..runtime.blas import single_threaded
from ..runtime.errors import DataError, InputError, counted
from ..runtime.task import SILENT, Task
from ..validation.units import renumbered
from ..validation.verdict import Verdict
from .bootstrap import monitor_errors
from .clustering import FEWEST_CLUSTERS, jackknife, neighbourhoods
from .intervals import Interval, Uncertainty
from .regression import Regression, regress, standardised

MOST_REPLICATES = 10_000
FEWEST_REPLICATES = 20
MOST_CONFOUNDER_LEVELS = 100
SMALLEST_SHOWN_LEVEL = 10
_SOUND_REFERENCE = 30
_EVENTS_PER_TERM = 10
_SUBJECTS_PER_TERM = 3
_NORMAL = 1e12
MOSTLY = 0.5


@dataclass(frozen=True)
class Effect:
    """``estimate`` is per unit; in log-odds if logistic. Only an exposure has an ``iqr``."""

    term: str
    label: str
    estimate: float
    interval: Interval
    naive: Interval
    iqr: float
    reason: str | None


@dataclass(frozen=True)
class HealthFit:
    """``verdict`` is the exposure model's. ``doubts`` are about the subjects' exposures."""

    endpoint: str
    logistic: bool
    subjects: int
    uncertainty: Uncertainty
    verdict: Verdict
    doubts: Doubts
    effects: list[Effect]
    notes: list[str]

    @property
    def doubtful(self) -> int:
        return int(any_doubt(self.doubts, self.subjects).sum())

    @property
    def exposures(self) -> list[Effect]:
        return [effect for effect in self.effects if np.isfinite(effect.iqr)]


@single_threaded()
def health_effects(
    model: SpatialModel,
    places: Places,
    endpoint: Response,
    confounders: Table,
    *,
    clusters: np.ndarray | None = None,
    replicates: int = 200,
    seed: int = 0,
    task: Task = SILENT,
) -> HealthFit:
    """``endpoint`` holds numbers, or two classes for a logistic regression.

    Subjects with the same number in ``clusters`` may share risk, and -1 stands alone.
    """
    if replicates and not FEWEST_REPLICATES <= replicates <= MOST_REPLICATES:
        raise InputError(
            f"BOOTSTRAP must be 0, or from {FEWEST_REPLICATES} to {MOST_REPLICATES:,}."
        )
    exposure, logistic = model.at(places, task.part(0, 0.1)), bool(endpoint.classes)
    doubts = model.surfaces.doubts(places)
    used, notes = _usable(exposure.normal_mean, endpoint, confounders, doubts)
    doubts = {reason: rows[used] for reason, rows in doubts.items()}
    exposure, outcome = exposure.take(used), endpoint.values[used]
    terms, others = _confounder_columns(confounders.take(used), outcome, logistic=logistic)
    design = np.column_stack([np.ones(len(outcome)), exposure.mean, others])
    _check_enough(endpoint, outcome, design.shape[1])
    notes += _cautions(endpoint, outcome, terms, design.shape[1])
    kept = independent_columns(np.column_stack([design[:, 0], design[:, 1:] - design[0, 1:]]))
    fit, count = regress(design[:, kept], outcome, logistic=logistic), len(model.terms)
    clusters = None if clusters is None else _numbered(clusters[used])
    uncertainty = _uncertainty(
        exposure, design, kept, outcome, fit, clusters, replicates, seed, task.part(0.1, 1)
    )
    unsound = any_doubt(doubts, len(outcome)).mean()
    names = ["(Intercept)", *model.terms, *terms]
    labels = ["(Intercept)", *model.terms.values(), *terms]
    effects = []
    for j, (name, label) in enumerate(zip(names, labels)):
        if name is None or label is None:
            continue
        iqr = float(np.ptp(np.quantile(design[:, j], [0.25, 0.75]))) if 1 <= j <= count else np.nan
        i = int(np.searchsorted(kept, j))
        if j not in kept or not fit.settled[i]:
            reason = (
                "separates the two outcomes"
                if j in kept
                else "a combination of the terms before it"
            )
            reason = (model.verdict.objection(j - 1) if 1 <= j <= count else None) or reason
            effects.append(Effect(name, label, np.nan, Interval(), Interval(), iqr, reason))
            continue
        estimate = fit.coefficients[i]
        interval, naive = uncertainty.interval(i, estimate), uncertainty.naive(i, estimate)
        doubt = None if np.isfinite(interval.se) else _why_no_interval(uncertainty)
        if 1 <= j <= count:
            share = f"the exposure is not reliable for {unsound:.0%} of the subjects"
            doubt = model.verdict.objection(j - 1) or (
                share if unsound > MOSTLY else doubt or uncertainty.objection
            )
        effects.append(Effect(name, label, estimate, interval, naive, iqr, doubt))
    return HealthFit(
        endpoint.name, logistic, len(outcome), uncertainty, model.verdict, doubts, effects, notes
    )


def _numbered(clusters: np.ndarray) -> np.ndarray:
    named = len(np.unique(clusters[clusters >= 0]))
    if named < FEWEST_CLUSTERS:
        raise DataError(
            f"CLUSTER_FIELD gives {counted(named, 'cluster')} among the subjects used, and "
            f"intervals need at least {FEWEST_CLUSTERS}; fill it in, or if it has few values "
            "list it in CONFOUNDERS instead."
        )
    return renumbered(np.where(clusters < 0, clusters.max() + np.cumsum(clusters < 0), clusters))


def _uncertainty(
    exposure: Posterior,
    design: np.ndarray,
    kept: np.ndarray,
    outcome: np.ndarray,
    fit: Regression,
    clusters: np.ndarray | None,
    replicates: int,
    seed: int,
    task: Task,
) -> Uncertainty:
    """No ``replicates`` asks for ordinary intervals, but for the user's own ``clusters``."""
    found = Uncertainty(fit.errors, _NORMAL if fit.logistic else len(outcome) - len(kept))
    if clusters is not None:
        found = replace(found, by_field=jackknife(design[:, kept], outcome, fit, clusters, task))
    if not replicates:
        return found
    points = exposure.surfaces.space.embed(exposure.places.xy)
    exposed = (kept >= 1) & (kept <= exposure.normal_mean.shape[1])
    others, exposures = standardised(design[:, kept[~exposed]])[0], design[:, kept[exposed]]
    contrasts = exposures - others @ np.linalg.lstsq(others, exposures, rcond=None)[0]
    places = neighbourhoods(points, contrasts, outcome, fit, seed)
    return replace(
        found,
        by_place=jackknife(design[:, kept], outcome, fit, places.labels, task),
        neighbourhoods=places,
        monitors=monitor_errors(exposure, design, kept, fit, replicates, seed, task),
        replicates=replicates,
    )


def _why_no_interval(uncertainty: Uncertainty) -> str:
    if uncertainty.by_place and uncertainty.by_place.clusters < FEWEST_CLUSTERS:
        return f"the subjects are at fewer than {FEWEST_CLUSTERS} places"
    return "too rare to bootstrap"


def _usable(
    means: np.ndarray, endpoint: Response, confounders: Table, doubts: dict[str, np.ndarray]
) -> tuple[np.ndarray, list[str]]:
    gaps = {"no location": doubts["no location"]}
    gaps["no predicted exposure"] = np.isnan(means).any(axis=1) & ~gaps["no location"]
    gaps[f"{endpoint.name} is missing"] = np.isnan(endpoint.values)
    gaps.update(
        (f"{name} is missing", np.isnan(c))
        for name, c in zip(confounders.names, confounders.values.T)
    )
    used = ~any_doubt(gaps, len(means))
    causes = tally(gaps)
    notes = [f"Left {(~used).sum():,} of {len(used):,} subjects out ({causes})."] if causes else []
    if doubtful := int(any_doubt(doubts, len(means))[used].sum()):
        why = tally({reason: rows[used] for reason, rows in doubts.items()})
        notes.append(
            f"Kept {counted(doubtful, 'subject')} whose exposure is not reliable ({why}); "
            "'Predict at points' shows which."
        )
    return used, notes


def _confounder_columns(
    confounders: Table, outcome: np.ndarray, *, logistic: bool
) -> tuple[list[str | None], np.ndarray]:
    """Return the terms' names and columns. A level too small to be shown has no name."""
    names: list[str | None] = []
    columns = [np.empty((len(outcome), 0))]
    for feature, column in zip(confounders.features, confounders.values.T):
        if feature.levels is None:
            names.append(feature.name)
            columns.append(column)
            continue
        if len(feature.levels) > MOST_CONFOUNDER_LEVELS:
            raise DataError(
                f"field '{feature.name}' has {len(feature.levels):,} categories and the limit is "
                f"{MOST_CONFOUNDER_LEVELS}; merge them, or take it out of CONFOUNDERS."
            )
        codes, sizes = np.unique(column, return_counts=True)
        if not len(codes):
            continue
        # The first level is the reference, as in R, unless a draw or a separation could lose it.
        sound = sizes[0] >= _SOUND_REFERENCE and not (
            logistic and np.ptp(outcome[column == codes[0]]) == 0
        )
        others = np.arange(len(codes)) != (0 if sound else np.argmax(sizes))
        columns.append(indicators(np.searchsorted(codes, column), len(codes))[:, others])
        for code, size in zip(codes[others], sizes[others]):
            shown = size >= SMALLEST_SHOWN_LEVEL
            names.append(f"{feature.name}={feature.levels[int(code)]}" if shown else None)
    return names, np.column_stack(columns)


def _cautions(
    endpoint: Response, outcome: np.ndarray, terms: list[str | None], count: int
) -> list[str]:
    notes = []
    if hidden := terms.count(None):
        notes.append(
            f"Adjusted for {counted(hidden, 'level')} of under {SMALLEST_SHOWN_LEVEL} subjects, "
            "but left them out of the results, where they could identify someone."
        )
    if endpoint.classes:
        cases = int(outcome.sum())
        notes.append(f"There are {counted(cases, 'case')} among the subjects used.")
        if min(cases, len(outcome) - cases) < _EVENTS_PER_TERM * count:
            notes.append(f"That is few for {count} terms, so the estimates are unsteady.")
    elif len(np.unique(outcome)) <= 5:
        notes.append(
            f"Field '{endpoint.name}' has only {len(np.unique(outcome))} different values, and is "
            "taken as a measurement; if one means unknown, list it in MISSING_CODES."
        )
    return notes


def _check_enough(endpoint: Response, outcome: np.ndarray, terms: int) -> None:
    if len(outcome) < _SUBJECTS_PER_TERM * terms:
        raise DataError(
            f"too few subjects: {terms} terms need at least {_SUBJECTS_PER_TERM * terms}, but "
            f"{len(outcome)} have an exposure, the endpoint and all confounders."
        )
    if np.ptp(outcome) == 0:
        raise DataError(f"field '{endpoint.name}' is the same for every subject that can be used.")
