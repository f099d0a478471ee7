"""Compare the methods and penalty rules on the same folds, and recommend one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...data.observations import Observations
from ...runtime.blas import single_threaded
from ...runtime.task import SILENT, Task
from ...validation.metrics import Accuracy, centred, r_squared
from ..study import Study
from .fit import plan_mixture_study, prepare_all
from .penalty import most_correlation
from .preparation import Preparation, Split
from .settings import METHODS, MixtureSettings
from .sparse_pca import Mixtures, score_correlations
from .tuning import Tuner
from .validation import Validation, Variant, validate_mixtures

RULES = ("balanced", "pollutants", "scores", "none")
_MORE_COMPONENTS = 5
_RESAMPLES = 200


@dataclass(frozen=True)
class Contender:
    """Errors are mean squares of the standardised pollutants, held out.

    ``representation_error`` would remain if the scores were known exactly. Not knowing them adds
    ``prediction_error``.
    """

    method: str
    rule: str
    scores: list[Accuracy]
    correlations: np.ndarray
    zero_share: float
    r2: float
    representation_error: float
    prediction_error: float
    unstable: bool
    rotated: bool

    @property
    def objection(self) -> str:
        """Why it is recommended only if nothing else can be."""
        if self.correlations.max() > most_correlation(rotated=self.rotated):
            return f"two scores correlate {self.correlations.max():.2f}"
        return "its mixtures change between folds" if self.unstable else ""

    @property
    def name(self) -> str:
        return f"{self.method}, {self.rule}" + ", rotated" * self.rotated


@dataclass(frozen=True)
class Comparison:
    """``tied`` lists the contenders whose pollutant R² is within noise of the highest.

    ``curves`` gives, for each method without a penalty, the held-out share of variance explained
    and predicted by 1, 2, ... components: shape (2, counts).
    """

    settings: MixtureSettings
    study: Study
    contenders: list[Contender]
    alone_r2: float
    alone_error: float
    curves: dict[str, np.ndarray]
    recommended: Contender
    tied: list[Contender]
    notes: list[str]


@single_threaded()
def compare_methods(
    monitors: Observations, settings: MixtureSettings | None = None, task: Task = SILENT
) -> Comparison:
    """Validate both methods under every rule, and under ``settings.penalty`` if that is given."""
    settings = settings or MixtureSettings()
    rules = RULES if settings.penalty is None else (*RULES, "fixed")
    settings = replace(settings, method="predictive", sparsity=rules[-1])
    study = plan_mixture_study(monitors, settings)
    preparation = prepare_all(study, settings, task.part(0, 0.02))
    tuner = Tuner(study.monitors, settings, nested=True, task=task.part(0.02, 0.3))

    def final(pair: tuple[str, str]) -> Variant:
        mixtures = tuner.mixtures(preparation, None, *pair, task.worker())
        return Variant.of(*pair, mixtures, preparation)

    candidates = task.part(0.3, 0.4).map(
        final, [(method, rule) for method in METHODS for rule in rules]
    )
    most = min(
        settings.components + _MORE_COMPONENTS, len(preparation.gram), preparation.design_width - 1
    )

    def curve_errors(split: Split) -> list[np.ndarray]:
        return [_curve_errors(split, method, most) for method in METHODS]

    validations, alone, by_fold = validate_mixtures(
        study, tuner, preparation.scale, candidates, task.part(0.4, 1), curve_errors
    )
    contenders = [_contender(c, v, preparation) for c, v in zip(candidates, validations)]
    curves = {method: r_squared(e[1:], e[0]) for method, e in zip(METHODS, np.sum(by_fold, axis=0))}
    observed = validations[0].pollutants.observed
    sd = np.nanstd(observed, axis=0)
    return Comparison(
        settings,
        study,
        contenders,
        alone.r2,
        float(np.nanmean(((observed - alone.predicted) / sd) ** 2)),
        curves,
        *_recommend(contenders, validations, study, settings.seed),
        study.notes + preparation.notes,
    )


def _curve_errors(split: Split, method: str, most: int) -> np.ndarray:
    """Return (3, most): the total squares, and the errors with true and with kriged scores."""
    preparation = split.preparation
    loadings = preparation.mixtures(method, np.zeros((1, most)))[0].loadings
    scores = (split.filled @ loadings, split.krige_all(loadings))
    errors = np.full((3, most), np.nansum(split.observed**2))
    for k in range(1, most + 1):
        regression = Mixtures.learn(
            loadings[:, :k], preparation.gram, len(preparation.pollutants)
        ).regression
        errors[1:, k - 1] = [
            np.nansum((split.observed - s[:, :k] @ regression) ** 2) for s in scores
        ]
    return errors


def _contender(variant: Variant, validation: Validation, preparation: Preparation) -> Contender:
    held = validation.pollutants
    sd = np.nanstd(held.observed, axis=0)
    total, representation = (
        float(np.nanmean(((held.observed - values) / sd) ** 2))
        for values in (held.predicted, validation.represented)
    )
    names = tuple(f"pc{k}" for k in range(1, variant.loadings.shape[1] + 1))
    return Contender(
        variant.method,
        variant.rule,
        validation.scores.accuracies(names, "score"),
        score_correlations(variant.loadings, preparation.gram),
        float(np.mean(variant.loadings == 0)),
        held.r2,
        representation,
        total - representation,
        bool(validation.unstable.any()),
        variant.rotated,
    )


def _recommend(
    contenders: list[Contender], validations: list[Validation], study: Study, seed: int
) -> tuple[Contender, list[Contender]]:
    """Of those with distinct, stable scores, narrow down by pollutant R² and the weakest
    score's R², and take the sparsest.

    A gap is within noise if it is under two standard errors, from resampling the clusters.
    """
    rng, clusters = np.random.default_rng(seed), study.folds.clusters
    groups = rng.permutation(clusters.count)[clusters.labels] % 2000
    weights = rng.poisson(1, (_RESAMPLES, groups.max() + 1)).astype(float)
    weights[0] = 1

    def resampled_r2(observed: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        """Return (resamples, columns), the first row being the data as they are."""
        error, total = (
            weights @ np.column_stack([np.bincount(groups, c) for c in np.nan_to_num(gaps**2).T])
            for gaps in (observed - predicted, centred(observed, study.period_codes))
        )
        return r_squared(error, total, 1.0)

    def near_the_top(statistics: list[np.ndarray], among: list[int]) -> list[int]:
        gaps = statistics[max(among, key=lambda i: statistics[i][0])] - np.array(statistics)
        return [i for i in among if gaps[i, 0] <= 2 * gaps[i].std()]

    pollutants = [
        resampled_r2(v.pollutants.observed, v.pollutants.predicted).mean(axis=1)
        for v in validations
    ]
    weakest = [resampled_r2(v.scores.observed, v.scores.predicted).min(axis=1) for v in validations]
    tied = near_the_top(pollutants, list(range(len(contenders))))
    distinct = [i for i, contender in enumerate(contenders) if not contender.objection]
    finalists = near_the_top(weakest, near_the_top(pollutants, distinct or tied))
    return contenders[max(finalists, key=lambda i: contenders[i].zero_share)], [
        contenders[i] for i in tied
    ]
