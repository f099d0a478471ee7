"""Regress an endpoint on exposures, with intervals that allow for shared risk and their error."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.doubts import tally
from ..data.table import indicators
from ..data.values.spelling import read_number
from ..geostat.splines import natural_spline
from ..runtime.blas import single_threaded
from ..runtime.errors import DataError, InputError, counted, listed
from ..runtime.task import SILENT, Task
from .bootstrap import Spread, monitor_errors
from .clustering import FEWEST_CLUSTERS, Neighbourhoods, jackknife, neighbourhoods
from .intervals import Account, Uncertainty
from .privacy import FEWEST_SHARING, level_sizes
from .regression import Regression, regress
from .results import ALL_EXPOSURES, MOSTLY, Curve, Effect, HealthFit, Proportionality
from .study import HealthStudy
from .terms import Term, confounder_columns

MOST_REPLICATES, FEWEST_REPLICATES = 10_000, 20
_EVENTS_PER_TERM, _FEWEST_EVENTS = 10, 5
_SUBJECTS_PER_TERM = 3
_KNOTS, _MOST_CURVES = (0.05, 0.35, 0.65, 0.95), 12


def check_replicates(replicates: int) -> None:
    if replicates and not FEWEST_REPLICATES <= replicates <= MOST_REPLICATES:
        raise InputError(
            f"BOOTSTRAP must be 0, or from {FEWEST_REPLICATES} to {MOST_REPLICATES:,}."
        )


def read_increments(texts: Sequence[str], exposures: int) -> list[float]:
    """Read INCREMENT: nothing, one for all ``exposures``, or one for each."""
    numbers = [read_number(text) for text in texts]
    steps = [number.value for number in numbers if number and not number.below_limit]
    if len(steps) < len(texts) or not all(0 < step < np.inf for step in steps):
        raise InputError(f"INCREMENT is {listed(texts)}; give a number above zero, such as 10.")
    if len(steps) not in (0, 1, exposures):
        raise InputError(
            f"INCREMENT lists {len(steps)} numbers for {counted(exposures, 'exposure')}; give one "
            "for all, or one for each, separated by semicolons."
        )
    return steps * exposures if len(steps) == 1 else steps


@single_threaded()
def health_effects(
    study: HealthStudy,
    *,
    replicates: int = 200,
    seed: int = 0,
    curves: bool = False,
    increments: Sequence[float] = (),
    task: Task = SILENT,
) -> HealthFit:
    """No ``replicates`` asks for ordinary intervals, but for subjects and the user's clusters.

    ``increments`` is empty, or has one for each exposure.
    """
    check_replicates(replicates)
    analysis, values = _Analysis(study, task), study.exposure.values
    fits: list[tuple[Regression, Spread]] = [(main := analysis.regress(values), lambda v, _: v)]
    task.at(0.15)
    if study.modifier is not None:
        codes, level = np.unique(study.modifier.values[:, 0], return_inverse=True)
        within = indicators(level, len(codes))

        def by_level(columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return (columns[:, :, None] * within[rows, None]).reshape(len(columns), -1)

        fits.append((analysis.regress(by_level(values, np.arange(len(values)))), by_level))
    if replicates:
        analysis.find_neighbourhoods(main, seed)
    errors = [analysis.uncertainty(fit) for fit, _ in fits]
    if drawn := replicates * (study.exposure.model is not None):
        monitors = monitor_errors(
            study.exposure, fits, study.cells, drawn, seed, task.part(0.3, 0.85)
        )
        errors = [replace(own, monitors=account) for own, account in zip(errors, monitors)]
    exposures, others = analysis.effects(main, errors[0])
    if increments:
        exposures = [replace(e, increment=step) for e, step in zip(exposures, increments)]
    joint, joint_p = analysis.together(exposures, errors[0])
    levels, modifier_p = (
        analysis.levels(exposures, fits[1][0], errors[1]) if fits[1:] else ([], np.nan)
    )
    hazards, dispersion = analysis.hazards(main), main.solution.dispersion
    del fits, main  # A large cohort has no room for them beside the curves' fit.
    return HealthFit(
        study,
        exposures,
        others,
        joint,
        joint_p,
        levels,
        modifier_p,
        analysis.curves(exposures) if curves else [],
        hazards,
        dispersion,
        analysis.neighbourhoods,
        drawn,
        study.notes + _cautions(study, analysis.terms),
    )


class _Analysis:
    """Regressions on one study that differ in the columns for exposures, which come first."""

    def __init__(self, study: HealthStudy, task: Task) -> None:
        self._study, self._task = study, task
        self.terms, self._columns = confounder_columns(
            study.confounders, study.outcome, study.subjects
        )
        self._count = len(study.exposure.terms)
        _check_enough(study, 1 + self._count + len(self.terms))
        self.neighbourhoods: Neighbourhoods | None = None
        # The rows of a Cox model are as good as independent, even those of one subject.
        repeated = study.count < len(study.subjects) and study.outcome.family != "cox"
        self._clusterings = [
            c for c in (study.clusters, study.subjects if repeated else None) if c is not None
        ]

    def regress(self, exposures: np.ndarray) -> Regression:
        design = np.column_stack([np.ones(len(exposures)), exposures, *self._columns])
        return regress(design, self._study.outcome, exposures.shape[1], self._task)

    def find_neighbourhoods(self, fit: Regression, seed: int) -> None:
        points = self._study.exposure.points
        if not np.isnan(points[:, 0]).all():
            self.neighbourhoods = neighbourhoods(points, fit, self._count, seed)
            self._clusterings.append(self.neighbourhoods.labels)

    def uncertainty(self, fit: Regression) -> Uncertainty:
        clustered = tuple(jackknife(fit, labels, self._task) for labels in self._clusterings)
        return Uncertainty(
            fit.coefficients, fit.settled, Account(fit.covariance, fit.freedom), clustered
        )

    def _effect(
        self, fit: Regression, errors: Uncertainty, j: int, name: str, label: str
    ) -> Effect:
        contrast, reason = 1.0 * (np.arange(len(fit.settled)) == j), None
        interval = errors.interval(contrast)
        if j not in fit.kept:
            reason = "constant, or a combination of the other terms"
        elif not fit.settled[j]:
            reason = (
                "separates the two outcomes"
                if self._study.outcome.family == "logistic"
                else "separates the rows with events from those without"
            )
        elif np.isnan(interval.se):
            reason = f"the subjects are at fewer than {FEWEST_CLUSTERS} places"
        return Effect(
            name, label, errors.estimate(contrast), interval, errors.naive(contrast), np.nan, reason
        )

    def _doubted(self, effect: Effect, k: int) -> Effect:
        """Add what speaks against exposure ``k``, from its model or the cohort."""
        study, reason = self._study, effect.reason
        if np.isfinite(effect.estimate) and (share := study.doubtful) > MOSTLY:
            reason = f"the exposure is not reliable for {share:.0%} of the subjects"
        if study.outcome.family != "linear" and (events := _events(study)) < _FEWEST_EVENTS:
            reason = reason or f"there are only {events:g} events, too few for an interval"
        towns = self.neighbourhoods.why_unreliable if self.neighbourhoods else None
        return replace(effect, reason=study.exposure.verdict.why_no_effect(k) or reason or towns)

    def effects(self, fit: Regression, errors: Uncertainty) -> tuple[list[Effect], list[Effect]]:
        """Return those of the exposures, and those of the other terms."""
        study, exposures = self._study, []
        for k, (name, label) in enumerate(study.exposure.terms.items()):
            step, quartiles = _step(study, study.exposure.values[:, k])
            effect = self._doubted(self._effect(fit, errors, 1 + k, name, label), k)
            exposures.append(replace(effect, step=step, quartiles=quartiles))
        names = {j: term.name for j, term in enumerate(self.terms, 1 + self._count)}
        names = {0: None if study.outcome.family == "cox" else "(Intercept)", **names}
        return exposures, [
            self._effect(fit, errors, j, name, name) for j, name in names.items() if name
        ]

    def together(self, exposures: list[Effect], errors: Uncertainty) -> tuple[Effect | None, float]:
        """Return the effect of an interquartile range more of each, and their joint test."""
        known = np.flatnonzero([np.isfinite(effect.estimate) for effect in exposures])
        contrasts = np.eye(len(errors.settled))[1 + known]
        p = errors.joint_p(contrasts)
        if len(exposures) == 1:
            return None, exposures[0].interval.p
        contrast = np.eye(len(errors.settled))[1 : 1 + self._count].T @ [e.step for e in exposures]
        reason = next((f"{e.term}: {e.reason}" for e in exposures if e.reason), None)
        found = errors.estimate(contrast), errors.interval(contrast), errors.naive(contrast)
        return Effect(ALL_EXPOSURES, "All exposures together", *found, 1.0, reason), p

    def levels(
        self, exposures: list[Effect], fit: Regression, errors: Uncertainty
    ) -> tuple[list[Effect], float]:
        """Return each exposure's effect in each level, and the test that none differ."""
        modifier, identity = (
            self._study.modifier or self._study.confounders,
            np.eye(len(fit.settled)),
        )
        codes, sizes = level_sizes(modifier.values[:, 0], self._study.subjects)
        labels, shown = (
            modifier.features[0].levels or (),
            np.flatnonzero(sizes >= FEWEST_SHARING),
        )
        effects, differences = [], []
        for k, whole in enumerate(exposures):
            columns = 1 + k * len(codes) + shown
            known = identity[columns[fit.settled[columns]]]
            differences.append(known[1:] - known[:1])
            p = errors.joint_p(differences[-1])
            for j, code in zip(columns.tolist(), codes[shown]):
                level = f"{modifier.names[0]}={labels[code]}"
                effect = self._doubted(
                    self._effect(fit, errors, j, f"{whole.term}:{level}", whole.label), k
                )
                effect = replace(effect, step=whole.step, increment=whole.increment)
                effects.append(replace(effect, level=level, p_diff=p))
        return effects, errors.joint_p(np.vstack(differences))

    def hazards(self, fit: Regression) -> list[Proportionality]:
        if (drift := fit.solution.drift) is None:
            return []
        fields = [*self._study.exposure.terms.values(), *(term.field for term in self.terms)]
        owners, found = np.array([-1, *map(fields.index, fields)])[fit.kept], []
        for owner in np.unique(owners[1:]):
            columns = np.flatnonzero((owners == owner) & fit.settled[fit.kept])
            rising = bool(drift.scores[columns - 1].sum() > 0)
            found.append(
                Proportionality(fields[owner], drift.p(columns), rising, owner < self._count)
            )
        return found

    def curves(self, exposures: list[Effect]) -> list[Curve]:
        """Give each exposure a natural spline with four knots, all in one regression."""
        values = self._study.exposure.values
        knots = np.quantile(values, _KNOTS, axis=0).T
        usable = (np.diff(knots) > 0).all(axis=1) & np.isfinite([e.interval.p for e in exposures])
        curved = np.flatnonzero(usable)[:_MOST_CURVES]
        terms = 1 + self._count + 2 * len(curved) + len(self.terms)
        if not len(curved) or _events(self._study) < _SUBJECTS_PER_TERM * terms:
            return []
        bends = [natural_spline(values[:, k], knots[k]) for k in curved]
        errors, found = self.uncertainty(self.regress(np.hstack([values, *bends]))), []
        for i, k in enumerate(curved):
            low, median, high = np.quantile(values[:, k], [0.01, 0.5, 0.99])
            grid = np.append(np.linspace(low, high, 60), median)
            columns = np.eye(terms)[[1 + k, 1 + self._count + 2 * i, 2 + self._count + 2 * i]]
            contrasts = np.column_stack([grid, natural_spline(grid, knots[k])]) @ columns
            rows = [
                (errors.estimate(c), *errors.interval(c)[1:3])
                for c in contrasts[:-1] - contrasts[-1]
            ]
            estimates, lows, highs = np.array(rows).T
            found.append(
                Curve(
                    exposures[k],
                    grid[:-1],
                    median,
                    estimates,
                    lows,
                    highs,
                    errors.joint_p(columns[1:]),
                )
            )
        return [curve for curve in found if np.isfinite(curve.low).all()]


