"""Tell a model of several periods where its time comes from."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..data.timeline import Timeline
from ..data.values.times import DateStyle, TimeReader
from ..geostat.temporal.surfaces import TimeSurfaces
from ..runtime.errors import InputError
from .protocol import Model


def time_surfaces(model: Model) -> TimeSurfaces | None:
    surfaces = getattr(model, "surfaces", None)
    return surfaces if isinstance(surfaces, TimeSurfaces) else None


def timed(model: Model, field: str | None, time: Any, style: DateStyle) -> Model:
    """Apply TIME_FIELD or TIME. With neither, the time is in a field named as that of the fit."""
    surfaces = time_surfaces(model)
    if field and time is not None:
        raise InputError("TIME_FIELD and TIME are both given; give one of them.")
    if not field and time is None:
        return model
    if surfaces is None:
        raise InputError(
            f"The model has no periods, so {'TIME_FIELD' if field else 'TIME'} would change "
            "nothing; leave it out, or fit the model with a TIME_FIELD."
        )
    own = replace(surfaces.time, name=field or surfaces.time.name)
    if time is not None:
        (fixed,) = TimeReader("", own.timeline, style).read([time])
        if np.isnan(fixed) or (own.timeline.kind == "names" and fixed < 0):
            raise InputError(f"TIME is '{time}', but the model has {own.timeline.describe()}.")
        own = replace(own, fixed=float(fixed))
    parts = {name: getattr(model, name, None) for name in ("surfaces", "alone")}
    changed: Any = model
    return replace(changed, **{n: replace(part, time=own) for n, part in parts.items() if part})


def time_wanted(timeline: Timeline, remedy: str) -> InputError:
    return InputError(f"The model has periods ({timeline.describe()}), and needs a time; {remedy}.")
