"""The sizes at which a method gives way to a cheaper one. See also docs/limits.md."""

from typing import NamedTuple


class LikelihoodSize(NamedTuple):
    """Exact up to ``exact`` monitors; past that, at most ``terms`` with so many ``neighbours``."""

    exact: int
    neighbours: int
    terms: int


class Effort(NamedTuple):
    """How much a likelihood looks at: the most ``blocks``, and for plain kriging its ``size``.

    A kernel and any pseudo-values are fitted to each other for at most so many ``rounds``.
    """

    blocks: int
    size: LikelihoodSize
    rounds: int = 6


GRID = LikelihoodSize(exact=450, neighbours=15, terms=600)
"""For the search for starting values."""

QUICK = Effort(blocks=4, size=GRID, rounds=2)
FOLD = Effort(blocks=8, size=LikelihoodSize(exact=600, neighbours=20, terms=3000))
FINAL = Effort(blocks=32, size=LikelihoodSize(exact=1200, neighbours=30, terms=10_000))

BLOCK = 260
"""The most rows in a block of the automatic model's likelihood, and of that over time."""

CELLS_IN_CACHE = 2**17
"""Arrays of this many numbers stay in the processor's cache."""

TREND_CELLS = 30_000_000  # Monitors times basis functions.
DENSE_PLACES = 20_000  # From so many on, places take the fast paths of rasters.
EXACT_KRIGING = 2500  # Monitors. Past this, predictions are by patches.
PATCHED_FOLDS = 20_000  # Past this, held-out monitors are too scattered to gain from them.
SOLVED_CELLS = 40_000_000  # Of the matrices that one model keeps.
SMOOTHED_SITES = 500  # Over time. Past this, predictions are by patches.
FOLD_SITES = 100  # Over time. Past this, a fold checks its own monitors in parts of the map.
SMOOTHED_CELLS = 120_000_000  # Of the matrices that such patches keep.
JOINT_PLACES = 3000  # Of an average. Past this, its error is that of a sample of them.
JOINT_LIMIT = 10_000  # Places in one covariance matrix, which then takes 800 MB.
DRAWN_CELLS = 100_000_000  # Monitors times draws. Solving them then takes about 4 GB.
NEIGHBOURS = 60  # Of a held-out monitor, where there are too many for one system.
TUNING_NEIGHBOURS = 25  # The same, where only a choice depends on it.
TREND_NEIGHBOURS = 20  # Of each term in the likelihood that gives many monitors their trend.
TREND_TERMS = 20_000
SHARED_GRID = 50  # Pollutants that one likelihood grid serves.

# Past these many rows, a step works on a sample of that size.
TUNING_ROWS = 3000
IMPUTATION_ROWS = 5000
BOOTSTRAP_ROWS = 20_000
CURVE_ROWS = 20_000
CLUSTER_ROWS = 20_000
OVERALL_IMPORTANCE_ROWS = 20_000
BOOSTING_ROWS = 200_000
SPLINE_KNOTS = 400


def settling_block(rows: int) -> int:
    """Return the most rows that are predicted from each other, to work out their pseudo-values."""
    return 400 if rows <= EXACT_KRIGING else 130
