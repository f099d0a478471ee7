"""Read the fields of a cohort that say what happened to whom, and when."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....core.health.fields import PARAMETERS, Fields, check_unused
from ....core.health.privacy import names_subject
from ....core.health.reading import CohortReader
from ....core.health.records import Records
from ...framework import Run
from ...io.layers.source import Rows, Source
from ...steps.columns import date_style


def read_fields(run: Run, source: Source) -> Fields:
    """Find the fields that each parameter names."""
    return Fields({name: run.fields(name, source) for name in PARAMETERS}, source.fields.names())


def cohort_reader(run: Run, source: Source, rows: Rows, fields: Fields) -> CohortReader:
    """Hand a layer's ``rows`` to the core."""
    return CohortReader(
        cells=rows.cells,
        fields=fields,
        xy=rows.xy,
        coordinate_fields=source.coordinate_fields,
        value_rules=run.value_rules(),
        style=date_style(source, run.value_rules()),
        family=run.choice("FAMILY"),
        positive_class=run.text("POSITIVE_CLASS"),
        from_and_to=[run.text("FROM"), run.text("TO")],
        note=run.note,
        task=run.task,
    )


def check_other_fields(
    run: Run,
    source: Source,
    rows: Rows,
    fields: Fields,
    records: Records,
    taken: Sequence[str],
    *,
    guessed: bool,
) -> None:
    """Judge by the first rows, but by all of a field that is named like a subject's number.

    ``guessed`` says that logistic regression was chosen for want of a time.
    """
    free = [
        n
        for n in source.fields.names()
        if n not in (*fields.all, *taken, *source.coordinate_fields)
    ]
    first = source.first_rows(free)
    position = np.searchsorted(rows.ids, first.ids)
    columns = [
        (
            name,
            rows.cells.get(name, first.cells[name]),
            slice(None) if name in rows.cells else position,
        )
        for name in free
    ]
    check_unused(columns, fields, records, run.value_rules(), run.task, guessed=guessed)


def subject_like(source: Source) -> list[str]:
    return list(filter(names_subject, source.fields.names()))
