"""Tell a model of several periods where its time comes from."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.timeline import Timeline
from ..data.values.times import DateStyle, TimeReader
from ..geostat.surfaces import TimeInput
from ..runtime.errors import InputError
from .protocol import Model
from .spatial import SpatialModel


def time_input(model: Model) -> TimeInput | None:
    """Return where a model gets its time from, or ``None`` if it has no periods."""
    return model.surfaces.time if isinstance(model, SpatialModel) else None


def timed(model: Model, field: str | None, time: Any, style: DateStyle) -> Model:
    """Apply TIME_FIELD or TIME. With neither, the time is in a field named as that of the fit."""
    if field and time is not None:
        raise InputError("TIME_FIELD and TIME are both given; give one of them.")
    if not field and time is None:
        return model
    own = time_input(model)
    if own is None:
        raise InputError(
            f"The model has no periods, so {'TIME_FIELD' if field else 'TIME'} would change "
            "nothing; leave it out, or fit the model with a TIME_FIELD."
        )
    if field:
        own = replace(own, name=field)
    else:
        own = replace(own, fixed=_read_time(time, own.timeline, style))
    spatial: Any = model
    return replace(spatial, surfaces=replace(spatial.surfaces, time=own))


def _read_time(time: Any, timeline: Timeline, style: DateStyle) -> float:
    (fixed,) = TimeReader("", timeline, style).read([time])
    if np.isnan(fixed) or (timeline.kind == "names" and fixed < 0):
        raise InputError(f"TIME is '{time}', but the model has {timeline.describe()}.")
    return float(fixed)


def time_wanted(timeline: Timeline, remedy: str) -> InputError:
    """Return the error for a model of several periods that was given no time."""
    return InputError(f"The model has periods ({timeline.describe()}), and needs a time; {remedy}.")
