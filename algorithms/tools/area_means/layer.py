"""The output of ``areameans``."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ....core.data.names import unique_name
from ....core.decisions.scenarios import Scenarios
from ....core.decisions.shares import PAIRS, share_over
from ....core.geostat.posterior import Posterior
from ....core.models.averaging import average
from ....core.models.protocol import Output, Prediction
from ....core.models.requests import Requested
from ...framework import Run
from ...io.layers.ground import AreaMeter
from ...steps.area_places import AreaPlaces, Batch
from ...steps.captions import verdicts
from ...steps.prediction import prediction_writer


def write_means(run: Run, model: Requested, places: AreaPlaces) -> None:
    """Write each area with its mean, and with how much of it is over any threshold."""
    outputs = model.outputs()
    own = [
        Output("weight", places.weight_label, "bound"),
        Output("doubtful", "Share of the weight that is not reliable", "bound"),
    ]
    over = None if model.threshold is None else _Over(run, model, model.threshold, places)
    if over:
        own = [*over.outputs(), *own]
    own = [replace(o, name=unique_name(o.name, [x.name for x in outputs])) for o in own]
    written = [*outputs, *own]
    lines = partial(verdicts, model, written, noun="areas")
    with prediction_writer(run, "OUTPUT", lines, written, places.areas, "areas") as write:
        for batch in places.batches(run.task.part(0.1, 1), land=bool(over)):
            weighted = batch.weighted
            task = batch.task.part(0, 0.4 if over else 1)
            found = average(model, weighted, "weight", task, noise=False, of_areas=True)
            extras = [weighted.sums(), found.doubtful]
            if over:
                extras = [*over.columns(batch, found.posteriors[model.variable]), *extras]
            columns = {**found.prediction.columns, **{o.name: c for o, c in zip(own, extras)}}
            write(batch.features, Prediction(columns, {**found.prediction.doubts, **batch.doubts}))
    for note in places.notes():
        run.feedback.pushInfo(note)


class _Over:
    """The share of each area's weight that is over a ``threshold``, and the land that is."""

    def __init__(self, run: Run, model: Requested, threshold: float, places: AreaPlaces) -> None:
        self._model = model
        self._threshold = threshold
        self._scenarios = Scenarios(PAIRS, run.integer("SEED"))
        self._measure = AreaMeter(places.areas)

    def outputs(self) -> list[Output]:
        share = f"Share of the weight over {self._threshold:g}"
        area = f"Area over {self._threshold:g}, in {self._measure.unit}"
        return [
            *Output("share_over", share, "chance").with_interval(),
            *Output("area_over", area, "amount").with_interval(),
        ]

    def columns(self, batch: Batch, posterior: Posterior) -> list[np.ndarray]:
        """``posterior`` is at the batch's weighted places."""
        task = batch.task.part(0.4, 1)
        land = batch.land or batch.weighted
        own_task = task.part(0, 0.5 if batch.land else 1)
        share = share_over(self._threshold, posterior, batch.weighted, self._scenarios, own_task)
        of_land = share
        if batch.land:
            posterior = self._model.posteriors(land.places, task.part(0.5, 0.6))[
                self._model.variable
            ]
            of_land = share_over(
                self._threshold, posterior, land, self._scenarios, task.part(0.6, 1)
            )
        areas = np.array([self._measure(feature.geometry()) for feature in batch.features])
        predicted = areas * land.means(~np.isnan(posterior.normal_mean))
        return [*share, *of_land.times(predicted)]
