"""How well held-out probabilities tell a positive class from the rest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from .intervals import margin_of
from .metrics import METRICS

_CALIBRATION_GROUPS = 10
_FEWEST_IN_A_GROUP = 15

_FEWEST_OF_A_CLASS = 5
"""Clusters. With fewer, nothing shows how much an AUC would vary."""


class Curve(NamedTuple):
    """What calling every probability above each of some falling ``thresholds`` positive gives."""

    thresholds: np.ndarray
    sensitivity: np.ndarray
    specificity: np.ndarray

    @classmethod
    def of(cls, positive: np.ndarray, chances: np.ndarray) -> Curve:
        """Each threshold lies halfway between two of the ``chances``. Both classes must occur."""
        distinct, ranks = np.unique(-chances, return_inverse=True)
        found = np.append(0, np.cumsum(np.bincount(ranks, positive)))
        false = np.append(0, np.cumsum(np.bincount(ranks, ~positive)))
        ends = np.concatenate([[1], -distinct, [0]])
        return cls((ends[1:] + ends[:-1]) / 2, found / found[-1], 1 - false / false[-1])


def precision(sensitivity: np.ndarray, specificity: np.ndarray, prevalence: float) -> np.ndarray:
    """Return the share of what is called positive that is, or NaN if nothing is called so."""
    found = prevalence * sensitivity
    called = found + (1 - prevalence) * (1 - specificity)
    return found / np.where(called > 0, called, np.nan)


def choose_threshold(positive: np.ndarray, chances: np.ndarray) -> float:
    """Return the one nearest to missing nothing and raising no false alarm; 0.5 for one class."""
    if positive.all() or not positive.any():
        return 0.5
    curve = Curve.of(positive, chances)
    return float(
        curve.thresholds[np.argmin(np.hypot(1 - curve.sensitivity, 1 - curve.specificity))]
    )


def auc_interval(truth: np.ndarray, chances: np.ndarray, clusters: np.ndarray) -> list[float]:
    """Return the AUC and its 95% interval: DeLong's, over clusters and on the scale of log-odds."""
    (error,), (influence,) = METRICS["auc"].measure(truth, chances[None])
    auc = 1 - float(error)
    fewest = min(len(np.unique(clusters[truth == own])) for own in (0, 1))
    if not 0 < auc < 1 or fewest < _FEWEST_OF_A_CLASS:
        return [auc, np.nan, np.nan]
    margin = margin_of(influence, np.unique(clusters, return_inverse=True)[1]) / (auc * (1 - auc))
    return [auc, *expit(logit(auc) + np.array([-margin, margin])).tolist()]


def calibration(positive: np.ndarray, chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return (groups, 2): the mean chance, and the share that is positive, in rising groups."""
    count = int(np.clip(len(chances) // _FEWEST_IN_A_GROUP, 2, _CALIBRATION_GROUPS))
    groups = np.array_split(np.argsort(chances, kind="stable"), count)
    both = np.column_stack([chances, positive])
    return np.array([np.average(both[rows], axis=0, weights=weights[rows]) for rows in groups])
