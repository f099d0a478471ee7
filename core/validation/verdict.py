"""What validation found: worked out once by a fit, kept in its model, and read by later steps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Observations
from ..data.periods import Periods
from ..runtime.errors import counted
from ..runtime.record import Record
from .coverage import Coverage, check_coverage
from .metrics import FEWEST_TO_SCORE
from .skill import Skill, skill_with_classes, skill_with_numbers

THE_MODEL = "the model"
WEAK_R2 = 0.4


@dataclass(frozen=True)
class Judgement:
    """On one ``subject``: the model, or a mixture. ``skill`` is ``None`` if it was not tested.

    A mixture is not ``stable`` if the folds do not find it again.
    """

    subject: str
    skill: Skill | None
    coverage: tuple[Coverage, ...] = ()
    stable: bool = True

    @property
    def objection(self) -> str | None:
        """Why nothing that rests on it is reliable."""
        if self.skill is None:
            return f"{self.subject} could not be tested for skill"
        if self.skill.shown:
            return None
        if not self.skill.lacking:
            few = counted(self.skill.clusters, "cluster")
            return f"{self.subject} could not be tested for skill on only {few}"
        return f"{self.subject} has no skill: in validation it did not beat {self.skill.rival}"

    def to_record(self) -> dict[str, Any]:
        return {
            "subject": self.subject,
            "skill": self.skill and self.skill.to_record(),
            "coverage": [coverage.to_record() for coverage in self.coverage],
            "stable": self.stable,
        }

    @classmethod
    def from_record(cls, record: Record) -> Judgement:
        return cls(
            record.text("subject"),
            Skill.from_record(record.record("skill")) if record.has("skill") else None,
            tuple(map(Coverage.from_record, record.records("coverage"))),
            record.flag("stable"),
        )


@dataclass(frozen=True)
class Verdict:
    """A judgement on each surface of a model. There are none on a model that we did not test."""

    judgements: tuple[Judgement, ...] = ()

    def objection(self, position: int = 0) -> str | None:
        return self.judgements[position].objection if self.judgements else None

    def doubts(self, rows: int) -> Doubts:
        reasons = (judgement.objection for judgement in self.judgements)
        return {reason: np.ones(rows, dtype=bool) for reason in reasons if reason}

    def to_record(self) -> list[dict[str, Any]]:
        return [judgement.to_record() for judgement in self.judgements]

    @classmethod
    def within(cls, model: Record, surfaces: int = 1) -> Verdict:
        entries = model.records("verdict") if model.has("verdict") else []
        if len(entries) not in (0, surfaces):
            raise model.wrong("verdict", f"empty, or a list of {surfaces}")
        return cls(tuple(map(Judgement.from_record, entries)))


UNTESTED = Verdict()


def judge_numbers(
    subject: str,
    rows: Observations,
    observed: np.ndarray,
    predicted: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray] | None = None,
    periods: Periods | None = None,
) -> Judgement:
    """Judge held-out predictions, and their 95% intervals, at the ``rows`` that have both."""
    known = np.isfinite(observed + predicted)
    if known.sum() < FEWEST_TO_SCORE:
        return Judgement(subject, None)
    observed, predicted, clusters = observed[known], predicted[known], rows.clusters[known]
    rival = (periods.codes[known], f"the mean of each {periods.name}") if periods else ()
    skill = skill_with_numbers(observed, predicted, clusters, *rival)
    if bounds is None:
        return Judgement(subject, skill)
    inside = (bounds[0][known] <= observed) & (observed <= bounds[1][known])
    coverage = check_coverage(inside, predicted, rows.xy[known], rows.space, clusters)
    return Judgement(subject, skill, coverage)


def judge_classes(rows: Observations, observed: np.ndarray, predicted: np.ndarray) -> Judgement:
    if len(observed) < FEWEST_TO_SCORE or not np.ptp(observed):
        return Judgement(THE_MODEL, None)
    return Judgement(THE_MODEL, skill_with_classes(observed, predicted, rows.clusters))
