"""A simulated study after the description in Jandarov et al. (2017).

The paper's own parameters are not public. Each of 19 pollutants is Zγ plus independent noise,
with similar γ within a group; the numbers below are ours.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geostat.splines import thin_plate_basis
from ..runtime.errors import InputError

POLLUTANTS = 19
COVARIATES = 10
SIDE = 1_000_000.0
REGIONS_ACROSS = 4
MOST_PLACES = 2_000_000

DRIVERS: dict[str, dict[str, tuple[int, ...]]] = {
    "few": {"covariates": (1, 2), "splines": (5, 6), "both": (8, 9)},
    "most": {
        "covariates": (1, 2, 3, 4, 10),
        "splines": (5, 6, 7, 11, 12),
        "both": (8, 9, 13, 14, 15, 16),
    },
}
"""The pollutants, numbered from 1, that each kind of term drives. The rest are pure noise."""

EFFECTS = {"y1": {1: 0.4}, "y2": {5: 0.3, 8: 0.3}}
"""Each endpoint's rise per standard deviation of the square root of a pollutant."""

HAZARD_RATIO, RATE_RATIO = 1.08, 1.1
"""Of ``event`` and of ``visits``, per standard deviation of the square root of p1."""
FIRST_DAY, YEARS = np.datetime64("2001-01-01"), 15
_SIGNAL_SHARE = 0.8
_OWN_GAMMA = 0.3
_ROOT_MEAN = 6.0
_ERROR_SD = 10.0
_YEARLY_HAZARD, _YEARLY_VISITS, _ADDRESSES = 0.04, 0.3, 3
_LEVELS = {
    "race": ("group a", "group b", "group c", "group d"),
    "income": ("q1 lowest", "q2", "q3", "q4 highest"),
    "education": ("level 1", "level 2", "level 3", "level 4"),
    "smoking": ("a never", "b former", "c light", "d heavy"),
}


@dataclass(frozen=True)
class Population:
    """``latent`` is each pollutant's square root less its mean, and ``signal`` its part Zγ."""

    xy: np.ndarray
    covariates: np.ndarray
    signal: np.ndarray
    latent: np.ndarray

    @property
    def pollutants(self) -> np.ndarray:
        return (_ROOT_MEAN + self.latent) ** 2

    @property
    def regions(self) -> np.ndarray:
        """Each place's square, counted along the rows from the south-west."""
        column, row = (self.xy / SIDE * REGIONS_ACROSS).astype(int).T
        return row * REGIONS_ACROSS + column

    def take(self, rows: slice | np.ndarray) -> Population:
        return Population(*(array[rows] for array in vars(self).values()))


@dataclass(frozen=True)
class Simulation:
    """``subjects`` holds the cohort's confounders and endpoints, by name.

    ``addresses`` has a row for each place that a subject lived at, which is one of the cohort's
    ``homes``: the subject's confounders, its dates, and whether it ended with the event.
    """

    monitors: Population
    cohort: Population
    subjects: dict[str, np.ndarray]
    homes: np.ndarray
    addresses: dict[str, np.ndarray]


def simulate(
    scenario: str = "few", monitors: int = 300, subjects: int = 7075, seed: int = 0
) -> Simulation:
    """In scenario ``few``, 6 of the pollutants can be predicted; in ``most``, 16."""
    if monitors < 10 or subjects < 1 or monitors + subjects > MOST_PLACES:
        raise InputError(
            f"MONITORS must be at least 10, SUBJECTS at least 1, and their sum at most "
            f"{MOST_PLACES:,}."
        )
    rng = np.random.default_rng(seed)
    count = monitors + subjects
    xy = rng.random((count, 2)) * SIDE
    covariates = _standardised(
        np.column_stack(
            [_smooth_field(rng, xy) + rng.normal(size=count) for _ in range(COVARIATES)]
        )
    )
    splines = np.linalg.qr(thin_plate_basis(xy, 10))[0][:, 1:] * np.sqrt(count)
    terms = {"covariates": covariates, "splines": splines, "both": np.hstack([covariates, splines])}

    signal, latent = np.zeros((count, POLLUTANTS)), rng.normal(size=(count, POLLUTANTS))
    for kind, numbers in DRIVERS[scenario].items():
        width, members = terms[kind].shape[1], np.array(numbers) - 1
        gamma = rng.normal(size=(width, 1)) + _OWN_GAMMA * rng.normal(size=(width, len(members)))
        signal[:, members] = np.sqrt(_SIGNAL_SHARE) * _standardised(terms[kind] @ gamma)
        latent[:, members] = signal[:, members] + np.sqrt(1 - _SIGNAL_SHARE) * latent[:, members]
    places = Population(xy, covariates, signal, latent)
    cohort = places.take(slice(monitors, None))
    traits = _subjects(rng, cohort)
    followed, homes, addresses = _follow_up(rng, cohort, traits)
    return Simulation(
        places.take(slice(monitors)), cohort, {**traits, **followed}, homes, addresses
    )


