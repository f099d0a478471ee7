"""Each subject's mean exposure over their addresses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.address_rows import check_history_fields, follow_up_window, read_stays
from ..data.doubts import RELIABILITY_FIELDS
from ..data.names import unique_name
from ..data.values.coded import Coded
from ..data.values.times import DateStyle
from ..models.averaging import averaging, spatial
from ..models.exposure import dated_timeline, exposures
from ..models.mixtures.model import asked_for
from ..runtime.errors import InputError, blame
from ..runtime.task import Task
from .frames import columns_named, take_rules
from .options import model_in, refuse_others, with_requests
from .places import read_places
from .results import columns_of, log_notes, stacked, table_like


def exposure_history(
    model: Any,
    addresses: Any,
    *,
    subject_field: str,
    start_field: str,
    end_field: str,
    xy: Sequence[str] | None = None,
    **options: Any,
) -> Any:
    """Turn a row for each address into a row for each subject, with their mean exposure.

    Return the table that ``exposurehistory`` writes. It has no coordinates.

    :param model: A kriging or mixtures model, of one period or of several.
    :param addresses: A table with the model's covariates.
    :param subject_field: The column that identifies a person.
    :param start_field: The first day at the address. A year or a month counts whole.
    :param end_field: The last day there.
    :param xy: The two coordinate columns, unless the addresses are a GeoDataFrame.
    :param options: ``from_`` and ``to`` for everyone's follow-up, or ``from_field`` and
        ``to_field`` for each subject's own. Also ``pollutants``, ``quantiles``, ``threshold``,
        ``variable``, ``errors``, ``threads``, and those that say how to read values.

    >>> homes = {"who": ["a", "a"], "in": [2010, 2016], "out": [2014, 2019]}
    >>> homes.update(x=[179_500, 180_000], y=[331_000, 331_500])
    >>> fields = {"subject_field": "who", "start_field": "in", "end_field": "out"}
    >>> exposure_history(zinc_model, homes, xy=("x", "y"), **fields)["covered"].round(1)
    array([0.9])
    """
    rules = take_rules(options)
    task = Task(threads=options.pop("threads", 1))
    model = asked_for(model_in(model), pollutants=options.pop("pollutants", False))
    means = averaging(model, with_requests(model, options))
    texts = take_from_and_to(options)
    window_fields = [options.pop("from_field", None), options.pop("to_field", None)]
    refuse_others(options)
    for name, text, field in zip(("FROM", "TO"), texts, window_fields):
        if text and field:
            raise InputError(f"{name} and {name}_FIELD are both given; give one of them.")
    fields = [subject_field, start_field, end_field]
    check_history_fields(fields, xy or ())

    style = DateStyle.of(rules)
    window = follow_up_window(texts, style)
    timeline = dated_timeline(model)
    features = [feature for feature in model.features if not feature.timeline]
    places = read_places(spatial(model), addresses, "addresses", xy, rules, features)
    needed = [*fields, *filter(None, window_fields)]
    cells = dict(zip(needed, map(Coded, columns_named(addresses, needed))))
    placed = ~np.isnan(places.xy[:, 0])
    with blame("addresses"):
        subjects, stays, notes = read_stays(
            cells, fields, window_fields, window, placed, timeline, rules, style
        )
    log_notes([*notes, *stays.notes])

    names = [output.name for output in means.outputs()]
    covered = unique_name("covered", names)
    doubtful = unique_name("doubtful", names)
    parts = []
    for part in exposures(means, stays, places, task):
        columns = columns_of(part.prediction, len(part.covered), means.outputs())
        parts.append({**columns, covered: part.covered, doubtful: part.doubtful})
    names += [covered, doubtful]
    subject = unique_name(subject_field, [*names, *RELIABILITY_FIELDS])
    identifiers = np.array(subjects, dtype=object)
    return table_like(addresses, {subject: identifiers, **stacked(parts, names)})


def take_from_and_to(options: dict[str, Any]) -> list[str]:
    """Take the ends of follow-up as texts. Python reserves ``from``, so it is also ``from_``."""
    start = options.pop("from_", options.pop("from", None))
    return ["" if end is None else str(end) for end in (start, options.pop("to", None))]
