"""Read the samples of ``trainmodel``."""

from __future__ import annotations

from ....core.data.observations import Observations
from ....core.runtime.errors import InputError
from ...framework import Run
from ...io.layers.source import Rows, Source
from ...steps.sample_rows import with_background, with_pixels
from ...steps.samples import (
    check_sample_count,
    has_background,
    read_samples,
    training_fields,
    with_given_folds,
)


def read_training(run: Run) -> tuple[Source, Rows, Observations]:
    """Return INPUT, the rows that it gives, and those as samples."""
    if not (run.given("TARGET") or has_background(run)):
        raise InputError("Give a TARGET, or for samples that are all presences, BACKGROUND points.")
    bands = run.inputs.bands
    source = run.inputs.points(partner=bands[0].raster.crs if bands else None)
    check_sample_count(source)
    if run.outputs.wanted("HELD_OUT"):
        source.check_copyable(run.task.worker())
    *features, target = training_fields(run, source)
    named = [
        f for name in ("TARGET", "GROUP_FIELD", "FOLD_FIELD") for f in run.fields(name, source)
    ]
    rows = with_pixels(run, source, source.read([*features, *named], run.task.part(0, 0.1)))
    if has_background(run):
        rows = with_background(run, source, rows, target)
    samples = read_samples(run, source, rows)
    with source.blame():
        return source, rows, with_given_folds(run, source, rows, samples)