def effect_of(endpoint: str, latent: np.ndarray) -> np.ndarray:
    """Return what the pollutants add to an endpoint."""
    effects = EFFECTS[endpoint]
    return latent[:, np.array(list(effects)) - 1] @ list(effects.values())


def _subjects(rng: np.random.Generator, cohort: Population) -> dict[str, np.ndarray]:
    count = len(cohort.xy)
    codes = {name: rng.integers(4, size=count) for name in _LEVELS}
    # Income follows a covariate, and so confounds the pollutants that this drives.
    codes["income"] = np.digitize(cohort.covariates[:, 0] + rng.normal(size=count), [-1, 0, 1])
    age = rng.uniform(30, 80, count)
    baseline = (
        100
        + 0.4 * age
        + codes["race"]
        - 1.5 * codes["income"]
        - codes["education"]
        + 2 * codes["smoking"]
    )
    columns = {"age": age, **{name: np.array(_LEVELS[name])[code] for name, code in codes.items()}}
    for name in EFFECTS:
        columns[name] = baseline + effect_of(name, cohort.latent) + rng.normal(0, _ERROR_SD, count)
    columns["y1_high"] = (columns["y1"] > 130).astype(int)
    return columns


def _follow_up(
    rng: np.random.Generator, cohort: Population, traits: dict[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], np.ndarray, dict[str, np.ndarray]]:
    """Follow the subjects at their own place, and again as if they had moved to each other's.

    Follow-up is a third as long in the west as in the east.
    """
    count, smoking = len(cohort.xy), np.searchsorted(_LEVELS["smoking"], traits["smoking"])
    frailty = np.exp(0.03 * (traits["age"] - 55) + 0.15 * smoking)
    risk, limit = HAZARD_RATIO ** cohort.latent[:, 0], YEARS * (1 + 2 * cohort.xy[:, 0] / SIDE) / 3
    until = rng.exponential(size=count) / (_YEARLY_HAZARD * frailty * risk)
    years = np.maximum(np.minimum(until, limit).round(3), 0.001)
    rate = _YEARLY_VISITS * frailty * RATE_RATIO ** cohort.latent[:, 0] * rng.gamma(4, 0.25, count)
    followed = {"years": years, "event": (until < limit) * 1, "visits": rng.poisson(rate * years)}
    homes = np.column_stack([np.arange(count), rng.integers(count, size=(count, _ADDRESSES - 1))])
    moves = np.cumsum(1 + np.round(rng.exponential(2500, homes.shape)), axis=1)
    starts, last = (
        np.column_stack([np.zeros(count), moves[:, :-1]]),
        np.round(365.25 * limit)[:, None],
    )
    stops = np.minimum(np.column_stack([moves[:, :-1], last]), last)
    waits = rng.exponential(365.25, homes.shape) / (_YEARLY_HAZARD * frailty[:, None] * risk[homes])
    happens = starts + np.ceil(waits) <= stops
    lived = (starts < stops) & (np.cumsum(happens, axis=1) - happens == 0)
    subject, ends = np.nonzero(lived)[0], np.minimum(stops, starts + np.ceil(waits)) - 1
    addresses = {"id": subject + 1, **{name: traits[name][subject] for name in ("age", *_LEVELS)}}
    for name, days in (("start", starts), ("end", ends)):
        addresses[name] = (FIRST_DAY + days[lived].astype(int)).astype("U10")
    return followed, homes[lived], {**addresses, "event": happens[lived] * 1}


def _smooth_field(rng: np.random.Generator, xy: np.ndarray) -> np.ndarray:
    """Sum a few random waves, to unit variance."""
    waves = 12
    phases = xy / SIDE @ rng.normal(0, 10, (2, waves)) + rng.uniform(0, 2 * np.pi, waves)
    return np.cos(phases).sum(axis=1) * np.sqrt(2 / waves)


def _standardised(columns: np.ndarray) -> np.ndarray:
    return (columns - columns.mean(axis=0)) / columns.std(axis=0)
