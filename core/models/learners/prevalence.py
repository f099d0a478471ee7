"""Fit the probabilities of two classes to how common they truly are."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from ...runtime.errors import InputError
from .forest import Forest
from .linear import Linear

_FURTHEST = 60.0
_MISCALIBRATION = 0.15
"""Both in log-odds. The latter is how far off the usual correction tends to be."""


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


def shift_to(
    prevalence: float, log_odds: np.ndarray, truth: np.ndarray, *, background: bool
) -> float:
    """Return what to add to a model's log-odds, for its mean chance to be a ``prevalence``.

    The usual correction is right for a calibrated model. The one that fits held-out ``log_odds``
    is right for any, but noisy where they are few. Each counts by its precision.
    """
    weights = population_weights(truth, prevalence, background=background)

    def excess(shift: float) -> float:
        return float(np.average(expit(log_odds + shift), weights=weights)) - prevalence

    fitted = brentq(excess, -_FURTHEST - log_odds.max(), _FURTHEST - log_odds.min())
    usual = logit(prevalence) - logit(truth.mean())
    errors = weights * (expit(log_odds + fitted) - prevalence) / weights.sum()
    noise = np.sum(errors**2) / (prevalence * (1 - prevalence)) ** 2
    return float(usual + (fitted - usual) / (1 + noise / _MISCALIBRATION**2))


def shifted(scorer: Forest | Linear, shift: float) -> Forest | Linear:
    """Add to all of a scorer's log-odds."""
    if isinstance(scorer, Forest):
        return replace(scorer, base=scorer.base + shift)
    return replace(scorer, intercept=scorer.intercept + shift)
