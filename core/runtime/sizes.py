"""The sizes at which a method gives way to a cheaper one. See also docs/limits.md."""

from typing import NamedTuple


class LikelihoodSize(NamedTuple):
    """Exact up to ``exact`` monitors; past that, at most ``terms`` with so many ``neighbours``."""

    exact: int
    neighbours: int
    terms: int


GRID = LikelihoodSize(exact=450, neighbours=15, terms=600)  # The search for starting values.
FOLD = LikelihoodSize(exact=600, neighbours=20, terms=3000)
FINAL = LikelihoodSize(exact=1200, neighbours=30, terms=10_000)

# The automatic model's likelihood takes monitors in blocks, and at most so many blocks.
BLOCK, QUICK_BLOCKS, FOLD_BLOCKS, FINAL_BLOCKS = 260, 4, 8, 32
TREND_CELLS = 30_000_000  # Monitors times basis functions.

EXACT_KRIGING = 2500  # Monitors. Past this, predictions are by patches.
PATCHED_FOLDS = 20_000  # Past this, held-out monitors are too scattered to gain from them.
SOLVED_CELLS = 40_000_000  # Of the matrices that one model keeps.
SMOOTHED_SITES = 500  # Over time. Past this, predictions are by patches.
SMOOTHED_CELLS = 120_000_000  # Of the matrices that such patches keep.
JOINT_PLACES = 3000  # Of an average. Past this, its error is that of a sample of them.
NEIGHBOURS, TUNING_NEIGHBOURS, TREND_NEIGHBOURS = 60, 25, 20
TREND_TERMS = 20_000
SHARED_GRID = 50  # Pollutants that one likelihood grid serves.

# Past these many rows, a step works on a sample of that size.
TUNING_ROWS = 3000
IMPUTATION_ROWS = 5000
BOOTSTRAP_ROWS = KRIGED_ALONE_ROWS = CLUSTER_ROWS = OVERALL_IMPORTANCE_ROWS = 20_000
BOOSTING_ROWS = 200_000
SPLINE_KNOTS = 400


def boosting_members(rows: int, clusters: int) -> tuple[int, int]:
    """Return the number of folds, and for how many of them a model is grown and averaged."""
    if rows <= 1500 or clusters <= 100:
        return 5, 5
    return (5 if rows <= 5000 else 10), (3 if rows <= 20_000 or clusters <= 1000 else 1)
