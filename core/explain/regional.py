"""Regional permutation importance of a probe."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.doubts import any_doubt
from ..data.table import UNSEEN
from ..models.protocol import Probe
from ..runtime import sizes
from ..runtime.errors import InputError, counted
from ..runtime.task import SILENT, Task, slices
from ..validation.metrics import Metric, choose_metric
from .groups import correlated_sets, resolve_groups, suggest_groups
from .shuffling import Block, Shuffler
from .summary import RegionImportance, diagnose, summarise, unscored

FEWEST_OUTSIDE_COMMONEST_CLASS = 10
MOST_DOUBTFUL_SHARE = 0.25
MOST_REPEATS = 1000
_PREDICTION_ROWS = 65_536


@dataclass(frozen=True)
class ImportanceSettings:
    """``features`` defaults to the model's. ``overall`` adds a shuffle across all regions."""

    metric: str = "auto"
    repeats: int = 10
    min_samples: int = 100
    seed: int = 0
    features: Sequence[str] = ()
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    overall: bool = False


@dataclass(frozen=True)
class Regions:
    """Each sample's position among ``names``, or -1 where it is in no region."""

    names: Sequence[str]
    codes: np.ndarray


@dataclass(frozen=True)
class Importance:
    """``score`` is over all scored samples. ``groups_hint`` would join the ``correlated`` sets."""

    metric: Metric
    features: list[str]
    regions: list[RegionImportance]
    overall: RegionImportance | None
    score: float
    unassigned: int
    correlated: list[list[str]]
    groups_hint: str
    notes: list[str]

    @property
    def matrix(self) -> np.ndarray:
        """Importances, (regions, features), with NaN where there is none."""
        return np.array([[f.importance for f in region.features] for region in self.regions])

    @property
    def ranking(self) -> list[str]:
        """The features, strongest first, by their row-weighted mean importance over regions."""
        totals = np.array([region.n for region in self.regions]) @ np.nan_to_num(self.matrix)
        return [self.features[j] for j in np.argsort(-totals, kind="stable")]

    @property
    def leaders(self) -> list[str]:
        """The features that dominate somewhere, in the order of :attr:`ranking`."""
        dominant = {region.dominant.name for region in self.regions if region.dominant}
        return [feature for feature in self.ranking if feature in dominant]


def measure_importance(
    probe: Probe,
    target: np.ndarray | None,
    regions: Regions,
    settings: ImportanceSettings | None = None,
    task: Task = SILENT,
) -> Importance:
    """Shuffle each feature within each region, and record how much worse that region scores.

    ``target`` holds numbers, or positions in ``probe.classes``, with NaN for missing. With two
    classes, the second is the positive one and the probe returns its probability.
    """
    settings = settings or ImportanceSettings()
    if not 2 <= settings.repeats <= MOST_REPEATS:
        raise InputError(f"REPEATS must be between 2 and {MOST_REPEATS:,}.")
    metric = choose_metric(
        settings.metric, has_target=target is not None, classes=len(probe.classes)
    )
    groups = resolve_groups(probe.names, settings.features, settings.groups)
    if not groups:
        raise InputError("The model uses no features, so there is nothing to shuffle.")
    baseline = predict_all(probe, task.part(0, 0.05))
    if metric.name == "shift":
        target = None
    scored, notes = _scorable(probe, baseline, target, regions)
    if metric.name in ("logloss", "accuracy"):
        _check_probabilities(baseline[scored], metric)
    truth = baseline if target is None else target

    members = _members(regions, scored)
    thin = [_too_thin(rows, target, probe, metric, settings.min_samples) for rows in members]
    blocks = [
        Block.of(name, rows, truth, baseline, metric)
        for name, rows, reason in zip(regions.names, members, thin)
        if reason is None
    ]
    everywhere = np.flatnonzero(scored)
    sample = np.sort(
        np.random.default_rng(settings.seed).permutation(everywhere)[
            : sizes.OVERALL_IMPORTANCE_ROWS
        ]
    )
    with_overall = settings.overall and _too_thin(sample, target, probe, metric, 2) is None
    if with_overall:
        blocks.append(Block.of("all regions", sample, truth, baseline, metric))
    results = _shuffle(probe, blocks, groups, metric, settings, task.part(0.05, 1))
    overall = results.pop() if with_overall else None

    computed = iter(results)
    by_region = [
        next(computed) if reason is None else unscored(name, len(rows), list(groups), reason)
        for name, rows, reason in zip(regions.names, members, thin)
    ]
    sets = correlated_sets(probe.values[sample], groups)
    return Importance(
        metric,
        list(groups),
        diagnose(by_region),
        overall,
        np.nan if target is None else metric.score_of(target[scored], baseline[scored]),
        int((regions.codes < 0).sum()),
        [[probe.names[column] for column in found] for found in sets],
        suggest_groups(probe.names, groups, sets),
        [*probe.notes, *notes],
    )


