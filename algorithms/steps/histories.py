"""Read a table with a row per address: whose it is, where, and from when to when."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.data.address_rows import check_history_fields, follow_up_window, read_stays
from ...core.data.histories import Stays
from ...core.data.observations import Places
from ...core.data.values.coded import Coded
from ...core.data.values.times import DateStyle
from ...core.models.exposure import dated_timeline
from ...core.models.protocol import Model
from ...core.runtime.errors import InputError
from ...core.runtime.task import Task
from ..framework import Run
from ..io.layers.source import Source
from .columns import date_style
from .prediction import check_targets, feature_reader, locator

MOST_ADDRESSES = 10_000_000


@dataclass(frozen=True)
class Histories:
    """``names`` are the subjects' of the ``stays``. ``None`` names all rows without one."""

    names: list[Any]
    stays: Stays
    addresses: Places


def read_histories(run: Run, model: Model, source: Source, task: Task) -> Histories:
    timeline, style = dated_timeline(model), date_style(source, run.value_rules())
    fields = [run.fields(f"{name}_FIELD", source)[0] for name in ("SUBJECT", "START", "END")]
    check_history_fields(fields, source.coordinate_fields)
    if not source.count:
        raise InputError(f"Layer '{source.name}' is empty; give a row for each address.")
    if source.count > MOST_ADDRESSES:
        raise InputError(
            f"Layer '{source.name}' has {source.count:,} addresses and the limit is "
            f"{MOST_ADDRESSES:,}; split it by subject."
        )
    features, window = [f for f in model.features if not f.timeline], read_window(run, style)
    of_window = _window_fields(run, source)
    check_targets(run, source, features, model.space, model.monitors)
    reader, locate = feature_reader(run, source, features), locator(source, model.space)
    fields += filter(None, of_window)
    columns, parts = [Coded() for _ in fields], []
    for rows in source.chunks([*fields, *reader.fields], task):
        for name, column in zip(fields, columns):
            column.add(rows.cells[name])
        parts.append(np.hstack([locate(rows.xy), reader.read(rows)]))
    table = np.vstack(parts)
    cells = dict(zip(fields, columns))
    placed = ~np.isnan(table[:, 0])
    with source.blame():
        names, stays, notes = read_stays(
            cells, fields[:3], of_window, window, placed, timeline, run.value_rules(), style
        )
    run.note([*notes, *reader.notes(), *stays.notes])
    return Histories(names, stays, Places(table[:, 2:], table[:, :2]))


def _window_fields(run: Run, source: Source) -> list[str | None]:
    """Return FROM_FIELD and TO_FIELD, with ``None`` for one that is not given."""
    fields = []
    for end in ("FROM", "TO"):
        fields.append(next(iter(run.fields(f"{end}_FIELD", source)), None))
        if fields[-1] and run.given(end):
            raise InputError(f"{end} and {end}_FIELD are both given; give one of them.")
    return fields


def read_window(run: Run, style: DateStyle) -> tuple[float, float]:
    """Return the first day of FROM and the day after TO; NaN for one that is not given."""
    texts = [run.text(name) if run.has(name) else "" for name in ("FROM", "TO")]
    return follow_up_window(texts, style)
