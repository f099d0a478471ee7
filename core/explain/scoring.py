"""What any set of samples is judged by: the rows that count, the metric, and what to shuffle."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.doubts import any_doubt
from ..data.table import UNSEEN
from ..models.protocol import Probe
from ..runtime.errors import InputError, counted
from ..runtime.task import SILENT, Task, slices
from ..validation.clusters import Clusters
from ..validation.intervals import margin_of
from ..validation.metrics import Metric, choose_metric
from ..validation.skill import Skill, skill_with_classes, skill_with_numbers
from .diagnosis import judged
from .groups import automatic_groups, resolve_groups
from .shuffling import Block, Shuffled
from .summary import Cause, RegionImportance, summarise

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

    def members(self, marked: np.ndarray) -> list[np.ndarray]:
        """Return the ``marked`` rows of each region. All of them must be in one."""
        rows = np.flatnonzero(marked)
        rows = rows[np.argsort(self.codes[rows], kind="stable")]
        return np.split(rows, np.searchsorted(self.codes[rows], np.arange(1, len(self.names))))


class Scoring:
    """A probe's predictions beside the ``target``, at the rows that are ``inside`` some region.

    ``target`` holds numbers, or positions in ``probe.classes``, with NaN for missing. With two
    classes, the second is the positive one and the probe returns its probability. Samples are
    independent, unless they share one of the ``clusters``.
    """

    def __init__(
        self,
        probe: Probe,
        target: np.ndarray | None,
        inside: np.ndarray,
        settings: ImportanceSettings,
        task: Task = SILENT,
        clusters: Clusters | None = None,
    ) -> None:
        if not 2 <= settings.repeats <= MOST_REPEATS:
            raise InputError(f"REPEATS must be between 2 and {MOST_REPEATS:,}.")
        self.probe, self.settings, self._observed = probe, settings, target
        self.metric = metric = choose_metric(
            settings.metric, has_target=target is not None, classes=len(probe.classes)
        ).at_threshold(probe.threshold)
        self.groups, self.automatic = what_to_shuffle(probe, settings)
        self.grouped = {member for members in self.automatic.values() for member in members}
        self.baseline = baseline = predict_all(probe, task)
        self.target = None if metric.name == "shift" else target
        self.scored, self.notes = _scorable(probe, baseline, self.target, inside)
        if metric.name in ("logloss", "accuracy"):
            _check_probabilities(baseline[self.scored], metric)
        self._clusters = clusters or Clusters(np.arange(len(baseline)))
        everywhere = np.flatnonzero(self.scored)
        self.skill = skill = self._skill(everywhere, self._clusters.within(everywhere))
        self.why_unreliable = probe.why_unreliable
        if skill and skill.lacking and not self.why_unreliable:
            self.why_unreliable = (
                f"the model has no skill: on these samples it does not beat {skill.rival}"
            )

    def too_thin(self, rows: np.ndarray, fewest: int | None = None) -> tuple[Cause, str] | None:
        needed, target = max(fewest or self.settings.min_samples, 2), self.target
        if len(rows) < needed:
            return Cause.FEW_SAMPLES, f"too few samples: {len(rows):,} of the {needed:,} needed"
        if target is None:
            return None
        if self.probe.classes:
            others = len(rows) - int(np.bincount(target[rows].astype(int)).max())
            if others < FEWEST_OUTSIDE_COMMONEST_CLASS:
                return Cause.FEW_OF_A_CLASS, (
                    f"too few samples outside the commonest class: {others} of the "
                    f"{FEWEST_OUTSIDE_COMMONEST_CLASS} needed"
                )
        if self.metric.name == "r2" and np.ptp(target[rows]) == 0:
            return Cause.CONSTANT, "the target is constant here, so R² has no meaning"
        return None

    def block(self, name: str, rows: np.ndarray) -> Block:
        truth = self.baseline if self.target is None else self.target
        return Block.of(name, rows, truth, self.baseline, self.metric)

    def units(self, rows: np.ndarray) -> np.ndarray:
        values = self.baseline if self._observed is None else self._observed
        return self._clusters.within(rows, values[rows].reshape(len(rows), -1)[:, 0])

    def summarised(
        self, block: Block, shuffled: Shuffled, units: np.ndarray | None = None
    ) -> RegionImportance:
        values, groups = self.probe.values[block.rows], self.groups
        varies = ((values != values[0]) & ~(np.isnan(values) & np.isnan(values[0]))).any(axis=0)
        constant = [bool(cols) and not varies[list(cols)].any() for cols in groups.values()]
        units = self.units(block.rows) if units is None else units
        region = summarise(block.name, list(groups), shuffled, constant, units, self.grouped)
        if self.metric.name == "shift":
            return region
        return replace(region, error=block.error, score=self.metric.score(block.error))

    def judged(self, block: Block, shuffled: Shuffled) -> RegionImportance:
        """Summarise, and add any reason for doubt."""
        units = self.units(block.rows)
        region, skill = self.summarised(block, shuffled, units), self._skill(block.rows, units)
        region = replace(region, skill=skill, error_margin=margin_of(block.influence, units))
        if self.target is not None and not self.probe.classes:
            truth = self.target[block.rows]
            squared_error = float(np.mean((truth - self.baseline[block.rows]) ** 2))
            region = replace(region, variance=float(truth.var()), squared_error=squared_error)
        return judged(region, self.probe, block.rows, self.why_unreliable)

    def _skill(self, rows: np.ndarray, units: np.ndarray) -> Skill | None:
        if (target := self._observed) is None:
            return None
        known = target[rows] >= 0 if self.probe.classes else ~np.isnan(target[rows])
        if known.sum() < 2:
            return None
        test = skill_with_classes if self.probe.classes else skill_with_numbers
        return test(target[rows[known]], self.baseline[rows[known]], units[known])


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


def predict_all(probe: Probe, task: Task = SILENT) -> np.ndarray:
    """Return the probe's predictions for its own samples, unshuffled."""
    rows = np.arange(len(probe.values))
    pieces = slices(len(rows), _PREDICTION_ROWS)
    return np.concatenate(
        task.map(lambda p: probe.predict(probe.values[p].copy(), rows[p]), pieces)
    )


def _scorable(
    probe: Probe, baseline: np.ndarray, target: np.ndarray | None, inside: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    rows = len(baseline)
    left_out = {"in no region": ~inside, **probe.left_out}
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
