"""The colours that a model's classes had in the layer that it learnt from."""

from __future__ import annotations

import re

from ..runtime.record import Record

_COLOUR = re.compile("(#[0-9a-f]{6})?")


def colours_in(model: Record, count: int) -> tuple[str, ...]:
    """Read those of so many classes from the file of a ``model``, which need not have any."""
    colours = model.texts("colours") if model.has("colours") else ()
    if len(colours) not in (0, count) or not all(map(_COLOUR.fullmatch, colours)):
        raise model.wrong("colours", f"empty, or a list of {count} such as #1b9e77")
    return colours
