"""Cox's partial likelihood with Efron's ties, strata and late entry, as R's ``coxph`` has it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_matrix
from scipy.special import chdtrc

from ..models.glm import inverted
from ..runtime.blas import product
from ..runtime.task import Task, slices
from .outcome import Outcome

_MOST_STEPS, _MOST_HALVINGS = 30, 20
_WIDEST_MARGIN = 22.0
_ROWS_IN_CACHE = 8192


class State(NamedTuple):
    """At some coefficients. ``totals`` and ``means`` are of the risk set that each event meets.

    ``expected`` is the number of events that each row should have had.
    """

    log_likelihood: float
    risks: np.ndarray
    totals: np.ndarray
    means: np.ndarray
    expected: np.ndarray


def weighted_gram(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    gram = np.zeros((columns.shape[1],) * 2)
    for rows in slices(len(columns), _ROWS_IN_CACHE):
        gram += product(columns[rows].T * weights[rows], columns[rows])
    return gram


class RiskSets:
    """Numbers the times of events, stratum after stratum. A row is at risk for a run of them."""

    def __init__(self, outcome: Outcome) -> None:
        exits = outcome.durations if outcome.exit is None else outcome.exit
        strata = np.zeros(len(outcome), np.int64) if outcome.strata is None else outcome.strata
        events = np.flatnonzero(outcome.values)
        times = np.unique(exits[events])

        def keys(moments: np.ndarray) -> np.ndarray:
            return strata * (len(times) + 1) + np.searchsorted(times, moments, "right")

        leaving = keys(exits)
        self._events = events = events[np.argsort(leaving[events], kind="stable")]
        distinct, first, self._time, ties = np.unique(
            leaving[events], return_index=True, return_inverse=True, return_counts=True
        )
        entering = strata * (len(times) + 1) if outcome.entry is None else keys(outcome.entry)
        self._first, self._after = (
            np.searchsorted(distinct, k, "right") for k in (entering, leaving)
        )
        self._count, self._values, self._exits = len(distinct), outcome.values, exits[events]
        # Efron: each of d tied events meets a risk set that has lost 0/d, 1/d, ... of them.
        self._gone = (np.arange(len(events)) - first[self._time]) / ties[self._time]

    def _summed(self, index: np.ndarray, weights: np.ndarray, columns: np.ndarray) -> np.ndarray:
        shape = self._count + 1, len(index)
        return csc_matrix((weights, index, np.arange(len(index) + 1)), shape) @ columns

    def _at_events(self, risks: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Sum the columns, times the risks, over the risk set of each event."""
        changes = self._summed(self._after, risks, columns)
        if self._first.any():
            changes -= self._summed(self._first, risks, columns)
        at_risk = np.cumsum(changes[::-1], axis=0)[-2::-1]
        tied = self._summed(self._time, risks[self._events], columns[self._events])
        return at_risk[self._time] - self._gone[:, None] * tied[self._time]

    def _at_rows(self, risks: np.ndarray, by_event: np.ndarray) -> np.ndarray:
        """The other way: sum values of the events for which each row was at risk."""
        ones = np.ones(len(by_event))
        running = np.cumsum(self._summed(self._time + 1, ones, by_event), axis=0)
        found = running[self._after]
        if self._first.any():
            found -= running[self._first]
        found[self._events] -= self._summed(self._time, self._gone, by_event)[self._time]
        found *= risks[:, None]
        return found

    def state(self, columns: np.ndarray, coefficients: np.ndarray) -> State:
        """The first of the ``columns`` is all ones, and has no coefficient of its own."""
        margins = np.clip(columns @ coefficients, -_WIDEST_MARGIN, _WIDEST_MARGIN)
        risks = np.exp(margins)
        sums = self._at_events(risks, columns)
        totals = np.maximum(sums[:, 0], (1 - self._gone) * risks[self._events])
        expected = np.maximum(self._at_rows(risks, 1 / totals[:, None])[:, 0], 0)
        likelihood = float(margins[self._events].sum() - np.log(totals).sum())
        return State(likelihood, risks, totals, sums / totals[:, None], expected)

    def information(self, columns: np.ndarray, state: State) -> np.ndarray:
        """The intercept is left apart from the rest, with the number of events."""
        matrix = weighted_gram(columns, state.expected) - product(state.means.T, state.means)
        matrix[0], matrix[:, 0], matrix[0, 0] = 0, 0, len(self._events)
        return matrix

    def maximise(
        self, columns: np.ndarray, start: np.ndarray, task: Task
    ) -> tuple[np.ndarray, State, np.ndarray, np.ndarray]:
        """Return the coefficients, the state and information there, and the next Newton step."""
        fitted, state = start, self.state(columns, start)
        for done in range(_MOST_STEPS + 1):
            task.check()
            information = self.information(columns, state)
            step = inverted(information) @ ((self._values - state.expected) @ columns)
            step[0] = 0
            if np.abs(step).max() < 1e-9 or done == _MOST_STEPS:
                break
            for halving in range(_MOST_HALVINGS):
                trial = self.state(columns, moved := fitted + step / 2**halving)
                if trial.log_likelihood >= state.log_likelihood - 1e-9 * len(self._events):
                    break
            else:
                break
            fitted, state = moved, trial
        return fitted, state, information, step

    def influences(self, columns: np.ndarray, state: State) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's columns less the mean of its risk sets, and its score residuals."""
        centred = self._at_rows(state.risks, state.means / state.totals[:, None])
        centred /= -np.maximum(state.expected, 1e-300)[:, None]
        centred += columns
        centred[state.expected < 1e-12], centred[:, 0] = 0, 1
        scores = centred * -state.expected[:, None]
        counts = np.bincount(self._time)[self._time, None]
        means = self._summed(self._time, np.ones(len(counts)), state.means)[self._time] / counts
        scores[self._events] += columns[self._events] - means
        scores[self._events, 0] += 1
        return centred, scores

    def drift(self, columns: np.ndarray, state: State, information: np.ndarray) -> Drift:
        """Score each coefficient's change with the rank of the events' times, like ``cox.zph``."""
        ordered = np.sort(self._exits)
        ranks = sum(np.searchsorted(ordered, self._exits, side) for side in ("left", "right"))
        clock = np.asarray(ranks / len(ordered) - 1)
        by_row = self._at_rows(
            state.risks, np.column_stack([clock, clock**2]) / state.totals[:, None]
        )
        cross, own = (
            (weighted_gram(columns, weights) - weighted_gram(state.means, power))[1:, 1:]
            for weights, power in zip(by_row.T, (clock, clock**2))
        )
        variance = own - cross @ inverted(information[1:, 1:], 1e-12) @ cross
        return Drift((clock @ (columns[self._events] - state.means))[1:], variance)


class Drift(NamedTuple):
    """Scores for a change over time in each coefficient but the intercept, and their variance."""

    scores: np.ndarray
    variance: np.ndarray

    def p(self, columns: np.ndarray) -> float:
        """Test proportional hazards for some columns, counted with the intercept."""
        scores, variance = self.scores[columns - 1], self.variance[np.ix_(columns - 1, columns - 1)]
        if not len(columns) or np.diag(variance).min() < 1e-8:
            return np.nan
        return float(chdtrc(len(columns), scores @ inverted(variance, 1e-12) @ scores))
