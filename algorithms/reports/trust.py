"""Plain words for validation figures."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.models.study import Study

_FEW_SITES = 50


def quality(r2: float) -> str:
    for least, words in ((0.7, "well"), (0.4, "moderately well"), (0.15, "poorly")):
        if r2 >= least:
            return words
    return "hardly at all"


def intervals(coverages: Sequence[float]) -> str:
    coverages = [coverage for coverage in coverages if np.isfinite(coverage)]
    if not coverages:
        return "There are too few measurements to test the standard errors."
    low, high = f"{min(coverages):.0%}", f"{max(coverages):.0%}"
    span = low if low == high else f"{low} to {high}"
    if min(coverages) < 0.9:
        judgement = "the standard errors are too small: treat them as a lower bound"
    elif min(coverages) > 0.985:
        judgement = "the standard errors are on the cautious side"
    else:
        judgement = "the standard errors can be taken at face value"
    return f"The 95% intervals held {span} of the held-out values, so {judgement}."


def scope(study: Study) -> list[str]:
    """Say what the figures rest on, and where they hold."""
    where = {
        "random": "They hold for places among the monitors; expect less far from them.",
        "spatial": "Whole areas were held out, so places among the monitors should do better.",
        "given": "They hold for places as far from the monitors as your folds are from each other.",
    }
    sentences = [
        f"These figures come from {len(np.unique(study.folds))} {study.validation} folds of "
        f"{len(study.monitors):,} monitors.",
        where[study.validation],
    ]
    if not study.used.all():
        sentences.append(f"Another {(~study.used).sum():,} could not be used.")
    if study.monitors.sites.max() + 1 < _FEW_SITES:
        sentences.append("With so few locations, the figures themselves are uncertain.")
    return sentences
