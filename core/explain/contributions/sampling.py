"""Shapley values of any function, from some of the orders in which its features could join."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np
from scipy.stats import rankdata

from ...runtime.task import Task, slices

_ALL_ORDERS = 4  # Up to so many players.
_CALLS, _FEWEST_PAIRS = 128, 4
_CELLS_AT_ONCE = 2**19


def orders_of(players: int, least: int = 1) -> np.ndarray:
    """Return orders, each with its reverse after it. Such a pair is exact for pairwise effects."""
    if players <= _ALL_ORDERS and least == 1:
        firsts = np.array([o for o in permutations(range(players)) if o <= o[::-1]])
    else:
        count = least if least > 1 else max(_CALLS // players, _FEWEST_PAIRS)
        rng = np.random.default_rng(0)
        firsts = rng.permuted(np.tile(np.arange(players), (count, 1)), axis=1)
    return np.stack([firsts, firsts[:, ::-1]], axis=1)


def sampled_shares(
    value: Callable[[np.ndarray, np.ndarray], np.ndarray],
    values: np.ndarray,
    references: np.ndarray,
    players: Sequence[Sequence[int]],
    task: Task,
) -> np.ndarray:
    """Move from a reference to each row, one player's columns at a time. Return (rows, players).

    ``value(mixed, rows)`` gets such mixtures, and the row that each is on its way to. Several
    ``references`` get a pair of orders each. Every order adds up, so their mean does too.
    """
    pairs, owner = orders_of(len(players), len(references)), np.zeros(values.shape[1], np.intp)
    for player, columns in enumerate(players):
        owner[list(columns)] = player
    steps = np.arange(len(players) + 1)

    def walk(rows: np.ndarray, order: np.ndarray, reference: np.ndarray) -> np.ndarray:
        task.check()
        turn = np.argsort(order)
        mixed = np.where(turn[owner] < steps[:, None], values[rows, None], reference)
        found = value(mixed.reshape(-1, len(owner)), rows.repeat(len(steps)))
        return np.diff(found.reshape(len(rows), -1), axis=1)[:, turn]

    def explain(piece: slice) -> np.ndarray:
        rows, total = np.arange(piece.start, piece.stop), np.zeros(len(players))
        for k, pair in enumerate(pairs):
            there, back = (walk(rows, order, references[k % len(references)]) for order in pair)
            additive = not (np.abs(there - back) > 1e-12 * np.abs(there).sum(1)[:, None]).any()
            if additive and not k and len(references) == 1:
                return there
            total = total + there + back
        return total / (2 * len(pairs))

    size = min(_CELLS_AT_ONCE // (len(steps) * len(owner)), 512)
    return np.vstack(task.map(explain, slices(len(values), size)))


def typical_rows(values: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """Pick rows one by one, so that their means and mean ranks stay near those of all (herding)."""
    if len(values) <= count:
        return values
    columns = np.column_stack([values, predicted])
    columns = np.hstack([columns, rankdata(np.nan_to_num(columns), axis=0)])
    known = np.maximum((~np.isnan(columns)).sum(axis=0), 1)
    columns = np.nan_to_num(columns - np.nansum(columns, axis=0) / known)
    columns /= np.maximum(columns.std(axis=0), 1e-300)
    squares, total, chosen = (columns**2).sum(axis=1), np.zeros(columns.shape[1]), []
    for _ in range(count):
        chosen.append(int(np.argmin(squares + 2 * columns @ total)))
        total += columns[chosen[-1]]
        squares[chosen[-1]] = np.inf
    return values[chosen]
