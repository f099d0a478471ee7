"""What a report says of limits, outliers and instruments."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.data.observations import Observations
from ...core.geostat.surfaces import Surfaces
from ...core.models.instruments import Offset, instrument_names
from ...core.runtime.errors import counted
from .page import Page, fixed


def unexplained(monitors: Observations) -> list[str]:
    """Return a warning and its remedy, if an unused field's groups read differently."""
    names = monitors.unexplained
    if not names:
        return []
    which = " or ".join(f"'{name}'" for name in names)
    return [
        f"Samples with different values of {which} read differently, even near each other.",
        f"If {which} describes the place, a raster of it in COVARIATE_RASTERS would improve the "
        "map. If it says how the samples were measured, make it the INSTRUMENT_FIELD.",
    ]


def how_scored(monitors: Observations) -> list[str]:
    """Say what the figures mean for rows that are no plain readings."""
    sentences = []
    if monitors.measurements.below.any():
        sentences.append(
            f"{monitors.measurements.below.mean():.0%} of the values are below a detection limit. "
            "Any prediction below that limit counts as right, so the true errors are larger than "
            "the RMSE, and the map is least certain where it is lowest."
        )
    if names := instrument_names(monitors):
        sentences.append(f"All results are on the scale of {names[0]}.")
    return sentences


def add_offsets(page: Page, offsets: Sequence[Offset], monitors: Observations) -> None:
    """Tabulate how each instrument reads beside the reference."""
    if not offsets:
        return
    reference = instrument_names(monitors)[0]
    page.heading("The instruments")
    page.paragraph(
        f"What each instrument reads where {reference} reads its usual value, with a 95% interval. "
        "That offset is taken out, and an instrument counts less the noisier it is."
    )
    header = ("Variable", "Instrument", "Values", f"{reference} reads", "It reads", "From", "To")
    page.table((*header, "Ratio"), [(*offset, _ratio(offset)) for offset in offsets])


def _ratio(offset: Offset) -> str:
    positive = offset.typical > 0 and offset.reading >= 0
    return fixed(offset.reading / offset.typical if positive else np.nan)


def methods_for(monitors: Observations, surfaces: Surfaces) -> list[str]:
    """Return the methods paragraph's sentences on these matters."""
    sentences = []
    if names := instrument_names(monitors):
        sentences.append(
            f"Each of the {len(names)} instruments had its own noise, and an offset from "
            f"{names[0]} on the transformed scale."
        )
    if any(surface.hot_spots for surface in surfaces):
        sentences.append(
            "Values over five standard errors from their prediction were kept out of the "
            "covariance, and each was given a local component that fades before the nearest site."
        )
    if surfaces[0].widening > 1:
        sentences.append("Errors were widened for the uncertainty of the covariance's parameters.")
    return sentences


def censoring(count: int, what: str) -> list[str]:
    """Return the sentence on so many censored values, which are ``what`` they are."""
    if not count:
        return []
    return [
        f"We took {counted(count, 'value')} {what} as censored, by expectation propagation "
        "(Minka 2001)."
    ]
