"""Read the options of a function, which are an algorithm's parameters in lower case."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import fields
from difflib import get_close_matches
from typing import Any, TypeVar

import numpy as np

from ..data.values.rules import ValueRules
from ..data.values.times import DateStyle
from ..models.protocol import Model
from ..models.requests import requested
from ..models.timing import time_input, time_wanted, timed
from ..runtime.errors import InputError, listed

Settings = TypeVar("Settings")


def items_in(value: Any) -> list[str]:
    """Read a list, a single item, or a text with semicolons between its items."""
    if value is None:
        return []
    items = value.split(";") if isinstance(value, str) else np.array(value, object).ravel()
    return [str(item) for item in items if str(item).strip()]


def take_choice(options: dict[str, Any], name: str, choices: tuple[str, ...]) -> str:
    """Take an option out of ``options``. The first of its ``choices`` is the default."""
    choice = options.pop(name, choices[0])
    if choice not in choices:
        raise InputError(f"{name.upper()} must be one of {listed(choices)}.")
    return choice


def refuse_others(options: Collection[str], known: Collection[str] = ()) -> None:
    """Refuse the ``options`` that nothing has taken, but for those that are ``known``."""
    unknown = [name for name in options if name not in known]
    if not unknown:
        return
    alike = get_close_matches(unknown[0], list(known), 1)
    remedy = f"did you mean '{alike[0]}'?" if alike else "help() on the function lists its options."
    raise InputError(f"There is no option {listed(unknown)}; {remedy}")


def settings_from(kind: type[Settings], options: dict[str, Any]) -> Settings:
    """Make a dataclass of settings from all ``options`` that are left."""
    own: Any = kind
    refuse_others(options, [field.name for field in fields(own)])
    return kind(**options)


def model_in(given: Any) -> Model:
    """Take a model as it is, or out of a fit or a fitted estimator."""
    for model in (given, getattr(given, "model_", None), getattr(given, "model", None)):
        if model is not None and hasattr(model, "probe"):
            return model
    raise InputError(
        f"The model is a {type(given).__name__}; give a fitted Kriging, Mixtures or Boosting, or "
        "what load_model returns."
    )


def at_time(
    model: Model, options: dict[str, Any], rules: ValueRules, *, by_field: bool = True
) -> Model:
    """Apply ``time`` and, if each row may have its own, ``time_field``."""
    field = options.pop("time_field", None) if by_field else None
    time = options.pop("time", None)
    own = time_input(model)
    if own and not field and time is None:
        if len(own.timeline) == 1:
            time = own.timeline.labels[0]
        elif not by_field:
            raise time_wanted(own.timeline, "pass time")
    return timed(model, field, time, DateStyle.of(rules))


def with_requests(model: Model, options: dict[str, Any], *, errors: bool = True) -> Model:
    """Apply ``quantiles``, ``threshold``, ``variable`` and, where they are a choice, ``errors``."""
    names = ["quantiles", "threshold", "variable"]
    if errors:
        names.append("errors")
    return requested(model, **{name: options.pop(name) for name in names if name in options})
