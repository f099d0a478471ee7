"""The tables that ``healtheffects`` writes."""

from __future__ import annotations

from itertools import chain
from typing import Any

import numpy as np

from ....core.health.effect_rows import effect_rows
from ....core.health.privacy import names_address
from ....core.health.results import HealthFit
from ....core.runtime.task import Task, slices
from ...framework import Run
from ...io.outputs.layout import Column, column_like
from ...io.outputs.sink import RELIABILITY
from .inputs import Inputs
from .wording import RATIOS

_PARTS = {
    "se": "standard error",
    "lo": "95% interval, lower end",
    "hi": "95% interval, upper end",
    "p": "p-value",
}


def write_effects(run: Run, fit: HealthFit) -> None:
    ratio, ends = RATIOS.get(fit.family, "ratio").capitalize(), ("lo", "hi")
    columns = [
        Column("term", "Term", str),
        Column(
            "estimate",
            f"Log {ratio.lower()} per unit" if fit.family in RATIOS else "Effect per unit",
        ),
        *(Column(name, label.capitalize()) for name, label in _PARTS.items()),
        *(Column(f"{name}_naive", f"Ordinary {label}") for name, label in _PARTS.items()),
        Column("iqr", "Interquartile range of the exposure"),
        Column("est_iqr", "Effect per interquartile range"),
        *(Column(f"{name}_iqr", _PARTS[name]) for name in ends),
        Column("or_unit", "Odds ratio per unit"),
        Column("or_iqr", "Odds ratio per interquartile range"),
        Column("label", "Leading pollutants", str),
        *RELIABILITY,
        Column("ratio", f"{ratio} per unit"),
        *(Column(f"ratio_{name}", _PARTS[name]) for name in ends),
        Column("ratio_iqr", f"{ratio} per interquartile range"),
        *(Column(f"r_iqr_{name}", _PARTS[name]) for name in ends),
        Column("level", "Level of the modifier", str),
        Column("p_diff", "p-value of a difference between the levels"),
    ]
    by_increment = fit.exposures[0].increment is not None
    if by_increment:
        columns += [
            Column("increment", "INCREMENT"),
            Column("est_inc", "Effect per increment"),
            *(Column(f"{name}_inc", _PARTS[name]) for name in ends),
            Column("ratio_inc", f"{ratio} per increment"),
            *(Column(f"r_inc_{name}", _PARTS[name]) for name in ends),
        ]
    rows = [[row[column.name] for column in columns] for row in effect_rows(fit)]
    run.outputs.table("OUTPUT", columns, rows)


def write_replicates(run: Run, inputs: Inputs, task: Task) -> None:
    """Replicate 0 is the exposure as it was regressed on."""
    if not run.outputs.wanted("REPLICATES"):
        return
    study, exposure = inputs.study, inputs.study.exposure
    keys: dict[Column, Any] = {
        Column("row", "Row of the input, from 1", int): study.cohort.source[study.used] + 1
    }
    if study.cohort.records.spans and study.outcome.entry is not None:
        label = "in days from 1970" if study.cohort.dated else "on the time axis"
        keys[Column("start", f"At risk after this, {label}")] = study.outcome.entry
        keys[Column("stop", f"At risk up to this, {label}")] = study.outcome.exit
        keys[Column("event", "Ends with the event", int)] = study.outcome.values
    values = [
        Column("replicate", "Replicate", int),
        *map(Column, exposure.terms, exposure.terms.values()),
    ]
    for field in run.fields("SUBJECT_FIELD", inputs.source):
        if names_address(field) or field in inputs.source.coordinate_fields:
            continue  # The field row still joins the replicates to the cohort.
        taken = ["fid", *(column.name for column in (*keys, *values))]
        names = [inputs.names[subject] for subject in study.cohort.subjects[study.used].tolist()]
        keys = {column_like(inputs.source, field, taken): names, **keys}
    everyone = np.arange(len(study.used))
    batches = exposure.shifts(everyone, run.integer("BOOTSTRAP"), run.integer("SEED"), task)
    shifts = chain([0 * exposure.values], chain.from_iterable(batches))
    with run.outputs.sink("REPLICATES", [*keys, *values]) as sink:
        for number, shift in enumerate(shifts):
            drawn = exposure.values + shift
            for rows in slices(len(everyone), 10_000):
                task.check()
                cells = [key[rows] for key in keys.values()]
                sink.add_columns([*cells, np.full(len(drawn[rows]), number), *drawn[rows].T])
