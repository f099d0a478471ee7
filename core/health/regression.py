"""Linear, logistic, Poisson and Cox regression, as R's ``lm``, ``glm`` and ``coxph`` do them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geostat.least_squares import independent_in
from ..models.glm import apply_link, fit_glm, inverted
from ..runtime.blas import product
from ..runtime.task import SILENT, Task
from .cox import Drift, RiskSets
from .outcome import Outcome

NORMAL = 1e12  # Degrees of freedom.
_LINKS = {"linear": "identity", "logistic": "logistic", "poisson": "exp"}


@dataclass(frozen=True)
class Solution:
    """A fit on standardised columns, with what leaving out rows or moving them needs.

    ``information`` is about ``columns``ᵀ · ``weights`` · ``columns``. The residuals' variance is
    the ``dispersion`` times the weights. ``scores`` is ``None`` if it is the residual times a row.
    """

    coefficients: np.ndarray
    last_step: np.ndarray
    information: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    residuals: np.ndarray
    dispersion: float = 1.0
    scores: np.ndarray | None = None
    drift: Drift | None = None

    def score(self, rows: np.ndarray) -> np.ndarray:
        if self.scores is None:
            return self.residuals[rows] @ self.columns[rows]
        return self.scores[rows].sum(axis=0)


@dataclass(frozen=True)
class Regression:
    """Of the design's columns, those ``kept`` are not combinations of others.

    ``back`` takes the solution's coefficients to the design's. ``settled`` marks those that
    converged, as one that separates never does. The rest mean nothing.
    """

    solution: Solution
    kept: np.ndarray
    back: np.ndarray
    settled: np.ndarray
    freedom: float

    @property
    def coefficients(self) -> np.ndarray:
        return self.back @ self.solution.coefficients

    @property
    def covariance(self) -> np.ndarray:
        """With the rows taken as independent."""
        solution = self.solution
        return solution.dispersion * self.back @ inverted(solution.information) @ self.back.T

    @property
    def errors(self) -> np.ndarray:
        return np.sqrt(np.abs(np.diag(self.covariance)))


def regress(design: np.ndarray, outcome: Outcome, last: int = 0, task: Task = SILENT) -> Regression:
    """``design`` begins with the intercept, which a Cox model ignores.

    The next so many columns come ``last`` when combinations are dropped, so that an exposure
    cannot stand in for the confounders that determine it.
    """
    (columns, back), width = standardised(design), design.shape[1]
    sets = RiskSets(outcome) if outcome.family == "cox" else None
    if sets is None:
        gram = product(columns.T, columns)
    else:
        if outcome.strata is not None:
            # This leaves the likelihood as it is, and the strata's risks of one size.
            sizes = np.maximum(np.bincount(outcome.strata), 1)
            for column in columns.T[1:]:
                column -= (np.bincount(outcome.strata, column) / sizes)[outcome.strata]
        gram = sets.information(columns, sets.state(columns, np.zeros(width)))
    order = np.r_[0, 1 + last : width, 1 : 1 + last]
    least = np.maximum(np.diag(gram), 1e-3 * gram[0, 0])[order]
    kept = np.sort(order[independent_in(gram[np.ix_(order, order)], least)])
    columns, back = (columns if len(kept) == width else columns[:, kept]), back[:, kept]
    solution = _glm(columns, outcome, task) if sets is None else _cox(columns, outcome, sets, task)
    settled = np.isin(np.arange(width), kept)
    if outcome.family != "linear":
        errors = np.sqrt(np.abs(np.diag(inverted(solution.information))))
        sound = (errors < 100) & (np.abs(solution.last_step) < 1e-4)
        # An intercept far from the data, as with a year among the terms, may be wide of itself.
        sound[0] = abs(back[0] @ solution.last_step) < 1e-4
        settled[kept] = sound
    settled[0] &= sets is None
    exact = outcome.family in ("linear", "poisson")
    return Regression(solution, kept, back, settled, len(design) - len(kept) if exact else NORMAL)


def _glm(columns: np.ndarray, outcome: Outcome, task: Task) -> Solution:
    link, values, start = _LINKS[outcome.family], outcome.values, np.zeros((columns.shape[1], 1))
    offset = np.zeros((len(values), 1)) if outcome.size is None else np.log(outcome.size)[:, None]
    if link == "exp":
        start[0] = np.log(values.sum() / np.exp(offset).sum())
    fitted, information, step = fit_glm(
        columns, values[:, None], link, start, offset=offset, most_steps=30, task=task
    )
    expected = apply_link(link, columns @ fitted + offset)[:, 0]
    weights = {
        "identity": 1 + 0 * expected,
        "logistic": expected * (1 - expected),
        "exp": expected,
    }[link]
    residuals, dispersion = values - expected, 1.0
    # Rows of 0 and 1 cannot show overdispersion, and a short time at risk would feign it.
    if link == "identity" or not np.isin(values, (0, 1)).all():
        squares = np.sum(residuals**2 / np.maximum(weights, 1e-300))
        dispersion = float(squares) / (len(values) - len(fitted))
    return Solution(fitted[:, 0], step[:, 0], information, columns, weights, residuals, dispersion)


def _cox(columns: np.ndarray, outcome: Outcome, sets: RiskSets, task: Task) -> Solution:
    fitted, state, information, step = sets.maximise(columns, np.zeros(columns.shape[1]), task)
    drift, (centred, scores) = (
        sets.drift(columns, state, information),
        sets.influences(columns, state),
    )
    residuals = outcome.values - state.expected
    return Solution(fitted, step, information, centred, state.expected, residuals, 1, scores, drift)


def standardised(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre and scale the columns, on which the normal equations lose no digits that matter.

    Also return the matrix that takes their coefficients back to the design's.
    """
    centre = design.mean(axis=0)
    centre[0] = 0
    columns = design - centre
    scale = np.sqrt(np.einsum("ij,ij->j", columns, columns) / len(columns))
    constant = scale <= 1e-12 * np.abs(centre)
    columns[:, constant], scale[constant] = 0, 1
    columns /= scale
    back = np.diag(1 / scale)
    back[0] -= centre / scale
    return columns, back
