"""The units of a model's variable: the user's own text, which changes no number."""

from __future__ import annotations

from ..runtime.errors import InputError
from ..runtime.record import Record

_LONGEST = 40


def checked_units(text: str | None) -> str:
    """Return UNITS on one line, and refuse what no legend has room for."""
    units = " ".join(str(text or "").split())
    if len(units) > _LONGEST:
        raise InputError(f"UNITS has over {_LONGEST} letters; give a short form, such as mg/kg.")
    return units


def units_in(model: Record) -> str:
    """Read them from the file of a ``model``, which need not have any."""
    return model.text("units") if model.has("units") else ""
