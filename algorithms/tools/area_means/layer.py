"""The output of ``areameans``."""

from __future__ import annotations

from functools import partial

from ....core.decisions.area_means import AreaMeans
from ....core.models.requests import Requested
from ...framework import Run
from ...io.layers.ground import AreaMeter
from ...steps.area_places import AreaPlaces
from ...steps.captions import verdicts
from ...steps.prediction import prediction_writer


def write_means(run: Run, model: Requested, places: AreaPlaces) -> None:
    """Write each area with its mean, and with how much of it is over any threshold."""
    measure = AreaMeter(places.areas)
    means = AreaMeans(
        model,
        run.integer("SEED"),
        listed=run.given("PLACES"),
        weight_label=places.weight_label,
        unit=measure.unit,
    )
    over = model.threshold is not None
    run.outputs.method = f"{places.kind_of_mean}. {run.outputs.method}"
    lines = partial(verdicts, model, means.outputs, noun="areas")
    with prediction_writer(run, "OUTPUT", lines, means.outputs, places.areas, "areas") as write:
        for batch in places.batches(run.task.part(0.1, 1), land=over):
            sizes = [measure(feature.geometry()) for feature in batch.features] if over else []
            found = means.predict(batch.weighted, batch.doubts, batch.land, sizes, batch.task)
            write(batch.features, found)
    for note in places.notes():
        run.feedback.pushInfo(note)
