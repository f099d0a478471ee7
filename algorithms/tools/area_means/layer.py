"""The output of ``areameans``."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ....core.data.doubts import Doubts
from ....core.data.names import unique_name
from ....core.decisions.scenarios import Interval, Scenarios
from ....core.decisions.shares import PAIRS, share_over
from ....core.geostat.posterior import Posterior
from ....core.models.averaging import Weighted, average, group_doubts, spatial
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
    run.outputs.method = f"{places.kind_of_mean}. {run.outputs.method}"
    lines = partial(verdicts, model, written, noun="areas")
    with prediction_writer(run, "OUTPUT", lines, written, places.areas, "areas") as write:
        for batch in places.batches(run.task.part(0.1, 1), land=bool(over)):
            weighted = batch.weighted
            task = batch.task.part(0, 0.4 if over else 1)
            found = average(model, weighted, "weight", task, noise=False, of_areas=True)
            extras = [weighted.sums(), found.doubtful]
            doubts = {**found.prediction.doubts, **batch.doubts}
            if over:
                more, of_land = over.columns(batch, found.posteriors[model.variable])
                extras = [*more, *extras]
                doubts.update(of_land)
            columns = {**found.prediction.columns, **{o.name: c for o, c in zip(own, extras)}}
            write(batch.features, Prediction(columns, doubts))
    for note in places.notes():
        run.feedback.pushInfo(note)


class _Over:
    """The share of each area's weight that is over a ``threshold``, and the land that is."""

    def __init__(self, run: Run, model: Requested, threshold: float, places: AreaPlaces) -> None:
        self._model = model
        self._threshold = threshold
        self._scenarios = Scenarios.for_model(spatial(model.model), PAIRS, run.integer("SEED"))
        self._listed = run.given("PLACES")
        self._measure = AreaMeter(places.areas)

    def outputs(self) -> list[Output]:
        share = f"Share of the weight over {self._threshold:g}"
        area = f"Area over {self._threshold:g}, in {self._measure.unit}"
        return [
            *Output("share_over", share, "chance").with_interval(),
            *Output("area_over", area, "amount").with_interval(),
        ]

    def columns(self, batch: Batch, posterior: Posterior) -> tuple[list[np.ndarray], Doubts]:
        """``posterior`` is at the batch's weighted places. Also return doubts of any other land."""
        task = batch.task.part(0.4, 0.7 if batch.land else 1)
        share = share_over(
            self._threshold, posterior, batch.weighted, self._scenarios, task, noise=self._listed
        )
        if batch.land is None:
            return [*share, *self._in_square_metres(share, posterior, batch.weighted, batch)], {}

        land = batch.land
        each = self._model.posteriors(land.places, batch.task.part(0.7, 0.75))
        posterior = each[self._model.variable]
        of_land = share_over(
            self._threshold, posterior, land, self._scenarios, batch.task.part(0.75, 1)
        )
        area = self._in_square_metres(of_land, posterior, land, batch)
        counted = np.flatnonzero(~np.isnan(posterior.normal_mean))
        of_places = {
            **self._model.place_doubts(each.values()),
            **self._model.unsampled(land.places),
        }
        of_counted = {reason: rows[counted] for reason, rows in of_places.items()}
        _, doubts = group_doubts(land.take(counted), of_counted, {}, "land, for area_over,")
        doubts["none of its land has a prediction"] = np.isnan(area.estimate) & ~np.isnan(
            share.estimate
        )
        return [*share, *area], doubts

    def _in_square_metres(
        self, share: Interval, posterior: Posterior, land: Weighted, batch: Batch
    ) -> Interval:
        """The ``share`` is of the land that has a prediction."""
        areas = np.array([self._measure(feature.geometry()) for feature in batch.features])
        return share.times(areas * land.means(~np.isnan(posterior.normal_mean)))
