"""Regional permutation importance of a probe."""

from __future__ import annotations

import numpy as np

from ..models.protocol import Probe
from ..runtime import sizes
from ..runtime.task import SILENT, Task
from ..validation.clusters import Clusters
from .contrast import with_contrasts
from .curves import with_directions
from .diagnosis import diagnose
from .groups import correlated_sets, suggest_groups
from .result import Importance
from .scoring import ImportanceSettings, Regions, Scoring
from .shuffling import Shuffler
from .summary import RegionImportance, unscored


def measure_importance(
    probe: Probe,
    target: np.ndarray | None,
    regions: Regions,
    settings: ImportanceSettings | None = None,
    task: Task = SILENT,
    clusters: Clusters | None = None,
) -> Importance:
    """Shuffle each feature within each region, and record how much worse that region scores."""
    settings, inside = settings or ImportanceSettings(), regions.codes >= 0
    scoring = Scoring(probe, target, inside, settings, task.part(0, 0.05), clusters)
    return by_region(scoring, regions, task.part(0.05, 1))


def by_region(scoring: Scoring, regions: Regions, task: Task = SILENT) -> Importance:
    probe, settings, groups, metric = (
        scoring.probe,
        scoring.settings,
        scoring.groups,
        scoring.metric,
    )
    members = regions.members(scoring.scored)
    thin = [scoring.too_thin(rows) for rows in members]
    blocks = [
        scoring.block(name, rows)
        for name, rows, reason in zip(regions.names, members, thin)
        if reason is None
    ]
    everywhere = np.flatnonzero(scoring.scored)
    sample = np.random.default_rng(settings.seed).permutation(everywhere)
    sample = np.sort(sample[: sizes.OVERALL_IMPORTANCE_ROWS])
    whole = (
        [scoring.block("all regions", sample)]
        if settings.overall and not scoring.too_thin(sample, 2)
        else []
    )
    shuffler = Shuffler(probe, blocks + whole, groups, metric, settings.repeats, settings.seed)
    shuffles = shuffler.run(task.part(0, 0.85))
    results = [scoring.judged(block, shuffled) for block, shuffled in zip(blocks, shuffles)]
    overall = [scoring.summarised(block, shuffled) for shuffled, block in zip(shuffles, whole)]

    def directed(k: int) -> RegionImportance:
        return with_directions(results[k], probe, blocks[k].rows, groups)

    single = scoring.baseline.ndim == 1
    computed = iter(task.part(0.85, 1).map(directed, range(len(blocks))) if single else results)
    found = [
        next(computed) if why is None else unscored(name, len(rows), list(groups), *why)
        for name, rows, why in zip(regions.names, members, thin)
    ]
    competing = {name: columns for name, columns in groups.items() if name not in scoring.grouped}
    sets, target = correlated_sets(probe.values, competing), scoring.target
    own = {name: columns for name, columns in groups.items() if name not in scoring.automatic}
    return Importance(
        metric,
        list(groups),
        with_contrasts(diagnose(found, metric)),
        next(iter(overall), None),
        np.nan
        if target is None
        else metric.score_of(target[everywhere], scoring.baseline[everywhere]),
        scoring.skill,
        scoring.why_unreliable,
        scoring.automatic,
        int((regions.codes < 0).sum()),
        [[probe.names[column] for column in columns] for columns in sets],
        suggest_groups(probe.names, own, sets),
        [*probe.notes, *scoring.notes],
    )
