"""The area over a limit and the next samples on Walker Lake, and the coverage of health impacts."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree

from ...core import fit_kriging
from ...core.data.observations import Places
from ...core.decisions.impact import assess
from ...core.decisions.population import Population
from ...core.decisions.risk import Risk
from ...core.decisions.scenarios import Scenarios
from ...core.decisions.shares import PAIRS, share_over
from ...core.decisions.siting import Goal, next_sites
from ...core.decisions.variable import Variable
from ...core.models.averaging import Weighted
from ...core.runtime.blas import single_threaded
from ..cases import data
from .common import Tables, exponential_root, on_all_cores, table

LIMIT = 500
SAMPLES = 70
ADDED = 30
AREA_STUDIES = 300
STARTS = 100
IMPACT_STUDIES = 400

PLACES = 900
MONITORS = 120
RATE = 0.01
RISK = Risk(1.08, 1.08 / 1.02, 1.08 * 1.02, increment=10, counterfactual=5)


@cache
def _walker() -> pd.DataFrame:
    return pd.read_csv(data("walker/truth.csv"))


def _cells(step: int = 1) -> tuple[Places, np.ndarray]:
    """Return every so many of the cells along each axis, and their true values."""
    truth = _walker()
    kept = truth[(step // 2 == truth.X % step) & (step // 2 == truth.Y % step)]
    return Places(np.empty((len(kept), 0)), kept[["X", "Y"]].to_numpy(float)), kept.V.to_numpy()


def _fitted(rows: np.ndarray) -> Variable:
    return Variable.of(fit_kriging(_walker().iloc[rows], "V", xy=("X", "Y"), crs="", folds=2).model)


@single_threaded()
def share_of_walker(seed: int) -> list[float]:
    """Return the share with its interval, and that of the predicted map."""
    rows = np.random.default_rng(seed).choice(len(_walker()), SAMPLES, replace=False)
    cells, _ = _cells(10)
    posterior = _fitted(rows).at(cells).posterior
    whole = Weighted(cells, np.zeros(len(cells.xy), dtype=np.intp), np.ones(len(cells.xy)), 1)
    share = share_over(LIMIT, posterior, whole, Scenarios(PAIRS, seed))
    return [*np.ravel(share), float(np.mean(posterior.mean > LIMIT))]


def true_share() -> float:
    """Return the share of Walker Lake that is over the limit."""
    return float(np.mean(_walker().V > LIMIT))


def _area() -> str:
    truth = true_share()
    share, low, high, of_map = np.transpose(on_all_cores(share_of_walker, range(AREA_STUDIES)))
    covered = np.mean((low <= truth) & (truth <= high))
    return table(
        ("", "Of the true area, on average", "The interval holds the truth"),
        [
            ("`area_over`", f"{share.mean() / truth:.0%}", f"{covered:.0%}"),
            ("Measured on the predicted map", f"{of_map.mean() / truth:.0%}", ""),
        ],
    )


def _widest_gaps(xy: np.ndarray, rows: np.ndarray) -> list[int]:
    gaps, _ = cKDTree(xy[rows]).query(xy)
    chosen = []
    for _ in range(ADDED):
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(xy - xy[chosen[-1]], axis=1))
    return chosen


@single_threaded()
def _after_each_rule(seed: int) -> list[tuple[float, float]]:
    """Return the RMSE and the share on the wrong side: at first, and after each rule."""
    rng = np.random.default_rng(seed)
    cells, _ = _cells()
    rows = rng.choice(len(cells.xy), SAMPLES, replace=False)
    model = _fitted(rows).model
    goals = (Goal(model, ["pred"], cells, np.ones(len(cells.xy)), t) for t in (None, LIMIT))
    rules: list[Any] = [
        [],
        rng.choice(len(cells.xy), ADDED, replace=False),
        _widest_gaps(cells.xy, rows),
    ]
    rules += [next_sites(goal, cells, ADDED).rows for goal in goals]
    scored, truth = _cells(3)
    scores = []
    for added in rules:
        posterior = _fitted(np.union1d(rows, added).astype(int)).at(scored).posterior
        wrong = (posterior.exceedance(LIMIT) > 0.5) != (truth > LIMIT)
        scores.append((np.sqrt(np.mean((posterior.mean - truth) ** 2)), wrong.mean()))
    return scores


def _next_samples() -> str:
    means = np.mean(on_all_cores(_after_each_rule, range(STARTS)), axis=0)
    times_random = (means[0] - means) / (means[0] - means[1])
    names = ("None", "At random", "In the widest gaps", "`nextsamples`", "With the threshold")
    return table(
        ("Samples added", "RMSE", "Its fall, against random", "On the wrong side", "Its fall"),
        [
            (name, f"{rmse:.1f}", f"{times[0]:.2f}", f"{wrong:.1%}", f"{times[1]:.2f}")
            for name, (rmse, wrong), times in zip(names, means, times_random)
        ],
    )


@single_threaded()
def impact_covered(seed: int, *, risk: Risk = RISK, skewed: bool = True) -> list[bool]:
    """Say whether the intervals hold the total, two groups' differences, and the top place's cases.

    People and monitors cluster in towns. One group lives in the west, and the other anywhere.
    """
    rng = np.random.default_rng(seed)
    xy = rng.random((PLACES + MONITORS, 2))
    towns = rng.random((10, 2))
    xy[::2] = towns[rng.integers(10, size=len(xy[::2]))] + rng.normal(0, 0.03, xy[::2].shape)
    field = exponential_root(xy, 0.2) @ rng.normal(size=len(xy))
    surface = 9 * np.exp(0.45 * field) if skewed else 10 + 2 * field
    noise = rng.normal(size=MONITORS)
    measured = surface[PLACES:] + noise / 2
    if skewed:
        measured = surface[PLACES:] * np.exp(0.12 * noise - 0.12**2 / 2)
    monitors = {"x": xy[PLACES:, 0], "y": xy[PLACES:, 1], "v": measured}
    variable = Variable.of(fit_kriging(monitors, "v", xy=("x", "y"), crs="", folds=2).model)

    people = rng.lognormal(8, 0.7, PLACES)
    groups = people[:, None] * np.column_stack([xy[:PLACES, 0] < 0.35, rng.random(PLACES)])
    places = Places(np.empty((PLACES, 0)), xy[:PLACES])
    impact = assess(variable, Population(places, people, np.full(PLACES, RATE), groups), risk, seed)

    exposure = surface[:PLACES]
    true_risk = risk.relative * (risk.high / risk.relative) ** (rng.normal() / 1.96)
    excess = np.maximum(exposure - risk.counterfactual, 0)
    cases = people * RATE * (1 - true_risk ** (-excess / risk.increment))
    differences = exposure @ groups / groups.sum(axis=0) - np.average(exposure, weights=people)
    top = int(impact.places.exposure.argmax())
    checks = [
        (impact.total, cases.sum()),
        (impact.difference.take(1), differences[0]),
        (impact.difference.take(2), differences[1]),
        (impact.places.cases.take(top), cases[top]),
    ]
    return [bool(interval.low <= truth <= interval.high) for interval, truth in checks]


def _each_impact(seed: int) -> list[list[bool]]:
    certain = RISK.ends[0]
    return [
        impact_covered(seed),
        impact_covered(seed, risk=certain),
        impact_covered(seed, risk=certain, skewed=False),
    ]


def _impact() -> str:
    shares = np.mean(on_all_cores(_each_impact, range(IMPACT_STUDIES)), axis=0)
    names = ("Skewed, an uncertain risk", "Skewed, a certain risk", "Normal, a certain risk")
    return table(
        ("Exposure and risk", "Total", "A group in the west", "A group anywhere", "Top place"),
        [(name, *(f"{share:.1%}" for share in own)) for name, own in zip(names, shares)],
    )


def tables() -> Tables:
    yield "health impact", _impact()
    yield "area over a limit", _area()
    yield "next samples", _next_samples()
