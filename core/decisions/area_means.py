"""Each area's mean, and how much of the area is over a threshold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.doubts import Doubts
from ..data.names import unique_name
from ..geostat.posterior import Posterior
from ..models.averaging import Weighted, average, group_doubts, spatial
from ..models.protocol import Output, Prediction
from ..models.requests import Requested
from ..runtime.task import SILENT, Task
from .scenarios import Interval, Scenarios
from .shares import PAIRS, share_over


class AreaMeans:
    """Works out the ``outputs`` of areas, a batch of them at a time.

    ``listed`` says that the user listed the places, so each has the error of a measurement.
    ``unit`` is that of the areas' sizes.
    """

    def __init__(
        self,
        model: Requested,
        seed: int,
        *,
        listed: bool,
        weight_label: str = "Weight",
        unit: str = "m²",
    ) -> None:
        self._model = model
        self._over = None
        own = [
            Output("weight", weight_label, "bound"),
            Output("doubtful", "Share of the weight that is not reliable", "bound"),
        ]
        if model.threshold is not None:
            self._over = _Over(model, model.threshold, seed, listed)
            own = [*self._over.outputs(unit), *own]
        taken = [output.name for output in model.outputs()]
        self._own = [replace(output, name=unique_name(output.name, taken)) for output in own]
        self.outputs = [*model.outputs(), *self._own]

    def predict(
        self,
        weighted: Weighted,
        doubts: Doubts,
        land: Weighted | None,
        sizes: Sequence[float],
        task: Task = SILENT,
    ) -> Prediction:
        """Average each area's ``weighted`` places, and add to its ``doubts``.

        A threshold needs the areas' ``sizes``, and their ``land`` unless the places stand for it.
        """
        share = task.part(0, 0.4 if self._over else 1)
        found = average(self._model, weighted, "weight", share, noise=False, of_areas=True)
        extras = [weighted.sums(), found.doubtful]
        doubts = {**found.prediction.doubts, **doubts}
        if self._over:
            posterior = found.posteriors[self._model.variable]
            more, of_land = self._over.columns(posterior, weighted, land, np.array(sizes), task)
            extras = [*more, *extras]
            doubts.update(of_land)
        own = {output.name: column for output, column in zip(self._own, extras)}
        return Prediction({**found.prediction.columns, **own}, doubts)


class _Over:
    """The share of each area's weight that is over a ``threshold``, and the land that is."""

    def __init__(self, model: Requested, threshold: float, seed: int, listed: bool) -> None:
        self._model = model
        self._threshold = threshold
        self._scenarios = Scenarios.for_model(spatial(model.model), PAIRS, seed)
        self._listed = listed

    def outputs(self, unit: str) -> list[Output]:
        share = f"Share of the weight over {self._threshold:g}"
        area = f"Area over {self._threshold:g}, in {unit}"
        return [
            *Output("share_over", share, "chance").with_interval(),
            *Output("area_over", area, "amount").with_interval(),
        ]

    def columns(
        self,
        posterior: Posterior,
        weighted: Weighted,
        land: Weighted | None,
        sizes: np.ndarray,
        task: Task,
    ) -> tuple[list[np.ndarray], Doubts]:
        """``posterior`` is at the ``weighted`` places. Also return doubts of any other land."""
        own_task = task.part(0.4, 0.7 if land else 1)
        share = share_over(
            self._threshold, posterior, weighted, self._scenarios, own_task, noise=self._listed
        )
        if land is None:
            return [*share, *_as_area(share, posterior, weighted, sizes)], {}

        each = self._model.posteriors(land.places, task.part(0.7, 0.75))
        posterior = each[self._model.variable]
        of_land = share_over(self._threshold, posterior, land, self._scenarios, task.part(0.75, 1))
        area = _as_area(of_land, posterior, land, sizes)
        counted = np.flatnonzero(~np.isnan(posterior.normal_mean))
        of_places = {
            **self._model.place_doubts(each.values()),
            **self._model.unsampled(land.places),
        }
        of_counted = {reason: rows[counted] for reason, rows in of_places.items()}
        _, doubts = group_doubts(land.take(counted), of_counted, {}, "land, for area_over,")
        unpredicted = np.isnan(area.estimate) & ~np.isnan(share.estimate)
        doubts["none of its land has a prediction"] = unpredicted
        return [*share, *area], doubts


def _as_area(share: Interval, posterior: Posterior, land: Weighted, sizes: np.ndarray) -> Interval:
    """The ``share`` is of the land that has a prediction."""
    return share.times(sizes * land.means(~np.isnan(posterior.normal_mean)))
