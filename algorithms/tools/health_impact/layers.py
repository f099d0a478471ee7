"""The layer and the table of ``healthimpact``."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....core.data.doubts import reliability
from ....core.decisions.impact import Impact
from ....core.models.protocol import Output, Prediction
from ....core.runtime.task import Task
from ...framework import Run
from ...io.outputs.layout import Column
from ...io.outputs.sink import RELIABILITY
from ...steps.captions import verdict_of
from ...steps.prediction import column_for, prediction_writer
from ...styles.layers import Named, Shown, prediction_style
from .inputs import Study
from .report import EVERYONE, total_in_words


def _outputs(study: Study) -> list[Output]:
    output = study.variable.output
    subject = output.subject
    return [
        *Output("cases", f"Cases due to {subject}", "amount").with_interval(),
        Output("per_100k", f"Cases due to {subject}, per 100,000 people", "amount"),
        Output("exposure", f"People's mean exposure to {subject}", output.role, units=output.units),
        Output("people", "People", "bound"),
        Output("counted", "People who have a result, and are in per_100k", "bound"),
        Output("doubtful", "Share of the people without a reliable result", "bound"),
    ]


def _rate_first(shown: Shown) -> Named:
    """A map of the cases themselves would show little but where people live."""
    return prediction_style(sorted(shown, key=lambda pair: pair[0].name != "per_100k"))


def write_cases(run: Run, study: Study, impact: Impact, task: Task) -> None:
    """Write the areas, or else the places, with their cases."""
    source = study.areas or study.layer.source
    burden = impact.areas if study.assigned else impact.places
    ids = list(study.assigned.members) if study.assigned else study.layer.ids.tolist()
    doubts = dict(burden.doubts)
    if study.assigned:
        doubts.update(study.assigned.doubts(burden.people))
    outputs = _outputs(study)
    columns = burden.columns()
    if not study.assigned:
        outputs = [output for output in outputs if output.name not in ("counted", "doubtful")]
    noun = "areas" if study.assigned else "places"

    def verdicts(doubtful: float) -> dict[str, str]:
        line = (
            f"In all, {total_in_words(study, impact)}. {verdict_of(study.variable, doubtful, noun)}"
        )
        return {output.label: line for output in outputs}

    row_of = {id_: row for row, id_ in enumerate(ids)}
    with prediction_writer(run, "OUTPUT", verdicts, outputs, source, noun, _rate_first) as write:
        for chunk in source.chunks([], task, locate=False, whole=True):
            rows = np.array([row_of[id_] for id_ in chunk.ids])
            write(chunk.originals, Prediction(columns, doubts).take(rows))


def write_groups(run: Run, study: Study, impact: Impact) -> None:
    """Write a row for everyone, and one for each group."""
    if not run.outputs.wanted("GROUPS"):
        return
    *cases, per_100k, exposure, people, counted, doubtful = _outputs(study)
    label = "Difference from everyone's exposure"
    difference = Output("difference", label, "amount", units=exposure.units)
    outputs = [
        people,
        counted,
        *exposure.with_interval(),
        *difference.with_interval(),
        *cases,
        per_100k,
        doubtful,
    ]
    groups = impact.groups
    cells: list[Any] = [
        [EVERYONE, *study.groups],
        groups.people,
        groups.counted,
        *impact.exposure,
        *impact.difference,
        *groups.cases,
        groups.per_100k,
        groups.doubtful,
        *reliability(groups.doubts, len(groups.people)),
    ]
    columns = [Column("group", "Group", str), *map(column_for, outputs), *RELIABILITY]
    with run.outputs.sink("GROUPS", columns) as sink:
        sink.add_columns(cells)
