"""How each kind of model is taken apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...data.observations import Places
from ...data.table import UNSEEN
from ...geostat.transforms import Step
from ...models.learners.forest import Forest
from ...models.learners.linear import Linear, expand
from ...models.learners.model import LearnedModel
from ...models.learners.prepared import Prepared
from ...models.spatial import SpatialModel
from ...runtime.errors import DataError
from ...runtime.task import Task
from .sampling import sampled_shares, typical_rows
from .trees import TreeShares

FEWEST_TO_COMPARE = 10
_REFERENCES = 32

Players = Sequence[Sequence[int]]
Background = Callable[[], np.ndarray]
"""Gives some rows to compare with, where the model does not know its training rows."""

_MOST_MONITORS = 1000
"""A sample of this size gives their average."""


class Shares(NamedTuple):
    """``predicted`` is ``base`` plus the ``parts``, which are (rows, players)."""

    predicted: np.ndarray
    base: np.ndarray
    parts: np.ndarray


def _joined(parts: np.ndarray, players: Players) -> np.ndarray:
    return np.column_stack([parts[:, list(columns)].sum(axis=1) for columns in players])


class LearnedShares:
    """Trees and linear models are exact, on the scale of their margins. Others are sampled."""

    def __init__(self, model: LearnedModel, background: Background, task: Task) -> None:
        self._model, self._background = model, background
        self._prepared = model.scorer if isinstance(model.scorer, Prepared) else None
        self._scorer = scorer = self._prepared.scorer if self._prepared else model.scorer
        self.against = "the training rows"
        if isinstance(scorer, Forest):
            covered = all(tree.cover is not None for tree in scorer.trees)
            self._trees = TreeShares(scorer, None if covered else self._others(), task)
            self._base, self.method = self._trees.base, "exact for trees (TreeSHAP)"
        elif isinstance(scorer, Linear):
            self._centre, self.method = scorer.centre, "exact for a linear model"
            if not scorer.centre.any():
                self._centre = expand(scorer.features, self._others()).mean(axis=0)
            self._base = scorer.intercept + (self._centre - scorer.centre) @ scorer.weights
        else:
            rows = self._others()
            self._references = typical_rows(rows, scorer.margins(rows), _REFERENCES)
            self._base, self.method = scorer.margins(self._references).mean(axis=0), "sampled"

    def _columns(self, values: np.ndarray) -> np.ndarray:
        values = self._model.as_scored(values)
        return self._prepared.derived(values) if self._prepared else values

    def _others(self) -> np.ndarray:
        self.against, columns = "these rows", self._columns(self._background())
        if len(columns):
            columns = columns[np.isfinite(self._scorer.margins(columns)).all(axis=1)]
        if len(columns) < FEWEST_TO_COMPARE:
            raise DataError(
                "the model's file does not say what its training rows were like, so each row is "
                f"compared with the others; give at least {FEWEST_TO_COMPARE} that it can predict."
            )
        return columns

    def of(self, places: Places, margins: np.ndarray, players: Players, task: Task) -> Shares:
        """Split the model's ``margins``. Of several classes, each row's likeliest is explained."""
        scorer, columns = self._scorer, self._columns(places.values)
        rows = np.arange(len(columns))
        output = np.nan_to_num(margins).argmax(axis=1)
        if isinstance(scorer, Forest):
            parts = self._trees.of(columns, task)[rows, :, output]
        elif isinstance(scorer, Linear):
            terms = (expand(scorer.features, columns) - self._centre) * scorer.weights.T[output]
            widths = [1 if f.levels is None else len(f.levels) for f in scorer.features]
            parts = np.add.reduceat(terms, np.cumsum(widths) - widths, axis=1)
        else:

            def value(mixed: np.ndarray, own: np.ndarray) -> np.ndarray:
                return scorer.margins(mixed)[np.arange(len(own)), output[own]]

            parts = sampled_shares(value, columns, self._references, players, task)
            return Shares(margins[rows, output], self._base[output], parts)
        if self._prepared:
            owners = [column.feature for column in self._prepared.columns]
            players = [np.flatnonzero(np.isin(owners, own)).tolist() for own in players]
        return Shares(margins[rows, output], self._base[output], _joined(parts, players))


class SpatialShares:
    """Against a place with the monitors' mean covariates and mean value, on the modelled scale.

    ``location`` is all that the covariates and the period leave, with the prediction's variance,
    which raises a mean that is transformed back.
    """

    against = "the average sample"

    def __init__(self, model: SpatialModel) -> None:
        self._model = model
        self._surface = surface = model.surfaces[model.explained]
        plain = surface.ridge is None and model.transform.linear
        self.method = "exact" if plain else "sampled"
        scalings = model.surfaces.design.scalings
        self._typical = [UNSEEN if scaling is None else scaling.typical for scaling in scalings]
        self._level, self._variance = _average_monitor(model)
        self._by_period = surface.levels - surface.residuals.mean()

    @property
    def names(self) -> list[str]:
        time = self._model.surfaces.time
        return [*self._model.driver_names, *([time.name] if time else [])]

    def of(self, places: Places, players: Players, task: Task) -> Shares:
        model = self._model
        surfaces = model.surfaces.holding([self._surface])
        count = len(self._typical)
        posterior = model.explained_at(places, task)
        places = posterior.places
        mean = posterior.normal_mean
        variance = posterior.normal_variance
        known = np.isfinite(mean + variance)
        predicted = np.full(len(mean), np.nan)
        parts = np.full((len(mean), len(players)), np.nan)
        base = (
            model.transform.moments(np.array([self._level]), np.array([self._variance]))[0]
            + 0 * mean
        )
        if not known.any():
            return Shares(predicted, base, parts)
        places = places.take(known)
        mean = mean[known]
        variance = variance[known]
        covariates = places.values[:, :count]

        def trend(values: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
            return surfaces.trend(0, values, places.xy[rows]) @ self._surface.coefficients

        start = self._level - trend(np.tile(self._typical, (len(mean), 1)), slice(None))
        timed = surfaces.time is not None
        period = np.zeros(len(mean))
        if surfaces.time is not None:
            period = self._by_period[surfaces.time.periods(places)]
        location = mean - start - trend(covariates, slice(None)) - period

        def value(mixed: np.ndarray, rows: np.ndarray) -> np.ndarray:
            rest = start[rows] + mixed[:, count] + mixed[:, count + 1] * timed
            return model.transform.moments(trend(mixed[:, :count], rows) + rest, mixed[:, -1])[0]

        values = np.column_stack([covariates, location, *[period] * timed, variance])
        reference = np.array([[*self._typical, *np.zeros(1 + timed), self._variance]])
        players = [[*own, *[values.shape[1] - 1] * (count in own)] for own in players]
        predicted[known] = model.transform.moments(mean, variance)[0]
        parts[known] = sampled_shares(value, values, reference, players, task)
        return Shares(predicted, base, parts)


def _average_monitor(model: SpatialModel) -> tuple[float, float]:
    """Return its normal value, and a variance that gives it the usual chance of a yes or no."""
    surface = model.surfaces[model.explained]
    if surface.process.noise.known is None and surface.instruments is None:
        return float(surface.values.mean()), 0.0
    # Pseudo-values are no measurements, so the monitors are taken as they are predicted.
    sample = slice(None, None, len(surface.values) // _MOST_MONITORS + 1)
    mean, variance, _ = surface.predict(
        replace(surface.network.coordinates.take(sample), site=None)
    )
    of_chance = isinstance(model.transform, Step)
    return float(mean.mean()), float(mean.var() + variance.mean()) if of_chance else 0.0
