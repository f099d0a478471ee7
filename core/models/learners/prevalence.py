"""Fit the probabilities of two classes to how common they truly are."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from ...runtime.errors import InputError
from .forest import Forest
from .linear import Linear

_FURTHEST = 60.0
"""In log-odds."""


def check_prevalence(prevalence: float | None, classes: int) -> None:
    """Refuse a PREVALENCE that is no share, or is not of two classes."""
    if prevalence is None:
        return
    if classes != 2:
        raise InputError("PREVALENCE needs a TARGET of two classes; leave it out.")
    if not 0 < prevalence < 1:
        raise InputError(
            f"PREVALENCE is {prevalence:g}, but must be a share above 0 and below 1; for 2%, give "
            "0.02."
        )


def population_weights(truth: np.ndarray, prevalence: float, *, background: bool) -> np.ndarray:
    """Weigh samples to stand for all places, of which the ``prevalence`` is positive.

    Points of a ``background`` are such places by themselves.
    """
    share = truth.mean()
    if background:
        return (1 - truth) / (1 - share)
    return np.where(truth == 1, prevalence / share, (1 - prevalence) / (1 - share))


def shift_to(prevalence: float, log_odds: np.ndarray, weights: np.ndarray) -> float:
    """Return what to add to held-out ``log_odds``, for their mean chance to be a ``prevalence``.

    For a calibrated model, that is the usual correction by the log of the ratio of the odds.
    """

    def excess(shift: float) -> float:
        return float(np.average(expit(log_odds + shift), weights=weights)) - prevalence

    return float(brentq(excess, -_FURTHEST - log_odds.max(), _FURTHEST - log_odds.min()))


def shifted(scorer: Forest | Linear, shift: float) -> Forest | Linear:
    """Add to all of a scorer's log-odds."""
    if isinstance(scorer, Forest):
        return replace(scorer, base=scorer.base + shift)
    return replace(scorer, intercept=scorer.intercept + shift)