def predict_all(probe: Probe, task: Task = SILENT) -> np.ndarray:
    """Return the probe's predictions for its own samples, unshuffled."""
    rows = np.arange(len(probe.values))
    pieces = slices(len(rows), _PREDICTION_ROWS)
    return np.concatenate(
        task.map(lambda p: probe.predict(probe.values[p].copy(), rows[p]), pieces)
    )


def _scorable(
    probe: Probe, baseline: np.ndarray, target: np.ndarray | None, regions: Regions
) -> tuple[np.ndarray, list[str]]:
    rows = len(baseline)
    left_out = {"in no region": regions.codes < 0, **probe.left_out}
    left_out["without a prediction"] = ~np.isfinite(baseline.reshape(rows, -1)).all(axis=1)
    if target is not None:
        left_out["without a TARGET value"] = np.isnan(target)
        if probe.classes:
            left_out["of a class that the model does not know"] = target == UNSEEN
    counts = [f"{mask.sum():,} {reason}" for reason, mask in left_out.items() if mask.any()]
    scored = ~any_doubt(left_out, rows)
    if not scored.any():
        raise InputError(
            f"None of the {counted(rows, 'sample')} can be scored ({'; '.join(counts)}); "
            "check the regions, the TARGET and the model's features."
        )
    note = f"Left {(~scored).sum():,} of {rows:,} samples out: {'; '.join(counts)}."
    return scored, [note] if counts else []


def _check_probabilities(predictions: np.ndarray, metric: Metric) -> None:
    if predictions.min() < 0 or predictions.max() > 1 + 1e-6:
        raise InputError(
            f"METRIC={metric.name} needs probabilities, but the predictions run from "
            f"{predictions.min():.3g} to {predictions.max():.3g}; use METRIC=auc."
        )


def _members(regions: Regions, scored: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(scored)
    rows = rows[np.argsort(regions.codes[rows], kind="stable")]
    return np.split(rows, np.searchsorted(regions.codes[rows], np.arange(1, len(regions.names))))


def _too_thin(
    rows: np.ndarray, target: np.ndarray | None, probe: Probe, metric: Metric, min_samples: int
) -> str | None:
    needed = max(min_samples, 2)
    if len(rows) < needed:
        return f"too few samples: {len(rows):,} of the {needed:,} needed"
    if target is None:
        return None
    if probe.classes:
        others = len(rows) - int(np.bincount(target[rows].astype(int)).max())
        if others < FEWEST_OUTSIDE_COMMONEST_CLASS:
            return (
                f"too few samples outside the commonest class: {others} of the "
                f"{FEWEST_OUTSIDE_COMMONEST_CLASS} needed"
            )
    if metric.name == "r2" and np.ptp(target[rows]) == 0:
        return "the target is constant here, so R² has no meaning"
    return None


def _shuffle(
    probe: Probe,
    blocks: list[Block],
    groups: Mapping[str, Sequence[int]],
    metric: Metric,
    settings: ImportanceSettings,
    task: Task,
) -> list[RegionImportance]:
    shuffler = Shuffler(probe, blocks, groups, metric, settings.repeats, settings.seed)
    results = []
    for shuffled, block in zip(shuffler.run(task), blocks):
        values = probe.values[block.rows]
        varies = ((values != values[0]) & ~(np.isnan(values) & np.isnan(values[0]))).any(axis=0)
        constant = [bool(cols) and not varies[list(cols)].any() for cols in groups.values()]
        region = summarise(block.name, list(groups), shuffled, constant)
        if metric.name != "shift":
            region = replace(region, error=block.error, score=metric.score(block.error))
        results.append(_with_doubts(region, probe, block.rows))
    return results


def _with_doubts(region: RegionImportance, probe: Probe, rows: np.ndarray) -> RegionImportance:
    """Keep but doubt the result of a region where the model itself is often unreliable."""
    doubts = {reason: mask[rows] for reason, mask in probe.doubts.items()}
    share = any_doubt(doubts, len(rows)).mean()
    if share <= MOST_DOUBTFUL_SHARE:
        return region
    commonest = max(doubts, key=lambda reason: doubts[reason].sum())
    reason = f"the model is not reliable at {share:.0%} of the samples: {commonest}"
    features = tuple(replace(f, reason=f.reason or reason) for f in region.features)
    return replace(region, features=features, reason=reason)
