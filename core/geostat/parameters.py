"""Parameters that are still to be estimated, and their priors.

A parameter of a kernel is a plain number if it is fixed. To have it estimated, give it a prior:

    Matern32(variance=log_normal(-1, 2), range=300)
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

Holder = TypeVar("Holder")

_WIDEST = 7
"""No estimate goes further than this many standard deviations from its prior's mean."""


@dataclass(frozen=True)
class Prior:
    """A normal density between ``low`` and ``high``. It is flat if ``sd`` is infinite.

    It is about a parameter's *position*: its logarithm if ``logarithmic``, else its value.
    """

    mean: float
    sd: float
    low: float
    high: float
    logarithmic: bool

    def start(self) -> Estimated:
        """Return the parameter at its most probable value, where the search begins."""
        return Estimated(self, min(max(self.mean, self.low), self.high))


class Estimated(float):
    """The current value of a parameter that is being estimated. It serves as any other number."""

    prior: Prior
    position: float

    def __new__(cls, prior: Prior, position: float) -> Estimated:
        number = super().__new__(cls, math.exp(position) if prior.logarithmic else position)
        number.prior = prior
        number.position = position
        return number


def log_normal(mean: float, sd: float, *, least: float = 1e-300) -> Estimated:
    """Estimate a positive parameter whose logarithm has this ``mean`` and ``sd`` beforehand."""
    low = max(mean - _WIDEST * sd, math.log(least))
    return Prior(mean, sd, low, mean + _WIDEST * sd, logarithmic=True).start()


def log_uniform(start: float, low: float, high: float) -> Estimated:
    """Estimate a positive parameter by likelihood alone, between ``low`` and ``high``."""
    return Prior(math.log(start), math.inf, math.log(low), math.log(high), logarithmic=True).start()


def normal(mean: float, sd: float) -> Estimated:
    """Estimate a parameter of either sign."""
    return Prior(mean, sd, mean - _WIDEST * sd, mean + _WIDEST * sd, logarithmic=False).start()


def estimated_in(holder: Any) -> list[Estimated]:
    """List the parameters to be estimated in a dataclass and all that it holds.

    They come in the order of the fields, which is also the order of every gradient.
    """
    if isinstance(holder, Estimated):
        return [holder]
    if is_dataclass(holder):
        holder = tuple(getattr(holder, field.name) for field in fields(holder))
    if isinstance(holder, tuple):
        return [parameter for part in holder for parameter in estimated_in(part)]
    return []


def with_parameters(holder: Holder, values: Iterable[float]) -> Holder:
    """Return a copy in which ``values`` take the places of :func:`estimated_in`."""
    return _filled(holder, iter(values))


def _filled(holder: Any, values: Iterator[float]) -> Any:
    if isinstance(holder, Estimated):
        return next(values)
    if isinstance(holder, tuple):
        return tuple(_filled(part, values) for part in holder)
    if is_dataclass(holder) and not isinstance(holder, type):
        parts = {f.name: _filled(getattr(holder, f.name), values) for f in fields(holder)}
        return replace(holder, **parts)
    return holder