def _step(study: HealthStudy, values: np.ndarray) -> tuple[float, bool]:
    """Return the interquartile range, or where most values are one, the usual way from it."""
    means = study.by_subject(values)
    low, median, high = np.quantile(means, [0.25, 0.5, 0.75])
    if np.isin(values, (values.min(), values.max())).all():
        return float(np.ptp(values)), False
    if not (others := ~np.isclose(means, median, rtol=1e-9, atol=0)).any():
        return float(np.ptp(values)), False
    if np.isclose(low, high, rtol=1e-9, atol=0):
        return float(np.median(np.abs(means[others] - median))), False
    return float(high - low), True


def _events(study: HealthStudy) -> float:
    """Count what a regression's precision rests on: events, the rarer outcome, or else rows."""
    family, values = study.outcome.family, study.outcome.values
    if family == "linear":
        return len(values)
    return float(
        min(values.sum(), len(values) - values.sum()) if family == "logistic" else values.sum()
    )


def _cautions(study: HealthStudy, terms: list[Term]) -> list[str]:
    outcome, notes, count = study.outcome, [], 1 + len(study.exposure.terms) + len(terms)
    if doubts := study.doubts:
        tool = "; 'Predict at points' shows which" * (study.exposure.model is not None)
        notes.append(
            f"Kept {counted(int(np.any(list(doubts.values()), axis=0).sum()), 'subject')} whose "
            f"exposure is not reliable ({tally(doubts)}){tool}."
        )
    if hidden := sum(term.name is None for term in terms):
        notes.append(
            f"Adjusted for {counted(hidden, 'level')} that could identify someone, but left them "
            "out of the results. They are addresses, identifiers, or groups of under "
            f"{FEWEST_SHARING} subjects."
        )
    if outcome.family != "linear" and _events(study) < _EVENTS_PER_TERM * count:
        notes.append(f"There are few cases for {count} terms, so the estimates are unsteady.")
    if outcome.family == "linear" and (distinct := len(np.unique(outcome.values))) <= 5:
        notes.append(
            f"Field '{outcome.name}' has only {distinct} different values, and is taken as a "
            "measurement; if one means unknown, list it in MISSING_CODES."
        )
    return notes


def _check_enough(study: HealthStudy, terms: int) -> None:
    outcome = study.outcome
    if study.modifier is not None:
        terms += len(study.exposure.terms) * (len(np.unique(study.modifier.values)) - 1)
    if study.count < _SUBJECTS_PER_TERM * terms:
        raise DataError(
            f"too few subjects: {terms} terms need at least {_SUBJECTS_PER_TERM * terms}, but "
            f"{study.count} have an exposure, the endpoint and all confounders."
        )
    if outcome.family != "linear" and not outcome.values.any():
        raise DataError(
            f"field '{outcome.name}' has no events among the subjects that can be used; check "
            "POSITIVE_CLASS, or choose another ENDPOINT."
        )
    if outcome.family != "cox" and outcome.size is None and not np.ptp(outcome.values):
        raise DataError(f"field '{outcome.name}' is the same for every subject that can be used.")
