"""Read labelled samples to train on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...core.data.names import check_among
from ...core.data.observations import Observations
from ...core.data.response import read_response
from ...core.data.space import Space
from ...core.data.values.categories import fold_numbers
from ...core.data.values.class_codes import with_class_codes
from ...core.models.learners.samples import labelled
from ...core.runtime.errors import DataError, InputError
from ..framework import Run
from ..io.layers.crs import space_of
from ..io.layers.source import Rows, Source
from ..io.rasters.naming import as_covariates, find_band
from ..io.rasters.stacks import Stack
from .columns import group_numbers, raster_reader, read_table
from .prediction import categorical_bands, locator
from .sample_rows import MOST_SAMPLES, PRESENT


def check_sample_count(source: Source) -> None:
    if source.count > MOST_SAMPLES:
        raise InputError(
            f"Layer '{source.name}' has {source.count:,} samples and the limit is "
            f"{MOST_SAMPLES:,}; use 'Random extract' first."
        )


def training_fields(run: Run, source: Source) -> list[str]:
    """Check FEATURES, TARGET and CATEGORICAL, and return the features' fields and the target.

    Presences need no TARGET, and are then named after their layer.
    """
    features = run.fields_beside_bands("FEATURES", source)
    (target,) = run.fields("TARGET", source) or [source.name]
    if target in features:
        raise InputError(
            f"Field '{target}' is both the TARGET and one of the FEATURES, so it would predict "
            "itself; take it out of FEATURES."
        )
    bands = run.inputs.bands
    if find_band(target, bands) and run.given("TARGET"):
        raise InputError(
            f"A raster is named like the TARGET, '{target}', which would then predict itself; "
            "take it out of COVARIATE_RASTERS, or rename it if it is something else."
        )
    if not (features or bands):
        raise InputError("There is nothing to predict from; give FEATURES or COVARIATE_RASTERS.")
    check_among(
        run.fields_beside_bands("CATEGORICAL", source),
        "CATEGORICAL",
        [*features, target],
        "FEATURES",
    )
    return [*features, target]


def has_background(run: Run) -> bool:
    """Say whether the samples are presences, to be set against a background."""
    return run.has("BACKGROUND") and run.integer("BACKGROUND") > 0


def read_samples(run: Run, source: Source, rows: Rows, *, numbers: bool = False) -> Observations:
    """With ``numbers``, a target of two values is not taken for classes."""
    *features, name = training_fields(run, source)
    categorical, rules = run.fields_beside_bands("CATEGORICAL", source), run.value_rules()
    table, notes = read_table(source, rows, features, rules, categorical=categorical, task=run.task)
    if bands := [band for band in run.inputs.bands if not band.is_error]:
        source.require_geometry()
        notes += [
            f"A machine-learning model ignores time, so each period of raster '{stack.name}' is a "
            "separate input."
            for stack in as_covariates(bands, None)
            if isinstance(stack, Stack)
        ]
        sampler = raster_reader(source, bands, rules)
        table = table.beside(
            sampler.learn(rows.xy, categorical_bands(run, bands), run.task.worker())
        )
        notes += sampler.notes()
    with source.blame():
        kind = True if name in categorical else False if numbers else None
        positive = PRESENT if has_background(run) else run.text("POSITIVE_CLASS")
        target = read_response(name, rows.cells[name], rules, categorical=kind, positive=positive)
    run.note(notes + target.notes)
    samples = labelled(table, target, *sample_places(run, source, rows))
    # Trees can split codes apart themselves.
    if run.has("LEARNER") and run.choice("LEARNER") == "linear":
        samples, notes = with_class_codes(samples, features)
        run.note(notes)
    return samples


def sample_places(
    run: Run, source: Source, rows: Rows
) -> tuple[np.ndarray, Space, np.ndarray | None]:
    """Return the samples' coordinates, how to read those, and their groups."""
    groups = group_numbers(run, source, rows, "GROUP_FIELD")
    distinct, features = np.unique(rows.ids, return_inverse=True)
    if len(distinct) < len(rows):  # The pixels of one polygon.
        groups = (
            features
            if groups is None
            else np.where(groups < 0, groups.max() + 1 + features, groups)
        )
    return *sample_locations(source, rows), groups


def sample_locations(source: Source, rows: Rows) -> tuple[np.ndarray, Space]:
    """Return the samples' coordinates, and how to read those."""
    source.check_slips(rows.xy)
    space = space_of(source.crs)
    xy = locator(source, space)(rows.xy) if space.geographic and source.is_spatial else rows.xy
    return xy, space


def with_given_folds(run: Run, source: Source, rows: Rows, samples: Observations) -> Observations:
    """Apply any FOLD_FIELD. Background points are dealt to its folds in turn."""
    for field in run.fields("FOLD_FIELD", source):
        labels = fold_numbers(rows.cells[field])
        own = np.array(rows.ids) >= 0 if has_background(run) else np.ones(len(rows), dtype=bool)
        if np.isnan(labels[own]).any():
            raise DataError(
                f"field '{field}', the FOLD_FIELD, is empty in row "
                f"{np.argmax(np.isnan(labels)) + 1}; give every sample a fold."
            )
        labels[~own] = np.resize(np.unique(labels[own]), (~own).sum())
        samples = replace(samples, folds=labels)
    return samples
