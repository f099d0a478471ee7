"""What kriging and mixtures models have in common."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from ..data.doubts import Doubts
from ..data.observations import Places
from ..data.space import Space
from ..data.table import Feature, category_columns
from ..geostat.posterior import Posterior, posteriors
from ..geostat.surfaces import Surfaces
from ..geostat.transforms import Transform
from ..runtime.record import Record
from ..runtime.task import SILENT, Task
from ..validation.verdict import WEAK_R2, Judgement, Verdict
from .protocol import Output, Prediction, Probe

LOCATION = "location"

_GAP = 2.0
"""Times the usual spacing. Random monitors leave 6% of their area further from all of them."""

_ROUNDING = 1e-9
"""Of a value. Without a nugget, a monitor is predicted as it was measured but for that."""


class Span(NamedTuple):
    """The lowest and the highest measurement. With non-detects, the lowest is unknown."""

    low: float | None
    high: float

    @classmethod
    def of(cls, values: np.ndarray, below: np.ndarray) -> Span:
        """Return that of some ``values``, of which those that are ``below`` are only limits."""
        return cls(None if below.any() else float(values.min()), float(values[~below].max()))

    @classmethod
    def within(cls, model: Record, count: int) -> tuple[Span, ...]:
        """Read those in the file of a ``model``, which has so many variables."""
        entries = model.records("spans") if model.has("spans") else []
        if len(entries) not in (0, count):
            raise model.wrong("spans", f"empty, or a list of {count}")
        return tuple(
            cls(entry.number("low") if entry.has("low") else None, entry.number("high"))
            for entry in entries
        )


class SpatialModel:
    """The part of the ``Model`` protocol that any model with ``surfaces`` meets alike."""

    surfaces: Surfaces
    verdict: Verdict
    transform: Transform
    """The scale of the surfaces."""
    explained: int = 0
    """The surface that :meth:`probe` is about."""
    spans: tuple[Span, ...] = ()
    """What was measured of each of the terms. The files of early releases do not say."""
    units: str = ""
    """Those of the variable or the pollutants, if the user gave any."""

    @property
    def terms(self) -> dict[str, str]:
        """The name and label of each surface."""
        raise NotImplementedError

    def outputs(self) -> tuple[Output, ...]:
        """List the columns that it predicts."""
        raise NotImplementedError

    def predict(self, places: Places, task: Task = SILENT) -> Prediction:
        """Work out the :meth:`outputs` at each place."""
        raise NotImplementedError

    def at(self, places: Places, task: Task = SILENT) -> list[Posterior]:
        """Return the joint distribution over the ``places`` of each of the :attr:`terms`."""
        return posteriors(self.surfaces, self.transform, places, task)

    def explained_at(self, places: Places, task: Task = SILENT) -> Posterior:
        """Return that of the one surface which is ``explained``."""
        surfaces = self.surfaces.holding([self.surfaces[self.explained]])
        return posteriors(surfaces, self.transform, places, task)[0]

    def completed(self, places: Places, task: Task = SILENT) -> Places:
        """Give the ``places`` any optional features that they lack."""
        return places

    def posteriors(self, places: Places, task: Task = SILENT) -> dict[str, Posterior]:
        """Return that of each output that comes with errors, by its name."""
        return dict(zip(self.terms, self.at(places, task)))

    def means(self, places: Places, task: Task = SILENT) -> np.ndarray:
        """Return the predictions alone: (places, terms). Without a transform, that is quicker."""
        if self.transform.linear:
            return self.surfaces.means(places, task)
        return np.column_stack([posterior.mean for posterior in self.at(places, task)])

    @property
    def when(self) -> str:
        """The end of a label, such as `` in 2020``, if all predictions are for one period."""
        time = self.surfaces.time
        if time is None or time.fixed is None:
            return ""
        (period,) = time.timeline.nearest(np.array([time.fixed]))
        return f" in {time.timeline.labels[period]}"

    def model_doubts(self, rows: int) -> Doubts:
        """Return the doubts that are about the model, and so hold in all of so many ``rows``."""
        return self.verdict.doubts(rows)

    def local_doubts(self, places: Places) -> Doubts:
        """Return the doubts that are about a place."""
        return self.surfaces.doubts(places)

    @property
    def _named_spans(self) -> list[tuple[str, Span]]:
        """In the order of the :meth:`posteriors`, each under the name that a reason gives it."""
        return [
            ("it" if name == "pred" else name, span) for name, span in zip(self.terms, self.spans)
        ]

    def extrapolations(self, predicted: Iterable[np.ndarray]) -> Doubts:
        """Doubt the values that are ``predicted`` for each term, where no monitor had the like."""
        doubts = {}
        for (subject, span), values in zip(self._named_spans, predicted):
            above = values > span.high + _ROUNDING * abs(span.high)
            doubts[f"{subject} is predicted above every measurement"] = above
            if span.low is not None:
                below = values < span.low - _ROUNDING * abs(span.low)
                doubts[f"{subject} is predicted below every measurement"] = below
        return doubts

    def place_doubts(self, posteriors: Collection[Posterior]) -> Doubts:
        """Return all doubts but the model's own, from all of its :meth:`posteriors`."""
        return {
            **self.local_doubts(next(iter(posteriors)).places),
            **self.extrapolations(posterior.mean for posterior in posteriors),
        }

    def judgement_of(self, name: str) -> Judgement | None:
        """Return what validation found of one of its :meth:`posteriors`."""
        return dict(zip(self.terms, self.verdict.judgements)).get(name)

    def unsampled(self, places: Places) -> Doubts:
        """Doubt, as parts of an area's mean, the gaps that clustered monitors leave a weak model.

        There it falls back on the monitors' own mean, which is not the area's if they were put
        where values are high. Such an error is the same at every place, and does not average out.
        """
        skills = [judgement.skill for judgement in self.verdict.judgements if judgement.skill]
        if not any(skill.measure == "r2" and round(skill.score, 2) < WEAK_R2 for skill in skills):
            return {}
        network = self.surfaces.network
        placed = ~np.isnan(places.xy).any(axis=1)
        in_gap = np.zeros(len(placed), dtype=bool)
        in_gap[placed] = network.beyond(places.xy[placed], _GAP * np.median(network.spacings))
        return {"the model is weak, and the monitors are clustered elsewhere": in_gap}

    def doubts(self, places: Places, predicted: Iterable[np.ndarray]) -> Doubts:
        """Return all reasons why what is ``predicted`` for each term at places is unreliable."""
        return {
            **self.model_doubts(len(places.xy)),
            **self.local_doubts(places),
            **self.extrapolations(predicted),
        }

    @property
    def features(self) -> tuple[Feature, ...]:
        """What a place must have: the covariates, and then any time."""
        return self.surfaces.features

    @property
    def space(self) -> Space:
        """What the coordinates of places must be in."""
        return self.surfaces.space

    @property
    def monitors(self) -> np.ndarray:
        """Where the monitors are: (rows, 2)."""
        return self.surfaces.network.xy

    @property
    def most_rows(self) -> int:
        """The monitors' rows in the largest of the surfaces that it rests on."""
        return len(self.surfaces.network)

    @property
    def driver_names(self) -> tuple[str, ...]:
        """What a prediction is explained by: the covariates, and the location."""
        names = [feature.name for feature in self.surfaces.design.features]
        return (*names, f"{LOCATION} (kriged)" if LOCATION in names else LOCATION)

    def probe(self, places: Places, task: Task = SILENT) -> Probe:
        """Split one surface into the covariates' trend and ``location``, the kriged residual.

        A sample at a monitor is predicted without that location's monitors.
        """
        surfaces = self.surfaces
        places = self.completed(places, task.worker())
        parts = surfaces.decompose(self.explained, places, task)
        widening = surfaces[self.explained].widening

        def predict(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
            columns = surfaces.trend(self.explained, values[:, :-1], places.xy[rows])
            trend = np.einsum("ij,ij->i", columns, parts.coefficients[parts.version[rows]])
            # A period's level stays with its row, so that shuffling places leaves it alone.
            normal_mean = trend + parts.level[rows] + values[:, -1]
            normal_mean = self.transform.recentred(normal_mean, parts.variance[rows], widening)
            mean, _ = self.transform.moments(normal_mean, parts.variance[rows])
            return mean

        covariates = places.values[:, : len(surfaces.design.features)]
        note = (
            f"{parts.on_monitors:,} samples lie on monitors, and were predicted without those "
            "monitors."
        )
        return Probe(
            self.driver_names,
            np.column_stack([covariates, parts.location]),
            predict,
            notes=(note,) if parts.on_monitors else (),
            doubts=surfaces.doubts(places),
            why_unreliable=self.verdict.why_unreliable(self.explained),
            unordered=[*category_columns(surfaces.design.features), covariates.shape[1]],
        )
