"""Regional permutation importance of a probe."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.doubts import any_doubt
from ..data.table import UNSEEN
from ..models.protocol import Probe
from ..runtime import sizes
from ..runtime.errors import InputError, counted
from ..runtime.task import SILENT, Task, slices
from ..validation.clusters import Clusters
from ..validation.metrics import Metric, choose_metric
from ..validation.skill import Skill, skill_with_classes, skill_with_numbers
from .diagnosis import diagnose, judged
from .groups import automatic_groups, correlated_sets, resolve_groups, suggest_groups
from .result import Importance
from .shuffling import Block, Shuffled, Shuffler
from .summary import Cause, RegionImportance, summarise, unscored

FEWEST_OUTSIDE_COMMONEST_CLASS = 10
MOST_REPEATS = 1000
_PREDICTION_ROWS = 65_536


@dataclass(frozen=True)
class ImportanceSettings:
    """``features`` defaults to the model's. ``overall`` adds a shuffle across all regions.

    Strongly correlated features outside the ``groups`` are grouped too, unless that is ``None``.
    """

    metric: str = "auto"
    repeats: int = 10
    min_samples: int = 100
    seed: int = 0
    features: Sequence[str] = ()
    groups: Mapping[str, Sequence[str]] | None = field(default_factory=dict)
    overall: bool = False


@dataclass(frozen=True)
class Regions:
    """Each sample's position among ``names``, or -1 where it is in no region."""

    names: Sequence[str]
    codes: np.ndarray


def measure_importance(
    probe: Probe,
    target: np.ndarray | None,
    regions: Regions,
    settings: ImportanceSettings | None = None,
    task: Task = SILENT,
    clusters: Clusters | None = None,
) -> Importance:
    """Shuffle each feature within each region, and record how much worse that region scores.

    ``target`` holds numbers, or positions in ``probe.classes``, with NaN for missing. With two
    classes, the second is the positive one and the probe returns its probability. Samples are
    independent, unless they share one of the ``clusters``.
    """
    settings = settings or ImportanceSettings()
    if not 2 <= settings.repeats <= MOST_REPEATS:
        raise InputError(f"REPEATS must be between 2 and {MOST_REPEATS:,}.")
    metric = choose_metric(
        settings.metric, has_target=target is not None, classes=len(probe.classes)
    )
    groups, automatic = what_to_shuffle(probe, settings)
    grouped = {member for members in automatic.values() for member in members}
    baseline = predict_all(probe, task.part(0, 0.05))
    observed, target = target, None if metric.name == "shift" else target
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
    clusters = clusters or Clusters(np.arange(len(baseline)))
    values = observed if observed is not None else baseline.reshape(len(baseline), -1)[:, 0]
    units = [clusters.within(block.rows, values[block.rows]) for block in blocks]
    skill = _skill(probe, observed, baseline, everywhere, clusters.within(everywhere))
    objection = probe.objection
    if skill and skill.lacking and not objection:
        objection = f"the model has no skill: on these samples it does not beat {skill.rival}"
    shuffler = Shuffler(probe, blocks, groups, metric, settings.repeats, settings.seed)
    results = [
        _summarised(probe, block, shuffled, groups, grouped, metric, own)
        for shuffled, block, own in zip(shuffler.run(task.part(0.05, 1)), blocks, units)
    ]
    overall = results.pop() if with_overall else None

    computed = (
        judged(
            result, probe, block.rows, _skill(probe, observed, baseline, block.rows, own), objection
        )
        for result, block, own in zip(results, blocks, units)
    )
    by_region = [
        next(computed) if why is None else unscored(name, len(rows), list(groups), *why)
        for name, rows, why in zip(regions.names, members, thin)
    ]
    competing = {name: columns for name, columns in groups.items() if name not in grouped}
    sets = correlated_sets(probe.values, competing)
    return Importance(
        metric,
        list(groups),
        diagnose(by_region),
        overall,
        np.nan if target is None else metric.score_of(target[scored], baseline[scored]),
        skill,
        objection,
        automatic,
        int((regions.codes < 0).sum()),
        [[probe.names[column] for column in found] for found in sets],
        suggest_groups(probe.names, {n: c for n, c in groups.items() if n not in automatic}, sets),
        [*probe.notes, *notes],
    )


def what_to_shuffle(
    probe: Probe, settings: ImportanceSettings
) -> tuple[dict[str, tuple[int, ...]], dict[str, list[str]]]:
    """Return the columns of each feature and group, and the members of the automatic groups."""
    groups = resolve_groups(probe.names, settings.features, settings.groups or {})
    if not groups:
        raise InputError("The model uses no features, so there is nothing to shuffle.")
    if settings.groups is None:
        return groups, {}
    automatic = automatic_groups(probe.names, probe.values, groups, settings.groups)
    joined = {name: sum((groups[m] for m in members), ()) for name, members in automatic.items()}
    return {**groups, **joined}, automatic


def _skill(
    probe: Probe,
    target: np.ndarray | None,
    predicted: np.ndarray,
    rows: np.ndarray,
    units: np.ndarray,
) -> Skill | None:
    if target is None:
        return None
    known = target[rows] >= 0 if probe.classes else ~np.isnan(target[rows])
    if known.sum() < 2:
        return None
    test = skill_with_classes if probe.classes else skill_with_numbers
    return test(target[rows[known]], predicted[rows[known]], units[known])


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
) -> tuple[Cause, str] | None:
    needed = max(min_samples, 2)
    if len(rows) < needed:
        return Cause.FEW_SAMPLES, f"too few samples: {len(rows):,} of the {needed:,} needed"
    if target is None:
        return None
    if probe.classes:
        others = len(rows) - int(np.bincount(target[rows].astype(int)).max())
        if others < FEWEST_OUTSIDE_COMMONEST_CLASS:
            return Cause.FEW_OF_A_CLASS, (
                f"too few samples outside the commonest class: {others} of the "
                f"{FEWEST_OUTSIDE_COMMONEST_CLASS} needed"
            )
    if metric.name == "r2" and np.ptp(target[rows]) == 0:
        return Cause.CONSTANT, "the target is constant here, so R² has no meaning"
    return None


def _summarised(
    probe: Probe,
    block: Block,
    shuffled: Shuffled,
    groups: Mapping[str, Sequence[int]],
    grouped: Collection[str],
    metric: Metric,
    clusters: np.ndarray,
) -> RegionImportance:
    values = probe.values[block.rows]
    varies = ((values != values[0]) & ~(np.isnan(values) & np.isnan(values[0]))).any(axis=0)
    constant = [bool(cols) and not varies[list(cols)].any() for cols in groups.values()]
    region = summarise(block.name, list(groups), shuffled, constant, clusters, grouped)
    if metric.name == "shift":
        return region
    return replace(region, error=block.error, score=metric.score(block.error))
