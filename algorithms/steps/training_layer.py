"""Read TRAINING, so that a model from another library knows where it applies."""

from __future__ import annotations

from ...core.data.names import find_name
from ...core.data.table import needed_names
from ...core.models.learners.applicability import UNCHECKED
from ...core.models.learners.model import LearnedModel
from ...core.models.learners.training import with_training
from ...core.models.protocol import Model
from ..framework import Run
from ..io.rasters.naming import find_band
from .columns import FeatureReader
from .samples import check_sample_count, sample_locations


def is_unchecked(model: Model) -> bool:
    """Say whether a learned model has nothing by which to judge where it applies."""
    return isinstance(model, LearnedModel) and model.applicability is None


def with_training_layer(run: Run, model: Model) -> Model:
    """Apply any TRAINING to the MODEL, and say if it lacks them or has no need of them."""
    if run.given("TRAINING") and not is_unchecked(model):
        run.note(["The MODEL already records what it was trained on, so it does not use TRAINING."])
    if is_unchecked(model) and not run.given("TRAINING"):
        run.feedback.pushWarning(f"Where the model applies is {UNCHECKED}.")
    return with_training_rows(run, model)


def with_training_rows(run: Run, model: Model) -> Model:
    """The layer's own fields go before any rasters, which may be of another area or year."""
    if not (isinstance(model, LearnedModel) and is_unchecked(model) and run.given("TRAINING")):
        return model
    names = needed_names(model.features)
    partner = run.inputs.bands[0].raster.crs if run.inputs.bands else None
    source = run.inputs.points("TRAINING", partner, names)
    check_sample_count(source)
    lacking = [name for name in names if find_name(name, source.fields.names()) is None]
    sampled = [find_band(name, run.inputs.bands) for name in lacking]
    bands = [band for band in run.inputs.bands if band in sampled]
    task = run.task.worker()
    reader = FeatureReader(source, model.features, run.value_rules(), bands, task)
    rows = source.read(reader.fields, task)
    values = reader.read(rows)
    run.note(reader.notes())
    with source.blame():
        return with_training(model, values, *sample_locations(source, rows), task)
